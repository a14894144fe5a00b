//! From the start of the process to its first model request, in a git project.

use crate::harness::codex::Codex;
use crate::harness::process::jar_first_request;
use crate::harness::table::{Figure, Row, Target};
use crate::harness::{git_project, interleave};

const ROUNDS: usize = 21;
const PROMPT: &[&str] = &["Fix the failing test."];
pub(crate) const MAX_RSS: Figure = Figure::Bytes(27_000_000);

pub(crate) fn run() -> Vec<Row> {
    let mut sandbox = git_project();
    let [jar] = interleave(ROUNDS, [&mut || jar_first_request(&mut sandbox, PROMPT)]);
    let (name, target) = ("Start to first request, against Codex", Target::Better(10.0));
    let mut rows = match Codex::locate() {
        Ok(codex) => {
            let mut other = git_project();
            let mut start_jar = || jar_first_request(&mut sandbox, PROMPT).wall;
            let mut start_codex = || codex.time_to_first_request(&mut other, PROMPT);
            let [jar, codex] = interleave(ROUNDS, [&mut start_jar, &mut start_codex]).map(|runs| runs.median(|t| *t));
            vec![Row::ratio(name, jar, codex, target)]
        }
        Err(reason) => {
            let alone = Row::without_target("Start to first request", jar.median(|run| run.wall));
            vec![alone, Row::not_run(name, target, &reason)]
        }
    };
    rows.push(Row::under("Start: peak memory", Figure::Bytes(jar.median(|run| run.peak_rss_bytes)), MAX_RSS));
    rows
}
