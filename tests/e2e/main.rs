//! End-to-end tests of the built binary, in one test program so that they link once.

mod branch;
mod config;
mod context;
mod faults;
mod fixtures;
mod housekeeping;
mod import;
mod interrupted_files;
mod jdk;
mod layering;
mod pairing;
mod permissions;
mod policy;
mod recall;
mod recording;
mod replay;
mod restore;
mod restore_property;
mod resume;
mod routing;
mod run;
mod sandbox;
mod terminal;
mod trees;
mod usage;
mod workflow;
