//! State and every rule. Nothing here reads a file, a clock or a source of randomness.
//!
//! [`decide`] turns an input into events and effects, and [`apply`] applies an event to [`State`].

pub mod limits;
pub mod paths;
pub mod plain;
pub mod rules;
pub mod state;
mod stepping;
#[cfg(test)]
mod tests;
pub mod tools;
pub mod wording;

pub use rules::corrections::Correction;
pub use rules::decide;
pub use rules::effects::{Decision, Effect};
pub use rules::utterance::Utterance;
pub use state::State;
pub use state::apply::apply;
pub use stepping::Stepping;
pub use wording::WORDING;

/// Changes whenever this crate's source does. It keys checkpoints.
pub const BUILD: &str = env!("JAR_REDUCERS_BUILD");
