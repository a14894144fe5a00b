//! The size of the binary. Benchmarks are built with the profile that `cargo install` uses.

use std::path::Path;

use crate::harness::bytes_under;
use crate::harness::table::{Figure, Row};

pub(crate) fn run() -> Vec<Row> {
    let bytes = bytes_under(Path::new(env!("CARGO_BIN_EXE_jar")));
    vec![Row::under("The installed binary", Figure::Bytes(bytes), Figure::Bytes(35_000_000))]
}
