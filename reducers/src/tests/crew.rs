//! A parent and its workers in memory. Orders and reports wait in queues, so a test chooses their interleaving.

use std::collections::{BTreeMap, VecDeque};

use serde_json::{Value, json};

use super::driver::Driver;
use super::inputs::{Reply, reply, says};
use super::random::{self, Dice};
use crate::team::{
    Assigned, Context, Order, Ordered, Report, Silent, Standing, WorkerId, WorkerOrdered, WorkerReported,
};
use crate::tools::{HostCall, Status};
use crate::turn::Halt;
use crate::{Effect, Event, Hash, SessionPoint};

#[derive(Clone)]
pub(super) struct Crew {
    pub parent: Driver,
    pub workers: BTreeMap<WorkerId, Member>,
}

#[derive(Clone)]
pub(super) struct Member {
    pub driver: Driver,
    /// How much of its log has been looked through for reports.
    relayed: usize,
    reports: VecDeque<WorkerReported>,
    is_open: bool,
}

fn point(seq: u64) -> SessionPoint {
    SessionPoint { session: "s".into(), seq, hash: Hash::default() }
}

impl Crew {
    /// A parent that has just delegated these tasks, and whose next request is outstanding.
    pub(super) fn delegating(attended: bool, tasks: Value) -> Self {
        let mut parent = Driver::new();
        parent.open(|opened| opened.attended = attended);
        parent.set("suggest.enabled", "false");
        parent.turn("go", [reply().call("delegate", json!({"tasks": tasks}))]);
        let mut crew = Self { parent, workers: BTreeMap::new() };
        crew.deliver();
        crew
    }

    pub(super) fn worker(&mut self, number: u32) -> &mut Driver {
        &mut self.workers.get_mut(&WorkerId(number)).expect("no such worker").driver
    }

    pub(super) fn standing(&self, number: u32) -> Standing {
        self.parent.state.team.workers[&WorkerId(number)].standing
    }

    /// Lets a worker's model say this, and passes on all that follows.
    pub(super) fn works(&mut self, number: u32, reply: Reply) {
        self.worker(number).play([reply]);
        self.deliver();
    }

    pub(super) fn calls(&mut self, tool: &str, arguments: Value) {
        self.parent.respond(reply().call(tool, arguments));
        self.deliver();
    }

    pub(super) fn deliver(&mut self) {
        while self.deliver_order()
            || self.workers.keys().copied().collect::<Vec<_>>().into_iter().any(|id| self.deliver_report(id))
        {}
    }

    fn deliver_order(&mut self) -> bool {
        let Some((seq, WorkerOrdered { worker, order, rights })) = self.parent.orders.pop_front() else { return false };
        let parent = &self.parent;
        let member = self.workers.entry(worker).or_insert_with(|| {
            let assignment = parent.state.team.workers[&worker].assignment.clone();
            let mut driver =
                if assignment.context == Context::Fresh { Driver::default() } else { parent.cut_at(parent.state.seq) };
            driver.bodies.merge(parent.bodies.clone());
            driver.feed(Assigned { from: point(seq), assignment });
            Member { relayed: driver.log.len(), driver, reports: VecDeque::new(), is_open: false }
        });
        member.driver.bodies.merge(parent.bodies.clone());
        if order == (Order::Kill {}) {
            member.is_open = false;
        } else if !member.is_open && matches!(order, Order::Work { .. } | Order::Pause {}) {
            member.is_open = true;
            member.driver.open(|_| {});
            member.driver.choose_model("second");
            member.driver.change_environment(|environment| environment.cwd = "/p".into());
            let (at, report) = (Some(point(member.driver.state.seq)), Report::Started { worktree: None });
            member.reports.push_back(WorkerReported { worker, at, report });
        }
        if member.is_open {
            member.driver.feed(Ordered { from: point(seq), order, rights });
        }
        true
    }

    fn deliver_report(&mut self, worker: WorkerId) -> bool {
        let member = self.workers.get_mut(&worker).expect("it is listed");
        for recorded in &member.driver.log[std::mem::replace(&mut member.relayed, member.driver.log.len())..] {
            if let Event::Reported(reported) = &recorded.event {
                member.reports.push_back(WorkerReported {
                    worker,
                    at: Some(point(recorded.seq)),
                    report: reported.report.clone(),
                });
            }
        }
        let Some(report) = member.reports.pop_front() else { return false };
        self.parent.bodies.merge(member.driver.bodies.clone());
        self.parent.feed(report);
        true
    }

    /// Everyone dies, with the orders that were on their way.
    pub(super) fn crash(&mut self) {
        self.parent.orders.clear();
        self.workers.values_mut().for_each(|member| member.is_open = false);
        let attended = self.parent.state.setup.attended;
        self.parent.open(|opened| opened.attended = attended);
        self.deliver();
    }

    fn open_workers(&self) -> Vec<WorkerId> {
        self.workers.iter().filter(|(_, member)| member.is_open).map(|(id, _)| *id).collect()
    }

    /// A merge says how it went before its call's result.
    pub(super) fn finish_merge(&mut self, has_conflict: bool) -> bool {
        let merging = self.parent.outstanding.iter().find_map(|effect| match effect {
            Effect::RunTool { id, call: HostCall::Merge(worker), .. } => Some((id.clone(), *worker)),
            _ => None,
        });
        let Some((call, worker)) = merging else { return false };
        let (report, status) =
            if has_conflict { (Report::Conflicted {}, Status::Error) } else { (Report::Merged {}, Status::Ok) };
        self.parent.feed(WorkerReported { worker, at: None, report });
        self.parent.finish_tool(&call, status, "merged or not");
        true
    }

    /// Every model says that it is done, until nothing moves.
    pub(super) fn wind_down(&mut self) {
        for _ in 0..50 {
            self.deliver();
            self.finish_merge(false);
            let open = self.workers.values_mut().filter(|member| member.is_open).map(|member| &mut member.driver);
            for driver in open.chain([&mut self.parent]) {
                match driver
                    .outstanding
                    .iter()
                    .find(|effect| !matches!(effect, Effect::Timer { .. }))
                    .or(driver.outstanding.first())
                {
                    Some(Effect::Request) => _ = driver.respond(says("done")),
                    Some(_) => random::answer_effect(driver, &mut Dice::seeded(driver.state.seq)),
                    None if driver.state.card().is_some() && driver.state.duty.is_none() => driver.answer("dismiss"),
                    None => {}
                }
            }
        }
    }
}

/// The team that `seed` stands for, stopped wherever `moves` random moves leave it.
pub(super) fn random_team(seed: u64, moves: usize) -> Crew {
    let mut dice = Dice::seeded(seed);
    let mut crew = Crew::delegating(dice.one_in(2), json!([task(&mut dice), task(&mut dice)]));
    for _ in 0..moves {
        let open = crew.open_workers();
        let worker = (!open.is_empty()).then(|| dice.pick(&open));
        match (dice.below(40), worker) {
            (0..7, _) => _ = crew.deliver_order(),
            (7..15, Some(id)) => _ = crew.deliver_report(id),
            (15..26, Some(id)) => step(crew.worker(id.0), &mut dice, workers_reply),
            (26, Some(id)) => _ = crew.worker(id.0).feed(Silent { for_ms: dice.pick(&[180_000, 600_000]) }),
            (27, _) if dice.one_in(3) => crew.crash(),
            (28, _) if dice.one_in(2) => _ = crew.parent.interrupt(Halt::User),
            (29, _) => {
                _ = crew.parent.command(dice.pick(&[
                    "plan",
                    "plan exit",
                    "plan exit",
                    "worker stop w1",
                    "worker steer w2 left",
                ]))
            }
            _ if crew.finish_merge(dice.one_in(3)) => {}
            _ if crew.parent.state.card().is_some() => crew.parent.answer("dismiss"),
            _ if !crew.parent.state.turn.is_active() => _ = crew.parent.prompt("more"),
            _ => step(&mut crew.parent, &mut dice, parents_reply),
        }
    }
    crew
}

fn step(driver: &mut Driver, dice: &mut Dice, reply: fn(&mut Dice) -> Reply) {
    if driver.outstanding.contains(&Effect::Request) && !dice.one_in(10) {
        driver.respond(reply(dice));
    } else if !driver.outstanding.is_empty() && driver.state.card().is_none() {
        random::answer_effect(driver, dice);
    }
}

fn task(dice: &mut Dice) -> Value {
    json!({"prompt": "look", "context": dice.pick(&["fresh", "fork", "worktree"])})
}

fn mail(dice: &mut Dice) -> Value {
    json!({"action": dice.pick(&["ask", "ask", "answer", "list", "pending"]), "text": "hm", "id": dice.one_in(2).then_some("d1")})
}

fn parents_reply(dice: &mut Dice) -> Reply {
    let verbs = "status wait wait steer answer follow_up pause resume resume stop stop kill cancel_tool discard";
    match dice.below(12) {
        0 | 1 => reply().call("delegate", json!({"tasks": [task(dice)]})).read("a.py"),
        2 => reply().call("vote", json!({"question": "which?", "options": ["a", "b"], "voters": 2})),
        3 => reply().call("discuss", mail(dice)),
        4 | 5 => says("so far"),
        _ => {
            let action = dice.pick(&verbs.split(' ').collect::<Vec<_>>());
            reply().call(
                "worker",
                json!({"action": action, "id": (!dice.one_in(5)).then(|| 1 + dice.below(4)), "message": "this"}),
            )
        }
    }
}

fn workers_reply(dice: &mut Dice) -> Reply {
    match dice.below(9) {
        0 | 1 => reply().write(dice.pick(&["a.py", "../a.py"]), "x"),
        2 => reply().bash(dice.pick(&["ls", "make", "git push"])),
        3 | 4 => reply().call("discuss", mail(dice)),
        5 | 6 => reply()
            .call("report", json!({"kind": dice.pick(&["progress", "question", "result"]), "text": "t", "ballot": 1})),
        _ => says("1. found it"),
    }
}
