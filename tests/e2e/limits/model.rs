//! What a model or its server sends.

use std::io::{BufRead, BufReader, Read, Write, copy, sink};
use std::net::TcpListener;
use std::thread::{self, JoinHandle};

use jar_reducers::limits::*;
use jar_testkit::{Dialect, Reply, sized};
use serde_json::json;

use super::{HUGE_BYTES, MIB, flood, nested_arrays};
use crate::recording::{Recording, bash, done, question, read};
use crate::workflow::{PLAN, submit};

/// What the kernel may hold between the two ends of a connection.
const IN_FLIGHT_BYTES: usize = 16 * MIB;

/// Answers one request with `head` and then `unit` without end. The thread gives the bytes that were taken.
fn endless_server(head: &str, unit: String) -> (String, JoinHandle<usize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (authority, head) = (listener.local_addr().unwrap().to_string(), head.to_owned());
    let serve = move || {
        let mut stream = listener.accept().unwrap().0;
        let mut request = BufReader::new(&stream);
        let lines = (&mut request).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let length = lines.filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).last();
        copy(&mut request.take(length.unwrap_or(0)), &mut sink()).unwrap();
        write!(stream, "HTTP/1.0 {head}").unwrap();
        flood(&mut stream, &unit, HUGE_BYTES)
    };
    (authority, thread::spawn(serve))
}

/// The run must fail with `cause` and a next step, having taken little more than `cap_bytes`.
#[track_caller]
fn assert_cut_off(head: &str, unit: String, cap_bytes: usize, cause: &str) {
    let (mut jar, (authority, server)) = (Recording::speaking(Dialect::Chat), endless_server(head, unit));
    jar.set_env("OPENAI_BASE_URL", format!("http://{authority}/v1"));
    let mut output = jar.play_limited(&["go"], []);
    output.stdout.clear();
    output.exits(1).stderr_has(cause).stderr_has("jar run --resume");
    let taken = server.join().unwrap();
    assert!(taken < cap_bytes + IN_FLIGHT_BYTES, "took {taken} bytes");
    jar.assert_intact();
    jar.sandbox.connect(&jar.server);
    jar.play_limited(&["--resume", "1", "again"], [done()]).success();
}

#[test]
fn an_endless_answer_is_cut_off() {
    let delta = json!({"choices": [{"delta": {"content": "word ".repeat(10_000)}}]});
    assert_cut_off("200 OK\r\n\r\n", format!("data: {delta}\n\n"), MAX_RESPONSE_BYTES, "larger than 64 MiB");
}

#[test]
fn an_endless_line_event_or_body_is_cut_off() {
    let lines = format!("data: {}\n", "word ".repeat(1000));
    for (head, unit) in [("data: ", "word "), ("data: {}\n\n", &lines), ("[", &lines[6..])] {
        let head = &format!("200 OK\r\n\r\n{head}");
        assert_cut_off(head, unit.into(), MAX_STREAM_EVENT_BYTES, "larger than 16 MiB");
    }
}

#[test]
fn an_endless_error_is_cut_off() {
    assert_cut_off("400 Bad Request\r\n\r\n", "sorry ".into(), MAX_ERROR_BYTES, "sorry sorry");
}

fn many(count: usize, tool: &str, arguments: impl Fn(usize) -> serde_json::Value) -> Reply {
    (0..count).fold(Reply::new(), |reply, number| reply.call(tool, arguments(number)))
}

#[test]
fn a_response_with_too_many_calls_runs_none() {
    for jar in Recording::in_each_dialect() {
        let calls = many(2 * MAX_RESPONSE_BLOCKS, "bash", |_| json!({"command": "touch ran"}));
        jar.play_limited(&["go"], [calls]).exits(1).stderr_has("more than 1000 calls").stderr_has("jar run --resume");
        assert!(!jar.exists("ran"));
        jar.resume(&["again"]);
        jar.assert_replays_exactly();
    }
}

#[test]
fn calls_past_the_cap_wait_their_turn() {
    let (jar, count) = (Recording::new(), 3 * MAX_PARALLEL_CALLS);
    jar.play_limited(&["go"], [many(count, "ls", |number| json!({"limit": number + 1})), done()]).success();
    let running = jar.events().into_iter().scan(0, |running, event| {
        *running = *running + usize::from(event["kind"] == "tool_call") - usize::from(event["kind"] == "tool_result");
        Some(*running)
    });
    assert_eq!(running.max(), Some(MAX_PARALLEL_CALLS));
    assert_eq!(jar.server.last_request().results().len(), count);
    jar.assert_replays_exactly();
}

/// Makes each call in turn. Its result must hold the given words, and be within the cap.
#[track_caller]
fn assert_answers(jar: &Recording, args: &[&str], cases: Vec<(Reply, &str)>) {
    let (calls, expected): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    let args = [args, &["--set", "context.window_tokens=10000000", "--set", "consult.gates=false", "go"]].concat();
    jar.play_limited(&args, calls.into_iter().chain([question()])).exits(4);
    let request = jar.server.last_request();
    assert_eq!(request.results().len(), expected.len());
    for (result, words) in request.results().into_iter().zip(expected) {
        assert!(result.text.contains(words) && result.text.len() < MAX_RESULT_BYTES + 500, "{words}: {}", result.text);
    }
    jar.assert_replays_exactly();
}

#[test]
fn deep_arguments_are_malformed_and_spoil_no_later_request() {
    let ls = |depth: usize| Reply::new().raw_call("ls", &format!(r#"{{"extra":{}}}"#, nested_arrays(depth - 1)));
    for jar in Recording::in_each_dialect() {
        jar.write("a.txt", "");
        let deep = "nest more than 127 levels deep";
        assert_answers(
            &jar,
            &[],
            vec![(ls(MAX_JSON_DEPTH), "a.txt"), (ls(MAX_JSON_DEPTH + 1), deep), (ls(100_000), deep)],
        );
    }
}

#[test]
fn huge_files_and_floods_of_output_reach_the_model_cut() {
    let jar = Recording::new();
    jar.inflate("huge.txt", &"line\n".repeat(MIB / 4));
    jar.write("small.txt", "other\n");
    let replacing = |count, path| {
        Reply::calling(
            "edit",
            json!({"path": path, "edits": vec![json!({"oldText": "line", "newText": "row"}); count]}),
        )
    };
    let cases = vec![
        (read("huge.txt"), "offset"),
        (replacing(1, "huge.txt"), "the limit is 67108864"),
        (replacing(10 * MAX_EDITS, "huge.txt"), "at most 1000 edits"),
        (replacing(MAX_EDITS, "small.txt"), "edits[10] on were not checked"),
        (bash(&format!("yes 'a line of output' | head -c {}", sized(50_000_000, 500_000_000))), "Ask for less"),
    ];
    // No snapshot holds the file, so an edit would ask first.
    assert_answers(&jar, &["--set", "permissions.mode=full"], cases);
}

#[test]
fn the_most_edits_are_made_together_or_not_at_all() {
    let (jar, lines) =
        (Recording::new(), |word: &str| (0..MAX_EDITS).map(|n| format!("{word} {n}\r\n")).collect::<String>());
    jar.write("a.txt", lines("old"));
    let edit = |first: &str| {
        let old = |n| if n == 0 { first.to_owned() } else { format!("old {n}\n") };
        let edits: Vec<_> =
            (0..MAX_EDITS).map(|n| json!({"oldText": old(n), "newText": format!("new {n}\n")})).collect();
        Reply::calling("edit", json!({"path": "a.txt", "edits": edits}))
    };
    let cases = vec![
        (edit("old 99"), "edits[0]: oldText matches more than once, at lines 100, 991, 992"),
        (edit("absent"), "edits[0]: oldText was not found"),
        (edit("old 0\r\n"), "49, 50, and more."),
    ];
    assert_answers(&jar, &[], cases);
    assert_eq!(jar.read("a.txt"), lines("new"));
}

#[test]
fn long_and_deep_shell_lines_overflow_no_stack() {
    let nested = |open: &str, close: &str| {
        let depth = (sized(MAX_SHELL_LINE_BYTES / 8, MAX_SHELL_LINE_BYTES) - 2) / (open.len() + close.len());
        format!("{}ls{}", open.repeat(depth), close.repeat(depth))
    };
    let lines = [("( ", " )"), ("$(", ")"), ("{ ", "; }"), ("env ", ""), ("eval ", ""), ("find -exec ", "")]
        .map(|(open, close)| nested(open, close));
    let jar = Recording::new();
    for line in &lines {
        // Some of them only list files, however deep. Either verdict shows that the line was read.
        jar.limited(&["policy", line]).stdout_has("read-only");
    }
    jar.limited(&["policy", &"ls; ".repeat(MAX_SHELL_LINE_BYTES)]).exits(1).stdout_has("longer than 16384 bytes");
    // The gates read all of a line, while the shell stops at its start.
    let mut cases: Vec<_> =
        lines.iter().map(|line| (bash(&format!("exit 7\n{}", &line[..line.len() - 8])), "7")).collect();
    cases.push((bash(&"cat <<END\n".repeat(sized(MIB / 7, MIB) / 10)), "Save it as a script"));
    assert_answers(&jar, &[], cases);
}

#[test]
fn oversized_plans_task_lists_questions_and_teams_are_refused() {
    let tasks = vec![json!({"content": "step"}); 20 * MAX_TASKS];
    let questions = vec![json!({"question": "Go on?"}); 100 * MAX_QUESTIONS];
    let cases = vec![
        (Reply::calling("todo", json!({"action": "write", "todos": tasks})), "at most 200 tasks"),
        (Reply::calling("ask", json!({"questions": questions})), "12"),
        (Reply::calling("delegate", json!({"tasks": vec![json!({"prompt": "look"}); 1000]})), "1000"),
    ];
    assert_answers(&Recording::new(), &[], cases);
    let plan = format!("{PLAN}\n{}", "word ".repeat(MAX_PLAN_BYTES / 2));
    assert_answers(&Recording::new(), &["--plan"], vec![(submit(&plan), "longer than 1048576 bytes")]);
}

#[test]
fn an_endless_web_page_is_cut_off_or_refused_for_its_depth() {
    let cases = [
        ("200 OK\r\nContent-Type: text/plain\r\n\r\n", "word ", "Cut at 40,000"),
        ("200 OK\r\nContent-Type: text/html\r\n\r\n", "<div>", "nested too deeply"),
        ("200 OK\r\nContent-Type: text/html\r\n\r\n", "<UL><li>", "nested too deeply"),
    ];
    for (head, unit, words) in cases {
        let (jar, (authority, server)) = (Recording::new(), endless_server(head, unit.into()));
        jar.write(jar.jar_home().join("config.toml"), format!("[web]\nallow_private = [{authority:?}]"));
        assert_answers(
            &jar,
            &[],
            vec![(Reply::calling("web_fetch", json!({"url": format!("http://{authority}/")})), words)],
        );
        assert!(server.join().unwrap() < MAX_PAGE_BYTES + IN_FLIGHT_BYTES);
    }
}
