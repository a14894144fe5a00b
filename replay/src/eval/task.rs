//! A session whose checks fail on its starting tree and pass on its last.

use std::collections::BTreeSet;
use std::path::Path;

use jar_events::diff::{Author, Snapshot};
use jar_events::{Bodies, Event, Recorded};
use jar_hash::Hash;
use jar_journal::Objects;
use jar_reducers::limits::MAX_EVAL_PROMPTS;
use jar_reducers::plain::one_line;
use jar_session::changes::Comparison;
use jar_session::session::WorkerPart;
use jar_session::text::shell_quoted;
use jar_session::{Located, Result, Session};
use jar_workspace::{Change, FileState, RelPath};

use super::Options;
use super::candidates::{Candidates, Check};
use super::runners::{inline_tests, passed_tests};
use super::test_files::TestFiles;
use crate::compare::Layered;
use crate::scratch::{Ended, Grants, Plan, Program, Scratch, Start, git_facts, shorten};

const COMMAND_COLUMNS: usize = 80;

pub struct Task {
    /// The address of the session's last event.
    pub address: Hash,
    /// Where the agent started.
    pub cwd: RelPath,
    pub prompts: Vec<String>,
    pub checks: Vec<Check>,
    /// What the recorded agent had and a try lacks.
    pub remarks: Vec<String>,
    pub(super) session: Session,
    pub(super) start: Snapshot,
    pub(super) end: Snapshot,
    /// From the one to the other.
    pub(super) work: Vec<Change>,
    pub(super) tests: TestFiles,
}

pub enum Finding {
    Task(Box<Task>),
    /// With the reason.
    NoTask(String),
}

impl Task {
    /// Runs the session's checks in the sandbox, to see whether it is one. Those of its `delegates` count too.
    pub fn find(
        Located { session, seq, .. }: &Located,
        delegates: &[WorkerPart],
        options: &Options,
    ) -> Result<Finding> {
        let events = session.events(1..=*seq)?;
        let mut task = match Self::read(session, *seq, &events)? {
            Finding::Task(task) => task,
            none => return Ok(none),
        };
        let lists = if options.expect.is_empty() {
            let Candidates { named, others } = Candidates::of(session, &events, delegates, task.root(), &task.cwd)?;
            [named, others]
        } else {
            let given = |command: &String| Check { command: command.clone(), cwd: task.cwd.clone(), passed_tests: 0 };
            [options.expect.iter().map(given).collect(), Vec::new()]
        };
        let mut reasons = Vec::new();
        for candidates in lists {
            task.confirm(candidates, options, &mut reasons)?;
            if !task.checks.is_empty() {
                task.note_outside_changes(&events);
                return Ok(Finding::Task(task));
            }
        }
        if reasons.is_empty() {
            reasons.push("it ran no test, lint or build; name one with `--expect COMMAND`".into());
        }
        Ok(Finding::NoTask(reasons.join("; ")))
    }

    /// Without its checks.
    fn read(session: &Session, seq: u64, events: &[Recorded]) -> Result<Finding> {
        let none = |why: &str| Ok(Finding::NoTask(why.into()));
        let (prompts, has_images) = prompts(session, events)?;
        if prompts.is_empty() {
            return none("it has no prompt");
        }
        if prompts.len() > MAX_EVAL_PROMPTS {
            return none(&format!("it has over {MAX_EVAL_PROMPTS} prompts; end it earlier, with REF@SEQ"));
        }
        let Some(end) = snapshots(events).last() else {
            return match events.iter().any(|recorded| matches!(recorded.event, Event::Imported(_))) {
                true => none("it has no snapshots of its files, which `jar record` and `jar hooks install` take"),
                false => none("it changed no file"),
            };
        };
        let start = snapshots(events).find(|snapshot| snapshot.root == end.root).unwrap_or(end);
        let objects = session.history();
        if [start, end].iter().any(|snapshot| objects.tree(&snapshot.tree.0).is_err()) {
            return none("it lacks its snapshots; export it with `--snapshots full`");
        }
        let mut work = Comparison::new(objects, start.capture(), end.capture()).raw()?;
        work.retain(|change| !change.new.is_some_and(|file| Objects::is_redacted(objects, &file.hash)));
        if work.is_empty() {
            return none("it changed no file");
        }
        let cwd = events.iter().find_map(|recorded| match &recorded.event {
            Event::Environment(environment) => RelPath::within(Path::new(&end.root), Path::new(&environment.cwd)),
            _ => None,
        });
        let remarks = if has_images { vec!["a try gets the prompts without their images".into()] } else { Vec::new() };
        Ok(Finding::Task(Box::new(Self {
            address: objects.address(seq)?,
            cwd: cwd.unwrap_or_default(),
            prompts,
            checks: Vec::new(),
            remarks,
            session: session.clone(),
            start: start.clone(),
            end: end.clone(),
            work,
            tests: TestFiles::default(),
        })))
    }

    /// Keeps the candidates that pass the recorded work and fail a try that does nothing, twice each.
    fn confirm(&mut self, candidates: Vec<Check>, options: &Options, reasons: &mut Vec<String>) -> Result<()> {
        self.checks = candidates;
        let fails = |ended: &Ended| format!("fails on its last tree{}", last_words(ended));
        reasons.extend(self.sift(true, options, fails)?);
        let passing = self.checks.clone();
        self.tests = TestFiles::of(&passing, self.root(), &self.work, false);
        let passes = |_: &Ended| "passes on its starting tree too, with the recorded tests".to_owned();
        reasons.extend(self.sift(false, options, passes)?);
        let lenient = TestFiles::of(&passing, self.root(), &self.work, true);
        if self.checks.is_empty() && !lenient.left_to_the_try.is_empty() {
            (self.checks, self.tests) = (passing, lenient);
            self.sift(false, options, passes)?;
        }
        // Now without the dropped ones before them, which may have left something behind.
        for is_solved in [true, false] {
            reasons.extend(self.sift(is_solved, options, |_| "does not end the same way twice".into())?);
        }
        Ok(())
    }

    /// Drops the checks that misjudge the recorded work, or else no work, and says why.
    fn sift(&mut self, is_solved: bool, options: &Options, why: impl Fn(&Ended) -> String) -> Result<Vec<String>> {
        if self.checks.is_empty() {
            return Ok(Vec::new());
        }
        let mut scratch = self.scratch(options, &options.grants)?;
        let changes = if is_solved { self.work.clone() } else { self.recorded_tests() };
        scratch.bring(self.session.history(), changes)?;
        let mut reasons = Vec::new();
        for mut check in std::mem::take(&mut self.checks) {
            let ended = run(&mut scratch, &check, options)?;
            if is_solved {
                check.passed_tests = passed_tests(&output(&ended));
            }
            if ended.passed() == is_solved {
                self.checks.push(check);
            } else {
                reasons.push(format!("`{}` {}", one_line(&check.command, COMMAND_COLUMNS), why(&ended)));
            }
        }
        Ok(reasons)
    }

    fn note_outside_changes(&mut self, events: &[Recorded]) {
        let outside = snapshots(events).skip(1).filter(|snapshot| snapshot.by == Author::Outside);
        let paths: BTreeSet<_> = outside.flat_map(|snapshot| &snapshot.changes).map(|change| &*change.path).collect();
        let is_given = |path: &&str| path.parse().is_ok_and(|path| self.tests.holds(&path));
        let paths: Vec<_> = paths.into_iter().filter(|path| !is_given(path)).collect();
        if !paths.is_empty() {
            let paths = one_line(&paths.join(", "), COMMAND_COLUMNS);
            self.remarks.push(format!("a try does not get what was changed by hand during the session: {paths}"));
        }
    }

    pub fn root(&self) -> &Path {
        Path::new(&self.end.root)
    }

    /// With the starting tree.
    pub fn scratch(&self, options: &Options, grants: &Grants) -> Result<Scratch> {
        let start = Start::Tree(self.session.history(), self.start.tree.0);
        Scratch::new(&Plan {
            root: self.root(),
            start,
            git: Some(git_facts(self.session.history(), &self.start)),
            project: Some(&options.project),
            grants,
        })
    }

    /// `None` if the files of `tried` pass, or else the first check that fails, with its output.
    ///
    /// Only its changes go to the place where the checks run: not its processes, its home or its ignored files.
    pub fn judge(&self, tried: &mut Scratch, options: &Options) -> Result<Option<String>> {
        let mut changes = tried.changes_from(self.session.history(), self.start.capture())?;
        changes.retain(|change| !self.tests.holds(&change.path));
        let mut scratch = self.scratch(options, &options.grants)?;
        scratch.bring(&Layered(tried.objects(), self.session.history()), changes)?;
        if let Err(error) = scratch.bring(self.session.history(), self.recorded_tests()) {
            return Ok(Some(format!("the recorded tests no longer fit among its files: {error}")));
        }
        for check in &self.checks {
            let ended = run(&mut scratch, check, options)?;
            if let Some(end) = self.fault(check, &ended) {
                let output = shorten(&output(&ended));
                return Ok(Some(format!("`{}` {end}\n{output}", one_line(&check.command, COMMAND_COLUMNS))));
            }
        }
        Ok(None)
    }

    /// Why this run of `check` is no pass.
    fn fault(&self, check: &Check, ended: &Ended) -> Option<String> {
        if !ended.passed() {
            return Some(if ended.timed_out { "timed out" } else { "failed" }.into());
        }
        let (now, then) = (passed_tests(&output(ended)), check.passed_tests);
        if now >= then || (now > 0 && now + self.added_inline_tests() >= then) {
            return None;
        }
        Some(format!("exited with 0, but passed {now} of the {then} tests that the recorded work passes"))
    }

    /// These cannot be put back, so a try need not pass them.
    fn added_inline_tests(&self) -> u64 {
        let tests_in = |file: Option<FileState>| {
            let bytes = file.and_then(|file| Objects::object(self.session.history(), &file.hash).ok());
            bytes.map_or(0, |bytes| inline_tests(&String::from_utf8_lossy(&bytes)))
        };
        let sources = self.work.iter().filter(|change| !self.tests.holds(&change.path));
        sources.map(|change| tests_in(change.new).saturating_sub(tests_in(change.old))).sum()
    }

    fn recorded_tests(&self) -> Vec<Change> {
        self.work.iter().filter(|change| self.tests.holds(&change.path)).cloned().collect()
    }
}

fn run(scratch: &mut Scratch, check: &Check, options: &Options) -> Result<Ended> {
    // Its directory may be the try's to make, and then its lack is a failure like any other.
    let line = scratch.relocate(&check.line());
    options.run(scratch, &Program::shell(&line), options.check_timeout)
}

impl Check {
    /// To be run from the project's top.
    pub fn line(&self) -> String {
        if self.cwd.is_root() {
            return self.command.clone();
        }
        format!("cd ./{} || exit; {}", shell_quoted(&self.cwd.as_path().to_string_lossy()), self.command)
    }
}

fn output(ended: &Ended) -> String {
    format!("{}{}", ended.stdout, ended.stderr)
}

fn last_words(ended: &Ended) -> String {
    let said = ended.stdout.lines().chain(ended.stderr.lines()).rfind(|line| !line.trim().is_empty());
    match said {
        _ if ended.timed_out => " (it timed out)".into(),
        Some(line) => format!(" ({})", one_line(line, 2 * COMMAND_COLUMNS)),
        None => String::new(),
    }
}

fn snapshots(events: &[Recorded]) -> impl Iterator<Item = &Snapshot> {
    events
        .iter()
        .filter_map(|recorded| if let Event::Snapshot(snapshot) = &recorded.event { Some(snapshot) } else { None })
}

/// With whether any had an image.
fn prompts(session: &Session, events: &[Recorded]) -> Result<(Vec<String>, bool)> {
    let (mut prompts, mut has_images) = (Vec::new(), false);
    for Recorded { seq, event, .. } in events {
        match event {
            Event::Prompt(prompt) => {
                has_images |= !prompt.images.is_empty();
                prompts.push((*seq, session.text(prompt.text)?));
            }
            Event::Withdrawn(gone) => prompts.retain(|(seq, _)| *seq != gone.prompt_seq),
            _ => {}
        }
    }
    // Claude Code files the end of a background command as a prompt.
    let is_said = |text: &String| !text.trim().is_empty() && !text.starts_with("<task-notification>");
    Ok((prompts.into_iter().map(|(_, text)| text).filter(is_said).collect(), has_images))
}
