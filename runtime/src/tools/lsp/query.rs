//! The `lsp` tool.

use std::path::Path;
use std::time::Duration;

use jar_reducers::tools::args::{HostCall, LspAction, LspArgs};
use serde_json::{Value, json};

use super::client::{Client, uri};
use super::render::{self, Renderer};
use super::{Lsp, install, read};
use crate::Cancel;
use crate::tools::{self, Context, Outcome, Services};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const INDEXING_TIMEOUT: Duration = Duration::from_secs(60);
const DIAGNOSTICS_TIMEOUT: Duration = Duration::from_secs(30);
/// A server has read a file by the time it gives its diagnostics, but some never do.
const SETTLING_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_LINES: usize = 200;

struct Query<'a> {
    client: &'a Client,
    args: &'a LspArgs,
    path: &'a Path,
    text: &'a str,
    cancel: &'a Cancel,
}

pub(in crate::tools) fn run(args: &LspArgs, context: &Context, services: &Services<'_>) -> Outcome {
    if let Some(why) = tools::closed::refusal(&HostCall::Lsp(args.clone()), context) {
        return Outcome::failed(why, &context.cancel);
    }
    match services.lsp.answer(args, &context.cancel) {
        Ok(lines) if lines.is_empty() => Outcome::ok("Nothing was found."),
        Ok(lines) => tools::collected(&render::at_most(MAX_LINES, lines).join("\n"), &context.secrets),
        Err(why) => Outcome::failed(why, &context.cancel),
    }
}

impl Lsp {
    fn answer(&self, args: &LspArgs, cancel: &Cancel) -> Result<Vec<String>, String> {
        let named = tools::resolve(&self.context, &args.path);
        let language = self
            .language_of(&named)
            .ok_or_else(|| format!("No language server is set for {}. Use `grep`.", args.path))?;
        if args.action == LspAction::Install {
            let installed = install::install(&self.programs, &language.name, cancel);
            self.servers.forget(&language.name);
            return installed.map(|line| vec![line]).map_err(|error| format!("{error}; {}", error.hint()));
        }
        let cannot_read = |error: std::io::Error| format!("Cannot read {}: {error}.", args.path);
        let path = named.canonicalize().map_err(cannot_read)?;
        let text = read(&path).map_err(cannot_read)?;
        let failed = |why| format!("The {} language server cannot answer: {why}", language.name);
        let is_ours = install::verification(&self.programs, &language.name).is_some();
        let advice = if is_ours { " The action `install` asks the user whether to fetch it afresh." } else { "" };
        let client = self.ready(&language, &path, cancel).map_err(|why| failed(why) + advice)?;
        client.refresh();
        client.show(&path, &text);
        // A read, or a call beside this one, may have shown it a moment ago.
        let settling =
            client.heard().shown_at.map(|at| SETTLING_TIMEOUT.saturating_sub(at.elapsed())).unwrap_or_default();
        if !settling.is_zero() {
            let _ = client.diagnostics(&path, settling, cancel);
        }
        let is_local = matches!(args.action, LspAction::Hover | LspAction::Symbols)
            && args.query.as_deref().is_none_or(str::is_empty);
        let is_indexed = is_local
            || client.wait_for(INDEXING_TIMEOUT, cancel, |heard| heard.progress.is_empty().then_some(())).is_some();
        let query = Query { client: &client, args, path: &path, text: &text, cancel };
        let tools::Context { cwd, secrets, closed, .. } = &self.context;
        let mut lines = query.lines(&Renderer { cwd, secrets, closed }, &failed)?;
        lines.extend((!is_indexed).then(|| "[The server is still indexing, so this may be incomplete.]".into()));
        Ok(lines)
    }
}

impl Query<'_> {
    fn lines(&self, renderer: &Renderer<'_>, failed: &dyn Fn(String) -> String) -> Result<Vec<String>, String> {
        let ask =
            |method: &str, params| self.client.request(method, params, REQUEST_TIMEOUT, self.cancel).map_err(failed);
        let document = json!({"uri": uri(self.path)});
        let context = json!({"includeDeclaration": true});
        let at = || self.position().map(|at| json!({"textDocument": document, "position": at, "context": context}));
        Ok(match self.args.action {
            LspAction::Definition => renderer.locations(ask("textDocument/definition", at()?)?),
            LspAction::References => renderer.locations(ask("textDocument/references", at()?)?),
            LspAction::Hover => {
                // It would quote the definition, with its comment and its value.
                if renderer.closed.has_unreadable_paths()
                    && !renderer.are_all_open(ask("textDocument/definition", at()?).unwrap_or_default())
                {
                    return Err("It is defined in a file that a rule of the user's closes.".into());
                }
                render::hover(&ask("textDocument/hover", at()?)?["contents"])
            }
            LspAction::Symbols => match self.args.query.as_deref().filter(|query| !query.is_empty()) {
                Some(query) => renderer.symbols(ask("workspace/symbol", json!({"query": query}))?),
                None => renderer.symbols(ask("textDocument/documentSymbol", json!({"textDocument": document}))?),
            },
            LspAction::IncomingCalls | LspAction::OutgoingCalls => {
                let Some(item) = ask("textDocument/prepareCallHierarchy", at()?)?.get(0).cloned() else {
                    return Ok(Vec::new());
                };
                let is_incoming = self.args.action == LspAction::IncomingCalls;
                let method = if is_incoming { "callHierarchy/incomingCalls" } else { "callHierarchy/outgoingCalls" };
                renderer.calls(ask(method, json!({"item": item}))?)
            }
            LspAction::CodeActions => {
                let (start, found) = (self.position()?, self.diagnostics().unwrap_or_default());
                let on_line: Vec<_> =
                    found.iter().filter(|found| found["range"]["start"]["line"] == start["line"]).collect();
                let range = on_line
                    .first()
                    .map_or_else(|| json!({"start": start, "end": start}), |first| first["range"].clone());
                let params = json!({"textDocument": document, "range": range, "context": {"diagnostics": on_line}});
                renderer.actions(ask("textDocument/codeAction", params)?)
            }
            LspAction::Diagnostics | LspAction::Install => {
                let found = self.diagnostics().map_err(failed)?;
                let lines = render::diagnostics(&found, render::HINT, MAX_LINES, renderer.secrets);
                if lines.is_empty() { vec!["No diagnostics.".into()] } else { lines }
            }
        })
    }

    fn diagnostics(&self) -> Result<Vec<Value>, String> {
        let timeout = if self.client.heard().can_pull() { REQUEST_TIMEOUT } else { DIAGNOSTICS_TIMEOUT };
        self.client.diagnostics(self.path, timeout, self.cancel)
    }

    /// The protocol counts from 0, and in UTF-16 units.
    fn position(&self) -> Result<Value, String> {
        let LspArgs { line, column, symbol, path, .. } = self.args;
        let (wanted_line, symbol) =
            (line.filter(|line| *line > 0), symbol.as_deref().filter(|symbol| !symbol.is_empty()));
        let start = |text: &str| match (symbol, column) {
            (Some(symbol), _) => find_name(text, symbol),
            (None, Some(column)) => text.char_indices().nth(column.saturating_sub(1)).map(|(at, _)| at),
            (None, None) => Some(text.len() - text.trim_start().len()),
        };
        if wanted_line.or(symbol.map(str::len)).is_none() {
            return Err("Point at a name: give `line` and `symbol`.".into());
        }
        let mut lines =
            self.text.lines().enumerate().filter(|(number, _)| wanted_line.is_none_or(|line| line == number + 1));
        let found = lines.find_map(|(number, text)| {
            Some(json!({"line": number, "character": text[..start(text)?].encode_utf16().count()}))
        });
        found.ok_or_else(|| {
            format!("{path} has no `{}` at that place. Read it again.", symbol.unwrap_or("line or column"))
        })
    }
}

/// Where the last part of `name` stands as a whole word, as `len` does in `v.len()`.
fn find_name(line: &str, name: &str) -> Option<usize> {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    let name = name.rsplit(|c| !is_in_word(c)).find(|part| !part.is_empty()).unwrap_or(name);
    let mut starts = line.match_indices(name).map(|(at, _)| at);
    starts.find(|at| !line[..*at].ends_with(is_in_word) && !line[at + name.len()..].starts_with(is_in_word))
}

#[cfg(test)]
mod tests {

    #[test]
    fn a_name_is_found_as_a_whole_word() {
        assert_eq!(
            ["add", "calc.add()", "ad"].map(|name| super::find_name("added = calc.add(1)", name)),
            [Some(13), Some(13), None]
        );
    }
}
