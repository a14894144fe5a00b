//! The stretches of a session in which one agent worked on one git branch.

use std::ops::RangeInclusive;

use jar_events::foreign::GIT_BRANCH;
use jar_events::{Bodies, BranchName, Event, Origin, Recorded};
use jar_journal::{Folds, Store};
use jar_reducers::BUILD;
use jar_runtime::platform::cached;
use jar_session::{Result, Session};
use serde::{Deserialize, Serialize};

const JAR: &str = "jar";
const NO_BRANCH: &str = "(no branch)";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Stint {
    first_seq: u64,
    pub agent: String,
    pub branch: Option<String>,
    /// Its first prompt, response or call that the session did not inherit.
    worked_seq: Option<u64>,
}

/// Cached, so that a list reads no log twice.
pub(super) struct Stints {
    all: Vec<Stint>,
}

impl Stints {
    pub(super) fn of(store: &Store, session: &Session, folds: &Folds<Inherited>) -> Result<Self> {
        if session.history().manifest().is_some() {
            return Ok(Self { all: read(session, folds)? });
        }
        let stamp = (BUILD.to_owned(), session.history().head().1);
        Ok(Self { all: cached(&store.stints_path(session.id()), &stamp, || read(session, folds))? })
    }

    pub(super) fn at(&self, seq: u64) -> Option<&Stint> {
        self.all[..self.all.partition_point(|stint| stint.first_seq <= seq)].last()
    }

    /// One event of each stint in which work was done. A session with none is judged by its end.
    pub(super) fn own_work(&self, head_seq: u64) -> Vec<u64> {
        let seqs: Vec<_> = self.all.iter().filter_map(|stint| stint.worked_seq).collect();
        if seqs.is_empty() { vec![head_seq] } else { seqs }
    }
}

/// What a branch takes over: the stints so far, and the agent of the last import.
#[derive(Clone)]
pub(super) struct Inherited {
    all: Vec<Stint>,
    imported: String,
}

fn read(session: &Session, folds: &Folds<Inherited>) -> Result<Vec<Stint>> {
    let (start, inherited_seq) = (Inherited { all: Vec::new(), imported: JAR.to_owned() }, session.inherited_seq());
    let inherited = folds.fold(session.history(), inherited_seq, start, |so_far, seqs| go_on(session, so_far, seqs))?;
    Ok(go_on(session, inherited, inherited_seq + 1..=session.head_seq())?.all)
}

fn go_on(
    session: &Session,
    Inherited { mut all, mut imported }: Inherited,
    seqs: RangeInclusive<u64>,
) -> Result<Inherited> {
    let (mut agent, mut branch) =
        all.last().map_or((JAR.to_owned(), None), |last| (last.agent.clone(), last.branch.clone()));
    session.each(seqs, |Recorded { seq, origin, event, .. }| {
        if let Event::Imported(from) = &event {
            imported.clone_from(&from.agent);
        }
        let is_work = matches!(event, Event::Prompt(_) | Event::ModelResponse(_) | Event::ToolCall(_));
        let is_jars = matches!(event, Event::Prompt(_) | Event::ModelRequest(_) | Event::SideRequest(_));
        if origin == Origin::Imported || matches!(event, Event::Imported(_)) {
            agent.clone_from(&imported);
        } else if is_jars {
            JAR.clone_into(&mut agent);
        }
        branch = git_branch(&event, session).or(branch.take());
        // The author can change only where a driver takes the session, or where the other agent is prompted.
        let is_new_hand = match event {
            Event::Opened(_) => true,
            Event::Prompt(_) => origin == Origin::Imported,
            _ => false,
        };
        // That matters only to the session's own work.
        let is_own = seq > session.inherited_seq();
        if (is_new_hand && is_own) || all.last().is_none_or(|last| last.agent != agent || last.branch != branch) {
            all.push(Stint { first_seq: seq, agent: agent.clone(), branch: branch.clone(), worked_seq: None });
        }
        if let Some(last) = all.last_mut()
            && is_work
            && is_own
        {
            last.worked_seq.get_or_insert(seq);
        }
    })?;
    Ok(Inherited { all, imported })
}

/// The git branch that `event` finds the session on, if it tells.
fn git_branch(event: &Event, bodies: &dyn Bodies) -> Option<String> {
    let named = |branch: &Option<BranchName>| match branch {
        Some(name) => name.spelled(|text| bodies.text(text).ok()),
        None => Some(NO_BRANCH.into()),
    };
    match event {
        Event::Environment(environment) => named(&environment.git_branch),
        Event::Snapshot(snapshot) => named(&snapshot.git_branch),
        Event::Foreign(foreign) if foreign.record_type == GIT_BRANCH => bodies.text(foreign.record).ok(),
        _ => None,
    }
}
