//! Sessions that outgrow the window, against a server that refuses what does not fit.

use std::fs;

use jar_testkit::{Dialect, ModelServer, ParsedRequest, Reply, corpus, sized, tiny_png};
use serde_json::json;

use crate::recording::{Recording, done, paths_under, read};
use crate::sandbox::sandbox_with;

const SUMMARY: &str = "All is going well.";

/// Gives a summary whenever jar asks for one, and otherwise what `converse` says.
pub(crate) fn summarising(
    dialect: Dialect,
    window_tokens: u64,
    mut converse: impl FnMut(&ParsedRequest) -> Reply + Send + 'static,
) -> Recording {
    let server = ModelServer::with(
        move |request| if request.tools.is_empty() { Reply::text(SUMMARY) } else { converse(request) },
    );
    server.set_window_tokens(window_tokens);
    let recording = Recording { sandbox: sandbox_with(&server), server, dialect };
    recording.jar(&["config", "set", "context.window_tokens", &window_tokens.to_string()]).success();
    recording
}

fn reading(reply: Reply, path: &str, calls: usize) -> Reply {
    (0..calls).fold(reply, |reply, _| reply.call("read", json!({"path": path})))
}

fn compact(recording: &Recording) {
    recording.jar(&["run", "--resume", "1", "/compact"]).success().stderr_has("context compacted");
}

/// The newest session is intact and checks, with this many compactions.
#[track_caller]
fn assert_checks(recording: &Recording, compactions: impl std::ops::RangeBounds<u64>) {
    recording.jar(&["verify", "--all"]).success();
    recording.jar(&["replay", "1", "--check"]).success();
    let state = recording.state();
    assert_eq!(state["anomalies"], json!([]));
    assert!(compactions.contains(&state["counts"]["compactions"].as_u64().unwrap()), "{state}");
}

fn store_bytes(recording: &Recording) -> u64 {
    let files = paths_under(&recording.jar_home()).into_iter().filter(|path| path.is_file());
    files.map(|path| path.metadata().unwrap().len()).sum()
}

/// Bytes that do not compress.
fn noise(seed: &str, bytes: usize) -> Vec<u8> {
    let blocks = (0..).flat_map(|block: u64| jar_hash::Hash::of(format!("{seed}{block}").as_bytes()).0);
    blocks.take(bytes).collect()
}

#[test]
fn two_thousand_calls_run_in_a_32k_window() {
    let remark = "Reading on. ".repeat(150);
    let responses: u64 = sized(30, 100);
    let mut replies = (0..responses).map(move |_| reading(Reply::thinking("Hm.").and_text(&remark), "a.txt", 20));
    let recording = summarising(Dialect::Messages, 32_000, move |_| replies.next().unwrap_or_else(done));
    recording.write("a.txt", "a line of the file\n".repeat(30));
    recording.play(&["read it all"], []).success().stdout_has("Done.");
    recording.server.assert_no_rejections();
    assert!(recording.server.last_request().contains("read it all"));
    let state = recording.state();
    assert_eq!(state["counts"]["tool_results"], 20 * responses);
    assert!(state["context"]["folded_results"].as_u64().unwrap() > 15 * responses, "{state}");
    assert_checks(&recording, 1..10);
}

#[test]
fn compact_works_headless_and_restates_the_latest_request() {
    for dialect in Dialect::ALL {
        let recording = summarising(dialect, 32_000, |_| done());
        recording.play(&["keep the API"], [Reply::thinking("Hm.").and_text("A long answer.")]).success();
        recording.jar(&["run", "--resume", "1", "/compact the tests"]).success();
        let asked = recording.server.last_request();
        assert!(asked.contains("A long answer.") && asked.contains("the tests"));
        recording.resume(&["next"]);
        let request = recording.server.last_request();
        assert!(request.contains(SUMMARY) && request.contains("keep the API") && !request.contains("A long answer."));
        assert_eq!((recording.server.requests().len(), request.thinking_blocks()), (3, 0));
        assert_checks(&recording, 1..=1);
    }
}

#[test]
fn an_overflow_error_compacts_once() {
    for dialect in Dialect::ALL {
        let recording = summarising(dialect, 128_000, |_| done());
        recording.play(&["talk"], [Reply::text("word ".repeat(16_000))]).success();
        recording.server.set_window_tokens(16_000);
        recording.play(&["--resume", "1", "go on"], []).success().stdout_has("Done.");
        assert_eq!(recording.server.rejections().len(), 1);
        assert_eq!(recording.server.last_request().last_user_text().lines().last(), Some("go on"));
        assert_checks(&recording, 1..=1);
    }
}

#[test]
fn a_second_overflow_fails_and_says_what_to_do() {
    let recording = summarising(Dialect::Messages, 128_000, |_| Reply::http_error(400, "prompt is too long"));
    recording.play(&["talk"], [Reply::text("word ".repeat(1000))]).success();
    let failed = recording.play(&["--resume", "1", "go on"], []);
    failed.exits(1).stderr_has("prompt is too long").stderr_has("context.window_tokens");
    assert_eq!(recording.server.requests().len(), 4);
    assert_checks(&recording, 1..=1);
}

#[test]
fn a_prompt_larger_than_the_window_is_not_sent_and_the_session_goes_on() {
    let recording = summarising(Dialect::Messages, 8000, |_| done());
    recording.play(&["first"], []).success();
    let refused = recording.jar_with_stdin(&["run", "--resume", "1", "-"], "word ".repeat(10_000));
    refused.exits(1).stderr_has("larger than the model's window").stderr_has("shorten the prompt");
    assert_eq!(recording.server.received().len(), 1);
    recording.play(&["--resume", "1", "a short one"], []).success();
    recording.server.assert_no_rejections();
    assert_checks(&recording, 1..=1);
}

#[test]
fn the_large_imports_resume_in_a_32k_window() {
    let Some(corpus) = corpus() else { return };
    for file in ["pi/v1-large-aborts.jsonl", "pi/v1-two-compactions.jsonl"] {
        for dialect in Dialect::ALL {
            let recording = summarising(dialect, 32_000, |_| done());
            let report = recording.jar(&["import", corpus.join(file).to_str().unwrap(), "--json"]).success().json();
            let id = report["sessions"][0].as_str().unwrap();
            recording.play(&["--resume", id, "go on"], []).success();
            assert!(recording.server.requests().pop().unwrap().last_user_text().ends_with("go on"));
            recording.jar(&["replay", id, "--check"]).success();
        }
    }
}

/// The server rejects a call or a result that has lost its partner.
#[test]
fn compactions_among_parallel_results_never_part_a_call_from_its_result() {
    for dialect in Dialect::ALL {
        let remark = "Reading on. ".repeat(350);
        let mut replies = (0..12).map(move |_| reading(Reply::thinking("Hm.").and_text(&remark), "a.txt", 3));
        let recording = summarising(dialect, 9000, move |_| replies.next().unwrap_or_else(done));
        recording.write("a.txt", "a line of the file\n".repeat(20));
        recording.play(&["read"], []).success();
        assert_checks(&recording, 2..);

        let (id, compacted_seq) = (recording.id(), recording.fields("compacted", "seq")[0].as_u64().unwrap());
        let result_seqs = recording.fields("tool_result", "seq").into_iter().map(|seq| seq.as_u64().unwrap());
        let among_results = result_seqs.filter(|seq| *seq > compacted_seq).nth(1).unwrap();
        recording.jar(&["run", "--resume", &format!("{id}@{among_results}"), "/compact"]).success();
        recording.resume(&["go on"]);
        recording.server.assert_no_rejections();
        assert_checks(&recording, 2..);
    }
}

#[test]
fn two_hundred_compactions_grow_the_log_by_no_copy_of_the_history() {
    const OPENING_BYTES: usize = 20_000;
    let rounds = sized(12, 200);
    let recording = summarising(Dialect::Messages, 32_000, |_| done());
    let opening: String = noise("opening", OPENING_BYTES).iter().map(|byte| char::from(b'!' + byte % 90)).collect();
    recording.play(&[&opening], []).success();
    let mut log_bytes = Vec::new();
    let log = recording.log();
    for _ in 0..rounds {
        recording.resume(&["go on"]);
        compact(&recording);
        log_bytes.push(fs::metadata(&log).unwrap().len());
    }
    let largest_round = log_bytes.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).max().unwrap();
    assert!(largest_round < OPENING_BYTES as u64 / 4, "a round added {largest_round} bytes");
    assert_checks(&recording, rounds..=rounds);
}

#[test]
fn a_large_image_is_stored_once_through_compactions_and_branches() {
    const IMAGE_BYTES: usize = 3_000_000;
    let recording = summarising(Dialect::Messages, 32_000, |_| done());
    // Outside the project, so that only the conversation holds it. Readers ignore what follows a PNG's end.
    let image = recording.write(recording.tmp().join("shot.png"), [tiny_png(), noise("image", IMAGE_BYTES)].concat());
    recording.play(&["look"], [read(image.to_str().unwrap()), done()]).success();
    assert!(recording.server.last_request().images()[0].bytes.len() > IMAGE_BYTES);
    let (id, with_image) = (recording.id(), recording.state()["seq"].clone());
    let rounds = sized(4, 50);
    for _ in 0..rounds {
        compact(&recording);
        recording.resume(&["go on"]);
    }
    assert_checks(&recording, rounds..=rounds);
    for _ in 0..sized(3, 10) {
        recording.jar(&["branch", &format!("{id}@{with_image}")]).success();
    }
    let stored_bytes = store_bytes(&recording) as usize;
    assert!((IMAGE_BYTES..2 * IMAGE_BYTES).contains(&stored_bytes), "{stored_bytes}");
}
