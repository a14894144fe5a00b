//! The three kinds of remote, plain and encrypted.

mod weed;

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use jar_testkit::{ClosedPort, Output};
use serde_json::{Value, json};

use crate::recording::{Recording, bash, done, paths_under};
use crate::sandbox::sandbox;
use weed::{Weed, point_at};

/// A public key and its secret, made for these tests.
type Key = (&'static str, &'static str);
const ADA: Key = (
    "age10gdyuuym7zz6cj22hgzxnwd3aks2k8mck942hdullmdfqc37s53qf5r2e0",
    "AGE-SECRET-KEY-1G9Q5ZS2PG9Q5ZS2PG9Q5ZS2PG9Q5ZS2PG9Q5ZS2PG9Q5ZS2PG9QSC006VW",
);
const BOB: Key = (
    "age1zvkyg2lqzraa2lnjvqej32nkuu0ues2s82hzrye869xeexvn73equnujwj",
    "AGE-SECRET-KEY-1GFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPQ4EGAEX",
);
const PROMPT: &str = "mend the adder";

/// Someone with a repository, in which a session wrote the newest commit and left a file uncommitted.
fn author() -> Recording {
    let ada = Recording::new();
    ada.write("calc.py", "def add(a, b):\n    return a - b\n");
    for args in [&["init"][..], &["add", "."], &["commit", "-m", "First"]] {
        ada.git(args);
    }
    let mend = "printf 'def add(a, b):\\n    return a + b\\n' > calc.py; echo 'try negatives' > todo.txt";
    ada.play(&[PROMPT], [bash(mend), done()]).success();
    ada.git(&["commit", "-am", "Mend"]);
    ada
}

/// Someone with a clone, and a store of their own.
fn teammate(of: &Recording) -> Recording {
    let bob = Recording::new();
    bob.git(&["clone", of.project().to_str().unwrap(), "."]);
    bob
}

fn set_remote(person: &Recording, url: &str, recipients: &[Key]) {
    person.jar(&["config", "set", "remotes.team.url", url]).success();
    if !recipients.is_empty() {
        let keys: Vec<_> = recipients.iter().map(|(public, _)| public).collect();
        person.jar(&["config", "set", "remotes.team.recipients", &json!(keys).to_string()]).success();
    }
}

fn give_identity(person: &mut Recording, (_, secret): Key) {
    let file = person.write(person.home().join("age.key"), format!("# a comment\n{secret}\n"));
    person.set_env("JAR_IDENTITY", file);
}

fn push(person: &Recording) -> Output {
    person.jar(&["push", "team", "--yes", "--json"])
}

fn pull(person: &Recording) -> Output {
    person.jar(&["pull", "team"])
}

fn ids(person: &Recording) -> Vec<Value> {
    let rows = person.jar(&["sessions", "--all", "--json"]).success().json();
    rows.as_array().unwrap().iter().map(|row| row["id"].clone()).collect()
}

fn state_hash(person: &Recording, id: &str) -> Value {
    person.jar(&["replay", id, "--state"]).success().json()["state_hash"].clone()
}

fn files_under(directory: &Path) -> Vec<PathBuf> {
    paths_under(directory).into_iter().filter(|path| path.is_file()).collect()
}

/// Returns its address.
fn bare_repository(person: &Recording, options: &[&str]) -> (PathBuf, String) {
    let path = person.root().join("sessions.git");
    person.git(&[&["init", "--bare", path.to_str().unwrap()], options].concat());
    let url = format!("git+{}", path.display());
    (path, url)
}

/// Record, push, pull, review, resume and push back.
fn go_round(ada: &mut Recording, bob: &mut Recording, url: &str, recipients: &[Key]) {
    for (person, key) in [(&mut *ada, ADA), (&mut *bob, BOB)] {
        set_remote(person, url, recipients);
        give_identity(person, key);
    }
    let id = ada.id();
    push(ada).success();
    pull(bob).success();
    assert_eq!(state_hash(bob, &id), state_hash(ada, &id));
    bob.jar(&["sessions"]).success().stderr_has("only pulled or archived sessions");

    let line = &bob.jar(&["blame", "calc.py:2", "--json"]).success().json()[0];
    assert_eq!((&line["session"], &line["prompt"]), (&json!(id), &json!(PROMPT)));
    assert_eq!(bob.jar(&["log", "--json"]).success().json()[0]["sessions"], json!([id]));
    let review = bob.tmp().join("review.md");
    bob.jar(&["export", "--commits", "HEAD~1..HEAD", "-o", review.to_str().unwrap()]).success();
    assert!(bob.read(review).contains(PROMPT));
    let restored = bob.tmp().join("restored");
    bob.jar(&["restore", &id, "--into", restored.to_str().unwrap()]).success();
    assert_eq!(bob.read(restored.join("todo.txt")), "try negatives\n");

    bob.server.push([done()]);
    bob.jar(&["run", "--resume", &id, "now the subtracter"]).success();
    assert!(bob.server.last_request().contains(PROMPT));
    push(bob).success();
    pull(ada).success();
    assert_eq!(ids(ada), [json!(id)]);
    ada.jar(&["replay", &id, "--events"]).success().stdout_has("now the subtracter");

    ada.resume(&["thanks"]);
    let traffic = &push(ada).success().json()["traffic"];
    assert!((1..=5).contains(&traffic["requests"].as_u64().unwrap()), "{traffic}");
    assert!((1..50_000).contains(&traffic["sent_bytes"].as_u64().unwrap()), "{traffic}");
    pull(bob).success();
    assert_eq!(ids(bob), [json!(id)]);
    assert_eq!(state_hash(bob, &id), state_hash(ada, &id));
    for person in [ada, bob] {
        person.jar(&["verify", "--all"]).success();
    }
}

#[test]
fn two_clones_go_round_over_a_directory() {
    for recipients in [&[][..], &[ADA, BOB]] {
        let mut ada = author();
        let (mut bob, remote) = (teammate(&ada), ada.root().join("remote"));
        go_round(&mut ada, &mut bob, remote.to_str().unwrap(), recipients);
        for file in files_under(&remote) {
            let is_age = fs::read(&file).unwrap().starts_with(b"age-encryption.org/v1\n");
            assert_eq!(is_age, !recipients.is_empty(), "{}", file.display());
            let name = file.file_name().unwrap().to_str().unwrap();
            assert!(!is_age || name.starts_with("_jar-1.") || name.chars().all(|c| c.is_ascii_hexdigit()), "{name}");
        }
    }
}

#[test]
fn two_clones_go_round_over_git() {
    for (recipients, hash) in [(&[][..], "--object-format=sha1"), (&[ADA, BOB][..], "--object-format=sha256")] {
        let mut ada = author();
        let (mut bob, (remote, url)) = (teammate(&ada), bare_repository(&ada, &[hash]));
        go_round(&mut ada, &mut bob, &url, recipients);
        let refs = ada.git(&["-C", remote.to_str().unwrap(), "for-each-ref", "--format=%(refname)"]);
        assert_eq!(refs.lines().map(|name| name.starts_with("refs/jar/")).collect::<Vec<_>>(), [true, true]);
        ada.git(&["-C", remote.to_str().unwrap(), "fsck", "--strict"]);
    }
}

#[test]
fn two_clones_go_round_over_s3() {
    let Some(weed) = Weed::start() else { return };
    for (url, recipients) in [("s3://team/plain", &[][..]), ("s3://team/sealed/jar", &[ADA, BOB][..])] {
        let mut ada = author();
        let mut bob = teammate(&ada);
        weed.admit(&mut ada, "writer");
        weed.admit(&mut bob, "writer");
        go_round(&mut ada, &mut bob, url, recipients);

        ada.resume(&["one more"]);
        weed.admit(&mut ada, "reader");
        push(&ada).exits(1).stderr_has("AccessDenied").stderr_has("ask for keys");
        pull(&ada).success();
        weed.admit(&mut ada, "stranger");
        pull(&ada).exits(1).stderr_has("AWS_ACCESS_KEY_ID");
    }
}

#[test]
fn a_key_that_is_missing_or_wrong_is_named_and_a_new_recipient_reads_the_past() {
    let ada = author();
    let (mut bob, remote) = (teammate(&ada), ada.root().join("remote"));
    let url = remote.to_str().unwrap();
    set_remote(&ada, url, &[ADA]);
    set_remote(&bob, url, &[]);
    // She has no identity at hand.
    push(&ada).success();
    ada.resume(&["more"]);
    push(&ada).success();

    pull(&bob).exits(1).stderr_has("no identity is set").stderr_has("JAR_IDENTITY");
    bob.set_env("JAR_IDENTITY", "calc.py");
    pull(&bob).exits(2).stderr_has("cannot use the identity calc.py");
    give_identity(&mut bob, BOB);
    pull(&bob).exits(1).stderr_has("encrypted for someone else");
    assert!(ids(&bob).is_empty());

    set_remote(&ada, url, &[ADA, BOB]);
    push(&ada).success();
    pull(&bob).success();
    assert_eq!(ids(&bob), ids(&ada));

    set_remote(&ada, url, &[ADA]);
    push(&ada).success();
    pull(&bob).exits(1).stderr_has("encrypted for someone else");

    set_remote(&ada, url, &[(ADA.1, "")]);
    let refused = push(&ada);
    assert!(!refused.exits(2).stderr_has("not an age public key").stderr().contains(ADA.1));
}

#[test]
fn plain_and_encrypted_files_never_share_a_remote() {
    let (plain, sealing) = (author(), author());
    let [open, sealed] = ["open", "sealed"].map(|name| plain.root().join(name));
    set_remote(&plain, open.to_str().unwrap(), &[]);
    set_remote(&sealing, sealed.to_str().unwrap(), &[ADA]);
    push(&plain).success();
    push(&sealing).success();
    let before = [files_under(&open), files_under(&sealed)];

    plain.jar(&["push", sealed.to_str().unwrap(), "--yes"]).exits(1).stderr_has("no recipients are set");
    set_remote(&sealing, open.to_str().unwrap(), &[ADA]);
    push(&sealing).exits(1).stderr_has("it is not encrypted");
    pull(&sealing).exits(1).stderr_has("it is not encrypted");
    assert_eq!([files_under(&open), files_under(&sealed)], before);

    let mut reader = teammate(&sealing);
    give_identity(&mut reader, ADA);
    for file in files_under(&sealed.join("data")) {
        fs::write(file, "plain words").unwrap();
    }
    let refused = reader.jar(&["pull", sealed.to_str().unwrap()]);
    assert!(refused.stderr_has("is not a whole age file").code() != Some(0) && ids(&reader).is_empty());

    for file in files_under(&sealed.join("heads")) {
        fs::write(file, "cut").unwrap();
    }
    set_remote(&sealing, sealed.to_str().unwrap(), &[ADA]);
    sealing.jar(&["push", "team", "--yes", "--repair"]).success();
    let mut newcomer = teammate(&sealing);
    give_identity(&mut newcomer, ADA);
    newcomer.jar(&["pull", sealed.to_str().unwrap()]).success();
    assert_eq!(ids(&newcomer), ids(&sealing));

    let marker = files_under(&open).into_iter().find(|file| file.ends_with("_jar-1.plain")).unwrap();
    fs::rename(&marker, marker.with_file_name("_jar-2.plain")).unwrap();
    pull(&plain).exits(1).stderr_has("a newer jar wrote").stderr_has("update jar");
}

#[test]
fn git_leaves_the_users_repository_and_hooks_alone() {
    let mut ada = author();
    let (remote, url) = bare_repository(&ada, &[]);
    let closed = ClosedPort::reserve();
    set_remote(&ada, &format!("git+{}", closed.url()), &[]);
    // Her own settings lead git to the remote, and name hooks for every repository.
    ada.git(&["config", "--global", &format!("url.{}.insteadOf", &url[4..]), &closed.url()]);
    let (hooks, ran) = (ada.home().join("hooks"), ada.tmp().join("ran"));
    let script = |path: PathBuf, text: &str| {
        fs::set_permissions(ada.write(path, format!("#!/bin/sh\n{text}\n")), fs::Permissions::from_mode(0o755))
            .unwrap();
    };
    for hook in ["pre-push", "reference-transaction"] {
        script(hooks.join(hook), &format!("touch '{}'", ran.display()));
    }
    script(remote.join("hooks/pre-receive"), "echo 'this repository is read-only' >&2; exit 1");
    ada.git(&["config", "--global", "core.hooksPath", hooks.to_str().unwrap()]);
    ada.git(&["-C", remote.to_str().unwrap(), "config", "core.hooksPath", "hooks"]);
    let git_dir = ada.path(".git");
    let before = paths_under(&git_dir);
    // As inside a hook.
    ada.set_env("GIT_DIR", &git_dir);
    ada.set_env("GIT_OBJECT_DIRECTORY", git_dir.join("objects"));

    push(&ada).exits(1).stderr_has("this repository is read-only").stderr_has("the right to push");
    fs::remove_file(remote.join("hooks/pre-receive")).unwrap();
    push(&ada).success();
    assert!(!ran.exists());
    assert_eq!(paths_under(&git_dir), before);

    // A git that is killed leaves its locks.
    set_remote(&ada, &url, &[]);
    push(&ada).success();
    let is_ref = |path: &PathBuf| path.parent().unwrap().ends_with("refs/jar");
    for tip in [files_under(&remote), files_under(&ada.jar_home())].concat().into_iter().filter(is_ref) {
        fs::write(tip.with_extension("lock"), "").unwrap();
    }
    ada.resume(&["more"]);
    push(&ada).success();
}

#[test]
fn a_remote_that_is_absent_or_silent_gets_a_cause_and_a_next_step() {
    let mut ada = author();
    let try_push = |ada: &Recording, url: &str| ada.jar(&["push", url, "--yes"]);
    let missing = ada.root().join("not/mounted");
    try_push(&ada, missing.to_str().unwrap()).exits(1).stderr_has("no such directory").stderr_has("is mounted");
    try_push(&ada, &format!("git+{}", missing.display())).exits(1).stderr_has("git ls-remote");
    try_push(&ada, "git+ext::true").exits(2).stderr_has("helper program");

    let closed = ClosedPort::reserve();
    let refused = try_push(&ada, &format!("git+http://me:hunter2@{}/a.git", closed.address()));
    assert!(!refused.exits(1).stderr_has("git cannot fetch").stderr().contains("hunter2"));
    point_at(&mut ada, &closed.url());
    try_push(&ada, "s3://team/a").exits(1).stderr_has("refused").stderr_has("AWS_ENDPOINT_URL");

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    point_at(&mut ada, &url);
    ada.set_env("JAR_REMOTE_TIMEOUT", "1");
    for remote in ["s3://team/a".to_owned(), format!("git+{url}/a.git")] {
        try_push(&ada, &remote).exits(1).stderr_has("no answer within 1 s").stderr_has("JAR_REMOTE_TIMEOUT");
    }
}

#[test]
fn a_link_in_a_directory_leads_no_file_out_of_it() {
    let (ada, elsewhere) = (author(), sandbox());
    let remote = ada.root().join("remote");
    fs::create_dir(&remote).unwrap();
    symlink(elsewhere.project(), remote.join("data")).unwrap();
    set_remote(&ada, remote.to_str().unwrap(), &[]);
    push(&ada).exits(1).stderr_has("is not a directory");
    assert!(files_under(&elsewhere.project()).is_empty());

    // The push that stopped halfway left a remote that others can use.
    fs::remove_file(remote.join("data")).unwrap();
    let bob = teammate(&ada);
    set_remote(&bob, remote.to_str().unwrap(), &[]);
    pull(&bob).success();
    push(&ada).success();
    pull(&bob).success();
    assert_eq!(ids(&bob), ids(&ada));
}

#[test]
fn eight_writers_push_to_one_git_remote_at_once() {
    let ada = author();
    let (_, url) = bare_repository(&ada, &[]);
    let writers = [(); 8].map(|()| teammate(&ada));
    for writer in &writers {
        writer.play(&["look"], [done()]).success();
    }
    for pushing in writers.each_ref().map(|writer| writer.spawn(&["push", &url, "--yes"])) {
        pushing.wait().success();
    }
    ada.jar(&["pull", &url]).success();
    assert_eq!(ids(&ada).len(), 9);
}
