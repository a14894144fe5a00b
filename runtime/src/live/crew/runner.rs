//! One worker's thread: it takes the session for an order, relays the reports, and leaves when all is at rest.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use jar_journal::{Header, Point, SessionId};
use jar_reducers::setup::Limits;
use jar_reducers::team::{Assigned, Context, Order, Ordered, Report, Rights, Silent, Worker, WorkerId, WorkerReported};
use jar_reducers::{Event, State};

use super::{Glimpse, worker_session_id, worktree};
use crate::live::effects::Performer;
use crate::live::{Choices, Inputs, Live, Update};
use crate::session::codec::{session_point, stored_point};
use crate::{Error, Host, Result, Session, now_ms};

pub(super) enum Signal {
    Job(Box<Job>),
    /// Its own session has work.
    Wake,
    Dismiss,
}

pub(super) struct Job {
    pub parent: Performer,
    pub parent_state: State,
    pub worker: Worker,
    pub task: Task,
}

pub(super) enum Task {
    /// The parent's event `seq`.
    Order {
        seq: u64,
        order: Order,
        rights: Rights,
    },
    Kill,
    /// Record its files as they are now, and hand over its session.
    Surrender(Sender<Result<(Session, State)>>),
    RemoveWorktree,
}

pub(super) struct Runner {
    id: WorkerId,
    parent: Performer,
    signals: Sender<Signal>,
    live: Option<Live>,
    /// When it last showed a sign of life, and the longest silence since then that it has been told of.
    heard: (Instant, Duration),
}

impl Runner {
    pub(super) fn new(id: WorkerId, parent: Performer, signals: Sender<Signal>) -> Self {
        Self { id, parent, signals, live: None, heard: (Instant::now(), Duration::ZERO) }
    }

    pub(super) fn run(mut self, inbox: &Receiver<Signal>) {
        while let Some(signal) = self.next_signal(inbox) {
            let is_last = matches!(signal, Signal::Dismiss);
            let hint = "this is a bug in jar: please report it; the worker can be resumed";
            let outcome = catch_unwind(AssertUnwindSafe(|| self.handle(signal)));
            if let Err(error) = outcome.unwrap_or_else(|_| Err(Error::failed("it stopped unexpectedly", hint))) {
                self.live.take().into_iter().for_each(|live| drop(live.close()));
                report_failure(&self.parent, self.id, &format!("{error}; {}", error.hint()));
            }
            if is_last {
                return;
            }
        }
    }

    /// `None` once it has left its post.
    fn next_signal(&mut self, inbox: &Receiver<Signal>) -> Option<Signal> {
        let Some(live) = &self.live else {
            let mut posts = self.parent.crew.posts();
            let signal = inbox.try_recv().ok();
            posts.get_mut(&self.id).into_iter().for_each(|post| post.glimpse = None);
            return signal.or_else(|| posts.remove(&self.id).and(None));
        };
        let due = live.next_timer().into_iter().chain(self.next_silence().map(|silence| self.heard.0 + silence)).min();
        let wait = due.map_or(Duration::MAX, |due| due.saturating_duration_since(Instant::now()));
        Some(inbox.recv_timeout(wait).unwrap_or(Signal::Wake))
    }

    fn next_silence(&self) -> Option<Duration> {
        let limits = &self.live.as_ref()?.state().policy.workers;
        [limits.stall_seconds, limits.stale_seconds]
            .map(Duration::from_secs)
            .into_iter()
            .filter(|limit| *limit > self.heard.1)
            .min()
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
            Task::Order { seq, order, rights } => {
                let starts_work = matches!(order, Order::Work { .. } | Order::Pause {});
                let (from, mut inputs) =
                    (session_point(job.parent.session.history().point(*seq)?), job.parent.handle.inputs());
                inputs.carry(Ordered { from, order: order.clone(), rights: rights.clone() }, &job.parent.session)?;
                self.heard = if starts_work { (Instant::now(), Duration::ZERO) } else { self.heard };
                match &mut self.live {
                    Some(live) => live.submit(inputs)?,
                    None if starts_work => self.start(&job, inputs)?,
                    None => {}
                }
            }
            Task::Kill => self.live.take().map_or(Ok(()), Live::close)?,
            Task::Surrender(reply) => drop(reply.send(self.surrender(&job))),
            Task::RemoveWorktree => {
                self.live.take().map_or(Ok(()), Live::close)?;
                job.parent.host.services.lsp.stop_below(&worktree::path(&job.parent.host.store, job.session_id()));
                worktree::withdraw(&job.parent.host, job.session_id());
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
                let stage = stuck_in.lock().unwrap_or_else(PoisonError::into_inner);
                report_failure(&parent, id, &format!("it did not start within {seconds} s, and is still {stage}"));
            }
        });
        let host = self.waking(job.host()?);
        *stage.lock().unwrap_or_else(PoisonError::into_inner) = "opening its session";
        let mut live = job.take_session(host)?;
        let max_cost_nano_usd = job.parent_state.cost_left();
        let model = live.state().route.is_none().then(|| job.worker.assignment.model.clone());
        let choices = Choices { model, limits: Limits { max_cost_nano_usd, max_turns: None }, ..Choices::default() };
        let at = Some(session_point(live.session().history().point(live.state().seq)?));
        let worktree = job.worker.holds_worktree().then(|| live.host().root().to_string_lossy().into_owned());
        job.parent.handle.send(job.parent.handle.inputs().with(WorkerReported {
            worker: id,
            at,
            report: Report::Started { worktree },
        }));
        live.begin(&choices, first)?;
        drop(starting);
        self.live = Some(live);
        Ok(())
    }

    fn waking(&self, host: Host) -> Host {
        let signals = self.signals.clone();
        Host { waker: Some(Arc::new(move || drop(signals.send(Signal::Wake)))), ..host }
    }

    fn surrender(&mut self, job: &Job) -> Result<(Session, State)> {
        self.live.take().map_or(Ok(()), Live::close)?;
        let mut live = job.take_session(job.host()?)?;
        live.begin(&Choices { files_only: true, ..Choices::default() }, job.parent.handle.inputs())?;
        let handed = (live.session().clone(), live.state().clone());
        live.close().map(|()| handed)
    }

    /// Passes its reports on, and keeps the glimpse of it current.
    fn relay(&mut self) -> Result<()> {
        let silence = self.next_silence().filter(|silence| self.heard.0.elapsed() >= *silence);
        let Some(live) = &mut self.live else { return Ok(()) };
        if let Some(silence) = silence {
            self.heard.1 = silence;
            live.submit(live.handle().inputs().with(Silent { for_ms: silence.as_millis() as u64 }))?;
        }
        while let Some(update) = live.next(Some(Instant::now()))? {
            let event = if let Update::Recorded(recorded, hash) = &update { Some((recorded, hash)) } else { None };
            if let Some((recorded, hash)) = event
                && let Event::Reported(reported) = &recorded.event
            {
                let at = Some(session_point(Point { session: live.session().id(), seq: recorded.seq, hash: *hash }));
                let mut inputs = self.parent.handle.inputs();
                inputs
                    .carry(WorkerReported { worker: self.id, at, report: reported.report.clone() }, live.session())?;
                self.parent.handle.send(inputs);
            }
            let is_sign_of_life = event.is_none_or(|(recorded, _)| {
                !matches!(
                    recorded.event,
                    Event::Silent(_) | Event::Reported(_) | Event::Ordered(_) | Event::NoticeQueued(_)
                )
            });
            if is_sign_of_life {
                self.heard = (Instant::now(), Duration::ZERO);
            }
            if let Some(post) = self.parent.crew.posts().get_mut(&self.id) {
                post.glimpse.get_or_insert_with(|| Glimpse::of(live)).take(&update, is_sign_of_life, live.state());
            }
        }
        Ok(())
    }
}

fn report_failure(parent: &Performer, worker: WorkerId, reason: &str) {
    let mut inputs = parent.handle.inputs();
    let report = Report::Failed { reason: inputs.text(reason) };
    parent.handle.send(inputs.with(WorkerReported { worker, at: None, report }));
}

impl Job {
    fn session_id(&self) -> SessionId {
        worker_session_id(self.parent.session.id(), &self.worker)
    }

    /// Its own journal, or the point in another branch's from which this branch goes on.
    fn past(&self) -> Result<Option<(Session, u64)>> {
        let (store, id) = (&self.parent.host.store, self.session_id());
        if store.log_path(id).exists() {
            return Session::open(store, id).map(|session| Some((session.clone(), session.head_seq())));
        }
        let head = self.worker.head.as_ref().and_then(stored_point);
        let inherited = head.map(|head| self.parent.session.worker_at(self.worker.id(), head)).transpose()?;
        Ok(inherited.map(|part| (part.session, part.seq)))
    }

    fn host(&self) -> Result<Host> {
        let parent = &self.parent.host;
        let host = Host { parent_root: Some(parent.root().into()), waker: None, ..parent.clone() };
        if !self.worker.holds_worktree() {
            return Ok(host);
        }
        let recorded =
            self.past()?.map(|(session, seq)| session.state_at(seq)).transpose()?.and_then(|state| state.diff.latest);
        worktree::enter(host, &self.parent.session, self.session_id(), &self.worker.assignment, recorded)
    }

    fn take_session(&self, host: Host) -> Result<Live> {
        let (id, parent) = (self.session_id(), &self.parent.session);
        let header =
            Header { owner: Some(parent.id()), ..Header::new(id, now_ms(), self.parent.host.project.key(), &host.cwd) };
        let (writer, state) = match self.past()? {
            Some((own, _)) if own.id() == id => (host.store.resume(id)?, own.state_at(own.head_seq())?),
            Some((other, seq)) => (
                host.store.branch(Header { parent: Some(other.history().point(seq)?), ..header })?,
                other.state_at(seq)?,
            ),
            None if self.worker.assignment.context == Context::Fresh => (host.store.create(header)?, State::default()),
            // The parent's state is at hand, so a fork reads none of its history.
            None => {
                let fork = parent.history().point(self.parent_state.seq)?;
                (host.store.create(Header { parent: Some(fork), ..header })?, self.parent_state.clone())
            }
        };
        let mut live = Live::new(host, writer, state);
        if live.state().duty.is_none() {
            let (from, mut inputs) =
                (session_point(parent.history().point(self.worker.started_seq)?), live.handle().inputs());
            inputs.carry(Assigned { from, assignment: self.worker.assignment.clone() }, parent)?;
            live.submit(inputs)?;
        }
        Ok(live)
    }
}
