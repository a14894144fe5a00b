//! The README and the pages under docs/, cut into prose and fenced blocks.

use std::fs;

use crate::recording::paths_under;
use crate::repository::root;

pub(super) struct Page {
    /// From the repository's top.
    pub path: String,
    /// All that is outside the blocks.
    pub prose: String,
    pub blocks: Vec<Block>,
}

pub(super) struct Block {
    pub language: String,
    pub text: String,
}

impl Page {
    pub(super) fn all() -> Vec<Self> {
        let files = paths_under(&root().join("docs"));
        let mut paths =
            Vec::from_iter(files.iter().map(|path| path.strip_prefix(root()).unwrap().display().to_string()));
        paths.retain(|path| path.ends_with(".md"));
        paths.push("README.md".into());
        paths.sort();
        paths.iter().map(|path| Self::read(path)).collect()
    }

    pub(super) fn read(path: &str) -> Self {
        let (mut prose, mut blocks, mut open) = (String::new(), Vec::new(), None::<Block>);
        for line in fs::read_to_string(root().join(path)).unwrap().lines() {
            match (line.trim_start().strip_prefix("```"), &mut open) {
                (Some(language), None) => open = Some(Block { language: language.into(), text: String::new() }),
                (Some(_), Some(_)) => blocks.extend(open.take()),
                (None, Some(block)) => block.text.extend([line, "\n"]),
                (None, None) => prose.extend([line, "\n"]),
            }
        }
        assert!(open.is_none(), "{path} ends inside a block");
        Self { path: path.into(), prose, blocks }
    }

    /// What stands between backticks in the prose.
    pub(super) fn code_spans(&self) -> impl Iterator<Item = &str> {
        self.prose.split("\n\n").flat_map(|paragraph| paragraph.split('`').skip(1).step_by(2))
    }
}

impl Block {
    /// The shell lines that start jar, comments included.
    pub(super) fn commands(&self) -> Vec<String> {
        let command = |line: &str| match self.language.as_str() {
            "sh" | "" => Some(line.trim().to_owned()),
            "console" => line.strip_prefix("$ ").map(str::to_owned),
            "yaml" => line.split_once("run: ~/.cargo/bin/").map(|(_, it)| it.replace("${{ matrix.shard }}", "1")),
            _ => None,
        };
        self.text.lines().filter_map(command).filter(|line| arguments_of_jar(line).is_some()).collect()
    }
}

/// As shell text, from a line in which jar is a command: first, in a pipe, in `<( )`, or after variables.
pub(super) fn arguments_of_jar(line: &str) -> Option<&str> {
    let mut quote = None;
    let is_separator = |c: char| {
        match quote {
            Some(open) if c == open => quote = None,
            None if c == '\'' || c == '"' => quote = Some(c),
            _ => {}
        }
        quote.is_none() && "|()>#;&".contains(c)
    };
    let code = line.split(" #").next()?;
    code.split(is_separator).find_map(|mut command| {
        command = command.trim();
        while let Some((_, rest)) = command.split_once(' ').filter(|(word, _)| word.contains('=')) {
            command = rest;
        }
        command.strip_prefix("jar").filter(|rest| rest.is_empty() || rest.starts_with(' ')).map(str::trim)
    })
}

#[test]
fn jar_is_found_only_where_it_is_the_command() {
    assert_eq!(arguments_of_jar("A=1 jar policy 'ls | tee' > out  # why"), Some("policy 'ls | tee'"));
    assert_eq!(arguments_of_jar("source <(jar completions bash)"), Some("completions bash"));
    assert_eq!(arguments_of_jar("cargo install jar  # then jar demo"), None);
}
