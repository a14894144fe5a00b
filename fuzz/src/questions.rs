//! What other agents send, one to a line: messages to the MCP server, search queries, and requests in a replay.

use jar_interop::mcp::{Served, Server};
use jar_reducers::limits::MAX_HISTORY_PAGE_BYTES;
use jar_replay::agent::Request;
use jar_replay::history::{self, INSTRUCTIONS, Reach, TOOLS, Tool};
use jar_replay::search::{Query, search};
use jar_runtime::Workplace;
use jar_runtime::platform::config::{Home, Loaded};
use serde_json::Value;
use tempfile::{TempDir, tempdir};

use super::foreign::imported;

const HITS: usize = 3;

thread_local! {
    /// Nothing here changes a session, so one store serves every input.
    static ASKED: (TempDir, Workplace) = {
        let directory = tempdir().unwrap();
        let project = imported(directory.path(), "Mend parseHeader in src/main.rs, naïvely 語句").project;
        let (home, cwd) = (Home::at(directory.path().join("store")), project.root.clone());
        (directory, Workplace::new(home, project, cwd, Loaded::default()))
    };
}

pub(super) fn check(input: &[u8]) -> bool {
    ASKED.with(|(_, place)| {
        let mut is_accepted = false;
        for line in input.split(|byte| *byte == b'\n') {
            is_accepted |= message(place, line);
            is_accepted |= match serde_json::from_slice(line) {
                Ok(Value::String(text)) => query(place, &text),
                Ok(body) => request(&body),
                Err(_) => query(place, &String::from_utf8_lossy(line)),
            };
        }
        is_accepted
    })
}

/// A request gets one response, with its id, and no answer is longer than a page.
fn message(place: &Workplace, line: &[u8]) -> bool {
    let served = |tool: &'static Tool| Served {
        name: tool.name,
        description: tool.description,
        schema: tool.schema(),
        call: Box::new(move |arguments: &Value| {
            let answer =
                history::answer(place, Reach::AllProjects, &jar_replay::history::Views::default(), tool, arguments)?;
            assert!(answer.len() <= MAX_HISTORY_PAGE_BYTES, "{} bytes", answer.len());
            Ok(answer)
        }),
    };
    let (server, mut output) =
        (Server { instructions: INSTRUCTIONS, tools: TOOLS.iter().map(served).collect() }, Vec::new());
    server.serve(&mut &*line, &mut output).unwrap();
    let sent: Value = serde_json::from_slice(line).unwrap_or_default();
    let is_request = sent["method"].is_string() && (sent["id"].is_string() || sent["id"].is_u64());
    if output.is_empty() {
        assert!(!is_request, "no response to {sent}");
        return false;
    }
    let response: Value = serde_json::from_slice(&output).unwrap();
    assert!(!is_request || response["id"] == sent["id"], "{response}");
    assert_ne!(response.get("result").is_some(), response.get("error").is_some(), "{response}");
    response.get("result").is_some()
}

/// A query that parses can be run, and gives no more hits than were asked for.
fn query(place: &Workplace, text: &str) -> bool {
    let mut has_hits = false;
    for query in [Query::parse(text), Query::exact(text)].into_iter().flatten() {
        let found = search(&place.store, &query, |_| true, HITS).unwrap();
        assert!(found.problems.is_empty() && found.hits.len() <= HITS, "{:?}", found.problems);
        has_hits |= !found.hits.is_empty();
    }
    has_hits
}

/// Every tool that a request offers is found by its name.
fn request(body: &Value) -> bool {
    let request = Request::of(body);
    assert!(request.tools.iter().all(|tool| request.tool(&tool.name).is_some()));
    _ = request.result("call_1");
    !request.said.is_empty()
}
