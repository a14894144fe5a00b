//! How far each run of a check can be trusted, given all that a session and those who worked for it did afterwards.

use jar_events::checks::Outcome;
use jar_reducers::state::checks::Check;

use super::{Outline, Standing};

/// An event, and its time.
type Moment = (u64, i64);

/// What bears on the checks, beside their runs.
#[derive(Default)]
pub(super) struct Circumstances {
    /// The last change to a file.
    pub changed_seq: Option<u64>,
    /// The same, without what a subagent's call brought: its own session has those, at their true time.
    pub own_changed_seq: Option<u64>,
    /// What may have changed files with no event to show it: where it ended, and where it began.
    pub unseen: Vec<(u64, u64)>,
    /// The last command among those. Only known where there are other sessions to compare with.
    pub unseen_command_seq: Option<u64>,
    /// The last event that was lost, or cannot be read.
    pub gap_seq: Option<u64>,
    /// How many workers and subagents it started.
    pub delegations: usize,
    /// It is a worker with a copy of the files.
    pub has_own_files: bool,
}

/// A command's last run in one session.
#[derive(Clone, Debug)]
pub struct Run {
    pub check: Check,
    /// The worker or subagent that made it.
    pub(super) by: Option<String>,
    pub(super) time_ms: i64,
    /// Why a pass may not hold for the present files, as in `event 12 may have changed files`.
    pub(super) doubt: Option<String>,
    /// The last change after it, as in `event 12`.
    pub(super) outdated_at: Option<String>,
}

/// What a worker or a subagent adds to its parent's verdict.
#[derive(Clone, Debug)]
pub struct Delegate {
    pub(super) name: String,
    has_own_files: bool,
    cwd: String,
    pub(super) runs: Vec<Run>,
    /// Its last change.
    changed: Option<Moment>,
    /// The last event that may have been one.
    unseen: Option<Moment>,
}

impl Run {
    /// One that files changed after is stale, however it ended.
    pub fn standing(&self) -> Standing {
        match self.check.outcome {
            _ if self.check.files_changed_after => Standing::Stale,
            Outcome::Passed if self.doubt.is_none() => Standing::Passed,
            Outcome::Failed | Outcome::TimedOut => Standing::Failed,
            Outcome::Passed | Outcome::Unknown => Standing::Unknown,
        }
    }

    /// As in `passed at event 80, 2 runs; event 85 may have changed files`.
    pub fn words(&self) -> String {
        match (&self.doubt, self.check.outcome, self.standing()) {
            (Some(doubt), Outcome::Passed, Standing::Unknown) => format!("{}; {doubt}", crate::check(&self.check)),
            _ => crate::check(&self.check),
        }
    }

    /// The clock is all that orders two sessions, so a tie counts against the run.
    fn meet(&mut self, whose: Option<&str>, changed: Option<Moment>, unseen: Option<Moment>) {
        if let Some((seq, time_ms)) = changed
            && time_ms >= self.time_ms
        {
            self.check.files_changed_after = true;
            self.outdated_at = Some(event(seq, whose));
        }
        if let Some((seq, time_ms)) = unseen
            && time_ms >= self.time_ms
        {
            self.doubt.get_or_insert_with(|| format!("{} may have changed files", event(seq, whose)));
        }
    }
}

/// As in `event 12`, or `event 12 of worker w1`.
pub(super) fn event(seq: u64, whose: Option<&str>) -> String {
    whose.map_or_else(|| format!("event {seq}"), |name| format!("event {seq} of {name}"))
}

impl Delegate {
    /// Another directory is taken for a worktree.
    pub(super) fn shares_files_with(&self, parent: &Outline) -> bool {
        !self.has_own_files && (self.cwd == parent.cwd || self.cwd.is_empty() || parent.cwd.is_empty())
    }
}

impl Outline {
    /// For the session of a worker or a subagent, which ends as [`Self::into_delegate`].
    pub fn for_delegate() -> Self {
        Self { is_of_delegate: true, ..Self::default() }
    }

    /// `name` is as in `worker w1`, and holds no text of the session.
    pub fn into_delegate(self, name: String) -> Delegate {
        let (changed, unseen) = self.last_changes();
        let (runs, has_own_files) = (self.own_runs(Some(&name)), self.circumstances.has_own_files);
        Delegate { name, has_own_files, cwd: self.cwd, runs, changed, unseen }
    }

    /// Each of its own commands' last run, in the order of those runs.
    pub fn runs(&self, delegates: &[Delegate]) -> Vec<Run> {
        let mut runs = self.own_runs(None);
        for run in &mut runs {
            self.meet_others(run, delegates);
        }
        runs
    }

    /// Each command's last run on the session's files, whoever made it, in the order of those runs.
    pub(super) fn shared_runs(&self, delegates: &[Delegate]) -> Vec<Run> {
        let (mut runs, (changed, unseen)) = (self.runs(delegates), self.last_changes());
        for delegate in delegates.iter().filter(|delegate| delegate.shares_files_with(self)) {
            for mut run in delegate.runs.iter().cloned() {
                run.meet(None, changed, unseen);
                self.meet_others(&mut run, delegates);
                let is_same = |other: &Run| other.check.command == run.check.command;
                if !runs.iter().any(|other| is_same(other) && other.time_ms >= run.time_ms) {
                    runs.retain(|other| !is_same(other));
                    runs.insert(runs.partition_point(|other| other.time_ms <= run.time_ms), run);
                }
            }
        }
        runs
    }

    fn meet_others(&self, run: &mut Run, delegates: &[Delegate]) {
        for other in delegates.iter().filter(|other| other.shares_files_with(self)) {
            if run.by.as_ref() != Some(&other.name) {
                run.meet(Some(&other.name), other.changed, other.unseen);
            }
        }
    }

    fn own_runs(&self, by: Option<&str>) -> Vec<Run> {
        let Circumstances { changed_seq, unseen, gap_seq, .. } = &self.circumstances;
        let run = |check: Check| {
            let doubt = match (*gap_seq, unseen.iter().find(|(ended_seq, _)| *ended_seq > check.seq)) {
                (Some(gap_seq), _) if gap_seq > check.seq => {
                    Some(format!("the record is damaged at {}", event(gap_seq, by)))
                }
                (_, Some(&(ended_seq, began_seq))) => {
                    // Parallel calls are all recorded before the first result.
                    let doubted_seq = if began_seq > check.seq { began_seq } else { ended_seq };
                    Some(format!("{} may have changed files", event(doubted_seq, by)))
                }
                (_, None) => None,
            };
            let outdated_at = if check.files_changed_after {
                changed_seq.map(|seq| event(self.cause_of(seq, check.seq), by))
            } else {
                None
            };
            Run { by: by.map(String::from), time_ms: self.time_ms(check.seq), doubt, outdated_at, check }
        };
        self.checks().into_iter().map(run).collect()
    }

    /// The row that a reader knows a change by: its call, or that call's result, whichever first follows `after_seq`.
    fn cause_of(&self, change_seq: u64, after_seq: u64) -> u64 {
        let Some(call) = self.call_of(change_seq) else { return change_seq };
        [Some(call.seq), call.result_seq].into_iter().flatten().find(|seq| *seq > after_seq).unwrap_or(change_seq)
    }

    fn time_ms(&self, seq: u64) -> i64 {
        self.times_ms.get(seq.saturating_sub(1) as usize).copied().unwrap_or_default()
    }

    fn last_changes(&self) -> (Option<Moment>, Option<Moment>) {
        let Circumstances { own_changed_seq, unseen_command_seq, gap_seq, .. } = self.circumstances;
        let moment = |seq| (seq, self.time_ms(seq));
        let changed = own_changed_seq.map(|seq| (self.cause_of(seq, 0), self.time_ms(seq)));
        (changed, unseen_command_seq.max(gap_seq).map(moment))
    }
}
