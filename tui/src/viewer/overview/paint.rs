//! A row of the overview as a line. Only here is its event read.

use jar_describe::count;
use jar_describe::outline::{Outline, Role, Run, Standing, Touch};
use jar_events::checks::Outcome;
use jar_events::workers::WorkerId;
use jar_reducers::plain::one_line;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::Unfolded;
use super::contents::{Contents, File, Row};
use crate::Scene;
use crate::viewer::labels::{self, Label, role_mark};
use crate::viewer::reading::Reading;
use crate::widgets::fit;

pub(super) fn line(
    row: &Row,
    contents: &Contents,
    unfolded: &Unfolded,
    columns: usize,
    Reading { outline, notes, .. }: &Reading,
    scene: &Scene<'_>,
) -> Line<'static> {
    let theme = scene.theme;
    let plain = |seq, text: &str| Label::new(seq, " ".into(), labels::within(text, outline), Style::new());
    let (label, remark) = match row {
        Row::Text(line) | Row::Lead(line, _) => return fit(line.clone(), columns, theme),
        Row::Heading(name, about) => {
            let spans = vec![Span::styled(*name, theme.accent.bold()), Span::styled(format!("  {about}"), theme.dim)];
            return fit(Line::from(spans), columns, theme);
        }
        Row::Turn(turn) => {
            let Some(turn) = outline.turns().get(*turn) else { return Line::default() };
            let label = plain(Some(turn.first_seq), &labels::prompt(turn, scene));
            (Label { mark: role_mark(Role::Prompt, theme), ..label }, turn.tally())
        }
        Row::File(place) => {
            let file = &contents.files[*place];
            let mark = labels::fold_mark(unfolded.paths.contains(&file.path), theme);
            (Label { mark, ..plain(None, &file.path) }, about_file(file, outline))
        }
        Row::Touch(_, touch) => touch_label(*touch, outline, scene),
        Row::Failure(seq) => failure_label(*seq, outline, scene),
        Row::Check(place) => check_label(&contents.checks[*place], outline, scene),
        Row::Worker(id) => {
            let Some(worker) = contents.state.workers.by_id.get(id) else { return Line::default() };
            (plain(None, &jar_describe::worker(worker, &scene.read(worker.assignment.prompt))), String::new())
        }
        Row::Subagent(place) => {
            let subagent = &contents.subagents[*place];
            (
                plain(None, &format!("{}: {}", WorkerId(*place as u32 + 1), subagent.title)),
                count(subagent.events, "event"),
            )
        }
        Row::Note(seq) => (plain(Some(*seq), &notes.about(*seq).unwrap_or_default()), String::new()),
        Row::More(_, hidden) => {
            let text = if *hidden == 0 { "show fewer".into() } else { format!("{hidden} more") };
            (Label::new(None, Span::styled(theme.ellipsis(), theme.dim), text, theme.dim), String::new())
        }
    };
    Label { remark: Span::styled(remark, theme.dim).into(), ..label }.line(columns, scene)
}

fn about_file(file: &File, outline: &Outline) -> String {
    let Some(net) = &file.net else { return "not in the session's diff".into() };
    let whole = jar_describe::change(&net.change);
    let lines = whole.strip_prefix(net.change.path.as_str()).unwrap_or(&whole).trim_start();
    let by = match outline.changes_to(&file.path).len() {
        _ if file.is_only_outside() => "changed outside".into(),
        _ if net.by.uncertain => "uncertain by whom".into(),
        changes => count(changes as u64, "change"),
    };
    one_line(&format!("{lines} {by}"), usize::MAX)
}

fn touch_label(touch: Touch, outline: &Outline, scene: &Scene<'_>) -> (Label, String) {
    let seq = touch.call_seq.unwrap_or(touch.seq);
    let text = format!("  {}", labels::call(seq, outline, scene.recording));
    let prompt = outline.turn_of(seq).and_then(|turn| outline.turns()[turn].prompt);
    let remark = match (prompt, touch.call_seq) {
        _ if touch.is_uncertain => "uncertain".into(),
        (Some(asked), Some(_)) => format!("for prompt {}", asked.seq),
        _ => String::new(),
    };
    (Label::new(Some(seq), " ".into(), text, Style::new()), remark)
}

fn failure_label(seq: u64, outline: &Outline, scene: &Scene<'_>) -> (Label, String) {
    let call = outline.call_of(seq);
    let text = labels::call(call.map_or(seq, |call| call.seq), outline, scene.recording);
    let label = Label::new(Some(seq), role_mark(Role::Failure, scene.theme), text, Style::new());
    (label, call.map(|call| call.outcome()).unwrap_or_default())
}

/// The word comes before the command, so that no width and no lack of colour makes a stale check look good.
fn check_label(run: &Run, outline: &Outline, scene: &Scene<'_>) -> (Label, String) {
    let (check, standing) = (&run.check, run.standing());
    let text = format!("{:<7} {}", standing.name(), labels::within(&check.command, outline));
    let style = if standing == Standing::Stale { scene.theme.dim } else { Style::new() };
    let then = match check.outcome {
        Outcome::Failed | Outcome::TimedOut if standing == Standing::Stale => "had failed, ",
        Outcome::Passed if standing == Standing::Unknown => "had passed, ",
        _ => "",
    };
    let label = Label::new(Some(check.seq), labels::standing_mark(standing, scene.theme), text, style);
    (label, format!("{then}{}", count(check.runs, "run")))
}
