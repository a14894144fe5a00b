//! Takes what closed files hold, or once held, out of output. git has copies of them that no mount covers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use aho_corasick::{AhoCorasick, MatchKind};
use jar_reducers::limits::{MAX_COMMITS_FOR_RULES, MAX_SETTINGS_BYTES, MAX_WITHHELD_LINES};
use jar_reducers::plain::without_escapes;

use super::git::pathspecs;
use super::{Closed, Covers};
use crate::platform::read_regular;

const MASK: &str = "[withheld: a rule closes its file]";
/// A shorter line could be anyone's.
const MIN_LINE_BYTES: usize = 6;
/// A shorter one counts only where it stands alone.
const MIN_PART_BYTES: usize = 12;
/// After so many, a line is withheld without asking whether an open file has it too.
const MAX_LOOKUPS: usize = 20;
/// A longer line is judged in pieces.
const MAX_PENDING_BYTES: usize = 1 << 20;
/// How far into a line a file's name is sought.
const MAX_NAME_BYTES: usize = 500;

/// Filters one stream. Without a rule against reading, it passes everything on at once.
pub(in crate::tools) struct Withheld(Option<Filter>);

struct Filter {
    closed: Closed,
    cwd: PathBuf,
    lines: Option<AhoCorasick>,
    /// For git: all files but the closed ones.
    others: Vec<String>,
    /// Whether each line that was met is also in an open file.
    is_public: BTreeMap<String, bool>,
    place: Place,
    pending: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Outside,
    /// In the diff of a closed file, before its first hunk.
    Heading,
    Hunks,
}

impl Closed {
    /// For the output of a command.
    pub(in crate::tools) fn withheld(&self, covers: &Covers, cwd: PathBuf) -> Withheld {
        self.withholding(covers, cwd, "")
    }

    /// For results from before a rule was made, when the files themselves could be read.
    pub(in crate::tools) fn withheld_from_history(&self, cwd: PathBuf) -> Withheld {
        let covers = self.covers(&cwd);
        let files =
            covers.unreadable.iter().flat_map(|path| ignore::WalkBuilder::new(path).standard_filters(false).build());
        let mut present = String::new();
        for file in files.flatten().take(jar_reducers::limits::MAX_CLOSED_PATHS) {
            if present.len() as u64 >= MAX_SETTINGS_BYTES {
                break;
            }
            present += &String::from_utf8_lossy(&read_regular(file.path(), MAX_SETTINGS_BYTES).unwrap_or_default());
            present.push('\n');
        }
        self.withholding(&covers, cwd, &present)
    }

    fn withholding(&self, covers: &Covers, cwd: PathBuf, present: &str) -> Withheld {
        if !self.has_unreadable_paths() {
            return Withheld(None);
        }
        let paths = covers.unreadable_below(self.root());
        let (staged, patches) = if paths.is_empty() { Default::default() } else { self.in_git(&paths) };
        let changed = patches.lines().filter_map(|line| line.strip_prefix(['<', '>']));
        let is_telling = |line: &&str| line.len() >= MIN_LINE_BYTES && line.contains(char::is_alphanumeric);
        let all = present.lines().chain(staged.lines()).chain(changed).map(str::trim).filter(is_telling);
        let lines: BTreeSet<_> = all.take(MAX_WITHHELD_LINES).collect();
        Withheld(Some(Filter {
            closed: self.clone(),
            cwd,
            lines: AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(lines).ok(),
            others: pathspecs("exclude,literal", &paths),
            is_public: BTreeMap::new(),
            place: Place::Outside,
            pending: Vec::new(),
        }))
    }

    /// The lines of `paths` in the index, and their patches, in which `<` and `>` mark the lines.
    fn in_git(&self, paths: &[&str]) -> (String, String) {
        let specs = pathspecs("literal", paths);
        let grep = ["grep", "--cached", "-hI", "--no-line-number", "--no-column", "--no-color", "-e", "", "--"];
        let staged = self.ask_git(&grep, &specs).unwrap_or_default();
        let newest = format!("--max-count={MAX_COMMITS_FOR_RULES}");
        let commits = self.ask_git(&["rev-list", "--all", "--reflog", &newest], &[]).unwrap_or_default();
        let log = "log --no-walk --format= --patch --root -m --unified=0 --no-color --no-ext-diff --no-textconv \
            --no-show-signature --output-indicator-old=< --output-indicator-new=>";
        let args: Vec<_> = log.split_whitespace().chain(commits.lines()).chain(["--"]).collect();
        (staged, self.ask_git(&args, &specs).unwrap_or_default())
    }
}

impl Withheld {
    /// What may be passed on now. An unfinished line waits for its end.
    pub(in crate::tools) fn pass(&mut self, bytes: &[u8]) -> Vec<u8> {
        let Some(filter) = &mut self.0 else { return bytes.to_vec() };
        let mut passed = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            filter.pending.extend(piece);
            if piece.ends_with(b"\n") || filter.pending.len() > MAX_PENDING_BYTES {
                passed.extend(filter.take_line());
            }
        }
        passed
    }

    pub(in crate::tools) fn finish(&mut self) -> Vec<u8> {
        self.0.as_mut().map(Filter::take_line).unwrap_or_default()
    }

    /// `text` is a stream of its own.
    pub(in crate::tools) fn without(&mut self, text: &str) -> String {
        if let Some(filter) = &mut self.0 {
            filter.place = Place::Outside;
        }
        String::from_utf8_lossy(&[self.pass(text.as_bytes()), self.finish()].concat()).into_owned()
    }
}

impl Filter {
    fn take_line(&mut self) -> Vec<u8> {
        let raw = std::mem::take(&mut self.pending);
        let line = without_escapes(&String::from_utf8_lossy(&raw));
        // `git log --graph` draws to the left of a patch.
        let bare = line.trim_start_matches(['|', ' ']);
        if let Some(names) = ["diff --git ", "diff --cc "].iter().find_map(|start| bare.strip_prefix(start)) {
            self.place = if self.heads_closed_file(names.trim_end()) { Place::Heading } else { Place::Outside };
            return raw;
        }
        let is_in_hunk = line.starts_with([' ', '+', '-', '\\', '|']) || line.starts_with("@@");
        match self.place {
            Place::Heading if bare.starts_with("@@") => {
                self.place = Place::Hunks;
                return format!("{MASK}\n").into();
            }
            Place::Hunks if is_in_hunk => return Vec::new(),
            Place::Hunks => self.place = Place::Outside,
            Place::Heading if line.trim().is_empty() => self.place = Place::Outside,
            _ => {}
        }
        self.masked(&line).map_or(raw, String::into_bytes)
    }

    /// `names` are the old and the new one, each with or without a prefix such as `a/`.
    fn heads_closed_file(&self, names: &str) -> bool {
        let is_closed = |name: &str| {
            let name = name.trim_matches('"');
            let forms = [name].into_iter().chain(name.split_once('/').map(|(_, rest)| rest));
            let mut paths = forms.flat_map(|form| [self.closed.root().join(form), self.cwd.join(form)]);
            paths.any(|path| self.closed.denies_reading(&path))
        };
        let mut gaps = names.match_indices(' ').map(|(at, _)| at).take_while(|at| *at < MAX_NAME_BYTES);
        is_closed(names) || gaps.any(|at| is_closed(&names[..at]) || is_closed(&names[at + 1..]))
    }

    /// `None` if `line` can stay as it is.
    fn masked(&mut self, line: &str) -> Option<String> {
        let mut spans: Vec<_> = self.lines.as_ref()?.find_iter(line).map(|found| found.range()).collect();
        spans.retain(|span| {
            // After a sign, a file's name or a line's number, as diffs, `grep` and `blame` put them.
            let (before, after) = (line[..span.start].trim_end(), line[span.end..].trim());
            let is_alone = after.is_empty() && (before.is_empty() || before.ends_with([':', '+', '-', ')']));
            (is_alone || span.len() >= MIN_PART_BYTES) && !self.is_public(&line[span.clone()])
        });
        if spans.is_empty() {
            return None;
        }
        let mut line = line.to_owned();
        for span in spans.into_iter().rev() {
            line.replace_range(span, MASK);
        }
        Some(line)
    }

    /// A closed file of code shares many lines with the open ones.
    fn is_public(&mut self, line: &str) -> bool {
        if let Some(known) = self.is_public.get(line) {
            return *known;
        }
        if self.is_public.len() >= MAX_LOOKUPS {
            return false;
        }
        let holders = self.closed.ask_git(&["grep", "-lzF", "--no-color", "-e", line, "HEAD", "--", "."], &self.others);
        let is_open = |path: &str| !self.closed.denies_reading(&self.closed.root().join(path));
        let is_public =
            holders.unwrap_or_default().split('\0').filter_map(|name| name.strip_prefix("HEAD:")).any(is_open);
        self.is_public.insert(line.to_owned(), is_public);
        is_public
    }
}
