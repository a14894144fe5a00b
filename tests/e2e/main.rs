//! End-to-end tests of the built binary, in one test program so that they link once.

mod config;
mod faults;
mod housekeeping;
mod import;
mod jdk;
mod layering;
mod recording;
mod replay;
mod resume;
mod run;
mod sandbox;
