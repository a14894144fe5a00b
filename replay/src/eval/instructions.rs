//! Instruction files to try in place of a task's own.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::path::Path;

use jar_hash::Hash;
use jar_reducers::limits::{MAX_INSTRUCTION_BYTES, MAX_INSTRUCTION_FILES};
use jar_session::text::is_among;
use jar_session::{Error, Result};
use jar_workspace::{RelPath, each_file};

use super::Task;
use crate::scratch::Scratch;

const NAMES: &str = "AGENTS.md AGENTS.override.md CLAUDE.md CLAUDE.local.md";
const RULES: &str = ".claude/rules";
/// They are added to the task's own.
const ADDITIONS: &str = ".claude/skills .claude/commands .claude/agents .agents/skills .jar/skills .pi/skills";
const PASSED_OVER: &str = ".git node_modules target .venv venv";

pub struct Instructions(BTreeMap<RelPath, Vec<u8>>);

impl Instructions {
    /// Only instruction files are taken, so that `directory` may be today's project, which holds the answer.
    pub fn read(directory: &Path) -> Result<Self> {
        let refuse = |cause: String, hint: &str| Error::usage(format!("{}: {cause}", directory.display()), hint);
        let mut files = Self(BTreeMap::new());
        files
            .gather(directory)
            .map_err(|error| refuse(error.to_string(), "check the directory after `--instructions`"))?;
        if files.0.is_empty() {
            let hint = "put an AGENTS.md or a CLAUDE.md in it; an empty one tries no instructions";
            return Err(refuse("it holds no instruction file".into(), hint));
        }
        // Each agent reads one of the two names.
        for (path, text) in files.0.clone() {
            let twin = match path.as_path().file_name().and_then(|name| name.to_str()) {
                Some("AGENTS.md") => "CLAUDE.md",
                Some("CLAUDE.md") => "AGENTS.md",
                _ => continue,
            };
            if let Some(twin) = RelPath::within(Path::new(""), &path.as_path().with_file_name(twin)) {
                files.0.entry(twin).or_insert(text);
            }
        }
        Ok(files)
    }

    fn gather(&mut self, top: &Path) -> io::Result<()> {
        let (mut directories, mut wanted) = (vec![top.to_owned()], Vec::new());
        while let Some(directory) = directories.pop() {
            for entry in fs::read_dir(directory)? {
                let entry = entry?;
                let Some(path) = RelPath::within(top, &entry.path()) else { continue };
                if !entry.file_type()?.is_dir() {
                    if is_instruction(&path) || lies_in(&path, ADDITIONS) {
                        wanted.push(path);
                    }
                } else if !is_among(&entry.file_name().to_string_lossy(), PASSED_OVER) {
                    directories.push(entry.path());
                }
            }
        }
        while let Some(path) = wanted.pop() {
            let place = top.join(path.as_path());
            if self.0.contains_key(&path) || !place.is_file() {
                continue;
            }
            let mut text = Vec::new();
            fs::File::open(&place)?.take(MAX_INSTRUCTION_BYTES as u64 + 1).read_to_end(&mut text)?;
            if text.len() > MAX_INSTRUCTION_BYTES {
                return Err(io::Error::other(format!("{path} is over {} KiB", MAX_INSTRUCTION_BYTES >> 10)));
            }
            if self.0.len() == MAX_INSTRUCTION_FILES {
                return Err(io::Error::other(format!("it holds over {MAX_INSTRUCTION_FILES} instruction files")));
            }
            for word in String::from_utf8_lossy(&text).split_whitespace().filter(|word| word.ends_with(".md")) {
                let import = word.strip_prefix('@').map(|name| place.with_file_name(name));
                wanted.extend(import.and_then(|import| RelPath::within(top, &import)));
            }
            self.0.insert(path, text);
        }
        Ok(())
    }

    pub fn digest(&self) -> Hash {
        let listing: String = self.0.iter().map(|(path, text)| format!("{path} {}\n", Hash::of(text))).collect();
        Hash::of(listing.as_bytes())
    }

    /// `scratch` has the starting tree of `task`.
    pub fn put_in(&self, scratch: &mut Scratch, task: &Task) -> Result<()> {
        let mut recorded = Vec::new();
        each_file(task.session.history(), [task.start.tree.0], |path, _| {
            if is_instruction(&path) {
                recorded.push(path);
            }
        })?;
        recorded.iter().try_for_each(|path| scratch.put(path, None))?;
        self.0.iter().try_for_each(|(path, text)| scratch.put(path, Some(text)))
    }
}

fn is_instruction(path: &RelPath) -> bool {
    is_among(&path.as_path().file_name().unwrap_or_default().to_string_lossy(), NAMES) || lies_in(path, RULES)
}

fn lies_in(path: &RelPath, directories: &str) -> bool {
    path.as_path().ancestors().any(|above| directories.split(' ').any(|directory| above.ends_with(directory)))
}
