//! Which change made a check pass or fail: what lies between two recorded runs that ended differently.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use jar_describe::count;
use jar_events::checks::Outcome;
use jar_events::diff::{Author, FileChange};
use jar_events::{Event, Recorded};
use jar_journal::SessionId;
use jar_reducers::limits::MAX_HISTORY_CHECKED_SESSIONS;
use jar_reducers::plain::one_line;
use jar_reducers::state::checks::{Check, Checks};
use jar_session::Result;

use super::blame::maker;
use super::question::Stretch;
use super::seen::Seen;
use super::{History, LINE_COLUMNS};
use crate::Cause;

const MAX_CHANGES_NAMED: usize = 10;
const MAX_FILES_NAMED: usize = 5;

/// Orders the events of several sessions.
type Moment = (i64, u64);

struct Run {
    seen: Arc<Seen>,
    moment: Moment,
    check: Check,
}

struct Change {
    seen: Arc<Seen>,
    moment: Moment,
    by: Author,
    files: Vec<FileChange>,
    /// The call that was behind it ran a check, and these are what that left behind.
    is_of_check: bool,
}

impl History<'_> {
    pub(super) fn checks(&self, session: Option<&str>, command: Option<&str>, page: usize) -> Result<String> {
        let own = self.scope.sessions.iter().filter(|listed| listed.row.owner.is_none());
        let mut ids: Vec<SessionId> = match session {
            Some(name) => vec![self.scope.find(&Stretch::parse(name)?.session)?],
            None => own.map(|listed| listed.row.id).collect(),
        };
        let older = ids.len().saturating_sub(MAX_HISTORY_CHECKED_SESSIONS);
        ids.truncate(MAX_HISTORY_CHECKED_SESSIONS);
        let (mut runs, mut changes, mut unreadable) = (Vec::new(), Vec::new(), 0);
        let is_alone = ids.len() == 1;
        self.viewer.prepare(ids.iter().copied().collect());
        for id in ids {
            match self.viewer.open(id).and_then(|seen| gather(&seen, is_alone)) {
                Ok((its_runs, its_changes)) => {
                    runs.extend(its_runs);
                    changes.extend(its_changes);
                }
                Err(error) if is_alone => return Err(error),
                Err(_) => unreadable += 1,
            }
        }
        runs.retain(|run| command.is_none_or(|part| run.check.command.contains(part)));
        runs.sort_by_key(|run| run.moment);
        changes.sort_by_key(|change| change.moment);
        let mut by_command = BTreeMap::<(&Path, &str), Vec<&Run>>::new();
        for run in &runs {
            by_command.entry((&run.seen.checkout, &run.check.essence)).or_default().push(run);
        }
        let mut series = Vec::from_iter(by_command.into_values());
        series.sort_by_key(|runs| std::cmp::Reverse((!turns(runs).is_empty(), runs.last().map(|run| run.moment))));
        let mut parts = series.iter().map(|runs| story(runs, &changes)).collect::<Result<Vec<_>>>()?;
        if parts.is_empty() {
            let such = if command.is_some() { " with that text" } else { "" };
            parts.push(format!("No test, build or lint command{such} is recorded there.\n"));
        }
        if older + unreadable > 0 {
            let left_out = count((older + unreadable) as u64, "older or unreadable session");
            parts.push(format!("[{left_out} left out. Name one as `session`.]"));
        }
        self.page_of(parts.join("\n"), page)
    }
}

/// Among several sessions, what a branch inherited counts with the session that it came from.
fn gather(seen: &Arc<Seen>, with_inherited: bool) -> Result<(Vec<Run>, Vec<Change>)> {
    let session = &seen.session;
    let (mut checks, mut changes) = (Checks::default(), Vec::new());
    let (mut times, mut starts, mut started_at) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    let mut latest_ms = i64::MIN;
    let first = if with_inherited { 1 } else { session.inherited_seq() + 1 };
    for recorded in session.events(first..)? {
        checks.take(&recorded, session)?;
        let (files, Recorded { seq, time_ms, event, .. }) = (recorded.event.file_changes().to_vec(), recorded);
        // A clock may go back, and the order of one session's events stands.
        latest_ms = latest_ms.max(time_ms);
        times.insert(seq, latest_ms);
        let by = match event {
            Event::ToolCall(call) => {
                starts.insert(call.id, seq);
                continue;
            }
            Event::ToolResult(result) => {
                started_at.extend(starts.get(&result.id).map(|start| (seq, *start)));
                continue;
            }
            Event::Snapshot(snapshot) if !files.is_empty() => snapshot.by,
            Event::EditsRebuilt(rebuilt) if !files.is_empty() => Author::Call(rebuilt.call),
            _ => continue,
        };
        let call_seq = by.call().and_then(|id| starts.get(id).copied());
        changes
            .push((call_seq, Change { seen: seen.clone(), moment: (latest_ms, seq), by, files, is_of_check: false }));
    }
    let moment = |seq| (times.get(&seq).copied().unwrap_or_default(), seq);
    let run = |check: Check| Run { seen: seen.clone(), moment: moment(check.seq), check };
    let runs = Vec::from_iter(checks.into_runs().into_iter().map(run));
    let of_checks = Vec::from_iter(runs.iter().filter_map(|run| started_at.get(&run.check.seq).copied()));
    let marked = |(call_seq, change): (Option<u64>, Change)| Change {
        is_of_check: call_seq.is_some_and(|seq| of_checks.contains(&seq)),
        ..change
    };
    Ok((runs, changes.into_iter().map(marked).collect()))
}

impl Run {
    fn words(&self) -> String {
        let outcome = match (self.check.outcome, self.check.exit_code) {
            (Outcome::Passed, _) => "passed".into(),
            (Outcome::Failed, Some(code)) => format!("failed with exit {code}"),
            (Outcome::Failed, None) => "failed".into(),
            (Outcome::TimedOut, _) => "timed out".into(),
            (Outcome::Unknown, _) => "had an unknown outcome".into(),
        };
        format!("{outcome} at {}@{}", self.seen.session.id(), self.check.seq)
    }

    fn is_known(&self) -> bool {
        self.check.outcome != Outcome::Unknown
    }

    fn has_passed(&self) -> bool {
        self.check.outcome == Outcome::Passed
    }

    /// Up to `end`, in the same checkout. What checks wrote counts only if nothing else changed.
    fn changes_after<'a>(&self, end: Moment, changes: &'a [Change]) -> Vec<&'a Change> {
        let is_between = |change: &&Change| self.moment < change.moment && change.moment <= end;
        let mut found = Vec::from_iter(changes.iter().filter(is_between));
        found.retain(|change| change.seen.checkout == self.seen.checkout);
        if found.iter().any(|change| !change.is_of_check) {
            found.retain(|change| !change.is_of_check);
        }
        found
    }
}

/// Of one command, with its latest turn first.
fn story(runs: &[&Run], changes: &[Change]) -> Result<String> {
    let last = runs[runs.len() - 1];
    let command = one_line(&last.check.command, LINE_COLUMNS);
    let mut text = format!("`{command}`: {}; the last {}.", count(runs.len() as u64, "run"), last.words());
    let is_stale = last.changes_after((i64::MAX, u64::MAX), changes).iter().any(|change| !change.is_of_check);
    text += if is_stale { " Files changed afterwards.\n" } else { "\n" };
    let turns = turns(runs);
    match runs.iter().find(|run| run.is_known()) {
        None => text += "- No run has a known outcome. A pipe or a later command hides a check's exit code.\n",
        Some(first) if turns.is_empty() && runs.len() > 1 => {
            text += &format!("- It first {}, and no later run is known to differ.\n", first.words());
        }
        Some(_) => {}
    }
    for (before, after) in turns {
        text += &turn(before, after, changes)?;
    }
    Ok(text)
}

/// Each run that ended otherwise than the one before it, the latest first.
fn turns<'a>(runs: &[&'a Run]) -> Vec<(&'a Run, &'a Run)> {
    let known = Vec::from_iter(runs.iter().copied().filter(|run| run.is_known()));
    let pairs = known.windows(2).rev().map(|pair| (pair[0], pair[1]));
    pairs.filter(|(before, after)| before.has_passed() != after.has_passed()).collect()
}

fn turn(before: &Run, after: &Run, changes: &[Change]) -> Result<String> {
    let (between, verb) =
        (before.changes_after(after.moment, changes), if after.has_passed() { "pass" } else { "fail" });
    let is_unbroken = before.seen.session.id() == after.seen.session.id();
    let verdict = match between.len() {
        0 => "No recorded change lies between, so it may be flaky, or depend on something else.".into(),
        1 if is_unbroken => format!("One recorded change lies between, which most likely made it {verb}:"),
        1 => "One recorded change lies between:".into(),
        many => format!("{many} changes lie between, and no run tells which made it {verb}; `jar bisect` can:"),
    };
    let mut text = format!("- It {}, and then {}. {verdict}\n", before.words(), after.words());
    for change in between.iter().take(MAX_CHANGES_NAMED) {
        text += &change.words()?;
    }
    if let Some(next) = between.get(MAX_CHANGES_NAMED) {
        let more = between.len() - MAX_CHANGES_NAMED;
        text += &format!("  and {more} more, from {}@{} on\n", next.seen.session.id(), next.moment.1);
    }
    if !is_unbroken {
        text += "  What people changed between the sessions is not recorded.\n";
    }
    Ok(text)
}

impl Change {
    fn words(&self) -> Result<String> {
        let session = &self.seen.session;
        let cause = Cause::of(session, self.moment.1, &self.by)?;
        let mut files = Vec::from_iter(self.files.iter().take(MAX_FILES_NAMED).map(jar_describe::change));
        if self.files.len() > MAX_FILES_NAMED {
            files.push(format!("and {} more", self.files.len() - MAX_FILES_NAMED));
        }
        let mut text = format!("  {}\n    changed: {}\n", maker(&cause, session)?, files.join(", "));
        if let Some(prompt) = &cause.prompt {
            text += &format!("    prompt: {}\n", one_line(prompt, LINE_COLUMNS));
        }
        Ok(text)
    }
}
