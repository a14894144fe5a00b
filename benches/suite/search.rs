//! Searching 1 GB of imported history, against ripgrep on the files that it came from.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use jar_testkit::Sandbox;

use crate::harness::foreign::{Author, Format};
use crate::harness::process::{to_exit, watch};
use crate::harness::table::{Figure, Row, Target};
use crate::harness::{bytes_under, git_project, interleave};

const ROUNDS: usize = 11;
const FILES: usize = 500;
const FILE_BYTES: u64 = 2_000_000;
const PAGE_HITS: usize = 20;
const TARGET: Target = Target::Better(5.0);
/// The rare word and the phrase are in one prompt of every so many sessions, which makes just one page.
const PLANTED_EVERY: usize = FILES / PAGE_HITS;
const RARE_WORD: &str = "axolotl";
const COMMON_WORD: &str = "error";
/// Each of its words is in many events.
const PHRASE: &str = "worker timeout";

pub(crate) fn run() -> Vec<Row> {
    let sandbox = git_project();
    if sandbox.program("rg").arg("--version").output().is_err() {
        return vec![Row::not_run("Search 1 GB", TARGET, "install ripgrep")];
    }
    let (sources, mut author) = (sandbox.root().join("sources"), Author::new());
    for (number, format) in (0..FILES).zip(Format::ALL.into_iter().cycle()) {
        let planted = if number % PLANTED_EVERY == 0 { format!("{RARE_WORD} {PHRASE}") } else { String::new() };
        author.write(&sources.join(format!("{number}.jsonl")), format, FILE_BYTES, &planted);
    }
    to_exit(&mut sandbox.command(&["import", &sources.to_string_lossy()]));
    let before = bytes_under(&sandbox.jar_home());
    let (first, _) = watch(&sandbox, &["search", RARE_WORD]);
    let mut rows = vec![
        Row::without_target("First search of 1 GB, which builds the index", first.wall),
        Row::without_target("First search: peak memory", Figure::Bytes(first.peak_rss_bytes)),
        Row::without_target("Size of that index", Figure::Bytes(bytes_under(&sandbox.jar_home()) - before)),
    ];
    for (name, text) in [("a rare word", RARE_WORD), ("a common word", COMMON_WORD), ("a phrase", PHRASE)] {
        rows.extend(compare(&sandbox, &sources, name, text));
    }
    rows
}

fn compare(sandbox: &Sandbox, sources: &Path, name: &str, text: &str) -> [Row; 2] {
    let search = ["search", "--json", &format!("\"{text}\"")];
    assert_eq!(sandbox.jar(&search).success().json().as_array().map(Vec::len), Some(PAGE_HITS), "hits for {text}");
    let ripgrep = |option: &str| {
        let mut command = sandbox.program("rg");
        command.args(["--ignore-case", "--fixed-strings", option, text]).arg(sources);
        command
    };
    let [jar, first_page, whole] = interleave(
        ROUNDS,
        [
            &mut || to_exit(&mut sandbox.command(&search)).wall,
            &mut || to_first_page(&mut ripgrep("--line-buffered")),
            &mut || to_exit(&mut ripgrep("--count")).wall,
        ],
    )
    .map(|samples| samples.median(|wall| *wall));
    [
        Row::ratio(&format!("Search for {name}, against ripgrep's first {PAGE_HITS} lines"), jar, first_page, TARGET),
        Row::ratio(&format!("Search for {name}, against ripgrep's whole pass"), jar, whole, TARGET),
    ]
}

fn to_first_page(command: &mut Command) -> Duration {
    let started = Instant::now();
    let mut child = command.stdout(Stdio::piped()).spawn().expect("start ripgrep");
    let lines = BufReader::new(child.stdout.take().expect("its output is piped")).lines().take(PAGE_HITS).count();
    let wall = started.elapsed();
    child.kill().and_then(|()| child.wait()).expect("stop ripgrep");
    assert_eq!(lines, PAGE_HITS);
    wall
}
