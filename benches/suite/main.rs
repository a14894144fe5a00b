//! Every benchmark: `cargo bench` runs all topics, and `cargo bench -- NAME` those whose name contains NAME.

mod agent_replay;
mod append;
mod blame;
mod branches;
mod check;
mod context;
mod fold;
mod growth;
mod handoff;
mod harness;
mod hook;
mod hook_calls;
mod import;
mod interface;
mod listing;
mod page;
mod peers;
mod questions;
mod remotes;
mod resume;
mod scaling;
mod search;
mod size;
mod snapshots;
mod tls;
mod undo;
mod verify;
mod watcher;
mod workers;

use std::process::ExitCode;

use harness::table::{self, Row};

type Topic = (&'static str, fn() -> Vec<Row>);

const TOPICS: &[Topic] = &[
    ("append", append::run),
    ("peers-start", peers::start),
    ("peers-compacted", peers::compacted),
    ("peers-never-compacted", peers::never_compacted),
    ("peers-calls", peers::calls::run),
    ("https", tls::run),
    ("fold", fold::run),
    ("verify", verify::run),
    ("resume", resume::run),
    ("context-prefix", context::prefix),
    ("context-cost", context::cost),
    ("check", check::run),
    ("listing", listing::run),
    ("snapshots", snapshots::run),
    ("growth", growth::run),
    ("watcher", watcher::run),
    ("interface", interface::run),
    ("workers", workers::run),
    ("import-speed", import::speed),
    ("import-memory", import::memory),
    ("import-size", import::size),
    ("search", search::run),
    ("questions", questions::run),
    ("page", page::run),
    ("blame", blame::run),
    ("hook", hook::run),
    ("hook-calls", hook_calls::run),
    ("handoff", handoff::run),
    ("agent-replay", agent_replay::run),
    ("remotes", remotes::run),
    ("scaling", scaling::run),
    ("branches", branches::run),
    ("undo", undo::run),
    ("binary-size", size::run),
];

fn main() -> ExitCode {
    // Cargo adds flags of its own, such as `--bench`.
    let filters: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let names: Vec<_> = TOPICS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = filters.iter().find(|filter| !names.iter().any(|name| name.contains(*filter))) {
        eprintln!("no benchmark matches `{unknown}`; choose from {}", names.join(", "));
        return ExitCode::from(2);
    }
    let mut rows = Vec::new();
    for (name, run) in TOPICS {
        if filters.is_empty() || filters.iter().any(|filter| name.contains(filter)) {
            eprintln!("measuring {name}");
            rows.extend(run());
        }
    }
    print!("{}", table::render(&rows));
    ExitCode::SUCCESS
}
