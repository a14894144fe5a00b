//! One try: an agent in the sandbox, recorded into a store of its own there, which is taken in afterwards.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jar_describe::figures;
use jar_events::eval::{Entry, Slot, Verdict};
use jar_interop::headless::Run;
use jar_journal::{SessionId, Snapshots, Store, write_bundle_over};
use jar_reducers::plain::one_line;
use jar_replay::eval::{Options, TRIES_PROJECT, Task};
use jar_replay::scratch::{Ended, Program, Scratch, installation};
use jar_runtime::Host;
use jar_runtime::live::add_note;
use jar_runtime::models::gateway::{Budget, Gateway, Lack};
use jar_session::Session;

use super::arm::Arm;
use super::{Args, headline};
use crate::context::scratch_directory;
use crate::{Failure, Outcome, Output};

/// Below the scratch home.
const JAR_HOME: &str = ".jar";
const KEY_VARIABLE: &str = "JAR_EVAL_API_KEY";
/// The sandbox is the only bound, and nobody is there to answer a card.
const UNATTENDED: [&str; 2] = ["permissions.mode=full", "consult.confirm_publish=false"];
const IMPORT_TIMEOUT: Duration = Duration::from_secs(60);
const COMPLAINT_COLUMNS: usize = 300;

pub(super) struct Bench<'a> {
    pub host: &'a Host,
    pub args: &'a Args,
    pub options: &'a Options,
    /// Each `--set`.
    pub overrides: &'a [String],
    pub budget: Arc<Budget>,
}

struct Attempt<'a> {
    bench: &'a Bench<'a>,
    task: &'a Task,
    arm: &'a Arm,
    jar: &'a Path,
    scratch: Scratch,
}

impl Bench<'_> {
    /// Whatever goes wrong costs only this try its verdict.
    pub(super) fn attempt(&self, output: Output, task: &Task, arm: &Arm, slot: Slot, name: &str) -> Entry {
        let mut entry = Entry::new(slot);
        if let Err(failure) = self.fill(output, task, arm, &mut entry) {
            let why = if self.options.is_interrupted() { "interrupted".into() } else { failure.in_one_line() };
            entry.verdict = Verdict::NotJudged(why);
        }
        if let Some(id) = entry.session {
            let text = format!("A try of {name}: {}", headline(&entry.verdict));
            let head = Session::open(&self.host.store, id).map(|session| session.head_seq());
            if let Err(error) = head.and_then(|seq| add_note(self.host, id, seq, &text)) {
                output.warn(format!("session {id} lacks the note with its verdict: {error}"));
            }
        }
        entry
    }

    fn fill(&self, output: Output, task: &Task, arm: &Arm, entry: &mut Entry) -> Outcome<()> {
        let cannot_start = |error| Failure::failed(format!("cannot start the try: {error}"));
        let jar = std::env::current_exe().map_err(cannot_start)?;
        let mut grants = self.options.grants.clone();
        grants.readable.extend(installation(&jar).into_iter().chain(arm.installation.iter().cloned()));
        let mut scratch = task.scratch(self.options, &grants)?;
        if let Some((_, instructions)) = &arm.instructions {
            instructions.put_in(&mut scratch, task)?;
        }
        let gateway = Gateway::open(scratch.listen()?, arm.upstream.clone(), self.budget.clone(), self.args.max_turns);
        let (gateway, started) = (gateway.map_err(cannot_start)?, Instant::now());
        let mut attempt = Attempt { bench: self, task, arm, jar: &jar, scratch };
        let ended = attempt.prompt(&gateway, started);
        let meter = gateway.close();
        (entry.duration_ms, entry.steps, entry.totals) =
            (started.elapsed().as_millis() as u64, meter.steps, meter.totals);
        let has_ended_well = ended.as_ref().is_ok_and(Ended::passed);
        match attempt.keep(has_ended_well) {
            Ok(session) => entry.session = session,
            Err(failure) => output.warn(format!("a try's session was not kept: {}", failure.cause)),
        }
        let ended = ended?;
        let cut = match meter.lack {
            Some(Lack::OverBudget) => return Err(Failure::failed("it was stopped at the cost cap")),
            Some(Lack::Outage(why)) => return Err(Failure::failed(why)),
            Some(Lack::Rejected(why)) if meter.steps == 0 => return Err(Failure::failed(why)),
            _ if meter.steps == 0 => return Err(silence(arm, &ended)),
            _ if ended.timed_out => format!("it was stopped after {}, and ", figures::duration(entry.duration_ms)),
            Some(Lack::OutOfSteps) => "it was stopped at `--max-turns`, and ".into(),
            Some(Lack::Rejected(why)) => format!("its last request was refused ({why}), and "),
            None => String::new(),
        };
        let fault = task.judge(&mut attempt.scratch, self.options)?;
        // A signal from the terminal reaches the checks too.
        if self.options.is_interrupted() {
            return Err(Failure::failed("interrupted"));
        }
        entry.verdict = fault.map_or(Verdict::Passed, |fault| Verdict::Failed(cut + &fault));
        Ok(())
    }
}

fn silence(arm: &Arm, ended: &Ended) -> Failure {
    let said = if ended.stderr.trim().is_empty() { &ended.stdout } else { &ended.stderr };
    let last_lines: Vec<_> =
        said.lines().rev().filter(|line| !line.starts_with("hint: recorded as ")).take(3).collect();
    let words = one_line(&last_lines.into_iter().rev().collect::<Vec<_>>().join(" "), COMPLAINT_COLUMNS);
    let end = if ended.timed_out { "timed out" } else { "ended" };
    Failure::failed(format!("{} {end} before the model's first response. {words}", arm.agent()).trim_end())
}

impl Attempt<'_> {
    /// Gives each prompt when the one before has been answered. Returns the end of the last that was given.
    fn prompt(&mut self, gateway: &Gateway, started: Instant) -> Outcome<Ended> {
        let mut index = 0;
        loop {
            let program = self.program(gateway, &self.task.prompts[index], index > 0)?;
            let left = self.bench.args.timeout.saturating_sub(started.elapsed());
            let ended = self.bench.options.run(&mut self.scratch, &program, left)?;
            let meter = gateway.meter();
            index += 1;
            if index == self.task.prompts.len() || ended.timed_out || meter.steps == 0 || meter.lack.is_some() {
                return Ok(ended);
            }
        }
    }

    fn program(&mut self, gateway: &Gateway, prompt: &str, goes_on: bool) -> Outcome<Program> {
        let (prompt, route) = (self.scratch.relocate(prompt), &self.arm.upstream.route);
        let Some(other) = self.arm.other else {
            // The user's providers stay outside: their addresses and headers may hold credentials.
            let chosen = self.bench.overrides.iter().filter(|typed| !typed.trim_start().starts_with("providers."));
            let settings = UNATTENDED.map(String::from).into_iter().chain(chosen.cloned());
            let mut arguments: Vec<_> = ["run", "-", "--model", &route.to_string()].map(String::from).into();
            for setting in settings.chain(self.arm.upstream.settings(&gateway.origin, KEY_VARIABLE)) {
                arguments.extend(["--set".into(), setting]);
            }
            if goes_on {
                arguments.extend(["--resume".into(), "1".into()]);
            }
            return Ok(self.jar(arguments, vec![(KEY_VARIABLE.into(), gateway.pass().into())], prompt));
        };
        let launch = other.launch(&Run {
            url: &format!("{}/v1", gateway.origin),
            key: gateway.pass(),
            model: &route.model.name,
            dialect: route.model.dialect,
            window_tokens: Some(route.facts.window_tokens),
            root: &self.scratch.seen_root(),
            prompt: &prompt,
            goes_on,
        });
        for (path, text) in &launch.files {
            self.scratch.put_home(&path.to_string_lossy(), text.as_bytes())?;
        }
        let recorded = ["record", "--", self.arm.agent()].map(String::from).into_iter().chain(launch.arguments);
        Ok(self.jar(recorded.collect(), launch.variables, launch.input))
    }

    fn jar(&self, arguments: Vec<String>, variables: Vec<(String, String)>, input: String) -> Program {
        let home = (OsString::from("JAR_HOME"), self.scratch.seen_home().join(JAR_HOME).into());
        let has_cwd = self.scratch.project_dir().join(self.task.cwd.as_path()).is_dir();
        Program {
            words: [self.jar.into()].into_iter().chain(arguments.into_iter().map(OsString::from)).collect(),
            cwd: if has_cwd { self.task.cwd.as_path().into() } else { Default::default() },
            env: variables.into_iter().map(|(name, value)| (name.into(), value.into())).chain([home]).collect(),
            input: input.into_bytes(),
        }
    }

    /// The try's commands could write to its store, so it comes in as a stranger's bundle does.
    fn keep(&mut self, has_ended_well: bool) -> Outcome<Option<SessionId>> {
        if let Some(other) = self.arm.other
            && !has_ended_well
            && !self.bench.options.is_interrupted()
        {
            // `jar record` may have been stopped before it read the agent's own file.
            let files = self.scratch.seen_home().join(other.store()).display().to_string();
            let import = self.jar(vec!["import".into(), files], Vec::new(), String::new());
            self.scratch.run(&import, IMPORT_TIMEOUT)?;
        }
        let directory = scratch_directory()?;
        let (copy, bundle) = (directory.path().join("store"), directory.path().join("try.replay"));
        self.scratch.take_home(JAR_HOME, &copy)?;
        let (theirs, ours) = (Store::open(&copy), &self.bench.host.store);
        let take = |id| {
            let session = Session::open(&theirs, id)?;
            let workers: Vec<_> = session.workers(session.head_seq())?.into_iter().flatten().collect();
            let parts: Vec<_> = workers.iter().map(|part| (part.session.history(), part.seq)).collect();
            write_bundle_over(session.history(), session.head_seq(), Snapshots::Full, None, &parts, &bundle)?;
            Outcome::Ok(ours.import_bundle(&bundle, TRIES_PROJECT, self.task.root())?)
        };
        let rows = theirs.catalog()?.collect::<Result<Vec<_>, _>>()?;
        let Some(main) = rows.iter().filter(|row| row.owner.is_none()).max_by_key(|row| row.events) else {
            return Ok(None);
        };
        let id = take(main.id)?;
        // Another agent's subagents are sessions that no event names.
        for subagent in rows.iter().filter(|row| row.owner.is_some() && row.source.is_some()) {
            ours.update_marks(take(subagent.id)?, |marks| marks.owner = Some(id))?;
        }
        Ok(Some(id))
    }
}
