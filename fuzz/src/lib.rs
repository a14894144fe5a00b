//! What each fuzz target checks. `tests/e2e/fuzzing.rs` compiles these files too, and runs them on the seeds.

mod events;
mod foreign;
mod json_lines;
mod questions;
mod remotes;
mod reseal;
mod setup;
mod stored;
mod streams;
mod text;

use std::fs;
use std::path::{Path, PathBuf};

pub use json_lines::mutate;

pub struct Target {
    pub name: &'static str,
    /// Panics if a property does not hold. Tells whether the parser accepted the input.
    pub check: fn(&[u8]) -> bool,
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Whether inputs are lines of JSON, which [`mutate`] changes without breaking their syntax.
    pub is_json: bool,
}

macro_rules! targets {
    ($($constant:ident: $name:literal, $check:path, $seeds:expr, $is_json:literal;)*) => {
        $(pub const $constant: Target = Target { name: $name, check: $check, seeds: $seeds, is_json: $is_json };)*
        pub const TARGETS: &[Target] = &[$($constant),*];
    };
}

targets! {
    FRAMES: "frames", stored::log, stored::log_seeds, false;
    PACKS: "packs", stored::pack, stored::pack_seeds, false;
    BUNDLES: "bundles", stored::bundle, stored::bundle_seeds, false;
    EVENTS: "events", events::check, events::seeds, true;
    IMPORTERS: "importers", foreign::session, || seed_files("importers"), true;
    OPENCODE: "opencode", foreign::session, || seed_files("opencode"), true;
    GEMINI: "gemini", foreign::session, || seed_files("gemini"), true;
    COPILOT: "copilot", foreign::session, || seed_files("copilot"), true;
    ATIF: "atif", foreign::session, || seed_files("atif"), true;
    SCRIPTS: "scripts", foreign::script, || seed_files("scripts"), false;
    HOOKS: "hooks", foreign::hooks, || seed_files("hooks"), true;
    STREAMS: "streams", streams::check, streams::seeds, true;
    SHELL: "shell", text::shell, || seed_lines("shell"), false;
    PLANS: "plans", text::plan, || seed_files("plans"), false;
    WORDS: "words", text::words, || seed_lines("words"), false;
    SETUP: "setup", setup::check, || seed_files("setup"), false;
    REMOTES: "remotes", remotes::check, remotes::seeds, false;
    QUESTIONS: "questions", questions::check, || seed_lines("questions"), true;
}

/// libFuzzer's entry points for one target. They write its seeds to `JAR_FUZZ_CORPUS`, if that is set.
#[macro_export]
macro_rules! entry {
    ($target:ident) => {
        const TARGET: jar_fuzz::Target = jar_fuzz::$target;

        libfuzzer_sys::fuzz_target!(
            init: {
                // SAFETY: no other thread has started. Without this, the user's own settings would be read.
                unsafe { std::env::set_var("HOME", std::env::temp_dir().join("jar-fuzz-home")) };
                if let Some(corpus) = std::env::var_os("JAR_FUZZ_CORPUS") {
                    for (number, seed) in (TARGET.seeds)().iter().enumerate() {
                        std::fs::write(std::path::Path::new(&corpus).join(format!("seed-{number}")), seed).unwrap();
                    }
                }
            },
            |input: &[u8]| {
                (TARGET.check)(input);
            }
        );

        libfuzzer_sys::fuzz_mutator!(|input: &mut [u8], len: usize, max_len: usize, seed: u32| {
            let changed = (TARGET.is_json && seed % 4 > 0).then(|| jar_fuzz::mutate(&input[..len], seed));
            match changed.filter(|changed| changed.len() <= max_len) {
                Some(changed) => {
                    input[..changed.len()].copy_from_slice(&changed);
                    changed.len()
                }
                None => libfuzzer_sys::fuzzer_mutate(input, len, max_len),
            }
        });
    };
}

/// The files of one of the repository's directories, in order of name.
fn files_in(directory: &str) -> Vec<PathBuf> {
    let mut roots = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    let entries = roots.find_map(|root| fs::read_dir(root.join(directory)).ok()).expect(directory);
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

fn seed_files(target: &str) -> Vec<Vec<u8>> {
    files_in(&format!("fuzz/seeds/{target}")).iter().map(|path| fs::read(path).unwrap()).collect()
}

fn seed_lines(target: &str) -> Vec<Vec<u8>> {
    String::from_utf8(seed_files(target).concat()).unwrap().lines().map(Vec::from).collect()
}
