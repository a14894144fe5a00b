//! Sessions of other agents.
//!
//! An import reads its file twice. The first pass builds an `Outline` of where each record lies and which it
//! continues. The second walks that tree and hands each record to a `Transcriber`. Only the reading of records, as
//! in `pi`, knows an agent. A format whose records are rewritten or nested is first read into `steps`.

pub mod acp;
mod agent;
mod atif;
mod chain;
mod claude;
mod codex;
mod conversations;
mod copilot;
mod detect;
mod documents;
mod error;
pub mod export;
mod fields;
mod gemini;
pub mod handoff;
pub mod headless;
mod import;
mod join;
mod lines;
pub mod mcp;
mod opencode;
mod outline;
mod pi;
mod queue;
pub mod record;
mod relay;
mod report;
mod steps;
mod stores;
mod transcriber;

pub use agent::Agent;
pub use codex::{NestedCall, nested_calls};
pub use error::{Error, Result};
pub use import::{Importer, session_files};
pub use report::{Remark, Report};
pub use stores::agent_stores;
