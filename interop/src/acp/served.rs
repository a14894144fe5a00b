//! One session that an editor drives.

use std::time::Instant;

use agent_client_protocol_schema::v1::{
    AvailableCommand, AvailableCommandInput, AvailableCommandsUpdate, ContentBlock, Cost, EmbeddedResourceResource,
    SessionUpdate, StopReason, UnstructuredCommandInput, UsageUpdate,
};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jar_describe::{effort, refusals};
use jar_events::cards::{Answer, Choice};
use jar_events::conversation::Timing;
use jar_events::message::Image;
use jar_events::plan::PlanAction;
use jar_events::turn::{Ending, Halt, Interrupt};
use jar_events::{Bodies, Event};
use jar_reducers::Utterance;
use jar_reducers::rules::utterance::commands::{self, Command, OwnCommand};
use jar_reducers::rules::utterance::mentions::{self, Mention};
use jar_reducers::state::context::budget::Budget;
use jar_runtime::live::{Choices, Live, Run, RunEnd, Said, Streamed, Update, attach};
use jar_runtime::tools::sendable_image;
use serde_json::{Value, json};

use super::Peer;
use super::options::{self, Options};
use super::updates::{Translator, mode};
use super::wire::{RpcError, agent_says, call_json, chunk, jar_says};

/// How far the user has come with the waiting card.
#[derive(Clone, Copy)]
enum Asked {
    /// Our request with this id offers its options.
    Options(u64),
    /// Our request with this id asks for the text that the choice needs.
    Form(u64, Choice),
    /// The client has no forms, so its next prompt is that text.
    NextPrompt(Choice),
}

pub(super) struct Served {
    pub live: Live,
    translator: Translator,
    options: Options,
    /// The `session/prompt` request that the running turn answers.
    prompt: Option<Value>,
    asked: Option<Asked>,
    run: Run,
    /// jar's own answer to the prompt, until it is sent.
    answer: Option<String>,
    /// Held back until the client has been told of the session.
    opening_warnings: Vec<String>,
}

impl Served {
    /// Sends the history so far, as `session/load` demands.
    pub(super) fn new(mut live: Live, peer: &mut Peer) -> Result<Self, RpcError> {
        let config = &live.host().config;
        let mut opening_warnings = Vec::from_iter(config.warnings.iter().cloned().chain(config.trust_warnings()));
        opening_warnings.extend(config.set_up_warnings());
        while let Some(update) = live.next(Some(Instant::now()))? {
            if let Update::Warning(warning) = update {
                opening_warnings.push(warning);
            }
        }
        let session = live.session();
        let mut translator = Translator::default();
        let failure = session.find(.., |recorded| {
            let updates = translator.updates(&recorded, session, true);
            updates.map(|all| all.iter().for_each(|update| peer.update(session.id(), update))).err()
        })?;
        failure.map_or(Ok(()), Err)?;
        let options = Options::new(&live.host().config.settings, &*live.host().models, live.state());
        Ok(Self {
            live,
            translator,
            options,
            prompt: None,
            asked: None,
            run: Run::default(),
            answer: None,
            opening_warnings,
        })
    }

    pub(super) fn description(&self) -> Value {
        let current = mode(self.live.state().plan.is_planning());
        let modes = json!({"currentModeId": current, "availableModes": options::modes("id")});
        json!({"sessionId": self.live.session().id(), "modes": modes, "configOptions": self.options.to_json()})
    }

    pub(super) fn greet(&mut self, peer: &mut Peer) {
        let id = self.live.session().id();
        let own = jar_runtime::live::commands::offered(self.live.host(), &self.live.host().servers)
            .into_iter()
            .map(offered_own);
        let offered = AvailableCommandsUpdate::new(commands::ALL.iter().filter_map(offered).chain(own).collect());
        peer.update(id, &SessionUpdate::AvailableCommandsUpdate(offered));
        self.opening_warnings.drain(..).for_each(|warning| peer.update(id, &shown_warning(&warning)));
    }

    fn say(&mut self, utterance: Utterance) -> Result<(), RpcError> {
        Ok(self.live.say(Said::Utterance(utterance))?)
    }

    /// Words are taken while a card waits. They then stand in for the prompt whose turn opened it, which is returned.
    pub(super) fn prompt(&mut self, id: Value, blocks: Vec<ContentBlock>) -> Result<Option<Value>, RpcError> {
        if self.prompt.is_some() && self.live.state().card().is_none() {
            return Err(RpcError::invalid("a turn is under way; cancel it first"));
        }
        let mentions = blocks.iter().flat_map(mentions_in).collect();
        let (text, images) = read_prompt(blocks)?;
        Utterance::check_prompt(&text).map_err(RpcError::invalid)?;
        let answer = match (self.asked.take(), self.live.state().card()) {
            (Some(Asked::NextPrompt(choice)), Some(card)) if images.is_empty() => {
                card.parse_answer(choice.name(), Some(text.clone())).ok()
            }
            _ => None,
        };
        match Utterance::of_line(&text).or(answer.map(Utterance::Answer)) {
            Some(Utterance::ShowEffort) => self.answer = Some(effort::with_levels(self.live.state())),
            Some(Utterance::ShowServers) => {
                self.answer = Some(jar_runtime::tools::servers::summary(self.live.host(), &self.live.host().servers));
            }
            Some(utterance @ Utterance::Effort(_)) => {
                self.say(utterance)?;
                self.answer = Some(effort::in_use(self.live.state()));
            }
            Some(utterance) => self.say(utterance)?,
            None => self.live.say(Said::Prompt { text, images, mentions, timing: Timing::Steer })?,
        }
        self.run = Run::default();
        Ok(self.prompt.replace(id))
    }

    pub(super) fn cancel(&mut self) -> Result<(), RpcError> {
        self.asked = None;
        let inputs = self.live.handle().inputs();
        match self.live.state().card() {
            Some(card) if !self.live.state().turn.is_active() => {
                self.say(Utterance::Answer(Answer::choosing(card.seq, Choice::Dismiss)))
            }
            _ => Ok(self.live.submit(inputs.with(Interrupt { cause: Halt::User }))?),
        }
    }

    pub(super) fn set_mode(&mut self, wanted: &str) -> Result<(), RpcError> {
        match [false, true].into_iter().find(|plans| mode(*plans) == wanted) {
            None => Err(RpcError::invalid(format!("there is no mode `{wanted}`"))),
            Some(plans) if plans == self.live.state().plan.is_planning() => Ok(()),
            Some(plans) => self.say(Utterance::Plan(if plans { PlanAction::Enter } else { PlanAction::Exit })),
        }
    }

    /// Gives all the options as they then stand.
    pub(super) fn set_option(&mut self, id: &str, value: &str, choices: Choices) -> Result<Value, RpcError> {
        match id {
            options::MODE => self.set_mode(value)?,
            options::MODEL => {
                let choices = Choices { model: Some(value.into()), ..choices };
                self.live.reconfigure(self.live.host().clone(), &choices)?;
            }
            _ => return Err(RpcError::invalid(format!("there is no option `{id}`"))),
        }
        self.options.catch_up(self.live.state());
        Ok(json!({"configOptions": self.options.to_json()}))
    }

    /// Anything but one of the card's own options is a dismissal.
    pub(super) fn answered(&mut self, id: &Value, result: &Value, peer: &mut Peer) -> Result<(), RpcError> {
        let asked =
            self.asked.take_if(|asked| matches!(asked, Asked::Options(ours) | Asked::Form(ours, _) if id == ours));
        let Some((asked, card)) = asked.zip(self.live.state().card()) else { return Ok(()) };
        let answer = if let Asked::Form(_, choice) = asked {
            let text = result["content"]["text"]
                .as_str()
                .filter(|text| result["action"] == "accept" && !text.trim().is_empty());
            card.parse_answer(choice.name(), text.map(String::from))
        } else {
            let option = result["outcome"]["optionId"].as_str().unwrap_or_default();
            let takes_text = |choice: &Choice| choice.needs_text() || *choice == Choice::Reply;
            if let Some(choice) =
                card.card.choices().iter().copied().filter(takes_text).find(|choice| choice.name() == option)
            {
                self.asked = Some(self.ask_for_text(choice, peer)?);
                return Ok(());
            }
            card.parse_answer(option, None)
        };
        self.say(Utterance::Answer(answer.unwrap_or_else(|_| Answer::choosing(card.seq, Choice::Dismiss))))
    }

    /// The card stays open meanwhile.
    fn ask_for_text(&mut self, choice: Choice, peer: &mut Peer) -> Result<Asked, RpcError> {
        let (session, meaning) = (self.live.session(), jar_describe::choice(choice));
        let question = self.live.state().card().and_then(|card| card.question());
        let question = question.map(|question| session.text(question.text)).transpose()?;
        if peer.has_forms {
            let field = json!({"type": "string", "title": meaning, "minLength": 1});
            let schema = json!({"type": "object", "properties": {"text": field}, "required": ["text"]});
            let message = question.as_deref().unwrap_or(meaning);
            let form =
                json!({"sessionId": session.id(), "mode": "form", "message": message, "requestedSchema": schema});
            return Ok(Asked::Form(peer.request("elicitation/create", form), choice));
        }
        let question = question.map(|question| question + " ").unwrap_or_default();
        let text = format!("\n\n{question}{meaning}: your next message is the answer.");
        peer.update(session.id(), &agent_says(text));
        if let Some(id) = self.prompt.take() {
            peer.end_prompt(&id, Ok(StopReason::EndTurn));
        }
        Ok(Asked::NextPrompt(choice))
    }

    /// Passes on what has happened, then asks about a waiting card or answers the prompt.
    pub(super) fn pump(&mut self, peer: &mut Peer) -> Result<(), RpcError> {
        let session = self.live.session().clone();
        while let Some(update) = self.live.next(Some(Instant::now()))? {
            self.translate(update)?.iter().for_each(|update| peer.update(session.id(), update));
        }
        if let Some(answer) = self.answer.take() {
            peer.update(session.id(), &jar_says(&answer));
        }
        let state = self.live.state();
        if self.options.catch_up(state) {
            let update = json!({"sessionUpdate": "config_option_update", "configOptions": self.options.to_json()});
            peer.send(json!({"method": "session/update", "params": {"sessionId": session.id(), "update": update}}));
        }
        match state.card() {
            Some(card) if self.asked.is_none() => {
                let (call, options) = self.translator.card(card, state, &session)?;
                let params = json!({"sessionId": session.id(), "toolCall": call_json(&call), "options": options});
                self.asked = Some(Asked::Options(peer.request("session/request_permission", params)));
            }
            Some(_) => {}
            None => {
                self.asked = None;
                if !state.is_busy()
                    && let Some(id) = self.prompt.take()
                {
                    peer.end_prompt(&id, self.stop_reason());
                }
            }
        }
        Ok(())
    }

    /// The session cannot go on.
    pub(super) fn fail(self, error: RpcError, peer: &mut Peer) {
        if let Some(id) = self.prompt {
            peer.respond(&id, Err(error));
        }
    }

    fn translate(&mut self, update: Update) -> Result<Vec<SessionUpdate>, RpcError> {
        let (session, state) = (self.live.session(), self.live.state());
        let recorded = match update {
            Update::Recorded(recorded, _) => recorded,
            Update::Streamed(Streamed::Text(text)) => return Ok(vec![agent_says(text)]),
            Update::Streamed(Streamed::Thinking(text)) if !text.is_empty() => {
                return Ok(vec![SessionUpdate::AgentThoughtChunk(chunk(text))]);
            }
            Update::Streamed(Streamed::Call { name, arguments }) => {
                return Ok(Vec::from_iter(self.translator.arriving.take(&name, &arguments)));
            }
            Update::Streamed(_) => return Ok(Vec::new()),
            Update::Warning(warning) => return Ok(vec![shown_warning(&warning)]),
        };
        self.run.observe(&recorded.event);
        let mut updates = self.translator.updates(&recorded, session, false)?;
        match &recorded.event {
            // A late answer to it must not count for the next card.
            Event::CardClosed(_) => self.asked = None,
            Event::ModelResponse(_) if let Some(budget) = Budget::of(state) => {
                let usage = UsageUpdate::new(state.conversation.estimated_tokens(), budget.window_tokens);
                let cost = state.usage.total.cost().map(|cost| Cost::new(cost.usd(), "USD"));
                updates.push(SessionUpdate::UsageUpdate(usage.cost(cost)));
            }
            _ => {}
        }
        Ok(updates)
    }

    fn stop_reason(&mut self) -> Result<StopReason, RpcError> {
        match std::mem::take(&mut self.run).end(self.live.state()) {
            RunEnd::Stopped(Ending::Truncated) => Ok(StopReason::MaxTokens),
            RunEnd::Stopped(Ending::Refused) => Ok(StopReason::Refusal),
            RunEnd::Stopped(Ending::Interrupted | Ending::TimedOut) => Ok(StopReason::Cancelled),
            RunEnd::Stopped(Ending::MaxTurns | Ending::MaxCost) => Ok(StopReason::MaxTurnRequests),
            RunEnd::Stopped(Ending::TooLarge) => {
                let (cause, next_step) = refusals::too_large(self.live.state());
                Err(RpcError::internal(format!("{cause}; {next_step}")))
            }
            RunEnd::Stopped(other) => Err(RpcError::internal(self.explain(other)?)),
            RunEnd::RequestFailed(_) => Err(RpcError::internal(self.explain(Ending::Failed)?)),
            RunEnd::NoTurn | RunEnd::Done | RunEnd::AtCard(_) | RunEnd::OpinionFailed(_) | RunEnd::GoalNotMet(_) => {
                Ok(StopReason::EndTurn)
            }
        }
    }

    /// With the server's cause and the next step, if a request has failed.
    fn explain(&self, ending: Ending) -> Result<String, RpcError> {
        let (setbacks, words) = (&self.translator.setbacks, jar_describe::ending(ending));
        Ok(match setbacks.message().zip(setbacks.next_step(ending)) {
            Some((cause, next_step)) => format!("{words}: {}; {next_step}", self.live.session().text(cause)?),
            None => words.into(),
        })
    }
}

type Images = Vec<Image<Vec<u8>>>;

fn read_prompt(blocks: Vec<ContentBlock>) -> Result<(String, Images), RpcError> {
    let (mut parts, mut images) = (Vec::new(), Vec::new());
    for block in blocks {
        match block {
            ContentBlock::Text(content) => parts.push(content.text),
            ContentBlock::ResourceLink(link) => parts.push(link.uri),
            ContentBlock::Resource(embedded) => match embedded.resource {
                EmbeddedResourceResource::TextResourceContents(file) => parts.extend([file.uri, file.text]),
                EmbeddedResourceResource::BlobResourceContents(file) => parts.push(file.uri),
                _ => {}
            },
            ContentBlock::Image(image) => {
                let image = BASE64_STANDARD.decode(image.data).ok().and_then(sendable_image);
                images.push(image.ok_or_else(|| RpcError::invalid("a model cannot take that image"))?);
            }
            _ => return Err(RpcError::invalid("a prompt can hold only text, images and resources")),
        }
    }
    let text = parts.join("\n");
    if text.trim().is_empty() && images.is_empty() {
        Err(RpcError::invalid("the prompt is empty"))
    } else {
        Ok((text, images))
    }
}

/// An embedded resource brings its own text, in which nothing is the user's word.
fn mentions_in(block: &ContentBlock) -> Vec<Mention> {
    match block {
        ContentBlock::Text(content) => mentions::in_prompt(&content.text),
        ContentBlock::ResourceLink(link) => Vec::from_iter(attach::mention_of_link(&link.uri)),
        _ => Vec::new(),
    }
}

fn offered(command: &Command) -> Option<AvailableCommand> {
    let screenless = command.screenless.as_ref()?;
    let input = AvailableCommandInput::Unstructured(UnstructuredCommandInput::new(screenless.arguments));
    Some(AvailableCommand::new(command.name, screenless.help).input(input))
}

fn offered_own(command: OwnCommand) -> AvailableCommand {
    let input = AvailableCommandInput::Unstructured(UnstructuredCommandInput::new(command.arguments));
    AvailableCommand::new(command.name, command.help).input(input)
}

/// The protocol has no warnings, and editors hide standard error.
fn shown_warning(warning: &str) -> SessionUpdate {
    agent_says(format!("\n\nWarning from jar: {warning}\n\n"))
}
