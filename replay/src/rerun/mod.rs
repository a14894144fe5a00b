//! Runs a session's calls again with the real tools, in a scratch directory.
//! docs/reference/replays.md describes the rules.

mod checks;
mod doubts;
mod exact;
mod onto;
mod passing;
mod script;
mod stage;

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use jar_describe::count;
use jar_session::session::WorkerPart;
use jar_session::{Error, Located, Result};
use script::{Call, Script};
use stage::Stage;

pub use crate::scratch::{Grants, WORKER_ARGUMENT, serve};

/// All of it comes from the person who reruns, and none from the recording.
pub struct Options {
    /// Compare output too.
    pub strict: bool,
    /// Start from a copy of this directory.
    pub onto: Option<PathBuf>,
    /// Today's project, which lends its dependencies and its history.
    pub project: Option<PathBuf>,
    /// Run the tests that the session left passing, and nothing else.
    pub final_checks: bool,
    /// Commands that must succeed at the end.
    pub expect: Vec<String>,
    /// For a command that names none.
    pub timeout: Duration,
    pub grants: Grants,
}

pub enum RerunResult {
    Passed(Tally),
    Failed(Finding),
    /// Nothing was judged, for this reason.
    Skipped(String),
}

#[derive(Default)]
pub struct Tally {
    calls: u64,
    already_applied: u64,
    checks: u64,
    workers: u64,
    /// Reads of files that no snapshot holds.
    left_out: u64,
    /// Calls that cannot be rerun. What they changed is taken from the snapshots.
    pub not_judged: u64,
    /// Why calls that were run are among those.
    doubts: Vec<String>,
    /// Calls that pushed or published.
    withheld: u64,
    /// The commands that ended as recorded only when they were run again.
    flaky: Vec<String>,
}

/// The first thing that went otherwise than recorded.
pub struct Finding {
    headline: String,
    details: String,
    /// The event of its call.
    pub seq: Option<u64>,
}

impl Finding {
    fn at(call: &Call, what: &str, details: String) -> Self {
        let label = jar_describe::call(&call.name, &call.arguments);
        Self { headline: format!("{what} at event {} ({label})", call.seq), details, seq: Some(call.seq) }
    }

    fn within(self, part: &WorkerPart) -> Self {
        Self { headline: format!("{part}: {}", self.headline), ..self }
    }
}

/// The tests of `delegates`, its workers and subagents, are final checks too.
pub fn rerun(located: &Located, delegates: &[WorkerPart], options: &Options) -> Result<RerunResult> {
    let script = Script::read(&located.session, located.seq)?;
    let mut tally = Tally { not_judged: if options.final_checks { 0 } else { script.not_judged }, ..Tally::default() };
    if options.onto.is_none() && !options.final_checks {
        for part in located.session.workers(located.seq)? {
            let part = part?;
            if let Some(finding) = rerun_worker(&part, options, &mut tally)? {
                return Ok(RerunResult::Failed(finding.within(&part)));
            }
        }
    }
    if script.start.is_none() && options.onto.is_none() {
        if let Some(agent) = &script.agent {
            let why = format!("no hook took a snapshot of this session of {agent}; give it files with `--onto DIR`");
            return Ok(RerunResult::Skipped(why));
        }
        let wants_files = options.final_checks || !options.expect.is_empty();
        return without_snapshots(&script, wants_files, &mut tally).map(|()| tally.into_result());
    }
    let read = |part: &WorkerPart| Some((part.clone(), Script::read(&part.session, part.seq).ok()?));
    let others: Vec<_> = delegates.iter().filter_map(read).collect();
    let checks = if options.final_checks { passing::final_checks(&script, &others) } else { Vec::new() };
    if options.final_checks && checks.is_empty() && options.expect.is_empty() {
        let why =
            "the session ends with no test command that is known to have passed; name one with `--expect COMMAND`";
        return Ok(RerunResult::Skipped(why.into()));
    }
    let mut stage = Stage::set(&located.session, &script, options)?;
    let finding = match (options.final_checks, &options.onto) {
        (true, _) => checks::run_recorded(&mut stage, &checks, script.end, &mut tally)?,
        (false, Some(_)) => onto::play(&mut stage, &script, &mut tally)?,
        (false, None) => exact::play(&mut stage, &script, &mut tally)?,
    };
    let finding = match finding {
        None => checks::run_expected(&mut stage, &script.place, &mut tally)?,
        found => found,
    };
    stage.report(&mut tally);
    Ok(finding.map_or_else(|| tally.into_result(), RerunResult::Failed))
}

/// In a scratch copy of its own worktree. Its parent's rerun brings in what was merged.
fn rerun_worker(part: &WorkerPart, options: &Options, tally: &mut Tally) -> Result<Option<Finding>> {
    let script = Script::read(&part.session, part.seq)?;
    tally.workers += 1;
    tally.not_judged += script.not_judged;
    if script.start.is_none() {
        return without_snapshots(&script, false, tally).map(|()| None);
    }
    let mut stage = Stage::set(&part.session, &script, options)?;
    let finding = exact::play(&mut stage, &script, tally)?;
    stage.report(tally);
    Ok(finding)
}

/// A session that changed nothing took no snapshot, and has nothing to get wrong.
fn without_snapshots(script: &Script, wants_files: bool, tally: &mut Tally) -> Result<()> {
    if wants_files || script.calls().any(|call| call.may_write) {
        return Err(no_files("the session has no snapshot"));
    }
    tally.left_out += script.calls().count() as u64;
    Ok(())
}

fn no_files(lack: &str) -> Error {
    let hint = "give it files with `--onto DIR`, or export the session with `--snapshots full`";
    Error::failed(format!("{lack}, so there are no files to start from"), hint)
}

impl Tally {
    fn doubt(&mut self, why: String) {
        self.not_judged += 1;
        self.doubts.push(why);
    }

    /// Of a rerun that found no difference.
    fn into_result(self) -> RerunResult {
        if self.calls + self.already_applied + self.checks > self.withheld {
            RerunResult::Passed(self)
        } else {
            RerunResult::Skipped(self.to_string())
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} rerun", count(self.calls, "call"))?;
        if self.workers > 0 {
            write!(f, ", with those of {}", count(self.workers, "worker"))?;
        }
        if self.already_applied > 0 {
            write!(f, ", {} already applied", count(self.already_applied, "edit"))?;
        }
        if self.checks > 0 {
            write!(f, ", {} passed", count(self.checks, "final check"))?;
        }
        if self.not_judged > 0 {
            write!(f, "; {} not judged", count(self.not_judged, "call"))?;
        }
        if !self.doubts.is_empty() {
            write!(f, " ({})", jar_reducers::plain::printable(&self.doubts.join("; ")))?;
        }
        if self.left_out > 0 {
            let reader = if self.workers > 0 { "their session" } else { "the session" };
            write!(f, "; {} left out, as {reader} changed nothing and has no snapshot", count(self.left_out, "read"))?;
        }
        if self.withheld > 0 {
            write!(f, "; {} would push or publish, which was not repeated", count(self.withheld, "call"))?;
        }
        for label in &self.flaky {
            write!(f, "; flaky: {label} ended as recorded only when it was run again")?;
        }
        Ok(())
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.headline)?;
        self.details.lines().try_for_each(|line| write!(f, "\n  {line}"))
    }
}
