//! The commands of a session that may tell a solved task from an unsolved one.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use jar_events::message::CallId;
use jar_events::tools::Status;
use jar_events::{Bodies, Event, Recorded};
use jar_reducers::limits::MAX_EVAL_CHECKS;
use jar_reducers::state::checks::Checks;
use jar_reducers::tools::reading::{Kind, Reading, Shell};
use jar_session::session::WorkerPart;
use jar_session::{Result, Session};
use jar_workspace::RelPath;

use super::line::{directories, tidy};
use crate::scratch::publishes;

#[derive(Clone, PartialEq, Eq)]
pub struct Check {
    pub command: String,
    pub cwd: RelPath,
    /// What its runner counted on the recorded work.
    pub(super) passed_tests: u64,
}

/// Each list has the latest first.
pub(super) struct Candidates {
    /// Tests, lints and builds, by their names.
    pub named: Vec<Check>,
    /// Other commands that were used like one.
    pub others: Vec<Check>,
}

struct Run {
    line: String,
    cwd: RelPath,
    has_failed: bool,
}

impl Candidates {
    pub(super) fn of(
        session: &Session,
        events: &[Recorded],
        delegates: &[WorkerPart],
        root: &Path,
        start_cwd: &RelPath,
    ) -> Result<Self> {
        let mut listed = Checks::default();
        events.iter().try_for_each(|recorded| listed.take(recorded, session))?;
        let listed: Vec<_> = listed.into_list().into_iter().map(|check| check.command).collect();
        let mut runs = Vec::new();
        for part in delegates {
            runs.extend(runs_in(&part.session, &part.session.events(1..=part.seq)?, root)?);
        }
        runs.extend(runs_in(session, events, root)?);
        // The user's own commands, and those that a script put together.
        for line in &listed {
            if !runs.iter().any(|run| run.line == *line) {
                runs.push(Run { line: line.clone(), cwd: start_cwd.clone(), has_failed: false });
            }
        }
        let mut counts = HashMap::new();
        for run in &runs {
            *counts.entry(&run.line).or_insert(0) += 1;
        }
        let (mut named, mut others) = (Vec::new(), Vec::new());
        for Run { line, cwd, has_failed } in runs.iter().rev() {
            let Some(tidied) = tidy(line) else { continue };
            let list = if tidied.has_a_checks_name || listed.contains(line) {
                &mut named
            } else if *has_failed || counts[line] > 1 || line.contains("assert") {
                &mut others
            } else {
                continue;
            };
            let check = Check { command: tidied.command, cwd: cwd.clone(), passed_tests: 0 };
            if list.len() < MAX_EVAL_CHECKS && !list.contains(&check) && !publishes(&check.command) {
                list.push(check);
            }
        }
        Ok(Self { named, others })
    }
}

fn runs_in(session: &Session, events: &[Recorded], root: &Path) -> Result<Vec<Run>> {
    let (mut runs, mut open) = (Vec::<Run>::new(), HashMap::<&CallId, usize>::new());
    let (mut cwd, mut keeps_directory) = (PathBuf::from(root), false);
    for recorded in events {
        match &recorded.event {
            Event::Imported(imported) => keeps_directory = imported.agent == "claude",
            Event::Environment(environment) => cwd = (&environment.cwd).into(),
            Event::ToolCall(call) if Kind::of(&call.name).runs_commands() => {
                for shell in shells(Reading::of(&call.name, &session.text(call.arguments)?)) {
                    let place = RelPath::within(root, &cwd.join(shell.workdir.unwrap_or_default()));
                    if keeps_directory {
                        cwd.extend(directories(&shell.command));
                    }
                    if RelPath::within(root, &cwd).is_none() {
                        cwd = root.into();
                    }
                    open.insert(&call.id, runs.len());
                    runs.push(Run { line: shell.command, cwd: place.unwrap_or_default(), has_failed: false });
                }
            }
            Event::ToolResult(result) => {
                if let Some(index) = open.remove(&result.id) {
                    runs[index].has_failed = matches!(result.status, Status::Error | Status::TimedOut);
                }
            }
            _ => {}
        }
    }
    Ok(runs)
}

fn shells(reading: Reading) -> Vec<Shell> {
    match reading {
        Reading::Shell(shell) if !shell.is_background => vec![shell],
        Reading::Script(calls) => calls.iter().flat_map(|call| shells(call.reading())).collect(),
        _ => Vec::new(),
    }
}
