//! Searching 1 GB of imported history, against ripgrep on the files that it came from.

use std::path::Path;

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
/// So is the whole phrase, and every position of both words is read.
const COMMON_PHRASE: &str = "let mut";
const QUESTION: &str = "why did the worker's request fail with a timeout error after the session was resumed";
const LEAST_BYTES_A_SECOND: f64 = 50e6;
const MOST_MEMORY_BYTES: u64 = 300_000_000;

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
    let (first, _) = watch(&sandbox, &["search", RARE_WORD]);
    let rate = Figure::Rate(bytes_under(&sources) as f64 / first.wall.as_secs_f64());
    let (memory, size) = (Figure::Bytes(first.peak_rss_bytes), bytes_under(&sandbox.jar_home().join("cache/index")));
    let mut rows = vec![
        Row::without_target("First search of 1 GB, which builds the index", first.wall),
        Row::at_least("First search: source indexed", rate, Figure::Rate(LEAST_BYTES_A_SECOND)),
        Row::under("First search: peak memory", memory, Figure::Bytes(MOST_MEMORY_BYTES)),
        Row::without_target("Size of that index", Figure::Bytes(size)),
    ];
    let quoted = |text| format!("\"{text}\"");
    // ripgrep looks for the last column. It has no way to ask a question, so it gets one word of that.
    for (name, args, text) in [
        ("a rare word", &[RARE_WORD][..], RARE_WORD),
        ("a common word", &[COMMON_WORD], COMMON_WORD),
        ("a common word, exactly", &["--exact", COMMON_WORD], COMMON_WORD),
        ("a prefix", &["re*"], "re"),
        ("an identifier", &["updatedMs"], "updated_ms"),
        ("a phrase", &[&quoted(PHRASE)], PHRASE),
        ("a common phrase", &[&quoted(COMMON_PHRASE)], COMMON_PHRASE),
        ("a question", &[QUESTION], "timeout"),
    ] {
        rows.push(compare(&sandbox, &sources, name, args, text));
    }
    rows
}

fn compare(sandbox: &Sandbox, sources: &Path, name: &str, args: &[&str], text: &str) -> Row {
    let search = [&["search", "--json"], args].concat();
    assert_eq!(sandbox.jar(&search).success().json().as_array().map(Vec::len), Some(PAGE_HITS), "hits for {name}");
    let mut ripgrep =
        || to_exit(sandbox.program("rg").args(["--ignore-case", "--fixed-strings", "--count", text]).arg(sources)).wall;
    let [jar, whole] = interleave(ROUNDS, [&mut || to_exit(&mut sandbox.command(&search)).wall, &mut ripgrep])
        .map(|samples| samples.median(|wall| *wall));
    Row::ratio(&format!("Search for {name}, against ripgrep's whole pass"), jar, whole, TARGET)
}
