//! One changed byte in a permanent file, as the binary meets it.

use std::fs;
use std::path::{Path, PathBuf};

use jar_testkit::sized;

use crate::recording::{Recording, bash, done, paths_under, read};

/// A prime, so that the bytes tried fall in every kind of field. `JAR_DAMAGE_STRIDE=1` tries them all.
const STRIDE: usize = 211;

/// A log, its marks, a pack and a redaction, all of which the next request depends on.
fn small_session() -> Recording {
    let jar = Recording::new();
    jar.write("long.txt", "A line that is long enough for its file to be packed.\n".repeat(700));
    jar.play(&["the word is swordfish-0123"], [read("long.txt"), bash("echo kettle > notes"), done()]).success();
    jar.jar(&["rename", "1", "small"]).success();
    jar.jar(&["redact", "1", "--text", "swordfish-0123"]).success();
    jar.resume(&["again"]);
    jar
}

struct Saved(Vec<(PathBuf, Vec<u8>)>);

impl Saved {
    fn from(jar: &Recording) -> Self {
        let files = paths_under(&jar.jar_home()).into_iter().filter(|path| path.is_file());
        Self(files.map(|path| (path.clone(), fs::read(path).unwrap())).collect())
    }

    fn put_back(&self, jar: &Recording, with_cache: bool) {
        fs::remove_dir_all(jar.jar_home()).unwrap();
        for (path, bytes) in self.0.iter().filter(|(path, _)| with_cache || !is_cache(jar, path)) {
            jar.write(path, bytes);
        }
    }
}

fn is_cache(jar: &Recording, path: &Path) -> bool {
    // The generation is a random token whose change only ends the trust in a cache.
    path.starts_with(jar.jar_home().join("cache")) || path.ends_with("packs/generation")
}

#[test]
fn a_changed_byte_is_reported_by_verify_and_never_reaches_a_model() {
    let stride = std::env::var("JAR_DAMAGE_STRIDE").map_or(sized(5 * STRIDE, STRIDE), |stride| stride.parse().unwrap());
    let jar = small_session();
    let (id, saved) = (jar.id(), Saved::from(&jar));
    let next_request = || {
        let before = jar.server.received().len();
        jar.server.forget_replies();
        let output = jar.play(&["--resume", &id, "next"], [done()]);
        (jar.server.received().split_off(before).pop().map(|received| received.body), output)
    };
    let intact = next_request().0.unwrap();
    let (mut tried, mut refused) = (0, 0);
    for (path, good) in saved.0.iter().filter(|(path, _)| !is_cache(&jar, path)) {
        for at in (0..good.len()).step_by(stride) {
            // A checkpoint spares a resume most of the log, so both ways are tried in turn.
            saved.put_back(&jar, tried % 2 == 0);
            let mut bad = good.clone();
            bad[at] ^= 1 << (at % 8);
            fs::write(path, bad).unwrap();
            let (name, verified) = (path.file_name().unwrap().to_str().unwrap(), jar.jar(&["verify", "--all"]));
            let said = verified.stdout() + &verified.stderr();
            assert!(verified.code() == Some(3) && said.contains(name), "byte {at} of {name}: {verified}");
            match next_request() {
                (Some(sent), output) => assert!(sent == intact, "byte {at} of {name}: {output}"),
                (None, output) => {
                    assert_eq!(output.code(), Some(3), "byte {at} of {name}: {output}");
                    refused += 1;
                }
            }
            tried += 1;
        }
    }
    println!("{tried} bytes; {refused} resumes were refused, and the others sent the intact request");
    assert!(refused > tried / 4, "{refused} of {tried}");
}
