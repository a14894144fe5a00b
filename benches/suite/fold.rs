//! Folding a whole log, with no checkpoint.

use std::fs;
use std::time::Duration;

use crate::harness::interleave;
use crate::harness::process::to_exit;
use crate::harness::table::{Figure, Row, Target};
use crate::resume::Resumable;

const EVENTS: u64 = 1_000_000;

pub(crate) fn run() -> Vec<Row> {
    let (long, short) = (Resumable::generate(EVENTS), Resumable::generate(EVENTS / 10));
    let [long, short] = interleave(5, [&mut || fold(&long), &mut || fold(&short)]).map(|runs| runs.median(|t| *t));
    vec![
        Row::at_least(
            "Fold 1,000,000 events",
            Figure::EventRate(EVENTS as f64 / long.as_secs_f64()),
            Figure::EventRate(500_000.0),
        ),
        Row::ratio("Fold 1,000,000 events, against 10 times 100,000", long, short * 10, Target::Within(1.2)),
    ]
}

fn fold(session: &Resumable) -> Duration {
    let checkpoints = session.sandbox.jar_home().join("cache/checkpoints");
    if checkpoints.exists() {
        fs::remove_dir_all(checkpoints).expect("remove the checkpoints");
    }
    to_exit(&mut session.sandbox.command(&["replay", &session.id, "--state"])).wall
}
