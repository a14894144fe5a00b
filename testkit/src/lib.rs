//! A strict loopback model server, and a sandbox for the built binary, for tests and benchmarks.
//!
//! This crate depends on no other crate of jar, so that it cannot share a mistake with the code it judges.
//! Its helpers panic where the product would return an error.

mod browser;
mod dialect;
mod http;
mod peers;
mod process;
mod provider;
mod rejection;
mod reply;
mod request;
mod sandbox;
mod seal;
mod server;
mod stream;
mod support;
mod validate;

pub use browser::Browser;
pub use dialect::Dialect;
pub use peers::{Installed, Peer, node};
pub use process::{Output, Running};
pub use provider::{Limit, Model, Provider};
pub use rejection::Rejection;
pub use reply::{Reply, Usage};
pub(crate) use request::Role;
pub use request::{Call, Image, Message, ParsedRequest, ToolResult};
pub use rustix::process::Signal;
pub use sandbox::Sandbox;
pub use server::{API_KEY, ModelServer, Received};
pub use support::{ClosedPort, corpus, is_full_run, sized, skip, tiny_png, wait_until};
pub use validate::validate;
