//! What a session's calls and commands show of env and key files. The files themselves may be long gone.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use jar_events::conversation::Attachment;
use jar_events::message::CallId;
use jar_events::tools::Status;
use jar_events::{Blob, Bodies, Event, Recorded, Text};
use jar_reducers::paths::may_hold_secrets;
use jar_reducers::state::user_command::stream_id;
use jar_reducers::tools::edits::{self, Action, FileEdit};
use jar_reducers::wording::fixed::attached_content;
use regex::Regex;
use serde_json::Value;

use super::syntax::{among_other_text, expression, of_file};
use super::{Values, decode};

const VIEWERS: [&str; 6] = ["cat", "head", "tail", "less", "more", "bat"];
/// No value could be recognised in what these print.
const ENCODERS: [&str; 8] = ["base64", "base32", "xxd", "od", "hexdump", "hd", "rev", "uuencode"];
const NAMES_IN_CODE: [&str; 4] = ["process.env", "import.meta.env", "Deno.env", "Bun.env"];
const MAX_PATH_BYTES: usize = 512;

/// As agents and `cat -n` number a file's lines.
static LINE_NUMBER: LazyLock<Regex> = LazyLock::new(|| expression(r"(?m)^ *\d+(?:\t|→|: ?)"));

/// How a call's output stands to the file that it names.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shown {
    Alone,
    Encoded,
    AmongOtherText,
}

#[derive(Clone)]
pub(super) struct Calls<'a> {
    bodies: &'a dyn Bodies,
    /// Those that name such a file, and have not ended.
    open: BTreeMap<CallId, (Vec<String>, Shown)>,
}

impl<'a> Calls<'a> {
    pub(super) fn new(bodies: &'a dyn Bodies) -> Self {
        Self { bodies, open: BTreeMap::new() }
    }

    /// For a branch, which may end the calls that are open.
    pub(super) fn continued_in(self, bodies: &'a dyn Bodies) -> Self {
        Self { bodies, ..self }
    }

    pub(super) fn take(&mut self, Recorded { seq, event, .. }: &Recorded, values: &mut Values) {
        match event {
            Event::ToolCall(call) => self.call(&call.id, &call.name, call.arguments, values),
            Event::CommandStarted(started) => {
                self.command(&stream_id(*seq), &self.text(started.line), started.line, values);
            }
            Event::ToolResult(result) => self.finish(&result.id, result.status, (result.output, result.whole), values),
            Event::CommandFinished(ended) => {
                self.finish(&stream_id(ended.started_seq), ended.status, (ended.output, ended.whole), values);
            }
            Event::Prompt(prompt) => prompt.attached.iter().for_each(|file| self.attachment(file, values)),
            Event::EditsRebuilt(rebuilt) => {
                let paths = self.edits(&edits::of_call(&rebuilt.tool, &self.text(rebuilt.arguments)), values);
                if let (Some(path), Some(original)) = (paths.first(), rebuilt.original) {
                    values.add(of_file(path, &self.text(original)));
                    values.quoting.extend([original, rebuilt.arguments].map(|text| text.hash));
                }
            }
            _ => {}
        }
    }

    /// A body that cannot be read cannot be exported either.
    fn text(&self, text: Text) -> String {
        self.bodies.text(text).unwrap_or_default()
    }

    fn attachment(&self, Attachment { path, text, .. }: &Attachment<Text>, values: &mut Values) {
        let framed = self.text(*text);
        let Some(content) = attached_content(&framed) else { return };
        if is_secret_file(path) {
            values.add(of_file(path, content));
            values.printed.insert(text.hash);
        } else if labelled_lines(content, values) {
            values.quoting.insert(text.hash);
        }
    }

    fn call(&mut self, id: &CallId, tool: &str, arguments: Text, values: &mut Values) {
        let text = self.text(arguments);
        let (edits, json) = (edits::of_call(tool, &text), serde_json::from_str::<Value>(&text));
        let field = |names: &[&str]| names.iter().find_map(|name| json.as_ref().ok()?.get(name));
        if !edits.is_empty() {
            let paths = self.edits(&edits, values);
            if !paths.is_empty() {
                values.quoting.insert(arguments.hash);
                self.open.insert(id.clone(), (paths, Shown::AmongOtherText));
            }
        } else if let Some(path) = field(&["path", "file_path", "filePath"]).and_then(Value::as_str) {
            let shown = if tool.to_lowercase().contains("read") { Shown::Alone } else { Shown::AmongOtherText };
            if is_secret_file(path) {
                self.open.insert(id.clone(), (vec![path.replace('\\', "/")], shown));
            }
        } else {
            let line = match field(&["command", "cmd"]) {
                Some(Value::String(line)) => line.clone(),
                Some(Value::Array(words)) => Vec::from_iter(words.iter().filter_map(Value::as_str)).join(" "),
                // Some agents take a script in place of JSON.
                _ if json.is_err() => text,
                _ => return,
            };
            self.command(id, &line, arguments, values);
        }
    }

    /// Returns the env and key files among those that were edited.
    fn edits(&self, edits: &[FileEdit], values: &mut Values) -> Vec<String> {
        let mut paths = Vec::new();
        for FileEdit { path, action } in edits {
            let path = path.replace('\\', "/");
            values.changed.insert(path.rsplit('/').next().unwrap_or(&path).to_owned());
            if !is_secret_file(&path) {
                continue;
            }
            match action {
                Action::Write(content) => values.add(of_file(&path, content)),
                Action::Change { hunks, .. } => {
                    for side in hunks.iter().flat_map(|hunk| [&hunk.old, &hunk.new]) {
                        // An edit may spell a value without its name, or a name without its value.
                        let is_value = !side.contains(['=', '\n']) && side.contains(char::is_lowercase);
                        values.add(of_file(&path, &if is_value { format!("_={side}") } else { side.clone() }));
                    }
                }
                Action::Delete => {}
            }
            paths.push(path);
        }
        paths
    }

    fn command(&mut self, id: &CallId, line: &str, body: Text, values: &mut Values) {
        let words = line.split(|c: char| c.is_whitespace() || "\"'`<>|;&(){}[],=:*".contains(c));
        let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
        let is_file = |word: &str| (word.contains(['.', '_', '/'])) && is_secret_file(word);
        let paths = Vec::from_iter(words.iter().copied().filter(|word| is_file(word)).map(String::from));
        if paths.is_empty() {
            return;
        }
        for path in &paths {
            values.add(among_other_text(path, line));
        }
        if line.contains('>') {
            values.quoting.insert(body.hash);
        }
        let is_operand = |word: &&str| is_file(word) || word.starts_with('-') || word.parse::<u64>().is_ok();
        let shown = if words.iter().any(|word| ENCODERS.contains(word)) {
            Shown::Encoded
        } else if VIEWERS.contains(&words[0]) && words[1..].iter().all(is_operand) {
            Shown::Alone
        } else {
            Shown::AmongOtherText
        };
        self.open.insert(id.clone(), (paths, shown));
    }

    fn finish(&mut self, id: &CallId, status: Status, (output, whole): (Text, Option<Blob>), values: &mut Values) {
        let raw = whole.and_then(|whole| decode(&self.bodies.bytes(whole.hash).ok()?));
        let text = raw.unwrap_or_else(|| self.text(output));
        let hashes = [output.hash].into_iter().chain(whole.map(|whole| whole.hash));
        let mut is_quoting = labelled_lines(&text, values);
        if let Some((paths, shown)) = self.open.remove(id) {
            let text = LINE_NUMBER.replace_all(&text, "");
            // Such as "[The file is empty.]", which other calls say too.
            let is_remark = text.starts_with(['[', '(']) && text.lines().count() == 1;
            let shown = if status == Status::Ok && !is_remark { shown } else { Shown::AmongOtherText };
            for path in &paths {
                values.add(if shown == Shown::Alone { of_file(path, &text) } else { among_other_text(path, &text) });
            }
            if shown != Shown::AmongOtherText {
                values.printed.extend(hashes.clone());
            }
            is_quoting = true;
        }
        if is_quoting {
            values.quoting.extend(hashes);
        }
    }
}

fn is_secret_file(path: &str) -> bool {
    path.len() <= MAX_PATH_BYTES && may_hold_secrets(&path.replace('\\', "/")) && !NAMES_IN_CODE.contains(&path)
}

/// Searches and diffs say which file a line is from. True if one is from an env or key file.
fn labelled_lines(output: &str, values: &mut Values) -> bool {
    let (mut by_path, mut patched) = (BTreeMap::<&str, String>::new(), None);
    for line in output.lines() {
        if line.starts_with("diff ") {
            patched = line.rsplit(' ').next().filter(|path| is_secret_file(path));
        }
        let in_patch = patched.zip(line.strip_prefix(['+', '-', ' ']));
        let is_label = |(path, _): &(&str, &str)| path.contains('.') && !path.contains(' ') && is_secret_file(path);
        if let Some((path, content)) = in_patch.or_else(|| line.split_once(':').filter(is_label)) {
            by_path.entry(path).or_default().extend([content, "\n"]);
        }
    }
    for (path, lines) in &by_path {
        values.add(of_file(path, &LINE_NUMBER.replace_all(lines, "")));
    }
    !by_path.is_empty()
}
