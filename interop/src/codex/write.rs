//! Writes a rollout that Codex can resume. Codex lists and shows only what also stands in an `event_msg`.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use jar_events::message::Image;
use jar_reducers::tools::edits::{Hunk, PATCH_TOOL};
use jar_reducers::wording::fixed;
use jar_runtime::platform::read_setup_text;
use jar_session::text::shell_quoted;
use serde_json::{Value, json};

use crate::export::timestamp;
use crate::handoff::{
    Call, Content, Deed, Draft, Facts, Model, Placed, Start, Target, Turn, directory, json_lines, option,
};

const WINDOW_TOKENS: u64 = 272_000;
/// These take free text, which an import holds as `{"input": TEXT}`.
const FREE_TEXT_TOOLS: [&str; 2] = [PATCH_TOOL, "exec"];
const OTHER_TOOLS: [&str; 4] = ["exec_command", "write_stdin", "update_plan", "view_image"];
/// The options of `codex exec` that `codex exec resume` lacks, and whether each takes a value.
const EXEC_OPTIONS: [(&str, bool); 10] = [
    ("-s", true),
    ("--sandbox", true),
    ("-p", true),
    ("--profile", true),
    ("-C", true),
    ("--cd", true),
    ("--add-dir", true),
    ("--color", true),
    ("--local-provider", true),
    ("--oss", false),
];

pub(super) struct Store;

fn home() -> io::Result<PathBuf> {
    directory("CODEX_HOME", ".codex")
}

impl Target for Store {
    fn facts(&self) -> Facts {
        Facts { package: "@openai/codex", choosers: &["resume", "fork", "--last"] }
    }

    /// Codex neither lists nor resumes a session of a provider that is not the user's.
    fn model(&self, _: &Path, arguments: &[OsString]) -> Model {
        let settings = settings(arguments);
        let text = |key: &str| settings.get(key).and_then(toml::Value::as_str);
        let window = settings.get("model_context_window").and_then(toml::Value::as_integer);
        Model {
            provider: text("model_provider").unwrap_or("openai").into(),
            name: text("model").unwrap_or_default().into(),
            window_tokens: window.and_then(|tokens| tokens.try_into().ok()).unwrap_or(WINDOW_TOKENS),
        }
    }

    fn is_own(&self, tool: &str, arguments: &Value) -> bool {
        OTHER_TOOLS.contains(&tool) || free_text(tool, arguments).is_some()
    }

    fn calls(&self, deed: &Deed) -> Vec<(&'static str, Value)> {
        let shell = |line: &str| ("exec_command", json!({"cmd": line}));
        let patch = |body: String| (PATCH_TOOL, json!({"input": format!("*** Begin Patch\n{body}*** End Patch\n")}));
        vec![match deed {
            Deed::Shell(command) => shell(command),
            Deed::Read { path, first_line: None, lines: None } => shell(&format!("cat {}", shell_quoted(path))),
            Deed::Read { path, first_line, lines } => {
                let first = first_line.unwrap_or(1).max(1);
                let last = lines.map_or("$".into(), |lines| (first - 1).saturating_add(lines).to_string());
                shell(&format!("sed -n '{first},{last}p' {}", shell_quoted(path)))
            }
            Deed::Write { path, content } => patch(format!("*** Add File: {path}\n{}", signed('+', content))),
            Deed::Edit { path, hunks } => {
                let hunk = |Hunk { old, new, .. }: &Hunk| format!("@@\n{}{}", signed('-', old), signed('+', new));
                patch(format!("*** Update File: {path}\n{}", hunks.iter().map(hunk).collect::<String>()))
            }
        }]
    }

    fn render(&self, draft: &Draft<'_>) -> String {
        let row = |time_ms, kind, payload| json!({"timestamp": timestamp(time_ms), "type": kind, "payload": payload});
        let meta = json!({
            "id": draft.id,
            "timestamp": timestamp(draft.started_ms()),
            "cwd": draft.cwd.to_string_lossy(),
            "originator": "jar",
            "cli_version": "0.0.0",
            "source": "cli",
            "model_provider": draft.model.provider,
        });
        let mut rows = vec![row(draft.started_ms(), "session_meta", meta)];
        for (time_ms, turn) in draft.timed_turns() {
            rows.extend(payloads(turn).into_iter().map(|(kind, payload)| row(time_ms, kind, payload)));
        }
        json_lines(rows)
    }

    fn place(&self, draft: &Draft<'_>, text: &str, _: &Start<'_>) -> io::Result<Placed> {
        let time = jiff::Timestamp::from_millisecond(draft.time_ms).unwrap_or_default();
        let name = format!("{}-{}.jsonl", time.strftime("sessions/%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S"), draft.id);
        Placed::file(&home()?.join(name), text)
    }

    fn resuming(&self, id: &str, _: &Placed, mut given: Vec<OsString>) -> Vec<OsString> {
        let resume = vec!["resume".into(), id.into()];
        let mut options = given.iter().take_while(|word| *word != "--");
        let Some(exec) = options.position(|word| word == "exec" || word == "e") else {
            return [resume, given].concat();
        };
        let (mut rest, mut after) = (given.split_off(exec + 1).into_iter(), Vec::new());
        while let Some(word) = rest.next() {
            let name = word.to_str().and_then(|word| word.split('=').next());
            match EXEC_OPTIONS.iter().find(|(known, _)| name == Some(known)) {
                Some((known, true)) if word == *known => given.extend([word].into_iter().chain(rest.next())),
                Some(_) => given.push(word),
                None if word == "--" => after.extend([word].into_iter().chain(rest.by_ref())),
                None => after.push(word),
            }
        }
        [given, resume, after].concat()
    }
}

/// The top of `config.toml`, with the profile's values and the overrides on it.
fn settings(arguments: &[OsString]) -> toml::Table {
    let read = |name: &str| read_setup_text(home().ok()?.join(name)).ok()?.parse::<toml::Table>().ok();
    let mut settings = read("config.toml").unwrap_or_default();
    let chosen = option(arguments, &["-p", "--profile"]).pop();
    if let Some(name) = chosen.or_else(|| settings.get("profile")?.as_str()) {
        let inline = settings.get("profiles").and_then(|all| all.get(name)?.as_table().cloned());
        let profile = inline.or_else(|| read(&format!("{name}.config.toml")));
        settings.extend(profile.unwrap_or_default());
    }
    for assignment in option(arguments, &["-c", "--config"]) {
        let Some((key, value)) = assignment.split_once('=') else { continue };
        let as_text = || toml::Table::from_iter([(key.trim().to_owned(), toml::Value::from(value.trim()))]);
        settings.extend(assignment.parse().unwrap_or_else(|_| as_text()));
    }
    settings
}

fn free_text<'a>(tool: &str, arguments: &'a Value) -> Option<&'a str> {
    if FREE_TEXT_TOOLS.contains(&tool) { arguments["input"].as_str() } else { None }
}

fn signed(sign: char, text: &str) -> String {
    text.lines().map(|line| format!("{sign}{line}\n")).collect()
}

fn payloads(turn: &Turn) -> Vec<(&'static str, Value)> {
    let message =
        |role, content: Value| ("response_item", json!({"type": "message", "role": role, "content": content}));
    let shown = |kind, text: &str| ("event_msg", json!({"type": kind, "message": text}));
    match turn {
        Turn::Prompt(said) => vec![message("user", input(said)), shown("user_message", &said.text)],
        Turn::Note(text) => vec![message("user", json!([{"type": "input_text", "text": text}]))],
        Turn::Reply { text, calls } => {
            let mut payloads = Vec::new();
            if !text.is_empty() {
                payloads.push(message("assistant", json!([{"type": "output_text", "text": text}])));
                payloads.push(shown("agent_message", text));
            }
            let items = calls.iter().map(call).chain(calls.iter().map(output));
            payloads.extend(items.map(|item| ("response_item", item)));
            payloads
        }
    }
}

fn input(Content { text, images }: &Content) -> Value {
    let image = |Image { media_type, data }: &Image<String>| json!({"type": "input_image", "image_url": format!("data:{media_type};base64,{data}")});
    [json!({"type": "input_text", "text": text})].into_iter().chain(images.iter().map(image)).collect()
}

fn call(Call { id, name, arguments, .. }: &Call) -> Value {
    match free_text(name, arguments) {
        Some(input) => json!({"type": "custom_tool_call", "call_id": id, "name": name, "input": input}),
        None => json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string()}),
    }
}

/// An output has no field that says it failed.
fn output(Call { id, name, arguments, result, is_error }: &Call) -> Value {
    let kind = if free_text(name, arguments).is_some() { "custom_tool_call_output" } else { "function_call_output" };
    let output = match (is_error, result.images.is_empty()) {
        (true, _) => fixed::failed_result(&result.text).into(),
        (false, true) => result.text.as_str().into(),
        (false, false) => input(result),
    };
    json!({"type": kind, "call_id": id, "output": output})
}
