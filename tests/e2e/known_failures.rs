//! The table of known failures names only tests that exist.

use std::fs;
use std::path::Path;

use crate::recording::paths_under;

#[test]
fn every_known_failure_names_a_test_that_exists() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = ["tests", "journal/src", "workspace/src", "interop/src"].map(|part| paths_under(&root.join(part)));
    let source: String = files.concat().iter().filter_map(|path| fs::read_to_string(path).ok()).collect();
    let table = fs::read_to_string(root.join("docs/dev/known-failures.md")).unwrap();
    let rows: Vec<_> = table.lines().filter(|line| line.starts_with("| ")).skip(1).collect();
    assert!(rows.len() >= 33, "{} rows", rows.len());
    for row in rows {
        let tests = row.trim_end_matches(" |").rsplit(" | ").next().unwrap();
        for name in tests.split(", ").map(|name| name.trim_matches('`')) {
            assert!(source.contains(&format!("fn {name}()")), "docs/dev/known-failures.md names no test: {name}");
        }
    }
}
