//! What the common test runners say of a run. An exit code does not show that a test was skipped, or never reached.

use std::sync::LazyLock;

use regex::Regex;

/// A match counts for the number in its group, or else for one.
static PASSED: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        // pytest, cargo, Jest, Vitest, Mocha and Bun.
        r"([0-9]+) pass(?:ed|ing|$)",
        // Node, unittest, RSpec and Minitest, Maven, .NET, PHPUnit and CTest.
        r"^[#ℹ] pass ([0-9]+)",
        r"^Ran ([0-9]+) tests? in",
        r"^([0-9]+) (?:examples?|runs),",
        r"Tests run: ([0-9]+)",
        r"Passed: +([0-9]+)",
        r"^OK \(([0-9]+) tests?,",
        r"tests failed out of ([0-9]+)",
        // Go, and TAP.
        r"^ *--- PASS: ",
        r"^ok +\t",
        r"^ok [0-9]+[^#\n]*$",
    ])
});
/// For the runners above that count these among their tests.
static SKIPPED: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"skipped=([0-9]+)",
        r"expected failures=([0-9]+)",
        r"failures?, ([0-9]+) pending",
        r"errors, ([0-9]+) skips",
        r"Errors: [0-9]+, Skipped: ([0-9]+)",
    ])
});
static FAILED: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"([0-9]+) (?:tests? )?(?:fail|error)",
        r"(?:Failed:|Failures:|Errors:|[#ℹ] fail) +([0-9]+)",
        r"\bFAIL|^not ok |^(?:error|ERROR)\b|\*\*\* .*Error [0-9]",
    ])
});

fn any_of(patterns: &[&str]) -> Regex {
    Regex::new(&format!("(?m){}", patterns.join("|"))).expect("the patterns are valid")
}

fn total(pattern: &Regex, output: &str) -> u64 {
    let numbers = pattern.captures_iter(output).map(|found| match found.iter().skip(1).flatten().next() {
        Some(number) => number.as_str().parse().unwrap_or(0),
        None => 1,
    });
    numbers.fold(0, u64::saturating_add)
}

/// None, too, if the runner is unknown.
pub(crate) fn passed_tests(output: &str) -> u64 {
    total(&PASSED, output).saturating_sub(total(&SKIPPED, output))
}

pub(crate) fn shows_failure(output: &str) -> bool {
    total(&FAILED, output) > 0
}

/// At most so many tests lie in this source file: Rust's own, and examples in documentation.
pub(super) fn inline_tests(source: &str) -> u64 {
    let marks = ["#[test", "::test]", "::test(", "#[rstest", "#[case", "/// ```", "//! ```", ">>> "];
    marks.iter().map(|mark| source.matches(mark).count() as u64).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_tests_that_passed_are_counted() {
        for (output, passed, has_failed) in [
            ("3 passed, 2 skipped, 9 deselected in 0.1s", 3, false),
            ("1 failed, 2 passed in 0.1s", 2, true),
            ("Ran 4 tests in 0.0s\n\nOK (skipped=1)", 3, false),
            ("test result: ok. 2 passed; 0 failed\ntest result: ok. 5 passed; 0 failed", 7, false),
            ("5 examples, 0 failures, 2 pending", 3, false),
            ("Tests run: 6, Failures: 0, Errors: 0, Skipped: 2", 4, false),
            ("ok 1 a\nok 2 b # skip\nnot ok 3 c", 1, true),
            ("ok  \texample/a\t0.1s", 1, false),
            ("", 0, false),
        ] {
            assert_eq!((passed_tests(output), shows_failure(output)), (passed, has_failed), "{output}");
        }
    }
}
