//! The second pass over a Claude Code file: what each row means.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use jar_events::conversation::Topic;
use jar_events::foreign::GIT_BRANCH;
use jar_events::message::{Block, Failure, Seal, Stop};
use jar_events::turn::Ending;
use jar_events::usage::{NanoUsd, Spend};
use jar_reducers::limits::MAX_IMPORT_LINE_BYTES;

use super::exit_code::interpreted;
use super::records::{Field, Part, Row};
use super::side_calls::{self, Log, Logged};
use super::thread::Thread;
use super::typed_ahead::TypedAhead;
use super::usage::Metered;
use super::work::Work;
use crate::Result;
use crate::outline::Index;
use crate::transcriber::{Content, Outcome, Response, Transcriber};

/// Types that the model never saw, or for which jar has no event.
pub(super) const KEPT_TYPES: [&str; 26] = [
    "system",
    "attachment",
    "progress",
    "summary",
    "queue-operation",
    "last-prompt",
    "mode",
    "permission-mode",
    "tools-used",
    "atis-latch",
    "call-started",
    "cost-state",
    "file-history-snapshot",
    "file-history-delta",
    "api-request",
    "api-request-route",
    "api-request-shape",
    "api-request-blob",
    "custom-title",
    "ai-title",
    "agent-name",
    "agent-color",
    "agent-setting",
    "tag",
    "pr-link",
    "worktree-state",
];
/// How the rows begin that echo the user's own commands. One that goes to the model begins `<command-message>`.
const COMMAND_TAGS: [&str; 5] = ["<command-name>", "<local-command-", "<bash-input>", "<bash-stdout>", "<bash-stderr>"];
const HARNESS_TAGS: [&str; 2] = ["<task-notification>", "<teammate-message"];
const BACKGROUND_OPENINGS: [&str; 4] = [
    "Command running in background",
    "Command was manually backgrounded",
    "Command did not complete within",
    "Command exceeded the",
];
/// The directory of the outputs that were too long for the model.
const SPILLS: &str = "tool-results";
const INTERRUPTION: &str = "[Request interrupted by user";
/// Of the rows that Claude Code writes in the model's place.
const SYNTHETIC_MODEL: &str = "<synthetic>";

pub(super) struct Reader<'a> {
    thread: &'a Thread,
    /// The session's own, named after its file.
    directory: &'a Path,
    logged: &'a Logged,
    log: Log,
    work: Work,
    typed_ahead: TypedAhead,
    /// The tool of each call that has no result yet.
    tools: HashMap<String, String>,
    /// An unfinished response. It and the records after it are left to a later import.
    postponed: Option<Index>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(thread: &'a Thread, directory: &'a Path, logged: &'a Logged) -> Self {
        let (log, work, typed_ahead, tools) = Default::default();
        Self { thread, directory, logged, log, work, typed_ahead, tools, postponed: None }
    }

    /// `record` is one row, or all those of a response, each on its line. It is kept unless the events hold all of it.
    pub(super) fn transcribe(&mut self, out: &mut Transcriber<'_>, record: &str) -> Result<()> {
        if self.postponed.is_some_and(|first| first < out.record()) {
            return Ok(());
        }
        let rows: Vec<_> = record.lines().filter_map(|line| Row::parse(line).ok()).collect();
        let Some(row) = rows.first() else {
            out.skip("it changed while it was being imported");
            return Ok(());
        };
        out.set_time(row.time_ms());
        if let Some(branch) = self.thread.git_branches.get(&out.record()) {
            out.foreign(GIT_BRANCH, true, branch)?;
        }
        let record_type = row.r#type.text();
        let is_held = match &*record_type {
            "assistant" => self.assistant(out, &rows)?,
            "user" => self.user(out, row)?,
            "attachment" => self.attachment(out, row.attachment)?,
            "queue-operation" => {
                self.typed_ahead.operate(row, out.record());
                false
            }
            other => return out.foreign(other, KEPT_TYPES.contains(&other), record),
        };
        if is_held { Ok(()) } else { out.foreign(&record_type, true, record) }
    }

    fn attachment(&mut self, out: &mut Transcriber<'_>, attachment: Field<'_>) -> Result<bool> {
        match &*attachment.at("type").text() {
            "queued_command" => {
                let is_prompt = attachment.at("commandMode").string().is_none_or(|mode| mode == "prompt");
                let is_harness = !is_prompt || attachment.at("isMeta").is_true() || is_sent(attachment.at("origin"));
                let parts = attachment.at("prompt").parts();
                self.typed_ahead.attached(&parts);
                say(out, &parts, is_harness)
            }
            "model_call" => self.log.read(out, attachment).map(|()| false),
            _ => Ok(false),
        }
    }

    fn say_typed_ahead(&mut self, out: &mut Transcriber<'_>) -> Result<()> {
        for (record, text) in self.typed_ahead.unsaid() {
            if !text.is_empty() && self.thread.outline.is_ancestor(record, out.record()) {
                let mut content = Content::default();
                content.add_text(text.into());
                say_content(out, content, true, false)?;
            }
        }
        Ok(())
    }

    /// The session that a fork was copied from has the flag.
    fn flag(&self, out: &mut Transcriber<'_>, purpose: &str, spend: Spend) -> Result<()> {
        if self.thread.outline.node(out.record()).inherited { Ok(()) } else { out.spent(purpose, None, spend) }
    }

    fn assistant(&mut self, out: &mut Transcriber<'_>, rows: &[Row<'_>]) -> Result<bool> {
        self.say_typed_ahead(out)?;
        let messages: Vec<_> = rows.iter().map(Row::message).collect();
        let mut parts: Vec<_> = messages.iter().flat_map(|message| message.content.parts()).collect();
        let mut call_ids = HashSet::new();
        parts.retain(|part| part.r#type != "tool_use" || part.id.json().is_none_or(|id| call_ids.insert(id)));
        let model = side_calls::model(messages[0].model.string().as_deref().unwrap_or("unknown"));
        if rows[0].is_api_error_message.is_true() {
            let response = Response { model, blocks: Vec::new(), spend: Spend::default() };
            let said = content(out, &parts);
            return out.failed_response(response, Failure::Broken, &said.text).map(|()| false);
        }
        if model.name == SYNTHETIC_MODEL || parts.is_empty() && messages[0].usage.0.is_none() {
            return Ok(false);
        }
        let mut metered = Metered::default();
        if !self.thread.resumed.contains(&out.record()) {
            metered = Metered::of(Field(messages.iter().rev().find_map(|message| message.usage.0)));
            metered.own.cost_nano_usd = rows.iter().rev().find_map(|row| row.cost_usd.get()).map(NanoUsd::from_usd);
        }
        let stop_reason = messages.iter().rev().find_map(|message| message.stop_reason.string());
        // Stored now, it would differ from its finished form, and the grown file would become a branch.
        if self.thread.is_last_step(out.record()) && is_unfinished(&parts, stop_reason.as_deref()) {
            self.postponed = Some(out.record());
            for other in &metered.others {
                metered.own.usage += other.spend.usage;
            }
            out.postpone(metered.own);
            return Ok(true);
        }
        let stop = match stop_reason.as_deref() {
            Some("max_tokens" | "model_context_window_exceeded") => Stop::Length,
            Some("refusal") => Stop::Refusal,
            Some("pause_turn") => Stop::Paused,
            _ if call_ids.is_empty() => Stop::Done,
            _ => Stop::ToolUse,
        };
        let blocks: Vec<_> = parts.iter().filter_map(block).collect();
        let is_whole = blocks.len() == parts.len();
        side_calls::count_iterations(out, &metered, &model.name)?;
        out.response(Response { model, blocks, spend: metered.own }, stop)?;
        for call in parts.iter().filter(|part| part.r#type == "tool_use") {
            self.tools.insert(call.id.text().into(), call.name.text().into());
            self.work.call(out, call)?;
        }
        Ok(is_whole)
    }

    fn user(&mut self, out: &mut Transcriber<'_>, row: &Row<'_>) -> Result<bool> {
        let (results, others): (Vec<_>, Vec<_>) = row.message().content.parts().into_iter().partition(Part::is_result);
        if row.is_compact_summary.is_true() {
            let summary = content(out, &others);
            let first_kept = self.thread.first_kept.get(&out.record()).copied();
            if !self.logged.has_compactions() {
                self.flag(out, "compaction", Spend::unreported())?;
            }
            return out.compaction(&summary.text, first_kept).map(|()| !summary.is_partial);
        }
        let mut is_held = !results.is_empty() || !others.is_empty();
        for result in &results {
            is_held &= self.result(out, result, row.tool_use_result)?;
        }
        if !others.is_empty() {
            self.typed_ahead.said(&others);
            // A prompt would close the calls whose results are still to come.
            let is_aside = !results.is_empty() && out.has_open_calls();
            is_held &= say(out, &others, row.is_meta.is_true() || is_sent(row.origin) || is_aside)?;
        }
        Ok(is_held)
    }

    fn result(&mut self, out: &mut Transcriber<'_>, result: &Part<'_>, details: Field<'_>) -> Result<bool> {
        let (content, is_error) = (content(out, &result.content.parts()), result.is_error.is_true());
        let tool = self.tools.remove(&*result.tool_use_id.text()).unwrap_or_default();
        let exit_code = exit_code(&tool, &content.text, is_error, details);
        let whole = self.spilled(out, &content.text);
        let outcome = Outcome { call: &result.tool_use_id.text(), content, is_error, exit_code, duration_ms: 0 };
        let original = || ["originalFile", "originalFileContents"].into_iter().find_map(|key| details.at(key).get());
        out.file_before(outcome.call, original, || details.at("type").text() == "update");
        let was_awaited = out.cut_result(&outcome, whole.as_deref())?;
        self.work.result(out, &self.thread.outline, result, details)?;
        if !is_error && let Some((purpose, spend)) = self.logged.missing_behind(&tool, details) {
            self.flag(out, purpose, spend)?;
        }
        Ok(was_awaited && !outcome.content.is_partial)
    }

    /// Only names are taken from the transcript, so that it cannot have any other file read.
    fn spilled(&self, out: &mut Transcriber<'_>, preview: &str) -> Option<String> {
        let path = preview.strip_prefix("<persisted-output>")?.split_once("saved to: ")?.1.lines().next()?;
        let mut names = path.trim().rsplit(['/', '\\']);
        let name = names.next()?;
        // A fork's rows name the directory of its source, which lies beside its own.
        let source = names.nth(1).and_then(|session| Path::new(session).file_name());
        let directories = [Some(self.directory.to_owned()), source.map(|name| self.directory.with_file_name(name))];
        let mut files = directories.into_iter().flatten().map(|directory| directory.join(SPILLS).join(name));
        let fits = |file: &Path| {
            file.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_IMPORT_LINE_BYTES)
        };
        let whole = files.find(|file| fits(file)).and_then(|file| std::fs::read(file).ok());
        if whole.is_none() {
            out.warn("the file with its whole output is missing or too large, so only the preview is kept");
        }
        whole.map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// That of a command which has ended. One that went to the background has it in the result that collects it.
fn exit_code(tool: &str, text: &str, is_error: bool, details: Field<'_>) -> Option<i32> {
    if is_error {
        return text.trim_start_matches("Error: ").strip_prefix("Exit code ")?.lines().next()?.parse().ok();
    }
    match tool {
        "Bash" | "PowerShell" => {
            // A subagent's rows have no details.
            let is_running = BACKGROUND_OPENINGS.iter().any(|opening| text.starts_with(opening));
            let details = details.fields();
            let has = |name: &str| details.get(name).is_some_and(|field| field.json().is_some_and(|it| it != "false"));
            if is_running || has("backgroundTaskId") || has("interrupted") {
                return None;
            }
            let words: Option<String> = details.get("returnCodeInterpretation").and_then(|field| field.get());
            interpreted(words.as_deref())
        }
        "TaskOutput" | "BashOutput" => {
            let heading = text.split_once("<output>").or(text.split_once("<stdout>")).map_or(text, |parts| parts.0);
            let tagged = || heading.split_once("<exit_code>")?.1.split_once('<')?.0.parse().ok();
            details.at("task").at("exitCode").get().or(details.at("exitCode").get()).or_else(tagged)
        }
        _ => None,
    }
}

/// Whether a task or another agent sent it, and not the user.
fn is_sent(origin: Field<'_>) -> bool {
    matches!(&*origin.at("kind").text(), "task-notification" | "peer")
}

pub(super) fn is_notification(text: &str) -> bool {
    HARNESS_TAGS.iter().any(|tag| text.trim_start().starts_with(tag))
}

/// Whether the rows of a response show that more of them are to come.
fn is_unfinished(parts: &[Part<'_>], stop_reason: Option<&str>) -> bool {
    match stop_reason {
        Some("tool_use") => parts.iter().all(|part| part.r#type != "tool_use"),
        None | Some("end_turn") => !parts.is_empty() && parts.iter().all(|part| part.r#type.ends_with("thinking")),
        Some(_) => false,
    }
}

/// Words in the user's role, of which many are not the user's. True if the events hold all of them.
fn say(out: &mut Transcriber<'_>, parts: &[Part<'_>], is_harness: bool) -> Result<bool> {
    let content = content(out, parts);
    say_content(out, content, parts.iter().all(|part| part.r#type == "text"), is_harness)
}

fn say_content(out: &mut Transcriber<'_>, mut content: Content<'_>, is_text: bool, is_harness: bool) -> Result<bool> {
    let begins = |tags: &[&str]| tags.iter().any(|tag| content.text.trim_start().starts_with(tag));
    let topic = if begins(&COMMAND_TAGS) {
        Topic::UserCommand
    } else if begins(&[INTERRUPTION]) {
        out.stop_turn(Ending::Interrupted)?;
        Topic::Imported
    } else if is_harness || is_notification(&content.text) {
        Topic::Imported
    } else {
        let typed = typed_command(&content.text);
        let is_whole = !content.is_partial && typed.is_none();
        content.text = typed.map_or(content.text, Into::into);
        return out.prompt(&content).map(|()| is_whole);
    };
    if !content.text.trim().is_empty() {
        out.notice(topic, &content.text)?;
    }
    Ok(is_text)
}

/// What the user typed to run one of their own slash commands.
fn typed_command(text: &str) -> Option<String> {
    let rest = text.trim_start().strip_prefix("<command-message>")?;
    let inside = |tag| Some(rest.split_once(&format!("<{tag}>"))?.1.rsplit_once(&format!("</{tag}>"))?.0);
    Some(format!("{} {}", inside("command-name")?, inside("command-args").unwrap_or_default()).trim().to_owned())
}

fn content<'a>(out: &mut Transcriber<'_>, parts: &[Part<'a>]) -> Content<'a> {
    let mut content = Content::default();
    for part in parts {
        match part.r#type.as_str() {
            "text" => content.add_text(part.text.text()),
            "image" => content.add_image(&part.source.at("data").text()),
            _ => content.is_partial = true,
        }
    }
    // A reference only loads one of Claude Code's own tools, so the conversation loses nothing with it.
    if content.is_partial && parts.iter().all(|part| part.r#type != "tool_reference") {
        out.warn("it has an image or another part that cannot be sent to a model, which stays out of the context");
    }
    content
}

fn block<'a>(part: &Part<'a>) -> Option<Block<Cow<'a, str>>> {
    Some(match part.r#type.as_str() {
        "text" => Block::text(part.text.text()),
        "thinking" => {
            let signature = part.signature.string().filter(|signature| !signature.is_empty());
            Block::Thinking { text: part.thinking.text(), seal: signature.map_or(Seal::None, Seal::Signature) }
        }
        "redacted_thinking" => Block::Thinking { text: "".into(), seal: Seal::Redacted(part.data.text()) },
        "tool_use" => Block::ToolCall {
            id: (&*part.id.string()?).into(),
            name: part.name.text().into(),
            arguments: part.input.json().unwrap_or("{}").into(),
            item: None,
        },
        _ => return None,
    })
}
