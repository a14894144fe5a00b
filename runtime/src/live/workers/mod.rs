//! Drives a session's workers. One that has something to do has a thread, and one at rest has only its journal.

mod catching_up;
mod inventory;
mod job;
mod lending;
mod loose;
mod merge;
mod relocation;
mod runner;
mod status;
mod worktree;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use jar_events::workers::{Context, WorkerId};
use jar_journal::{SessionId, locked};
use jar_reducers::State;
use jar_reducers::state::workers::Worker;
use job::Job;
pub(super) use job::Task;
use runner::{Runner, Signal};
pub use status::WorkerProgress;
use worktree::Worktree;
pub use worktree::collect_worktrees;

use super::Live;
use super::effects::Effects;

/// How long jar waits, when it ends, for its workers to record how they were interrupted.
const DISMISSAL_GRACE: Duration = Duration::from_secs(5);

#[derive(Clone, Default)]
pub struct WorkerThreads {
    threads: Arc<Mutex<BTreeMap<WorkerId, WorkerThread>>>,
    /// The files that the latest merge wrote, until its snapshot is taken.
    applied: Arc<Mutex<Vec<String>>>,
}

struct WorkerThread {
    signals: Sender<Signal>,
    thread: JoinHandle<()>,
    progress: Option<WorkerProgress>,
}

/// Each branch of a parent has its own sessions for the workers that it inherited.
pub fn worker_session_id(parent: SessionId, worker: &Worker) -> SessionId {
    SessionId::derive(format!("worker {parent} {}", worker.started_seq).as_bytes())
}

impl WorkerThreads {
    fn threads(&self) -> MutexGuard<'_, BTreeMap<WorkerId, WorkerThread>> {
        locked(&self.threads)
    }

    pub(super) fn take_applied(&self) -> Vec<String> {
        std::mem::take(&mut locked(&self.applied))
    }

    /// What a running worker is doing at this moment.
    pub fn progress(&self, worker: WorkerId) -> Option<WorkerProgress> {
        self.threads().get(&worker)?.progress.clone()
    }

    /// A worker's jobs are done in order.
    fn give(&self, job: Job) {
        let mut threads = self.threads();
        let running = match threads.entry(job.worker.id()) {
            Entry::Occupied(running) => running.into_mut(),
            Entry::Vacant(slot) => {
                let (signals, inbox) = mpsc::channel();
                let runner = Runner::new(job.worker.id(), job.parent.clone(), signals.clone());
                let thread = std::thread::spawn(move || runner.run(&inbox));
                slot.insert(WorkerThread { signals, thread, progress: None })
            }
        };
        // A runner leaves only while it holds the lock, so it is there to receive this.
        let _ = running.signals.send(Signal::Job(Box::new(job)));
    }

    /// Interrupts every worker, and waits a little for their journals to say so.
    pub(super) fn dismiss(&self) {
        let threads: Vec<_> = std::mem::take(&mut *self.threads()).into_values().collect();
        for running in &threads {
            drop(running.signals.send(Signal::Dismiss));
        }
        let deadline = Instant::now() + DISMISSAL_GRACE;
        while Instant::now() < deadline && !threads.iter().all(|running| running.thread.is_finished()) {
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

impl Effects {
    pub(super) fn give(&self, state: &State, worker: WorkerId, task: Task) {
        if let Some(worker) = state.workers.by_id.get(&worker).cloned() {
            self.workers.give(Job { parent: self.clone(), parent_state: state.clone(), worker, task });
        }
    }
}

impl Live {
    pub fn workers(&self) -> &WorkerThreads {
        &self.effects.workers
    }

    /// The worktrees with changes that are neither applied nor discarded.
    pub fn preserved_worktrees(&self) -> Vec<(WorkerId, std::path::PathBuf)> {
        let preserved = |worker: &Worker| {
            let worktree = Worktree::of(&self.place().store, worker_session_id(self.session.id(), worker));
            let has_changes = worker.holds_worktree() || worktree.inventory().is_kept;
            if has_changes && worktree.root.exists() { Some((worker.id(), worktree.root)) } else { None }
        };
        self.state.workers.by_id.values().filter_map(preserved).collect()
    }

    /// A throwaway copy is written again from its snapshots if its worker goes on, so none outlives the run.
    pub(super) fn remove_copies(&self) {
        for worker in self.state.workers.by_id.values().filter(|worker| worker.assignment.context == Context::Copy) {
            let copy = Worktree::of(&self.place().store, worker_session_id(self.session.id(), worker));
            if copy.root.exists() {
                copy.withdraw(self.place().root());
            }
        }
    }
}
