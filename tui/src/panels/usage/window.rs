//! The Context tab: what fills the model's window.

use jar_describe::count;
use jar_describe::figures::tokens;
use jar_events::Text;
use jar_events::skills::Skill;
use jar_reducers::State;
use jar_reducers::state::context::budget::Budget;
use jar_reducers::state::conversation::size::BYTES_PER_TOKEN;
use jar_reducers::state::message::ToolSpec;
use ratatui::text::{Line, Span};

use super::grid::{self, Share};
use crate::panels::status::{section, stacked};
use crate::widgets::{pairs, paragraphs};
use crate::{Scene, Theme};

pub(super) fn lines(scene: &Scene<'_>, columns: usize) -> Vec<Line<'static>> {
    let is_measured = scene.state.context.measured_tokens.is_some();
    headed("About", if is_measured { "by the provider's last count" } else { "by estimate" }, scene, columns)
}

/// For a view that gives the provider's count itself, which this must not be taken for.
pub(crate) fn next_request(scene: &Scene<'_>, columns: usize) -> Vec<Line<'static>> {
    headed("The next request: about", "by estimate", scene, columns)
}

fn headed(lead: &str, basis: &str, scene: &Scene<'_>, columns: usize) -> Vec<Line<'static>> {
    let (state, theme) = (scene.state, scene.theme);
    let mut shares = used_shares(state, theme);
    let used = shares.iter().map(|share| share.tokens).fold(0, u64::saturating_add);
    let Some(budget) = Budget::of(state) else {
        return paragraphs(&format!("{lead} {} tokens. No model is chosen yet.", tokens(used)), theme.dim, columns);
    };
    let unused = budget.window_tokens.saturating_sub(used);
    let reserve = budget.reserve_tokens.min(unused);
    let empty = |label, symbol, tokens| Share { label, symbol: Span::styled(symbol, theme.dim), tokens };
    shares.push(empty("free", theme.symbol("·", "·", "."), unused - reserve));
    shares.push(empty("reserve", theme.symbol("░", "░", "/"), reserve));
    let heading = format!("{lead} {} of {} tokens, {basis}", tokens(used), tokens(budget.window_tokens));
    let mut upkeep = vec![("folding", format!("begins at about {}", tokens(scaled(state, budget.fold_at_tokens))))];
    let done =
        [("folded", state.conversation.folded_results, "result"), ("compacted", state.counts.compactions, "time")];
    upkeep.extend(done.into_iter().filter(|row| row.1 > 0).map(|(label, number, noun)| (label, count(number, noun))));
    let size = |bytes: u64| tokens(scaled(state, bytes.div_ceil(BYTES_PER_TOKEN)));
    let files = state.environment.instructions.iter().map(|file| (file.path.as_str(), size(file.text.bytes.into())));
    let skills = state.environment.skills.iter().map(|skill| (skill.name.as_str(), size(skill_bytes(skill))));
    let tools: Vec<_> = tool_bytes(scene).into_iter().map(|(name, bytes)| (name, size(bytes))).collect();
    stacked(vec![
        paragraphs(&heading, theme.accent, columns),
        grid::lines(&shares, budget.window_tokens, columns),
        pairs(&upkeep, theme.dim, columns),
        section("Instruction files", &files.collect::<Vec<_>>(), theme, columns),
        section("Skills, until they are loaded", &skills.collect::<Vec<_>>(), theme, columns),
        section("Tools", &tools, theme, columns),
    ])
}

fn used_shares(state: &State, theme: &Theme) -> Vec<Share> {
    let parts = state.conversation.parts();
    let files = state.environment.instructions.iter().map(|file| estimate(file.text)).sum::<u64>();
    // A file that was read after the system prompt was set came as a notice.
    let in_system = state.conversation.prefix.iter().flat_map(|prefix| prefix.instructions());
    let in_system = in_system.map(|file| estimate(file.text)).sum::<u64>().min(parts.system);
    let in_notices = files.saturating_sub(in_system).min(parts.notices);
    let skills = state.environment.skills.iter().map(skill_bytes).sum::<u64>().div_ceil(BYTES_PER_TOKEN);
    let can_load =
        state.conversation.prefix.iter().any(|prefix| prefix.set.tool_names.iter().any(|name| name == "load_skill"));
    let skills = if can_load { skills.min(parts.system - in_system) } else { 0 };
    let rows = [
        ("system prompt", "S", theme.accent, parts.system - in_system - skills),
        ("tools", "T", theme.code, parts.tools),
        ("instruction files", "I", theme.good, in_system + in_notices),
        ("skills", "K", theme.warning, skills),
        ("summary", "Z", theme.bad, parts.summary),
        ("messages", "M", theme.warning, parts.prompts + parts.notices - in_notices + parts.replies),
        ("tool calls", "C", theme.good, parts.calls),
        ("tool results", "R", theme.code, parts.results),
    ];
    let share = |(label, symbol, style, part)| Share {
        label,
        symbol: Span::styled(symbol, style),
        tokens: scaled(state, part),
    };
    rows.map(share).into()
}

/// Of its line in the catalog.
fn skill_bytes(skill: &Skill) -> u64 {
    skill.name.len() as u64 + u64::from(skill.description.bytes)
}

fn estimate(text: Text) -> u64 {
    u64::from(text.bytes).div_ceil(BYTES_PER_TOKEN)
}

/// An estimate, corrected by how far off the last one was from the provider's count.
fn scaled(state: &State, estimate: u64) -> u64 {
    let (estimated, counted) = state.context.measured_tokens.unwrap_or((1, 1));
    estimate.saturating_mul(counted).div_ceil(estimated.max(1))
}

/// Empty when the list cannot be read: the legend still has its total.
fn tool_bytes(scene: &Scene<'_>) -> Vec<(String, u64)> {
    let listed = scene.state.conversation.prefix.as_ref().and_then(|prefix| prefix.tools(scene.recording).ok());
    let bytes = |tool: &ToolSpec| (tool.name.len() + tool.description.len() + tool.parameters.len()) as u64;
    listed.iter().flatten().map(|tool| (tool.name.clone(), bytes(tool))).collect()
}
