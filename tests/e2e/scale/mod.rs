//! Large projects, large files and long histories.

mod chunks;
mod hooked;
mod linear;
mod start;
mod watch;
