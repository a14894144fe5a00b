//! The commands of a line in their order, each with how its end bears on the line's exit code.

use tree_sitter::Node;

use super::programs::Invocation;
use super::syntax::{self, children, source};
use super::unwrap::{Behind, behind, read, without_documents};
use super::{is_among, word};
use crate::limits::MAX_SHELL_NESTING;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Bearing {
    /// As before `| tail` or `|| true`.
    None,
    /// The line may fail with it, and may succeed without it.
    Possible,
    /// The line succeeds only if this has run and succeeded.
    Certain,
}

pub(crate) struct SimpleCommand {
    pub invocation: Invocation,
    /// As it is written, without the redirections after it.
    pub text: String,
    pub bearing: Bearing,
    /// Its output goes to a file that may be the project's.
    pub is_redirected: bool,
}

/// The script of `sh -c` gives its own commands. Here-documents are left out.
pub(crate) fn simple_commands(line: &str) -> Vec<SimpleCommand> {
    let mut commands = Vec::new();
    Script::new(line, "", Bearing::Certain).walk(MAX_SHELL_NESTING, &mut commands);
    commands
}

struct Script {
    text: String,
    /// No command from here on has more.
    most: Bearing,
    stops_at_failure: bool,
    pipes_fail: bool,
}

struct Visit<'a> {
    node: Node<'a>,
    bearing: Bearing,
    /// Another statement comes after it, so its end counts only if it ends the script.
    is_followed: bool,
}

impl Script {
    /// `options` are those of its shell.
    fn new(text: &str, options: &str, most: Bearing) -> Self {
        let (text, stops_at_failure) = (without_documents(text), options.split(' ').any(turns_on_errexit));
        Self { pipes_fail: text.contains("pipefail") || options.contains("pipefail"), text, most, stops_at_failure }
    }

    /// A tree can be as deep as its line is long, so only inner scripts are walked by recursion.
    fn walk(mut self, nesting: usize, commands: &mut Vec<SimpleCommand>) {
        let (Some(nesting), Ok(tree)) = (nesting.checked_sub(1), syntax::parse(&self.text)) else { return };
        let mut pending = vec![Visit { node: tree.root_node(), bearing: Bearing::Certain, is_followed: false }];
        while let Some(Visit { node, bearing, is_followed }) = pending.pop() {
            let bearing = bearing.min(if is_followed { self.ends_script(node) } else { Bearing::Certain });
            match node.kind() {
                "command" | "test_command" | "declaration_command" => {
                    self.command(node, bearing.min(self.most), nesting, commands);
                }
                "file_redirect" if self.leads_to_a_file(node) => {
                    if let Some(command) = commands.last_mut() {
                        command.is_redirected = true;
                    }
                }
                _ => {}
            }
            pending.extend(self.parts(node, bearing).into_iter().rev());
        }
    }

    fn parts<'a>(&self, node: Node<'a>, bearing: Bearing) -> Vec<Visit<'a>> {
        let all = children(node);
        let is_statement = |part: &Node| part.is_named() && part.kind() != "comment";
        let last = all.iter().rposition(is_statement);
        let has_fallback = all.iter().any(|part| part.kind() == "||");
        let visit = |(at, part): (usize, &Node<'a>)| {
            let (is_last, mut is_followed) = (Some(at) == last, false);
            let own = match node.kind() {
                _ if all.get(at + 1).is_some_and(|next| next.kind() == "&") => Bearing::None,
                "program" | "compound_statement" | "subshell" | "do_group" => {
                    is_followed = !is_last;
                    Bearing::Certain
                }
                "list" if has_fallback && is_last => Bearing::Possible,
                "list" if has_fallback && !self.gives_up(node) => Bearing::None,
                "pipeline" if !is_last && !self.pipes_fail => Bearing::None,
                "list" | "pipeline" | "redirected_statement" => Bearing::Certain,
                "negated_command" | "command" | "declaration_command" | "file_redirect" => Bearing::None,
                _ => Bearing::Possible,
            };
            Visit { node: *part, bearing: bearing.min(own), is_followed }
        };
        all.iter().enumerate().filter(|(_, part)| is_statement(part)).map(visit).collect()
    }

    fn ends_script(&self, statement: Node) -> Bearing {
        let body = statement.child_by_field_name("body").filter(|_| statement.kind() == "redirected_statement");
        match body.unwrap_or(statement) {
            list if list.kind() == "list" && self.gives_up(list) => Bearing::Certain,
            _ if !self.stops_at_failure => Bearing::None,
            // `set -e` overlooks a failure before the last `&&`.
            list if list.kind() == "list" => Bearing::Possible,
            _ => Bearing::Certain,
        }
    }

    /// As `a || exit 1` and `a || { echo no; exit 1; }` do.
    fn gives_up(&self, list: Node) -> bool {
        let [_, operator, fallback] = children(list)[..] else { return false };
        let last = source(fallback, &self.text).trim_end_matches([' ', '\n', ';', '}']);
        let mut words = last.rsplit([';', '\n', '{']).next().unwrap_or(last).split_whitespace();
        operator.kind() == "||" && words.next() == Some("exit") && words.next() != Some("0")
    }

    fn leads_to_a_file(&self, redirect: Node) -> bool {
        let path = redirect.child_by_field_name("destination").map_or("", |path| source(path, &self.text));
        children(redirect).iter().any(|part| is_among(part.kind(), "> >> >| &> &>>"))
            && !["/dev/", "/tmp/"].iter().any(|elsewhere| path.starts_with(elsewhere))
    }

    fn command(&mut self, node: Node, bearing: Bearing, nesting: usize, commands: &mut Vec<SimpleCommand>) {
        let texts: Vec<_> = syntax::words(node).map(|part| read(part, &self.text)).collect();
        if let Some(script) = inner_script(&texts, bearing) {
            return script.walk(nesting, commands);
        }
        match &texts[..] {
            [set, options @ ..] if set == "set" => {
                self.stops_at_failure |= options.iter().any(|option| turns_on_errexit(option));
                self.stops_at_failure &= !options.iter().any(|option| option.starts_with("+e"));
            }
            [exit, code] if exit == "exit" && code == "0" => self.most = self.most.min(Bearing::Possible),
            _ => {}
        }
        let words = match node.kind() {
            "test_command" => vec![Some("test".into())],
            "declaration_command" => vec![Some("export".into())],
            _ => syntax::words(node).map(|part| word::literal(source(part, &self.text)).ok()).collect(),
        };
        let text = source(node, &self.text).into();
        commands.push(SimpleCommand { invocation: Invocation { words }, text, bearing, is_redirected: false });
    }
}

fn inner_script(words: &[String], bearing: Bearing) -> Option<Script> {
    let mut rest = words;
    loop {
        let (path, arguments) = rest.split_first()?;
        match behind(path.rsplit('/').next().unwrap_or(path), arguments) {
            Behind::Command(inner) => rest = inner,
            Behind::Script(script) => {
                let options: Vec<_> = arguments.iter().map(String::as_str).take_while(|word| *word != script).collect();
                let bearing = if path == "trap" { Bearing::None } else { bearing };
                return Some(Script::new(&script, &options.join(" "), bearing));
            }
            Behind::Nothing => return None,
        }
    }
}

fn turns_on_errexit(option: &str) -> bool {
    option == "errexit" || (option.starts_with('-') && !option.starts_with("--") && option.contains('e'))
}
