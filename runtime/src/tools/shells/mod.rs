//! The processes of background shells, and their output. docs/reference/tools.md describes their behaviour and limits.

mod log;

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use jar_events::shells::{ShellEnd, ShellId};
use jar_journal::locked;
use jar_reducers::tools::args::BashArgs;
use jar_session::Secrets;
use log::Log;
use regex::Regex;

use crate::Cancel;
use crate::platform::process::End;
use crate::tools::access::after_failure;
use crate::tools::{Context, Outcome, bash};

/// What a shell says of itself, from its own thread.
pub enum Report {
    Matched(String),
    /// With the tail of its output. It is the last.
    Ended(ShellEnd, String),
}

/// The shells of one session. Clones share them.
#[derive(Clone, Default)]
pub struct Shells(Arc<Mutex<Table>>);

#[derive(Default)]
struct Table {
    shells: BTreeMap<ShellId, Arc<Shell>>,
    is_closed: bool,
}

#[derive(Default)]
struct Shell {
    cancel: Cancel,
    log: Mutex<Log>,
    standing: Mutex<Reported>,
    moved: Condvar,
}

#[derive(Clone, Copy, Default)]
struct Reported {
    has_matched: bool,
    has_ended: bool,
}

impl Shells {
    /// A stop can overtake its shell's start, so whichever comes first makes the entry.
    fn entry(&self, id: ShellId) -> Arc<Shell> {
        let mut table = locked(&self.0);
        let shell = table.shells.entry(id).or_default().clone();
        if table.is_closed {
            shell.cancel.cancel();
        }
        shell
    }

    fn get(&self, id: ShellId) -> Option<Arc<Shell>> {
        locked(&self.0).shells.get(&id).cloned()
    }

    /// Returns at once. An error is a message for the model, and no report follows it.
    pub fn start(
        &self,
        id: ShellId,
        args: &BashArgs,
        context: Context,
        secrets: &Secrets,
        report: impl Fn(Report) + Send + 'static,
    ) -> Result<(), String> {
        let watch = args.background.as_ref().and_then(|background| background.watch.as_deref());
        let pattern = watch.map(Regex::new).transpose().map_err(|error| {
            let fault = super::errors::pattern_fault(error);
            format!("Not started: `watch` is no regular expression: {fault}. Put a backslash before plain punctuation.")
        })?;
        let (shell, line) = (self.entry(id), args.command.clone());
        *locked(&shell.log) = Log::new(pattern, secrets.clone());
        let context = Context { cancel: shell.cancel.clone(), ..context };
        let thread = std::thread::Builder::new().name(format!("shell-{id}"));
        let spawned = thread.spawn(move || shell.run(&line, &context, &report));
        spawned.map(drop).map_err(|error| format!("Not started: {error}. Kill a shell, and try again."))
    }

    /// The tail of a shell's output so far.
    pub fn output(&self, id: ShellId) -> Option<String> {
        self.get(id).map(|shell| locked(&shell.log).text())
    }

    /// Has the next matching line reported.
    pub(crate) fn watch(&self, id: ShellId) {
        self.get(id).iter().for_each(|shell| locked(&shell.log).watch());
    }

    pub fn stop(&self, id: ShellId) {
        self.entry(id).cancel.cancel();
    }

    /// Blocks until the shell has matched or ended. A match does not count once it has been told to stop.
    pub fn wait(&self, id: ShellId, limit: Duration) {
        let Some(shell) = self.get(id) else { return };
        let goes_on = |now: &mut Reported| !now.has_ended && (!now.has_matched || shell.cancel.is_cancelled());
        drop(shell.moved.wait_timeout_while(locked(&shell.standing), limit, goes_on));
    }

    /// Frees the output of those that are not `wanted` any more.
    pub fn retain(&self, wanted: impl Fn(ShellId) -> bool) {
        locked(&self.0).shells.retain(|id, _| wanted(*id));
    }

    /// Stops them all, and any that is still about to start.
    pub fn close(&self) {
        let mut table = locked(&self.0);
        table.is_closed = true;
        table.shells.values().for_each(|shell| shell.cancel.cancel());
    }
}

impl Shell {
    fn run(&self, line: &str, context: &Context, report: &dyn Fn(Report)) {
        let mut on_output = |piece: &str| {
            let matched = locked(&self.log).push(piece);
            if let Some(line) = matched {
                report(Report::Matched(line));
                self.announce(|standing| standing.has_matched = true);
            }
        };
        let ran = bash::run_to_the_end(line, context, &mut on_output);
        let mut log = locked(&self.log);
        log.finish();
        let text = log.text();
        drop(log);
        report(match ran {
            Ok((End::Exited(0), _)) => Report::Ended(ShellEnd::Exited(0), text),
            Ok((End::Exited(code), policy)) => {
                let advice = policy.and_then(|policy| after_failure(&policy, &text));
                Report::Ended(ShellEnd::Exited(code), advice.into_iter().fold(Outcome::ok(text), Outcome::noting).text)
            }
            Ok((End::Signalled(signal), _)) => Report::Ended(ShellEnd::Signalled(signal), text),
            Ok((End::Cancelled | End::TimedOut, _)) => Report::Ended(ShellEnd::Stopped, text),
            Err(why) => Report::Ended(ShellEnd::NotStarted, why),
        });
        self.announce(|standing| standing.has_ended = true);
    }

    fn announce(&self, change: impl FnOnce(&mut Reported)) {
        change(&mut locked(&self.standing));
        self.moved.notify_all();
    }
}
