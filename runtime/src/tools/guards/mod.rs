//! The disk's side of two rules: git's programs change only after a card, and so does what no snapshot holds.
//!
//! Before a call, `stakes` finds what its words would reach. Around a command, `watch` puts back what they did not tell.

mod attend;
mod baseline;
mod places;
mod reach;
mod stakes;
mod tops;
mod watch;

pub(crate) use attend::{Heard, attend};
pub(crate) use stakes::at_stake;
pub(crate) use watch::Watch;
pub use watch::{Permit, Watches};
