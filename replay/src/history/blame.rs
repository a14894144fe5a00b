//! The calls and prompts behind a file's lines. A line is quoted only if the view of a session has it.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::fs;

use jar_describe::count;
use jar_events::diff::{Author, Snapshot};
use jar_events::{Bodies, Event, Recorded};
use jar_hash::Hash;
use jar_journal::SessionId;
use jar_reducers::limits::{MAX_HISTORY_BLAMED_LINES, MAX_TEXT_FILE_BYTES};
use jar_reducers::paths::may_hold_secrets;
use jar_reducers::plain::{one_line, printable};
use jar_session::rebuilt::Sketches;
use jar_session::redact::{Local, MARKER, mask_across};
use jar_session::{Error, Result, Session};
use jar_workspace::RelPath;
use similar::{DiffOp, TextDiff};

use super::diff::not_in_project;
use super::question::{Lines, range};
use super::seen::Seen;
use super::{History, LINE_COLUMNS};
use crate::cause::prompt_at;
use crate::search::contents;
use crate::{BlamedLine, Cause, Maker, blame};

const PROMPT_COLUMNS: usize = 400;
const MAX_LINE_BYTES: usize = 300;
/// So many files of a change are searched for a line that has since moved.
const MAX_SOURCE_FILES: usize = 64;
const NOT_QUOTED: &str = "[not as a session shows it]";

/// The lines that a call wrote, or all of a session's imported edits, as its view has them. They are trimmed.
type Written = HashMap<(SessionId, Option<u64>), HashSet<String>>;

impl History<'_> {
    pub(super) fn blame(&self, asked: &Lines, page: usize) -> Result<String> {
        let suffix = asked.path.rsplit_once(':').and_then(|(name, lines)| Some((name, range(lines)?)));
        let (name, first, last) = match suffix {
            Some((name, (first, last))) if asked.first.is_none() => (name, Some(first), last),
            _ => (asked.path.as_str(), asked.first, asked.last),
        };
        let (path, content) = self.text_file(name)?;
        let blamed = blame(&self.library, &path, &content, false)?;
        let total = blamed.lines.len() as u64;
        let (first, wanted_last) = (first.unwrap_or(1), last.or(first).unwrap_or(total).min(total));
        if first > wanted_last {
            let cause = format!("there are no such lines: {path} has {}", count(total, "line"));
            return Err(Error::usage(cause, "lines count from 1, and the first comes before the last"));
        }
        let last = wanted_last.min(first + MAX_HISTORY_BLAMED_LINES - 1);
        let mut text = format!("{path}, lines {first}-{last} of {total}\n");
        let (masked, mut told, mut written) = (self.masked_lines(&blamed.lines), HashSet::new(), Written::new());
        let numbered = (1..).zip(&blamed.lines).zip(&masked).skip(first as usize - 1).take((last - first + 1) as usize);
        let numbered = Vec::from_iter(numbered.map(|((number, line), text)| (number, line, text)));
        for run in numbered.chunk_by(|a, b| a.1.cause == b.1.cause) {
            let (from, to): (u64, u64) = (run[0].0, run[run.len() - 1].0);
            let Some(cause) = run[0].1.cause.as_deref().filter(|cause| self.scope.has(cause.session)) else {
                text += &format!("\nLines {from}-{to}: no recorded call wrote them. `git blame` may know.\n");
                continue;
            };
            let seen = self.viewer.open(cause.session)?;
            text += &format!("\nLines {from}-{to}: {}\n", maker(cause, &seen.session)?);
            if told.insert((cause.session, cause.seq)) && cause.prompt.is_some() {
                let prompt = prompt_at(&seen.session, cause.seq)?.unwrap_or_default();
                text += &format!("Prompt: {}\n", one_line(&prompt, PROMPT_COLUMNS));
            }
            for (number, line, masked) in run {
                let is_shown = *masked == MARKER || self.is_recorded(line, masked, &path, &mut written)?;
                text += &format!("{number}| {}\n", if is_shown { quoted(masked, &seen) } else { NOT_QUOTED.into() });
            }
        }
        if !blamed.warnings.is_empty() {
            text += "\n[Some sessions could not be read, so authors may be missing.]\n";
        }
        if last < wanted_last {
            text += &format!("\n[More follows. Ask for {path}:{}-{wanted_last}.]\n", last + 1);
        }
        self.page_of(text, page)
    }

    /// The file on disk may still hold what has been erased from its sessions.
    fn is_recorded(&self, line: &BlamedLine, text: &str, path: &RelPath, written: &mut Written) -> Result<bool> {
        for cause in line.cause.iter().chain(&line.carried_by).filter(|cause| self.scope.has(cause.session)) {
            let lines = match written.entry((cause.session, if cause.rebuilt { None } else { Some(cause.seq) })) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(lines_of(cause, &self.viewer.open(cause.session)?.session, path)?),
            };
            if lines.contains(text.trim()) {
                return Ok(true);
            }
        }
        Ok(text.trim().is_empty())
    }

    /// A link that leads out of the project gets the same refusal as a name of nothing.
    fn text_file(&self, name: &str) -> Result<(RelPath, Vec<u8>)> {
        let (root, named) = (self.place.root(), self.in_project(name)?);
        let real = root.join(named.as_path()).canonicalize().map_err(|_| not_in_project())?;
        let path = RelPath::within(root, &real).ok_or_else(not_in_project)?;
        let refuse = |why: &str| Error::usage(format!("cannot blame {named}: {why}"), "name another file");
        if self.place.closed_in_project()(named.as_path()) {
            return Err(refuse("the user's rules close it"));
        } else if [&named, &path].iter().any(|path| may_hold_secrets(&path.to_string())) {
            return Err(refuse("it is an env or key file"));
        }
        let facts = real.metadata().map_err(|_| not_in_project())?;
        if !facts.is_file() || facts.len() > MAX_TEXT_FILE_BYTES {
            return Err(refuse(&format!("it is not a file of at most {} MiB", MAX_TEXT_FILE_BYTES >> 20)));
        }
        let content = fs::read(&real).map_err(|error| refuse(&error.to_string()))?;
        if content.contains(&0) { Err(refuse("it is binary")) } else { Ok((path, content)) }
    }

    /// The file is masked whole, since a private key spans many lines. Each of those then reads as the marker.
    fn masked_lines(&self, lines: &[BlamedLine]) -> Vec<String> {
        let plain = String::from_iter(lines.iter().map(|line| line.text.replace(['\n', '\r'], "") + "\n"));
        let local = Local { keys: self.place.secrets.all(), directories: vec![self.library.project.root.clone()] };
        let mut masked = plain.clone();
        mask_across(&mut [&mut masked], &[], &local);
        let new = Vec::from_iter(masked.lines());
        if new.len() == lines.len() {
            return new.into_iter().map(str::to_owned).collect();
        }
        let mut kept = vec![MARKER.to_owned(); lines.len()];
        for step in TextDiff::from_lines(&plain, &masked).ops() {
            if let DiffOp::Equal { old_index, new_index, len } = *step {
                for at in 0..len {
                    kept[old_index + at] = new[new_index + at].to_owned();
                }
            }
        }
        kept
    }
}

fn lines_of(cause: &Cause, session: &Session, path: &RelPath) -> Result<HashSet<String>> {
    let mut lines = HashSet::new();
    let mut add = |text: &str| lines.extend(text.trim_start_matches('\u{feff}').lines().map(|line| line.trim().into()));
    if cause.rebuilt {
        Sketches::replay(session, session.head_seq(), |_, _, _, touches| {
            touches.iter().flat_map(|touch| &touch.rewrites).for_each(|(_, after)| add(after));
        })?;
    } else {
        for (tree, name) in files_of(cause, session, &path.to_string())? {
            add(&contents(session, tree, &name, MAX_TEXT_FILE_BYTES).unwrap_or_default());
        }
    }
    Ok(lines)
}

/// The file as `cause` left it. If it did not change that one, its lines have moved from one of those that it did.
fn files_of(cause: &Cause, session: &Session, name: &str) -> Result<Vec<(Hash, String)>> {
    let (mut call, mut others) = (None, Vec::new());
    let own = session.find(cause.seq.., |Recorded { seq, event, .. }| {
        match event {
            Event::ToolCall(asked) if seq == cause.seq => call = Some(asked.id),
            Event::Snapshot(Snapshot { by, tree, changes, .. }) => {
                let may_be_its =
                    by.call().map_or(matches!(by, Author::Uncertain { .. }), |id| call.as_ref() == Some(id));
                for change in changes.into_iter().filter(|change| (may_be_its || seq == cause.seq) && !change.binary) {
                    if change.path == name {
                        return Some((tree.0, change.path));
                    } else if others.len() < MAX_SOURCE_FILES {
                        others.push((tree.0, change.path));
                    }
                }
            }
            _ => {}
        }
        None
    })?;
    Ok(own.map_or(others, |own| vec![own]))
}

/// Its session may know of secrets that the disk no longer has.
fn quoted(line: &str, seen: &Seen) -> String {
    if seen.view.has_secret(line) {
        return MARKER.into();
    }
    let end = line.floor_char_boundary(MAX_LINE_BYTES);
    format!("{}{}", printable(&line[..end]), if end < line.len() { "…" } else { "" })
}

/// The reference of `cause` and what it was, in the words of `session`, which is its session as it may be seen.
pub(super) fn maker(cause: &Cause, session: &Session) -> Result<String> {
    let what = match (session.events(cause.seq..=cause.seq)?.pop().map(|recorded| recorded.event), cause.by) {
        (Some(Event::ToolCall(call)), _) => jar_describe::call(&call.name, &session.text(call.arguments)?),
        (_, Maker::Call) => one_line(cause.tool.as_deref().unwrap_or("a call"), LINE_COLUMNS),
        (_, Maker::Hook) => "a hook".into(),
        (_, Maker::Restore) => "a restore".into(),
        (_, Maker::Outside) => "someone outside the session".into(),
    };
    let doubt = if cause.uncertain { " (uncertain)" } else { "" };
    Ok(format!("{}@{} {what}{doubt}", cause.session, cause.seq))
}
