//! What a parent asks of a worker's thread, and the directory and session in which that is done.

use std::collections::BTreeSet;
use std::sync::mpsc::Sender;

use jar_events::diff::Capture;
use jar_events::workers::{Assigned, Context, WorkerOrdered, WorkerStatus};
use jar_journal::{Header, SessionId};
use jar_reducers::State;
use jar_reducers::state::workers::Worker;
use jar_session::codec::stored_point;
use jar_session::{Result, Session, now_ms};

use super::worker_session_id;
use super::worktree::Worktree;
use crate::live::effects::Effects;
use crate::live::{Live, Waker, open};
use crate::{Host, Workplace};

pub(super) struct Job {
    pub parent: Effects,
    pub parent_state: State,
    pub worker: Worker,
    pub task: Task,
}

pub(in crate::live) enum Task {
    /// The parent's event, with its number.
    Order(u64, Box<WorkerOrdered>),
    /// Record its files as they are now, and hand over its session.
    Surrender(Sender<Result<(Session, State)>>),
    RemoveWorktree,
}

impl Job {
    fn session_id(&self) -> SessionId {
        worker_session_id(self.parent.session.id(), &self.worker)
    }

    pub(super) fn worktree(&self) -> Worktree {
        Worktree::of(&self.parent.place.store, self.session_id())
    }

    /// Its own journal, or the point in another branch's from which this branch goes on.
    fn past(&self) -> Result<Option<(Session, u64)>> {
        let (store, id) = (&self.parent.place.store, self.session_id());
        if store.log_path(id).exists() {
            return Session::open(store, id).map(|session| Some((session.clone(), session.head_seq())));
        }
        let head = self.worker.head.as_ref().and_then(stored_point);
        let inherited = head.map(|head| self.parent.session.worker_at(self.worker.id(), head)).transpose()?;
        Ok(inherited.map(|part| (part.session, part.seq)))
    }

    pub(super) fn place(&self, in_worktree: bool) -> Result<Workplace> {
        let Effects { place, session, .. } = &self.parent;
        let place = Workplace { parent_root: Some(place.root().into()), ..place.clone() };
        if !in_worktree {
            return Ok(place);
        }
        let past = self.past_state()?.unwrap_or_default();
        self.worktree().enter(place, session, &self.worker.assignment, &past.diff)
    }

    fn past_state(&self) -> Result<Option<State>> {
        self.past()?.map(|(session, seq)| session.state_at(seq)).transpose()
    }

    fn recorded(&self) -> Result<Option<Capture>> {
        Ok(self.past_state()?.and_then(|state| state.diff.latest))
    }

    /// Whether the worktree of a worker that has ended holds what is neither applied nor in its journal.
    pub(super) fn has_leftovers(&self) -> Result<bool> {
        let (task, objects) = (&self.worker.assignment, &self.parent.session);
        let worktree = self.worktree();
        if task.context == Context::Copy {
            return Ok(false);
        }
        if self.worker.standing == WorkerStatus::Stopped || !worktree.root.exists() {
            return Ok(worktree.inventory().is_kept);
        }
        let (Some(base), Some(end)) = (task.base, self.recorded()?.or(task.base)) else { return Ok(false) };
        Ok(worktree.has_own_commits(task, &self.parent.place.project.git)
            || !worktree.loose(objects, base, end, &BTreeSet::new())?.is_empty())
    }

    pub(super) fn take_session(&self, place: Workplace, waker: Option<Waker>) -> Result<Live> {
        let (id, parent) = (self.session_id(), &self.parent.session);
        let header = Header {
            owner: Some(parent.id()),
            ..Header::new(id, now_ms(), self.parent.place.project.key(), &place.cwd)
        };
        let (writer, state) = match self.past()? {
            Some((own, _)) if own.id() == id => (open::resume(&place.store, id)?, own.state_at(own.head_seq())?),
            Some((other, seq)) => (
                place.store.branch(Header { parent: Some(other.history().point(seq)?), ..header })?,
                other.state_at(seq)?,
            ),
            None if self.worker.assignment.context == Context::Fresh => (place.store.create(header)?, State::default()),
            // The parent's state is at hand, so a fork reads none of its history.
            None => {
                let fork = parent.history().point(self.parent_state.seq)?;
                (place.store.create(Header { parent: Some(fork), ..header })?, self.parent_state.clone())
            }
        };
        let (models, servers) = (self.parent.models.clone(), self.parent.servers.clone());
        let mut live = Live::new(Host { place, models, servers, waker }, writer, state);
        if live.state().as_worker.is_none() {
            let from = parent.point(self.worker.started_seq)?;
            let mut inputs = live.handle().inputs();
            inputs.carry(Assigned { from, assignment: self.worker.assignment.clone() }, parent)?;
            live.submit(inputs)?;
        }
        Ok(live)
    }
}
