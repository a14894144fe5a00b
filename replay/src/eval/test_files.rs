//! Which files judge a try, and so are not the try's to change.

use std::collections::BTreeSet;
use std::path::Path;

use jar_session::text::is_among;
use jar_workspace::{Change, RelPath};

use super::Check;

pub(super) const TEST_DIRECTORIES: &str = "test tests __tests__ spec testdata __snapshots__ __mocks__ e2e .cargo";
pub(super) const TEST_NAMES: &str = "test.* tests.* test_* test-* *_test.* *_tests.* *-test.* *-tests.* *.test.* \
    *.spec.* *_spec.* *Test.* *Tests.* runtests* *.bats *.snap conftest.py";
/// They say which tests run and how, or can stand in for the runner. Some are also part of the product.
pub(super) const CONFIGURATION: &str = "pytest.ini .pytest.ini pytest.toml tox.ini noxfile.py setup.cfg pyproject.toml \
    .coveragerc sitecustomize.py usercustomize.py pytest.py unittest.py package.json .npmrc jest.config.* \
    vitest.config.* vite.config.* playwright.config.* karma.conf.* .mocharc* .rspec Rakefile phpunit.xml* Makefile \
    makefile GNUmakefile justfile Taskfile.y*ml Cargo.toml nextest.toml CMakeLists.txt pom.xml build.gradle* \
    tsconfig*.json eslint.config.* .eslintrc* ruff.toml .ruff.toml .flake8 mypy.ini clippy.toml check.sh verify.sh lint.sh";

#[derive(Default)]
pub(super) struct TestFiles {
    /// Files that a check's command names.
    pub named: BTreeSet<RelPath>,
    /// Configuration in which the task's own work lies.
    pub left_to_the_try: BTreeSet<RelPath>,
}

impl TestFiles {
    /// `work` is what the session changed. With `is_lenient`, all of it but its tests is the try's to do.
    pub(super) fn of(checks: &[Check], root: &Path, work: &[Change], is_lenient: bool) -> Self {
        let mut named: BTreeSet<_> = checks.iter().flat_map(|check| named_by(check, root)).collect();
        // As in `ruff check calc.py`, a file that was there and had to change is what is being checked.
        for change in work.iter().filter(|change| change.old.is_some()) {
            let stem = change.path.as_path().file_stem().unwrap_or_default().to_string_lossy();
            if !is_among(&stem, "check checks verify repro") {
                named.remove(&change.path);
            }
        }
        let mut files = Self { named, ..Self::default() };
        if is_lenient {
            let paths = work.iter().map(|change| change.path.clone());
            files.left_to_the_try = paths.filter(|path| files.holds(path) && !is_test(path)).collect();
        }
        files
    }

    pub(super) fn holds(&self, path: &RelPath) -> bool {
        let judges = is_test(path) || has_name(path, CONFIGURATION) || self.named.contains(path);
        judges && !self.left_to_the_try.contains(path)
    }
}

/// Most of these are no file's name, and so never matter.
fn named_by(check: &Check, root: &Path) -> Vec<RelPath> {
    let (mut cwd, mut paths) = (root.join(check.cwd.as_path()), Vec::new());
    let mut words = check.command.split(|c: char| c.is_whitespace() || "'\"<>=:;()".contains(c));
    while let Some(word) = words.next() {
        if word == "cd" {
            cwd.extend(words.find(|word| !word.is_empty()));
        } else if !word.is_empty() {
            paths.extend(RelPath::within(root, &cwd.join(word)));
        }
    }
    paths
}

fn is_test(path: &RelPath) -> bool {
    let mut directories = path.as_path().parent().into_iter().flatten();
    has_name(path, TEST_NAMES) || directories.any(|name| is_among(&name.to_string_lossy(), TEST_DIRECTORIES))
}

fn has_name(path: &RelPath, patterns: &str) -> bool {
    let name = path.as_path().file_name().unwrap_or_default().to_string_lossy();
    patterns.split_whitespace().any(|pattern| fits(&name, pattern))
}

/// As `find -name` has it, for patterns with only `*`.
fn fits(name: &str, pattern: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once('*') else { return name == pattern };
    let Some(rest) = name.strip_prefix(start) else { return false };
    (0..=rest.len()).filter_map(|at| rest.get(at..)).any(|end| fits(end, pattern))
}
