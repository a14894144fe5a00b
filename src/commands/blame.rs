//! `jar blame`

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;

use jar_describe::count;
use jar_journal::SessionId;
use jar_reducers::limits::MAX_TEXT_FILE_BYTES;
use jar_reducers::plain::one_line;
use jar_replay::blame::{GitAuthor, git_authors};
use jar_replay::{BlamedLine, Cause, blame, rfc3339};
use jar_session::library::Arrivals;
use jar_session::{Library, Session};
use jar_workspace::RelPath;
use serde::Serialize;

use crate::output::{BOLD, DIM, Output, PLAIN};
use crate::{Context, Exit, Failure, Outcome, progress};

const PROMPT_COLUMNS: usize = 200;
const NAME_COLUMNS: usize = 24;

const EXAMPLES: &str = "\
Reformatting, moves and renames are looked through. A line that no recorded call wrote shows `-` and git's author.

Examples:
  jar blame src/stats.py               every line
  jar blame src/stats.py:12            one line, with its call and prompt
  jar blame src/stats.py:12 --history  and who wrote what it read before
  jar blame src/stats.py:10-20 --json";

/// Show the session, call and prompt that wrote each line of a file
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A file, with :LINE or :FIRST-LAST for a part of it
    #[arg(value_name = "PATH[:LINE]")]
    target: String,
    /// Show each line's earlier wordings and their authors
    #[arg(long)]
    history: bool,
    /// Print the lines as a JSON array
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Row<'a> {
    line: usize,
    #[serde(flatten)]
    wording: Wording<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    earlier: Option<Vec<Wording<'a>>>,
}

/// A line's text, and who wrote it.
#[derive(Serialize)]
struct Wording<'a> {
    session: Option<SessionId>,
    seq: Option<u64>,
    tool: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    subagent: Option<&'a str>,
    prompt: Option<&'a str>,
    uncertain: bool,
    rebuilt: bool,
    author: Option<String>,
    commit: Option<&'a str>,
    text: &'a str,
    #[serde(skip)]
    git: Option<&'a GitAuthor>,
}

/// The people behind some lines: the authors of pulled turns, and git's for the lines of no session.
struct People {
    of_sessions: HashMap<SessionId, Arrivals>,
    of_lines: HashMap<usize, GitAuthor>,
}

impl People {
    fn of(library: &Library, path: &RelPath, first: usize, lines: &[BlamedLine]) -> Self {
        let earlier = lines.iter().flat_map(|line| &line.earlier).map(|earlier| &earlier.cause);
        let causes = lines.iter().map(|line| &line.cause).chain(earlier).flatten();
        let sessions: HashSet<_> = causes.map(|cause| cause.session).collect();
        let arrivals = |id| Some((id, Arrivals::of(&library.store, &Session::open(&library.store, id).ok()?)));
        let is_unexplained = |line: &BlamedLine| line.cause.is_none();
        let of_lines = match lines.iter().position(is_unexplained).zip(lines.iter().rposition(is_unexplained)) {
            Some((from, to)) => git_authors(library, path, first + from..=first + to),
            None => HashMap::new(),
        };
        Self { of_sessions: sessions.into_iter().filter_map(arrivals).collect(), of_lines }
    }
}

impl<'a> Row<'a> {
    fn new(line: usize, blamed: &'a BlamedLine, people: &'a People, history: bool) -> Self {
        let git = if blamed.cause.is_none() { people.of_lines.get(&line) } else { None };
        let earlier = blamed.earlier.iter().map(|it| Wording::new(&it.text, it.cause.as_deref(), None, people));
        let wording = Wording::new(&blamed.text, blamed.cause.as_deref(), git, people);
        Self { line, wording, earlier: history.then(|| earlier.collect()) }
    }
}

impl<'a> Wording<'a> {
    fn new(text: &'a str, cause: Option<&'a Cause>, git: Option<&'a GitAuthor>, people: &People) -> Self {
        let of_session = cause.and_then(|cause| people.of_sessions.get(&cause.session)?.author_at(cause.seq));
        Self {
            session: cause.map(|cause| cause.session),
            seq: cause.map(|cause| cause.seq),
            tool: cause.and_then(|cause| cause.tool.as_deref()),
            subagent: cause.and_then(|cause| cause.subagent.as_deref()),
            prompt: cause.and_then(|cause| cause.prompt.as_deref()),
            uncertain: cause.is_some_and(|cause| cause.uncertain),
            rebuilt: cause.is_some_and(|cause| cause.rebuilt),
            author: git.map(|git| format!("{} <{}>", git.name, git.email)).or(of_session.map(str::to_owned)),
            commit: git.map(|git| git.commit.as_str()),
            text,
            git,
        }
    }

    fn reference(&self) -> Option<String> {
        Some(format!("{}@{}", self.session?, self.seq?))
    }

    fn cells(&self, number: String) -> [String; 4] {
        let by = self.subagent.map(|subagent| format!(" by {subagent}"));
        let marks = [(self.uncertain, " (uncertain)"), (self.rebuilt, " (rebuilt)")];
        let marks = marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark));
        let maker = match self.git {
            Some(git) => format!("{} in {:.7}", one_line(&git.name, NAME_COLUMNS), git.commit),
            None => self.tool.into_iter().chain(by.as_deref()).chain(marks).collect(),
        };
        [self.reference().unwrap_or_else(|| "-".into()), maker, number, self.text.into()]
    }

    /// Its line below the file: the prompt, or the commit.
    fn legend(&self) -> Option<[String; 2]> {
        let author = self.author.as_ref().map(|author| format!("{}: ", short(author))).unwrap_or_default();
        Some(match self.git {
            Some(git) => {
                [format!("{:.7}", git.commit), format!("{:.10} {author}{}", rfc3339(git.time_ms), short(&git.summary))]
            }
            None => [self.reference()?, author + &short(self.prompt.unwrap_or_default())],
        })
    }
}

pub(crate) fn run(context: &Context, Args { target, history, json }: Args) -> Outcome {
    let (library, output) = (context.library()?.for_one_pass(), context.output);
    let (name, range) = split_lines(&target).filter(|_| !Path::new(&target).exists()).unzip();
    let name = name.unwrap_or(&target);
    let content = read_text(name)?;
    let real = fs::canonicalize(name).unwrap_or_else(|_| name.into());
    let path = in_project(&library, &real)?;
    let blamed = progress::during(json, "reading the sessions", || blame(&library, &path, &content, history))?;
    blamed.warnings.iter().for_each(|warning| output.warn(warning));
    let total = blamed.lines.len();
    let (first, last) = range.unwrap_or((1, total));
    if range.is_some() && !(1..=last.min(total)).contains(&first) {
        let cause = format!("`{target}` names no line: {name} has {}", count(total as u64, "line"));
        return Err(Failure::usage(cause).hint("lines count from 1, and a range is written as FIRST-LAST"));
    }
    let lines = &blamed.lines[first - 1..last.min(total)];
    let people = People::of(&library, &path, first, lines);
    let rows: Vec<_> = (first..).zip(lines).map(|(number, line)| Row::new(number, line, &people, history)).collect();
    if json { output.json(&rows) } else { print(output, &rows) }.map(|()| Exit::Done)
}

fn split_lines(target: &str) -> Option<(&str, (usize, usize))> {
    let (name, lines) = target.rsplit_once(':')?;
    let (first, last) = lines.split_once(['-', ',']).unwrap_or((lines, lines));
    Some((name, (first.parse().ok()?, if last.is_empty() { usize::MAX } else { last.parse().ok()? })))
}

fn read_text(name: &str) -> Outcome<Vec<u8>> {
    let refuse = |why: &dyn std::fmt::Display| {
        Failure::usage(format!("cannot blame {name}: {why}"))
            .hint("name a text file of this project, as PATH, PATH:LINE or PATH:FIRST-LAST")
    };
    let found = fs::metadata(name).map_err(|error| refuse(&error))?;
    if !found.is_file() {
        return Err(refuse(&"it is not a file"));
    } else if found.len() > MAX_TEXT_FILE_BYTES {
        return Err(refuse(&format!("it is larger than {} MiB", MAX_TEXT_FILE_BYTES >> 20)));
    }
    let content = fs::read(name).map_err(|error| refuse(&error))?;
    if content.contains(&0) { Err(refuse(&"it is binary")) } else { Ok(content) }
}

/// Where a path that the user typed lies in the project. It must exist, and may itself be a symlink.
pub(super) fn in_project(library: &Library, path: &Path) -> Outcome<RelPath> {
    let (root, full) = (&library.project.root, library.cwd.join(path));
    let real = match (full.parent(), full.file_name()) {
        (Some(parent), Some(name)) if full.is_symlink() => parent.canonicalize().map(|parent| parent.join(name)),
        _ => full.canonicalize(),
    };
    let refuse = |why: String| {
        Failure::usage(format!("cannot use {}: {why}", path.display()))
            .hint("name a path inside the project, or choose another project with `-C DIR`")
    };
    let real = real.map_err(|error| refuse(error.to_string()))?;
    RelPath::within(root, &real).ok_or_else(|| refuse(format!("it is outside {}", root.display())))
}

pub(super) fn short(text: &str) -> String {
    one_line(text, PROMPT_COLUMNS)
}

fn print(output: Output, rows: &[Row<'_>]) -> Outcome<()> {
    let (mut table, mut legend, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for Row { line, wording, earlier } in rows {
        table.push(wording.cells(line.to_string()));
        table.extend(earlier.iter().flatten().map(|wording| wording.cells("was".into())));
        let entries = [wording].into_iter().chain(earlier.iter().flatten()).filter_map(Wording::legend);
        legend.extend(entries.filter(|[name, _]| seen.insert(name.clone())));
    }
    output.table([BOLD, PLAIN, DIM, PLAIN], &table)?;
    if !legend.is_empty() {
        output.line("")?;
    }
    output.table([BOLD, PLAIN], &legend)
}
