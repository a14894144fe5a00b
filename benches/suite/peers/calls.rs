//! From one model request to the next, across a shell call that changes one file among three or among 120,000.

use std::fs;
use std::path::Path;
use std::time::Duration;

use jar_testkit::{ModelServer, Peer, Reply, Sandbox};

use super::NOT_INSTALLED;
use super::agent::{Agent, PROMPT};
use crate::harness::table::{Row, Target};
use crate::harness::{Samples, git_project, interleave};

const NAME: &str = "A shell call among 120,000 files";
const FILES: usize = 120_000;
const FILES_PER_DIR: usize = 50;
const CALLS: usize = 21;
const ROUNDS: usize = 3;
const PROBE: &str = "probe.txt";
const NO_SLOWER: Target = Target::Within(1.0);

struct Session {
    first_call: Duration,
    median_call: Duration,
}

pub(crate) fn run() -> Vec<Row> {
    let large = large_project();
    let (large, mut jar, mut small_jar) = (large.project(), Agent::jar(), Agent::jar());
    let mut among_three = || session(&mut small_jar, Peer::Pi);
    // jar's shell tool is called as Pi's is.
    let mut among_many = || session_in(&large, &mut jar, Peer::Pi);
    if !Peer::are_installed() {
        let [small, jar] = interleave(ROUNDS, [&mut among_three, &mut among_many]);
        let mut rows = own_rows(&small, &jar);
        rows.push(Row::not_run(&format!("{NAME}, against the fastest agent"), NO_SLOWER, NOT_INSTALLED));
        return rows;
    }
    let large = &large;
    let [mut codex, mut claude, mut pi] = Peer::ALL.map(|peer| {
        let mut agent = Agent::peer(peer);
        move || session_in(large, &mut agent, peer)
    });
    let [small, jar, peers @ ..] =
        interleave(ROUNDS, [&mut among_three, &mut among_many, &mut codex, &mut claude, &mut pi]);
    let mut others: Vec<_> = peers.iter().map(call).zip(Peer::ALL.map(Peer::name)).collect();
    others.sort_unstable();
    let (fastest, name) = others.remove(0);
    let mut rows = own_rows(&small, &jar);
    rows.push(Row::ratio(&format!("{NAME}, against {name}"), call(&jar), fastest, NO_SLOWER));
    rows.extend(others.into_iter().map(|(time, name)| Row::without_target(&format!("{NAME}, {name}"), time)));
    rows
}

fn call(sessions: &Samples<Session>) -> Duration {
    sessions.median(|session| session.median_call)
}

fn own_rows(small: &Samples<Session>, large: &Samples<Session>) -> Vec<Row> {
    vec![
        Row::ratio(&format!("{NAME}, against 3"), call(large), call(small), Target::Within(2.0)),
        Row::without_target(&format!("{NAME}: a session's first"), large.median(|session| session.first_call)),
    ]
}

/// Each file differs, and git tracks them all.
pub(crate) fn large_project() -> Sandbox {
    let project = git_project();
    for index in 0..FILES {
        let dir = index / FILES_PER_DIR;
        project.write(format!("pkg{}/mod{dir}/file{index}.py", dir / FILES_PER_DIR), format!("VALUE = {index}\n"));
    }
    // With this threshold git writes one pack, and not a file for each object.
    project.git(&["-c", "core.bigFileThreshold=1", "add", "-A"]);
    project.git(&["-c", "gc.auto=0", "-c", "maintenance.auto=false", "commit", "--quiet", "-m", "Grow"]);
    project
}

/// Lends it the one large project.
fn session_in(project: &Path, agent: &mut Agent, tools: Peer) -> Session {
    let own = agent.sandbox.project();
    if own.exists() {
        fs::remove_dir_all(&own).expect("make room for the project");
    }
    fs::rename(project, &own).expect("lend the project");
    let session = session(agent, tools);
    fs::rename(&own, project).expect("take the project back");
    session
}

fn session(agent: &mut Agent, tools: Peer) -> Session {
    // No content comes twice, so that each call has something to store.
    let before: usize =
        fs::read_to_string(agent.sandbox.path(PROBE)).map_or(0, |text| text.trim().parse().expect("a number"));
    let calls = (1..=CALLS).map(|call| tools.shell(&format!("echo {} > {PROBE}", before + call)));
    let server = ModelServer::start(calls.chain([Reply::text("Done.")]));
    let mut command = agent.command(&server, PROMPT);
    agent.sandbox.start(&mut command).wait().success();
    assert_eq!(agent.sandbox.read(PROBE), format!("{}\n", before + CALLS), "{command:?} should run every call");
    let requests = server.received();
    assert_eq!(requests.len(), CALLS + 1, "{command:?} should make one request after each call");
    let mut times: Vec<_> = requests.windows(2).map(|pair| pair[1].arrived - pair[0].arrived).collect();
    let first_call = times[0];
    times.sort_unstable();
    Session { first_call, median_call: times[CALLS / 2] }
}
