//! Tells from a file's content which agent wrote it.

use jar_runtime::live::files::DATABASE_MAGIC;
use serde_json::Value;

use crate::lines::Lines;
use crate::{Agent, Error, Result};

/// The first lines may be the damaged ones.
const LINES_TRIED: u64 = 64;
const BYTES_TRIED: u64 = 256 << 10;
const BUNDLE_MAGIC: &[u8] = b"jarbndl";

/// Leaves `lines` at the start.
pub(crate) fn agent_of(lines: &mut Lines) -> Result<Agent> {
    if lines.start(BUNDLE_MAGIC.len() as u64)? == BUNDLE_MAGIC {
        return Ok(Agent::Jar);
    }
    let path = lines.path().to_owned();
    let mut why = "it is empty";
    while let Some(line) = lines.next()?.filter(|line| line.position.ordinal <= LINES_TRIED) {
        let text = line.text.unwrap_or_default();
        if let Some(why) = look_alike(&text) {
            return Err(Error::NoSession { path, why });
        }
        if let Some((agent, _)) = Agent::readers().find(|(_, reader)| reader.recognizes(&text)) {
            return lines.rewind().map(|()| agent);
        }
        if line.position.ordinal == 1 {
            if is_array_of_objects(&text) {
                let why = "it is one JSON array, and a session has one record on each line (`jq -c '.[]'` converts it)";
                return Err(Error::NoSession { path, why });
            }
            why = "it does not begin with the records of a format that jar reads";
            if text.starts_with(DATABASE_MAGIC) {
                break;
            }
        }
    }
    agent_of_whole(lines)?.ok_or(Error::NoSession { path, why })
}

/// Of a file that is one document or a database.
pub(crate) fn agent_of_whole(lines: &mut Lines) -> Result<Option<Agent>> {
    let start = lines.start(BYTES_TRIED)?;
    let start = String::from_utf8_lossy(&start);
    Ok(Agent::readers().find(|(_, reader)| reader.recognizes_start(&start)).map(|(agent, _)| agent))
}

/// Names a format that has enough in common with one of jar's to be misread as it.
fn look_alike(line: &str) -> Option<&'static str> {
    let record: Value = serde_json::from_str(line).ok()?;
    let has = |key: &str| record.get(key).is_some();
    Some(match record["type"].as_str()? {
        "session_start" => "it is Factory Droid's, which jar does not read",
        "user" | "assistant" if record["message"]["parts"].is_array() => "it is Qwen Code's, which jar does not read",
        "message" if has("role") && has("sessionId") => "it is CodeBuddy's, which jar does not read",
        "thread.started" => "it is what `codex exec --json` prints, and Codex keeps the session itself",
        "step_start" if has("sessionID") => "it is what `opencode run` prints, and opencode keeps the session itself",
        "init" if has("session_id") => "it is what Gemini CLI prints, and Gemini CLI keeps the session itself",
        _ => return None,
    })
}

fn is_array_of_objects(first_line: &str) -> bool {
    first_line.strip_prefix('[').is_some_and(|rest| rest.is_empty() || rest.trim_start().starts_with('{'))
}
