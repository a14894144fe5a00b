//! Calls and their results in words, whichever agent made them.

use jar_events::tools::ToolResult;
use jar_reducers::plain::one_line;
use jar_reducers::tools::args::{Call, HostCall};
use jar_reducers::tools::catalog;
use jar_reducers::tools::edits::{Action, FileEdit};
use jar_reducers::tools::reading::{Answer, End, Kind, NestedCall, Ran, Reading, Search};
use serde_json::Value;

use crate::{MAX_COLUMNS, count};

/// A tool's name and what it acts on, as in `bash cargo test`. Arguments that are not JSON are shown as they are.
pub fn call(name: &str, arguments: &str) -> String {
    one_line(&format!("{name} {}", subject(name, arguments)), MAX_COLUMNS)
}

/// What follows a poll's own label, from the call that started the command.
pub fn polled(name: &str, arguments: &str) -> String {
    format!(" ({})", one_line(&subject(name, arguments), MAX_COLUMNS))
}

fn subject(name: &str, arguments: &str) -> String {
    let own = match catalog::parse(name, arguments) {
        Ok(Call::Host(HostCall::External { .. })) | Err(_) => None,
        Ok(call) => call.subject(),
    };
    own.unwrap_or_else(|| subject_of(Reading::of(name, arguments), arguments))
}

fn subject_of(reading: Reading, arguments: &str) -> String {
    match reading {
        Reading::Read { path, offset: Some(line), .. } => format!("{path}:{}", line.max(1)),
        Reading::Read { path, .. } | Reading::List { path } => path,
        Reading::Edit(edits) => edits.into_iter().map(|edit| edit.path).collect::<Vec<_>>().join(", "),
        Reading::Shell(shell) => shell.command,
        Reading::Search(Search { pattern, path: Some(path), .. }) => format!("{pattern} in {path}"),
        Reading::Search(search) => search.pattern,
        Reading::Fetch { url } => url,
        Reading::WebSearch { query } => query,
        Reading::Delegate { prompt, description } => description.unwrap_or(prompt),
        Reading::Tasks(tasks) => format!("{}: {}", count(tasks.len() as u64, "task"), tasks.join("; ")),
        Reading::Poll { job, input } if input.is_empty() => job,
        Reading::Poll { job, input } => format!("{job}, typing {input}"),
        Reading::Script(calls) if calls.is_empty() => "a script".into(),
        Reading::Script(calls) => calls.iter().map(nested).collect::<Vec<_>>().join("; "),
        Reading::Other => match leaves(arguments) {
            Some(leaves) => {
                leaves.iter().map(|(name, value)| labelled(name, ": ", value)).collect::<Vec<_>>().join(", ")
            }
            None => arguments.into(),
        },
    }
}

fn nested(call: &NestedCall) -> String {
    match call.reading() {
        Reading::Shell(shell) => shell.command,
        other => format!("{} {}", call.name, subject_of(other, &call.arguments)),
    }
}

/// All that a call asks for: a command as it is, an edit as removed and added lines, and anything else field by field.
pub fn details(name: &str, arguments: &str) -> String {
    match Reading::of(name, arguments) {
        Reading::Shell(shell) => shell.command,
        Reading::Edit(edits) => edits.iter().map(as_diff).collect(),
        // A script that computes some of its calls has to speak for itself.
        Reading::Script(calls) if !calls.is_empty() && calls.len() == arguments.matches("tools.").count() => {
            let each = calls.iter().map(|call| match call.reading() {
                Reading::Shell(shell) => shell.command,
                Reading::Edit(edits) => edits.iter().map(as_diff).collect(),
                _ => format!("{}\n{}", call.name, spelt_out(&call.arguments)),
            });
            each.map(|text| format!("{}\n", text.trim_end())).collect()
        }
        _ => spelt_out(arguments),
    }
}

fn as_diff(FileEdit { path, action }: &FileEdit) -> String {
    let signed = |sign: char, lines: &[&str]| lines.iter().map(|line| format!("{sign}{line}\n")).collect::<String>();
    let (hunks, heading) = match action {
        Action::Delete => return format!("{path} (deleted)\n"),
        Action::Write(content) => return format!("{path}\n{}", signed('+', &Vec::from_iter(content.lines()))),
        Action::Change { hunks, move_to: Some(target) } => (hunks, format!("{path} (moved to {target})\n")),
        Action::Change { hunks, move_to: None } => (hunks, format!("{path}\n")),
    };
    hunks.iter().fold(heading, |text, hunk| {
        let (old, new) = (Vec::from_iter(hunk.old.lines()), Vec::from_iter(hunk.new.lines()));
        let start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
        let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(a, b)| a == b).count();
        let (removed, added) = (&old[start..old.len() - end], &new[start..new.len() - end]);
        let parts = [(' ', &old[..start]), ('-', removed), ('+', added), (' ', &old[old.len() - end..])];
        format!("{text}@@\n{}", parts.map(|(sign, lines)| signed(sign, lines)).concat())
    })
}

/// JSON as `name: value` lines, with strings as their text. Anything else stays as it is.
pub fn spelt_out(json: &str) -> String {
    let Some(leaves) = leaves(json) else { return json.into() };
    let line = |(name, value): &(String, String)| match value.contains('\n') {
        true => labelled(name, ":\n", value.trim_end()) + "\n",
        false => labelled(name, ": ", value) + "\n",
    };
    leaves.iter().map(line).collect()
}

fn labelled(name: &str, separator: &str, value: &str) -> String {
    if name.is_empty() { value.into() } else { format!("{name}{separator}{value}") }
}

/// Each plain value of a JSON object or list, with the name nearest to it.
fn leaves(json: &str) -> Option<Vec<(String, String)>> {
    fn add(name: &str, value: Value, found: &mut Vec<(String, String)>) {
        match value {
            Value::Object(fields) => fields.into_iter().for_each(|(name, field)| add(&name, field, found)),
            Value::Array(items) => items.into_iter().for_each(|item| add(name, item, found)),
            // A custom tool's input and an MCP server's text often hold JSON of their own.
            Value::String(text) if matches!(name, "input" | "text") && text.starts_with('{') => {
                found.extend(leaves(&text).unwrap_or_else(|| vec![(name.into(), text)]));
            }
            Value::String(text) => found.push((name.into(), text)),
            other => found.push((name.into(), other.to_string())),
        }
    }
    if !json.trim_start().starts_with(['{', '[']) {
        return None;
    }
    let mut found = Vec::new();
    add("", serde_json::from_str(json).ok()?, &mut found);
    Some(found)
}

/// A result for a person. What a file holds or a command printed is never reworded, even if it is JSON.
pub fn answer(result: &ToolResult, output: &str) -> Answer {
    let mut answer = Answer::of(result, output);
    match Kind::of(&result.name) {
        Kind::Read | Kind::Shell | Kind::Poll | Kind::Grep | Kind::Fetch => {}
        Kind::Script if !answer.printed.is_empty() => {}
        // A hook is told of the whole file once more, and the diff says it better.
        Kind::Write | Kind::Edit if answer.end == End::Done && leaves(output).is_some() => answer.text.clear(),
        _ => answer.text = with_json_spelt_out(&answer.text),
    }
    let error = answer.text.strip_prefix("<tool_use_error>").and_then(|rest| rest.strip_suffix("</tool_use_error>"));
    if let Some(error) = error {
        answer.text = error.into();
    }
    answer
}

/// A few lines of words may come before the JSON, as in a subagent's result.
fn with_json_spelt_out(text: &str) -> String {
    match text.find("\n{") {
        Some(at) if !text.starts_with(['{', '[']) => format!("{}\n{}", &text[..at], spelt_out(&text[at + 1..])),
        _ => spelt_out(text),
    }
}

pub(crate) fn end(end: &End) -> String {
    match end {
        End::Exited(0) | End::Done => "ok".into(),
        End::Exited(code) => format!("failed with exit {code}"),
        End::Failed => "failed".into(),
        End::Running(_) => "still running".into(),
        End::TimedOut => "timed out".into(),
        End::Interrupted => "interrupted".into(),
        End::NotRun => "not run".into(),
        End::Unknown => "outcome unknown".into(),
    }
}

/// A command inside a script. Its outcome comes first, where no long command can push it off the line.
pub fn ran(ran: &Ran) -> String {
    one_line(&format!("script's command {}: {}", end(&ran.end), ran.command), MAX_COLUMNS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_its_name_and_subject() {
        assert_eq!(call("bash", r#"{"command":"cargo\n test"}"#), "bash cargo test");
        assert_eq!(call("read", r#"{"path":"a.py","offset":7}"#), "read a.py:7");
        assert_eq!(call("Grep", r#"{"pattern":"fn","path":"src"}"#), "Grep fn in src");
        assert_eq!(call("edit", "{\"path\x1b[2J"), r#"edit {"path\x1b[2J"#);
        assert_eq!(call("mcp__db__find", r#"{"where":{"id":7},"in":["a"]}"#), "mcp__db__find id: 7, in: a");
    }

    #[test]
    fn an_edit_in_full_is_a_diff() {
        let edit = r#"{"file_path":"a","old_string":"x\ny\nx","new_string":"x\nx"}"#;
        assert_eq!(details("Edit", edit), "a\n@@\n x\n-y\n x\n");
    }
}
