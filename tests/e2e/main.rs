//! End-to-end tests of the built binary, in one test program so that they link once.

mod config;
mod jdk;
mod layering;
mod sandbox;
