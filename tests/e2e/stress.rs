//! Real faults on the binary: kills at random moments, a crowded store, and ruined caches.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};
use std::{fs, thread};

use jar_testkit::{Dialect, ModelServer, Reply, sized};
use serde_json::json;

use crate::recording::{Recording, bash, done, paths_under};
use crate::sandbox::sandbox_with;

const KILLS_PER_SESSION: u64 = 20;

/// Its model answers each prompt with a command that no other response has, and then with a `write`.
fn with_a_busy_model() -> Recording {
    let mut number = 0;
    let server = ModelServer::with(move |request| {
        number += 1;
        match request.messages.last().is_some_and(|last| last.text.contains("work")) {
            true => bash(&format!("echo ran-{number}. >> log"))
                .call("write", json!({"path": "large", "content": format!("{number}\n").repeat(100)})),
            false => Reply::text("Finished."),
        }
    });
    Recording { sandbox: sandbox_with(&server), server, dialect: Dialect::Messages }
}

fn assert_sound(jar: &Recording, id: &str) {
    jar.jar(&["verify", id]).success();
    jar.jar(&["replay", id, "--check"]).success();
    jar.server.assert_no_rejections();
}

#[test]
fn after_a_kill_at_any_moment_the_session_resumes_and_no_command_ran_twice_or_unrecorded() {
    let kills = std::env::var("JAR_KILLS").map_or(KILLS_PER_SESSION, |kills| kills.parse().unwrap());
    let mut killed = 0;
    for session in 0.. {
        let jar = with_a_busy_model();
        jar.play(&["work"], []).success();
        let started = Instant::now();
        jar.play(&["--resume", "1", "work"], []).success();
        let whole_run = started.elapsed();
        for round in 0..KILLS_PER_SESSION {
            let running = jar.begin(&["--resume", "1", "work"], []);
            let dice = jar_hash::Hash::of(format!("{session} {round}").as_bytes()).0;
            // This waits for nothing: it chooses the moment.
            thread::sleep(whole_run.mul_f64(f64::from(dice[0]) / 255.0) + Duration::from_micros(dice[1].into()));
            let ended = running.kill();
            match ended.code() {
                None => killed += 1,
                Some(code) => assert_eq!(code, 0, "session {session}, round {round}: {ended}"),
            }
        }
        jar.play(&["--resume", "1", "work"], []).success();
        assert_sound(&jar, "1");
        let (ran, recorded) = (jar.read("log"), json!(jar.fields("tool_call", "arguments")).to_string());
        assert_eq!(ran.lines().collect::<BTreeSet<_>>().len(), ran.lines().count(), "{ran}");
        assert!(ran.lines().all(|line| recorded.contains(line)), "{ran}\n{recorded}");
        if killed >= kills {
            return println!("{killed} kills in {} sessions", session + 1);
        }
    }
}

#[test]
fn sixteen_writers_share_a_store_with_readers_gc_and_redact() {
    let jar = with_a_busy_model();
    jar.play(&["the word is swordfish-0123"], []).success();
    let first = jar.id();
    let mut writers: Vec<_> = (0..16).map(|number| jar.begin(&[&format!("work {number}")], [])).collect();
    let redacting = jar.spawn(&["redact", &first, "--text", "swordfish-0123"]);
    while !writers.iter_mut().all(|writer| writer.has_exited()) {
        for command in [&["gc"][..], &["sessions"], &["verify", "--all"], &["search", "Finished"]] {
            jar.jar(command).success();
        }
    }
    for writer in writers.into_iter() {
        _ = writer.wait().success();
    }
    redacting.wait().success();
    let sessions = jar.sessions();
    assert_eq!((sessions.len(), jar.read("log").lines().count()), (17, 16));
    let ids = sessions.iter().map(|session| session["id"].as_str().unwrap());
    ids.filter(|id| *id != first).for_each(|id| assert_sound(&jar, id));
    jar.jar(&["verify", "--all"]).success();
    assert!(!jar.stores("swordfish-0123"));
}

#[test]
fn no_answer_changes_when_any_file_of_the_cache_is_deleted_cut_or_corrupted() {
    let jar = Recording::new();
    jar.play(&["make notes"], [bash("echo kettle > notes"), done()]).success();
    let questions = [
        &["sessions", "--json"][..],
        &["replay", "1", "--state"],
        &["search", "kettle", "--json"],
        &["blame", "notes", "--json"],
        &["restore", "1@1", "--dry-run"],
    ];
    let answers = || questions.map(|question| jar.jar(question).success().stdout());
    let expected = answers();
    let files: Vec<_> = paths_under(&jar.jar_home().join("cache")).into_iter().filter(|path| path.is_file()).collect();
    assert!(files.len() >= 4, "{files:?}");
    let saved: Vec<_> = files.iter().map(|path| (path, fs::read(path).unwrap())).collect();
    for (number, (path, bytes)) in saved.iter().enumerate() {
        let flipped = bytes.iter().enumerate().map(|(at, byte)| byte ^ u8::from(at % 37 == 20)).collect();
        let mut ways = [None, Some(bytes[..bytes.len() / 2].to_vec()), Some(flipped)];
        ways.rotate_left(number % 3);
        for ruined in ways.into_iter().take(sized(1, 3)) {
            fs::remove_dir_all(jar.jar_home().join("cache")).unwrap();
            for (path, bytes) in &saved {
                jar.write(path, bytes);
            }
            ruined.map_or_else(|| fs::remove_file(path), |ruined| fs::write(path, ruined)).unwrap();
            assert_eq!(answers(), expected, "{path:?}");
        }
    }
    jar.resume(&["again"]);
    jar.assert_replays_exactly();
}
