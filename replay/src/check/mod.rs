//! Would this build decide the same? One pass that runs the rules on every input, with no model and no tools.

mod compare;
mod today;
mod watched;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;
use std::ops::{ControlFlow, RangeInclusive};
use std::sync::Arc;

pub use compare::Divergence;
use jar_describe::count;
use jar_events::settings::{Assignment, Policy};
use jar_events::setup::Opened;
use jar_events::{Bodies, Event, MissingBody, NewBodies, Origin, Recorded};
use jar_hash::Hash;
use jar_journal::{Folds, Forks};
use jar_reducers::{Correction, Decision, State, apply};
use jar_session::encode::ENCODER_VERSION;
use jar_session::session::{WorkerPart, encode_request};
use jar_session::{Error, Located, Result};
pub(crate) use today::Drift;
pub use today::Today;
pub(crate) use watched::Watched;

use crate::events::scan_prepared;

/// The rules under check: [`jar_reducers::decide`], or a variation of it.
pub type Decide<'a> = &'a (dyn Fn(&State, i64, &Event, &dyn Bodies) -> Result<Decision, MissingBody> + Sync);

#[derive(Default)]
pub struct CheckOptions {
    /// These replace the recorded values of their settings throughout.
    pub overrides: Vec<Assignment>,
    pub today: Option<Today>,
    pub allow_redacted: bool,
}

#[derive(Debug)]
pub enum CheckResult {
    Same(Checked),
    Diverged(Divergence),
    /// The step that begins at this event read redacted text, and came out differently.
    Unjudgeable {
        seq: u64,
    },
}

/// What a check that passed has covered.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Checked {
    pub(crate) inputs: u64,
    pub(crate) decisions: u64,
    /// Folded, and never judged.
    pub(crate) imported: u64,
    /// Steps passed over, because they read redacted text.
    pub(crate) redacted: u64,
    /// The request that was rebuilt and matched the hash of the bytes sent.
    pub(crate) request_seq: Option<u64>,
    /// The inputs of the steps that each correction has changed since the recording was made.
    pub(crate) corrected: BTreeMap<Correction, Vec<u64>>,
    /// Whether a worker reported. Its own events are checked apart.
    pub has_workers: bool,
}

impl Checked {
    /// Whether nothing was judged. A note on another agent's session is an input, and decides nothing.
    pub fn is_empty(&self) -> bool {
        self.inputs == self.redacted || (self.has_imported() && self.decisions == 0)
    }

    pub fn has_imported(&self) -> bool {
        self.imported > 0
    }
}

impl fmt::Display for Checked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { inputs, decisions, imported, redacted, request_seq, ref corrected, .. } = *self;
        let mut parts = Vec::new();
        if inputs > 0 || imported == 0 {
            parts.push(format!("{} derived again from {}", count(decisions, "decision"), count(inputs, "input")));
        }
        parts.extend(request_seq.map(|seq| format!("request {seq} rebuilt as sent")));
        parts.extend((imported > 0).then(|| format!("{} only folded, not judged", count(imported, "imported event"))));
        parts.extend((redacted > 0).then(|| format!("{} not judged, being redacted", count(redacted, "step"))));
        write!(f, "{}: {}", count(inputs + decisions + imported, "event"), parts.join("; "))?;
        for (correction, seqs) in corrected {
            let steps = count(seqs.len() as u64, "step");
            let (name, summary) = (correction.name(), correction.summary());
            write!(f, "\n  {steps} changed by the correction `{name}`, first at event {}: {summary}", seqs[0])?;
        }
        Ok(())
    }
}

/// Checks the events up to a point.
pub fn check(point: &Located, options: &CheckOptions, decide: Decide<'_>) -> Result<CheckResult> {
    check_after(0, point, options, decide)
}

/// The events that checks with the same options have passed, which other branches need not repeat.
pub struct Passed(Folds<Option<Standing>>);

impl Default for Passed {
    fn default() -> Self {
        Self(Folds::of_objects(Forks::default()))
    }
}

impl Passed {
    /// Gives what [`check`] gives.
    pub fn check(&self, point: &Located, options: &CheckOptions, decide: Decide<'_>) -> Result<CheckResult> {
        let mut checker = Checker::new(point, 0, options, decide)?;
        // The last request is encoded from the state before it.
        let before_request = checker.last_request_seq.map_or(point.seq, |seq| seq - 1);
        let shared_seq = point.session.inherited_seq().min(before_request);
        let passed = self.0.fold(point.session.history(), shared_seq, None, |standing, seqs| {
            checker.go_on_from(standing);
            match checker.take_all(seqs).transpose() {
                None => Ok(Some(checker.standing())),
                Some(verdict) => Err(Box::new(verdict)),
            }
        });
        match passed {
            Ok(standing) => checker.go_on_from(standing),
            Err(verdict) => return *verdict,
        }
        checker.conclude(shared_seq, point)
    }
}

/// Checks a worker's own events. Those that it inherited are its parent's to answer for.
pub fn check_worker(part: &WorkerPart, options: &CheckOptions, decide: Decide<'_>) -> Result<CheckResult> {
    let point =
        Located { session: part.session.clone(), seq: part.seq, at_head: false, by_number: false, is_bundle: false };
    check_after(part.session.inherited_seq(), &point, options, decide)
}

fn check_after(after_seq: u64, point: &Located, options: &CheckOptions, decide: Decide<'_>) -> Result<CheckResult> {
    Checker::new(point, after_seq, options, decide)?.conclude(after_seq, point)
}

struct Checker<'a> {
    bodies: Watched<'a>,
    options: &'a CheckOptions,
    decide: Decide<'a>,
    /// The events after which a branch began or an export ended. Either may cut a step short.
    cuts: Vec<u64>,
    /// Made from the recorded events, never from the derived ones.
    state: State,
    step: OpenStep,
    /// The corrections that the latest `opened` event does not list.
    lacking: BTreeSet<Correction>,
    /// The state at the last request, and the hash of what was sent.
    last_request: Option<(State, Hash)>,
    /// Known ahead, since a copy of the state at every request would make each next step copy what it changes.
    last_request_seq: Option<u64>,
    checked: Checked,
}

/// How a check stands after the events that have passed.
#[derive(Clone)]
struct Standing {
    state: State,
    step: OpenStep,
    lacking: BTreeSet<Correction>,
    checked: Checked,
    added: NewBodies,
}

/// What the rules derived from the last input, and the record has yet to show.
#[derive(Clone, Default)]
struct OpenStep {
    input: Option<Recorded>,
    derived: VecDeque<Event>,
    bodies: NewBodies,
    has_read_redacted: bool,
    /// It differed for that reason, and is passed over.
    is_excused: bool,
    /// Those that made a difference to it, and that the recording lacks.
    corrections: BTreeSet<Correction>,
    /// It differed for that reason.
    is_corrected: bool,
}

impl<'a> Checker<'a> {
    fn new(point: &'a Located, after_seq: u64, options: &'a CheckOptions, decide: Decide<'a>) -> Result<Self> {
        let session = &point.session;
        let is_request = |recorded: Recorded| matches!(recorded.event, Event::ModelRequest(_)).then_some(recorded.seq);
        // Damage is reported where the check meets it.
        let last_request_seq = session.find_back(point.seq, is_request).ok().flatten();
        let cuts = session.history().cuts()?;
        // A checkpoint is a cache, which a check must not trust.
        let mut state = session.apply_through(State::default(), after_seq)?;
        overrule(&mut state.policy, &options.overrides)?;
        let (step, lacking, checked) = Default::default();
        let bodies = Watched::new(session);
        Ok(Self { bodies, options, decide, cuts, state, step, lacking, last_request: None, last_request_seq, checked })
    }

    fn standing(&self) -> Standing {
        Standing {
            state: self.state.clone(),
            step: self.step.clone(),
            lacking: self.lacking.clone(),
            checked: self.checked.clone(),
            added: self.bodies.added.clone(),
        }
    }

    fn go_on_from(&mut self, standing: Option<Standing>) {
        if let Some(Standing { state, step, lacking, checked, added }) = standing {
            (self.state, self.step, self.lacking, self.checked, self.bodies.added) =
                (state, step, lacking, checked, added);
        }
    }

    /// Takes the events after `after_seq`, which are the last.
    fn conclude(mut self, after_seq: u64, point: &Located) -> Result<CheckResult> {
        if let Some(divergence) = self.take_all(after_seq + 1..=point.seq)? {
            return Ok(divergence);
        }
        if !point.at_head {
            self.step.derived.clear();
        }
        self.close_step()?.map_or_else(|| self.finish(), Ok)
    }

    fn take_all(&mut self, seqs: RangeInclusive<u64>) -> Result<Option<CheckResult>> {
        let (session, mut divergence) = (self.bodies.session, None);
        let prepare = |recorded: Recorded, _, payload: &[u8]| {
            let bodies = watched::read_ahead(session, &recorded.event);
            (recorded, payload.to_vec(), bodies)
        };
        scan_prepared(session, seqs, prepare, |(recorded, payload, bodies)| {
            self.bodies.keep(bodies);
            divergence = self.take(recorded, &payload)?;
            Ok(if divergence.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok(divergence)
    }

    fn take(&mut self, mut recorded: Recorded, payload: &[u8]) -> Result<Option<CheckResult>> {
        self.checked.has_workers |= matches!(recorded.event, Event::WorkerReported(_));
        let divergence = match recorded.origin {
            Origin::Decided => self.compare(&recorded, payload)?,
            Origin::Input | Origin::Imported => self.close_step()?,
        };
        if divergence.is_some() {
            return Ok(divergence);
        }
        overrule_event(&mut recorded.event, self.options, &self.state, &mut self.bodies.added)?;
        if recorded.origin == Origin::Input
            && let Some(divergence) = self.drift(&recorded)?
        {
            return Ok(Some(CheckResult::Diverged(divergence)));
        }
        match recorded.origin {
            Origin::Input => self.open_step(&recorded)?,
            Origin::Decided => self.checked.decisions += 1,
            Origin::Imported => self.checked.imported += 1,
        }
        apply(&mut self.state, recorded.time_ms, &recorded.event);
        match (recorded.origin, &recorded.event) {
            (Origin::Decided, Event::ModelRequest(request)) if self.last_request_seq == Some(recorded.seq) => {
                self.last_request = request.sent.map(|sent| (self.state.clone(), sent));
            }
            (Origin::Input, _) => self.step.input = Some(recorded),
            _ => {}
        }
        Ok(None)
    }

    fn drift(&mut self, input: &Recorded) -> Result<Option<Divergence>> {
        let Some(project) = &self.options.today else { return Ok(None) };
        let mut drifts = project.setup_drifts(&input.event, &self.state, &mut self.bodies)?;
        drifts.extend(project.drift(&input.event, &self.state, &mut self.bodies)?);
        let Some(Drift { recorded, today, .. }) = drifts.first() else { return Ok(None) };
        let payload = recorded.encode();
        Ok(Some(Divergence::of_events(input.seq, None, Some((recorded, &payload)), Some(today), &self.bodies)?))
    }

    fn open_step(&mut self, input: &Recorded) -> Result<()> {
        if let Event::Opened(opened) = &input.event {
            self.refuse_newer(input.seq, opened)?;
            // The rules know this build's wording by its hash, and would not notice that the record has lost it.
            self.bodies.added.over(self.bodies.session).bytes(opened.wording.hash)?;
            let is_lacking = |correction: &Correction| !opened.rules.iter().any(|name| name == correction.name());
            self.lacking = Correction::ALL.iter().copied().filter(is_lacking).collect();
        }
        let Decision { events, bodies, corrections, .. } =
            (self.decide)(&self.state, input.time_ms, &input.event, &self.bodies)?;
        let has_read_redacted = self.bodies.take_redacted();
        let corrections = &corrections & &self.lacking;
        self.step = OpenStep { derived: events.into(), bodies, has_read_redacted, corrections, ..OpenStep::default() };
        self.checked.inputs += 1;
        Ok(())
    }

    fn compare(&mut self, recorded: &Recorded, payload: &[u8]) -> Result<Option<CheckResult>> {
        let derived = self.step.derived.pop_front();
        if derived.as_ref().is_some_and(|derived| compare::agrees(&recorded.event, payload, derived)) {
            return Ok(None);
        }
        self.diverge(Some((&recorded.event, payload)), derived.as_ref())
    }

    fn close_step(&mut self) -> Result<Option<CheckResult>> {
        let unrecorded = self.step.derived.pop_front().filter(|_| !self.cuts.contains(&self.state.seq));
        let verdict = unrecorded.map(|derived| self.diverge(None, Some(&derived))).transpose()?.flatten();
        let step = std::mem::take(&mut self.step);
        self.checked.redacted += u64::from(step.is_excused);
        if let (true, Some(input)) = (step.is_corrected, step.input) {
            for correction in step.corrections {
                self.checked.corrected.entry(correction).or_default().push(input.seq);
            }
        }
        Ok(verdict)
    }

    fn diverge(&mut self, recorded: Option<(&Event, &[u8])>, derived: Option<&Event>) -> Result<Option<CheckResult>> {
        self.step.is_corrected = !self.step.corrections.is_empty();
        if self.step.is_corrected {
            return Ok(None);
        }
        let (input, bodies) = (self.step.input.as_ref(), self.step.bodies.over(&self.bodies));
        self.step.is_excused = self.step.has_read_redacted && self.options.allow_redacted;
        let seq = self.state.seq + 1;
        Ok(match input.filter(|_| self.step.has_read_redacted) {
            _ if self.step.is_excused => None,
            Some(input) => Some(CheckResult::Unjudgeable { seq: input.seq }),
            None => Some(CheckResult::Diverged(Divergence::of_events(seq, input, recorded, derived, &bodies)?)),
        })
    }

    fn refuse_newer(&self, seq: u64, opened: &Opened) -> Result<()> {
        let what = match opened.rules.iter().find(|name| Correction::named(name).is_none()) {
            Some(name) => format!("the correction `{name}`"),
            None if opened.encoder > ENCODER_VERSION => format!("request encoder {}", opened.encoder),
            None => return Ok(()),
        };
        Err(Error::Newer { what: format!("event {seq} of session {}, which names {what},", self.bodies.session.id()) })
    }

    /// Digests vouch for what each request held. Encoding one costs the whole context, so only the last is encoded.
    fn finish(self) -> Result<CheckResult> {
        let Some((state, sent)) = &self.last_request else { return Ok(CheckResult::Same(self.checked)) };
        Ok(match encode_request(state, &self.bodies)?.map(|bytes| Hash::of(&bytes)) {
            Some(rebuilt) if rebuilt == *sent => {
                CheckResult::Same(Checked { request_seq: Some(state.seq), ..self.checked })
            }
            // The bytes that held the secret are gone for good. The digests have vouched for the request.
            _ if self.bodies.take_redacted() => CheckResult::Same(self.checked),
            rebuilt => CheckResult::Diverged(Divergence::of_request(state.seq, *sent, rebuilt)),
        })
    }
}

/// Makes a recorded input what it would have been under `options`.
pub(crate) fn overrule_event(
    event: &mut Event,
    options: &CheckOptions,
    state: &State,
    bodies: &mut NewBodies,
) -> Result<()> {
    if let Some(today) = &options.today {
        today.refresh(event, state, bodies);
    }
    if let Event::Configured(configured) = event {
        overrule(&mut configured.settings, &options.overrides)?;
        // A list from `--tools` would hide the setting.
        configured.tools.take_if(|_| options.overrides.iter().any(|set| set.key().to_string() == "tools.enabled"));
    }
    Ok(())
}

pub(crate) fn overrule(policy: &mut Arc<Policy>, overrides: &[Assignment]) -> Result<()> {
    overrides.iter().try_for_each(|assignment| Arc::make_mut(policy).assign(assignment)).map_err(|error| {
        Error::usage(error.to_string(), "leave it out: `--check` takes only the settings of a `configured` event")
    })
}
