//! Which commands are tests, lints and builds, by their words.

use super::Kind;
use crate::tools::read_only::{self, is_among};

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
        "lint check clippy vet eslint ruff flake8 pylint mypy pyright rubocop shellcheck golangci-lint typecheck \
        credo dialyzer biome stylelint pyflakes staticcheck phpstan",
    ),
    (Kind::Build, "build compile tsc gcc g++ cc clang rustc javac ninja py_compile"),
];
/// With these a program only tells about itself, or about what it would do.
const ONLY_TELLING: &str = "-h --help --version --dry-run --collect-only --co --list --listTests --list-tests \
    --just-print --showConfig --show-only";
const ONLY_BUILDING: &str = "--no-run -DskipTests -DskipTests=true -Dmaven.test.skip=true";
const ALWAYS_SUCCEEDING: &str = "--ignore-errors --exit-zero -Dmaven.test.failure.ignore=true";
const MENDING: &str = "--fix --write --autocorrect --auto-correct";

/// Looser than what [`super::Checks`] lists: a rerun loses more by missing a check than by running one command too many.
/// `cat tests/a.rs` has such a word, and only reads.
pub fn may_be_a_check(line: &str) -> bool {
    const WORDS: &str = "test tests pytest unittest nextest ctest jest vitest mocha rspec spec phpunit tox \
        check checks clippy lint verify repro reproduce";
    let mut words = line.split(|c: char| !c.is_alphanumeric());
    words.any(|word| is_among(word, WORDS)) && read_only::classify(line, &[]).is_err()
}

/// `words` are a command's program and arguments.
pub(super) fn kind_of(words: &[&str]) -> Option<Kind> {
    let is_dry = |pair: &[&str]| pair[1] == "-n" && is_among(stem(pair[0]), "sh bash");
    if has_any(words, ONLY_TELLING) || words.windows(2).any(is_dry) || makes_with(words, "-n -q") {
        return None;
    }
    let kind = kind_by_name(words)?;
    Some(if has_any(words, ONLY_BUILDING) { Kind::Build } else { kind })
}

pub(super) fn ignores_failures(words: &[&str]) -> bool {
    has_any(words, ALWAYS_SUCCEEDING) || makes_with(words, "-i")
}

pub(super) fn mends(words: &[&str]) -> bool {
    has_any(words, MENDING)
}

fn has_any(words: &[&str], options: &str) -> bool {
    words.iter().any(|word| is_among(word, options))
}

/// Other programs mean something else by these letters.
fn makes_with(words: &[&str], options: &str) -> bool {
    has_any(words, "make") && has_any(words, options)
}

fn kind_by_name(words: &[&str]) -> Option<Kind> {
    let is_setting = |word: &str| word.contains('=') || word.starts_with(|c: char| c == '+' || c.is_ascii_digit());
    let mut words = words.iter().copied().filter(|word| !is_setting(word)).skip_while(|word| {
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
    let is_test_script = name.split(['_', '-']).next() == Some("test")
        || name.rsplit(['_', '-']).next().is_some_and(|last| is_among(last, "test tests"));
    let listed = NAMES.iter().find(|(_, names)| is_among(name, names)).map(|(kind, _)| *kind);
    listed.or(is_test_script.then_some(Kind::Test))
}
