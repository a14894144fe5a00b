//! End-to-end tests of the built binary, in one test program so that they link once.

mod layering;
mod sandbox;
