//! Events, state and every rule, with no I/O.
