//! One step in the making: the rules read its state, and add events and effects to it.

use std::cell::OnceCell;

use jar_events::conversation::{Notice, NoticeQueued, Topic};
use jar_events::message::{Block, CallId};
use jar_events::{Bodies, Event, MissingBody, Text};

use crate::state::tools::OpenCall;
use crate::tools::args::{Call, HostCall};
use crate::tools::malformed::Malformed;
use crate::tools::{catalog, loose};
use crate::wording::{self, Phrase};
use crate::{Correction, Decision, Effect, State, apply};

/// Text for a model: a phrase, or what has been put together from phrases.
pub(crate) trait Words {
    fn text(self, step: &Step) -> String;
}

impl Words for Phrase<'_> {
    fn text(self, step: &Step) -> String {
        step.say(self)
    }
}

impl<T: AsRef<str> + ?Sized> Words for &T {
    fn text(self, _: &Step) -> String {
        self.as_ref().to_owned()
    }
}

pub(crate) struct Step<'a> {
    /// With the input and every event so far applied.
    pub state: State,
    bodies: &'a dyn Bodies,
    decision: Decision,
    /// Rules go on with empty text, and the whole step is then refused.
    missing: OnceCell<MissingBody>,
}

impl<'a> Step<'a> {
    pub(crate) fn new(state: State, bodies: &'a dyn Bodies) -> Self {
        Self { state, bodies, decision: Decision::default(), missing: OnceCell::new() }
    }

    pub(crate) fn finish(self) -> Result<Decision, MissingBody> {
        self.missing.into_inner().map_or(Ok(self.decision), Err)
    }

    /// Notes that the rules decided this step otherwise before `correction`.
    pub(crate) fn correct(&mut self, correction: Correction) {
        self.decision.corrections.insert(correction);
    }

    pub(crate) fn emit(&mut self, event: impl Into<Event>) {
        let (event, time_ms) = (event.into(), self.state.time_ms);
        apply(&mut self.state, time_ms, &event);
        self.decision.events.push(event);
    }

    pub(crate) fn perform(&mut self, effect: Effect) {
        self.decision.effects.push(effect);
    }

    pub(crate) fn read(&self, text: Text) -> String {
        self.or_missing(self.decision.bodies.over(self.bodies).text(text))
    }

    /// Empty if there is none.
    pub(crate) fn read_or_empty(&self, text: Option<Text>) -> String {
        text.map(|text| self.read(text)).unwrap_or_default()
    }

    /// `None` if the arguments make no sense.
    pub(crate) fn parse(&self, tool: &str, arguments: Text) -> Option<Call> {
        catalog::parse(tool, &self.read(arguments)).ok()
    }

    /// A call that is about to be judged, read by its tool's schema.
    pub(crate) fn read_call(&mut self, open: &OpenCall) -> Result<Call, Malformed> {
        let text = self.read(open.arguments);
        let sent = catalog::object(&text)?;
        let mut call = catalog::read(&open.name, &sent);
        if let (Ok(Call::Host(HostCall::External { arguments, .. })), Some(tool)) =
            (&mut call, self.state.external_tool(&open.name))
        {
            *arguments = loose::for_server(&self.read(tool.parameters), &sent).to_string();
        }
        let is_wrapped = text.trim_start().starts_with(|first: char| first != '{');
        let missed = catalog::named(&open.name).filter(|tool| (tool.read)(&sent) != call);
        if is_wrapped || missed.is_some() {
            self.correct(Correction::LooseArguments);
        }
        if missed.is_some_and(|tool| loose::has_plain_value(tool.schema(), &sent)) {
            self.correct(Correction::PlainValues);
        }
        call
    }

    pub(crate) fn write(&mut self, text: impl Words) -> Text {
        let text = text.text(self);
        self.decision.bodies.add_text(&text)
    }

    /// A phrase of the session's wording, with its `{placeholders}` filled.
    pub(crate) fn say(&self, phrase: Phrase<'_>) -> String {
        self.or_missing(wording::say(&self.state, self.bodies, phrase))
    }

    pub(crate) fn has_wording(&self, name: &str) -> bool {
        self.or_missing(wording::is_recorded(&self.state, self.bodies, name))
    }

    /// A tool's description or schema, which the session's wording holds as `tool.NAME` or `tool.NAME.parameters`.
    pub(crate) fn tool_wording(&self, name: &str) -> String {
        self.or_missing(wording::look_up(&self.state, self.bodies, name, &[]))
    }

    /// A copy of the call that `id` names, if there is one and it has no result yet.
    pub(crate) fn open_call(&self, id: Option<&CallId>) -> Option<OpenCall> {
        self.state.turn.call(id?).cloned()
    }

    /// The first `max_named` of a line for each file, and one for the rest.
    pub(crate) fn file_list(&self, lines: impl ExactSizeIterator<Item = String>, max_named: usize) -> String {
        let more = lines.len().saturating_sub(max_named);
        let mut named: Vec<_> = lines.take(max_named).collect();
        if more > 0 {
            named.push(self.say(Phrase::FilesMore { count: &more.to_string() }));
        }
        named.join("\n")
    }

    /// Tells the model something in jar's own voice. No request may be under way.
    pub(crate) fn notify(&mut self, topic: Topic, text: impl Words) {
        let text = self.in_own_voice(text);
        self.emit(Notice::plain(topic, text));
    }

    /// Like [`Self::notify`], at any time: it goes with the next request.
    pub(crate) fn notify_later(&mut self, topic: Topic, text: impl Words) {
        let text = self.in_own_voice(text);
        self.emit(NoticeQueued { topic, text });
    }

    pub(crate) fn in_own_voice(&mut self, text: impl Words) -> Text {
        self.write(Phrase::Notice { text: &text.text(self) })
    }

    /// The user's own words, marked as theirs. Empty if they gave none.
    pub(crate) fn relay(&mut self, text: &str) -> String {
        if text.is_empty() {
            return String::new();
        }
        self.correct(Correction::RelayedWords);
        self.say(Phrase::UserSaid { text })
    }

    /// What the model said in its latest response.
    pub(crate) fn last_answer(&self) -> String {
        let latest = self.state.conversation.replies().next_back();
        let said = latest.iter().flat_map(|(_, reply)| &reply.blocks).filter_map(Block::said);
        said.map(|text| self.read(*text)).collect::<Vec<_>>().join("\n")
    }

    fn or_missing<T: Default>(&self, read: Result<T, MissingBody>) -> T {
        read.unwrap_or_else(|missing| {
            self.missing.get_or_init(|| missing);
            T::default()
        })
    }
}
