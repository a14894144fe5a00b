//! Taking a session: new, resumed or branched. Each begins with the same inputs.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jar_events::conversation::{Compacted, NoticeQueued, Topic};
use jar_events::diff::Snapshot;
use jar_events::routing::ModelsSet;
use jar_events::setup::{Configured, Limits, Opened};
use jar_events::{Event, Origin};
use jar_journal::Error::Leased;
use jar_journal::{Header, SessionId, Store, Writer};
use jar_reducers::rules::routing;
use jar_reducers::state::conversation::size::BYTES_PER_TOKEN;
use jar_reducers::state::routing::DEFAULT_ROLE;
use jar_reducers::{Correction, State, WORDING};
use jar_session::changes::snapshot_at;
use jar_session::encode::ENCODER_VERSION;
use jar_session::library::Arrivals;
use jar_session::redact::reasoning_is_stale;
use jar_session::{Result, Session, now_ms, recap};

use super::choice::role_warnings;
use super::{Inputs, Live, Said, SayError, Update, modes, spool, surroundings};
use crate::Host;
use crate::live::files::{Scope, restore};

/// A jar that is killed as it starts a command leaves a copy of its lease in the fork, until that has closed its files.
const LEASE_PATIENCE: Duration = Duration::from_secs(1);
const LEASE_PAUSE: Duration = Duration::from_millis(5);
/// Of the window.
const RECAP_PERCENT: u64 = 12;

#[derive(Clone)]
pub enum Start {
    New,
    Resume(SessionId),
    /// A new session that continues this one after event `seq`.
    Branch {
        from: Session,
        seq: u64,
    },
}

impl Start {
    /// The recorded history and its state, without taking the lease.
    pub fn look(&self, store: &Store) -> Result<(Option<Session>, State)> {
        let (session, seq) = match self {
            Self::New => return Ok((None, State::default())),
            Self::Resume(id) => Session::open(store, *id).map(|session| (session.clone(), session.head_seq()))?,
            Self::Branch { from, seq } => (from.clone(), *seq),
        };
        Ok((Some(session.clone()), session.state_at(seq)?))
    }

    /// The session and event that this would go on from, if the files on disk may be others: at the beginning of a
    /// branch, or after events from a remote.
    pub fn fork(&self, store: &Store) -> Result<Option<(Session, u64)>> {
        Ok(match self {
            Self::New => None,
            Self::Branch { from, seq } => Some((from.clone(), *seq)),
            Self::Resume(id) => {
                let session = Session::open(store, *id)?;
                let arrived_seq = Arrivals::of(store, &session).awaiting_files(&session)?;
                session.fresh_fork()?.map(|fork| fork.seq).or(arrived_seq).map(|seq| (session, seq))
            }
        })
    }
}

/// What the user chose for this run. A resumed session keeps its own model and tools unless they are named here.
#[derive(Clone, Debug, Default)]
pub struct Choices {
    pub model: Option<String>,
    /// An empty list offers every tool.
    pub tools: Option<Vec<String>>,
    /// More system prompt, in place of what the session has. An empty text leaves none.
    pub system: Option<String>,
    /// For the model, with the first request of this run.
    pub notice: Option<String>,
    pub limits: Limits,
    pub attended: bool,
    /// The session is taken only to change its files, so it needs no model and no key.
    pub files_only: bool,
    /// It is taken only to be reviewed: the files on disk do not matter, and its own model need not be reachable.
    pub as_recorded: bool,
}

impl Live {
    /// Takes the lease and journals how the session now stands, together with `first`.
    pub fn open(host: Host, start: Start, choices: &Choices, first: Inputs) -> Result<Self> {
        Self::open_after(host, start, (None, State::default()), choices, first)
    }

    /// Like [`Self::open`], without loading again what [`Start::look`] has given.
    pub fn open_after(
        host: Host,
        start: Start,
        (seen, state): (Option<Session>, State),
        choices: &Choices,
        first: Inputs,
    ) -> Result<Self> {
        let writer = take_lease(&host, start)?;
        let (session, head_seq) = (Session::from(writer.history().clone()), writer.head().0);
        let state = match seen {
            Some(seen) if writer.history().take_over(seen.history(), state.seq) => {
                session.apply_through(state, head_seq)?
            }
            _ => session.state_at(head_seq)?,
        };
        let mut live = Self::new(host, writer, state);
        if let Some(torn) = live.writer.recovered() {
            let (bytes, path) = (torn.bytes, torn.saved_to.display());
            let warning = format!("the log ended in a torn write of {bytes} bytes, which is set aside in {path}");
            live.updates.push_back(Update::Warning(warning));
        }
        live.begin(choices, first).map(|()| live)
    }

    /// Like [`Self::open_after`], with what has passed [`Said::check_before_opening`].
    pub fn open_saying(
        host: Host,
        start: Start,
        seen: (Option<Session>, State),
        choices: &Choices,
        said: Said,
    ) -> Result<Self, SayError> {
        let inputs = Inputs::new(&host.secrets);
        if !said.needs_open_session(&host.place, &host.servers)? {
            let inputs = said.add_to(inputs, &seen.1);
            return Ok(Self::open_after(host, start, seen, choices, inputs)?);
        }
        let mut live = Self::open_after(host, start, seen, choices, inputs)?;
        if let Err(error) = live.say(said) {
            live.close()?;
            return Err(error);
        }
        Ok(live)
    }

    pub(super) fn begin(&mut self, choices: &Choices, first: Inputs) -> Result<()> {
        let takes_over = Arrivals::of(&self.place().store, &self.session).awaiting_takeover(&self.session)?.is_some();
        // A worker's model and tools are given by its parent.
        let drops_choices = takes_over && self.state.as_worker.is_none();
        let choices = &if drops_choices { self.own_choices(choices) } else { choices.clone() };
        let models = (!choices.files_only)
            .then(|| self.host.model_choice(&*self.host.models).choose(&self.state, choices))
            .transpose()?;
        let mut inputs = self.opening_inputs(choices, models, takes_over)?;
        self.carry_notices_past_the_fork(&mut inputs);
        if !choices.as_recorded && !choices.files_only {
            let config = &self.place().config;
            // The warning would invite the user to adopt another's modes.
            let changed = if takes_over { Vec::new() } else { modes::changed_modes(config, &self.state) };
            let warnings = [changed, modes::unknown_tools(config)];
            self.updates.extend(warnings.into_iter().flatten().map(Update::Warning));
            self.observe_external_tools(&mut inputs);
        }
        if choices.attended
            && let Some(hook) = self.place().status_hook()
        {
            hook.follow(self.session.id(), self.handle(), self.closing.clone());
        }
        if !choices.as_recorded {
            self.observe_files(&mut inputs)?;
        }
        self.catch_up_with_workers(&mut inputs)?;
        let mut inputs = self.observe_plan_file(inputs);
        if let Some(notice) = &choices.notice {
            let text = inputs.text(notice);
            inputs.push(NoticeQueued { topic: Topic::Continue, text });
        }
        inputs.append(first);
        let salvaged: Vec<_> = spool::open_work(&self.state).collect();
        self.submit(inputs)?;
        for (_, seq) in salvaged {
            self.effects.spools.discard(seq);
        }
        Ok(())
    }

    /// For another's session. It keeps its model only if the user has none, and never its system text.
    fn own_choices(&self, choices: &Choices) -> Choices {
        let mut own = Choices { system: Some(choices.system.clone().unwrap_or_default()), ..choices.clone() };
        if self.place().config.settings.policy.roles.contains_key(DEFAULT_ROLE) {
            own.model.get_or_insert_with(|| format!("@{DEFAULT_ROLE}"));
        }
        own
    }

    fn opening_inputs(&mut self, choices: &Choices, models: Option<ModelsSet>, takes_over: bool) -> Result<Inputs> {
        let mut inputs = self.effects.handle.inputs();
        let opened = Opened {
            jar_version: env!("CARGO_PKG_VERSION").into(),
            rules: Correction::all_names(),
            wording: inputs.bodies.add_text(&WORDING),
            encoder: ENCODER_VERSION,
            attended: choices.attended,
            limits: choices.limits,
            bounds: surroundings::bounds(self.place()).into(),
            salvaged: self.effects.spools.salvage(&self.state, &mut inputs),
            after_redaction: reasoning_is_stale(&self.session, &self.state)?,
            takes_over,
        };
        inputs.push(opened);
        if let Some(mut models) = models {
            // A script that repeats its `--model` with every answer has chosen nothing new.
            models.picked &= self.state.routing.choice() != Some(&models.choice);
            self.updates
                .extend(role_warnings(&self.place().config.settings.policy, &models).into_iter().map(Update::Warning));
            let summary = if choices.as_recorded { None } else { self.summary_for_sealed(&models)? };
            self.configure(choices, models, takes_over, &mut inputs);
            if let Some(summary) = summary {
                let summary = inputs.text(&summary);
                // Only the summary stands before the first event.
                inputs.push(Compacted { summary, keep_from_seq: 1 });
            }
        }
        Ok(inputs)
    }

    /// No model here can read another agent's encrypted summary, so one that is told from the journal replaces it.
    fn summary_for_sealed(&self, models: &ModelsSet) -> Result<Option<String>> {
        let entries = recap::sealed_entries(&self.session, &self.state)?;
        if entries.is_empty() {
            return Ok(None);
        }
        let mut routed = self.state.clone();
        routed.policy = self.place().config.settings.policy.clone().into();
        routing::preview(&mut routed, models);
        let Some(window_tokens) = routed.window_tokens() else { return Ok(None) };
        let max_bytes = (window_tokens / 100 * RECAP_PERCENT).saturating_mul(BYTES_PER_TOKEN);
        recap::recap(&self.session, &entries, max_bytes as usize).map(Some)
    }

    /// A branch can begin between a change, such as plan mode, and the notices that tell the model of it.
    fn carry_notices_past_the_fork(&self, inputs: &mut Inputs) {
        let fork = self.session.fresh_fork().ok().flatten().filter(|_| self.session.history().header().owner.is_none());
        let Some(fork) = fork else { return };
        let carried = Session::open(&self.place().store, fork.session).and_then(|parent| {
            parent.scan(fork.seq + 1.., |recorded| match (recorded.origin, recorded.event) {
                (Origin::Decided, Event::NoticeQueued(notice)) if inputs.carry(notice.clone(), &parent).is_ok() => {
                    ControlFlow::Continue(())
                }
                _ => ControlFlow::Break(()),
            })
        });
        // Damage to the parent past the fork is none of the branch's.
        carried.ok();
    }

    /// Like [`Self::submit`], after a look at what may have changed while the session was idle.
    pub fn submit_from_user(&mut self, given: Inputs) -> Result<()> {
        let mut inputs = self.effects.handle.inputs();
        if !self.state.turn.is_active() {
            self.observe_environment(None, &mut inputs);
        }
        let mut inputs = self.observe_plan_file(inputs);
        inputs.append(given);
        self.submit(inputs)
    }

    /// Takes up new settings or another model in mid-session.
    pub fn reconfigure(&mut self, host: Host, choices: &Choices) -> Result<()> {
        let models = host.model_choice(&*host.models).choose(&self.state, choices)?;
        self.effects.place = host.place.clone();
        self.effects.models = host.models.clone();
        self.effects.servers = host.servers.clone();
        self.host = host;
        let mut inputs = self.effects.handle.inputs();
        self.configure(choices, models, false, &mut inputs);
        self.observe_external_tools(&mut inputs);
        self.submit(inputs)
    }

    /// Adds an input for each thing that differs from the record.
    fn configure(&mut self, choices: &Choices, models: ModelsSet, takes_over: bool, inputs: &mut Inputs) {
        let settings = Arc::new(self.place().config.settings.policy.clone());
        let recorded_tools = self.state.chosen_tools.as_deref().map(<[String]>::to_vec);
        let kept_tools = if takes_over && self.state.as_worker.is_none() { None } else { recorded_tools.clone() };
        let tools = choices.tools.clone().or(kept_tools);
        let is_reconfigured =
            takes_over || self.state.route.is_none() || settings != self.state.policy || tools != recorded_tools;
        if is_reconfigured {
            inputs.push(Configured { settings, tools });
        }
        let mut routed = self.state.clone();
        routing::preview(&mut routed, &models);
        if is_reconfigured || routed.routing != self.state.routing {
            inputs.push(models);
        }
        self.observe_hooks(inputs);
        self.observe_environment(choices.system.as_deref(), inputs);
    }

    /// Adds a snapshot, if the session has looked at its files before: they may have changed since.
    fn observe_files(&self, inputs: &mut Inputs) -> Result<()> {
        let (store, mut before) = (&self.place().store, self.state.diff.clone());
        let fork = self.session.fresh_fork()?.filter(|_| self.state.as_worker.is_none());
        if before.latest.is_none() {
            // A branch from before the first snapshot saw the files that this snapshot shows.
            let Some(fork) = fork else { return Ok(()) };
            let Ok(parent) = Session::open(store, fork.session) else { return Ok(()) };
            let is_here = |first: &Snapshot| !parent.history().lacks_snapshot(&first.tree.0);
            let Some(first) = snapshot_at(&parent, fork.seq).ok().flatten().filter(is_here) else { return Ok(()) };
            before.record(0, 0, &first);
            inputs.carry(first, &parent)?;
        }
        let author = restore::author_since_head(store, &self.session, &self.state);
        self.effects.snapshots.record(&before, Scope::WHOLE_TREE, author, inputs)
    }

    /// Adds an `environment` input if the directory, date, branch or instructions have changed.
    fn observe_environment(&mut self, system: Option<&str>, inputs: &mut Inputs) {
        let mut warnings = Vec::new();
        let mut environment = surroundings::observe(self.place(), &self.state, inputs, &mut warnings);
        if let Some(text) = system.map(str::trim) {
            environment.system = if text.is_empty() { None } else { Some(inputs.text(text)) };
        }
        if environment != *self.state.environment {
            inputs.push(environment);
            self.updates.extend(warnings.into_iter().map(Update::Warning));
        }
    }
}

fn take_lease(host: &Host, start: Start) -> Result<Writer> {
    let header = Header::new(SessionId::random(), now_ms(), host.project.key(), &host.cwd);
    Ok(match start {
        Start::New => host.store.create(header)?,
        Start::Resume(id) => resume(&host.store, id)?,
        Start::Branch { from, seq } => {
            host.store.create(Header { parent: Some(from.history().point(seq)?), ..header })?
        }
    })
}

/// Takes the lease of a session whose last driver may have died a moment ago.
pub(super) fn resume(store: &Store, id: SessionId) -> Result<Writer> {
    Ok(while_leased(LEASE_PATIENCE, || store.resume(id))?)
}

fn while_leased<T>(patience: Duration, mut attempt: impl FnMut() -> jar_journal::Result<T>) -> jar_journal::Result<T> {
    let started = Instant::now();
    loop {
        match attempt() {
            Err(Leased { .. }) if started.elapsed() < patience => std::thread::sleep(LEASE_PAUSE),
            outcome => return outcome,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_that_ends_is_taken_and_one_that_lasts_is_refused() {
        let leased = || Err(Leased { session: "a".into() });
        let mut outcomes = [leased(), leased(), Ok(7)].into_iter();
        assert_eq!(while_leased(Duration::MAX, || outcomes.next().unwrap()).unwrap(), 7);
        assert!(matches!(while_leased(Duration::ZERO, leased), Err(Leased { .. })));
    }
}
