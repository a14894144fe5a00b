//! Each run of a check, followed from its start to whatever tells its end: its result, a poll, a notification or a report.

use std::collections::BTreeMap;

use jar_events::checks::Outcome;
use jar_events::message::CallId;
use jar_events::shells::{Purpose, ShellEnd, ShellId};
use jar_events::tools::{Handling, ToolResult};
use jar_events::{Bodies, Event, MissingBody, Recorded};

use super::place::Place;
use super::{Check, CheckLine};
use crate::state::user_command::stream_id;
use crate::tools::reading::{self, Answer, End, Ran, Reading, Shell, notified, shows_no_status};

struct Run {
    command: String,
    line: CheckLine,
    /// It is not known to have seen the session's files.
    is_astray: bool,
    /// What the check itself changes does not make it stale. One inside a script has that call's id too.
    calls: Vec<CallId>,
    seq: u64,
    end: End,
    /// A script spells it, and nothing has told of it yet.
    is_presumed: bool,
    is_stale: bool,
}

/// What one result that a script prints may be about.
enum Slot {
    /// With its place among the runs, if it is a check whose end is still to be told.
    Command(Option<usize>),
    Poll(String),
}

#[derive(Default)]
pub(super) struct Runs {
    runs: Vec<Run>,
    /// Every run before this place is stale, so no change need visit it again.
    first_fresh: usize,
    /// `None` in jar's own sessions.
    agent: Option<String>,
    place: Place,
    has_snapshots: bool,
    /// The call behind the latest change.
    last_writer: Option<CallId>,
    open: BTreeMap<CallId, Reading>,
    /// Reports that no result has claimed. They come before it, and in older imports even before the call.
    reports: Vec<Ran>,
    /// Scripts that outlasted their calls.
    cells: BTreeMap<String, Vec<Slot>>,
}

impl Runs {
    pub(super) fn take(&mut self, recorded: &Recorded, bodies: &dyn Bodies) -> Result<(), MissingBody> {
        let seq = recorded.seq;
        self.follow_session(&recorded.event);
        match &recorded.event {
            // The script that ran it has it too.
            Event::ToolCall(call) if call.verdict == Handling::Aside && call.subagent.is_none() => {}
            Event::ToolCall(call) if reading::Kind::of(&call.name).runs_commands() => {
                self.open.insert(call.id.clone(), Reading::of(&call.name, &bodies.text(call.arguments)?));
            }
            Event::CommandStarted(started) if !started.private => {
                self.open.insert(stream_id(seq), Reading::Shell(plain_shell(bodies.text(started.line)?)));
            }
            Event::CommandFinished(ended) => {
                let call = stream_id(ended.started_seq);
                if let Some(Reading::Shell(shell)) = self.open.remove(&call) {
                    self.add(shell, vec![call], seq, End::recorded(ended.status, ended.exit_code));
                }
            }
            Event::ShellStarted(started) if started.purpose == Purpose::Task => {
                let running = End::Running(Some(shell_job(started.id)));
                self.add(plain_shell(bodies.text(started.command)?), vec![started.call.clone()], seq, running);
            }
            Event::ShellEnded(ended) => self.end_job(&shell_job(ended.id), shell_end(ended.end), seq),
            Event::ToolResult(result) => self.finish(result, seq, bodies)?,
            Event::Foreign(foreign) => {
                if let Some(ran) = Ran::even_repeated(foreign, bodies) {
                    self.report(ran, seq);
                }
            }
            Event::Notice(notice) if self.is_any_running() => self.notify(&bodies.text(notice.text)?, seq),
            Event::Prompt(prompt) if self.is_any_running() => self.notify(&bodies.text(prompt.text)?, seq),
            Event::TurnEnded(_) => self.reports.clear(),
            event if !event.file_changes().is_empty() => self.outdate(event),
            _ => {}
        }
        Ok(())
    }

    fn follow_session(&mut self, event: &Event) {
        match event {
            Event::Imported(imported) => {
                (self.agent, self.has_snapshots) = (Some(imported.agent.clone()), false);
                self.place = Place { root: imported.cwd.clone(), cwd: imported.cwd.clone() };
            }
            Event::Environment(environment) => self.place.cwd.clone_from(&environment.cwd),
            Event::Snapshot(snapshot) => (self.place.root, self.has_snapshots) = (snapshot.root.clone(), true),
            _ => {}
        }
    }

    fn add(&mut self, shell: Shell, calls: Vec<CallId>, seq: u64, end: End) -> Option<usize> {
        let (line, command) = (CheckLine::read(&shell.command)?, shell.command);
        let is_astray = line.is_between_writes()
            || (line.writes_after && !self.has_snapshots)
            || self.place.checks_elsewhere(&command, shell.workdir.as_deref());
        let has_written = self.last_writer.as_ref().is_some_and(|writer| calls.contains(writer));
        let is_stale = line.writes_after && !is_astray && has_written;
        self.runs.push(Run { command, line, is_astray, calls, seq, end, is_presumed: false, is_stale });
        Some(self.runs.len() - 1)
    }

    fn finish(&mut self, result: &ToolResult, seq: u64, bodies: &dyn Bodies) -> Result<(), MissingBody> {
        let Some(reading) = self.open.remove(&result.id) else { return Ok(()) };
        let call = &result.id;
        let answer = Answer::of(result, &bodies.text(result.output)?);
        match reading {
            Reading::Shell(shell) => {
                let report = self.reports.extract_if(.., |ran| ran.id == **call).next();
                let is_untold = self.agent.as_ref().is_some_and(|agent| shows_no_status(agent, result));
                let end = match (answer.end, report) {
                    _ if has_failed_to_enter(&answer.text) => End::NotRun,
                    (End::Done | End::Running(_) | End::Unknown, Some(ran)) => ran.end,
                    (End::Done, None) if shell.is_background => End::Running(None),
                    (End::Done, None) if is_untold => End::Unknown,
                    (end, _) => end,
                };
                self.add(shell.clone(), vec![call.clone()], seq, end);
                if self.agent.as_deref() == Some("claude") {
                    self.place.follow(&shell.command);
                }
            }
            Reading::Poll { job, .. } => match self.cells.remove(&job) {
                Some(slots) => self.read_script(slots, answer, seq),
                // A poll that fails says nothing of the command.
                None if matches!(answer.end, End::Exited(_)) => self.end_job(&job, answer.end, seq),
                None => {}
            },
            Reading::Script(calls) if answer.end != End::NotRun => {
                let slots = calls.iter().filter_map(|nested| self.slot(nested.reading(), call, seq)).collect();
                self.reports.retain(|ran| !ran.is_nested());
                self.read_script(slots, answer, seq);
            }
            _ => {}
        }
        Ok(())
    }

    fn slot(&mut self, reading: Reading, script: &CallId, seq: u64) -> Option<Slot> {
        match reading {
            Reading::Shell(shell) => {
                let is_its = |ran: &mut Ran| ran.is_nested() && ran.command == shell.command;
                if self.reports.extract_if(.., is_its).next().is_some() {
                    return Some(Slot::Command(None));
                }
                let place = self.add(shell, vec![script.clone()], seq, End::Unknown);
                if let Some(place) = place {
                    self.runs[place].is_presumed = true;
                }
                Some(Slot::Command(place))
            }
            Reading::Poll { job, .. } => Some(Slot::Poll(job)),
            _ => None,
        }
    }

    /// What a script printed can be assigned only if there is one result for each of its commands.
    fn read_script(&mut self, slots: Vec<Slot>, answer: Answer, seq: u64) {
        if answer.printed.len() != slots.len() {
            if let End::Running(Some(cell)) = answer.end {
                self.cells.insert(cell, slots);
            }
            return;
        }
        for (slot, end) in slots.into_iter().zip(answer.printed) {
            match slot {
                Slot::Command(Some(place)) if self.runs[place].is_presumed => self.runs[place].settle(end, seq),
                Slot::Poll(job) if matches!(end, End::Exited(_)) => self.end_job(&job, end, seq),
                _ => {}
            }
        }
    }

    fn report(&mut self, ran: Ran, seq: u64) {
        let is_spelt_anew = self.open.values().any(|open| open.clone().commands().contains(&ran.command));
        let is_its = |run: &&mut Run| match &run.end {
            _ if run.calls.iter().any(|call| **call == *ran.id) => true,
            End::Running(job @ Some(_)) => *job == ran.job,
            _ => run.is_presumed && ran.is_nested() && !is_spelt_anew && run.command == ran.command,
        };
        if let Some(run) = self.runs.iter_mut().rfind(is_its) {
            run.calls.push(ran.id.as_str().into());
            if !matches!(run.end, End::Exited(_) | End::TimedOut) {
                run.settle(ran.end, seq);
            }
            return;
        }
        if ran.is_nested() && !self.open.contains_key(ran.id.as_str()) {
            let calls = self.open.keys().cloned().chain([ran.id.as_str().into()]).collect();
            self.add(plain_shell(ran.command.clone()), calls, seq, ran.end.clone());
        }
        self.reports.push(ran);
    }

    fn is_any_running(&self) -> bool {
        self.runs.iter().any(|run| matches!(run.end, End::Running(Some(_))))
    }

    fn notify(&mut self, text: &str, seq: u64) {
        for (job, end) in notified(text) {
            self.end_job(&job, end, seq);
        }
    }

    fn end_job(&mut self, job: &str, end: End, seq: u64) {
        let running = End::Running(Some(job.into()));
        if let Some(run) = self.runs.iter_mut().rfind(|run| run.end == running) {
            run.settle(end, seq);
        }
    }

    fn outdate(&mut self, event: &Event) {
        let (by, spared) = match event {
            Event::Snapshot(snapshot) => (snapshot.by.call(), None),
            Event::EditsRebuilt(rebuilt) => (Some(&rebuilt.call), Some(self.after_last_edit(&rebuilt.call))),
            _ => (None, None),
        };
        self.last_writer = by.cloned();
        for run in &mut self.runs[self.first_fresh..] {
            let is_own = !run.line.writes_after && by.is_some_and(|call| run.calls.contains(call));
            run.is_stale |= !is_own || spared.as_ref().is_some_and(|commands| !commands.contains(&run.command));
        }
        self.first_fresh += self.runs[self.first_fresh..].iter().take_while(|run| run.is_stale).count();
    }

    /// A script's edits are recorded at its end, after the commands that followed them.
    fn after_last_edit(&self, script: &CallId) -> Vec<String> {
        let Some(Reading::Script(calls)) = self.open.get(script) else { return Vec::new() };
        let last_first = calls.iter().rev().map(reading::NestedCall::reading);
        last_first.take_while(|reading| !matches!(reading, Reading::Edit(_))).flat_map(Reading::commands).collect()
    }

    pub(super) fn fresh_seq(&self) -> Option<u64> {
        self.runs[self.first_fresh..].iter().filter(|run| !run.is_stale).map(|run| run.seq).max()
    }

    /// One for each run, in the order in which they were first told of.
    pub(super) fn checks(&self) -> impl Iterator<Item = Check> {
        self.runs.iter().filter_map(Run::check)
    }
}

fn plain_shell(command: String) -> Shell {
    Shell { command, workdir: None, is_background: false }
}

/// All that the line printed is the shell's complaint about a directory.
fn has_failed_to_enter(output: &str) -> bool {
    let mut lines = output.lines().filter(|line| !line.is_empty() && !line.contains("Exit code"));
    let is_of_shell =
        |line: &str| line.split(':').next().is_some_and(|name| name.ends_with("sh") && !name.contains('.'));
    lines.next().is_some_and(|first| first.contains(": cd: ") && is_of_shell(first)) && lines.next().is_none()
}

/// jar's own background shells are numbered apart from other agents' jobs.
fn shell_job(id: ShellId) -> String {
    format!("shell {id}")
}

fn shell_end(end: ShellEnd) -> End {
    match end {
        ShellEnd::Exited(code) => End::Exited(code),
        ShellEnd::Signalled(_) => End::Failed,
        ShellEnd::Stopped => End::Interrupted,
        ShellEnd::NotStarted => End::NotRun,
        ShellEnd::Lost => End::Unknown,
    }
}

impl Run {
    fn settle(&mut self, end: End, seq: u64) {
        (self.end, self.seq, self.is_presumed) = (end, seq, false);
    }

    fn check(&self) -> Option<Check> {
        let outcome = match self.end {
            End::NotRun => return None,
            _ if self.is_astray => Outcome::Unknown,
            End::Exited(0) | End::Done if self.line.shows_pass => Outcome::Passed,
            End::Exited(0) | End::Done => Outcome::Unknown,
            End::Exited(_) | End::Failed if self.line.shows_failure => Outcome::Failed,
            End::TimedOut => Outcome::TimedOut,
            End::Exited(_) | End::Failed | End::Running(_) | End::Interrupted | End::Unknown => Outcome::Unknown,
        };
        let Self { seq, is_stale: files_changed_after, .. } = *self;
        let passed_seq = if outcome == Outcome::Passed { Some(seq) } else { None };
        Some(Check {
            command: self.command.clone(),
            essence: self.line.essence.clone(),
            kind: self.line.kind,
            runs: 1,
            seq,
            outcome,
            exit_code: self.end.exit_code(),
            passed_seq,
            files_changed_after,
        })
    }
}
