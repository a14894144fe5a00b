//! Session files of the other agents, with scripted turns and text that does not repeat.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use serde_json::{Value, json};

use super::text::Texts;

const START_MS: i64 = 1_770_000_000_000;
const CWD: &str = "/work/project";
/// The results of one turn. With the other records a line has 1 to 3 KB on average, by format.
const RESULT_BYTES: [usize; 8] = [200, 6000, 900, 14_000, 400, 2500, 120, 4000];
/// About what fills a context of 200,000 tokens.
const TURNS_PER_COMPACTION: u64 = 20;

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Claude,
    Codex,
    Pi,
}

impl Format {
    pub(crate) const ALL: [Self; 3] = [Self::Claude, Self::Codex, Self::Pi];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Pi => "Pi",
        }
    }
}

/// Writes sessions, each later than the last.
pub(crate) struct Author {
    texts: Texts,
    records: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Written {
    pub bytes: u64,
    pub tool_calls: u64,
}

struct Call {
    id: String,
    arguments: Value,
}

struct Transcript<'a> {
    author: &'a mut Author,
    format: Format,
    file: BufWriter<File>,
    session: String,
    parent: Option<String>,
    written: Written,
}

impl Author {
    pub(crate) fn new() -> Self {
        Self { texts: Texts::load(), records: 0 }
    }

    /// Whole turns, until there are `bytes`. The first prompt ends with `planted`.
    pub(crate) fn write(&mut self, path: &Path, format: Format, bytes: u64, planted: &str) -> Written {
        fs::create_dir_all(path.parent().expect("a file has a directory")).expect("create a directory");
        let (file, session) = (BufWriter::new(File::create(path).expect("create a session")), self.uuid());
        let written = Written { bytes: 0, tool_calls: 0 };
        let mut out = Transcript { author: self, format, file, session, parent: None, written };
        out.begin();
        let mut turns = 0;
        while out.written.bytes < bytes {
            out.turn(if turns == 0 { planted } else { "" });
            turns += 1;
            if turns % TURNS_PER_COMPACTION == 0 {
                out.compact();
            }
        }
        // Or the kernel would write it out during the measurement.
        out.file.into_inner().expect("write a session").sync_all().expect("sync a session");
        out.written
    }

    fn uuid(&mut self) -> String {
        let hex = format!("{:016x}{:016x}", self.texts.random(), self.texts.random());
        [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
    }
}

impl Transcript<'_> {
    fn turn(&mut self, planted: &str) {
        let prompt = format!("{} {planted}", self.author.texts.spliced(200));
        self.prompt(&prompt);
        for bytes in RESULT_BYTES {
            let id = format!("call_{:016x}", self.author.texts.random());
            let call = Call { id, arguments: json!({"command": self.author.texts.spliced(120)}) };
            self.respond(250, Some(&call));
            let output = self.author.texts.spliced(bytes);
            self.result(&call, &output);
            self.written.tool_calls += 1;
        }
        self.respond(900, None);
    }

    fn begin(&mut self) {
        match self.format {
            Format::Claude => {}
            Format::Codex => self.codex("session_meta", json!({"id": self.session, "cwd": CWD, "source": "cli"})),
            Format::Pi => self.line(json!({"type": "session", "version": 3, "id": self.session, "cwd": CWD})),
        }
    }

    fn prompt(&mut self, text: &str) {
        match self.format {
            Format::Claude => self.claude(json!({"type": "user", "message": {"role": "user", "content": text}})),
            Format::Codex => {
                self.codex_message("user", "input_text", text);
                self.codex("event_msg", json!({"type": "user_message", "message": text, "images": []}));
            }
            Format::Pi => self.pi_message(json!({"role": "user", "content": [{"type": "text", "text": text}]})),
        }
    }

    fn respond(&mut self, bytes: usize, call: Option<&Call>) {
        let text = self.author.texts.spliced(bytes);
        match self.format {
            Format::Claude => self.claude_response(&text, call),
            Format::Codex => self.codex_response(&text, call),
            Format::Pi => self.pi_response(&text, call),
        }
    }

    fn result(&mut self, Call { id, .. }: &Call, output: &str) {
        match self.format {
            Format::Claude => self.claude(json!({
                "type": "user",
                "message": {"role": "user", "content": [{"tool_use_id": id, "type": "tool_result", "content": output}]},
                "toolUseResult": {"stdout": output, "stderr": "", "interrupted": false, "isImage": false},
            })),
            Format::Codex => {
                self.codex("response_item", json!({"type": "function_call_output", "call_id": id, "output": output}));
            }
            Format::Pi => self.pi_message(json!({
                "role": "toolResult", "toolCallId": id, "toolName": "bash", "isError": false,
                "content": [{"type": "text", "text": output}],
            })),
        }
    }

    fn compact(&mut self) {
        let summary = self.author.texts.spliced(4000);
        match self.format {
            Format::Claude => {
                self.claude(json!({"type": "system", "subtype": "compact_boundary"}));
                let message = json!({"role": "user", "content": summary});
                self.claude(json!({"type": "user", "isCompactSummary": true, "message": message}));
            }
            Format::Codex => self.codex("compacted", json!({"message": summary})),
            Format::Pi => self.pi(json!({"type": "compaction", "summary": summary, "firstKeptEntryId": self.parent})),
        }
    }

    /// Each block has a row of its own.
    fn claude_response(&mut self, text: &str, call: Option<&Call>) {
        let id = self.author.uuid();
        let tool_use =
            |call: &Call| json!({"type": "tool_use", "id": call.id, "name": "Bash", "input": call.arguments});
        for block in std::iter::once(json!({"type": "text", "text": text})).chain(call.map(tool_use)) {
            let message = json!({
                "model": "scripted", "id": id, "type": "message", "role": "assistant", "content": [block],
                "stop_reason": if call.is_some() { "tool_use" } else { "end_turn" },
                "usage": {"input_tokens": 4, "cache_read_input_tokens": 5302, "output_tokens": 100},
            });
            self.claude(json!({"type": "assistant", "requestId": id, "message": message}));
        }
    }

    fn claude(&mut self, row: Value) {
        let uuid = self.author.uuid();
        let envelope = json!({
            "parentUuid": self.parent.replace(uuid.clone()), "isSidechain": false, "userType": "external", "cwd": CWD,
            "sessionId": self.session, "version": "2.1.39", "gitBranch": "main", "uuid": uuid,
        });
        self.line(merged(envelope, row));
    }

    fn codex_response(&mut self, text: &str, call: Option<&Call>) {
        self.codex_message("assistant", "output_text", text);
        self.codex("event_msg", json!({"type": "agent_message", "message": text}));
        if let Some(Call { id, arguments }) = call {
            let arguments = arguments.to_string();
            let item = json!({"type": "function_call", "name": "shell_command", "arguments": arguments, "call_id": id});
            self.codex("response_item", item);
        }
        let tokens =
            |n: u64| json!({"input_tokens": 900 * n, "cached_input_tokens": 800 * n, "output_tokens": 100 * n});
        let info = json!({"total_token_usage": tokens(self.author.records), "last_token_usage": tokens(1)});
        self.codex("event_msg", json!({"type": "token_count", "info": info}));
    }

    fn codex_message(&mut self, role: &str, part: &str, text: &str) {
        self.codex(
            "response_item",
            json!({"type": "message", "role": role, "content": [{"type": part, "text": text}]}),
        );
    }

    fn codex(&mut self, kind: &str, payload: Value) {
        self.line(json!({"type": kind, "payload": payload}));
    }

    fn pi_response(&mut self, text: &str, call: Option<&Call>) {
        let tool =
            |call: &Call| json!({"type": "toolCall", "id": call.id, "name": "bash", "arguments": call.arguments});
        let content: Vec<_> = std::iter::once(json!({"type": "text", "text": text})).chain(call.map(tool)).collect();
        self.pi_message(json!({
            "role": "assistant", "content": content, "api": "anthropic-messages", "provider": "anthropic",
            "model": "scripted", "stopReason": if call.is_some() { "toolUse" } else { "stop" },
            "usage": {"input": 4, "output": 100, "cacheRead": 5302, "cacheWrite": 0, "cost": {"total": 0.0193}},
        }));
    }

    fn pi_message(&mut self, message: Value) {
        self.pi(json!({"type": "message", "message": message}));
    }

    fn pi(&mut self, entry: Value) {
        let id = format!("{:08x}", self.author.records);
        let links = json!({"parentId": self.parent.replace(id.clone()), "id": id});
        self.line(merged(entry, links));
    }

    fn line(&mut self, mut record: Value) {
        self.author.records += 1;
        let time = jiff::Timestamp::from_millisecond(START_MS + 1001 * self.author.records as i64);
        record["timestamp"] = time.expect("the time is in range").to_string().into();
        let line = serde_json::to_vec(&record).expect("a value is JSON");
        self.file.write_all(&line).and_then(|()| self.file.write_all(b"\n")).expect("write a session");
        self.written.bytes += line.len() as u64 + 1;
    }
}

fn merged(first: Value, second: Value) -> Value {
    let (Value::Object(first), Value::Object(second)) = (first, second) else { panic!("records are objects") };
    first.into_iter().chain(second).collect()
}
