//! `/usage` and `/context`: what the session has spent, and what fills its window.

mod grid;
mod window;

use std::collections::BTreeMap;

use jar_describe::figures::{self, tokens};
use jar_describe::{count, duration};
use jar_events::external::Quota;
use jar_events::usage::{PLAN_PROVIDER, PLAN_USAGE_URL, RateLimit, Totals};
use ratatui::text::{Line, Span};

pub(crate) use self::window::next_request;
use super::status::{Tab, TabPanel, section, stacked};
use crate::background::Member;
use crate::widgets::{meter, paragraphs};
use crate::{Scene, Theme};

pub(crate) const USAGE: Tab = ("Usage", usage);
pub(crate) const CONTEXT: Tab = ("Context", window::lines);

pub(crate) fn panel(first: Tab) -> TabPanel {
    TabPanel::new("Usage and context", &[USAGE, CONTEXT], usize::from(first.0 == CONTEXT.0))
}

fn usage(scene: &Scene<'_>, columns: usize) -> Vec<Line<'static>> {
    let (spent, counts, theme) = (scene.machine.priced(&scene.state.usage), scene.state.counts, scene.theme);
    let (total, used) = (&spent.total, spent.total.usage);
    let rows = [
        ("cost", figures::bill(&spent.bill())),
        ("time", format!("{} in {}", time(total), count(total.calls, "model call"))),
        ("history", format!("{}, {}", count(counts.prompts, "prompt"), count(counts.responses, "response"))),
        ("tokens", format!("{} in, {} out", tokens(used.input), tokens(used.output))),
        ("cache", format!("{} read, {} written", tokens(used.cache_read), tokens(used.cache_write))),
    ];
    let mut sections = match total.calls {
        0 => vec![paragraphs("Nothing is spent yet.", theme.dim, columns)],
        _ => vec![section("This session", &rows, theme, columns)],
    };
    if !spent.unreported.is_empty() {
        sections.push(section(
            "Calls without recorded tokens",
            &[("calls", figures::unreported(&spent))],
            theme,
            columns,
        ));
    }
    sections.push(section("By model", &shares(&spent.by_model), theme, columns));
    sections.push(section("By role", &shares(&spent.by_role), theme, columns));
    sections.push(section("Workers, as of their last reports", &workers(scene), theme, columns));
    let outcomes = scene.state.consults.outcomes.iter().map(|(subject, standings)| {
        let counts: Vec<_> = standings
            .iter()
            .map(|(standing, times)| format!("{times} {}", jar_describe::opinion_status(*standing)))
            .collect();
        (subject.name(), counts.join(", "))
    });
    sections.push(section("Second opinions", &outcomes.collect::<Vec<_>>(), theme, columns));
    sections.push(section("ChatGPT plan", &plan(scene), theme, columns));
    for (model, reported) in &spent.limits {
        let mut lines = paragraphs(&format!("Limits of {model}"), theme.accent, columns);
        lines.extend(reported.limits.iter().flat_map(|limit| limit_lines(limit, reported.time_ms, scene, columns)));
        sections.push(lines);
    }
    let quotas = &scene.state.status.quotas;
    if !quotas.is_empty() {
        let mut lines = paragraphs("Quotas", theme.accent, columns);
        lines.extend(quotas.iter().flat_map(|quota| quota_lines(quota, scene, columns)));
        sections.push(lines);
    }
    stacked(sections)
}

/// Nothing, unless the session has to do with the plan.
fn plan(scene: &Scene<'_>) -> Vec<(&'static str, String)> {
    let is_of_plan = |model: &String| model.split('/').next() == Some(PLAN_PROVIDER);
    let (spent, route) = (&scene.state.usage, scene.state.route.as_ref());
    let is_in_use = route.is_some_and(|route| route.model.provider == PLAN_PROVIDER);
    let is_reported = spent.limits.keys().any(is_of_plan);
    if !is_in_use && !is_reported && !spent.by_model.keys().any(is_of_plan) {
        return Vec::new();
    }
    let mut rows = vec![("manage", PLAN_USAGE_URL.to_owned())];
    if !is_reported {
        rows.push(("limits", "unknown: no response has reported them".into()));
    }
    rows
}

/// No call takes no time: it was not recorded.
fn time(totals: &Totals) -> String {
    if totals.duration_ms == 0 { figures::UNKNOWN.into() } else { duration(totals.duration_ms) }
}

fn shares(totals: &BTreeMap<String, Totals>) -> Vec<(&str, String)> {
    totals.iter().map(|(name, totals)| (name.as_str(), share(totals))).collect()
}

fn share(totals: &Totals) -> String {
    let (cost, calls) = (figures::cost(totals), count(totals.calls, "call"));
    let time = if totals.duration_ms == 0 { "time unknown".into() } else { time(totals) };
    let used = totals.usage;
    let [input, output, read, written] = [used.input, used.output, used.cache_read, used.cache_write].map(tokens);
    format!("{cost}, {calls}, {time}\n{input} in, {output} out, cache {read} read, {written} written")
}

fn workers(scene: &Scene<'_>) -> Vec<(String, String)> {
    let (workers, mut all) = (&scene.state.workers, scene.machine.priced(&scene.state.usage).total);
    all.known_cost.0 = all.known_cost.0.saturating_add(workers.known_cost().0);
    let mut rows = Vec::new();
    for worker in workers.by_id.values() {
        let totals = worker.totals();
        (all.calls, all.unpriced_calls) = (all.calls + totals.calls, all.unpriced_calls + totals.unpriced_calls);
        let spent = if totals.calls == 0 { "nothing reported yet".into() } else { share(&totals) };
        rows.push((Member::Worker(worker).name(scene), spent));
    }
    if !rows.is_empty() {
        rows.push(("in all".into(), format!("{}, with this session", figures::cost(&all))));
    }
    rows
}

/// Once its reset has passed, the last report says nothing about how much is in use, so it gets no bar.
fn limit_lines(limit: &RateLimit, reported_ms: i64, scene: &Scene<'_>, columns: usize) -> Vec<Line<'static>> {
    let (theme, name, age) = (scene.theme, &limit.name, figures::age(reported_ms, scene.now_ms));
    let wait_ms = limit.resets_in_ms.map(|ms| reported_ms.saturating_add_unsigned(ms).saturating_sub(scene.now_ms));
    let when = match wait_ms {
        Some(..=0) => return paragraphs(&format!("{name}: {}, since reset", tokens(limit.limit)), theme.dim, columns),
        Some(ms) => format!("resets in {}", duration(ms.unsigned_abs())),
        None => format!("reported {age}"),
    };
    let left = format!("{name}: {} of {} left, {when}", tokens(limit.remaining), tokens(limit.limit));
    gauge(&left, limit.used_percent(), theme, columns)
}

fn quota_lines(quota: &Quota, scene: &Scene<'_>, columns: usize) -> Vec<Line<'static>> {
    let name = scene.read(quota.name);
    let title = match quota.resets_at_ms.map(|ms| ms.saturating_sub(scene.now_ms)) {
        Some(..=0) => return paragraphs(&format!("{name}: since reset"), scene.theme.dim, columns),
        Some(ms) => format!("{name}: resets in {}", duration(ms.unsigned_abs())),
        None => name.clone(),
    };
    gauge(&title, quota.used_percent.into(), scene.theme, columns)
}

fn gauge(title: &str, used_percent: u64, theme: &Theme, columns: usize) -> Vec<Line<'static>> {
    let share = format!("{used_percent:4}% used");
    let mut bar = Line::from_iter(meter(used_percent, columns.saturating_sub(share.len()), theme));
    bar.push_span(Span::styled(share, theme.dim));
    [paragraphs(title, Default::default(), columns), vec![bar]].concat()
}

#[cfg(test)]
mod tests {
    use jar_events::models::ModelId;
    use jar_events::usage::{RateLimits, Spend, Spent, Usage};

    use super::*;
    use crate::panel::Panel;
    use crate::testing::{Fixture, assert_widths};

    #[test]
    fn usage_shows_side_spend_unknown_prices_and_limits() {
        let mut fixture = Fixture::sample();
        let model = fixture.state.route.as_ref().unwrap().model.clone();
        let spend = Spend { usage: Usage { input: 400, output: 9, ..Usage::default() }, ..Spend::default() };
        let unpriced = ModelId { provider: "local".into(), name: "small".into(), ..model.clone() };
        fixture.feed(Spent { purpose: "title".into(), model: unpriced, spend });
        let limits = [("requests", 40, Some(90_000)), ("tokens", 5, None), ("output-tokens", 0, Some(0))]
            .map(|(name, remaining, resets_in_ms)| RateLimit { name: name.into(), limit: 50, remaining, resets_in_ms });
        fixture.feed(RateLimits { model, limits: limits.into() });
        assert_widths("usage", 36, |area, buffer| panel(USAGE).draw(area, buffer, &fixture.scene()));
    }

    #[test]
    fn context_shows_a_filling_window() {
        let mut fixture = Fixture::sample();
        std::sync::Arc::make_mut(&mut fixture.state.policy).context.window_tokens = 8000;
        assert_widths("context", 42, |area, buffer| panel(CONTEXT).draw(area, buffer, &fixture.scene()));
    }
}
