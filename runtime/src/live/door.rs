//! The frontends' one door: what a person said goes in, and how the run ended comes out.

use std::sync::mpsc::{self, Receiver};

use jar_events::Event;
use jar_events::consult::{Opinion, OpinionStatus};
use jar_events::conversation::{Attachment, Timing};
use jar_events::goal::{Goal, Pause};
use jar_events::message::Image;
use jar_events::pairing::PairAction;
use jar_events::turn::{Ending, ModelFailed};
use jar_reducers::rules::utterance::effort;
use jar_reducers::rules::utterance::mentions::{self, Mention};
use jar_reducers::state::cards::OpenCard;
use jar_reducers::{State, Utterance};
use jar_session::Error;

use super::commands::Call;
use super::{Inputs, Live, Update, mentioned};
use crate::models::images::for_route;
use crate::{Cancel, Servers, Workplace};

pub enum Said {
    Prompt {
        text: String,
        images: Vec<Image<Vec<u8>>>,
        /// Only the frontend knows which of the text the user wrote.
        mentions: Vec<Mention>,
        timing: Timing,
    },
    Utterance(Utterance),
}

#[derive(Debug, thiserror::Error)]
pub enum SayError {
    /// It does not fit the moment, for this reason. The session can go on.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Failed(#[from] Error),
}

/// A command, with what it stands for.
type Expanded = (Call, Attachment<String>);

/// A prompt whose command is running its shell lines. Dropping this stops them, and nothing is sent.
pub struct Expanding {
    said: Option<Said>,
    outcome: Receiver<Result<Expanded, String>>,
    cancel: Cancel,
}

impl Drop for Expanding {
    fn drop(&mut self) {
        self.cancel.cancel();
    }
}

impl Said {
    /// Whether [`Live::say`] would wait for a program or a server.
    pub fn takes_time(&self, place: &Workplace, servers: &Servers) -> bool {
        matches!(self.call(place, servers, ""), Ok(Some(call)) if call.takes_time())
    }

    /// Refuses what the record alone rules out, so that no session is taken for it.
    pub fn check_before_opening(&self, state: &State) -> Result<(), SayError> {
        if self.is_judged_by_files() && state.diff.latest.is_some() { Ok(()) } else { self.check(state) }
    }

    fn is_judged_by_files(&self) -> bool {
        matches!(self, Self::Utterance(Utterance::Pair(PairAction::Explain)))
    }

    /// Whether its inputs, or its refusal, depend on what the session finds as it opens.
    pub(super) fn needs_open_session(&self, place: &Workplace, servers: &Servers) -> Result<bool, SayError> {
        Ok(self.call(place, servers, "")?.is_some()
            || self.is_judged_by_files()
            || matches!(self, Self::Utterance(Utterance::Effort(_)))
            || !mentioned::find(&self.mentions(), place, servers).is_empty())
    }

    fn mentions(&self) -> Vec<Mention> {
        match self {
            Self::Prompt { mentions, .. } => mentions.clone(),
            Self::Utterance(said) => mentions::in_prompt(said.prompt().unwrap_or_default()),
        }
    }

    /// The command of the user's own that its prompt calls.
    fn call(&self, place: &Workplace, servers: &Servers, session_id: &str) -> Result<Option<Call>, SayError> {
        let prompt = match self {
            Self::Prompt { text, .. } => text,
            Self::Utterance(said) => said.prompt().unwrap_or_default(),
        };
        Call::in_prompt(prompt, place, servers, session_id).map_err(SayError::Refused)
    }

    fn check(&self, state: &State) -> Result<(), SayError> {
        let checked = match self {
            Self::Prompt { text, .. } => Utterance::check_prompt(text),
            Self::Utterance(utterance) => utterance.check(state).map_err(jar_describe::refusals::of_utterance),
        };
        checked.map_err(SayError::Refused)
    }

    pub(super) fn add_to(self, inputs: Inputs, state: &State) -> Inputs {
        match self {
            Self::Prompt { text, images, timing, .. } => {
                inputs.prompt(&text, for_route(images, state.route.as_deref()), timing)
            }
            Self::Utterance(Utterance::Effort(level)) => match effort::set(state, level) {
                Some(models) => inputs.with(models),
                None => inputs,
            },
            Self::Utterance(utterance) => inputs.say(&utterance),
        }
    }
}

impl Live {
    /// Looks at the files if `said` is about them, and journals it unless it is refused.
    pub fn say(&mut self, said: Said) -> Result<(), SayError> {
        match said {
            Said::Utterance(Utterance::Pair(_)) => self.catch_up_with_tree()?,
            Said::Utterance(Utterance::Consult(_)) => self.look_at_files()?,
            _ => {}
        }
        said.check(self.state())?;
        let Some(mut call) = said.call(self.place(), &self.effects.servers, self.session.id().as_str())? else {
            return self.journal(said, None);
        };
        let command = call.run(self.place(), &Cancel::default()).map_err(SayError::Refused)?;
        self.journal(said, Some((call, command)))
    }

    /// For what [`Said::takes_time`], in a frontend that must not wait. Its waker is called when [`Self::say_expanded`] is due.
    pub fn expand(&self, said: Said) -> Result<Expanding, SayError> {
        said.check(self.state())?;
        let call = said.call(self.place(), &self.effects.servers, self.session.id().as_str())?;
        let mut call = call.ok_or_else(|| SayError::Refused("that command is gone".into()))?;
        let (sender, outcome) = mpsc::channel();
        let (place, handle, cancel) = (self.place().clone(), self.handle(), Cancel::default());
        let expanding = Expanding { said: Some(said), outcome, cancel: cancel.clone() };
        std::thread::spawn(move || {
            let _ = sender.send(call.run(&place, &cancel).map(|command| (call, command)));
            handle.waker.iter().for_each(|wake| wake());
        });
        Ok(expanding)
    }

    /// `None` while its lines still run.
    pub fn say_expanded(&mut self, expanding: &mut Expanding) -> Option<Result<(), SayError>> {
        let (outcome, said) = (expanding.outcome.try_recv().ok()?, expanding.said.take()?);
        let expanded = said.check(self.state()).and(outcome.map_err(SayError::Refused));
        Some(expanded.and_then(|expanded| self.journal(said, Some(expanded))))
    }

    fn journal(&mut self, said: Said, expanded: Option<Expanded>) -> Result<(), SayError> {
        let (mut mentions, mut attached, mut images) = (said.mentions(), Vec::new(), Vec::new());
        let mut inputs = self.handle().inputs();
        if let Some((mut call, mut command)) = expanded {
            if let Some(spec) = command.terms.model.take() {
                match self.place().model_choice(&*self.effects.models).for_command(self.state(), &spec) {
                    Ok(models) => {
                        inputs.push(models);
                        command.terms.model = Some(spec);
                    }
                    Err(why) => {
                        call.warnings
                            .push(format!("{} runs on the session's model, not `{spec}`: {why}", command.name));
                    }
                }
            }
            attached.push(command);
            mentions.append(&mut call.mentions);
            images = for_route(call.images, self.state().route.as_deref());
            self.updates.extend(call.warnings.into_iter().map(Update::Warning));
        }
        let found = mentioned::find(&mentions, self.place(), &self.effects.servers);
        let mut inputs = said.add_to(inputs, self.state()).attaching(&attached, images);
        if !found.is_empty() {
            inputs = self.attach(found, inputs);
        }
        Ok(self.submit_from_user(inputs)?)
    }
}

/// Follows the events that come of what was said, to tell how that ended.
#[derive(Default)]
pub struct Run {
    ending: Option<Ending>,
    last_failure: Option<ModelFailed>,
    unmet_goal: Option<Goal>,
    wants_opinion: bool,
    failed_opinion: Option<Opinion>,
}

pub enum RunEnd {
    /// What was said needed no turn.
    NoTurn,
    Done,
    AtCard(OpenCard),
    OpinionFailed(Opinion),
    RequestFailed(ModelFailed),
    GoalNotMet(Goal),
    Stopped(Ending),
}

impl Run {
    pub fn observe(&mut self, event: &Event) {
        match event {
            // Whatever ended before the request, as when the opening closed a turn, was the last run's.
            Event::ConsultWanted(_) => *self = Self { wants_opinion: true, ..Self::default() },
            Event::PlanRequested(_)
            | Event::GoalRequested(_)
            | Event::PairRequested(_)
            | Event::Answer(_)
            | Event::ModelsSet(_) => {
                *self = Self::default();
            }
            Event::Opinion(opinion) if self.wants_opinion && opinion.standing == OpinionStatus::Failed => {
                self.failed_opinion = Some(opinion.clone());
            }
            Event::ModelFailed(failed) => self.last_failure = Some(failed.clone()),
            Event::GoalChanged(changed) => {
                self.unmet_goal =
                    changed.goal.filter(|goal| matches!(goal.pause, Some(Pause::Rounds | Pause::Blocked)));
            }
            Event::TurnEnded(ended) => self.ending = Some(ended.ending),
            _ => {}
        }
    }

    /// Whether a second opinion is what was asked for.
    pub fn wants_opinion(&self) -> bool {
        self.wants_opinion
    }

    pub fn end(self, state: &State) -> RunEnd {
        if let Some(opinion) = self.failed_opinion {
            return RunEnd::OpinionFailed(opinion);
        }
        if let Some(card) = state.card() {
            return if self.wants_opinion { RunEnd::NoTurn } else { RunEnd::AtCard(card.clone()) };
        }
        match self.ending {
            None => RunEnd::NoTurn,
            Some(Ending::Done) if let Some(goal) = self.unmet_goal => RunEnd::GoalNotMet(goal),
            Some(Ending::Done | Ending::HandedOver) => RunEnd::Done,
            Some(Ending::Failed) if let Some(failed) = self.last_failure => RunEnd::RequestFailed(failed),
            Some(ending) => RunEnd::Stopped(ending),
        }
    }
}
