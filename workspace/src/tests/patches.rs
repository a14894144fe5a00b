use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::*;

const PATHS: &[&[u8]] =
    &[b"a", b"a/b", b"a/b/c", b"d", b"d/two words", b"end ", b"q\"\\", b"tab\tline\n", b"caf\xc3\xa9", b"\xff", b"-x"];
const LINES: &[&[u8]] =
    &[b"one\n", b"two\n", b"three\r\n", b"\n", b"lone\rreturn\n", b"-- a/x\n", b"\\ x\n", b"\xfe \n", b"open"];

#[derive(Clone, Debug)]
enum Entry {
    File { content: Vec<u8>, mode: u32 },
    Link(&'static str),
}

type Files = Vec<(&'static [u8], Entry)>;

fn files() -> impl Strategy<Value = Files> {
    // Much the same text on both sides makes renames, and files with several hunks.
    let near_copy = prop::collection::vec(0..40, 0..4).prop_map(|gaps| {
        (0..40).filter(|n| !gaps.contains(n)).flat_map(|n| format!("line {n}\n").into_bytes()).collect::<Vec<_>>()
    });
    let content = prop_oneof![
        near_copy,
        prop::collection::vec(select(LINES), 0..20).prop_map(|lines| lines.concat()),
        prop::collection::vec(any::<u8>(), 0..200).prop_map(|bytes| [&[0], &bytes[..]].concat()),
        select(vec![vec![], vec![b'a'], vec![0]]),
    ];
    let entry = prop_oneof![
        4 => (content, select(&[0o644, 0o755][..])).prop_map(|(content, mode)| Entry::File { content, mode }),
        // No link to itself where a directory may come: git stops at the loop, whatever the patch says.
        1 => select(&[".", "-x", "nowhere"][..]).prop_map(Entry::Link),
    ];
    prop::collection::vec((select(PATHS), entry), 0..12)
}

/// Makes the project hold just `files`, less those whose place an earlier one has taken.
fn lay_out(sandbox: &Sandbox, files: &Files) -> Snapshot {
    sandbox.sh("find . -mindepth 1 -maxdepth 1 ! -name .git -exec rm -rf {} +");
    let mut taken: Vec<PathBuf> = Vec::new();
    for (name, entry) in files {
        let path = sandbox.root.join(OsStr::from_bytes(name));
        let clashes = taken.iter().any(|other| other.starts_with(&path) || path.starts_with(other));
        if clashes || (cfg!(target_os = "macos") && path.to_str().is_none()) {
            continue;
        }
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        match entry {
            Entry::Link(target) => symlink(target, &path).unwrap(),
            Entry::File { content, mode } => {
                fs::write(&path, content).unwrap();
                fs::set_permissions(&path, fs::Permissions::from_mode(*mode)).unwrap();
            }
        }
        taken.push(path);
    }
    sandbox.scan()
}

#[test]
fn git_apply_reproduces_any_tree() {
    for (init_flags, cases) in [("", 100), ("--object-format=sha256", 15)] {
        let Some(sandbox) = Sandbox::repository(init_flags, &[]) else { continue };
        let config = Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
        let renames = select(&[Renames::Off, Renames::Similar][..]);
        let outcome = TestRunner::new(config).run(&(files(), files(), renames), |(old, new, renames)| {
            let (new, old) = (lay_out(&sandbox, &new), lay_out(&sandbox, &old));
            let options = DiffOptions { renames, ..DiffOptions::default() };
            let changes = diff_trees(&sandbox.packs, Some(old.tree), new.tree, &options).unwrap();
            let patch = patch_with(&sandbox.packs, &changes, ObjectFormat::of(&sandbox.root)).unwrap();
            sandbox.write("../patch", &patch);
            let applied = sandbox.try_sh("umask 022; test ! -s ../patch || git apply ../patch");
            prop_assert!(applied.is_ok(), "{applied:?}\n{}", String::from_utf8_lossy(&patch));
            prop_assert_eq!(sandbox.changes(&sandbox.scan(), &new), Vec::<String>::new());
            Ok(())
        });
        outcome.unwrap();
    }
}

#[test]
fn a_plain_change_reads_as_git_prints_it() {
    let text: String = (1..=20).map(|n| format!("{n}\n")).collect();
    let Some(sandbox) = Sandbox::repository("", &[("a b", &text), ("gone", "x"), ("private", "p")]) else { return };
    let before = sandbox.scan();
    sandbox.write("a b", text.replace("\n3\n", "\nthree\n").trim_end());
    sandbox.sh("rm gone; : > empty; chmod 600 private; git add .");
    let changes = diff_trees(&sandbox.packs, Some(before.tree), sandbox.scan().tree, &DiffOptions::default()).unwrap();
    let patch = patch(&sandbox.packs, &changes).unwrap();
    assert_eq!(String::from_utf8(patch).unwrap().trim_end(), sandbox.sh("git diff --cached --full-index"));
}
