//! The rules, driven in memory: examples by topic, then properties of random sessions.

mod asides;
mod compaction;
mod context;
mod dispatch;
mod driver;
mod files;
mod folding;
mod inputs;
mod invariants;
mod properties;
mod random;
mod recovery;
mod retries;
mod review_load;
mod routing;
mod turns;
mod usage;
