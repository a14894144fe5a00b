//! Reads recorded sessions: events and state as JSON, the timeline, and the check. Only `scratch` runs programs.

pub mod agent;
pub mod bisect;
pub mod blame;
mod cause;
pub mod check;
pub mod commits;
pub mod compare;
pub mod eval;
mod events;
pub mod filter;
pub mod history;
mod ledger;
mod load;
pub mod report;
pub mod rerun;
pub mod scratch;
pub mod search;
mod spending;
pub mod state;
#[cfg(test)]
mod tests;
mod time;
pub mod timeline;
mod update;

pub use blame::{Blame, BlamedLine, blame};
pub use cause::{Cause, Maker};
pub use check::{CheckOptions, CheckResult, Checked, Decide, Divergence, Passed, Today, check, check_worker};
pub use events::{event_json, events_json};
pub use ledger::{Grouping, Ledger};
pub use load::{LoadCurve, Sample, load_curve};
pub use spending::{Costing, Subagents};
pub use state::state_json;
pub use time::rfc3339;
pub use timeline::timeline;
pub use update::rerecord;
