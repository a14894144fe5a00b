//! Random sessions. A new input is a row of `MOVES`, and a new effect is an arm of `answer_effect`.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::json;

use super::driver::Driver;
use super::inputs::{Reply, reply};
use super::random_workflow as workflow;
use crate::consult::ConsultFailure;
use crate::context::CompactionWanted;
use crate::conversation::{Prompt, Timing, Withdrawn};
use crate::diff::{Author, Baseline, BaselineSet, FileStatus, Restore};
use crate::edits::EditsRebuilt;
use crate::environment::Instructions;
use crate::external::{Diagnosed, StatusReported};
use crate::foreign::{Foreign, Imported};
use crate::message::{Block, Failure, Image, Seal, Stop};
use crate::note::Note;
use crate::routing::{ModelsSet, RoleSwitched};
use crate::setup::Limits;
use crate::tools::Status;
use crate::turn::{Halt, Proceed, TimerFired};
use crate::usage::{NanoUsd, RateLimits, Spend, Spent};
use crate::{Effect, Hash, Rule};

const TEXTS: &[&str] = &["", " \n", "fix it", "naïve ☃", "{text}", "two\nlines"];
const PATHS: &[&str] = &["a.py", "./a.py", "src/b.py", "/elsewhere/c.py"];

const OPINIONS: &[Result<&str, ConsultFailure>] = &[
    Ok("YES"),
    Ok("BLOCKER: a.py:1 is wrong"),
    Ok(r#"{"answers":[{"question":1,"option":2,"confidence":1}]}"#),
    Ok(""),
    Err(ConsultFailure::Unavailable),
];

type Move = fn(&mut Driver, &mut Dice);

/// Each with its weight.
const MOVES: &[(usize, Move)] = &[
    (60, answer_effect),
    (10, prompt),
    (3, |driver, dice| _ = driver.interrupt(dice.pick(&[Halt::User, Halt::Timeout]))),
    (2, |driver, _| _ = driver.feed(Proceed {})),
    (2, |driver, dice| driver.choose_model(dice.pick(&["first", "second"]))),
    (2, change_setting),
    (2, change_environment),
    (2, crash_and_resume),
    (2, change_files),
    (1, |driver, dice| driver.run_command("ls", dice.one_in(3))),
    (1, withdraw),
    (1, super::commit::random_move),
    (3, super::shells::random_move),
    (1, compact),
    (2, route_with_a_fallback),
    (1, |driver, dice| driver.set("context.window_tokens", dice.pick(&["4000", "0"]))),
    (1, bystander),
    (1, note),
    (1, |driver, dice| super::outside::list_tool(driver, dice.pick(&["one", "two"]))),
    (1, |driver, _| _ = driver.feed(StatusReported::default())),
    (1, workflow::plan_or_publish),
    (3, |driver, dice| _ = driver.command(dice.pick(&["peer-review full", "peer-review", "advisor", "plan check"]))),
    (6, workflow::steer),
    (8, workflow::pair),
    (1, workflow::answer_at_random),
];

pub(super) struct Dice(TestRng);

impl Dice {
    pub(super) fn seeded(seed: u64) -> Self {
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &Hash::of(&seed.to_le_bytes()).0))
    }

    pub(super) fn below(&mut self, limit: usize) -> usize {
        self.0.next_u32() as usize % limit
    }

    pub(super) fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub(super) fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }
}

/// The session that `seed` stands for, stopped wherever `moves` random moves leave it.
pub(super) fn session(seed: u64, moves: usize) -> Driver {
    let (mut driver, mut dice) = (Driver::new(), Dice::seeded(seed));
    if dice.one_in(6) {
        driver.open(|opened| opened.attended = true);
        driver.set("pair.mode", "human-driver");
    }
    let weighted: Vec<Move> = MOVES.iter().flat_map(|(weight, make)| std::iter::repeat_n(*make, *weight)).collect();
    for _ in 0..moves {
        dice.pick(&weighted)(&mut driver, &mut dice);
    }
    driver
}

pub(super) fn answer_effect(driver: &mut Driver, dice: &mut Dice) {
    if driver.state.card().is_some() {
        return workflow::meet_card(driver, dice);
    } else if driver.outstanding.is_empty() {
        return prompt(driver, dice);
    }
    match dice.pick(&driver.outstanding) {
        Effect::Request if dice.one_in(5) => {
            let failure = dice.pick(&[
                Failure::Unavailable,
                Failure::RateLimited,
                Failure::Broken,
                Failure::Overflow,
                Failure::Interrupted,
            ]);
            driver.fail(failure, dice.pick(&[None, None, Some(0), Some(u64::MAX)]));
        }
        Effect::Request => _ = driver.respond(response(dice)),
        Effect::RunTool { id, .. } => {
            let status = dice.pick(&[Status::Ok, Status::Ok, Status::Error, Status::TimedOut, Status::Interrupted]);
            if dice.one_in(8) {
                let text = driver.bodies.add_text("1:1 error: no");
                driver.feed(Diagnosed { call: id.clone(), text });
            }
            driver.finish_tool(&id, status, &dice.pick(TEXTS).repeat(dice.pick(&[1, 1, 1000])));
        }
        Effect::Snapshot { .. } if dice.one_in(6) => _ = driver.fail_snapshot("the disk is full"),
        Effect::Snapshot { .. } if dice.one_in(6) => {
            driver.finish_snapshot_as(super::inputs::changing(Author::Outside, "a.py", FileStatus::Modified));
        }
        Effect::Snapshot { .. } => _ = driver.finish_snapshot(),
        Effect::Timer { .. } => _ = driver.fire_timer(),
        Effect::Side { .. } => _ = driver.answer_side(dice.one_in(5).then_some(Failure::Broken), dice.pick(TEXTS)),
        Effect::Gather { .. } => driver.finish_gathering(Default::default()),
        Effect::Consult { .. } => _ = driver.answer_consult(dice.pick(OPINIONS)),
        Effect::UserCommand { .. } => _ = driver.finish_command(dice.pick(TEXTS)),
        Effect::Shell(effect) => driver.finish_shell_effect(effect),
        Effect::ReadDiff { .. } => _ = driver.finish_diff(),
        Effect::Cancel | Effect::Order { .. } | Effect::RemoveWorktree { .. } => {
            unreachable!("it has no outcome of its own")
        }
    }
}

fn response(dice: &mut Dice) -> Reply {
    let response = (0..dice.below(5)).fold(reply(), |response, _| add_block(response, dice));
    let stop = dice.pick(&[response.stop, response.stop, response.stop, Stop::Length, Stop::Refusal, Stop::Paused]);
    response.stopping(stop).costing(dice.pick(&[0, 10, 1000]))
}

fn add_block(response: Reply, dice: &mut Dice) -> Reply {
    let (text, path) = (dice.pick(TEXTS), dice.pick(PATHS));
    match dice.below(16) {
        0 | 1 => response.text(text),
        2 | 3 => {
            let seals = [Seal::None, Seal::Signature("s".into()), Seal::Item("{}".into()), Seal::Field("f".into())];
            response.with(Block::Thinking { text: text.into(), seal: dice.pick(&seals) })
        }
        4 | 5 => response.read(path),
        6 => response.write(path, text),
        7 => response.call("edit", json!({"path": path, "edits": [{"oldText": "a", "newText": text}]})),
        8 => response.call(
            "bash",
            json!({"command": dice.pick(&["make", "make", "ls", "ls >a", "git push"]), "unsandboxed": dice.one_in(4)}),
        ),
        15 => super::shells::add_call(response, dice),
        13 => response.call("advisor", json!({"question": text})),
        9..13 => workflow::add_call(response, dice),
        _ => response.raw_call(
            dice.pick(&["ls", "bash", "no such tool", "", "mcp__notes__add"]),
            dice.pick(&["", "[]", "{\"pa", "{}"]),
        ),
    }
}

fn prompt(driver: &mut Driver, dice: &mut Dice) {
    let image = Image { media_type: "image/png".into(), data: driver.bodies.add_blob(b"\x89PNG") };
    let (text, images) = (driver.bodies.add_text(dice.pick(TEXTS)), Vec::from_iter(dice.one_in(5).then_some(image)));
    driver.feed(Prompt { text, images, timing: dice.pick(&[Timing::Steer, Timing::Queue]) });
}

fn withdraw(driver: &mut Driver, _: &mut Dice) {
    let prompt_seq = driver.state.conversation.inbox.first().map_or(0, |queued| queued.seq);
    driver.feed(Withdrawn { prompt_seq });
}

fn change_setting(driver: &mut Driver, dice: &mut Dice) {
    let (key, value) = dice.pick(&[
        ("retry.max_retries", "0"),
        ("retry.max_retries", "3"),
        ("retry.max_wait_ms", "100"),
        ("context.window_tokens", "2500"),
        ("permissions.mode", "ask"),
        ("permissions.mode", "full"),
        ("goal.max_rounds", "1"),
        ("consult.turn_check", "true"),
        ("consult.threshold", "2"),
        ("consult.cooldown_seconds", "0"),
        ("tools.enabled", "read"),
        ("tools.enabled", "read,write,edit,bash"),
    ]);
    driver.set(key, value);
}

fn change_environment(driver: &mut Driver, dice: &mut Dice) {
    let file = Instructions { path: "AGENTS.md".into(), text: driver.bodies.add_text(dice.pick(TEXTS)) };
    driver.change_environment(|environment| {
        environment.git_branch = dice.pick(&[None, Some("main".into())]);
        environment.instructions = Vec::from_iter(dice.one_in(2).then_some(file));
    });
}

/// An edit or a restore between turns.
fn change_files(driver: &mut Driver, dice: &mut Dice) {
    if !driver.state.turn.is_active() {
        let by = dice.pick(&[Author::Outside, Author::UNOBSERVED, Author::Restore(Restore::To(1))]);
        let status = dice.pick(&[FileStatus::Added, FileStatus::Modified, FileStatus::Deleted]);
        let snapshot = super::inputs::changing(by, dice.pick(PATHS), status);
        driver.feed(BaselineSet { baseline: Baseline::Review, to: snapshot.capture(), files: Vec::new() });
        driver.feed(snapshot);
    }
}

/// Loses up to three events, as a branch that cuts inside a step does.
pub(super) fn crash_and_resume(driver: &mut Driver, dice: &mut Dice) {
    *driver = driver.cut_at((driver.state.seq - dice.below(4) as u64).max(3));
    driver.open(|opened| {
        let max_cost_nano_usd = dice.one_in(6).then_some(NanoUsd(2000));
        opened.limits = Limits { max_turns: dice.one_in(6).then_some(4), max_cost_nano_usd };
        opened.attended = dice.one_in(2);
        std::sync::Arc::make_mut(&mut opened.bounds).sandbox = !dice.one_in(3);
        opened.rules = Rule::all_names().into_iter().filter(|_| !dice.one_in(8)).collect();
    });
}

fn route_with_a_fallback(driver: &mut Driver, dice: &mut Dice) {
    driver.set("roles.default", "scripted/first");
    driver.set("fallbacks.default", "scripted/second");
    driver.set("roles.judge", "scripted/second");
    driver.feed(ModelsSet { catalog: super::driver::catalog(), choice: "@default".into(), picked: dice.one_in(2) });
    if dice.one_in(4) {
        driver.feed(RoleSwitched { role: dice.one_in(2).then(|| "default".into()) });
    }
}

fn compact(driver: &mut Driver, dice: &mut Dice) {
    let focus = dice.one_in(2).then(|| driver.bodies.add_text(dice.pick(TEXTS)));
    driver.feed(CompactionWanted { focus });
}

fn note(driver: &mut Driver, dice: &mut Dice) {
    let (about_seq, text) = (dice.pick(&[1, driver.state.seq]), driver.bodies.add_text(dice.pick(TEXTS)));
    assert!(driver.feed(Note { about_seq, text }).is_empty());
}

/// Inputs that must not move a turn on.
fn bystander(driver: &mut Driver, dice: &mut Dice) {
    let (record, model) = (driver.bodies.add_text("{}"), super::inputs::route("other").model);
    let decided = match dice.below(6) {
        0 => driver.feed(TimerFired { set_seq: 1 }),
        1 => driver.feed(Spent { purpose: "title".into(), model, spend: Spend::default() }),
        2 => driver.feed(Imported { agent: "pi".into(), source_id: "id".into(), cwd: "/p".into() }),
        4 => driver.feed(EditsRebuilt {
            call: "c0".into(),
            tool: "edit".into(),
            arguments: record,
            original: None,
            overwrites: false,
            changes: Vec::new(),
            since_start: Vec::new(),
            charges: Vec::new(),
        }),
        3 => driver.feed(RateLimits { model, limits: Vec::new() }),
        _ => driver.feed(Foreign { record_type: "label".into(), line: 1, known: false, record }),
    };
    assert!(decided.is_empty(), "{decided:?}");
}
