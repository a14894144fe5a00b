//! What a shell line's exit code proves of the checks in it, and what else the line may do to the files.

use jar_events::settings::Policy;

use super::Kind;
use super::names::{ignores_failures, kind_of, mends};
use crate::tools::read_only::bearing::{Bearing, SimpleCommand, simple_commands};
use crate::tools::read_only::{inspecting_entries, is_among};

/// They shape what the commands after them do.
const SETTING_UP: &str = "cd pushd popd source . export";
/// A line that fails has hardly failed in one of these, or in its set-up.
const SELDOM_FAILING: &str =
    "set exit true : echo printf cat ls pwd head tail tee wc sort sleep sed mkdir touch chmod cp mv rm";
const KEEPING_FILES: &str = "set exit true false : test echo printf cat head tail grep sleep mkdir";
/// These write to the repository, and leave the files alone.
const GIT_KEEPING_FILES: &str = "add commit push tag status log diff show branch";

/// A line with a test, a lint or a build in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckLine {
    pub kind: Kind,
    /// Only its checks and what sets them up, so that `pytest` and `pytest 2>&1 | tail` are the same.
    pub essence: String,
    /// If the line succeeds, its checks of that kind have run and passed.
    pub shows_pass: bool,
    /// If the line fails, a check has.
    pub shows_failure: bool,
    /// Another command may change files before the last such check.
    pub writes_before: bool,
    pub writes_after: bool,
}

impl CheckLine {
    pub fn read(line: &str) -> Option<Self> {
        let commands = simple_commands(line);
        let kinds: Vec<_> = commands.iter().map(|command| kind_of(&command.known_words())).collect();
        let kind = *kinds.iter().flatten().min()?;
        let last = kinds.iter().rposition(|other| *other == Some(kind))?;
        let with_kinds = || commands.iter().zip(kinds.iter().copied());
        let is_vouched_for =
            |command: &SimpleCommand| command.bearing == Bearing::Certain && !ignores_failures(&command.known_words());
        let mut bearing = with_kinds().filter(|(command, _)| command.bearing != Bearing::None);
        let is_essential = |(command, kind): &(&SimpleCommand, Option<Kind>)| kind.is_some() || command.sets_up();
        let essence: Vec<_> =
            with_kinds().take(last + 1).filter(is_essential).map(|(command, _)| &*command.text).collect();
        Some(Self {
            kind,
            essence: essence.join(" && "),
            shows_pass: with_kinds().all(|(command, other)| other != Some(kind) || is_vouched_for(command)),
            shows_failure: bearing.clone().any(|(_, other)| other == Some(kind))
                && bearing.all(|(command, kind)| kind.is_some() || command.seldom_fails()),
            writes_before: (0..last).any(|at| writes(&commands, at)),
            writes_after: (last + 1..commands.len()).any(|at| writes(&commands, at)),
        })
    }

    /// As in `git stash && pytest && git stash pop`. No snapshot has the files that the check saw.
    pub fn is_between_writes(&self) -> bool {
        self.writes_before && self.writes_after
    }
}

/// What a check leaves behind does not count, nor does a commit.
pub fn may_write(line: &str) -> bool {
    let commands = simple_commands(line);
    (commands.is_empty() || (0..commands.len()).any(|at| writes(&commands, at))) && !only_inspects(line)
}

fn writes(commands: &[SimpleCommand], at: usize) -> bool {
    let is_check = |command: &SimpleCommand| kind_of(&command.known_words()).is_some();
    let (command, words) = (&commands[at], commands[at].known_words());
    match words[..] {
        _ if is_check(command) => mends(&words),
        ["tee", ..] => !commands[..at].last().is_some_and(is_check),
        _ if command.is_redirected => true,
        ["git", verb, ..] if is_among(verb, GIT_KEEPING_FILES) => false,
        ["gh", _, "create", ..] => false,
        _ => !command.sets_up() && !is_among(command.program(), KEEPING_FILES) && !only_inspects(&command.text),
    }
}

fn only_inspects(line: &str) -> bool {
    inspecting_entries(line, &Policy::default().read_only.commands).is_ok()
}

impl SimpleCommand {
    /// Without those that the shell would expand.
    fn known_words(&self) -> Vec<&str> {
        self.invocation.words.iter().flatten().map(String::as_str).collect()
    }

    fn sets_up(&self) -> bool {
        is_among(self.program(), SETTING_UP)
    }

    fn seldom_fails(&self) -> bool {
        match self.known_words()[..] {
            ["git", "diff", ref options @ ..] => !options.iter().any(|it| is_among(it, "--check --exit-code --quiet")),
            ["git", verb, ..] => is_among(verb, "status log show add"),
            _ => self.sets_up() || is_among(self.program(), SELDOM_FAILING),
        }
    }

    fn program(&self) -> &str {
        self.invocation.words.first().and_then(Option::as_deref).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checks_are_told_by_their_programs() {
        let cases = [
            (Some(Kind::Test), "cd a && CI=1 cargo +nightly test -p x|python3 -m unittest|sh ./test.sh|go test ./..."),
            (Some(Kind::Test), "timeout 60 uv run pytest -q|npm run test:unit|python3 test_a.py|make && make test"),
            (Some(Kind::Test), "pytest -n 4|bash -lc 'npm test'|cat >a <<E\ntext\nE\npytest|$PYTHON -m pytest"),
            (Some(Kind::Lint), "cargo clippy|npx eslint .|cargo fmt --check|mix credo --strict"),
            (Some(Kind::Build), "make|./gradlew build|cmake --build out|cargo test --no-run"),
            (None, "echo cargo test|test -f a|cat test.sh|npm install jest|git commit -m test|cat >a <<E\npytest\nE"),
            (None, "bash -n test.sh|make -n test|python3 -m unittest --help|pytest --collect-only|command -v pytest"),
        ];
        for (kind, lines) in cases {
            lines.split('|').for_each(|line| assert_eq!(CheckLine::read(line).map(|it| it.kind), kind, "{line}"));
        }
    }

    #[test]
    fn an_exit_code_tells_only_of_a_check_that_decides_it() {
        let both = [
            "cd a; pytest;",
            "cd a && pytest -q 2>&1 && echo ok",
            "set -o pipefail; pytest | tail",
            "set -o pipefail && pytest 2>&1 | tail",
            "set -e\npytest\necho ok",
            "bash -ec 'pytest; echo ok'",
            "pytest || { echo no; exit 1; }; echo ok",
            "yes | pytest",
            "serve & pytest &>log",
            "sed -i s/a/b/ x && (cd a && pytest) # done",
            "make; make test",
            "git diff --stat && make test-unit && git status --short",
        ];
        let only_passes = ["pytest && git commit -m x", "pytest && grep a b", "git apply x && pytest"];
        let only_failures =
            ["true || pytest", "if [ -f a ]; then :; fi; make -i test", "for t in a b; do pytest $t; done"];
        let neither = [
            "pytest 2>&1 | tail",
            "pytest || true",
            "pytest; echo done",
            "pytest >log 2>&1 &",
            "! pytest",
            "bash -c \"pytest 2>&1 | tail -5\"",
            "set -o pipefail; sh -c 'pytest | tail'",
            "sh -c 'pytest; true'",
            "if [ -f a ]; then pytest; fi",
            "set -e; set +e; pytest; echo $?",
            "echo $(pytest)",
        ];
        for (lines, shown) in [
            (&both[..], (true, true)),
            (&only_passes, (true, false)),
            (&only_failures, (false, true)),
            (&neither, (false, false)),
        ] {
            for line in lines {
                let read = CheckLine::read(line).unwrap();
                assert_eq!((read.kind, (read.shows_pass, read.shows_failure)), (Kind::Test, shown), "{line}");
            }
        }
    }

    #[test]
    fn changes_around_a_check_are_told_from_what_it_leaves() {
        for (line, around) in [
            ("cd a && pytest >log 2>&1; tail log", (false, false)),
            ("pytest | tee log && git commit -am x", (false, false)),
            ("sed -i s/a/b/ x && pytest", (true, false)),
            ("pytest && echo a >x", (false, true)),
            ("pytest && ruff check --fix", (false, true)),
            ("git stash -q && pytest && git stash pop", (true, true)),
        ] {
            let read = CheckLine::read(line).unwrap();
            assert_eq!((read.writes_before, read.writes_after), around, "{line}");
        }
        assert_eq!(CheckLine::read("cd a && ls && CI=1 pytest 2>&1 | tail").unwrap().essence, "cd a && CI=1 pytest");
    }

    #[test]
    fn reading_checking_and_committing_leave_the_files_alone() {
        let commit = "git add -A && git commit -m \"$(cat <<'E'\nrm the old parser\n\nBy <a@b>\nE\n)\"";
        for line in ["ls src | head", "cargo clippy", "git push 2>&1 | tail -1", commit] {
            assert!(!may_write(line), "{line}");
        }
        let beside_a_check = "sed -i s/a/b/ x && cargo clippy";
        for line in ["echo a > x", "cat <<E >x\na\nE", "git stash", "git add . && python fix.py", beside_a_check] {
            assert!(may_write(line), "{line}");
        }
    }
}
