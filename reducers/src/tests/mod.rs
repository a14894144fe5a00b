//! The rules, driven in memory: examples by topic, then properties of random sessions.

mod asides;
mod commit;
mod compaction;
mod context;
mod dispatch;
mod driver;
mod files;
mod folding;
mod goal;
mod inputs;
mod invariants;
mod pairing;
mod permissions;
mod plan;
mod properties;
mod questions;
mod random;
mod random_workflow;
mod recovery;
mod retries;
mod review_load;
mod routing;
mod tasks;
mod turns;
mod usage;
