//! Sessions of other agents.
