//! Loads sessions, drives the live loop and performs effects. Every rule lives in `jar_reducers`.

pub mod attach;
mod cancel;
pub mod config;
mod consult;
pub mod doctor;
mod error;
pub mod files;
pub mod git;
mod host;
pub mod instructions;
pub mod library;
pub mod live;
pub mod lsp;
mod mcp;
mod models;
mod network;
pub mod platform;
pub mod providers;
mod recall;
pub mod redact;
pub mod repair;
mod secrets;
pub mod session;
pub mod setup;
pub mod shells;
mod skills;
mod status_hook;
pub mod tools;
mod web;

pub use cancel::Cancel;
pub use error::{Error, Result};
pub use host::{Host, now_ms};
pub use library::{Library, Located};
pub use models::ModelClient;
pub use secrets::Secrets;
pub use session::Session;
