//! Trials on copies of a simulated session: what the user can do from any point, and what damage cannot do.

use jar_events::cards::Card;
use jar_events::lost::Lost;
use jar_events::tools::Status;
use jar_events::turn::Halt;
use jar_events::{DecodeError, Event, PAYLOAD_VERSION};

use super::dice::Dice;
use super::world::SETUP_EVENTS;
use crate::state::conversation::outgoing::outgoing;
use crate::tests::driver::{Driver, fold};
use crate::tests::inputs::reply;
use crate::tests::invariants;
use crate::{Effect, State, Stepping};

pub(super) fn run(whole: &Driver, dice: &mut Dice) {
    the_user_gets_back_to_an_idle_session_that_accepts_changes(resumed_anywhere(whole, dice));
    a_checkpoint_can_be_opened(if dice.one_in(2) { whole.clone() } else { resumed_anywhere(whole, dice) });
    after_lost_events_opening_runs_nothing(whole, dice);
    events_in_any_order_fold_and_can_be_resumed(whole, dice);
    a_payload_cut_short_is_an_error(&dice.pick(&whole.log).event);
}

/// Half of the cuts are near a card.
fn resumed_anywhere(whole: &Driver, dice: &mut Dice) -> Driver {
    let cards = whole.log.iter().filter(|recorded| matches!(recorded.event, Event::CardOpened(_)));
    let near_card = dice.pick_any(cards.flat_map(|recorded| recorded.seq..recorded.seq + 4));
    let seq = near_card.filter(|_| dice.one_in(2)).unwrap_or_else(|| dice.pick(&whole.log).seq);
    let mut driver = whole.cut_at(seq.clamp(SETUP_EVENTS, whole.state.seq));
    driver.open(|_| {});
    driver
}

fn the_user_gets_back_to_an_idle_session_that_accepts_changes(mut driver: Driver) {
    driver.interrupt(Halt::User);
    driver.command("plan exit");
    driver.command("goal clear");
    driver.set("pair.mode", "off");
    while driver.state.card().is_some() {
        driver.answer("dismiss");
    }
    assert!(!driver.state.turn.is_active(), "{:?}", driver.state.turn);

    driver.choose_model("fresh");
    for (key, value) in [("context.window_tokens", "0"), ("tools.enabled", "write"), ("permissions.mode", "workspace")]
    {
        driver.set(key, value);
    }
    driver.prompt("change it");
    // Hooks may stand before a summary, and before a request.
    driver.play([]);
    if !driver.outstanding.contains(&Effect::Request) {
        driver.answer_side(None, "summary");
    }
    driver.play([reply().write("a.py", "1")]);
    assert_eq!(driver.statuses().last(), Some(&Status::Ok));
}

fn a_checkpoint_can_be_opened(mut driver: Driver) {
    let has_one = |driver: &Driver| driver.state.cards.iter().any(|open| matches!(open.card, Card::Checkpoint(_)));
    driver.command("pair checkpoint");
    for _ in 0..driver.outstanding.len() + 2 {
        match driver.outstanding.first().filter(|_| !has_one(&driver)) {
            Some(Effect::Request) => _ = driver.respond(reply().write("a.py", "1")),
            Some(Effect::Side { .. }) => _ = driver.answer_side(None, "summary"),
            Some(_) => driver.play([]),
            None => break,
        }
    }
    // Only the workers, which are not part of this copy, can release such a call.
    let waits_for_workers = driver.state.holds_a_call() && driver.state.workers.is_running();
    assert!(has_one(&driver) || waits_for_workers, "no checkpoint: {:?}", driver.outstanding);
}

/// As `jar repair` leaves them.
fn after_lost_events_opening_runs_nothing(whole: &Driver, dice: &mut Dice) {
    let first = dice.below(whole.log.len());
    let gap = first..first + dice.pick(&[1, 2, 5, 20]);
    let mut log = whole.log[..whole.log.len().min(gap.end + dice.pick(&[0, 3, 1000]))].to_vec();
    log.iter_mut().take(gap.end).skip(gap.start).for_each(|recorded| recorded.event = Lost { notice: None }.into());
    let (mut state, mut bodies) = (fold(State::default(), &log), whole.bodies.clone());
    let opened = &whole.log.iter().rfind(|recorded| matches!(recorded.event, Event::Opened(_))).unwrap().event;
    let mut step = Stepping::new(&state, 0, opened.clone(), &mut bodies, &whole.bodies).unwrap();
    while step.apply_next(&mut state).is_some() {}
    assert!(!step.effects.iter().any(|effect| matches!(effect, Effect::RunTool { .. })), "lost {gap:?}");
    assert!(!state.turn.is_active() || state.card().is_some(), "lost {gap:?}");
    assert!(outgoing(&state, &bodies).is_ok(), "lost {gap:?}");
}

fn events_in_any_order_fold_and_can_be_resumed(whole: &Driver, dice: &mut Dice) {
    let shuffled: Vec<_> = whole.log.iter().map(|_| &whole.log[dice.below(whole.log.len())]).collect();
    let state = fold(State::default(), shuffled);
    assert_eq!(state.seq, whole.state.seq);
    outgoing(&state, &whole.bodies).unwrap();

    let state = State { anomalies: Default::default(), cards: Vec::new(), ..state };
    let mut resumed = Driver { state, bodies: whole.bodies.clone(), ..Driver::default() };
    resumed.open(|_| {});
    resumed.choose_model("first");
    resumed.set("context.window_tokens", "0");
    resumed.prompt("go on");
    resumed.play([]);
    if resumed.requests.is_empty() {
        resumed.answer_side(None, "summary");
        resumed.play([]);
    }
    invariants::of_request(resumed.request());
}

fn a_payload_cut_short_is_an_error(event: &Event) {
    let payload = event.encode();
    let decoded = Event::decode(event.kind(), PAYLOAD_VERSION, false, &payload[..payload.len() - 1]);
    assert!(matches!(decoded, Err(DecodeError::Malformed { .. })), "{event:?}");
}
