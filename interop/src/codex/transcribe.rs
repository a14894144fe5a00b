//! The second pass over a rollout: what each record means.

use std::borrow::Cow;

use jar_events::foreign::GIT_BRANCH;
use jar_events::message::{Block, CallId, Stop};
use jar_events::models::{Dialect, ModelId};
use jar_events::plan::PlanStatus;
use jar_events::turn::Ending;
use jar_events::usage::Spend;
use jar_reducers::wording;
use jar_session::text::is_among;

use super::items;
use super::patches::Patches;
use super::records::{OUTPUT_TYPES, Payload, Record, objects, string};
use super::survey::Survey;
use crate::Result;
use crate::fields::{loose, time_ms};
use crate::outline::Index;
use crate::transcriber::{Content, Outcome, Response, Transcriber};

/// Calls that the provider runs itself. No output follows them.
const HOSTED_CALLS: [&str; 2] = ["web_search_call", "image_generation_call"];
/// What Codex says in the name of a user who accepts its plan.
const PLAN_APPROVAL: &str = "implement the plan";
/// Events and completed items that say again what a `response_item` or the usage says.
const REPEATS: &str = "user_message agent_message agent_reasoning agent_reasoning_raw_content token_count \
    UserMessage AgentMessage Reasoning";
/// Records, items and events that the model never saw, or for which jar has no event.
const KEPT_TYPES: &str = "world_state inter_agent_communication inter_agent_communication_metadata ghost_snapshot \
    additional_tools compaction compaction_summary context_compaction task_started turn_started item_started \
    item_completed context_compacted thread_settings_applied thread_name_updated thread_goal_updated error warning \
    stream_error exec_command_begin exec_command_end patch_apply_begin patch_apply_end web_search_begin \
    web_search_end mcp_tool_call_begin mcp_tool_call_end image_generation_end view_image_tool_call turn_diff \
    dynamic_tool_call_request dynamic_tool_call_response entered_review_mode exited_review_mode undo_completed \
    guardian_assessment sub_agent_activity collab_agent_spawn_end collab_agent_interaction_end collab_waiting_end \
    collab_close_end collab_resume_end";

/// Consecutive items of the model, which make one response.
#[derive(Default)]
struct Draft {
    blocks: Vec<Block<Cow<'static, str>>>,
    hosted_calls: Vec<(CallId, Content<'static>)>,
    /// Codex reports a script's commands before the response is known to be over. They wait, to follow their call.
    commands: Vec<(Index, String, String)>,
    spend: Spend,
}

impl Draft {
    fn call_count(&self) -> usize {
        self.blocks.iter().filter(|block| block.is_call()).count()
    }
}

/// Takes the surveyed records in order.
pub(crate) struct Reader<'a> {
    survey: &'a Survey,
    index: Index,
    model: ModelId,
    draft: Draft,
    /// These wait for the results of the open calls, from which nothing may part them.
    notices: Vec<Content<'static>>,
    is_planning: bool,
    patches: Patches,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(survey: &'a Survey) -> Self {
        let model = ModelId { provider: "openai".into(), name: "unknown".into(), dialect: Dialect::Responses };
        let (draft, notices, patches) = Default::default();
        Self { survey, index: 0, model, draft, notices, is_planning: false, patches }
    }

    pub(crate) fn transcribe(&mut self, out: &mut Transcriber<'_>, line: &str) -> Result<()> {
        let (survey, index) = (self.survey, self.index);
        self.index += 1;
        if survey.seams.contains(&index) {
            out.branch_off()?;
        }
        match Record::parse(line) {
            Ok(record) => self.record(out, &record, line, index)?,
            Err(reason) => out.skip(reason),
        }
        let inherited = |record| survey.outline.node(record).inherited;
        let ends_part = self.index == survey.outline.len() || inherited(self.index) != inherited(index);
        let ends_branch = survey.rollbacks.contains(&self.index);
        if ends_part || ends_branch || survey.seams.contains(&self.index) {
            self.respond(out)?;
        }
        if ends_branch {
            out.stop_turn(Ending::Interrupted)?;
        }
        if !out.has_open_calls() {
            self.notices.drain(..).try_for_each(|notice| out.notice_with_images(&notice))?;
        }
        Ok(())
    }

    fn record(&mut self, out: &mut Transcriber<'_>, record: &Record<'_>, line: &str, index: Index) -> Result<()> {
        let (record_type, payload) = (&*record.r#type, &record.payload);
        let spend = self.survey.usage.get(&index).copied();
        if record_type == "response_item" && payload.is_from_model() {
            out.set_time(time_ms(record.timestamp));
            return self.model_item(out, record, line, spend);
        }
        if ends_response(record) {
            self.respond(out)?;
        }
        out.set_time(time_ms(record.timestamp));
        if let Some(mode) = Payload::of(payload.collaboration_mode).mode.or(payload.collaboration_mode_kind) {
            self.is_planning = string(Some(mode)) == "plan";
        }
        if let Some(spend) = spend {
            let name = loose(payload.model).unwrap_or_else(|| self.model.name.clone());
            out.spent("other", Some(ModelId { name, ..self.model.clone() }), spend)?;
        }
        if record_type == "compacted" && self.is_compaction_unreported(payload, index) {
            out.spent("compaction", Some(self.model.clone()), Spend::unreported())?;
        }
        if record_type == "session_meta"
            && let Some(branch) = loose::<String>(Payload::of(payload.git).branch)
        {
            out.foreign(GIT_BRANCH, true, &branch)?;
        }
        if record_type == "event_msg" && reports_patch(payload) {
            self.patches.report(line);
        }
        match record_type {
            "response_item" => self.input_item(out, payload, line),
            "event_msg" if self.draft.call_count() > 0 && reports_command(payload) => {
                self.draft.commands.push((out.record(), payload.kind().into(), line.into()));
                Ok(())
            }
            "event_msg" => event(out, payload, line),
            "compacted" => compacted(out, payload),
            "token_usage_record" | "state" => Ok(()),
            "session_meta" | "turn_context" => {
                self.model.provider = loose(payload.model_provider).unwrap_or_else(|| self.model.provider.clone());
                self.model.name = loose(payload.model).unwrap_or_else(|| self.model.name.clone());
                out.foreign(record_type, true, line)
            }
            _ => keep(out, record_type, line),
        }
    }

    /// One that the server made has no summary, and is no response. Its tokens, if any, are reported just before it.
    fn is_compaction_unreported(&self, compacted: &Payload<'_>, index: Index) -> bool {
        let is_reported = self.survey.usage.range(index.saturating_sub(2)..index).next().is_some();
        let is_sealed = string(compacted.message.or(compacted.summary)).is_empty();
        is_sealed && !is_reported && !self.survey.outline.node(index).inherited
    }

    fn model_item(
        &mut self,
        out: &mut Transcriber<'_>,
        record: &Record<'_>,
        line: &str,
        spend: Option<Spend>,
    ) -> Result<()> {
        let block = items::block(record, || format!("call_{}", self.index));
        if let Some(Spend { usage, mut billing, .. }) = spend {
            billing.web_searches = billing.web_searches.saturating_add(self.draft.spend.billing.web_searches);
            self.draft.spend.usage += usage;
            self.draft.spend.billing = billing;
        }
        if let Block::ToolCall { id, .. } = &block
            && HOSTED_CALLS.contains(&record.payload.kind())
        {
            self.draft.hosted_calls.push((id.clone(), items::hosted_result(&record.payload)));
        }
        self.patches.expect(&block);
        self.draft.blocks.push(block);
        if record.payload.kind() == "image_generation_call" {
            out.foreign(record.payload.kind(), true, line)?;
        }
        // What the model says after a search must follow that search's result.
        if !self.draft.hosted_calls.is_empty() && self.draft.hosted_calls.len() == self.draft.call_count() {
            self.respond(out)?;
        }
        Ok(())
    }

    fn respond(&mut self, out: &mut Transcriber<'_>) -> Result<()> {
        if self.draft.blocks.is_empty() {
            return Ok(());
        }
        let stop = if self.draft.call_count() > 0 { Stop::ToolUse } else { Stop::Done };
        let Draft { blocks, hosted_calls, commands, spend } = std::mem::take(&mut self.draft);
        let tasks = blocks.iter().rev().find_map(|block| match block {
            Block::ToolCall { name, arguments, .. } => items::planned_tasks(name, arguments),
            _ => None,
        });
        out.response(Response { model: self.model.clone(), blocks, spend }, stop)?;
        commands.iter().try_for_each(|(record, kind, line)| out.earlier_foreign(*record, kind, line))?;
        for (call, content) in hosted_calls {
            out.result(&Outcome { call: &call, content, is_error: false, exit_code: None, duration_ms: 0 })?;
        }
        tasks.map_or(Ok(()), |tasks| out.tasks(&tasks))
    }

    /// The first prompt outside plan mode answers a proposed plan.
    fn prompt(&self, out: &mut Transcriber<'_>, content: &Content<'_>) -> Result<()> {
        if !self.is_planning {
            let approves = content.text.to_lowercase().contains(PLAN_APPROVAL);
            out.answer_plan(if approves { PlanStatus::Approved } else { PlanStatus::None })?;
        }
        out.prompt(content)
    }

    fn input_item(&mut self, out: &mut Transcriber<'_>, item: &Payload<'_>, line: &str) -> Result<()> {
        let is_whole = match item.kind() {
            kind @ ("message" | "agent_message") => {
                let content = items::content(item.content);
                // Another agent's message is a subagent's task when it starts a turn.
                let is_prompt =
                    if kind == "message" { !items::is_harness_context(item, &content.text) } else { !out.is_in_turn() };
                let is_whole = !content.is_partial;
                if is_prompt {
                    self.prompt(out, &content)?;
                } else if !content.is_empty() {
                    self.notices.push(content.into_owned());
                }
                is_whole
            }
            kind if OUTPUT_TYPES.contains(&kind) => {
                let call = string(item.call_id.or(item.id));
                let outcome = items::outcome(item, &call);
                let patches = self.patches.take(&call, outcome.is_error);
                patches.iter().try_for_each(|arguments| out.patched_by_script(&call, arguments))?;
                out.result(&outcome)? && !outcome.content.is_partial
            }
            kind => return keep(out, kind, line),
        };
        if is_whole { Ok(()) } else { out.foreign(item.kind(), true, line) }
    }
}

fn ends_response(record: &Record<'_>) -> bool {
    match (&*record.r#type, record.payload.kind()) {
        ("response_item", kind) => matches!(kind, "message" | "agent_message") || OUTPUT_TYPES.contains(&kind),
        ("event_msg", kind) => is_among(kind, "task_started turn_started task_complete turn_complete turn_aborted"),
        (record_type, _) => matches!(record_type, "compacted" | "turn_context"),
    }
}

fn reports_command(event: &Payload<'_>) -> bool {
    event.kind() == "exec_command_end"
        || event.kind() == "item_completed" && Payload::of(event.item).kind() == "CommandExecution"
}

fn reports_patch(event: &Payload<'_>) -> bool {
    event.kind() == "patch_apply_end" || Payload::of(event.item).kind() == "FileChange"
}

fn keep(out: &mut Transcriber<'_>, kind: &str, line: &str) -> Result<()> {
    out.foreign(kind, is_among(kind, KEPT_TYPES), line)
}

fn event(out: &mut Transcriber<'_>, event: &Payload<'_>, line: &str) -> Result<()> {
    match event.kind() {
        "turn_aborted" => out.stop_turn(Ending::Interrupted),
        "task_complete" | "turn_complete" if out.has_open_calls() => Ok(()),
        "task_complete" | "turn_complete" => out.stop_turn(Ending::Done),
        "plan_update" => items::tasks(event).map_or(Ok(()), |tasks| out.tasks(&tasks)),
        "thread_rolled_back" => out.stop_turn(Ending::Interrupted).and_then(|()| out.foreign(event.kind(), true, line)),
        "item_completed" if Payload::of(event.item).kind() == "Plan" => {
            out.plan(&string(Payload::of(event.item).text), PlanStatus::Submitted)
        }
        "item_completed" if is_among(Payload::of(event.item).kind(), REPEATS) => Ok(()),
        kind if is_among(kind, REPEATS) => Ok(()),
        kind => keep(out, kind, line),
    }
}

/// The record holds the whole new context. Each kept message becomes a notice of its text and images, which the store
/// already has, so that a compaction adds only its summary.
fn compacted(out: &mut Transcriber<'_>, record: &Payload<'_>) -> Result<()> {
    let summary = string(record.message.or(record.summary));
    out.compaction(if summary.is_empty() { wording::fixed::SEALED_SUMMARY } else { &summary }, None)?;
    for message in objects(record.replacement_history).iter().filter(|item| item.kind() == "message") {
        let content = items::content(message.content);
        let is_summary = !summary.is_empty() && content.text.ends_with(&*summary);
        if !content.is_empty() && !is_summary && !items::is_harness_context(message, &content.text) {
            out.notice_with_images(&content)?;
        }
    }
    Ok(())
}
