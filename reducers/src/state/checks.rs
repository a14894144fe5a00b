//! The test, build and lint commands of a session, and how each last ended.

mod runs;

use std::collections::BTreeMap;

use jar_events::checks::Outcome;
use jar_events::{Bodies, MissingBody, Recorded};
use runs::Runs;
use serde::Serialize;

use crate::tools::read_only::{self, Invocation, invocations, is_among};

/// They run the command that follows them, after their own options.
const WRAPPERS: &str = "env time timeout nice nohup xvfb-run npx bunx pnpx uvx uv poetry pipenv pdm hatch bundle \
    python sh bash";
/// Their first arguments say what they do.
const RUNNERS: &str = "cargo go npm pnpm yarn bun deno node make just task mvn mvnw gradle gradlew dotnet swift mix \
    rake sbt bazel zig stack cabal cmake meson composer dart flutter manage";
/// The names of programs, scripts, subcommands and targets.
const NAMES: [(Kind, &str); 3] = [
    (Kind::Test, "test tests pytest unittest nextest jest vitest mocha rspec phpunit ctest tox nox bats verify"),
    (
        Kind::Lint,
        "lint check clippy vet eslint ruff flake8 pylint mypy pyright rubocop shellcheck golangci-lint typecheck",
    ),
    (Kind::Build, "build compile tsc gcc g++ cc clang rustc javac ninja py_compile"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Test,
    Lint,
    Build,
}

/// One command line, as of its last run.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    pub command: String,
    pub kind: Kind,
    pub runs: u64,
    pub seq: u64,
    pub outcome: Outcome,
    pub exit_code: Option<i32>,
    /// The last run that passed.
    pub passed_seq: Option<u64>,
    pub files_changed_after: bool,
}

#[derive(Default)]
pub struct Checks(Runs);

impl Checks {
    pub fn take(&mut self, recorded: &Recorded, bodies: &dyn Bodies) -> Result<(), MissingBody> {
        self.0.take(recorded, bodies)
    }

    /// The event of the latest run, unless files have changed since.
    pub fn fresh_seq(&self) -> Option<u64> {
        self.0.fresh_seq()
    }

    /// One for each run, in the order in which they were first told of.
    pub fn into_runs(self) -> Vec<Check> {
        self.0.checks().collect()
    }

    pub fn into_list(self) -> Vec<Check> {
        self.list()
    }

    /// In the order of their last runs.
    pub fn list(&self) -> Vec<Check> {
        let mut by_command = BTreeMap::<String, Check>::new();
        for mut check in self.0.checks() {
            if let Some(earlier) = by_command.get(&check.command) {
                check.runs += earlier.runs;
                check.passed_seq = check.passed_seq.or(earlier.passed_seq);
            }
            by_command.insert(check.command.clone(), check);
        }
        let mut checks: Vec<_> = by_command.into_values().collect();
        checks.sort_by_key(|check| check.seq);
        checks
    }
}

/// Whether [`Checks`] would list this line.
pub fn is_check(line: &str) -> bool {
    kind_in(line).is_some()
}

/// Looser than what [`Checks`] lists: a rerun loses more by missing a check than by running one command too many.
/// `cat tests/a.rs` has such a word, and only reads.
pub fn may_be_a_check(line: &str) -> bool {
    const WORDS: &str = "test tests pytest unittest nextest ctest jest vitest mocha rspec spec phpunit tox \
        check checks clippy lint verify";
    let mut words = line.split(|c: char| !c.is_alphanumeric());
    words.any(|word| is_among(word, WORDS)) && read_only::classify(line, &[]).is_err()
}

/// What kind of check a line is, and whether a later command can hide its failure.
fn classify(line: &str) -> Option<(Kind, bool)> {
    let kind = kind_in(line)?;
    let line = line.trim().replace("\\\n", " ");
    let hides_failure = |(at, separator): (usize, &str)| {
        let is_pipe = separator == "|" && !line[at + 1..].starts_with('|');
        let is_guarded = line.contains(if is_pipe { "pipefail" } else { "set -e" });
        !is_guarded && kind_in(&line[..at]).is_some() && !invocations(&line[at + 1..]).is_empty()
    };
    let is_hidden = line.match_indices(['|', ';', '\n']).rev().take(MAX_SEPARATORS).any(hides_failure);
    Some((kind, is_hidden || is_left_running(&line)))
}

/// Whether a lone `&` follows the check. The shell then succeeds as soon as it has started it.
fn is_left_running(line: &str) -> bool {
    let is_lone = |at: &usize| !line[..*at].ends_with(['&', '>', '<', '|']) && !line[at + 1..].starts_with(['&', '>']);
    let places = line.rmatch_indices('&').map(|(at, _)| at).filter(is_lone);
    places.take(MAX_SEPARATORS).any(|at| kind_in(&line[..at]).is_some())
}

/// Each costs a parse, and a line may hold a whole file.
const MAX_SEPARATORS: usize = 8;

fn kind_in(line: &str) -> Option<Kind> {
    // What follows is a file's content, which may name any command.
    let commands = line.split("<<").next().unwrap_or(line);
    invocations(commands).iter().filter_map(kind_of).min()
}

fn kind_of(invocation: &Invocation) -> Option<Kind> {
    let is_setting = |word: &str| word.contains('=') || word.starts_with(|c: char| c == '+' || c.is_ascii_digit());
    let words = invocation.words.iter().flatten().map(String::as_str).filter(|word| !is_setting(word));
    let mut words = words.skip_while(|word| {
        word.starts_with('-') || is_among(word, "run exec") || is_among(stem(word).trim_end_matches('3'), WRAPPERS)
    });
    // The shell's own `test` compares strings.
    let program = stem(words.next().filter(|word| *word != "test")?);
    if !is_among(program, RUNNERS) {
        return named(program);
    }
    let mut targets = words.map(stem).filter(|word| !is_among(word, "run exec")).peekable();
    match targets.peek() {
        None => (program == "make").then_some(Kind::Build),
        Some(first) if is_among(first, "install add remove new init get") => None,
        Some(_) => targets.take(3).find_map(named),
    }
}

/// `test` of `./scripts/test.sh`, `test:unit` and `--test`.
fn stem(word: &str) -> &str {
    let name = word.rsplit('/').next().unwrap_or(word).trim_start_matches('-');
    name.split(['.', ':']).next().unwrap_or(name)
}

fn named(name: &str) -> Option<Kind> {
    let is_test_script = name.starts_with("test_") || name.ends_with("_test") || name.ends_with("_tests");
    let listed = NAMES.iter().find(|(_, names)| is_among(name, names)).map(|(kind, _)| *kind);
    listed.or(is_test_script.then_some(Kind::Test))
}

#[cfg(test)]
mod tests {

    use super::*;

    #[test]
    fn checks_are_told_by_their_programs() {
        let cases = [
            (Some(Kind::Test), "cd a && CI=1 cargo +nightly test -p x|python3 -m unittest|sh ./test.sh|go test ./..."),
            (Some(Kind::Test), "timeout 60 uv run pytest -q|npm run test:unit|python3 test_a.py|make && make test"),
            (Some(Kind::Lint), "cargo clippy|npx eslint .|cargo fmt --check"),
            (Some(Kind::Build), "make|./gradlew build|cmake --build out"),
            (None, "echo cargo test|test -f a|cat test.sh|npm install jest|git commit -m test|cat >a <<E\npytest\nE"),
        ];
        for (kind, lines) in cases {
            lines.split('|').for_each(|line| assert_eq!(kind_in(line), kind, "{line}"));
        }
    }

    #[test]
    fn a_later_command_can_hide_a_failure() {
        for line in ["pytest 2>&1 | tail", "pytest || true", "pytest; echo done", "pytest >log 2>&1 &"] {
            assert_eq!(classify(line), Some((Kind::Test, true)), "{line}");
        }
        for line in [
            "cd a; pytest;",
            "pytest && echo ok",
            "set -o pipefail; pytest | tail",
            "yes | pytest",
            "serve & pytest &>log",
        ] {
            assert_eq!(classify(line), Some((Kind::Test, false)), "{line}");
        }
    }
}
