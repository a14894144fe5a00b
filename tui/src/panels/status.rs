//! `/status`: the session, its plan, tasks, context, usage, models, workers, skills and set-up.
//!
//! The replay viewer shows the same tabs, but for the last, which is about this machine.

use std::cell::OnceCell;

use jar_describe::count;
use jar_describe::figures::{UNKNOWN, dollars, tokens};
use jar_describe::inventory::Entry;
use jar_events::models::Route;
use jar_events::profile::Profile;
use jar_events::skills::Source;
use jar_reducers::plain::one_line;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Line;

use super::{usage, workflow};
use crate::background::{Member, members};
use crate::panel::{Flow, Panel};
use crate::widgets::{Page, Tabbed, pairs, paragraphs};
use crate::{Input, Scene, Theme, facts};

/// A name, and the lines for a number of columns.
pub(crate) type Tab = (&'static str, fn(&Scene<'_>, usize) -> Vec<Line<'static>>);

pub(crate) const TABS: &[Tab] = &[
    ("Session", session),
    workflow::PLAN,
    workflow::TASKS,
    usage::CONTEXT,
    usage::USAGE,
    ("Models", models),
    ("Workers", workers),
    ("Skills", skills),
];

pub(crate) fn panel() -> TabPanel {
    let inventory = OnceCell::new();
    TabPanel::of("Status", move |scene, columns| {
        let mut pages: Vec<Page> = TABS.iter().map(|(name, body)| (*name, body(scene, columns))).collect();
        let entries = inventory.get_or_init(|| scene.machine.inventory());
        if !entries.is_empty() {
            pages.push(("Set-up", set_up(entries, scene.theme, columns)));
        }
        pages
    })
}

type Pages = dyn Fn(&Scene<'_>, usize) -> Vec<Page>;

/// Tabs that are drawn anew from each scene.
pub(crate) struct TabPanel {
    title: &'static str,
    pages: Box<Pages>,
    tabbed: Tabbed,
}

impl TabPanel {
    pub(crate) fn new(title: &'static str, tabs: &'static [Tab], current: usize) -> Self {
        let pages =
            |scene: &Scene<'_>, columns| tabs.iter().map(|(name, body)| (*name, body(scene, columns))).collect();
        Self { tabbed: Tabbed::at(current), ..Self::of(title, pages) }
    }

    /// `pages` is given the number of columns.
    pub(crate) fn of(title: &'static str, pages: impl Fn(&Scene<'_>, usize) -> Vec<Page> + 'static) -> Self {
        Self { title, pages: Box::new(pages), tabbed: Tabbed::default() }
    }
}

impl Panel for TabPanel {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, scene: &Scene<'_>) -> Option<Position> {
        let pages = (self.pages)(scene, Tabbed::columns(area));
        self.tabbed.draw(area, buffer, scene.theme, self.title, &pages);
        None
    }

    fn handle(&mut self, input: &Input, _scene: &Scene<'_>) -> Flow {
        self.tabbed.handle(input)
    }
}

/// A heading over its rows, or nothing when there are none.
pub(super) fn section(
    heading: &str,
    rows: &[(impl AsRef<str>, String)],
    theme: &Theme,
    columns: usize,
) -> Vec<Line<'static>> {
    if rows.is_empty() {
        return Vec::new();
    }
    [paragraphs(heading, theme.accent, columns), pairs(rows, theme.dim, columns)].concat()
}

/// With a blank line between those that are not empty.
pub(super) fn stacked(mut sections: Vec<Vec<Line<'static>>>) -> Vec<Line<'static>> {
    sections.retain(|lines| !lines.is_empty());
    sections.join(&Line::default())
}

fn or_note(lines: Vec<Line<'static>>, note: &str, theme: &Theme, columns: usize) -> Vec<Line<'static>> {
    if lines.is_empty() { paragraphs(note, theme.dim, columns) } else { lines }
}

fn session(scene: &Scene<'_>, columns: usize) -> Vec<Line<'static>> {
    session_of(facts::all(scene), scene, columns)
}

/// The Session tab, which begins with `rows`.
pub(crate) fn session_of(
    mut rows: Vec<(&'static str, String)>,
    scene: &Scene<'_>,
    columns: usize,
) -> Vec<Line<'static>> {
    let (state, counts) = (scene.state, scene.state.counts);
    rows.extend(scene.recording.id().map(|id| ("id", id)));
    rows.push(("directory", facts::project(scene).cwd));
    rows.extend(state.imported_from.as_ref().map(|agent| ("imported", format!("from {agent}"))));
    let ending = state.turn.last_ending.map(jar_describe::ending);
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

fn models(scene: &Scene<'_>, columns: usize) -> Vec<Line<'static>> {
    let (state, theme) = (scene.state, scene.theme);
    let in_use = state.route.as_deref().map(route_rows).unwrap_or_default();
    let roles: Vec<_> = state.policy.roles.iter().map(|(role, model)| (role.as_str(), model.clone())).collect();
    let sections = vec![section("In use", &in_use, theme, columns), section("Roles", &roles, theme, columns)];
    or_note(stacked(sections), "No model is chosen yet.", theme, columns)
}

fn workers(scene: &Scene<'_>, columns: usize) -> Vec<Line<'static>> {
    let row = |member: Member<'_>| {
        (member.name(scene), one_line(&format!("{}: {}", member.standing(), member.task(scene)), 2 * columns))
    };
    let rows: Vec<_> = members(scene.state).map(row).collect();
    or_note(pairs(&rows, scene.theme.dim, columns), "This session has no workers.", scene.theme, columns)
}

fn skills(scene: &Scene<'_>, columns: usize) -> Vec<Line<'static>> {
    let from = |source: Source| {
        let skills = scene.state.environment.skills.iter().filter(|skill| skill.source == source);
        let rows: Vec<_> = skills.map(|skill| (&skill.name, scene.read(skill.description))).collect();
        section(source.name(), &rows, scene.theme, columns)
    };
    let lines = stacked([Source::Project, Source::User, Source::Bundled].map(from).into());
    or_note(lines, "Skills are read with each prompt. None is known yet.", scene.theme, columns)
}

fn set_up(entries: &[Entry], theme: &Theme, columns: usize) -> Vec<Line<'static>> {
    let (mut loaded, mut left_out) = (Vec::new(), Vec::new());
    for Entry { kind, name, from, left_out: why } in entries {
        let what = if name == from { name.clone() } else { format!("{name}, from {from}") };
        match why {
            None => loaded.push((kind.to_string(), one_line(&what, usize::MAX))),
            Some(why) => left_out.push((kind.to_string(), one_line(&format!("{what}: {why}"), usize::MAX))),
        }
    }
    stacked(vec![section("Left out", &left_out, theme, columns), section("Loaded", &loaded, theme, columns)])
}

fn route_rows(route: &Route) -> Vec<(&'static str, String)> {
    let limits = &route.facts;
    let price = limits.price.as_ref().map_or_else(
        || UNKNOWN.into(),
        |price| format!("{} in, {} out, for a million tokens", dollars(price.input), dollars(price.output)),
    );
    let window = format!("{} tokens, {} for an answer", tokens(limits.window_tokens), tokens(limits.max_output_tokens));
    let mut rows = vec![("model", route.to_string()), ("window", window), ("price", price)];
    let quirks = quirks(&limits.profile);
    if !quirks.is_empty() {
        rows.push(("quirks", quirks.join(", ")));
    }
    rows
}

fn quirks(profile: &Profile) -> Vec<String> {
    let caps = [(profile.max_tools, "tool"), (profile.max_images, "image"), (profile.max_image_pixels, "pixel")];
    let caps = caps.into_iter().filter_map(|(cap, noun)| Some(format!("at most {}", count(cap?.into(), noun))));
    profile.quirks.iter().map(ToString::to_string).chain(caps).collect()
}

#[cfg(test)]
mod tests {
    use crossterm::event::KeyCode;

    use super::*;
    use crate::testing::{Fixture, assert_widths, press};

    #[test]
    fn each_tab_suits_each_width() {
        let fixture = Fixture::sample();
        let (scene, mut status) = (fixture.scene(), panel());
        for (name, _) in TABS {
            let name = format!("status_{}", name.to_lowercase());
            assert_widths(&name, 17, |area, buffer| status.draw(area, buffer, &scene));
            status.handle(&press(KeyCode::Tab), &scene);
        }
    }
}
