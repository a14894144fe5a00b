//! Turns what another agent recorded into jar's events, and folds them as it goes.

mod edits;
mod turns;
mod work;

use std::borrow::Cow;
use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jar_journal::{Point, SessionId};
use jar_reducers::conversation::{Compacted, Delivered, Notice, Prompt, Timing, Topic};
use jar_reducers::foreign::{Foreign, Imported};
use jar_reducers::message::{Block, CallId, Failure, Image, Stop};
use jar_reducers::models::{Dialect, ModelId};
use jar_reducers::tools::{Status, ToolCall, ToolResult, Verdict};
use jar_reducers::turn::{Ending, ModelFailed, ModelResponse, TurnEnded};
use jar_reducers::usage::{Spend, Spent};
use jar_reducers::{Blob, Event, NewBodies, Origin, State, Text, apply};
use jar_runtime::files::Sketches;
use jar_runtime::session::codec::to_record;
use jar_runtime::tools::sendable_media_type;
use jar_runtime::{Secrets, Session};

pub(crate) use self::work::relisted;
use crate::chain::{Chain, Destination};
use crate::lines::Lines;
use crate::outline::{Index, Node, Outline};
use crate::{Report, Result, wording};

const READING_TOOLS: [&str; 5] = ["read", "grep", "find", "glob", "ls"];

/// The text and images of a prompt or a result.
#[derive(Default)]
pub(crate) struct Content<'a> {
    pub text: Cow<'a, str>,
    images: Vec<Image<Vec<u8>>>,
    /// Whether something was left out, so that the source record must be kept too.
    pub is_partial: bool,
}

impl<'a> Content<'a> {
    pub(crate) fn is_empty(&self) -> bool {
        self.text.is_empty() && self.images.is_empty()
    }

    pub(crate) fn into_owned(self) -> Content<'static> {
        Content { text: self.text.into_owned().into(), images: self.images, is_partial: self.is_partial }
    }

    pub(crate) fn add_text(&mut self, text: Cow<'a, str>) {
        if self.text.is_empty() {
            self.text = text;
        } else {
            self.text.to_mut().extend(["\n", &text]);
        }
    }

    /// An image that a provider would reject is left out, as it would fail every later request.
    pub(crate) fn add_image(&mut self, base64: &str) {
        let image = |data: Vec<u8>| Some(Image { media_type: sendable_media_type(&data)?.into(), data });
        if let Some(image) = BASE64_STANDARD.decode(base64).ok().and_then(image) {
            self.images.push(image);
        } else {
            self.is_partial = true;
            self.add_text(wording::IMAGE_LEFT_OUT.into());
        }
    }
}

pub(crate) struct Response<'a> {
    pub model: ModelId,
    pub blocks: Vec<Block<Cow<'a, str>>>,
    pub spend: Spend,
}

pub(crate) struct Outcome<'a> {
    pub call: &'a str,
    pub content: Content<'a>,
    pub is_error: bool,
    pub exit_code: Option<i32>,
    pub duration_ms: u64,
}

/// All that a branch takes over from the record that it continues.
#[derive(Clone, Default)]
struct Past {
    state: State,
    model: Option<ModelId>,
    reply_seq: u64,
    sketches: Sketches,
    pending_edits: Vec<edits::PendingEdit>,
}

pub(crate) struct Transcriber<'a> {
    destination: &'a Destination<'a>,
    secrets: &'a Secrets,
    outline: &'a Outline,
    report: &'a mut Report,
    chain: Chain<'a>,
    past: Past,
    bodies: NewBodies,
    /// For each record, the event from which a compaction that keeps it must keep the context.
    keep_seqs: Vec<u64>,
    record: Index,
    time_ms: i64,
}

/// Walking the file.
impl<'a> Transcriber<'a> {
    pub(crate) fn new(
        destination: &'a Destination<'a>,
        secrets: &'a Secrets,
        outline: &'a Outline,
        report: &'a mut Report,
    ) -> Self {
        let (chain, keep_seqs) = (Chain::after(destination, None), vec![0; outline.len()]);
        let (past, bodies) = Default::default();
        Self { destination, secrets, outline, report, chain, past, bodies, keep_seqs, record: 0, time_ms: 0 }
    }

    /// Stores every branch, giving each record to `transcribe` once. Calls that are open at the end of a branch stay
    /// open: the agent may yet add their results, and resuming closes them.
    pub(crate) fn run(
        mut self,
        (started_ms, imported): (i64, Imported),
        lines: &mut Lines,
        mut transcribe: impl FnMut(&mut Self, &str) -> Result<()>,
    ) -> Result<()> {
        let branches = self.outline.branches();
        let mut forks: HashMap<_, (Past, Option<Point>)> =
            branches.iter().map(|branch| (branch.after, Default::default())).collect();
        self.time_ms = started_ms;
        self.past.sketches = Sketches::new(&imported.cwd);
        self.emit(imported)?;
        forks.insert(None, (self.past.clone(), self.chain.tip()?));
        let mut sessions = Vec::new();
        for (number, branch) in branches.iter().enumerate() {
            if number > 0 {
                let (past, point) = forks[&branch.after].clone();
                (self.time_ms, self.chain) = (past.state.time_ms, Chain::after(self.destination, point));
                self.past = past;
            }
            for &record in &branch.records {
                (self.record, self.bodies) = (record, NewBodies::default());
                self.keep_seqs[record] = self.past.state.seq + 1;
                let text = self.outline.read(record, lines)?;
                transcribe(&mut self, &text)?;
                if let Some(fork) = forks.get_mut(&Some(record)) {
                    *fork = (self.past.clone(), self.chain.tip()?);
                }
            }
            sessions.extend(self.finish_branch()?.map(|id| (branch.records.last(), id)));
        }
        // The branch that was written to last is the active one.
        sessions.sort_by_key(|(last_record, _)| std::cmp::Reverse(*last_record));
        self.report.sessions = sessions.into_iter().map(|(_, id)| id).collect();
        Ok(())
    }

    fn finish_branch(&mut self) -> Result<Option<SessionId>> {
        let mut chain = std::mem::replace(&mut self.chain, Chain::after(self.destination, None));
        let Some(tip) = chain.tip()? else { return Ok(None) };
        if chain.finish()? {
            Session::open(self.destination.store, tip.session)?.save_checkpoint(&self.past.state);
        }
        Ok(Some(tip.session))
    }

    /// The one being transcribed.
    pub(crate) fn record(&self) -> Index {
        self.record
    }

    fn node(&self) -> Node {
        self.outline.node(self.record)
    }

    fn emit(&mut self, event: impl Into<Event>) -> Result<()> {
        let event = event.into();
        self.chain.append(to_record(self.time_ms, Origin::Imported, &event), &self.bodies)?;
        apply(&mut self.past.state, self.time_ms, &event);
        Ok(())
    }
}

/// What a record can say.
impl Transcriber<'_> {
    /// A record without a time has that of the one before.
    pub(crate) fn set_time(&mut self, time_ms: Option<i64>) {
        self.time_ms = time_ms.unwrap_or(self.time_ms);
    }

    pub(crate) fn prompt(&mut self, content: &Content<'_>) -> Result<()> {
        if self.close_open_calls()? {
            self.end_turn(Ending::Interrupted)?;
        }
        let (text, images) = self.content(content);
        let timing = if self.past.state.turn.is_active() { Timing::Steer } else { Timing::Queue };
        self.emit(Prompt { text, images, timing })?;
        self.emit(Delivered { prompt_seq: self.past.state.seq })
    }

    pub(crate) fn response(&mut self, response: Response<'_>, stop: Stop) -> Result<()> {
        let blocks = self.receive(&response)?;
        let calls = calls_in(&blocks);
        let ending = match stop {
            _ if !calls.is_empty() => None,
            Stop::Paused => None,
            Stop::Done | Stop::ToolUse => Some(Ending::Done),
            Stop::Length => Some(Ending::Truncated),
            Stop::Refusal => Some(Ending::Refused),
        };
        self.emit(ModelResponse { model: response.model, blocks, stop, spend: response.spend })?;
        self.past.reply_seq = self.past.state.seq;
        let arguments = response.blocks.iter().filter_map(|block| match block {
            Block::ToolCall { arguments, .. } => Some(arguments),
            _ => None,
        });
        for (call, arguments) in calls.into_iter().zip(arguments) {
            self.expect_edit(&call.id, &call.name, arguments);
            self.call(ToolCall { charge: self.charge(&call.name, arguments), ..call })?;
        }
        ending.map_or(Ok(()), |ending| self.end_turn(ending))
    }

    /// A response that was cut off. It and its calls, which never ran, stay out of the context.
    pub(crate) fn failed_response(&mut self, response: Response<'_>, failure: Failure, message: &str) -> Result<()> {
        let partial = self.receive(&response)?;
        let (calls, message) = (calls_in(&partial), self.text(message));
        let Response { model, spend, .. } = response;
        self.emit(ModelFailed { model, failure, status: None, message, retry_after_ms: None, partial, spend })?;
        for call in calls {
            self.call(ToolCall { verdict: Verdict::Skipped, ..call.clone() })?;
            self.stand_in_result(call.id, call.name, Status::NotRun, wording::NOT_RUN)?;
        }
        self.end_turn(if failure == Failure::Interrupted { Ending::Interrupted } else { Ending::Failed })
    }

    /// False if no call is waiting for it: the caller then keeps the record as foreign.
    pub(crate) fn result(&mut self, outcome: &Outcome<'_>) -> Result<bool> {
        self.cut_result(outcome, None)
    }

    /// A result of which the model saw only a part of `whole`.
    pub(crate) fn cut_result(&mut self, outcome: &Outcome<'_>, whole: Option<&str>) -> Result<bool> {
        let Some(call) = self.past.state.turn.calls.iter().find(|call| *call.id == *outcome.call).cloned() else {
            self.warn("it is the result of no open call, so it stays out of the context");
            return Ok(false);
        };
        self.keep_seqs[self.record] = self.past.reply_seq;
        let (output, images) = self.content(&outcome.content);
        let status = if outcome.is_error { Status::Error } else { Status::Ok };
        let (exit_code, duration_ms) = (outcome.exit_code, outcome.duration_ms);
        let whole = whole.map(|whole| self.bodies.add_blob(self.secrets.scrub(whole).as_bytes()));
        self.emit(ToolResult { whole, images, exit_code, duration_ms, ..ToolResult::plain(&call, status, output) })?;
        self.settle_edit(outcome.call, !outcome.is_error)?;
        Ok(true)
    }

    pub(crate) fn notice(&mut self, topic: Topic, text: &str) -> Result<()> {
        let text = self.text(text);
        self.emit(Notice { topic, text, images: Vec::new() })
    }

    pub(crate) fn notice_with_images(&mut self, content: &Content<'_>) -> Result<()> {
        let (text, images) = self.content(content);
        self.emit(Notice { topic: Topic::Imported, text, images })
    }

    /// Counts a response that the agent is still writing, and leaves it to a later import.
    pub(crate) fn postpone(&mut self, spend: Spend) {
        self.count(|report| report.usage += spend.usage);
        self.warn("its response is unfinished, so it and what follows wait for an import after the file has grown");
    }

    /// `summary` replaces what came before the record `first_kept`, or everything if that is not on this branch.
    pub(crate) fn compaction(&mut self, summary: &str, first_kept: Option<Index>) -> Result<()> {
        self.close_open_calls()?;
        let kept = first_kept.filter(|kept| self.outline.is_ancestor(*kept, self.record));
        let keep_from_seq = kept.map_or(self.past.state.seq + 1, |kept| self.keep_seqs[kept]);
        let summary = self.text(&wording::compaction(summary));
        self.emit(Compacted { summary, keep_from_seq })
    }

    /// Spend outside any response. Without `model`, it goes to the one that answered last.
    pub(crate) fn spent(&mut self, purpose: &str, model: Option<ModelId>, spend: Spend) -> Result<()> {
        let unknown = || ModelId { provider: "unknown".into(), name: "unknown".into(), dialect: Dialect::Chat };
        let model = model.or_else(|| self.past.model.clone()).unwrap_or_else(unknown);
        self.count(|report| report.usage += spend.usage);
        self.emit(Spent { purpose: purpose.into(), model, spend })
    }

    /// Keeps the record as it stood. `known` says whether the importer knows its type.
    pub(crate) fn foreign(&mut self, record_type: &str, known: bool, record: &str) -> Result<()> {
        self.count(|report| report.unknown_records += u64::from(!known));
        // Blank lines are not counted, so that they change no address.
        let (line, record) = (self.node().position.ordinal, self.text(record));
        self.emit(Foreign { record_type: self.secrets.scrub(record_type).into_owned(), line, known, record })
    }

    pub(crate) fn skip(&mut self, reason: &str) {
        self.report.skip(self.node().position.line, self.secrets.scrub(reason));
    }

    pub(crate) fn warn(&mut self, reason: &str) {
        self.report.warn(self.node().position.line, reason);
    }

    fn count(&mut self, add: impl FnOnce(&mut Report)) {
        if !self.node().inherited {
            add(self.report);
        }
    }

    fn text(&mut self, text: &str) -> Text {
        self.bodies.add_text(&self.secrets.scrub(text))
    }

    fn content(&mut self, content: &Content<'_>) -> (Text, Vec<Image<Blob>>) {
        let text = self.text(&content.text);
        let store = |image: &Image<Vec<u8>>| Image {
            media_type: image.media_type.clone(),
            data: self.bodies.add_blob(&image.data),
        };
        (text, content.images.iter().map(store).collect())
    }

    /// What every response begins with, complete or not.
    fn receive(&mut self, response: &Response<'_>) -> Result<Vec<Block<Text>>> {
        self.close_open_calls()?;
        self.count(|report| report.usage += response.spend.usage);
        self.past.model = Some(response.model.clone());
        Ok(response.blocks.iter().map(|block| block.map(|text| self.text(text))).collect())
    }

    fn call(&mut self, call: ToolCall) -> Result<()> {
        self.count(|report| report.tool_calls += 1);
        self.emit(call)
    }

    /// True if there were any.
    fn close_open_calls(&mut self) -> Result<bool> {
        self.past.pending_edits.clear();
        let open = self.past.state.turn.calls.clone();
        for call in &open {
            self.stand_in_result(call.id.clone(), call.name.clone(), Status::Unknown, wording::NO_RESULT)?;
        }
        Ok(!open.is_empty())
    }

    fn stand_in_result(&mut self, id: CallId, name: String, status: Status, output: &str) -> Result<()> {
        let (output, images) = (self.text(output), Vec::new());
        self.emit(ToolResult { id, name, status, output, whole: None, images, exit_code: None, duration_ms: 0 })
    }

    fn end_turn(&mut self, ending: Ending) -> Result<()> {
        self.emit(TurnEnded { ending })
    }
}

fn calls_in(blocks: &[Block<Text>]) -> Vec<ToolCall> {
    let call = |block: &Block<Text>| {
        let Block::ToolCall { id, name, arguments, .. } = block else { return None };
        let reads = READING_TOOLS.iter().any(|tool| tool.eq_ignore_ascii_case(name));
        let verdict = if reads { Verdict::Reads } else { Verdict::Writes };
        Some(ToolCall {
            id: id.clone(),
            name: name.clone(),
            arguments: *arguments,
            verdict,
            charge: None,
            subagent: None,
        })
    };
    blocks.iter().filter_map(call).collect()
}
