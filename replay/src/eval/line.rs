//! Takes the check out of a shell line, in which agents also edit, install and shorten output.

use jar_reducers::state::checks::{CheckLine, may_be_a_check};
use jar_session::text::is_among;

/// They prepare for a check, and are none.
const SET_UP: &str = "cd pushd export source . set unset ulimit mkdir chmod sleep";
/// They change files, which is the try's work, or only show something.
const BESIDE_THE_POINT: &str = "sed perl awk patch apply_patch git gh rm mv cp ln touch tee echo printf cat ls head tail \
    wc nl find rg tree stat file pwd which true exit";
const FILTERS: &str = "head tail tee cat less wc sort uniq cut sed awk tr grep egrep rg";
const INSTALLERS: &str = "pip pip3 uv npm pnpm yarn bun poetry apt apt-get bundle";
const COMPOUND: &str = "for while until if case { function";

/// The stages between its `|`.
struct Pipeline {
    stages: Vec<String>,
    joint: Joint,
}

/// What stands before a pipeline.
#[derive(Clone, Copy, PartialEq)]
enum Joint {
    And,
    Or,
    Sequence,
}

pub(crate) struct Tidied {
    /// It fails if any of its parts does.
    pub command: String,
    pub has_a_checks_name: bool,
    /// Only the parts that set up, build or are named like a check. Any other program may be one that edits.
    pub bare: Option<String>,
    /// The line can succeed although such a check fails.
    pub is_hidden: bool,
}

/// The checks of a line such as `pytest | tail`, as a command that fails if they do. `None` if the line hides nothing.
pub(crate) fn hidden_checks(line: &str) -> Option<String> {
    tidy(line).filter(|tidied| tidied.is_hidden)?.bare
}

/// For pipes that are not taken apart, as in a loop or in brackets.
fn with_pipefail(command: &str) -> String {
    if command.contains('|') { format!("set -o pipefail; {command}") } else { command.into() }
}

/// `None` if nothing of the line could be a check.
pub(crate) fn tidy(line: &str) -> Option<Tidied> {
    tidy_keeping(line, &[])
}

/// For a line that changed only what snapshots leave out. Its copies set up the check, and are no edits.
pub(crate) fn tidy_harmless(line: &str) -> Option<Tidied> {
    tidy_keeping(line, &["cp ", "rm -rf ", "rm -f ", "touch "])
}

/// Commands that begin with one of `set_up` stay too.
fn tidy_keeping(line: &str, set_up: &[&str]) -> Option<Tidied> {
    let pipelines = split(line);
    let is_compound = pipelines.iter().any(|pipeline| is_among(program(&pipeline.stages[0]), COMPOUND));
    let mut tidied = if is_compound { whole(line) } else { without_extras(pipelines, set_up)? };
    let left = tidied.bare.as_deref().and_then(CheckLine::read);
    if let Some(check) = left.filter(|check| !check.shows_pass || (check.writes_before && set_up.is_empty())) {
        tidied.bare = tidied.bare.and_then(|bare| exposed(&bare, &check));
        tidied.is_hidden |= !check.shows_pass;
        tidied.command = tidied.bare.clone().unwrap_or(tidied.command);
    }
    Some(tidied)
}

fn whole(line: &str) -> Tidied {
    let (command, has_a_checks_name) = (line.trim().to_owned(), may_be_a_check(line));
    let bare = if has_a_checks_name && !line.contains("<<") { Some(with_pipefail(&command)) } else { None };
    Tidied { command, has_a_checks_name, is_hidden: line.contains('|'), bare }
}

/// The checks inside an `if`, a loop or `sh -c`, as a command that fails if they do and edits nothing.
fn exposed(command: &str, check: &CheckLine) -> Option<String> {
    let fails_by_itself = CheckLine::read(&check.essence).is_some_and(|alone| alone.shows_pass);
    match check.essence.contains('$') {
        _ if !fails_by_itself => None,
        false => Some(check.essence.clone()),
        // It needs the variables around it.
        true if command.contains("for ") && !check.writes_before => Some(format!("set -e; {command}")),
        true => check.shows_pass.then(|| command.into()),
    }
}

fn without_extras(pipelines: Vec<Pipeline>, set_up: &[&str]) -> Option<Tidied> {
    let (mut parts, mut length, mut has_a_checks_name) = (Vec::new(), 0, false);
    let (mut bare, mut bare_length, mut is_hidden) = (Vec::new(), 0, false);
    for Pipeline { mut stages, joint } in pipelines {
        is_hidden |= bare_length > 0 && joint != Joint::And;
        let (is_named, is_piped) = (may_be_a_check(&stages[0]), stages.len() > 1);
        while let [_, .., last] = &stages[..]
            && is_among(program(last), FILTERS)
            && (is_named || program(last) != "grep")
        {
            stages.pop();
        }
        let last = &stages[stages.len() - 1];
        let is_search = stages.len() == 1 && program(last) == "grep" && !last.contains(" -q");
        let is_set_up = is_among(program(last), SET_UP) || set_up.iter().any(|start| last.starts_with(start));
        let is_beside = is_search || installs(last) || (is_among(program(last), BESIDE_THE_POINT) && !is_set_up);
        if joint == Joint::Or || is_beside || stages.iter().any(|stage| asks_what_is_uncommitted(stage)) {
            continue;
        }
        let mut text = stages.join(" | ").trim_end_matches(" 2>&1").to_owned();
        // The last tree may have the directory already.
        if let Some(names) = text.strip_prefix("mkdir ") {
            text = format!("mkdir -p {}", names.trim_start_matches("-p "));
        }
        if !program(last).is_empty() && !is_set_up {
            length = parts.len() + 1;
            has_a_checks_name |= may_be_a_check(&text);
            // A here-document may hold an edit, which must not be made twice.
            if may_be_a_check(&text) && !text.contains("<<") {
                is_hidden |= is_piped || text.contains(" | ");
                bare.push(text.clone());
                bare_length = bare.len();
            } else if CheckLine::read(&text).is_some() {
                bare.push(text.clone());
            }
        } else if !text.contains("<<") {
            bare.push(text.clone());
        }
        // Nothing may follow the end of a here-document on its line.
        parts.push(if text.contains("<<") { format!("{{ {text}\n}}") } else { text });
    }
    if length == 0 {
        return None;
    }
    let bare = if bare_length > 0 { Some(with_pipefail(&bare[..bare_length].join(" && "))) } else { None };
    Some(Tidied { command: parts[..length].join(" && "), has_a_checks_name, bare, is_hidden })
}

/// Where each `cd` of the line goes.
pub(super) fn directories(line: &str) -> Vec<String> {
    let target =
        |pipeline: Pipeline| Some(pipeline.stages[0].strip_prefix("cd ")?.trim_matches(['"', '\'', ' ']).into());
    split(line).into_iter().filter_map(target).collect()
}

/// Empty if the stage only sets variables.
fn program(stage: &str) -> &str {
    stage.split_whitespace().find(|word| !word.contains('=')).unwrap_or_default()
}

/// The answer is another once the work is committed.
fn asks_what_is_uncommitted(stage: &str) -> bool {
    ["git diff", "git status"].iter().any(|words| stage.starts_with(words) || stage.contains(&format!("$({words}")))
}

/// A try has no network, and is lent the project's dependencies.
fn installs(stage: &str) -> bool {
    let words: Vec<_> = stage.split_whitespace().map(|word| word.rsplit('/').next().unwrap_or(word)).collect();
    words.windows(2).any(|pair| is_among(pair[0], INSTALLERS) && is_among(pair[1], "install add ci i sync"))
}

/// At the separators outside quotes, brackets, comments and here-documents. No pipeline is empty.
fn split(line: &str) -> Vec<Pipeline> {
    let (mut pipelines, mut stages, mut stage) = (Vec::new(), Vec::new(), String::new());
    let (mut quote, mut depth, mut joint, mut delimiter) = (None, 0_usize, Joint::Sequence, None);
    let whole = format!("{}\n", line.replace("\\\n", " "));
    let mut rest = whole.as_str();
    while let Some(next) = rest.chars().next() {
        let mut length = next.len_utf8();
        let is_plain = quote.is_none() && depth == 0;
        match next {
            '\\' if quote != Some('\'') => length += rest[1..].chars().next().map_or(0, char::len_utf8),
            _ if quote == Some(next) => quote = None,
            _ if quote.is_some() => {}
            '\'' | '"' | '`' => quote = Some(next),
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            '#' if stage.is_empty() || stage.ends_with(' ') => {
                rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
                continue;
            }
            '<' if rest.starts_with("<<<") => length = 3,
            '<' if rest.starts_with("<<") => {
                let word = rest[2..].trim_start_matches('-').split_whitespace().next();
                (delimiter, length) = (word.map(|word| word.trim_matches(['\'', '"', '\\'])), 2);
            }
            '\n' if let Some(word) = delimiter.take() => {
                let end = format!("\n{word}\n");
                length = rest.find(&end).map_or(rest.len(), |at| at + end.len() - 1);
            }
            '|' | ';' | '\n' | '&' if is_plain && delimiter.is_none() && (next != '&' || rest.starts_with("&&")) => {
                let is_double = rest.starts_with("&&") || rest.starts_with("||");
                if !stage.trim().is_empty() {
                    stages.push(stage.trim().to_owned());
                }
                if (next != '|' || is_double) && !stages.is_empty() {
                    pipelines.push(Pipeline { stages: std::mem::take(&mut stages), joint });
                    joint = match next {
                        '|' => Joint::Or,
                        '&' => Joint::And,
                        _ => Joint::Sequence,
                    };
                }
                stage.clear();
                rest = &rest[if is_double || rest.starts_with("|&") { 2 } else { 1 }..];
                continue;
            }
            _ => {}
        }
        stage.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    pipelines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_whose_status_is_hidden_is_laid_bare() {
        for (line, bare) in [
            ("pytest 2>&1 | tail -3", Some("pytest")),
            ("cd a && pytest; echo \"exit=$?\"", Some("cd a && pytest")),
            ("python3 edit.py; npm test || true", Some("npm test")),
            ("(pytest | tail)", Some("set -o pipefail; (pytest | tail)")),
            ("make && ./run_tests | tail", Some("make && ./run_tests")),
            ("bash -c \"cd a && pytest -q | tail -3\"", Some("cd a && pytest -q")),
            ("if pytest -q; then echo OK; else echo BAD; fi", Some("pytest -q")),
            ("for f in t*; do pytest $f; echo; done", Some("set -e; for f in t*; do pytest $f; echo; done")),
            ("cd a; pytest && echo ok", None),
            ("cat test.sh | head", None),
        ] {
            assert_eq!(hidden_checks(line).as_deref(), bare, "{line}");
        }
    }

    #[test]
    fn only_the_check_and_its_set_up_are_kept() {
        for (line, check) in [
            ("cd a && CI=1 pytest -k 'x|y; z' 2>&1 | tail -5; echo $?", "cd a && CI=1 pytest -k 'x|y; z'"),
            ("rm -r out; mkdir out && cd out && ctest", "mkdir -p out && cd out && ctest"),
            ("sed -i s/-/+/ a.py && make && ./run_tests || true", "make && ./run_tests"),
            ("cat > a.py <<'E'\nit's; fine\nE\n# it's run\npip install pytest\npytest; rm out", "pytest"),
            ("python3 - <<E\nassert 1 | 2\nE\nmake check", "{ python3 - <<E\nassert 1 | 2\nE\n} && make check"),
            ("echo 2 | python3 a.py | grep -q 4", "echo 2 | python3 a.py | grep -q 4"),
            ("git diff --name-only | grep -q a && make test", "make test"),
            ("for t in a b; do sh $t; done", "for t in a b; do sh $t; done"),
        ] {
            assert_eq!(tidy(line).unwrap().command, check);
        }
        for line in ["rm test.tmp", "cat test.sh | head", "git commit -m test", "grep -n test a", "", "pytest 'é"] {
            assert!(tidy(line).is_none(), "{line}");
        }
    }
}
