//! `jar replay --rerun --agent`, against the same agent's own run with a model that answers at once.

use std::process::Stdio;
use std::time::Duration;

use jar_testkit::{ModelServer, Peer, Reply, Sandbox};

use crate::harness::process::to_exit;
use crate::harness::table::{Row, Target};
use crate::harness::{git_project, interleave, timed};

const ROUNDS: usize = 3;
const TARGET: Target = Target::Within(1.3);
const PROMPTS: [&str; 2] = ["fix the sum", "note it"];
const CALLS_A_PROMPT: usize = 5;

pub(crate) fn run() -> Vec<Row> {
    [Peer::Claude, Peer::Codex, Peer::Pi, Peer::Opencode].into_iter().flat_map(measure).collect()
}

fn measure(peer: Peer) -> Vec<Row> {
    let name = format!("Replay with {}, against its own run", peer.name());
    let (mut recorded, model) = (git_project(), model(peer));
    let Some(_installed) = peer.install(&mut recorded, &model) else {
        return vec![Row::not_run(&name, TARGET, "JAR_PEERS does not hold it")];
    };
    for turn in 0..PROMPTS.len() {
        to_exit(recorded.command(&["record", "--"]).args(words(peer, turn)).stdin(Stdio::null()).stderr(Stdio::null()));
    }
    // One of its sessions takes as long as those of all the others together.
    let rounds = if peer == Peer::Opencode { 1 } else { ROUNDS };
    let mut passes = Vec::new();
    let mut replay = || {
        let command = ["replay", "1", "--rerun", "--agent"];
        timed(|| passes.push(recorded.jar(&command).code() == Some(0)))
    };
    let [replays, runs] = interleave(rounds, [&mut replay, &mut || own_run(peer)]);
    // The first warmed up.
    let passed = passes.iter().skip(1).filter(|passed| **passed).count();
    vec![
        Row::ratio(&name, replays.median(|wall| *wall), runs.median(|wall| *wall), TARGET),
        Row::share(&format!("Replays with {} that are as recorded", peer.name()), passed as u64, rounds as u64, 100),
    ]
}

/// In a new project and home, as a replay is.
fn own_run(peer: Peer) -> Duration {
    let (mut sandbox, model) = (git_project(), model(peer));
    let _installed = peer.install(&mut sandbox, &model);
    (0..PROMPTS.len()).map(|turn| run_turn(&sandbox, &words(peer, turn))).sum()
}

fn run_turn(sandbox: &Sandbox, words: &[&str]) -> Duration {
    to_exit(sandbox.program(words[0]).args(&words[1..]).stdin(Stdio::null()).stderr(Stdio::null())).wall
}

fn model(peer: Peer) -> ModelServer {
    let turn = |prompt: &str| {
        let call = |number| peer.shell(&format!("echo {prompt} {number} | tee -a notes"));
        (0..CALLS_A_PROMPT).map(call).chain([Reply::text("Done.")]).collect::<Vec<_>>()
    };
    ModelServer::start(PROMPTS.into_iter().flat_map(turn))
}

fn words(peer: Peer, turn: usize) -> Vec<&'static str> {
    let mut words = peer.headless(PROMPTS[turn]);
    match peer {
        _ if turn == 0 => {}
        Peer::Codex => _ = words.splice(4..4, ["resume", "--last"]),
        _ => words.push("--continue"),
    }
    words
}
