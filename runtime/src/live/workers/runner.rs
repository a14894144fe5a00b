//! One worker's thread: it takes the session for an order, relays the reports, and leaves when all is at rest.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jar_events::Event;
use jar_events::setup::Limits;
use jar_events::workers::{Order, Ordered, Report, Silent, WorkerId, WorkerOrdered, WorkerReported, WorkerStatus};
use jar_journal::{Point, locked};
use jar_reducers::State;
use jar_reducers::rules::workers::as_worker;
use jar_session::codec::session_point;
use jar_session::{Error, Result, Session};

use super::WorkerProgress;
use super::job::{Job, Task};
use crate::live::effects::Effects;
use crate::live::{Choices, Inputs, Live, Update};

pub(super) enum Signal {
    Job(Box<Job>),
    /// Its own session has work.
    Wake,
    Dismiss,
}

pub(super) struct Runner {
    id: WorkerId,
    parent: Effects,
    signals: Sender<Signal>,
    live: Option<Live>,
    /// When it last showed a sign of life.
    heard: Instant,
    /// The longest silence since then that it has been told of.
    told_silence: Duration,
}

impl Runner {
    pub(super) fn new(id: WorkerId, parent: Effects, signals: Sender<Signal>) -> Self {
        Self { id, parent, signals, live: None, heard: Instant::now(), told_silence: Duration::ZERO }
    }

    pub(super) fn run(mut self, inbox: &Receiver<Signal>) {
        while let Some(signal) = self.next_signal(inbox) {
            let is_last = matches!(signal, Signal::Dismiss);
            let hint = "this is a bug in jar: please report it; the worker can be resumed";
            let outcome = catch_unwind(AssertUnwindSafe(|| self.handle(signal)));
            if let Err(error) = outcome.unwrap_or_else(|_| Err(Error::failed("it stopped unexpectedly", hint))) {
                let _ = self.close();
                report_failure(&self.parent, self.id, &format!("{error}; {}", error.hint()));
            }
            if is_last {
                return;
            }
        }
    }

    /// `None` once it has nothing left to do.
    fn next_signal(&mut self, inbox: &Receiver<Signal>) -> Option<Signal> {
        let Some(live) = &self.live else {
            let mut threads = self.parent.workers.threads();
            let signal = inbox.try_recv().ok();
            if let Some(running) = threads.get_mut(&self.id) {
                running.progress = None;
            }
            return signal.or_else(|| threads.remove(&self.id).and(None));
        };
        let due = live.next_timer().into_iter().chain(self.next_silence().map(|silence| self.heard + silence)).min();
        let wait = due.map_or(Duration::MAX, |due| due.saturating_duration_since(Instant::now()));
        Some(inbox.recv_timeout(wait).unwrap_or(Signal::Wake))
    }

    fn close(&mut self) -> Result<()> {
        self.live.take().map_or(Ok(()), Live::close)
    }

    fn next_silence(&self) -> Option<Duration> {
        as_worker::next_silence(self.live.as_ref()?.state(), self.told_silence)
    }

    fn handle(&mut self, signal: Signal) -> Result<()> {
        match signal {
            Signal::Job(job) => self.take(*job)?,
            Signal::Dismiss => return self.live.take().map_or(Ok(()), |mut live| live.stop().and(live.close())),
            Signal::Wake => {}
        }
        self.relay()?;
        self.live.take_if(|live| live.is_idle()).map_or(Ok(()), Live::close)
    }

    fn take(&mut self, job: Job) -> Result<()> {
        match &job.task {
            Task::Order(_, ordered) if ordered.order == (Order::Kill {}) => self.close()?,
            Task::Order(seq, ordered) => {
                let WorkerOrdered { order, rights, .. } = &**ordered;
                let starts_work = matches!(order, Order::Work { .. } | Order::Pause {});
                let from = job.parent.session.point(*seq)?;
                let mut inputs = job.parent.handle.inputs();
                inputs.carry(Ordered { from, order: order.clone(), rights: rights.clone() }, &job.parent.session)?;
                if starts_work {
                    (self.heard, self.told_silence) = (Instant::now(), Duration::ZERO);
                }
                match &mut self.live {
                    Some(live) => live.submit(inputs)?,
                    None if starts_work => self.start(&job, inputs)?,
                    None => {}
                }
            }
            Task::Surrender(reply) => drop(reply.send(self.surrender(&job))),
            Task::RemoveWorktree => {
                self.close()?;
                let worktree = job.worktree();
                job.parent.servers.lsp(&job.parent.place).stop_below(&worktree.root);
                // What cannot be looked through stays too.
                if self.must_keep_worktree(&job).unwrap_or(true) {
                    let _ = worktree.keep();
                } else {
                    worktree.withdraw(job.parent.place.root());
                }
            }
        }
        Ok(())
    }

    fn start(&mut self, job: &Job, first: Inputs) -> Result<()> {
        let (stage, (starting, started)) = (Arc::new(Mutex::new("preparing its files")), mpsc::channel::<()>());
        let (parent, id, stuck_in) = (job.parent.clone(), self.id, stage.clone());
        let seconds = job.parent_state.policy.workers.start_seconds;
        std::thread::spawn(move || {
            if started.recv_timeout(Duration::from_secs(seconds)) == Err(RecvTimeoutError::Timeout) {
                let stage = locked(&stuck_in);
                report_failure(&parent, id, &format!("it did not start within {seconds} s, and is still {stage}"));
            }
        });
        let (place, signals) = (job.place(job.worker.has_own_files())?, self.signals.clone());
        *locked(&stage) = "opening its session";
        let mut live = job.take_session(place, Some(Arc::new(move || drop(signals.send(Signal::Wake)))))?;
        let max_cost_nano_usd = job.parent_state.cost_left();
        let model = live.state().route.is_none().then(|| job.worker.assignment.model.clone());
        let choices = Choices { model, limits: Limits { max_cost_nano_usd, max_turns: None }, ..Choices::default() };
        let at = Some(live.session().point(live.state().seq)?);
        let worktree = job.worker.holds_worktree().then(|| live.place().root().to_string_lossy().into_owned());
        let reported = WorkerReported { worker: id, at, report: Report::Started { worktree } };
        job.parent.handle.send(job.parent.handle.inputs().with(reported));
        live.begin(&choices, first)?;
        drop(starting);
        self.live = Some(live);
        Ok(())
    }

    fn surrender(&mut self, job: &Job) -> Result<(Session, State)> {
        self.close()?;
        let mut live = job.take_session(job.place(true)?, None)?;
        live.begin(&Choices { files_only: true, ..Choices::default() }, job.parent.handle.inputs())?;
        let handed = (live.session().clone(), live.state().clone());
        live.close().map(|()| handed)
    }

    fn must_keep_worktree(&mut self, job: &Job) -> Result<bool> {
        // A worker that is discarded in mid-call has files that one more snapshot can still record.
        if job.worker.standing == WorkerStatus::Discarded && job.has_leftovers()? {
            self.surrender(job)?;
        }
        job.has_leftovers()
    }

    /// Passes its reports on, and keeps its progress current.
    fn relay(&mut self) -> Result<()> {
        let silence = self.next_silence().filter(|silence| self.heard.elapsed() >= *silence);
        let Some(live) = &mut self.live else { return Ok(()) };
        if let Some(silence) = silence {
            self.told_silence = silence;
            live.submit(live.handle().inputs().with(Silent { for_ms: silence.as_millis() as u64 }))?;
        }
        while let Some(update) = live.next(Some(Instant::now()))? {
            let event = if let Update::Recorded(recorded, hash) = &update { Some((recorded, hash)) } else { None };
            if let Some((recorded, hash)) = event
                && let Event::Reported(reported) = &recorded.event
            {
                let at = Some(session_point(Point { session: live.session().id(), seq: recorded.seq, hash: *hash }));
                let (mut inputs, report) = (self.parent.handle.inputs(), reported.report.clone());
                inputs.carry(WorkerReported { worker: self.id, at, report }, live.session())?;
                self.parent.handle.send(inputs);
            }
            let is_sign_of_life = event.is_none_or(|(recorded, _)| as_worker::is_sign_of_life(&recorded.event));
            if is_sign_of_life {
                (self.heard, self.told_silence) = (Instant::now(), Duration::ZERO);
            }
            if let Some(running) = self.parent.workers.threads().get_mut(&self.id) {
                let progress = running.progress.get_or_insert_with(|| WorkerProgress::of(live));
                progress.take(&update, is_sign_of_life, live.state());
            }
        }
        Ok(())
    }
}

fn report_failure(parent: &Effects, worker: WorkerId, reason: &str) {
    let mut inputs = parent.handle.inputs();
    let report = Report::Failed { reason: inputs.text(reason) };
    parent.handle.send(inputs.with(WorkerReported { worker, at: None, report }));
}
