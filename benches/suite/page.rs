//! The HTML page of a long session: its export, and how soon a browser answers a key in it.

use std::time::Duration;

use jar_testkit::Browser;

use crate::harness::generator::Generator;
use crate::harness::process::to_exit;
use crate::harness::table::{Figure, Row, Target};
use crate::harness::{bytes_under, git_project, interleave, timed};

const EVENTS: u64 = 10_000;
const ROUNDS: usize = 7;
const USABLE: &str = "The page of 10,000 events, from opening it to a drawn timeline";
/// The second frame begins once the first has been painted.
const PAINTED: &str = "new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)))";

pub(crate) fn run() -> Vec<Row> {
    let mut sandbox = git_project();
    let mut generator = Generator::new(&mut sandbox);
    let mut draft = generator.begin();
    draft.grow_to(EVENTS);
    let (id, page) = (draft.finish().to_string(), sandbox.tmp().join("page.html"));
    let mut export = || to_exit(sandbox.command(&["export", &id, "-o"]).arg(&page)).wall;
    let [exports] = interleave(ROUNDS, [&mut export]);
    let mut rows = vec![
        Row::under("Export 10,000 events as a page", exports.median(|wall| *wall), Duration::from_secs(2)),
        Row::without_target("Its size", Figure::Bytes(bytes_under(&page))),
    ];
    let Some(mut browser) = Browser::start(&sandbox) else {
        rows.push(Row::not_run(USABLE, Target::Within(1.0), "chromium is not on PATH"));
        return rows;
    };
    browser.resize(1280, 800);
    let mut read = || {
        let opening = timed(|| drop(browser.open(&page, "").press("t").evaluate(PAINTED)));
        assert!(!browser.texts(".turn").is_empty(), "the timeline is empty");
        // A common letter has the most hits to count.
        let searching = timed(|| drop(browser.type_text("/e").evaluate(PAINTED)));
        assert!(!browser.texts("mark.now").is_empty(), "the search found nothing");
        (opening, searching)
    };
    let [readings] = interleave(ROUNDS, [&mut read]);
    rows.push(Row::under(USABLE, readings.median(|times| times.0), Duration::from_secs(1)));
    rows.push(Row::without_target("A first search in it, for one letter", readings.median(|times| times.1)));
    rows
}
