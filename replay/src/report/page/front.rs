//! What the page says of the session as a whole. Every text in here is printable.

use std::collections::{BTreeMap, BTreeSet};

use jar_describe::outline::{Outline, Standing, Touch, Turn, Verdict};
use jar_describe::{REBUILT_DIFF, count};
use jar_events::diff::FileChange;
use jar_events::{Bodies, MissingBody};
use jar_reducers::plain::{one_line, printable};
use jar_session::{Result, Session};
use serde::Serialize;

use super::code::Code;
use super::diffs::{Allowance, FileDiff};
use super::text::{MAX_TEXT_BYTES, Text};
use crate::report::Overview;

const MAX_LINE_COLUMNS: usize = 200;

#[derive(Serialize)]
pub(super) struct Front {
    title: String,
    head: u64,
    facts: Vec<String>,
    verdict: Verdict,
    checks: Vec<CheckRow>,
    turns: Vec<TurnRow>,
    answer_seq: Option<u64>,
    notes: Vec<NoteRow>,
    files: Vec<FileRow>,
    files_line: String,
    files_caveat: &'static str,
    cost_line: String,
    tokens_line: String,
}

#[derive(Serialize)]
struct CheckRow {
    seq: u64,
    command: String,
    standing: Standing,
    words: String,
}

#[derive(Serialize)]
struct TurnRow {
    first_seq: u64,
    prompt_seq: Option<u64>,
    title: String,
    tally: String,
}

#[derive(Serialize)]
struct NoteRow {
    seq: u64,
    #[serde(flatten)]
    text: Text,
}

#[derive(Serialize)]
struct FileRow {
    path: String,
    /// Begins with the path.
    label: String,
    /// Whether it counts among what the session changed.
    is_own: bool,
    added: u64,
    removed: u64,
    touches: Vec<TouchRow>,
    diff: Option<FileDiff>,
}

#[derive(Serialize)]
struct TouchRow {
    seq: u64,
    call_seq: Option<u64>,
    is_uncertain: bool,
}

impl Front {
    pub(super) fn of(overview: &Overview, session: &Session, is_rebuilt: bool) -> Result<Self> {
        let mut facts = vec![format!("session {}", overview.session), count(overview.seq, "event")];
        facts.extend(overview.models.iter().map(|model| one_line(model, MAX_LINE_COLUMNS)));
        let checks = overview.runs.iter().map(|run| CheckRow {
            seq: run.check.seq,
            command: one_line(&run.check.command, MAX_LINE_COLUMNS),
            standing: run.standing(),
            words: run.words(),
        });
        let summary = || format!("jar replay {} --summary --json", overview.session);
        let notes = overview
            .notes
            .iter()
            .map(|note| NoteRow { seq: note.seq, text: Text::within(&note.text, MAX_TEXT_BYTES, summary) });
        let turns = overview.outline.turns().iter().map(|turn| TurnRow::of(turn, session));
        Ok(Self {
            title: overview.title(),
            head: overview.seq,
            facts,
            verdict: overview.verdict.clone(),
            checks: checks.collect(),
            turns: turns.collect::<Result<_, _>>()?,
            answer_seq: overview.outline.answer(),
            notes: notes.collect(),
            files: files(overview, session, is_rebuilt),
            files_line: overview.files_line(),
            files_caveat: if is_rebuilt { REBUILT_DIFF } else { "" },
            cost_line: overview.cost_line(),
            tokens_line: overview.tokens_line(),
        })
    }

    pub(super) fn code(&mut self) -> impl Iterator<Item = &mut Code> {
        self.files.iter_mut().filter_map(|file| Some(&mut file.diff.as_mut()?.patch))
    }
}

impl TurnRow {
    fn of(turn: &Turn, bodies: &dyn Bodies) -> Result<Self, MissingBody> {
        let title = match turn.prompt {
            Some(prompt) => one_line(&bodies.text(prompt.text)?, MAX_LINE_COLUMNS),
            None => "Before any prompt".into(),
        };
        Ok(Self {
            first_seq: turn.first_seq,
            prompt_seq: turn.prompt.map(|prompt| prompt.seq),
            title: if title.is_empty() { "(no words)".into() } else { title },
            tally: turn.tally(),
        })
    }
}

/// The session's own, those of others, and those that were changed but do not differ in the end.
fn files(overview: &Overview, session: &Session, is_rebuilt: bool) -> Vec<FileRow> {
    let outline = &overview.outline;
    let changes: BTreeMap<_, _> =
        overview.changes.iter().flatten().map(|change| (change.path.to_string(), change)).collect();
    let command = format!("jar replay {}@{} --diff", overview.session, overview.seq);
    let mut room = Allowance::default();
    let mut rows = Vec::new();
    for file in &overview.files {
        let diff = changes.get(&file.path).map(|change| FileDiff::of(session, change, is_rebuilt, &command, &mut room));
        rows.push(FileRow { is_own: true, diff, ..FileRow::of(file, overview.doubt(file), outline) });
    }
    rows.extend(overview.outside_files.iter().map(|file| FileRow::of(file, ", changed outside", outline)));
    let listed = overview.files.iter().chain(&overview.outside_files);
    let listed: BTreeSet<_> = listed.flat_map(paths).collect();
    for (path, touches) in outline.files().filter(|(path, _)| !listed.contains(path)) {
        rows.push(FileRow::bare(path, &format!("{path} (not in the final diff)"), touches));
    }
    rows
}

fn paths(file: &FileChange) -> impl Iterator<Item = &str> {
    file.renamed_from.as_deref().into_iter().chain([file.path.as_str()])
}

impl FileRow {
    fn of(file: &FileChange, remark: &str, outline: &Outline) -> Self {
        let mut touches: Vec<_> = paths(file).flat_map(|path| outline.changes_to(path)).copied().collect();
        touches.sort_by_key(|touch| touch.seq);
        touches.dedup_by_key(|touch| touch.seq);
        let label = jar_describe::change(file) + remark;
        Self { added: file.added, removed: file.removed, ..Self::bare(&file.path, &label, &touches) }
    }

    fn bare(path: &str, label: &str, touches: &[Touch]) -> Self {
        let row =
            |touch: &Touch| TouchRow { seq: touch.seq, call_seq: touch.call_seq, is_uncertain: touch.is_uncertain };
        Self {
            path: printable(path).into_owned(),
            label: printable(label).into_owned(),
            is_own: false,
            added: 0,
            removed: 0,
            touches: touches.iter().map(row).collect(),
            diff: None,
        }
    }
}
