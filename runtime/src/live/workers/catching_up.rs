//! What a session's workers had recorded, and it had not heard of, when its last driver ended or when it branched off.

use std::ops::ControlFlow;

use jar_events::Event;
use jar_events::workers::{Report, WorkerReported};
use jar_reducers::state::workers::Worker;
use jar_session::{Result, Session};

use super::worker_session_id;
use crate::live::{Inputs, Live};

/// The events of a worker's journal that belong to this history.
struct Unheard {
    session: Session,
    after_seq: u64,
    last_seq: u64,
}

impl Live {
    pub(in crate::live) fn catch_up_with_workers(&self, inputs: &mut Inputs) -> Result<()> {
        for worker in self.state.workers.by_id.values().filter(|worker| worker.is_in_pool() || worker.holds_worktree())
        {
            // A worker's damaged log must not keep its parent from opening.
            if let Some(own) = self.unheard_of_own(worker) {
                own.report(worker, inputs)?;
            } else if let Some(inherited) = self.unheard_of_inherited(worker) {
                inherited.report(worker, inputs)?;
                // A worker does not report each call, so only this tells the branch where its files stand.
                let at = Some(inherited.session.point(inherited.last_seq)?);
                inputs.push(WorkerReported { worker: worker.id(), at, report: Report::Started { worktree: None } });
            }
        }
        Ok(())
    }

    fn unheard_of_own(&self, worker: &Worker) -> Option<Unheard> {
        let id = worker_session_id(self.session.id(), worker);
        let session = Session::open(&self.place().store, id).ok()?;
        let own_head = worker.head.as_ref().filter(|head| head.session == id.to_string());
        let after_seq = own_head.map_or(session.inherited_seq(), |head| head.seq);
        Some(Unheard { last_seq: session.head_seq(), after_seq, session })
    }

    /// Two journals share nothing but the clock, so a worker stands where it was at the time of the branch point.
    fn unheard_of_inherited(&self, worker: &Worker) -> Option<Unheard> {
        let (store, after_seq) = (&self.place().store, worker.head.as_ref()?.seq);
        let mut fork = self.session.fresh_fork().ok()??;
        let session = self.session.worker(worker).ok()?;
        let (owner, mut seq) = (session.history().header().owner?, fork.seq);
        while fork.session != owner {
            fork = Session::open(store, fork.session).ok()?.history().header().parent?;
            seq = seq.min(fork.seq);
        }
        // The last event of a session stands for all that has happened since.
        let is_last =
            Session::open(store, owner).is_ok_and(|owner| owner.last_worked_seq().is_ok_and(|last| last <= seq));
        let time_ms = self.session.events(seq..=seq).ok()?.first()?.time_ms;
        let mut last_seq = after_seq;
        let _ = session.scan(after_seq + 1.., |recorded| {
            let is_later_order = matches!(&recorded.event, Event::Ordered(ordered) if ordered.from.seq > seq);
            if is_later_order || (recorded.time_ms > time_ms && !is_last) {
                return ControlFlow::Break(());
            }
            last_seq = recorded.seq;
            ControlFlow::Continue(())
        });
        if last_seq > after_seq { Some(Unheard { session, after_seq, last_seq }) } else { None }
    }
}

impl Unheard {
    fn report(&self, worker: &Worker, inputs: &mut Inputs) -> Result<()> {
        let mut missed = Vec::new();
        if worker.is_in_pool() && self.last_seq > self.after_seq {
            let _ = self.session.each(self.after_seq + 1..=self.last_seq, |recorded| {
                if let Event::Reported(reported) = recorded.event {
                    missed.push((recorded.seq, reported.report));
                }
            });
        }
        for (seq, report) in missed.into_iter().filter(|(_, report)| !matches!(report, Report::Stalled { .. })) {
            let at = Some(self.session.point(seq)?);
            inputs.carry(WorkerReported { worker: worker.id(), at, report }, &self.session)?;
        }
        Ok(())
    }
}
