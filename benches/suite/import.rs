//! Importing other agents' sessions: speed, memory and the size in the store.

use std::fs;
use std::path::Path;
use std::time::Duration;

use jar_testkit::{Sandbox, corpus};

use crate::context::LARGE_SESSIONS;
use crate::harness::foreign::{Author, Format, Written};
use crate::harness::process::{Watched, watch};
use crate::harness::table::{Figure, Row, Target};
use crate::harness::{bytes_under, git_project, interleave};

const ROUNDS: usize = 3;
const FILES: u64 = 50;
const FILE_BYTES: u64 = 2_000_000;
const LEAST_BYTES_PER_SECOND: f64 = 60e6;
const HUGE_FILE_BYTES: u64 = 2_000_000_000;
const MEMORY_LIMIT: Figure = Figure::Bytes(200_000_000);
const STORED_SHARE: Target = Target::Within(0.3);

pub(crate) fn speed() -> Vec<Row> {
    let mut author = Author::new();
    let measure = |format: Format| {
        let sandbox = git_project();
        let sources = sandbox.root().join("sources");
        let write = |number| author.write(&sources.join(format!("{number}.jsonl")), format, FILE_BYTES, "");
        let files: Vec<_> = (0..FILES).map(write).collect();
        let [runs] = interleave(ROUNDS, [&mut || import(&sandbox, &sources, &files)]);
        let (name, bytes) = (format.name(), bytes_under(&sources));
        let rate = |time| rate(bytes, time);
        [
            Row::at_least(
                &format!("Import {name}"),
                rate(runs.median(|run| run.wall)),
                Figure::Rate(LEAST_BYTES_PER_SECOND),
            ),
            Row::without_target(&format!("Import {name}, by processor time"), rate(runs.median(|run| run.processor))),
        ]
    };
    Format::ALL.into_iter().flat_map(measure).collect()
}

pub(crate) fn memory() -> Vec<Row> {
    let mut author = Author::new();
    let measure = |format: Format| {
        let sandbox = git_project();
        let source = sandbox.root().join("huge.jsonl");
        let file = author.write(&source, format, HUGE_FILE_BYTES, "");
        let (run, name) = (import(&sandbox, &source, &[file]), format!("Import 2 GB of {}", format.name()));
        [
            Row::under(&format!("{name}: peak memory"), Figure::Bytes(run.peak_rss_bytes), MEMORY_LIMIT),
            Row::at_least(&name, rate(file.bytes, run.wall), Figure::Rate(LEAST_BYTES_PER_SECOND)),
        ]
    };
    Format::ALL.into_iter().flat_map(measure).collect()
}

pub(crate) fn size() -> Vec<Row> {
    let Some(corpus) = corpus() else { return vec![Row::not_run("Stored size", STORED_SHARE, "no corpus")] };
    let measure = |file: &str| {
        let (sandbox, source) = (git_project(), corpus.join(file));
        sandbox.jar(&["import", &source.to_string_lossy()]).success();
        let [stored, original] = [&sandbox.jar_home(), &source].map(|path| Figure::Bytes(bytes_under(path)));
        Row::ratio(&format!("Stored size of {file}, caches included"), stored, original, STORED_SHARE)
    };
    LARGE_SESSIONS.map(measure).into()
}

fn rate(bytes: u64, time: Duration) -> Figure {
    Figure::Rate(bytes as f64 / time.as_secs_f64())
}

/// Into an empty store. Every call must arrive, and no record may be skipped or unknown.
fn import(sandbox: &Sandbox, path: &Path, files: &[Written]) -> Watched {
    if sandbox.jar_home().exists() {
        fs::remove_dir_all(sandbox.jar_home()).expect("empty the store");
    }
    let (run, output) = watch(sandbox, &["import", "--json", &path.to_string_lossy()]);
    let reports = output.json_lines();
    let total = |field: &str| reports.iter().map(|report| report[field].as_u64().expect("a count")).sum::<u64>();
    assert_eq!(total("tool_calls"), files.iter().map(|file| file.tool_calls).sum::<u64>());
    assert_eq!(output.stderr(), "");
    run
}
