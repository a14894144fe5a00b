//! What each event adds to the outline.

use std::collections::BTreeMap;

use jar_events::diff::{Author, FileChange, Snapshot};
use jar_events::message::{Block, CallId, Failure};
use jar_events::routing::Reason;
use jar_events::shells::ShellEnd;
use jar_events::tools::{ToolCall, ToolResult};
use jar_events::turn::{Ending, ModelResponse};
use jar_events::workers::{Report, WorkStatus};
use jar_events::{Bodies, Event, Recorded, Text};
use jar_reducers::state::checks::may_write;
use jar_reducers::state::user_command::stream_id;
use jar_reducers::tools::reading::{Answer, End, Kind, Ran, Reading};

use super::{Asked, Call, ContextSize, Entry, Outline, Role, Touch, Turn, is_failure};

/// A longer text is taken to say something, unread.
const MAX_BLANK_BYTES: u32 = 16;

/// What later events refer to.
#[derive(Default)]
pub(super) struct Pending {
    is_turn_under_way: bool,
    /// The prompts that came during a turn.
    waiting: BTreeMap<u64, Text>,
    /// Each call's place among the calls, and its arguments.
    calls: BTreeMap<CallId, (u32, Text)>,
    /// The place of the call that started each command which outlasted it.
    jobs: BTreeMap<String, u32>,
    /// Failed requests that a retry may yet overcome.
    setback_seqs: Vec<u64>,
    /// Only edit calls show what changes: it is another agent's session, and there are no snapshots.
    is_blind: bool,
}

impl From<Role> for Entry {
    fn from(role: Role) -> Self {
        Self { role, call: None }
    }
}

impl Outline {
    /// Takes the next event. A body that is missing only makes something unknown.
    pub fn take(&mut self, recorded: &Recorded, bodies: &dyn Bodies) {
        let seq = self.seq() + 1;
        if self.checks.take(recorded, bodies).is_err() {
            self.circumstances.gap_seq = Some(seq);
        }
        self.follow_turns(seq, &recorded.event);
        self.follow_session(seq, &recorded.event);
        let entry = self.read(seq, &recorded.event, bodies);
        self.entries.push(entry);
        self.times_ms.push(recorded.time_ms);
        self.turn().last_seq = seq;
        if entry.role == Role::Failure {
            self.failures.push(seq);
            self.turn().failures += 1;
        }
    }

    fn turn(&mut self) -> &mut Turn {
        if self.turns.is_empty() {
            self.turns.push(Turn { first_seq: 1, ..Turn::default() });
        }
        let last = self.turns.len() - 1;
        &mut self.turns[last]
    }

    fn follow_turns(&mut self, seq: u64, event: &Event) {
        match event {
            Event::Prompt(prompt) if self.pending.is_turn_under_way => {
                self.pending.waiting.insert(seq, prompt.text);
            }
            Event::Prompt(prompt) => self.begin_turn(seq, Asked { seq, text: prompt.text }),
            Event::Delivered(delivered) => {
                let asked_seq = delivered.prompt_seq;
                if let Some(text) = self.pending.waiting.remove(&asked_seq) {
                    self.begin_turn(if asked_seq + 1 == seq { asked_seq } else { seq }, Asked { seq: asked_seq, text });
                }
                self.turn().delivered_seq = Some(seq);
                self.pending.is_turn_under_way = true;
            }
            Event::Withdrawn(withdrawn) => self.withdraw(withdrawn.prompt_seq),
            Event::ModelRequest(_) | Event::ModelResponse(_) => {
                self.turn().ending = None;
                self.pending.is_turn_under_way = true;
            }
            Event::TurnEnded(ended) => {
                self.turn().ending = Some(ended.ending);
                self.pending.is_turn_under_way = false;
                self.pending.setback_seqs.clear();
            }
            _ => {}
        }
    }

    fn begin_turn(&mut self, first_seq: u64, asked: Asked) {
        if let Some(before) = self.turns.last_mut() {
            before.last_seq = first_seq - 1;
        }
        let calls = self.calls.len()..self.calls.len();
        self.turns.push(Turn { first_seq, prompt: Some(asked), calls, ..Turn::default() });
    }

    /// What follows a prompt that the model never saw belongs to the prompt before.
    fn withdraw(&mut self, prompt_seq: u64) {
        self.pending.waiting.remove(&prompt_seq);
        if let Some(undone) = self.turns.pop_if(|turn| turn.first_seq == prompt_seq) {
            let turn = self.turn();
            turn.calls.end = undone.calls.end;
            turn.failures += undone.failures;
            turn.files += undone.files;
        }
    }

    fn follow_session(&mut self, seq: u64, event: &Event) {
        match event {
            Event::Imported(imported) => {
                self.cwd.clone_from(&imported.cwd);
                self.pending.is_blind = true;
            }
            Event::Environment(environment) => self.cwd.clone_from(&environment.cwd),
            Event::Snapshot(_) => self.pending.is_blind = false,
            Event::SnapshotFailed(_) => self.circumstances.unseen.push((seq, seq)),
            Event::Lost(_) => self.circumstances.gap_seq = Some(seq),
            Event::Compacted(_) | Event::Folded(_) => self.cut_seqs.push(seq),
            Event::Assignment(_) => self.circumstances.delegations += 1,
            // A fork keeps its parent's conversation, and none of its work.
            Event::Assigned(assigned) => {
                (self.checks, self.circumstances, self.files, self.failures, self.answer_seq) = Default::default();
                self.circumstances.has_own_files = assigned.assignment.context.has_own_files();
                self.pending.is_turn_under_way = false;
            }
            _ => {}
        }
    }

    fn read(&mut self, seq: u64, event: &Event, bodies: &dyn Bodies) -> Entry {
        match event {
            Event::ToolCall(call) => self.call_tool(seq, call, bodies),
            Event::ToolResult(result) => self.end_tool(seq, result, bodies),
            Event::CommandStarted(started) if !started.private => self.begin_call(seq, stream_id(seq), started.line),
            Event::CommandFinished(ended) => match self.place_of(&stream_id(ended.started_seq)) {
                Some(place) => self.end_call(seq, Some(place), End::recorded(ended.status, ended.exit_code)),
                None => Role::Other.into(),
            },
            Event::Foreign(foreign) => match Ran::of(foreign, bodies) {
                Some(ran) if ran.is_nested() => {
                    let call = self.begin_call(seq, ran.id.into(), foreign.record).call;
                    let role = self.end_call(seq, call, ran.end).role;
                    Entry { role: if role == Role::Failure { role } else { Role::Call }, call }
                }
                _ => Role::Bookkeeping.into(),
            },
            Event::Snapshot(snapshot) if !snapshot.changes.is_empty() => self.see_snapshot(seq, snapshot),
            Event::EditsRebuilt(rebuilt) => {
                let call = self.place_of(&rebuilt.call);
                for change in &rebuilt.changes {
                    self.touch(seq, change, call, false);
                }
                self.add_change(seq, call)
            }
            Event::ModelResponse(response) => self.respond(seq, response, bodies).into(),
            Event::ModelFailed(failed) if failed.failure != Failure::Interrupted => {
                self.pending.setback_seqs.push(seq);
                Role::Failure.into()
            }
            other => role_of(other, bodies).into(),
        }
    }

    fn place_of(&self, id: &CallId) -> Option<u32> {
        self.pending.calls.get(id).map(|(place, _)| *place)
    }

    fn call_tool(&mut self, seq: u64, call: &ToolCall, bodies: &dyn Bodies) -> Entry {
        let (place, entry) = (self.calls.len(), self.begin_call(seq, call.id.clone(), call.arguments));
        match Kind::of(&call.name) {
            Kind::Delegate => {
                self.circumstances.delegations += 1;
                self.calls[place].is_delegation = true;
            }
            Kind::Poll => {
                let arguments = bodies.text(call.arguments).unwrap_or_default();
                if let Reading::Poll { job, .. } = Reading::of(&call.name, &arguments)
                    && let Some(&start) = self.pending.jobs.get(&job)
                {
                    self.calls[place].polled_seq = Some(self.calls[start as usize].seq);
                }
            }
            _ => {}
        }
        entry
    }

    fn begin_call(&mut self, seq: u64, id: CallId, arguments: Text) -> Entry {
        let place = self.calls.len() as u32;
        let (result_seq, end, change_seqs, polled_seq, later_end) = Default::default();
        self.calls.push(Call { seq, result_seq, end, change_seqs, polled_seq, later_end, is_delegation: false });
        self.turn().calls.end = place as usize + 1;
        self.pending.calls.insert(id, (place, arguments));
        Entry { role: Role::Call, call: Some(place) }
    }

    fn end_tool(&mut self, seq: u64, result: &ToolResult, bodies: &dyn Bodies) -> Entry {
        // Only the text tells how another agent's command ended, where no exit code was recorded.
        let needs_text = result.exit_code.is_none() && Kind::of(&result.name).runs_commands();
        let output = if needs_text { bodies.text(result.output).unwrap_or_default() } else { String::new() };
        let end = Answer::of(result, &output).end;
        if let Some(&(place, arguments)) = self.pending.calls.get(&result.id)
            && end != End::NotRun
        {
            self.follow_job(seq, place, &end);
            let is_at_stake = self.is_check_at_stake(seq);
            let is_compared = self.pending.is_blind && (self.is_of_delegate || self.has_delegated());
            if (is_at_stake || is_compared)
                && may_change_files(&result.name, &bodies.text(arguments).unwrap_or_default())
            {
                let call = &self.calls[place as usize];
                if is_at_stake {
                    self.circumstances.unseen.push((seq, call.seq));
                }
                if !call.is_delegation {
                    self.circumstances.unseen_command_seq = Some(seq);
                }
            }
        }
        self.end_call(seq, self.place_of(&result.id), end)
    }

    fn follow_job(&mut self, seq: u64, place: u32, end: &End) {
        match (self.calls[place as usize].polled_seq, end) {
            (None, End::Running(Some(job))) => _ = self.pending.jobs.insert(job.clone(), place),
            (Some(started_seq), End::Exited(_)) => {
                if let Ok(start) = self.calls.binary_search_by_key(&started_seq, |call| call.seq) {
                    self.calls[start].later_end.get_or_insert((seq, end.clone()));
                }
            }
            _ => {}
        }
    }

    /// Whether a change that no event shows would be the first since a check. Judging a command costs a parse.
    fn is_check_at_stake(&self, seq: u64) -> bool {
        let doubted_seq = self.circumstances.unseen.last().map_or(0, |(ended_seq, _)| *ended_seq);
        self.pending.is_blind && self.checks.fresh_seq().is_some_and(|checked| (doubted_seq..seq).contains(&checked))
    }

    fn end_call(&mut self, seq: u64, place: Option<u32>, end: End) -> Entry {
        let role = if is_failure(&end) { Role::Failure } else { Role::Result };
        if let Some(place) = place {
            let call = &mut self.calls[place as usize];
            (call.result_seq, call.end) = (Some(seq), Some(end));
        }
        Entry { role, call: place }
    }

    fn see_snapshot(&mut self, seq: u64, snapshot: &Snapshot) -> Entry {
        for change in &snapshot.changes {
            let author = snapshot.author_of(&change.path);
            let call = author.call().and_then(|id| self.place_of(id));
            self.touch(seq, change, call, matches!(author, Author::Uncertain { .. }));
        }
        // What a background shell changed long after its call is news of its own.
        let call = if snapshot.by.is_beside_shell() { None } else { snapshot.by.call() };
        self.add_change(seq, call.and_then(|id| self.place_of(id)))
    }

    fn add_change(&mut self, seq: u64, place: Option<u32>) -> Entry {
        self.circumstances.changed_seq = Some(seq);
        if !place.is_some_and(|place| self.calls[place as usize].is_delegation) {
            self.circumstances.own_changed_seq = Some(seq);
        }
        if let Some(place) = place {
            self.calls[place as usize].change_seqs.push(seq);
        }
        Entry { role: Role::Change, call: place }
    }

    fn touch(&mut self, seq: u64, change: &FileChange, place: Option<u32>, is_uncertain: bool) {
        let (call_seq, turn_seq) = (place.map(|place| self.calls[place as usize].seq), self.turn().first_seq);
        let touches = self.files.entry(change.path.clone()).or_default();
        let mut in_turn = touches.iter().rev().take_while(|touch| touch.seq >= turn_seq);
        let is_first_of_turn = call_seq.is_some() && !in_turn.any(|touch| touch.call_seq.is_some());
        touches.push(Touch { seq, call_seq, is_uncertain });
        self.turn().files += u64::from(is_first_of_turn);
    }

    fn respond(&mut self, seq: u64, response: &ModelResponse, bodies: &dyn Bodies) -> Role {
        self.overcome_setbacks();
        if let tokens @ 1.. = response.spend.usage.prompt_tokens() {
            self.context.push(ContextSize { seq, tokens, is_outdated: false });
        }
        let is_blank = |text: &Text| {
            text.bytes <= MAX_BLANK_BYTES && bodies.text(*text).is_ok_and(|words| words.trim().is_empty())
        };
        if response.refusal.is_none() && response.blocks.iter().filter_map(Block::said).all(is_blank) {
            return Role::Bookkeeping;
        }
        self.answer_seq = Some(seq);
        self.turn().answer_seq = Some(seq);
        Role::Answer
    }

    /// A request that succeeded in the end was no failure.
    fn overcome_setbacks(&mut self) {
        for seq in std::mem::take(&mut self.pending.setback_seqs) {
            if let (Ok(place), Some(turn)) = (self.failures.binary_search(&seq), self.turn_of(seq)) {
                self.failures.remove(place);
                self.turns[turn].failures -= 1;
                self.entries[seq as usize - 1].role = Role::Other;
            }
        }
    }
}

/// Without snapshots, only edit calls show what changed.
fn may_change_files(tool: &str, arguments: &str) -> bool {
    match Reading::of(tool, arguments) {
        Reading::Delegate { .. } => true,
        other => other.commands().iter().any(|line| may_write(line)),
    }
}

/// Of an event that is no part of a call.
fn role_of(event: &Event, bodies: &dyn Bodies) -> Role {
    match event {
        Event::Prompt(_) => Role::Prompt,
        _ if has_failed(event) => Role::Failure,
        Event::Opened(_) | Event::Notice(_) | Event::LoadMeasured(_) | Event::Acknowledged(_) => Role::Bookkeeping,
        Event::RetryScheduled(_) => Role::Bookkeeping,
        Event::Routed(routed) if routed.reason == Reason::Repaired => Role::Bookkeeping,
        Event::TurnEnded(ended) if ended.ending == Ending::Done => Role::Bookkeeping,
        _ if crate::event(event, bodies) == Ok(None) => Role::Bookkeeping,
        _ => Role::Other,
    }
}

fn has_failed(event: &Event) -> bool {
    match event {
        Event::SnapshotFailed(_) => true,
        Event::Lost(lost) => lost.notice.is_some(),
        Event::TurnEnded(ended) => matches!(
            ended.ending,
            Ending::NoModel | Ending::Refused | Ending::Truncated | Ending::TooLarge | Ending::NotCompacted
        ),
        Event::ShellEnded(ended) => !matches!(ended.end, ShellEnd::Exited(0) | ShellEnd::Stopped | ShellEnd::Lost),
        Event::CommitFinished(finished) => finished.commit.is_none(),
        Event::WorkerReported(reported) => match &reported.report {
            Report::Failed { .. } => true,
            Report::Settled(settled) => settled.result.status == WorkStatus::Failed,
            _ => false,
        },
        _ => false,
    }
}
