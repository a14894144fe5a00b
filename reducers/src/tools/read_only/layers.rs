//! A line's commands, for comparing with the user's rules: all that it may run, and all that it surely runs.

use tree_sitter::Node;

use super::programs::{is_transparent, may_run_others};
use super::syntax::{self, source};
use super::unwrap::{Behind, SHELLS, behind, read, without_documents};
use super::{is_among, word};
use crate::limits::MAX_SHELL_NESTING;

/// They change neither what runs nor with whose rights.
const PLAIN_WRAPPERS: &str = "timeout nice nohup stdbuf";

/// Every command as it is written: each wrapper, and then what it wraps.
#[derive(Default)]
pub(crate) struct Layers {
    pub commands: Vec<Vec<String>>,
    /// It may run more than these.
    pub is_obscure: bool,
}

impl Layers {
    pub(crate) fn of(line: &str) -> Self {
        let mut layers = Self::default();
        layers.script(line, MAX_SHELL_NESTING);
        layers
    }

    fn script(&mut self, whole: &str, nesting: usize) {
        let line = without_documents(whole);
        let Some(nesting) = nesting.checked_sub(1) else {
            self.is_obscure = true;
            return;
        };
        if has_expanding_document(whole) {
            let substitutes = |text: &&str| (text.contains("$(") || text.contains('`')) && !line.contains(text);
            for text in whole.lines().filter(substitutes) {
                self.script(&format!(": \"{}\"", text.replace('"', "")), nesting);
            }
        }
        let line = line.replace("\\\n", "");
        let Ok(tree) = syntax::parse(&line) else {
            self.is_obscure = true;
            return self.commands.extend(super::commands(&line));
        };
        self.is_obscure |= tree.root_node().has_error();
        for node in syntax::nodes(&tree, |_| true) {
            self.is_obscure |= holds_arguments(node);
            if node.kind() == "command" {
                self.command(&Vec::from_iter(syntax::words(node).map(|part| read(part, &line))), nesting);
            }
        }
    }

    fn command(&mut self, mut words: &[String], nesting: usize) {
        while let Some((path, arguments)) = words.split_first() {
            self.commands.push(words.to_vec());
            let program = path.rsplit('/').next().unwrap_or(path);
            self.is_obscure |= program.contains(['*', '?']);
            match behind(program, arguments) {
                Behind::Command(inner) => words = inner,
                Behind::Script(script) => return self.script(&script, nesting),
                Behind::Nothing => {
                    let reads_its_input = arguments.iter().all(|word| is_among(word, "- -s -e -x -eu"));
                    self.is_obscure |= is_among(program, SHELLS) && reads_its_input;
                    return;
                }
            }
        }
    }
}

/// The shell substitutes in a here-document whose end is not quoted.
fn has_expanding_document(line: &str) -> bool {
    line.split("<<").skip(1).any(|rest| !rest.trim_start_matches(['-', ' ']).starts_with(['\'', '"', '\\', '<']))
}

/// The parser gives a redirection the arguments that follow it.
fn holds_arguments(node: Node) -> bool {
    node.kind() == "file_redirect" && node.children_by_field_name("destination", &mut node.walk()).count() > 1
}

pub(crate) fn parses(line: &str) -> bool {
    syntax::parse_strictly(&without_documents(line)).is_ok()
}

/// Whether the line does nothing but run commands that `accepts`. That gets each as words, and as it is written.
pub(crate) fn runs_only(line: &str, accepts: &dyn Fn(&[String], &str) -> bool) -> bool {
    script_runs_only(line, accepts, MAX_SHELL_NESTING)
}

fn script_runs_only(line: &str, accepts: &dyn Fn(&[String], &str) -> bool, nesting: usize) -> bool {
    let (Ok(tree), Some(nesting)) = (syntax::parse_strictly(line), nesting.checked_sub(1)) else { return false };
    let is_accepted = |node: Node| match node.kind() {
        "file_redirect" => writes_no_file(source(node, line)),
        "command" => {
            let words: Vec<_> = syntax::words(node).map(|part| read(part, line)).collect();
            let literal: Vec<_> = syntax::words(node).map(|part| word::literal(source(part, line)).ok()).collect();
            let is_literal = literal.iter().all(Option::is_some);
            (!starts_others(&literal) && accepts(&words, source(node, line)))
                || (is_literal && wraps_only(&words, accepts, nesting))
        }
        _ => true,
    };
    !line.contains("<<") && syntax::nodes(&tree, |_| true).all(|node| is_transparent(node, line) && is_accepted(node))
}

fn wraps_only(words: &[String], accepts: &dyn Fn(&[String], &str) -> bool, nesting: usize) -> bool {
    match words {
        [shell, flag, script] if is_among(shell, "sh bash") && flag == "-c" => {
            script_runs_only(script, accepts, nesting)
        }
        [wrapper, arguments @ ..] if is_among(wrapper, PLAIN_WRAPPERS) && nesting > 0 => {
            let Behind::Command(inner) = behind(wrapper, arguments) else { return false };
            // A word with `=` is passed over as a variable, while these wrappers would run it.
            let skips_a_program = arguments[..arguments.len() - inner.len()].iter().any(|word| word.contains('='));
            let is_plain = !starts_others(&Vec::from_iter(inner.iter().cloned().map(Some)));
            !skips_a_program && is_plain && (accepts(inner, "") || wraps_only(inner, accepts, nesting - 1))
        }
        _ => false,
    }
}

/// As `find -exec` does.
fn starts_others(words: &[Option<String>]) -> bool {
    matches!(words, [Some(program), arguments @ ..] if may_run_others(program, arguments))
}

pub(super) fn writes_no_file(redirection: &str) -> bool {
    let bare = redirection.trim_start_matches(|first: char| first.is_ascii_digit()).replace(' ', "");
    is_among(&bare, ">/dev/null &>/dev/null >>/dev/null </dev/null >&1 >&2")
}
