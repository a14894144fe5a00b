//! Drives the live loop and performs effects. Every rule lives in `jar_reducers`.

mod host;
pub mod live;
pub mod models;
pub mod platform;
pub mod tools;

pub use host::{Host, Locks, Servers, Workplace};
pub use models::ModelClient;
pub use platform::cancel::Cancel;
