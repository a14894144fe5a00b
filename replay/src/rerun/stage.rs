//! Runs recorded calls in a scratch project, and sees what they change.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jar_events::Event;
use jar_events::diff::{Capture, Snapshot};
use jar_events::tools::Status;
use jar_hash::Hash;
use jar_journal::Objects;
use jar_reducers::limits::MAX_CHECK_RUNS;
use jar_reducers::state::checks::may_be_a_check;
use jar_session::{Result, Session};
use jar_workspace::{Change, DiffOptions, FileState, RelPath, Unseen, diff_trees, lookup};
use serde_json::{Value, json};

use super::exact::recorded_changes;
use super::script::{Call, Place, Script, Service};
use super::{Options, Tally, no_files};
use crate::compare::Layered;
use crate::scratch::{Ending, Order, Plan, Program, Request, Scratch, Start, before_publishing, git_facts, publishes};

pub(super) struct Stage<'a> {
    pub session: &'a Session,
    pub options: &'a Options,
    pub scratch: Scratch,
    withheld: u64,
    flaky: Vec<String>,
    git: Option<Snapshot>,
}

/// What a call did this time.
pub(super) struct Played {
    pub ending: Ending,
    pub touched: Vec<RelPath>,
    /// The files afterwards, if it could write.
    pub tree: Option<Hash>,
}

impl<'a> Stage<'a> {
    pub(super) fn set(session: &'a Session, script: &Script, options: &'a Options) -> Result<Self> {
        let objects = session.history();
        let last = if options.final_checks { last_snapshot(session, script)? } else { None };
        let git = last.as_ref().or(script.start.as_ref());
        let capture = script.end.filter(|_| options.final_checks).or(script.start.as_ref().map(Snapshot::capture));
        let start = match (&options.onto, capture) {
            (Some(source), _) => Start::Copy(source),
            (None, Some(capture)) if objects.tree(&capture.tree.0).is_ok() => Start::Tree(objects, capture.tree.0),
            _ => return Err(no_files("the recording lacks its snapshots")),
        };
        let is_from_start = options.onto.is_none() && !options.final_checks;
        let had = match capture {
            Some(capture) if is_from_start => Unseen::load(objects, capture.unseen.map(|blob| blob.hash)).ok(),
            _ => None,
        };
        let root = &script.calls().next().map_or(&script.place, |call| &call.place).root;
        let facts = git.map(|snapshot| git_facts(objects, snapshot));
        let plan = Plan { root, start, git: facts, project: options.project.as_deref(), grants: &options.grants };
        let scratch = Scratch::lending(&plan, had.as_ref())?;
        if let Some(first) = script.start.as_ref().filter(|_| options.onto.is_some() && !options.final_checks) {
            scratch.uncommit(first, script.calls().flat_map(Call::touched))?;
        }
        Ok(Self { session, options, scratch, withheld: 0, flaky: Vec::new(), git: git.cloned() })
    }

    /// Adds what only the stage knows.
    pub(super) fn report(self, tally: &mut Tally) {
        tally.withheld += self.withheld;
        tally.flaky.extend(self.flaky);
    }

    fn run(
        &mut self,
        name: &str,
        arguments: &str,
        place: &Place,
        may_write: bool,
        timeout: Duration,
    ) -> Result<Ending> {
        let (arguments, cwd) = self.as_seen(arguments, place)?;
        self.scratch.ask(&Request::Run { name: name.into(), arguments, cwd, may_write, timeout })
    }

    /// A call's arguments and directory, for where the tools find the project.
    fn as_seen(&mut self, arguments: &str, place: &Place) -> Result<(String, PathBuf)> {
        self.scratch.show_at(&place.root)?;
        let root = self.scratch.seen_root();
        let cwd = root.join(place.cwd.strip_prefix(&place.root).unwrap_or(Path::new(""))).components().collect();
        Ok((if root == place.root { arguments.into() } else { self.relocate(arguments) }, cwd))
    }

    /// Without a sandbox, only rewriting keeps a call away from the original directory.
    fn relocate(&self, arguments: &str) -> String {
        let Ok(Value::Object(mut fields)) = serde_json::from_str(arguments) else { return arguments.into() };
        for name in ["path", "file_path", "command"] {
            if let Some(Value::String(text)) = fields.get_mut(name) {
                *text = self.scratch.relocate(text);
            }
        }
        Value::Object(fields).to_string()
    }

    /// A service that fails shows in the calls that need it.
    pub(super) fn direct(&mut self, Service { id, order, place }: &Service) -> Result<()> {
        let order = match order {
            Order::Start { arguments, may_write, .. } => {
                let (arguments, cwd) = self.as_seen(arguments, place)?;
                Order::Start { arguments, cwd, may_write: *may_write }
            }
            Order::Await(limit) => Order::Await(self.options.timeout.min(*limit)),
            Order::Stop => Order::Stop,
        };
        self.scratch.ask(&Request::Service(*id, order)).map(drop)
    }

    pub(super) fn shell(&mut self, command: &str, place: &Place) -> Result<Ending> {
        self.run("bash", &json!({"command": command}).to_string(), place, true, self.options.timeout)
    }

    /// Whether the last of `commands` succeeds on these recorded files, in a scratch project of its own. `None` unless
    /// the files are at hand and others than those in use, which takes `--onto`.
    pub(super) fn passes_on(&self, recorded: Option<Capture>, commands: &[(&str, &Place)]) -> Result<Option<bool>> {
        let Some(((command, place), before)) = commands.split_last() else { return Ok(None) };
        let (session, options, objects) = (self.session, self.options, self.session.history());
        let tree = match recorded {
            Some(capture) if options.onto.is_some() && objects.tree(&capture.tree.0).is_ok() => capture.tree.0,
            _ => return Ok(None),
        };
        let scratch = Scratch::new(&Plan {
            root: &place.root,
            start: Start::Tree(objects, tree),
            git: self.git.as_ref().map(|snapshot| git_facts(objects, snapshot)),
            project: options.project.as_deref(),
            grants: &options.grants,
        })?;
        let mut then = Self { session, options, scratch, withheld: 0, flaky: Vec::new(), git: None };
        for (command, place) in before {
            then.shell(command, place)?;
        }
        Ok(Some(then.shell(command, place)?.status == Status::Ok))
    }

    /// Tells a flaky check from a regression. `attempt` gives what is wrong, or nothing, and so does this.
    pub(super) fn confirm(
        &mut self,
        label: &str,
        mut attempt: impl FnMut(&mut Self) -> Result<String>,
    ) -> Result<String> {
        let first = attempt(self)?;
        if first.is_empty() {
            return Ok(first);
        }
        for _ in 1..MAX_CHECK_RUNS {
            if attempt(self)?.is_empty() {
                self.flaky.push(format!("`{}`", label.trim_matches('`')));
                return Ok(String::new());
            }
        }
        Ok(format!("{}\nit did so in {MAX_CHECK_RUNS} runs of {MAX_CHECK_RUNS}\n", first.trim_end()))
    }

    /// [`Self::play`], and again if a command that can be repeated ends otherwise than recorded.
    pub(super) fn play_patiently(&mut self, call: &Call) -> Result<Played> {
        let first = self.play(call)?;
        let Some(command) = call.command().filter(|command| !publishes(command)) else { return Ok(first) };
        let only_looked = call.ending.status == Status::Ok && first.touched.is_empty() && call.touched().is_empty();
        let can_repeat = first.ending.status != Status::TimedOut && (only_looked || may_be_a_check(command));
        if call.told.admits(&call.ending, &first.ending) || !can_repeat {
            return Ok(first);
        }
        for _ in 1..MAX_CHECK_RUNS {
            let mut again = self.play(call)?;
            if call.told.admits(&call.ending, &again.ending) {
                self.flaky.push(format!("`{command}` at event {}", call.seq));
                again.touched.extend(first.touched);
                return Ok(again);
            }
        }
        Ok(first)
    }

    pub(super) fn play(&mut self, call: &Call) -> Result<Played> {
        self.play_with(call, &call.arguments)
    }

    pub(super) fn play_with(&mut self, call: &Call, arguments: &str) -> Result<Played> {
        if let Some(line) = call.command().filter(|line| publishes(line)) {
            return self.play_up_to_publishing(call, line);
        }
        let timeout = match call.ending.status {
            Status::TimedOut => self.options.timeout.min(Duration::from_millis(call.duration_ms)),
            _ => self.options.timeout,
        };
        let before = call.may_write.then(|| self.scratch.snapshot_with(call.touched())).transpose()?;
        let ending = self.run(&call.name, arguments, &call.place, call.may_write, timeout)?;
        let Some(before) = before else { return Ok(Played { ending, touched: Vec::new(), tree: None }) };
        let (after, packs) = (self.scratch.snapshot()?, self.scratch.objects());
        let options = DiffOptions {
            unseen_before: Unseen::load(packs, before.unseen)?,
            unseen_after: Unseen::load(packs, after.unseen)?,
            skip_line_counts: true,
            ..DiffOptions::default()
        };
        // What the recording did not look at cannot be compared.
        let unrecorded = call.files.as_ref().map(|files| self.unseen(files.to)).unwrap_or_default();
        let is_comparable = |change: &Change| {
            call.touched().contains(&change.path) || !(change.revealed || unrecorded.covers(&change.path))
        };
        let changes = diff_trees(packs, Some(before.tree), after.tree, &options)?;
        let touched = changes.into_iter().filter(is_comparable).map(|change| change.path);
        let touched = touched.filter(|path| self.scratch.is_compared(path)).collect();
        Ok(Played { ending, touched, tree: Some(after.tree) })
    }

    /// What precedes the push is run, since later calls may need its commit. The rest is taken from the recording.
    fn play_up_to_publishing(&mut self, call: &Call, line: &str) -> Result<Played> {
        self.withheld += 1;
        let mut ending = call.ending.clone();
        if let Some((start, must_succeed)) = before_publishing(line)
            && self.is_whole(start)?
        {
            let now = self.shell(start, &call.place)?;
            if must_succeed && ending.status == Status::Ok && now.status != Status::Ok {
                ending = now;
            }
        }
        if let Some(files) = call.files.as_ref().filter(|_| self.options.onto.is_none()) {
            self.bring(recorded_changes(self, files)?)?;
        }
        Ok(Played { ending, touched: call.touched().into(), tree: None })
    }

    /// Whether the shell can parse it.
    fn is_whole(&mut self, line: &str) -> Result<bool> {
        let mut parsing = Program::shell(line);
        parsing.words.insert(1, "-n".into());
        Ok(self.scratch.run(&parsing, self.options.timeout)?.passed())
    }

    /// The scratch files at `paths`.
    pub(super) fn files(&mut self, paths: &[RelPath]) -> Result<Vec<Option<FileState>>> {
        let tree = self.scratch.snapshot_with(paths)?.tree;
        paths.iter().map(|path| Ok(lookup(self.scratch.objects(), tree, path)?)).collect()
    }

    /// A bundle without snapshots lacks this list.
    fn unseen(&self, capture: Capture) -> Unseen {
        Unseen::load(self.session.history(), capture.unseen.map(|blob| blob.hash)).unwrap_or_default()
    }

    /// Those of the rerun and those of the recording.
    pub(super) fn objects(&self) -> Layered<'_> {
        Layered(self.scratch.objects(), self.session.history())
    }

    /// Makes recorded changes to the scratch files.
    pub(super) fn bring(&mut self, changes: Vec<Change>) -> Result<()> {
        self.scratch.bring(self.session.history(), changes)
    }
}

/// The one that goes with the script's last files, and so with any commit that the session made.
fn last_snapshot(session: &Session, script: &Script) -> Result<Option<Snapshot>> {
    session.find_back(session.head_seq(), |recorded| match recorded.event {
        Event::Snapshot(snapshot) if script.end.is_some_and(|end| end.tree == snapshot.tree) => Some(snapshot),
        _ => None,
    })
}
