//! Refuses a call that would not run as the model meant it, because a mask stands where a secret belongs.

use std::collections::BTreeSet;

use jar_events::tools::ToolCall;
use jar_events::{Bodies, Event};
use jar_reducers::State;
use jar_reducers::state::tools::OpenCall;
use jar_reducers::tools::args::{Call, HostCall};
use jar_reducers::tools::catalog::parse;
use jar_reducers::tools::read_only;
use jar_reducers::wording::fixed::{KEY_IN_CALL, REDACTED_CALL};
use jar_session::{Result, codec};

use super::effects::Effects;
use super::seen_files::named_paths;
use crate::tools::text::Sampled;
use crate::tools::{Context, Mask, resolve};

impl Effects {
    /// The masks in a call's arguments that this session has shown the model in place of a secret.
    pub(super) fn masks_in_use(&self, state: &State, open: &OpenCall) -> Result<Vec<Mask>> {
        let mut in_use = Vec::new();
        for mask in Mask::all_in(&self.session.text(open.arguments)?) {
            if self.has_shown(state, mask)? {
                in_use.push(mask);
            }
        }
        Ok(in_use)
    }

    /// Why `call` may not run. `write` and `edit` judge their own text, since they have the file to compare it with.
    pub(super) fn mask_refusal(&self, open: &OpenCall, call: &HostCall, context: &Context) -> Option<String> {
        if self.session.history().is_redacted(&open.arguments.hash) {
            return Some(REDACTED_CALL.into());
        }
        if open.is_masked {
            return Some(KEY_IN_CALL.into());
        }
        let text = match call {
            HostCall::Bash(bash) => &bash.command,
            HostCall::External { arguments, .. } => arguments,
            _ => call.written_path()?,
        };
        let hides_a_secret = |mask: &Mask| {
            context.masks_in_use.contains(mask) || (*mask == Mask::Key && self.names_a_key_file(call, context))
        };
        let mask = Mask::all_in(text).into_iter().find(hides_a_secret)?;
        let reading = &self.place.config.settings.policy.read_only.commands;
        if call.command().is_some_and(|line| read_only::classify(line, reading).is_ok()) {
            return None;
        }
        Some(format!("Not run: {}", mask.refusal()))
    }

    fn names_a_key_file(&self, call: &HostCall, context: &Context) -> bool {
        let mut files = named_paths(call, context).into_iter().filter_map(|path| Sampled::open(&path).ok());
        files.any(|file| !self.place.secrets.spans(&file.sample).is_empty())
    }

    /// It reads the whole branch, which only a call that holds a mask has to wait for.
    fn has_shown(&self, state: &State, mask: Mask) -> Result<bool> {
        let history = self.session.history();
        if mask == Mask::Redacted && !history.has_redactions() {
            return Ok(false);
        }
        let mut quoting = BTreeSet::new();
        let shown = self.session.find(1..=state.seq, |recorded| match &recorded.event {
            Event::ToolCall(call) if mask == Mask::Key && self.quotes_the_mask(call) => {
                quoting.insert(call.id.clone());
                None
            }
            Event::ToolResult(result) if quoting.remove(&result.id) => None,
            event => self.shows(event, mask).then_some(()),
        })?;
        Ok(shown.is_some())
    }

    /// Whether it read a file that really holds the text of the mask, and no key.
    fn quotes_the_mask(&self, call: &ToolCall) -> bool {
        let arguments = self.session.text(call.arguments).unwrap_or_default();
        let Ok(Call::Host(HostCall::Read(read))) = parse(&call.name, &arguments) else { return false };
        let file = Sampled::open(&resolve(&self.tool_context(), &read.path));
        file.is_ok_and(|file| Mask::Key.is_in(&file.sample) && self.place.secrets.spans(&file.sample).is_empty())
    }

    fn shows(&self, event: &Event, mask: Mask) -> bool {
        let may_hold_mask = match event {
            Event::ModelResponse(response) if mask == Mask::Key => return !response.masked_calls.is_empty(),
            Event::ModelResponse(_) | Event::ToolCall(_) | Event::Opened(_) => false,
            // A worker's task may quote what was redacted in its parent.
            Event::Assigned(_) | Event::Ordered(_) => true,
            _ => mask == Mask::Key,
        };
        codec::bodies_in(&event.encode()).into_iter().any(|hash| {
            (mask == Mask::Redacted && self.session.history().is_redacted(&hash))
                || (may_hold_mask && self.session.bytes(hash).is_ok_and(|body| mask.is_in(&body)))
        })
    }
}
