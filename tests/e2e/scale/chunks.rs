//! Large files and wide directories: what a small change stores and sends, and the step to format 2.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use jar_hash::Hash;
use jar_journal::{Store, chunks};
use jar_testkit::Reply;
use serde_json::json;

use crate::recording::{Recording, bash, done, paths_under};
use crate::redact::holds;
use crate::repository::root;

const MARK: &str = "packs/this-store-was-written-by-a-newer-jar.pack";

/// Text that does not compress below half its length.
fn noise(lines: u32) -> String {
    (0..lines).map(|line| format!("{}\n", Hash::of(&line.to_le_bytes()))).collect()
}

fn files(dir: impl AsRef<Path>) -> Vec<PathBuf> {
    paths_under(dir.as_ref()).into_iter().filter(|path| path.is_file()).collect()
}

fn size(dir: impl AsRef<Path>) -> u64 {
    files(dir).iter().map(|path| path.metadata().unwrap().len()).sum()
}

/// A session that has recorded `data.txt`.
fn with_data(lines: u32) -> Recording {
    let jar = Recording::new();
    jar.write("data.txt", noise(lines));
    jar.play(&["begin"], [bash("touch begun"), done()]).success();
    jar
}

#[track_caller]
fn add_rows(jar: &Recording, rows: std::ops::Range<u32>) {
    let calls = rows.map(|row| bash(&format!("echo row {row} >> data.txt")));
    jar.play(&["--resume", &jar.id(), "add"], calls.chain([done()])).success();
}

#[track_caller]
fn restored(jar: &Recording, reference: &str) -> String {
    let copy = jar.tmp().join("copy");
    jar.jar(&["restore", reference, "--into", copy.to_str().unwrap()]).success();
    let data = jar.read(copy.join("data.txt"));
    fs::remove_dir_all(copy).unwrap();
    data
}

/// The end of one chunk of `text` and the start of the next, with the keys of both.
fn across_a_boundary(text: &str) -> ([String; 2], [Hash; 2]) {
    let parts = chunks::cut(text.as_bytes()).unwrap();
    let halves = |pair: &[&[u8]]| [&pair[0][pair[0].len() - 12..], &pair[1][..12]].map(<[u8]>::to_vec);
    let pair = parts.windows(2).find(|pair| !halves(pair).concat().contains(&b'\n')).unwrap();
    (halves(pair).map(|half| String::from_utf8(half).unwrap()), [chunks::key(pair[0]), chunks::key(pair[1])])
}

fn is_in(dir: impl AsRef<Path>, text: &str) -> bool {
    files(dir).iter().any(|file| holds(file, text))
}

#[test]
fn rows_added_to_a_large_file_store_little_in_the_store_and_in_a_bundle() {
    let jar = with_data(12_000);
    let (first_copy, first_point) = (size(jar.jar_home()), format!("1@{}", jar.state()["seq"]));
    add_rows(&jar, 0..4);
    let gained = size(jar.jar_home()) - first_copy;
    assert!(first_copy > 390_000 && gained < 150_000, "{gained} bytes after {first_copy}");
    assert!(restored(&jar, &first_point) == noise(12_000));

    let (bundle, other) = (jar.tmp().join("all.replay"), Recording::new());
    jar.jar(&["export", "1", "--format", "replay", "--output", bundle.to_str().unwrap()]).success();
    let bytes = fs::read(&bundle).unwrap();
    assert_eq!((bytes[8], bytes.len() < 600_000), (2, true), "{} bytes", bytes.len());
    other.jar(&["import", bundle.to_str().unwrap()]).success();
    assert!(restored(&other, "1") == jar.read("data.txt"));
}

#[test]
fn one_write_in_a_wide_directory_stores_little() {
    let jar = Recording::new();
    for index in 0..2000 {
        jar.write(format!("wide/file-{index}.txt"), index.to_string());
    }
    jar.play(&["begin"], [bash("touch begun"), done()]).success();
    let (packs, write) = (jar.jar_home().join("packs"), json!({"path": "wide/file-77.new", "content": "new"}));
    let before = size(&packs);
    jar.play(&["--resume", "1", "write"], [Reply::calling("write", write), done()]).success();
    assert!(jar.exists("wide/file-77.new") && size(&packs) - before < 12_000, "{} bytes", size(&packs) - before);
}

#[test]
fn a_collection_keeps_the_chunks_that_a_later_session_shares_and_no_others() {
    let jar = with_data(4000);
    let first = jar.id();
    jar.write("data.txt", &noise(4000)[..130_000]);
    jar.play(&["again"], [bash("touch again"), done()]).success();
    jar.jar(&["rm", &first]).success();
    let packs = jar.jar_home().join("packs");
    assert!(size(&packs) > 130_000);
    jar.jar(&["gc"]).success();
    assert!(size(&packs) < 90_000, "{} bytes", size(&packs));
    jar.jar(&["verify", "--all"]).success();
    assert!(restored(&jar, "1") == jar.read("data.txt"));
}

#[test]
fn a_damaged_chunk_is_reported_and_a_repair_saves_the_rest() {
    let jar = with_data(9000);
    add_rows(&jar, 0..1);
    let id = jar.id();
    let pack = files(jar.jar_home().join("packs")).into_iter().max_by_key(|path| path.metadata().unwrap().len());
    let (mut bytes, pack) = (fs::read(pack.as_ref().unwrap()).unwrap(), pack.unwrap());
    bytes[100_000] ^= 1;
    fs::write(&pack, bytes).unwrap();
    jar.jar(&["verify", "--all"]).exits(3).stderr_has(pack.file_name().unwrap().to_str().unwrap()).stderr_has("chunk");
    jar.jar(&["repair", &id]).success();
    jar.jar(&["rm", &id]).success();
    jar.jar(&["gc"]).success();
    jar.jar(&["verify", "1"]).success();
}

#[test]
fn a_secret_across_two_chunks_leaves_both_in_every_version() {
    let jar = with_data(3000);
    add_rows(&jar, 0..2);
    let ((halves, keys), packs) = (across_a_boundary(&noise(3000)), jar.jar_home().join("packs"));
    let held = || {
        let store = Store::open(jar.jar_home());
        store.packs().refresh().unwrap();
        keys.map(|key| store.packs().chunk(&key).is_some())
    };
    assert!(held() == [true; 2] && halves.iter().all(|half| is_in(&packs, half)));
    jar.jar(&["redact", "1", "--yes", "--text", &halves.concat()]).success().stdout_has("data.txt");
    assert!(held() == [false; 2] && !halves.iter().any(|half| is_in(jar.jar_home(), half)));
    jar.jar(&["verify", "--all"]).success();
}

#[test]
fn only_new_chunks_travel_and_a_redaction_or_a_withdrawal_takes_them_off_the_remote() {
    let (jar, other) = (with_data(4000), Recording::new());
    let (id, remote) = (jar.id(), jar.root().join("remote").display().to_string());
    let traffic = |who: &Recording, args: &[&str], key: &str| {
        who.jar(&[args, &[&remote, "--json"]].concat()).success().json()["traffic"][key].as_u64().unwrap()
    };
    let exchange = || [traffic(&jar, &["push", "--yes"], "sent_bytes"), traffic(&other, &["pull"], "received_bytes")];
    assert!(exchange().iter().all(|bytes| *bytes > 130_000));
    add_rows(&jar, 0..2);
    let moved = exchange();
    assert!(moved.iter().all(|bytes| *bytes < 50_000), "{moved:?}");
    assert!(restored(&other, &id) == jar.read("data.txt"));

    let (halves, _) = across_a_boundary(&noise(4000));
    assert!(halves.iter().all(|half| is_in(&remote, half)));
    jar.jar(&["redact", &id, "--yes", "--text", &halves.concat()]).success();
    exchange();
    assert!(!halves.iter().any(|half| is_in(&remote, half) || is_in(other.jar_home(), half)));
    let newcomer = Recording::new();
    newcomer.jar(&["pull", &remote]).success();
    newcomer.jar(&["verify", "--all"]).success();

    // The next session has the middle of the file, and none of its end.
    let (text, last_line) = (noise(4000), Hash::of(&3999_u32.to_le_bytes()).to_string());
    jar.write("data.txt", &text[100_000..200_000]);
    jar.play(&["again"], [bash("touch again"), done()]).success();
    assert!(traffic(&jar, &["push", "--yes"], "sent_bytes") < 60_000 && is_in(&remote, &last_line));
    jar.jar(&["push", &remote, "--yes", "--withdraw", &id]).success();
    assert!(!is_in(&remote, &last_line));
    let latecomer = Recording::new();
    latecomer.jar(&["pull", &remote]).success();
    assert!(restored(&latecomer, &jar.id()) == jar.read("data.txt"));
}

#[test]
fn a_store_of_format_1_is_upgraded_by_its_first_event_and_not_by_reading() {
    let (jar, frozen) = (Recording::new(), root().join("tests/frozen/format-1/store"));
    let lasting = |store: &Path| -> BTreeMap<_, _> {
        let files = files(store.join("sessions")).into_iter().chain(files(store.join("packs")));
        let read = files.map(|path| (path.strip_prefix(store).unwrap().to_owned(), fs::read(&path).unwrap()));
        read.filter(|(_, bytes)| !bytes.is_empty()).collect()
    };
    for path in files(&frozen) {
        jar.write(jar.jar_home().join(path.strip_prefix(&frozen).unwrap()), fs::read(&path).unwrap());
    }
    let rows = jar.jar(&["sessions", "--all", "--json"]).success().json();
    let row = rows.as_array().unwrap().iter().find(|row| row["name"] == "odd-files").unwrap();
    let (id, log) = (row["id"].as_str().unwrap(), Path::new(row["log"].as_str().unwrap()));
    let bundle = jar.tmp().join("old.replay").display().to_string();
    jar.jar(&["verify", id]).success();
    jar.jar(&["export", id, "--format", "replay", "--output", &bundle]).success();
    jar.jar(&["gc", "--dry-run"]).success();
    assert!(lasting(&jar.jar_home()) == lasting(&frozen) && !jar.jar_home().join(MARK).exists());

    assert_eq!(fs::read(log).unwrap()[8], 1);
    jar.play(&["--resume", id, "more"], [done()]).success();
    assert_eq!(fs::read(log).unwrap()[8], 2);
    // 0.1.0 reads every such name, and stops at one that is no file.
    assert!(fs::read(jar.jar_home().join(MARK)).is_err() && jar.jar_home().join(MARK).join("format-2").exists());
    jar.jar(&["verify", id]).success();
}
