//! The stuck gate: a call that is repeated to no effect, and failures in a row.

use jar_events::Text;
use jar_events::consult::{Cause, OpinionStatus, Reviewer, Streak, Subject};
use jar_events::conversation::Topic;
use jar_events::tools::{Status, ToolResult};
use serde_json::Value;

use super::{Heard, advice, reviewer};
use crate::rules::step::Step;
use crate::state::tools::OpenCall;
use crate::tools::args::{Call, HostCall};
use crate::tools::read_only::{commands, is_among};
use crate::tools::{Look, catalog};
use crate::wording::Phrase;
use crate::{Correction, Effect};

const REPEATS: usize = 3;
const WINDOW_CALLS: usize = 8;
/// The next request waits this long, so that a quick advisor is heard before another attempt.
const GRACE_MS: u64 = 2000;
/// Finding nothing, or finding a difference, is a result of these and not a failure.
const EXPLORATORY: &str = "grep egrep fgrep rg ag ack find fd ls tree cat head tail wc stat file which type test [ \
    diff cmp pgrep";
const EXPLORATORY_GIT: &str = "grep diff log show status ls-files";
/// They only prepare for the command that matters.
const PRELUDES: &str = "cd pushd export set source . echo true";

/// `None` past a cap and during the cooldown.
fn advisor(step: &mut Step) -> Option<Reviewer> {
    let (state, settings) = (&step.state, &step.state.policy.consult);
    let used = state.consults.automatic;
    let cooldown_ms = settings.cooldown_seconds.saturating_mul(1000);
    let is_cool = used.last_ms.is_none_or(|last_ms| state.time_ms >= last_ms.saturating_add_unsigned(cooldown_ms));
    let is_asking = state.consults.open.iter().any(|open| open.cause.subject() == Subject::Stuck);
    let has_room = used.this_prompt < settings.max_per_prompt && used.this_session < settings.max_per_session;
    if is_cool && has_room && !is_asking { reviewer::choose(step, Subject::Stuck, None).ok() } else { None }
}

fn is_wait(call: Option<Call>) -> bool {
    let Some(Call::Host(HostCall::Bash(bash))) = call else { return matches!(call, Some(Call::Workflow(_))) };
    commands(&bash.command).iter().any(|words| words.first().is_some_and(|program| is_among(program, "sleep wait")))
}

/// The order of the keys does not count.
fn is_repeated(step: &Step, earlier: &[&(String, Text)], call: &OpenCall) -> bool {
    let is_alike = |(name, arguments): &&&(String, Text)| *name == call.name && arguments.bytes == call.arguments.bytes;
    let alike = earlier.iter().filter(is_alike);
    if alike.clone().count() + 1 < REPEATS {
        return false;
    }
    let json = |text| serde_json::from_str::<Value>(&step.read(text)).ok();
    let sent = json(call.arguments);
    alike.filter(|(_, arguments)| *arguments == call.arguments || json(*arguments) == sent).count() + 1 >= REPEATS
}

/// Just before `call` would run. True if it waits for advice instead.
pub(crate) fn holds_repeat(step: &mut Step, call: &OpenCall) -> bool {
    let repeats = |calls: &[_]| is_repeated(step, calls, call);
    let mut earlier: Vec<_> = step.state.consults.recent_calls.iter().collect();
    // Telling a wait costs a parse, so that is done only where it can matter.
    if !step.state.policy.consult.gates || !repeats(&earlier) {
        return false;
    }
    earlier.retain(|(name, arguments)| !is_wait(step.parse(name, *arguments)));
    earlier.truncate(WINDOW_CALLS - 1);
    if !repeats(&earlier) {
        return false;
    }
    let Some(advisor) = advisor(step) else { return false };
    step.correct(Correction::StuckGate);
    let question = step.say(Phrase::StuckRepeat { name: &call.name });
    advice::ask(step, advisor, Cause::RepeatedCall, Some(call.id.clone()), &question);
    true
}

/// What a call's failure counts towards. `None` for one that neither extends a streak nor ends it.
fn streak_key(step: &Step, call: &OpenCall, has_failed: bool) -> Option<String> {
    let ignored = &step.state.policy.consult.ignored_commands;
    match step.parse(&call.name, call.arguments)? {
        Call::Host(HostCall::Bash(bash)) => {
            let all = commands(&bash.command);
            let words = all.iter().find(|words| words.first().is_some_and(|program| !is_among(program, PRELUDES)));
            let Some([program, rest @ ..]) = words.or(all.last()).map(Vec::as_slice) else {
                return Some(call.name.clone());
            };
            let looks = program == "git" && rest.first().is_some_and(|verb| is_among(verb, EXPLORATORY_GIT));
            if looks || is_among(program, EXPLORATORY) || ignored.contains(program) {
                None
            } else {
                Some(program.clone())
            }
        }
        _ => match catalog::look(&call.name) {
            Some(Look::File) if has_failed => Some(call.name.clone()),
            Some(_) => None,
            None => Some(call.name.clone()),
        },
    }
}

/// After the result of a call that ran.
pub(crate) fn observe(step: &mut Step, call: &OpenCall, result: &ToolResult) {
    let (streak, has_failed) = (step.state.consults.streak, matches!(result.status, Status::Error | Status::TimedOut));
    if !step.state.policy.consult.gates || !(has_failed || result.status == Status::Ok && streak.is_some()) {
        return;
    }
    let Some(name) = streak_key(step, call, has_failed) else { return };
    let key = step.write(&name);
    let earlier = streak.filter(|streak| streak.key == key).map_or(0, |streak| streak.count);
    // After a consult the count is 0, and only that program's own success makes the advice stale.
    if !has_failed && streak.is_some_and(|streak| streak.count == 0 && streak.key != key) {
        return;
    }
    let count = if has_failed { earlier.saturating_add(1) } else { 0 };
    step.correct(Correction::StuckGate);
    step.emit(Streak { key, count });
    let is_due = count >= step.state.policy.consult.threshold && step.state.turn.halt.is_none();
    if is_due && let Some(advisor) = advisor(step) {
        let question = step.say(Phrase::StuckFailures { name: &name, count: &count.to_string() });
        advice::ask(step, advisor, Cause::Failures, None, &question);
        step.perform(Effect::Timer { set_seq: step.state.seq, delay_ms: GRACE_MS });
    }
}

pub(super) fn failures_answered(step: &mut Step, heard: &Heard) {
    heard.report(step, if heard.open.is_stale { OpinionStatus::Stale } else { OpinionStatus::Sent });
    if !heard.open.is_stale
        && let Some(advice) = heard.quoted(step)
    {
        step.notify_later(Topic::Advice, &advice);
    }
}
