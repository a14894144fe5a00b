//! A strict loopback model server for tests and benchmarks.
