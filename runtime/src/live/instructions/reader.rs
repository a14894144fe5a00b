//! Reads instruction files with their imports: each once, within the caps, and outside the project only with trust.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use globset::{Glob, GlobMatcher};
use jar_describe::inventory::{Entry, Kind};
use jar_reducers::limits::{MAX_ALL_INSTRUCTION_BYTES, MAX_IMPORT_HOPS, MAX_INSTRUCTION_BYTES, MAX_INSTRUCTION_FILES};
use jar_reducers::paths::may_hold_secrets;
use jar_reducers::rules::utterance::mentions::Mention;
use jar_reducers::wording::fixed;
use jar_session::Secrets;
use jar_workspace::real_or_given;

use super::places::Scoped;
use super::{InstructionFile, markdown, recorded_path};
use crate::Workplace;
use crate::platform::config::{Ask, Consent};
use crate::tools::Closed;
use crate::tools::skills::front_matter::Document;
use crate::tools::skills::search::Notes;
use crate::tools::text::read_guidance;

pub(super) enum Trust<'a> {
    Nothing,
    Given(&'a Consent),
    /// To learn all that trust would let in.
    Everything,
}

/// What a file has from its place, and hands on to its imports.
#[derive(Clone)]
pub(super) struct Origin {
    /// It needs trust to lead out of this directory. `None` for the user's own.
    pub bounds: Option<PathBuf>,
    /// What it applies to, if that is not its own directory.
    pub scope: Option<String>,
}

pub(super) struct Reader<'a> {
    pub root: PathBuf,
    pub secrets: &'a Secrets,
    trust: Trust<'a>,
    /// Claude Code's `claudeMdExcludes`.
    excluded: Vec<GlobMatcher>,
    closed: Closed,
    /// Real paths.
    seen: HashSet<PathBuf>,
    /// Each with its scope, since the same words may be meant for two directories.
    texts: HashSet<(String, String)>,
    is_full: bool,
    pub visited: HashSet<PathBuf>,
    pub waiting: Vec<Scoped>,
    pub files: Vec<InstructionFile>,
    pub notes: Notes,
    pub asks: Vec<Ask>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(root: &Path, secrets: &'a Secrets, trust: Trust<'a>) -> Self {
        Self {
            root: real_or_given(root),
            secrets,
            trust,
            excluded: Vec::new(),
            closed: Closed::default(),
            seen: HashSet::new(),
            texts: HashSet::new(),
            is_full: false,
            visited: HashSet::new(),
            waiting: Vec::new(),
            files: Vec::new(),
            notes: Notes::default(),
            asks: Vec::new(),
        }
    }

    pub(super) fn of(place: &'a Workplace) -> Self {
        let mut reader = Self::new(place.root(), &place.secrets, Trust::Given(&place.config.consent));
        reader.closed = place.closed();
        for file in &place.config.claude_settings {
            let patterns = file.get("claudeMdExcludes").and_then(|list| list.as_array());
            for pattern in patterns.into_iter().flatten().filter_map(|pattern| pattern.as_str()) {
                match Glob::new(pattern) {
                    Ok(glob) => reader.excluded.push(glob.compile_matcher()),
                    Err(_) => {
                        reader.warn(&file.path, &format!("has `{pattern}` in claudeMdExcludes, which is no pattern"));
                    }
                }
            }
        }
        reader
    }

    /// Nothing happens if there is no such file.
    pub(super) fn file(&mut self, path: &Path, origin: &Origin) {
        if path.symlink_metadata().is_ok() {
            self.take(path, origin, 0);
        }
    }

    /// For a file that is left out by design, which is worth no warning.
    pub(super) fn pass_over(&mut self, path: &Path, why: &str) {
        if path.exists() {
            self.notes.entries.push(self.entry(path).left_out(why));
        }
    }

    pub(super) fn warn(&mut self, path: &Path, problem: &str) {
        self.notes.problems.push(format!("{} {problem}", path.display()));
        let whole = self.entry(path);
        self.notes
            .entries
            .push(Entry { name: format!("part of {}", whole.name), ..whole }.left_out(format!("it {problem}")));
    }

    /// A directory, as the model is told of it.
    pub(super) fn name_of(&self, directory: &Path) -> String {
        if directory == self.root {
            "the whole project".into()
        } else {
            format!("{}/", recorded_path(&self.root, directory))
        }
    }

    fn entry(&self, path: &Path) -> Entry {
        Entry::loaded(Kind::Instructions, recorded_path(&self.root, path), path.display())
    }

    fn leave_out(&mut self, path: &Path, why: &str) {
        self.notes.problems.push(format!("{} was not loaded: {why}", path.display()));
        self.notes.entries.push(self.entry(path).left_out(why));
    }

    fn take(&mut self, path: &Path, origin: &Origin, hops: usize) {
        let real = real_or_given(path);
        if self.is_full || self.seen.contains(&real) {
            return;
        } else if self.excluded.iter().any(|glob| glob.is_match(path))
            && !path.starts_with(crate::platform::CLAUDE_MANAGED_DIR)
        {
            return self.pass_over(path, "claudeMdExcludes names it");
        }
        let text = match self.read(&real, origin, hops) {
            Ok(text) => text,
            Err(why) => {
                self.leave_out(path, &why);
                if hops == 0 {
                    let text = format!("[This file was not loaded: {why}.]");
                    self.files.push(InstructionFile { path: path.into(), text });
                }
                return;
            }
        };
        self.seen.insert(real.clone());
        let text = self.for_model(path, text);
        let scope = origin.scope.clone().unwrap_or_else(|| self.name_of(path.parent().unwrap_or(path)));
        let imports = self.imports(path, &real, &text);
        let only_repeats =
            imports.len() == text.split_whitespace().count() && imports.iter().all(|import| self.seen.contains(import));
        if text.trim().is_empty() {
            return self.pass_over(path, "it is empty");
        } else if only_repeats || !self.texts.insert((scope.clone(), text.trim().into())) {
            // All that it says is in force through another file.
            self.notes.entries.push(self.entry(path));
            return;
        }
        let bytes = self.files.iter().map(|file| file.text.len()).sum::<usize>() + text.len();
        if self.files.len() >= MAX_INSTRUCTION_FILES || bytes > MAX_ALL_INSTRUCTION_BYTES {
            self.is_full = true;
            let most = format!("{MAX_INSTRUCTION_FILES} files and {} KiB", MAX_ALL_INSTRUCTION_BYTES >> 10);
            return self.leave_out(path, &format!("{most} of instructions are the most, so no later file is either"));
        }
        let heading = origin.scope.as_deref().map(fixed::applies_to).unwrap_or_default();
        self.notes.entries.push(self.entry(path));
        self.files.push(InstructionFile { path: path.into(), text: heading + &text });
        let origin = Origin { scope: Some(scope), ..origin.clone() };
        for import in imports {
            self.take(&import, &origin, hops + 1);
        }
    }

    /// The one place that decides whether a file may be read.
    fn read(&mut self, real: &Path, origin: &Origin, hops: usize) -> Result<String, String> {
        if hops > MAX_IMPORT_HOPS {
            return Err(format!("imports go {MAX_IMPORT_HOPS} deep at most"));
        } else if may_hold_secrets(&real.to_string_lossy()) {
            return Err("such a file may hold secrets".into());
        } else if self.closed.denies_reading(real) {
            return Err("a deny rule closes it".into());
        }
        // Otherwise a cloned repository could have any of the user's files sent to a provider.
        if origin.bounds.as_ref().is_some_and(|bounds| !real.starts_with(bounds)) {
            let ask = Ask { name: "instructions from outside the project".into(), value: real.display().to_string() };
            match self.trust {
                Trust::Given(consent) if consent.has_accepted(&ask) => {}
                Trust::Everything => self.asks.push(ask),
                Trust::Given(_) | Trust::Nothing => {
                    return Err("it leads outside the project, which needs `jar trust`".into());
                }
            }
        }
        read_guidance(real, None, self.secrets).map_err(|error| error.to_string())
    }

    fn for_model(&mut self, path: &Path, mut text: String) -> String {
        let is_rule = path.ancestors().any(|directory| directory.ends_with("rules"));
        if is_rule && let Ok(document) = Document::optional(&text) {
            text = document.body.to_owned();
        }
        if is_rule || path.ends_with("CLAUDE.md") || path.ends_with("CLAUDE.local.md") {
            text = markdown::without_comments(&text);
        }
        if text.len() > MAX_INSTRUCTION_BYTES {
            let problem = format!("was cut at {} KiB", MAX_INSTRUCTION_BYTES >> 10);
            text.truncate(text.floor_char_boundary(MAX_INSTRUCTION_BYTES));
            text += &format!("\n[This file {problem}.]");
            self.warn(path, &problem);
        }
        text
    }

    /// Their real paths. Most words with an `@`, such as a package's scope, name no file and are meant to name none.
    fn imports(&mut self, path: &Path, real: &Path, text: &str) -> Vec<PathBuf> {
        let places = |name: &str| match (name.strip_prefix("~/"), std::env::home_dir()) {
            (Some(below), Some(home)) => vec![home.join(below)],
            _ => [real, path].iter().filter_map(|file| Some(file.parent()?.join(name))).collect(),
        };
        let mut found = Vec::new();
        for Mention(targets) in markdown::imports(text) {
            let is_path =
                |name: &&str| name.ends_with(".md") || ["./", "../", "~/"].iter().any(|start| name.starts_with(start));
            let names = || targets.iter().map(|target| target.path.as_str());
            if let Some(file) = names().flat_map(places).find(|file| file.is_file()) {
                found.push(real_or_given(&file));
            } else if let Some(name) = names().rfind(is_path) {
                self.warn(path, &format!("imports {name}, which is no file"));
            }
        }
        found
    }
}
