//! From a session to those of its workers, in a store or a bundle.

use std::ops::ControlFlow;

use jar_events::Event;
use jar_events::workers::WorkerId;
use jar_journal::Point;
use jar_reducers::state::workers::Worker;

use crate::codec::{from_record, stored_point};
use crate::{Error, Result, Session};

/// A worker's session, and the last of its events that the parent names.
#[derive(Clone, derive_more::Display)]
#[display("worker {worker} (session {})", session.id())]
pub struct WorkerPart {
    pub worker: WorkerId,
    pub session: Session,
    pub seq: u64,
}

impl Session {
    /// The whole session of a worker in this one's state. It may go on after the worker's `head`.
    pub fn worker(&self, worker: &Worker) -> Result<Self> {
        let head = worker.head.as_ref().and_then(stored_point).ok_or_else(|| {
            Error::failed(format!("worker {} has no session at this point", worker.id()), "look at a later event")
        })?;
        self.worker_at(worker.id(), head).map(|part| part.session)
    }

    /// Each worker session that the events up to `seq` name, oldest first. A worker has one for each branch that it worked for.
    pub fn workers(&self, seq: u64) -> Result<Vec<Result<WorkerPart>>> {
        Ok(self.worker_heads(seq)?.into_iter().map(|(worker, head)| self.worker_at(worker, head)).collect())
    }

    /// [`Self::workers`], without opening them.
    pub fn worker_heads(&self, seq: u64) -> Result<Vec<(WorkerId, Point)>> {
        let mut heads: Vec<(WorkerId, Point)> = Vec::new();
        self.history.scan(..=seq, |seq, record| {
            let is_wanted = matches!(record.kind, "worker_reported" | "assigned");
            match is_wanted.then(|| from_record(seq, &record).ok()).flatten().map(|recorded| recorded.event) {
                // What a fork has inherited names its parent's workers.
                Some(Event::Assigned(_)) => heads.clear(),
                Some(Event::WorkerReported(reported)) if let Some(at) = reported.at.as_ref().and_then(stored_point) => {
                    match heads.iter_mut().find(|(_, head)| head.session == at.session) {
                        Some((_, head)) if head.seq < at.seq => *head = at,
                        Some(_) => {}
                        None => heads.push((reported.worker, at)),
                    }
                }
                _ => {}
            }
            ControlFlow::Continue(())
        })?;
        Ok(heads)
    }

    pub fn worker_at(&self, worker: WorkerId, point: Point) -> Result<WorkerPart> {
        match self.history.named(point) {
            Ok(history) => Ok(WorkerPart { worker, session: history.into(), seq: point.seq }),
            Err(jar_journal::Error::NotFound { what }) => Err(Error::failed(
                format!("the journal of worker {worker} is missing: {what} was not found"),
                "export the parent again from the store that recorded it",
            )),
            Err(error) => Err(error.into()),
        }
    }
}
