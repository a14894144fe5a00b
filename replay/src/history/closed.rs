//! Takes out of a session what it holds of files that the user's rules close today.

use std::collections::{BTreeSet, HashSet};
use std::ops::ControlFlow;
use std::path::Path;

use jar_events::message::{Block, CallId};
use jar_events::{Bodies, Event, Recorded, Text};
use jar_hash::Hash;
use jar_journal::Replacements;
use jar_reducers::tools::reading::{Reading, Search};
use jar_runtime::tools::ClosedPaths;
use jar_session::{Result, Session};
use jar_workspace::{RelPath, lookup};

const WITHHELD: &str = "[withheld: a rule closes its file]\n";
const WITHHELD_CALL: &str = r#"{"withheld":"a rule closes its file"}"#;
/// Their bodies are tables that jar must be able to decode, and are never shown.
const TABLES: [&str; 3] = ["opened", "snapshot", "baseline_set"];

/// Adds to `replacements`, which already hold those of an export.
pub(super) fn withhold(
    session: &Session,
    checkout: &Path,
    paths: &ClosedPaths,
    replacements: &mut Replacements,
) -> Result<()> {
    let mut bodies = BTreeSet::new();
    session.history().scan(.., |_, record| {
        if !TABLES.contains(&record.kind) {
            bodies.extend(record.bodies());
        }
        ControlFlow::Continue(())
    })?;
    for hash in bodies {
        let bytes = replacements.get(&hash).cloned().map_or_else(|| session.bytes(hash), Ok)?;
        let text = String::from_utf8_lossy(&bytes);
        let kept = paths.without_lines(&text);
        if kept != text {
            replacements.insert(hash, kept.as_bytes().into());
        }
    }
    let (calls, commands, files, trees) = Default::default();
    let mut sweep = Sweep { session, checkout, paths, replacements, calls, commands, files, trees };
    for recorded in session.events(..)? {
        sweep.take(recorded)?;
    }
    sweep.withhold_files();
    Ok(())
}

struct Sweep<'a> {
    session: &'a Session,
    checkout: &'a Path,
    paths: &'a ClosedPaths,
    replacements: &'a mut Replacements,
    /// Those that name a closed path, and have not ended.
    calls: HashSet<CallId>,
    /// Where the user's own commands that name one began.
    commands: HashSet<u64>,
    /// The closed files that changed.
    files: BTreeSet<String>,
    trees: BTreeSet<Hash>,
}

impl Sweep<'_> {
    fn take(&mut self, Recorded { seq, event, .. }: Recorded) -> Result<()> {
        match event {
            Event::ModelResponse(response) => {
                for block in response.blocks {
                    if let Block::ToolCall { id, name, arguments, .. } = block {
                        self.call(id, &name, arguments)?;
                    }
                }
            }
            Event::ToolCall(call) => self.call(call.id, &call.name, call.arguments)?,
            Event::ToolResult(result) if self.calls.contains(&result.id) => {
                self.calls.remove(&result.id);
                self.withhold_output(result.output, result.whole.map(|whole| whole.hash));
            }
            Event::CommandStarted(started) if !started.private => {
                let words = words_of(&self.session.text(started.line)?, Path::new(""));
                if words.iter().any(|path| self.is_closed(path)) {
                    self.replace(started.line.hash, WITHHELD);
                    self.commands.insert(seq);
                }
            }
            Event::CommandFinished(finished) if self.commands.contains(&finished.started_seq) => {
                self.withhold_output(finished.output, finished.whole.map(|whole| whole.hash));
            }
            Event::Prompt(prompt) => {
                for file in prompt.attached {
                    if self.is_closed(&file.path) {
                        self.replace(file.text.hash, WITHHELD);
                    }
                }
            }
            Event::EditsRebuilt(rebuilt) if rebuilt.changes.iter().any(|change| self.is_closed_file(&change.path)) => {
                self.replace(rebuilt.arguments.hash, WITHHELD_CALL);
                if let Some(original) = rebuilt.original {
                    self.replace(original.hash, WITHHELD);
                }
            }
            Event::Snapshot(snapshot) => {
                self.trees.insert(snapshot.tree.0);
                for change in snapshot.changes {
                    if self.is_closed_file(&change.path) {
                        self.files.insert(change.path);
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn call(&mut self, id: CallId, tool: &str, arguments: Text) -> Result<()> {
        if named_paths(Reading::of(tool, &self.session.text(arguments)?)).iter().any(|path| self.is_closed(path)) {
            self.replace(arguments.hash, WITHHELD_CALL);
            self.calls.insert(id);
        }
        Ok(())
    }

    fn withhold_output(&mut self, shown: Text, whole: Option<Hash>) {
        self.replace(shown.hash, WITHHELD);
        if let Some(whole) = whole {
            self.replace(whole, WITHHELD);
        }
    }

    /// A tree that cannot be read gives no diff either.
    fn withhold_files(&mut self) {
        let paths = Vec::from_iter(self.files.iter().filter_map(|path| path.parse::<RelPath>().ok()));
        for tree in std::mem::take(&mut self.trees) {
            for path in &paths {
                if let Ok(Some(file)) = lookup(self.session.history(), tree, path) {
                    self.replace(file.hash, WITHHELD);
                }
            }
        }
    }

    fn is_closed(&self, named: &str) -> bool {
        self.paths.has(named, &self.session.history().header().cwd, self.checkout)
    }

    fn is_closed_file(&self, from_top: &str) -> bool {
        self.paths.has(from_top, self.checkout, self.checkout)
    }

    /// Every empty text has the one address.
    fn replace(&mut self, hash: Hash, text: &str) {
        if hash != Hash::of(b"") {
            self.replacements.insert(hash, text.as_bytes().into());
        }
    }
}

fn named_paths(reading: Reading) -> Vec<String> {
    match reading {
        Reading::Read { path, .. } | Reading::List { path } | Reading::Search(Search { path: Some(path), .. }) => {
            vec![path]
        }
        Reading::Edit(edits) => edits.into_iter().map(|edit| edit.path).collect(),
        Reading::Script(calls) => calls.iter().flat_map(|call| named_paths(call.reading())).collect(),
        Reading::Shell(shell) => words_of(&shell.command, Path::new(shell.workdir.as_deref().unwrap_or_default())),
        _ => Vec::new(),
    }
}

/// Any word of a command may be a path.
fn words_of(command: &str, directory: &Path) -> Vec<String> {
    let words = command.split(|c: char| c.is_whitespace() || "\"'`<>|;&()=:,".contains(c));
    let quoted = command.split(['"', '\'']).skip(1).step_by(2);
    let distinct: BTreeSet<_> = words.chain(quoted).filter(|word| !word.is_empty()).collect();
    distinct.into_iter().map(|word| directory.join(word).to_string_lossy().into_owned()).collect()
}
