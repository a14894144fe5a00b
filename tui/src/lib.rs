//! The terminal views: state to frames, and keys to actions. It holds no session state, and does no I/O of its own.

mod action;
mod diff;
mod mascot;
mod panel;
pub mod ports;
#[cfg(test)]
mod testing;
mod theme;
mod transcript;
mod widgets;

pub use action::{Action, Rewind};
pub use panel::{Input, Scene};
pub use theme::{Colors, Theme};
pub use transcript::Streaming;
