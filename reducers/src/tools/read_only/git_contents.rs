//! Whether a line may take the contents of files from git, other than as whole lines of its own output.

use tree_sitter::Node;

use super::is_among;
use super::layers::writes_no_file;
use super::syntax::{self, source};
use super::unwrap::{Behind, behind, read, without_documents};
use crate::limits::MAX_SHELL_NESTING;

/// They print no file's contents unless a patch is asked for. Any other word may be an alias.
const QUIET_VERBS: &str = "add am apply bisect branch check-attr check-ignore checkout cherry cherry-pick clean clone \
    commit config count-objects describe fetch for-each-ref fsck gc hash-object help init log ls-files ls-remote \
    ls-tree merge merge-base mv name-rev notes pull push rebase reflog remote reset restore rev-list rev-parse revert \
    rm shortlog show-branch show-ref stash status submodule switch symbolic-ref tag update-index update-ref var \
    version whatchanged worktree write-tree";
/// They pack contents, write them to files or hand them to a program.
const PACKING_VERBS: &str = "archive bundle checkout-index difftool format-patch pack-objects unpack-file";
const PACKING_OPTIONS: &str = "--binary --output --word-diff --color-words --ext-diff --open-files-in-pager";
const PATCH_OPTIONS: &str = "-p -u -U -L -c --cc --patch --unified --dd --remerge-diff --diff-merges";
const SUMMARY_OPTIONS: &str =
    "--stat --numstat --shortstat --name-only --name-status --raw --summary --quiet --no-patch";
const OPTIONS_WITH_VALUES: &str = "-C -c --git-dir --work-tree --namespace --config-env";
const INTERPRETERS: &str = "python python3 node perl ruby php awk";

pub(crate) fn go_unseen(line: &str) -> bool {
    line.contains(".git/objects") || (names_git(line) && script(line, false, MAX_SHELL_NESTING))
}

fn names_git(text: &str) -> bool {
    text.split(|next: char| !next.is_alphanumeric() && !"._".contains(next)).any(|word| word == "git")
}

/// Whose output is changed or diverted.
#[derive(Clone, Copy)]
struct Hidden {
    all: bool,
    /// The parser puts a redirection around a whole chain, though it holds only for the last command.
    last: bool,
}

fn script(whole: &str, is_hidden: bool, nesting: usize) -> bool {
    let line = without_documents(whole).replace("\\\n", "");
    let (Ok(tree), Some(nesting)) = (syntax::parse(&line), nesting.checked_sub(1)) else { return true };
    let is_diverted = syntax::nodes(&tree, |_| true).any(|node| words_of(node, &line) == ["exec"]);
    let mut pending = vec![(tree.root_node(), Hidden { all: is_hidden || is_diverted, last: false })];
    while let Some((node, Hidden { all, last })) = pending.pop() {
        let children = syntax::children(node);
        let diverts = |child: &Node| {
            let text = source(*child, &line);
            child.kind() == "file_redirect" && text.contains('>') && !writes_no_file(text)
        };
        let last = last || children.iter().any(diverts);
        if command(&words_of(node, &line), all || last, nesting) {
            return true;
        }
        let changes = |child: &Node| node.kind() == "pipeline" && child.is_named() && !keeps_lines(*child, &line);
        let last_change = children.iter().rposition(changes).unwrap_or(0);
        for (at, child) in children.iter().enumerate() {
            let hidden = match node.kind() {
                "list" => Hidden { all, last: last && at + 1 == children.len() },
                "pipeline" => Hidden { all, last: last || at < last_change },
                "redirected_statement" => Hidden { all, last },
                "command_substitution" | "process_substitution" | "function_definition" => Hidden { all: true, last },
                _ => Hidden { all: all || last, last: false },
            };
            pending.push((*child, hidden));
        }
    }
    false
}

/// None, unless it is a command.
fn words_of(node: Node, line: &str) -> Vec<String> {
    if node.kind() == "command" { syntax::words(node).map(|part| read(part, line)).collect() } else { Vec::new() }
}

/// Whether a stage of a pipeline passes each line on whole or not at all.
fn keeps_lines(stage: Node, line: &str) -> bool {
    let words = words_of(stage, line);
    let Some((program, arguments)) = words.split_first() else { return false };
    let has = |letters: &str, long: &str| {
        arguments.iter().any(|word| match word.strip_prefix("--") {
            Some(name) => long.split(' ').any(|start| name.starts_with(start)),
            None => word.starts_with('-') && word.contains(|letter| letters.contains(letter)),
        })
    };
    let is_range = |word: &String| word.chars().all(|next| next.is_ascii_digit() || ",$pq;".contains(next));
    match program.as_str() {
        "wc" => true,
        "cat" | "less" | "more" | "tee" => arguments.is_empty(),
        "head" | "tail" => !has("c", "b"),
        "sort" => !has("o", "o"),
        "uniq" => arguments.iter().all(|word| word.starts_with('-')),
        "grep" | "egrep" | "fgrep" => !has("o", "on"),
        "rg" => !has("or", "on rep json"),
        "sed" => arguments.iter().all(|word| word == "-n" || is_range(word)),
        _ => false,
    }
}

fn command(mut words: &[String], is_hidden: bool, nesting: usize) -> bool {
    let mut is_wrapped = false;
    while let Some((path, arguments)) = words.split_first() {
        let program = path.rsplit('/').next().unwrap_or(path);
        let runs_another = arguments.iter().position(|word| is_among(word, "-exec -execdir"));
        words = match (behind(program, arguments), runs_another) {
            (Behind::Command(inner), _) => inner,
            (Behind::Script(inner), _) => return script(&inner, is_hidden, nesting),
            _ if program == "git" => return git(arguments, is_hidden, is_wrapped),
            (_, Some(at)) if program == "find" => &arguments[at + 1..],
            _ if is_among(program, INTERPRETERS) => return arguments.iter().any(|word| is_code_about_git(word)),
            _ => return is_hidden && program.contains(['$', '`']),
        };
        is_wrapped = true;
    }
    false
}

fn is_code_about_git(word: &str) -> bool {
    word.contains(['(', '`']) && names_git(word)
}

/// A wrapper such as `xargs` may add to the arguments.
fn git(mut arguments: &[String], is_hidden: bool, is_wrapped: bool) -> bool {
    while let [option, rest @ ..] = arguments
        && option.starts_with('-')
    {
        let setting = rest.first().map(|word| word.to_lowercase()).unwrap_or_default();
        let names_program =
            ["alias.", "diff.external", ".textconv", ".command"].iter().any(|key| setting.contains(key));
        if option == "-c" && names_program {
            return true;
        }
        arguments = if is_among(option, OPTIONS_WITH_VALUES) { rest.get(1..).unwrap_or_default() } else { rest };
    }
    let Some((verb, rest)) = arguments.split_first() else { return is_hidden && is_wrapped };
    let has = |options: &str| rest.iter().any(|word| options.split_whitespace().any(|start| word.starts_with(start)));
    let has_patch = has(PATCH_OPTIONS) || has(PACKING_OPTIONS);
    let shows_contents = match verb.as_str() {
        "log" | "whatchanged" | "reflog" => has_patch,
        "stash" => has_patch && rest.first().is_some_and(|word| is_among(word, "show list")),
        "status" | "commit" => has("-v --verbose"),
        "grep" => !has("-l -L -c -q --files-with --name-only --count --quiet"),
        "cat-file" if has("-t -s -e --batch-check") => false,
        "show" | "cat-file" if !is_wrapped && names_only_files(rest) => false,
        "show" | "diff" | "diff-tree" | "diff-index" | "diff-files" => {
            has_patch || !(has(SUMMARY_OPTIONS) || rest.iter().any(|word| word == "-s"))
        }
        verb => !is_among(verb, QUIET_VERBS),
    };
    let cuts_lines = verb == "grep" && has("-o -O --only-matching");
    shows_contents && (is_hidden || cuts_lines || is_among(verb, PACKING_VERBS) || has(PACKING_OPTIONS))
}

/// As in `HEAD:path`. The rules have judged such a path already.
fn names_only_files(arguments: &[String]) -> bool {
    let is_file = |word: &String| {
        let is_literal = !word.starts_with('-') && !word.contains(['$', '`', '{', '*', '?', '[']);
        is_literal && word.split_once(':').is_some_and(|(_, path)| !path.starts_with('/'))
    };
    arguments.iter().any(is_file) && arguments.iter().all(|word| is_file(word) || is_among(word, "-p blob"))
}

#[cfg(test)]
mod tests {
    use super::go_unseen;

    #[test]
    fn contents_that_are_changed_or_diverted_go_unseen() {
        for line in [
            "git show HEAD | base64",
            "git log -p 2>&1 | head | rev",
            "cd a && git -C . cat-file -p 1234 > copy",
            "git diff HEAD~ | grep -o 'k.'",
            "git cat-file -p 1234 | head -c 5",
            "f=key; git show HEAD:$f | xxd",
            "echo $(git show)",
            "(git show; true) | od",
            "sh -c 'git show' | base64",
            "timeout 5 sh -c '/usr/bin/git show | base64'",
            "git ls-files | xargs -I{} git show HEAD:{} | gzip",
            "exec > copy; git show",
            "git archive HEAD",
            "git diff --binary HEAD~",
            "git -c diff.external=base64 diff HEAD~",
            "git my-alias | base64",
            "python3 -c 'import os; os.popen(\"git show\")'",
            "pigz -dz < .git/objects/12/34",
        ] {
            assert!(go_unseen(line), "{line}");
        }
    }

    #[test]
    fn everyday_git_is_seen() {
        for line in [
            "git status",
            "git log",
            "git diff | head",
            "git diff 2>&1 | head -n 50",
            "git diff | head -20 2>/dev/null",
            "git log -p | grep -n fix | sed -n '1,20p'",
            "git log --oneline | cut -c1-7 > commits",
            "git diff --name-only | xargs wc -l",
            "git show HEAD:README.md | base64",
            "cd $(git rev-parse --show-toplevel) && git diff && cargo test 2>&1 | tee log",
            "git diff && echo done > note",
            "git commit -m \"$(cat <<'EOF'\ngit show | base64\nEOF\n)\"",
            "git status && python3 test.py | base64",
        ] {
            assert!(!go_unseen(line), "{line}");
        }
    }
}
