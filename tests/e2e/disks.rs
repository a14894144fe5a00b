//! The binary on a store whose file system is really full, or really read-only.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use jar_testkit::{Dialect, ModelServer, Output, Reply, Running, Sandbox, sized, skip, wait_until};
use serde_json::json;

use crate::recording::{Recording, bash, done};

const PAGE_BYTES: usize = 4096;
const READERS: [&[&str]; 9] = [
    &["sessions", "--json"],
    &["replay", "1", "--state"],
    &["replay", "1", "--check"],
    &["replay", "1", "--diff"],
    &["verify", "--all"],
    &["search", "kettle", "--json"],
    &["blame", "notes", "--json"],
    &["usage", "--json"],
    &["restore", "1@1", "--dry-run"],
];

/// A recording whose store is on a small tmpfs of its own, in a mount namespace that every run of jar enters.
struct OnOwnDisk {
    jar: Recording,
    enter: PathBuf,
    disk: PathBuf,
    _holder: Running,
    _scripts: Sandbox,
}

impl OnOwnDisk {
    fn new() -> Option<Self> {
        let scripts = Sandbox::new("sh");
        let (disk, ready) = (scripts.tmp(), scripts.path("ready"));
        let hold =
            r#"mount -t tmpfs -o size=4m none "$0" && echo $$ > ready.tmp && mv ready.tmp ready && exec sleep 900"#;
        let mut holder = scripts.program("sh");
        holder.args(["-c", r#"exec unshare -Urm sh -c "$0" "$1""#, hold]).arg(&disk);
        let mut holder = scripts.start(&mut holder);
        wait_until(|| ready.exists() || holder.has_exited());
        if !ready.exists() {
            skip("this user cannot mount a tmpfs with `unshare -Urm`");
            return None;
        }
        let script = |name: &str, program: &str| {
            let enter =
                format!(r#"nsenter -t {} -U -m --preserve-credentials --wd="$PWD""#, scripts.read(&ready).trim());
            let path = scripts.write(name, format!("#!/bin/sh\nexec {enter} '{program}' \"$@\"\n"));
            fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
            path
        };
        let (server, mut sandbox) = (ModelServer::start([]), Sandbox::new(script("jar", env!("CARGO_BIN_EXE_jar"))));
        sandbox.connect(&server);
        sandbox.set_env("JAR_HOME", disk.join("store"));
        let jar = Recording { sandbox, server, dialect: Dialect::Messages };
        jar.play(&["make notes, the word is swordfish-0123"], [bash("echo kettle > notes"), done()]).success();
        Some(Self { jar, enter: script("enter", "sh"), disk, _holder: holder, _scripts: scripts })
    }

    /// Runs a shell line in which `$0` is the disk.
    #[track_caller]
    fn shell(&self, line: &str) {
        self.jar.start(self.jar.program(&self.enter).args(["-c", line]).arg(&self.disk)).wait().success();
    }

    fn leave_free(&self, pages: usize) {
        let bytes = pages * PAGE_BYTES;
        self.shell(&format!(r#"cat /dev/zero >> "$0/ballast"; truncate -s -{bytes} "$0/ballast""#));
    }

    fn make_room(&self) {
        self.shell(r#"rm "$0/ballast""#);
    }

    fn answers(&self) -> [String; READERS.len()] {
        READERS.map(|question| self.jar.jar(question).success().stdout())
    }
}

/// Whether it succeeded. If not, it has named the cause and a next step.
#[track_caller]
fn fitted(output: &Output) -> bool {
    if output.code() != Some(0) {
        output.exits(3).stderr_has("No space left").stderr_has("free some disk space");
    }
    output.code() == Some(0)
}

fn incompressible(seed: usize, bytes: usize) -> String {
    (0..bytes / 64).map(|n| jar_hash::Hash::of(format!("{seed} {n}").as_bytes()).to_string()).collect()
}

#[test]
fn wherever_the_disk_fills_in_a_turn_the_run_stops_and_nothing_ran_unrecorded() {
    let Some(own) = OnOwnDisk::new() else { return };
    let jar = &own.jar;
    for pages in (0..).step_by(sized(3, 1)) {
        let before = jar.events();
        own.leave_free(pages);
        jar.write("../printed", incompressible(pages, 20_000));
        jar.write("../written", incompressible(pages + 1000, 20_000));
        let calls = Reply::text(incompressible(pages + 2000, 12_000))
            .call("bash", json!({"command": format!("echo ran-{pages}. >> log; cat ../printed; cp ../written .")}))
            .call("bash", json!({"command": format!("echo then-{pages}. >> log")}));
        let ended =
            fitted(&jar.play(&["--resume", "1", "work", "--set=context.window_tokens=900000"], [calls, done()]));
        assert!(jar.events().starts_with(&before), "{pages} pages");

        own.make_room();
        jar.server.forget_replies();
        jar.resume(&["go on"]);
        let recorded = json!(jar.fields("tool_call", "arguments")).to_string();
        let ran = fs::read_to_string(jar.path("log")).unwrap_or_default();
        assert!(ran.lines().all(|line| recorded.contains(line) && ran.matches(line).count() == 1), "{ran}");
        if ended {
            println!("{pages} amounts of free space were too little");
            assert!(pages > 8 && ran.lines().count() > 2, "{pages} pages, {ran}");
            break;
        }
    }
    jar.server.assert_no_rejections();
    jar.jar(&["verify", "--all"]).success();
    jar.jar(&["replay", "1", "--check"]).success();
}

#[test]
fn on_a_full_disk_readers_answer_and_other_writers_finish_or_lose_nothing() {
    let Some(own) = OnOwnDisk::new() else { return };
    let (jar, id) = (&own.jar, own.jar.id());
    let expected = own.answers();
    own.shell(r#"rm -r "$0/store/cache""#);
    own.leave_free(0);
    assert_eq!(own.answers(), expected);

    let other = Recording::with_a_session();
    other.jar(&["export", "1", "-o", "other.replay"]).success();
    let (bundle, point) = (other.path("other.replay"), format!("{id}@3"));
    let writers = [
        &["note", &id, "a note"][..],
        &["rename", &id, "kept"],
        &["branch", &point],
        &["import", bundle.to_str().unwrap()],
        &["gc"],
        &["redact", &id, "--text", "swordfish-0123"],
    ];
    let hashes = || {
        let events = jar.jar(&["replay", &id, "--events"]).success().json_lines();
        events.iter().map(|event| event["hash"].clone()).collect::<Vec<_>>()
    };
    for writer in writers {
        let before = hashes();
        let pages = (0..200).find(|pages| {
            own.leave_free(*pages);
            let fitted = fitted(&jar.jar(writer));
            jar.jar(&["verify", "--all"]).success();
            assert!(hashes().starts_with(&before), "{writer:?} with {pages} pages");
            fitted
        });
        assert!(pages.is_some(), "{writer:?}");
    }
    assert_eq!(jar.jar(&["sessions", "--all", "--json"]).success().json().as_array().unwrap().len(), 3);
    assert!(!jar.jar(&["replay", &id, "--events"]).success().stdout().contains("swordfish"));
}

#[test]
fn on_a_completely_full_disk_removing_and_collecting_free_space() {
    let Some(own) = OnOwnDisk::new() else { return };
    let (jar, kept) = (&own.jar, own.jar.id());
    jar.play(&["talk at length"], [Reply::text(incompressible(0, 100_000))]).success();
    let large = jar.sessions()[0]["id"].as_str().unwrap().to_owned();
    jar.jar(&["rename", &large, "large"]).success();
    let on_a_full_disk = |args: &[&str]| {
        own.leave_free(0);
        jar.jar(args).success();
        jar.sessions().iter().map(|session| session["id"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(on_a_full_disk(&["rm", "large"]), [kept.as_str()]);
    assert_eq!(on_a_full_disk(&["rm", "--undo", "large"]), [large.as_str(), kept.as_str()]);
    assert_eq!(on_a_full_disk(&["rm", "large"]), [kept.as_str()]);
    assert_eq!(on_a_full_disk(&["gc"]), [kept.as_str()]);
    own.shell(&format!(r#"! ls "$0/store/sessions" | grep {large}"#));
    jar.jar(&["note", &kept, "there is room again"]).success();
    jar.jar(&["verify", "--all"]).success();
}

#[test]
fn a_read_only_store_answers_every_reader_and_refuses_every_writer() {
    let Some(own) = OnOwnDisk::new() else { return };
    let jar = &own.jar;
    let expected = own.answers();
    for prepare in ["true", r#"rm -r "$0/store/cache""#] {
        own.shell(&format!(r#"mount -o remount,bind,rw "$0" && {prepare} && mount -o remount,bind,ro "$0""#));
        assert_eq!(own.answers(), expected);
        for format in ["replay", "html", "markdown", "atif", "pi"] {
            jar.jar(&["export", "1", "--format", format, "-o", &format!("../export.{format}")]).success();
        }
        jar.jar(&["replay", "1", "--rerun"]).success();
        let writers = [
            &["run", "--model", jar.dialect.model_spec(), "go"][..],
            &["run", "--resume", "1", "go"],
            &["restore", "1@1"],
            &["branch", "1@3"],
            &["note", "1", "a note"],
            &["rename", "1", "kept"],
            &["archive", "1"],
            &["rm", "1"],
            &["redact", "1", "--text", "swordfish-0123"],
            &["import", "../export.pi"],
            &["gc"],
        ];
        for writer in writers {
            jar.jar(writer).exits(3).stderr_has("Read-only file system").stderr_has("JAR_HOME");
        }
        assert_eq!((jar.read("notes").as_str(), jar.server.received().len()), ("kettle\n", 2));
    }
}
