//! Loads sessions, drives the live loop and performs effects. Every rule lives in `jar_reducers`.

mod cancel;
pub mod instructions;
pub mod platform;
pub mod tools;
pub mod config;
pub mod providers;

pub use cancel::Cancel;
