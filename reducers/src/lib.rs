//! Events, state, and every rule. Nothing here reads a file, a clock or a source of randomness.

mod body;
pub mod message;
pub mod models;
pub mod plain;
pub mod settings;
pub mod tools;
pub mod usage;

pub use body::{Blob, Bodies, Hash, MissingBody, NewBodies, Reference, SessionPoint, Text, TreeId};
