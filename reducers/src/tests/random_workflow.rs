//! The random moves of plans, questions, tasks, goals and permissions, valid and not.

use serde_json::{Value, json};

use super::driver::Driver;
use super::inputs::{PLAN, Reply, reply};
use super::pairing::users_edit;
use super::random::{Dice, crash_and_resume};
use crate::cards::{self, Answer, Choice};
use crate::pairing::Typing;
use crate::plan::PlanAction;
use crate::settings::PairMode;
use crate::turn::Halt;
use crate::{Effect, Utterance};

const COMMANDS: &[&str] = &[
    "plan",
    "plan it",
    "plan it",
    "plan approve",
    "plan exit",
    "plan discard",
    "goal ship",
    "goal ship",
    "goal resume",
    "goal pause",
    "goal clear",
    "pair checkpoint",
    "pair swap",
    "pair explain",
    "pair restart",
];

pub(super) fn steer(driver: &mut Driver, dice: &mut Dice) {
    match dice.below(8) {
        0 => driver.say(Utterance::Plan(PlanAction::Edit(dice.pick(&[PLAN, "", "- one"]).into()))),
        1 => driver.say(Utterance::EditTasks(serde_json::from_value(todo(dice)).unwrap())),
        _ => driver.command(dice.pick(COMMANDS)),
    };
}

pub(super) fn pair(driver: &mut Driver, dice: &mut Dice) {
    match dice.below(5) {
        0 => {
            driver.set("pair.mode", dice.pick(&["off", "agent-driver", "agent-driver", "human-driver", "human-driver"]))
        }
        1 if driver.state.pair_mode() == PairMode::HumanDriver => _ = driver.command("pair explain"),
        1 => driver.set("pair.review_budget", "40"),
        2 => _ = driver.feed(Typing { is_typing: dice.one_in(2) }),
        _ if !driver.state.turn.is_active() => {
            _ = driver.feed(users_edit(dice.below(500) as u64, dice.pick(&[1, 400])))
        }
        _ => {}
    }
}

/// Leads up to a question for the judge, or to a push, which chance alone seldom does.
pub(super) fn plan_or_publish(driver: &mut Driver, dice: &mut Dice) {
    driver.open(|opened| opened.attended = true);
    driver.route_by_roles(&[("default", "first"), ("judge", "second")]);
    let (command, call) = dice.pick(&[("plan it", reply().ask()), ("plan exit", reply().bash("git push"))]);
    driver.command(command);
    driver.prompt("go");
    if driver.outstanding.contains(&Effect::Request) {
        driver.respond(call);
    }
}

pub(super) fn add_call(response: Reply, dice: &mut Dice) -> Reply {
    match dice.below(11) {
        10 => response.call("checkpoint", json!({"summary": dice.pick(&["did it", "did it", ""]), "files": ["a.py"]})),
        0..3 => response.submit(dice.pick(&[PLAN, PLAN, PLAN, "## Context"])),
        3 => response.ask(),
        4 => response.goal(dice.pick(&["complete", "complete", "block", "win"]), dice.pick(&["make passes", "ok", ""])),
        5 => response.raw_call(dice.pick(&["ask", "todo", "goal", "plan_submit"]), dice.pick(&["{}", "[]", "{"])),
        _ => response.call("todo", todo(dice)),
    }
}

fn todo(dice: &mut Dice) -> Value {
    let status = |dice: &mut Dice| dice.pick(&["pending", "in_progress", "completed", "completed"]);
    let leaf = |dice: &mut Dice| json!({"content": dice.pick(&["a", "b", "c", "d", " "]), "status": status(dice)});
    let task = |dice: &mut Dice| match dice.one_in(3) {
        true => json!({"content": "parent", "subtasks": [leaf(dice), leaf(dice)]}),
        false => leaf(dice),
    };
    json!({
        "action": dice.pick(&["write", "write", "update", "append", "remove", "start", "done", "list"]),
        "todos": Vec::from_iter((0..dice.below(3)).map(|_| task(dice))),
        "id": dice.below(6),
        "status": status(dice),
        "parent": dice.one_in(3).then(|| dice.below(6)),
    })
}

pub(super) fn meet_card(driver: &mut Driver, dice: &mut Dice) {
    match dice.below(10) {
        0 => _ = driver.interrupt(Halt::User),
        1 => answer_at_random(driver, dice),
        _ => {
            let option = dice.pick(&driver.state.cards[0].option_names());
            driver.answer(&format!("{option} because"));
        }
    }
    if dice.one_in(8) {
        crash_and_resume(driver, dice);
    }
}

/// An answer that may fit no card.
pub(super) fn answer_at_random(driver: &mut Driver, dice: &mut Dice) {
    let card_seq = driver.state.card().filter(|_| !dice.one_in(4)).map_or(1, |card| card.seq);
    let choice = dice.pick(&[Choice::Approve, Choice::Refine, Choice::Always, Choice::Reply, Choice::Dismiss]);
    let replies = (0..dice.below(4)).map(|_| cards::Reply { chosen: vec![dice.below(3)], text: None }).collect();
    driver.say(Utterance::Answer(Answer { replies, ..Answer::choosing(card_seq, choice) }));
}
