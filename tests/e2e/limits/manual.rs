//! The table in docs/reference/limits.md, which is generated from the constants and the settings.

use jar_describe::figures::size;
use jar_events::settings::{Settings, Spec};

use crate::config::assert_page_ends_with;

const HEADER: &str = "| What | Cap | Most seen | Past it |\n|---|---|---|---|\n";
const SOURCES: [&str; 2] =
    [include_str!("../../../reducers/src/limits.rs"), include_str!("../../../journal/src/limits.rs")];

/// What each bounds, its key, and what happens past it.
const SETTINGS: [(&str, &str, &str); 9] = [
    ("Waits for a busy server", "retry.patience_ms", "a fallback model takes over, or the turn fails"),
    ("Silence in a response", "network.idle_timeout_ms", "the request fails, and is retried"),
    ("Time for a command", "bash.timeout_seconds", "it is stopped"),
    ("Workers at once", "workers.max", "the call is refused"),
    ("Rounds of a goal after one prompt", "goal.max_rounds", "the goal pauses"),
    ("Consults of the stuck gate after one prompt", "consult.max_per_prompt", "the gate asks no model"),
    ("Quiet time before the watcher prices changes", "pair.debounce_ms", "more changes restart the wait"),
    ("Time between the watcher's polls", "pair.poll_ms", "changes share the next poll"),
    ("A file in a snapshot", "snapshots.max_file_bytes", "it is left out, and the snapshot says so"),
];

fn rows_of(source: &str) -> Vec<String> {
    let (mut rows, mut comment) = (Vec::new(), Vec::new());
    for line in source.lines() {
        if let Some(text) = line.strip_prefix("/// ") {
            comment.push(text);
        } else if let Some((_, constant)) = line.split_once(" const ") {
            let field = |label| comment.iter().find_map(|text| text.strip_prefix(label));
            let past = field("Past it: ").unwrap_or_else(|| panic!("say what happens past {constant}"));
            let seen = field("Seen: ").unwrap_or_default();
            rows.push(format!("| {} | {} | {seen} | {} |\n", comment[0], value(constant), past.trim_end_matches('.')));
            comment.clear();
        }
    }
    rows
}

/// Of `NAME: TYPE = NUMBER;` or `NAME: TYPE = NUMBER << BITS;`.
fn value(constant: &str) -> String {
    let (name, expression) = constant.trim_end_matches(';').split_once(" = ").unwrap();
    match expression.split_once(" << ").map(|(number, bits)| (number.parse::<u64>(), bits.parse::<u32>())) {
        Some((number, bits)) => size(number.unwrap() << bits.unwrap()).replace(".0 ", " "),
        None => expression.replace('_', ",") + if name.contains("_BYTES") { " bytes" } else { "" },
    }
}

#[test]
fn the_manual_lists_the_current_caps() {
    let settings = SETTINGS.map(|(what, key, past)| {
        let pattern = Spec::all().iter().map(Spec::pattern).find(|pattern| pattern.to_string() == key).expect(key);
        format!("| {what} | `{key} = {}` |  | {past} |\n", Settings::default().get(&pattern).unwrap())
    });
    let rows: String = SOURCES.into_iter().flat_map(rows_of).chain(settings).collect();
    assert_page_ends_with("docs/reference/limits.md", HEADER, &rows);
}
