//! `jar eval`

mod arm;
mod attempt;
pub(super) mod judging;
mod ledger;
mod report;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use arm::Arm;
use attempt::Bench;
use jar_describe::{count, figures};
use jar_events::eval::{Entry, Slot, Verdict};
use jar_events::usage::NanoUsd;
use jar_reducers::limits::MAX_EVAL_RUNS;
use jar_replay::eval::{self, Finding, Task};
use jar_runtime::models::gateway::Budget;
use ledger::Ledger;
use report::Report;

use super::replay::{suite, warn_of_torn_tail};
use super::run::{dollars, duration};
use crate::progress::Progress;
use crate::{Context, Exit, Failure, Outcome, Output, launch};

const MAX_JOBS: u64 = 64;

const EXAMPLES: &str = "\
A session is a task if a check fails on its starting tree and passes on its last. Each try gets that tree and the
prompts, in a sandbox. An evaluation that is cut short goes on when the same command is run again.

Examples:
  jar eval 1 --runs 5                                    the newest session, on the default model
  jar eval fixtures/ --with jar --with pi --max-cost 10  two agents on the same model
  jar eval fixtures/ --instructions recorded --instructions .  the recorded AGENTS.md against today's";

/// Try recorded tasks afresh, to compare models, agents and instruction files
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Sessions, bundles, or directories of bundles
    #[arg(value_name = "REF", required = true)]
    references: Vec<String>,
    /// jar, claude, codex, pi or opencode, on MODEL or else --model; may be repeated [default: jar]
    #[arg(long, value_name = "AGENT[=MODEL]")]
    with: Vec<String>,
    /// Use this directory's instruction files, or with `recorded` the task's own; may be repeated
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    instructions: Vec<PathBuf>,
    /// Tries of each task by each arm
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..=MAX_EVAL_RUNS))]
    runs: u64,
    /// Stop once all the tries together have cost this many US dollars
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_cost: Option<NanoUsd>,
    /// End a try after this many model responses
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_turns: Option<u64>,
    /// End a try after this long: seconds, or a number with ms, s, m or h
    #[arg(long, value_name = "TIME", default_value = "30m", value_parser = duration)]
    timeout: Duration,
    /// Tries at a time
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..=MAX_JOBS))]
    jobs: u64,
    /// Take only the Kth of N equal parts of the sessions, counted from 1
    #[arg(long, value_name = "K/N", value_parser = suite::shard)]
    shard: Option<(usize, usize)>,
    /// Begin again, though the same evaluation was cut short
    #[arg(long)]
    fresh: bool,
    /// Also write the tries as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    judging: judging::Args,
}

struct Subject {
    label: String,
    finding: Outcome<Finding>,
}

impl Subject {
    fn task(&self) -> Option<&Task> {
        if let Ok(Finding::Task(task)) = &self.finding { Some(task) } else { None }
    }
}

pub(super) fn run(context: &Context, args: Args) -> Outcome {
    let (host, output) = (launch::host(context, &context.cwd)?, context.output);
    let (arms, options) = (Arm::all(context, &host, &args)?, args.judging.options(context)?);
    let subjects = find_tasks(context, &args, &options)?;
    let ledger = Ledger::open(&host.store, &subjects, &arms, &args, &context.overrides)?;
    let budget = Arc::new(Budget::new(args.max_cost, ledger.spent()));
    let bench = Bench { host: &host, args: &args, options: &options, overrides: &context.overrides, budget };
    let all = slots(&subjects, &arms, args.runs);
    let open: Vec<_> = all.iter().copied().filter(|slot| !ledger.is_judged(*slot)).collect();
    if open.len() < all.len() {
        output.note(format!(
            "going on after {} of {} tries; `--fresh` begins again",
            all.len() - open.len(),
            all.len()
        ));
    }
    try_all(output, &bench, &subjects, &arms, &open, &ledger)?;
    let report = Report { subjects: &subjects, arms: &arms, entries: ledger.entries(&all) };
    report.print(output, args.json)?;
    if let Some(path) = &args.junit {
        report.write_junit(path, &all)?;
    }
    let left = all.iter().filter(|slot| !ledger.is_judged(**slot)).count();
    if left > 0 {
        return Err(unfinished(&bench, left, all.len()));
    }
    ledger.remove();
    let unreadable = subjects.iter().filter_map(|subject| Some(subject.finding.as_ref().err()?.exit));
    match unreadable.max_by_key(|exit| *exit as u8) {
        Some(exit) => Ok(exit),
        None if all.is_empty() => Err(Failure::failed("no session is a task, so nothing was tried")
            .hint("a task has a check that fails on its starting tree and passes on its last")),
        None => Ok(Exit::Done),
    }
}

fn find_tasks(context: &Context, args: &Args, options: &eval::Options) -> Outcome<Vec<Subject>> {
    let (library, output) = (context.library()?, context.output);
    let chosen = suite::choose(&library, &args.references, args.shard.unwrap_or((1, 1)))?;
    let (progress, mut subjects) = (Progress::start("confirming the checks").of(chosen.len()), Vec::new());
    for found in &chosen {
        let point = found.seq.map(|seq| format!("@{seq}")).unwrap_or_default();
        let label = suite::label(&context.cwd, found) + &point;
        let located = library.open(found).inspect(|located| warn_of_torn_tail(output, located));
        let finding = located
            .and_then(|located| {
                Task::find(&located, &jar_replay::Subagents::with_workers(&library, &located)?, options)
            })
            .map_err(Failure::from);
        if options.is_interrupted() {
            return Err(Failure::failed("interrupted").hint("run the same command again to go on"));
        }
        match &finding {
            Ok(Finding::Task(task)) => judging::introduce(output, &label, task),
            Ok(Finding::NoTask(why)) => output.note(format!("{label} is no task: {why}")),
            Err(failure) => {
                output.note(format!("{label} could not be examined"));
                output.failure(failure);
            }
        }
        subjects.push(Subject { label, finding });
        progress.advance();
    }
    Ok(subjects)
}

/// Round by round, so that an evaluation that is cut short has treated its arms alike.
fn slots(subjects: &[Subject], arms: &[Arm], runs: u64) -> Vec<Slot> {
    let mut slots = Vec::new();
    for run in 1..=runs {
        for subject in (0..subjects.len()).filter(|index| subjects[*index].task().is_some()) {
            slots.extend((0..arms.len()).map(|arm| Slot { subject, arm, run }));
        }
    }
    slots
}

fn try_all(
    output: Output,
    bench: &Bench<'_>,
    subjects: &[Subject],
    arms: &[Arm],
    slots: &[Slot],
    ledger: &Ledger,
) -> Outcome<()> {
    let (next, progress) = (AtomicUsize::new(0), Progress::start("trying").of(slots.len()));
    let work = || {
        while !bench.options.is_interrupted()
            && !bench.budget.is_spent()
            && let Some(&slot) = slots.get(next.fetch_add(1, Ordering::SeqCst))
            && let Some(task) = subjects[slot.subject].task()
        {
            let arm = &arms[slot.arm];
            let name = format!("{}, {arm}, run {}", subjects[slot.subject].label, slot.run);
            progress.amend(&name);
            let entry = bench.attempt(output, task, arm, slot, &name);
            ledger.add(entry.clone())?;
            output.note(format!("{name}: {}", summary(&entry)));
            progress.advance();
        }
        Ok(())
    };
    thread::scope(|scope| {
        let others: Vec<_> = (1..bench.args.jobs).map(|_| scope.spawn(work)).collect();
        let own: Outcome<()> = work();
        others.into_iter().try_for_each(|other| other.join().expect("a try does not panic")).and(own)
    })
}

fn summary(Entry { verdict, steps, duration_ms, totals, session, .. }: &Entry) -> String {
    let session = session.map(|id| format!(", session {id}")).unwrap_or_default();
    let (steps, time) = (count(*steps, "step"), figures::duration(*duration_ms));
    format!("{} ({steps}, {time}, cost {}{session})", headline(verdict), figures::cost(totals))
}

fn headline(verdict: &Verdict) -> String {
    match verdict {
        Verdict::Passed => "passed".into(),
        Verdict::Failed(why) => format!("failed: {}", why.lines().next().unwrap_or_default()),
        Verdict::NotJudged(why) => format!("not judged: {why}"),
    }
}

fn unfinished(bench: &Bench<'_>, left: usize, total: usize) -> Failure {
    let lack = format!("{left} of {total} tries are not judged");
    if bench.budget.is_spent() {
        let spent = figures::dollars(bench.budget.spent());
        return Failure::failed(format!("the cost cap is reached at {spent}, and {lack}"))
            .hint("run it again with a higher `--max-cost` to go on");
    }
    let cause = if bench.options.is_interrupted() { format!("interrupted: {lack}") } else { lack };
    Failure::failed(cause).hint("run the same command again to go on with those")
}
