//! Properties of random sessions, beyond the `invariants` that the driver checks at every step.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use super::driver::{Driver, fold, transcript};
use super::inputs::{reply, says};
use super::invariants;
use super::random::{Dice, session};
use crate::cards::Card;
use crate::conversation::outgoing;
use crate::lost::Lost;
use crate::tools::Status;
use crate::turn::Halt;
use crate::{DecodeError, Effect, Event, Origin, PAYLOAD_VERSION, Recorded, Reference, State, decide};

const SEEDS: u64 = 100;
const MOVES: usize = 100;

static SESSIONS: LazyLock<Vec<Driver>> = LazyLock::new(|| {
    let generate = |seed| std::panic::catch_unwind(|| session(seed, MOVES)).unwrap_or_else(|_| panic!("seed {seed}"));
    (0..SEEDS).map(generate).collect()
});

fn sessions() -> impl Iterator<Item = (u64, &'static Driver)> {
    (0..).zip(SESSIONS.iter())
}

fn events() -> impl Iterator<Item = &'static Event> {
    SESSIONS.iter().flat_map(|driver| &driver.log).map(|recorded| &recorded.event)
}

#[test]
fn the_generator_reaches_every_kind_of_event() {
    let teams: Vec<_> = (0..20).map(|seed| super::crew::random_team(seed, 200)).collect();
    let members =
        teams.iter().flat_map(|crew| crew.workers.values().map(|member| &member.driver).chain([&crew.parent]));
    let of_teams = members.flat_map(|driver| &driver.log).map(|recorded| &recorded.event);
    let seen: BTreeSet<_> = of_teams.chain(events().map(|event| -> &Event { event })).map(Event::kind).collect();
    // Only a repair writes `lost`, which has a property of its own.
    let unseen: Vec<_> = Event::KINDS.iter().filter(|kind| !seen.contains(**kind) && **kind != "lost").collect();
    assert!(unseen.is_empty(), "add moves to random.rs that lead to {unseen:?}");
}

#[test]
fn every_session_comes_to_rest_with_each_call_answered_once() {
    for (seed, driver) in sessions() {
        let mut driver = driver.clone();
        for _ in 0..MOVES {
            driver.play([]);
            if driver.outstanding.iter().any(|effect| matches!(effect, Effect::Side { .. })) {
                driver.answer_side(None, "summary");
            } else if driver.state.card().is_some() {
                driver.answer("dismiss");
            } else if driver.state.turn.is_active() {
                driver.respond(says("done"));
            }
        }
        assert!(!driver.state.turn.is_active(), "seed {seed}");
        assert!(driver.state.counts.tool_calls == driver.state.counts.tool_results, "seed {seed}");
    }
}

#[test]
fn from_any_event_the_user_gets_back_to_an_idle_session_that_accepts_changes() {
    for (seed, driver) in sessions() {
        let mut dice = Dice::seeded(seed);
        let at_cards = driver.log.iter().filter(|recorded| matches!(recorded.event, Event::CardOpened(_)));
        let cuts = at_cards.flat_map(|recorded| recorded.seq..recorded.seq + 4);
        for seq in cuts.chain((0..4).map(|_| dice.pick(&driver.log[2..]).seq)).filter(|seq| *seq <= driver.state.seq) {
            let mut driver = driver.cut_at(seq);
            driver.open(|_| {});
            driver.interrupt(Halt::User);
            driver.command("plan exit");
            driver.command("goal clear");
            driver.set("pair.mode", "off");
            while driver.state.card().is_some() {
                driver.answer("dismiss");
            }
            assert!(!driver.state.turn.is_active(), "seed {seed} @{seq}");

            driver.choose_model("fresh");
            for (key, value) in
                [("context.window_tokens", "0"), ("tools.enabled", "write"), ("permissions.mode", "workspace")]
            {
                driver.set(key, value);
            }
            driver.prompt("change it");
            if !driver.outstanding.contains(&Effect::Request) {
                driver.answer_side(None, "summary");
            }
            driver.play([reply().write("a.py", "1")]);
            assert_eq!(driver.statuses().last(), Some(&Status::Ok), "seed {seed} @{seq}");
        }
    }
}

#[test]
fn whichever_events_are_lost_opening_runs_nothing_and_leaves_the_session_at_rest() {
    for (seed, whole) in sessions() {
        let mut dice = Dice::seeded(seed);
        for _ in 0..4 {
            let first = dice.pick(&whole.log).seq;
            let gap = first..first + dice.pick(&[1, 2, 5, 20]);
            let mut driver = whole.cut_at(whole.state.seq.min(gap.end - 1 + dice.pick(&[0, 3, 1000])));
            for recorded in driver.log.iter_mut().filter(|recorded| gap.contains(&recorded.seq)) {
                recorded.event = Lost { notice: None }.into();
            }
            driver.state = fold(State::default(), &driver.log);
            let opened = whole.log.iter().rfind(|recorded| matches!(recorded.event, Event::Opened(_))).unwrap();
            let mut feed = |input: Event| {
                let decision = decide(&driver.state, 0, &input, &driver.bodies).unwrap();
                driver.bodies.merge(decision.bodies);
                [input].iter().chain(&decision.events).for_each(|event| crate::apply(&mut driver.state, 0, event));
                decision.effects
            };
            let effects = feed(opened.event.clone());
            assert!(!effects.iter().any(|effect| matches!(effect, Effect::RunTool { .. })), "seed {seed} {gap:?}");
            let state = &driver.state;
            assert!(!state.turn.is_active() || state.card().is_some(), "seed {seed} {gap:?}");
            assert!(outgoing(state, &driver.bodies).is_ok(), "seed {seed} {gap:?}");
        }
    }
}

#[test]
fn a_checkpoint_can_be_opened_from_every_reachable_state() {
    let has_one = |driver: &Driver| driver.state.cards.iter().any(|open| matches!(open.card, Card::Checkpoint(_)));
    for (seed, whole) in sessions() {
        let mut dice = Dice::seeded(seed);
        let resumed = (0..6).map(|_| {
            let mut driver = whole.cut_at(dice.pick(&whole.log[2..]).seq);
            driver.open(|_| {});
            driver
        });
        // These are stopped in mid-work, with their effects still outstanding.
        for mut driver in resumed.chain([whole.clone(), session(seed, 15), session(seed, 40)]) {
            driver.command("pair checkpoint");
            for _ in 0..driver.outstanding.len() + 2 {
                match driver.outstanding.first().filter(|_| !has_one(&driver)) {
                    Some(Effect::Request) => _ = driver.respond(reply().write("a.py", "1")),
                    Some(Effect::Side { .. }) => _ = driver.answer_side(None, "summary"),
                    Some(_) => driver.play([]),
                    None => break,
                }
            }
            assert!(has_one(&driver), "seed {seed} @{}: {:?}", driver.state.seq, driver.outstanding);
        }
    }
}

#[test]
fn a_request_only_extends_the_last_unless_an_event_says_otherwise() {
    for (seed, driver) in sessions() {
        for pair in driver.requests.windows(2) {
            let [(from_seq, earlier), (to_seq, later)] = pair else { unreachable!() };
            let between = &driver.log[*from_seq as usize..*to_seq as usize];
            let rewrites = |recorded: &Recorded| {
                matches!(recorded.event, Event::PrefixSet(_) | Event::Compacted(_) | Event::Folded(_))
            };
            if earlier.route.model != later.route.model || between.iter().any(rewrites) {
                assert!(!transcript(later).iter().any(|line| line.starts_with("thinking:")), "seed {seed} @{to_seq}");
            } else {
                assert_eq!((&earlier.system, &earlier.tools), (&later.system, &later.tools), "seed {seed} @{to_seq}");
                assert!(transcript(later).starts_with(&transcript(earlier)), "seed {seed} @{to_seq}");
            }
        }
    }
}

#[test]
fn every_event_survives_encoding_and_its_bodies_are_stored() {
    for (seed, driver) in sessions() {
        for Recorded { event, seq, .. } in &driver.log {
            let payload = event.encode();
            assert_eq!(&Event::decode(event.kind(), PAYLOAD_VERSION, event.is_ignorable(), &payload).unwrap(), event);
            for reference in Reference::all_in(&payload) {
                if let Reference::Text(text) = reference {
                    assert_eq!(driver.text(text).len(), text.bytes as usize, "seed {seed} @{seq}");
                }
            }
        }
    }
}

#[test]
fn a_payload_cut_short_is_an_error() {
    for event in events().step_by(20) {
        let payload = event.encode();
        let decoded = Event::decode(event.kind(), PAYLOAD_VERSION, false, &payload[..payload.len() - 1]);
        assert!(matches!(decoded, Err(DecodeError::Malformed { .. })), "{event:?}");
    }
}

#[test]
fn an_unknown_kind_is_carried_only_when_it_is_ignorable() {
    assert_eq!(Event::decode("future", 1, true, b"\x80").unwrap().encode(), b"\x80");
    assert!(matches!(Event::decode("future", 1, false, b"\x80"), Err(DecodeError::Newer { .. })));
    assert!(matches!(Event::decode("prompt", PAYLOAD_VERSION + 1, false, b"\x80"), Err(DecodeError::Newer { .. })));
}

#[test]
fn a_checkpoint_and_its_tail_equal_a_full_fold() {
    for (seed, driver) in sessions() {
        let mut dice = Dice::seeded(seed);
        for _ in 0..4 {
            let (head, tail) = driver.log.split_at(dice.below(driver.log.len()));
            let checkpoint = rmp_serde::to_vec(&fold(State::default(), head)).unwrap();
            assert_eq!(fold(rmp_serde::from_slice(&checkpoint).unwrap(), tail), driver.state, "seed {seed}");
        }
    }
}

#[test]
fn recorded_inputs_lead_to_the_recorded_decisions() {
    sessions().for_each(|(seed, driver)| assert_decisions_follow(seed, driver));
}

/// What `jar replay --check` asks.
pub(super) fn assert_decisions_follow(seed: u64, driver: &Driver) {
    let mut state = State::default();
    let mut steps = driver.log.chunk_by(|_, next| next.origin == Origin::Decided).peekable();
    while let Some(step) = steps.next() {
        let decided = decide(&state, step[0].time_ms, &step[0].event, &driver.bodies).unwrap().events;
        let recorded: Vec<_> = step[1..].iter().map(|recorded| recorded.event.clone()).collect();
        let may_be_cut = steps.peek().is_some_and(|next| matches!(next[0].event, Event::Opened(_)));
        let agrees = if may_be_cut { decided.starts_with(&recorded) } else { decided == recorded };
        assert!(agrees, "seed {seed} @{}", step[0].seq);
        state = fold(state, step);
    }
}

#[test]
fn events_in_any_order_fold_and_can_be_resumed() {
    let mut anomalies = 0;
    for (seed, driver) in sessions() {
        let mut dice = Dice::seeded(seed);
        let shuffled: Vec<_> = driver.log.iter().map(|_| dice.pick(&driver.log)).collect();
        let state = fold(State::default(), &shuffled);
        assert_eq!(state.seq, shuffled.len() as u64);
        anomalies += state.anomalies.len();
        outgoing(&state, &driver.bodies).unwrap();

        let state = State { anomalies: Default::default(), cards: Vec::new(), ..state };
        let mut resumed = Driver { state, bodies: driver.bodies.clone(), ..Driver::default() };
        resumed.open(|_| {});
        resumed.choose_model("first");
        resumed.set("context.window_tokens", "0");
        resumed.prompt("go on");
        if resumed.requests.is_empty() {
            resumed.answer_side(None, "summary");
        }
        invariants::of_request(resumed.request());
    }
    assert!(anomalies > 0);
}
