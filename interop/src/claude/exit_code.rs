//! The exit code of a command that Claude Code counts as a success, and of which it tells its model nothing.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use jar_reducers::limits::MAX_IMPORT_LINE_BYTES;
use serde_json::Value;

use crate::lines::read_capped_line;
use crate::session_files;

/// Its words for the code 1 of `test`, `grep`, `diff` and `find`.
const WORDS_FOR_ONE: [&str; 4] =
    ["Condition is false", "No matches found", "Files differ", "Some directories were inaccessible"];

/// From a `returnCodeInterpretation`. `None` for words that jar does not know.
pub(super) fn interpreted(words: Option<&str>) -> Option<i32> {
    match words {
        None => Some(0),
        Some(words) if WORDS_FOR_ONE.contains(&words) => Some(1),
        Some(_) => None,
    }
}

/// Each such command's call and exit code, from the transcripts in `directory`, which is a `.claude`.
pub(crate) fn exit_codes(directory: &Path) -> Vec<(String, i32)> {
    let files = session_files(&directory.join("projects")).into_iter().flatten();
    let mut codes = Vec::new();
    for mut rows in files.filter_map(|file| File::open(file).ok()).map(BufReader::new) {
        let mut row = Vec::new();
        while read_capped_line(&mut rows, &mut row, MAX_IMPORT_LINE_BYTES).is_ok_and(|bytes| bytes > 0) {
            codes.extend(of_row(&String::from_utf8_lossy(&row)));
        }
    }
    codes
}

fn of_row(line: &str) -> Option<(String, i32)> {
    let row: Value = serde_json::from_str(line).ok()?;
    let details = &row["toolUseResult"];
    let has_ended = details["interrupted"] == false && details["backgroundTaskId"].is_null();
    if !has_ended {
        return None;
    }
    let call = row["message"]["content"][0]["tool_use_id"].as_str()?;
    Some((call.into(), interpreted(details["returnCodeInterpretation"].as_str())?))
}
