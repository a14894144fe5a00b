//! Listing the newest sessions of a large store and of a small one.

use jar_testkit::Sandbox;

use crate::harness::generator::Generator;
use crate::harness::process::to_exit;
use crate::harness::table::{Figure, Row, Target};
use crate::harness::{git_project, interleave};

const ROUNDS: usize = 101;
const LISTED: usize = 10;
const LIST: &[&str] = &["sessions", "--limit", "10", "--json"];

/// A store of `sessions`, and the size of its smallest long log.
///
/// The listed ones are long, but for the generator's own, so that reading one through would show.
fn populate(sessions: usize) -> (Sandbox, u64) {
    let mut sandbox = git_project();
    let mut generator = Generator::new(&mut sandbox);
    for _ in LISTED..sessions {
        let mut draft = generator.begin();
        draft.turn(0);
        draft.finish();
    }
    let add_long = |_| {
        let mut draft = generator.begin();
        draft.grow_to(1000);
        let id = draft.finish();
        generator.store.log_path(id).metadata().expect("inspect the log").len()
    };
    let log_bytes = (1..LISTED).map(add_long).min().expect("some sessions are long");
    assert_eq!(sandbox.jar(LIST).success().json().as_array().map(Vec::len), Some(LISTED));
    (sandbox, log_bytes)
}

pub(crate) fn run() -> Vec<Row> {
    let ((large, log_bytes), (small, _)) = (populate(10_000), populate(LISTED));
    let list = |sandbox: &Sandbox| to_exit(&mut sandbox.command(LIST));
    let [large, small] = interleave(ROUNDS, [&mut || list(&large), &mut || list(&small)]);
    let [large_wall, small_wall] = [&large, &small].map(|runs| runs.median(|run| run.wall));
    let (read, log) = (Figure::Bytes(large.median(|run| run.read_bytes)), Figure::Bytes(log_bytes));
    vec![
        Row::ratio("List among 10,000 sessions, against 10", large_wall, small_wall, Target::Within(2.0)),
        Row::under("List: bytes read, limited to one listed log's size", read, log),
    ]
}
