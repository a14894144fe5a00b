//! jar beside Codex, Claude Code and Pi, from the start of each process to its first model request.

mod agent;
pub(crate) mod calls;
mod history;

use std::time::Duration;

use agent::{Agent, Sample};
use history::{Shape, Template};
use jar_testkit::Peer;

use crate::harness::table::{Figure, Row, Target};
use crate::harness::{Samples, interleave};

const ENTRIES: usize = 100_000;
const TWENTY_TIMES: Target = Target::Better(20.0);
const A_FIFTH: Target = Target::Within(0.2);
const NOT_INSTALLED: &str = "set JAR_PEERS";

pub(crate) fn start() -> Vec<Row> {
    if !Peer::are_installed() {
        return vec![Row::not_run("Start", TWENTY_TIMES, NOT_INSTALLED)];
    }
    let ([mut codex, mut claude, mut pi], mut jar) = (Peer::ALL.map(Agent::peer), Agent::jar());
    for agent in [&mut jar, &mut codex, &mut claude, &mut pi] {
        agent.finish_a_turn();
    }
    let [jar, peers @ ..] =
        interleave(11, [&mut || jar.probe(), &mut || codex.probe(), &mut || claude.probe(), &mut || pi.probe()]);
    [times("Start", &jar, &peers, TWENTY_TIMES), memory("Start", &jar, &peers)].into_iter().flatten().collect()
}

pub(crate) fn compacted() -> Vec<Row> {
    const NAME: &str = "Resume 100,000 entries";
    if !Peer::are_installed() {
        return vec![Row::not_run(NAME, TWENTY_TIMES, NOT_INSTALLED)];
    }
    let mut templates = Peer::ALL.map(Template::record);
    let (mut small, _) = Agent::jar_importing(&templates[2].lengthen(1000, Shape::Compacted));
    let [.., for_pi] = templates.each_mut().map(|template| template.lengthen(ENTRIES, Shape::Compacted));
    let (mut jar, import) = Agent::jar_importing(&for_pi);
    let [mut codex, mut claude, mut pi] = templates.map(|template| template.agent);
    let first_open = jar.finish_a_turn();
    for agent in [&mut small, &mut codex, &mut claude, &mut pi] {
        agent.finish_a_turn();
    }
    let [jar, small, peers @ ..] = interleave(
        5,
        [&mut || jar.probe(), &mut || small.probe(), &mut || codex.probe(), &mut || claude.probe(), &mut || pi.probe()],
    );
    let [long_bytes, short_bytes] = [&jar, &small].map(|runs| runs.median(|run| run.request_bytes));
    assert!(long_bytes.abs_diff(short_bytes) < long_bytes / 10, "both should send a context of the same size");
    let mut rows = times(NAME, &jar, &peers, TWENTY_TIMES);
    rows.push(Row::ratio(&format!("{NAME}, against 1,000"), wall(&jar), wall(&small), Target::Within(1.5)));
    rows.extend(memory(NAME, &jar, &peers));
    rows.extend(before_the_first_resume(NAME, &for_pi, import, first_open));
    rows
}

pub(crate) fn never_compacted() -> Vec<Row> {
    const NAME: &str = "Resume 100,000 never compacted";
    const TARGET: Target = Target::Better(30.0);
    if !Peer::are_installed() {
        return vec![Row::not_run(NAME, TARGET, NOT_INSTALLED)];
    }
    let mut templates = Peer::ALL.map(Template::record);
    let [.., for_pi] = templates.each_mut().map(|template| template.lengthen(ENTRIES, Shape::Flat));
    let (mut jar, import) = Agent::jar_importing(&for_pi);
    let [mut codex, mut claude, mut pi] = templates.map(|template| template.agent);
    let first_open = jar.probe().wall;
    let [jar, peers @ ..] =
        interleave(3, [&mut || jar.probe(), &mut || codex.probe(), &mut || claude.probe(), &mut || pi.probe()]);
    let mut rows = times(NAME, &jar, &peers, TARGET);
    rows.push(Row::without_target(&format!("{NAME}: request"), Figure::Bytes(jar.median(|run| run.request_bytes))));
    rows.extend(before_the_first_resume(NAME, &for_pi, import, first_open));
    rows
}

fn wall(runs: &Samples<Sample>) -> Duration {
    runs.median(|run| run.wall)
}

fn times(name: &str, jar: &Samples<Sample>, peers: &[Samples<Sample>; 3], target: Target) -> Vec<Row> {
    against_the_best(name, jar, peers, target, wall, Figure::Time)
}

fn memory(name: &str, jar: &Samples<Sample>, peers: &[Samples<Sample>; 3]) -> Vec<Row> {
    let peak = |runs: &Samples<Sample>| runs.median(|run| run.peak_rss_bytes);
    against_the_best(&format!("{name}: peak memory"), jar, peers, A_FIFTH, peak, Figure::Bytes)
}

/// jar against the lowest of the others, and then the other two.
fn against_the_best<T: Ord + Copy>(
    name: &str,
    jar: &Samples<Sample>,
    peers: &[Samples<Sample>; 3],
    target: Target,
    value: impl Fn(&Samples<Sample>) -> T,
    figure: fn(T) -> Figure,
) -> Vec<Row> {
    let mut others: Vec<_> = peers.iter().map(&value).zip(Peer::ALL.map(Peer::name)).collect();
    others.sort_unstable();
    let (lowest, best) = others.remove(0);
    let rest = others.into_iter().map(|(amount, peer)| Row::without_target(&format!("{name}, {peer}"), figure(amount)));
    let compared = Row::ratio(&format!("{name}, against {best}"), figure(value(jar)), figure(lowest), target);
    [compared].into_iter().chain(rest).collect()
}

fn before_the_first_resume(name: &str, source: &std::path::Path, import: Duration, first_open: Duration) -> [Row; 3] {
    [
        Row::without_target(&format!("{name}: Pi's file"), Figure::Bytes(crate::harness::bytes_under(source))),
        Row::without_target(&format!("{name}: import"), import),
        Row::without_target(&format!("{name}: first open"), first_open),
    ]
}
