//! What a call did, in terms that every agent has a tool for.

use std::path::Path;

use jar_reducers::tools::edits::{Action, FileEdit, Hunk};
use jar_reducers::tools::reading::{Reading, Search, Shell, Sought};
use jar_session::text::shell_quoted;

/// Its paths are absolute, as some agents' tools demand.
pub(crate) enum Deed {
    Shell(String),
    Read { path: String, first_line: Option<u64>, lines: Option<u64> },
    Write { path: String, content: String },
    Edit { path: String, hunks: Vec<Hunk> },
}

impl Deed {
    /// Empty unless all that the call did can be told so.
    pub(super) fn all_in(tool: &str, arguments: &str, cwd: &Path) -> Vec<Self> {
        vec![match Reading::of(tool, arguments) {
            Reading::Edit(edits) => return edits.into_iter().flat_map(|edit| Self::of_edit(edit, cwd)).collect(),
            Reading::Read { path, offset, limit } => {
                Self::Read { path: absolute(cwd, &path), first_line: offset, lines: limit }
            }
            Reading::Shell(Shell { command, workdir: Some(directory), .. }) if cwd.join(&directory) != cwd => {
                Self::Shell(format!("cd {} && {command}", shell_quoted(&directory)))
            }
            Reading::Shell(shell) => Self::Shell(shell.command),
            Reading::Search(search) => Self::Shell(search_line(&search)),
            Reading::List { path } => Self::Shell(format!("ls {}", shell_quoted(&absolute(cwd, &path)))),
            _ => return Vec::new(),
        }]
    }

    fn of_edit(FileEdit { path, action }: FileEdit, cwd: &Path) -> Vec<Self> {
        let path = absolute(cwd, &path);
        match action {
            Action::Write(content) => vec![Self::Write { path, content }],
            Action::Delete => vec![Self::Shell(format!("rm {}", shell_quoted(&path)))],
            Action::Change { hunks, move_to } => {
                let moving =
                    move_to.map(|to| format!("mv {} {}", shell_quoted(&path), shell_quoted(&absolute(cwd, &to))));
                [Self::Edit { path, hunks }].into_iter().chain(moving.map(Self::Shell)).collect()
            }
        }
    }
}

fn search_line(Search { sought, pattern, path, glob }: &Search) -> String {
    let mut words = vec![match sought {
        Sought::Text => format!("rg -n -e {}", shell_quoted(pattern)),
        Sought::Files => format!("rg --files -g {}", shell_quoted(pattern)),
    }];
    words.extend(glob.as_deref().map(|glob| format!("-g {}", shell_quoted(glob))));
    words.extend(path.as_deref().map(shell_quoted));
    words.join(" ")
}

fn absolute(cwd: &Path, path: &str) -> String {
    if path.starts_with("~/") { path.into() } else { cwd.join(path).to_string_lossy().into_owned() }
}
