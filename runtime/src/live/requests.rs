//! The effects that ask the session's own models.

use std::time::Instant;

use jar_events::message::{Block, CallId};
use jar_events::models::{ModelId, Route};
use jar_events::repair::Repaired;
use jar_events::side::{SideRequest, SideResponse};
use jar_events::turn::{ModelFailed, ModelResponse};
use jar_events::usage::{RateLimit, RateLimits, Spend};
use jar_reducers::State;
use jar_reducers::plain::without_escapes;
use jar_reducers::state::side::side_outgoing;
use jar_reducers::tools::loose::tool_meant;
use jar_session::Result;

use super::effects::{Effects, Finished, elapsed_ms};
use super::{Inputs, Streamed, Update, refusals};
use crate::models::exchange::{self, Exchange, Lesson};
use crate::models::providers::{Delta, Reply, RequestError};

impl Effects {
    pub(super) fn request(&self, state: &State, seq: u64, route: &Route, body: Vec<u8>) -> Result<Finished> {
        let (started, mut spool) = (Instant::now(), self.spools.start(seq, &self.place.secrets));
        let reply = self.models.send(&route.model, body, &self.cancel, &mut |delta| {
            self.handle.show(Update::Streamed(match delta {
                Delta::Text(text) => Streamed::Text(spool.add(text)),
                Delta::Thinking(text) => Streamed::Thinking(text.into()),
                Delta::Call { name, arguments } => Streamed::Call { name: name.into(), arguments: arguments.into() },
            }));
        });
        let (spend, model) = (spend(route, &reply, started), route.model.clone());
        let mut inputs = self.inputs_after(&model, reply.limits, Vec::new());
        let blocks = reply.blocks.iter().map(|block| block.map(|text| inputs.text(text))).collect();
        let (error, repairs) = match (reply.end, refusals::cut_prompt(state, reply.usage)) {
            (Ok(stop), None) => {
                let masked_calls = reply.blocks.iter().filter_map(|block| self.call_with_key(block)).collect();
                let refusal = reply.refusal.map(|why| inputs.text(&without_escapes(&why)));
                let meant_tools = reply.blocks.iter().filter_map(|block| tool_meant(state, block)).collect();
                inputs.push(ModelResponse { model, blocks, stop, spend, refusal, masked_calls, meant_tools });
                return Ok(Finished { spool_seq: Some(seq), ..inputs.into() });
            }
            (Ok(_), Some((error, window))) => (error, vec![window]),
            (Err(error), _) => {
                let repairs = refusals::offer(state, &self.session, &error, &mut inputs)?;
                (error, repairs)
            }
        };
        let RequestError { failure, cause, status, retry_after_ms, .. } = error;
        let message = inputs.text(&error.message);
        inputs.push(ModelFailed {
            model,
            failure,
            status,
            message,
            retry_after_ms,
            partial: blocks,
            spend,
            cause,
            repairs,
        });
        Ok(Finished { spool_seq: Some(seq), ..inputs.into() })
    }

    fn call_with_key(&self, block: &Block<String>) -> Option<CallId> {
        let Block::ToolCall { id, arguments, .. } = block else { return None };
        if self.place.secrets.scrub(arguments) == *arguments { None } else { Some(id.clone()) }
    }

    pub(super) fn side_call(&self, request_seq: u64, request: &SideRequest) -> Result<Finished> {
        let (started, route) = (Instant::now(), &request.route);
        let mut outgoing = side_outgoing(request, &self.session)?;
        let Exchange { reply, lessons } = exchange::ask(&*self.models, &mut outgoing, &self.cancel);
        let (spend, model) = (spend(route, &reply, started), route.model.clone());
        let (text, failure, cause, retry_after_ms) = match reply.answer() {
            Ok(text) => (text, None, None, None),
            Err(error) => (error.message, Some(error.failure), error.cause, error.retry_after_ms),
        };
        let mut inputs = self.inputs_after(&model, reply.limits, lessons);
        let text = inputs.text(&text);
        Ok(inputs.with(SideResponse { request_seq, model, failure, text, spend, cause, retry_after_ms }).into())
    }

    /// The inputs that a model's reply begins with.
    pub(super) fn inputs_after(&self, model: &ModelId, limits: Vec<RateLimit>, lessons: Vec<Lesson>) -> Inputs {
        let mut inputs = self.handle.inputs();
        for Lesson { repair, cause } in lessons {
            let cause = inputs.text(&cause);
            inputs.push(Repaired { model: model.clone(), repair, cause });
        }
        if limits.is_empty() { inputs } else { inputs.with(RateLimits { model: model.clone(), limits }) }
    }
}

fn spend(route: &Route, reply: &Reply, started: Instant) -> Spend {
    Spend {
        usage: reply.usage,
        cost_nano_usd: reply.cost_on(route),
        duration_ms: elapsed_ms(started),
        ..Spend::default()
    }
}
