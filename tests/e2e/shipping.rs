//! The repository's own workflows.

use std::path::PathBuf;
use std::{env, fs};

use jar_testkit::skip;
use toml::Table;

use crate::repository::root;
use crate::sandbox::sandbox;

const WORKFLOWS: [&str; 3] = ["ci.yml", "fuzz.yml", "release.yml"];

fn read(path: &str) -> String {
    fs::read_to_string(root().join(path)).unwrap()
}

fn workflow(name: &str) -> String {
    read(&format!(".github/workflows/{name}"))
}

/// From beside the agents' prefix, or from `PATH`. Calls `skip` when it is absent.
pub(crate) fn actionlint() -> Option<PathBuf> {
    let beside_peers = env::var_os("JAR_PEERS").map(|peers| PathBuf::from(peers).with_file_name("actionlint/bin"));
    let paths = env::var_os("PATH").unwrap_or_default();
    let mut places = beside_peers.into_iter().chain(env::split_paths(&paths)).map(|bin| bin.join("actionlint"));
    let found = places.find(|path| path.is_file());
    if found.is_none() {
        skip("it needs actionlint");
    }
    found
}

#[test]
fn actionlint_finds_no_fault_in_any_workflow() {
    assert_eq!(fs::read_dir(root().join(".github/workflows")).unwrap().count(), WORKFLOWS.len());
    let Some(program) = actionlint() else { return };
    let sandbox = sandbox();
    let lint = |text: &str| sandbox.start(sandbox.program(&program).arg(sandbox.write("it.yml", text))).wait();
    for name in WORKFLOWS {
        lint(&workflow(name)).success();
    }
    lint(&workflow("release.yml").replace("matrix.runner", "matrix.machine")).exits(1);
}

#[test]
fn every_workflow_builds_with_the_oldest_rust_that_is_promised() {
    let manifest: Table = read("Cargo.toml").parse().unwrap();
    let line = format!("RUSTUP_TOOLCHAIN: {}", manifest["workspace"]["package"]["rust-version"]);
    for name in WORKFLOWS {
        assert!(workflow(name).contains(&line), "{name} lacks {line}");
    }
}

#[test]
fn every_fuzz_target_is_scheduled_and_described() {
    let (scheduled, described) = (workflow("fuzz.yml"), read("fuzz/README.md"));
    for entry in fs::read_dir(root().join("fuzz/targets")).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        assert!(scheduled.contains(&format!("- {name}\n")) && described.contains(&format!("`{name}`")), "{name}");
    }
}
