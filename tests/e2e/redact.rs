//! `jar redact`

use std::fs;
use std::path::Path;

use jar_journal::{Objects, Store};
use jar_testkit::{Dialect, Reply, Sandbox};
use serde_json::json;

use crate::recording::{PARTIAL_OUTPUT, Recording, bash, done, paths_under, read};

/// In two parts, so that secret scanners pass over this file.
pub(crate) const TOKEN: &str = concat!("ghp_", "Zq8x1Lw4Vn7Rt2Yb5Km9Jd3Hs6Pf0Gc8Ue1A");

/// Searches the raw bytes, and every zstd frame among them.
pub(crate) fn holds(file: &Path, secret: &str) -> bool {
    let has = |bytes: &[u8]| bytes.windows(secret.len()).any(|window| window == secret.as_bytes());
    let bytes = fs::read(file).unwrap_or_default();
    let mut frames = (0..bytes.len()).filter(|at| bytes[*at..].starts_with(b"\x28\xb5\x2f\xfd"));
    has(&bytes)
        || frames.any(|at| {
            let mut decoded = Vec::new();
            let mut frame = zstd::Decoder::new(&bytes[at..]).unwrap().single_frame();
            std::io::copy(&mut frame, &mut decoded).is_ok() && has(&decoded)
        })
}

pub(crate) fn store_holds(sandbox: &Sandbox, secret: &str) -> bool {
    paths_under(&sandbox.jar_home()).iter().any(|file| holds(file, secret))
}

/// The token is in the title, a call's arguments, its output and a file that the session then changes.
pub(crate) fn leaky(dialect: Dialect) -> Recording {
    let recording = Recording::speaking(dialect);
    recording.write("deploy.cfg", format!("region = north\nuse {TOKEN}\n"));
    recording.write("notes.txt", "before\n");
    let command = format!("cat deploy.cfg; echo \"{TOKEN}\"; echo more >> deploy.cfg; echo after > notes.txt");
    let call = Reply::thinking("Look first.").call("bash", json!({"command": command}));
    recording.play(&[&format!("{TOKEN} deploys")], [call, done()]).success();
    recording
}

#[test]
fn a_token_leaves_the_store_and_the_session_goes_on() {
    for recording in Dialect::ALL.map(leaky) {
        let state_hash = recording.state()["state_hash"].clone();
        recording.jar(&["redact", "1", "--dry-run"]).success().stdout_has("1 GitHub token").stdout_has("deploy.cfg");
        assert!(store_holds(&recording, TOKEN));
        recording.jar(&["redact", "1"]).success().stdout_has("erased");
        assert!(!store_holds(&recording, TOKEN));
        recording.jar(&["gc"]).success();
        recording.jar(&["verify", "--all"]).success();
        assert_eq!(recording.state()["state_hash"], state_hash);
        recording.jar(&["replay", "1", "--events"]).success().stdout_has("region = north\\nuse [redacted]");
        recording.jar(&["replay", "1", "--request"]).exits(1).stderr_has("is redacted");

        recording.server.push([Reply::thinking("Look again.").call("bash", json!({"command": "touch new"}))]);
        recording.resume(&["go on"]);
        recording.resume(&["and on"]);
        let request = String::from_utf8(recording.server.received().last().unwrap().body.clone()).unwrap();
        assert!(request.contains("[redacted]") && !request.contains(TOKEN) && !request.contains("Look first."));
        assert!(recording.dialect != Dialect::Messages || request.contains("Look again."), "{request}");
        recording.server.assert_no_rejections();
        assert!(!recording.jar(&["replay", "1", "--diff"]).success().stdout().contains(TOKEN));
        recording.jar(&["verify", "--all"]).success();
    }
}

#[test]
fn a_long_list_is_capped_and_all_of_it_is_erased() {
    let recording = Recording::new();
    for number in 0..53 {
        recording.write(format!("{number}.cfg"), format!("{number} open sesame\n"));
    }
    recording.play(&["go"], [bash("touch new"), done()]).success();
    let listed = recording.jar(&["redact", "1", "--text", "open sesame", "--dry-run"]).success().stdout();
    assert_eq!(listed.matches("snapshots of").count(), 53);
    let shown = recording.jar(&["redact", "1", "--text", "open sesame"]).success().stdout();
    assert!(shown.matches("snapshots of").count() == 50 && shown.contains("and 3 other files"), "{shown}");
    assert!(!store_holds(&recording, "open sesame"));
}

#[test]
fn redacted_content_never_reaches_a_real_file() {
    let recording = leaky(Dialect::Messages);
    let (id, real) = (recording.id(), recording.read("deploy.cfg"));
    recording.jar(&["redact", "1"]).success();
    for (command, copy) in [("restore", recording.tmp().join("a")), ("branch", recording.tmp().join("b"))] {
        recording.jar(&[command, &id, "--into", copy.to_str().unwrap()]).success().stderr_has("deploy.cfg is left out");
        assert!(copy.join("notes.txt").exists() && !copy.join("deploy.cfg").exists());
    }
    let restored = recording.jar(&["restore", &format!("{id}@1"), "--force", "--yes"]);
    assert!(restored.success().to_string().contains("is redacted"), "{restored}");
    assert_eq!((recording.read("deploy.cfg"), recording.read("notes.txt")), (real, "before\n".into()));
}

#[test]
fn a_call_whose_arguments_were_redacted_is_not_run() {
    let recording = Recording::new();
    let write = || Reply::calling("write", json!({"path": "key.txt", "content": TOKEN}));
    recording.play(&["save it"], [write(), done()]).success();
    recording.jar(&["redact", "1"]).success();
    recording.play(&["--resume", "1", "save it again"], [write(), done()]).success();
    assert_eq!(recording.read("key.txt"), TOKEN);
    assert!(recording.server.last_request().contains("have been redacted"));

    fs::remove_file(recording.path("key.txt")).unwrap();
    recording.play(&["in a new session"], [write(), done()]).success();
    assert_eq!(recording.read("key.txt"), TOKEN);
}

#[test]
fn given_text_leaves_every_session_and_side_file_but_not_an_image() {
    let recording = Recording::new();
    let image = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0 only-in-image ".as_slice();
    recording.write("shot.png", image);
    recording.play(&["it is open sesame, or plugh"], [read("shot.png"), bash("touch a"), done()]).success();
    recording.play(&["say open sesame"], [done()]).success();
    let (store, id) = (Store::open(recording.jar_home()), recording.id().parse().unwrap());
    let plan = recording.write(store.plan_dir(id).join("plan-1.md"), "1. open sesame\n");
    recording.write(store.log_path(id).with_extension("0.torn"), "open sesame");
    recording.jar(&["redact", "1", "--text", "ab"]).exits(2);
    recording.jar_with_stdin(&["redact", "1", "--text", "-", "--text", "only-in-image"], "open sesame\r\n").success();
    recording.jar(&["redact", "--all", "--text", "plugh"]).success();
    assert!(!store_holds(&recording, "open sesame") && !store_holds(&recording, "plugh"));
    assert_eq!(recording.read(plan), "1. [redacted]\n");
    assert_eq!(&*store.packs().object(&jar_hash::Hash::of(image)).unwrap(), image);
    recording.jar(&["sessions"]).success().stdout_has("it is [redacted], or [redacted]");
    recording.jar(&["verify", "--all"]).success();
}

#[test]
fn a_live_session_is_refused_by_name() {
    let recording = Recording::new();
    let (jar, watcher) = recording.start_long_command();
    recording.jar(&["redact", "--all", "--text", PARTIAL_OUTPUT]).exits(3).stderr_has(&recording.id());
    assert_eq!(jar.kill().code(), None);
    watcher.wait().success();
    recording.jar(&["redact", "--all", "--text", PARTIAL_OUTPUT]).success();
    assert!(!store_holds(&recording, PARTIAL_OUTPUT));
}

#[test]
fn a_redaction_that_was_cut_short_is_finished_by_the_next() {
    let recording = leaky(Dialect::Messages);
    let (log, before) = (recording.log(), fs::read(recording.log()).unwrap());
    recording.jar(&["redact", "1"]).success();
    fs::write(log, before).unwrap();
    assert!(store_holds(&recording, TOKEN));
    assert!(!recording.jar(&["replay", "1", "--events"]).success().stdout().contains(TOKEN));
    recording.jar(&["redact", "1"]).success();
    assert!(!store_holds(&recording, TOKEN));
}
