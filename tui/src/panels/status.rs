//! `/status`: the session, its context, models, workers and skills. The replay viewer shows the same tabs.

use jar_reducers::State;
use jar_reducers::conversation::Item;
use jar_reducers::describe::{self, count, duration};
use jar_reducers::message::Block;
use jar_reducers::models::Route;
use jar_reducers::usage::Totals;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Line;

use crate::facts::{self, dollars, tokens};
use crate::panel::{Flow, Panel};
use crate::widgets::meter::meter;
use crate::widgets::pairs::pairs;
use crate::widgets::tabbed::Tabbed;
use crate::widgets::text::paragraphs;
use crate::{Input, Scene};

/// As the conversation's own estimate has it.
const BYTES_PER_TOKEN: u64 = 4;

/// A name, and the lines for a number of columns.
pub(crate) type Tab = (&'static str, fn(&Scene<'_>, usize) -> Vec<Line<'static>>);

pub(crate) const TABS: &[Tab] = &[
    ("Session", session),
    ("Context", context),
    ("Models", models),
    ("Workers", |scene, columns| paragraphs("This session has no workers.", scene.theme.dim, columns)),
    ("Skills", |scene, columns| paragraphs("This session has no skills.", scene.theme.dim, columns)),
];

pub(crate) struct Status(Tabbed);

impl Status {
    pub(crate) fn new(_scene: &Scene<'_>) -> Self {
        Self(Tabbed::default())
    }
}

impl Panel for Status {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, scene: &Scene<'_>) -> Option<Position> {
        let pages: Vec<_> = TABS.iter().map(|(name, body)| (*name, body(scene, Tabbed::columns(area)))).collect();
        self.0.draw(area, buffer, scene.theme, "Status", &pages);
        None
    }

    fn handle(&mut self, input: &Input, _scene: &Scene<'_>) -> Flow {
        self.0.handle(input)
    }
}

fn session(scene: &Scene<'_>, columns: usize) -> Vec<Line<'static>> {
    let (state, counts) = (scene.state, scene.state.counts);
    let mut rows = facts::all(scene);
    rows.extend(scene.recording.name().and(scene.recording.id()).map(|id| ("id", id)));
    rows.push(("directory", facts::project(scene).cwd));
    rows.extend(state.imported_from.as_ref().map(|agent| ("imported", format!("from {agent}"))));
    let ending = state.turn.last_ending.map(describe::ending);
    rows.extend(state.turn.is_active().then_some("under way").or(ending).map(|turn| ("turn", turn.into())));
    let history = [
        (state.seq, "event"),
        (counts.prompts, "prompt"),
        (counts.responses, "response"),
        (counts.tool_calls, "tool call"),
    ];
    rows.push(("history", history.map(|(number, noun)| count(number, noun)).join(", ")));
    rows.extend(state.anomalies.iter().map(|odd| ("anomaly", format!("event {}: {}", odd.seq, odd.what))));
    pairs(&rows, scene.theme.dim, columns)
}

fn context(scene: &Scene<'_>, columns: usize) -> Vec<Line<'static>> {
    let (state, theme) = (scene.state, scene.theme);
    let (used, window) = (state.conversation.estimated_tokens(), facts::window_tokens(state));
    let of_window = window.map(|window| format!(" of {}", tokens(window))).unwrap_or_default();
    let mut lines = paragraphs(&format!("About {}{of_window} tokens", tokens(used)), theme.accent, columns);
    lines.extend(facts::context_percent(state).map(|percent| Line::from_iter(meter(percent, columns, theme))));
    lines.push(Line::default());

    let mut parts = context_parts(state);
    parts.extend(window.map(|window| ("free", window.saturating_sub(used))));
    let share = |part: u64| window.map(|window| format!("{:7.1}%", part as f64 * 100.0 / window as f64));
    let row = |(label, part)| (label, format!("{:>5}{}", tokens(part), share(part).unwrap_or_default()));
    let mut rows: Vec<_> = parts.into_iter().filter(|(_, part)| *part > 0).map(row).collect();
    rows.extend((state.counts.compactions > 0).then(|| ("compactions", format!("{:5}", state.counts.compactions))));
    rows.extend(state.environment.instructions.iter().map(|file| ("instructions", file.path.clone())));
    lines.extend(pairs(&rows, theme.dim, columns));
    lines
}

/// Estimated tokens by what they hold.
fn context_parts(state: &State) -> Vec<(&'static str, u64)> {
    let conversation = &state.conversation;
    let [mut summary, mut prompts, mut notices, mut replies, mut thinking, mut calls, mut results] = [0; 7];
    for entry in &conversation.entries {
        match &entry.item {
            Item::Summary(text) => summary += u64::from(text.bytes),
            Item::Prompt(prompt) => prompts += u64::from(prompt.text.bytes),
            Item::Notice(text) => notices += u64::from(text.bytes),
            Item::Reply(reply) => {
                results += reply.results.iter().map(|result| u64::from(result.output.bytes)).sum::<u64>();
                for block in &reply.blocks {
                    match block {
                        Block::Text { text, .. } => replies += u64::from(text.bytes),
                        Block::Thinking { text, .. } => thinking += u64::from(text.bytes),
                        Block::ToolCall { arguments, .. } => calls += u64::from(arguments.bytes),
                    }
                }
            }
        }
    }
    let prefix = conversation.prefix.as_ref().map(|prefix| &prefix.set);
    let bytes = [
        ("system prompt", prefix.map_or(0, |set| set.system.bytes.into())),
        ("tools", prefix.map_or(0, |set| set.tools.bytes.into())),
        ("summary", summary),
        ("prompts", prompts),
        ("notices", notices),
        ("replies", replies),
        ("thinking", thinking),
        ("tool calls", calls),
        ("tool results", results),
    ];
    let mut parts: Vec<_> = bytes.map(|(label, bytes)| (label, bytes.div_ceil(BYTES_PER_TOKEN))).into();
    let of_text = parts.iter().map(|(_, part)| part).sum();
    parts.push(("images", conversation.estimated_tokens().saturating_sub(of_text)));
    parts
}

fn models(scene: &Scene<'_>, columns: usize) -> Vec<Line<'static>> {
    let (state, theme) = (scene.state, scene.theme);
    let mut sections = Vec::from_iter(state.route.as_deref().map(|route| ("In use".to_owned(), route_rows(route))));
    let roles: Vec<_> = state.policy.roles.iter().map(|(role, model)| (role.as_str(), model.clone())).collect();
    sections.extend((!roles.is_empty()).then(|| ("Roles".into(), roles)));
    sections
        .extend(state.usage.by_model.iter().map(|(model, totals)| (format!("Spent on {model}"), spend_rows(totals))));
    if sections.is_empty() {
        return paragraphs("No model is chosen yet.", theme.dim, columns);
    }
    let drawn = sections
        .iter()
        .map(|(heading, rows)| [paragraphs(heading, theme.accent, columns), pairs(rows, theme.dim, columns)].concat());
    drawn.collect::<Vec<_>>().join(&Line::default())
}

fn route_rows(route: &Route) -> Vec<(&'static str, String)> {
    let limits = &route.facts;
    let price = limits.price.map_or_else(
        || facts::UNKNOWN.into(),
        |price| format!("{} in, {} out, for a million tokens", dollars(price.input), dollars(price.output)),
    );
    let window = format!("{} tokens, {} for an answer", tokens(limits.window_tokens), tokens(limits.max_output_tokens));
    vec![("model", route.to_string()), ("window", window), ("price", price)]
}

fn spend_rows(totals: &Totals) -> Vec<(&'static str, String)> {
    let usage = totals.usage;
    vec![
        ("calls", format!("{} in {}", totals.calls, duration(totals.duration_ms))),
        ("tokens", format!("{} in, {} out", tokens(usage.input), tokens(usage.output))),
        ("cache", format!("{} read, {} written", tokens(usage.cache_read), tokens(usage.cache_write))),
        ("cost", facts::spent(totals)),
    ]
}

#[cfg(test)]
mod tests {
    use crossterm::event::KeyCode;

    use super::*;
    use crate::testing::{Fixture, assert_widths, press};

    #[test]
    fn each_tab_suits_each_width() {
        let fixture = Fixture::sample();
        let (scene, mut status) = (fixture.scene(), Status::new(&fixture.scene()));
        for (name, _) in TABS {
            let name = format!("status_{}", name.to_lowercase());
            assert_widths(&name, 17, |area, buffer| status.draw(area, buffer, &scene));
            status.handle(&press(KeyCode::Tab), &scene);
        }
    }

    #[test]
    fn the_parts_add_up_to_the_estimate_but_for_rounding() {
        let state = Fixture::sample().state;
        let parts = context_parts(&state);
        let excess = parts.iter().map(|(_, part)| part).sum::<u64>() - state.conversation.estimated_tokens();
        assert!(excess < parts.len() as u64 && parts.contains(&("images", 0)), "{parts:?}");
    }
}
