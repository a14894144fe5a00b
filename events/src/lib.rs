//! Every stored type, and nothing else. A change to what is on disk is a change in this crate.
//!
//! An event never changes its meaning. New behaviour is a new kind, or a new optional field.

pub mod baseline;
mod body;
mod branch_name;
pub mod cards;
pub mod checks;
pub mod commit;
pub mod consult;
pub mod context;
pub mod conversation;
pub mod diff;
pub mod edits;
pub mod environment;
pub mod eval;
mod event;
pub mod external;
pub mod foreign;
pub mod goal;
pub mod hook_ledger;
pub mod hooks;
pub mod lost;
pub mod message;
pub mod models;
pub mod note;
pub mod pairing;
pub mod permissions;
pub mod plan;
pub mod profile;
pub mod remote;
pub mod repair;
pub mod review_load;
pub mod routing;
pub mod settings;
pub mod setup;
pub mod shells;
pub mod side;
pub mod sign_in;
pub mod skills;
pub mod suggest;
pub mod tasks;
pub mod tools;
pub mod turn;
pub mod unpack;
pub mod usage;
pub mod user_command;
pub mod workers;
pub mod worktree;

pub use body::{Blob, Bodies, MissingBody, NewBodies, Reference, SessionPoint, Text, TreeId};
pub use branch_name::BranchName;
pub use event::{DecodeError, Event, Origin, PAYLOAD_VERSION, Recorded};
