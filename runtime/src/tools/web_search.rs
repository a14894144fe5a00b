//! Searching through SearXNG, or else DuckDuckGo's page for browsers without scripts.

use std::time::Duration;

use jar_events::settings::WebSettings;
use jar_reducers::tools::args::WebSearchArgs;
use reqwest::{StatusCode, Url};
use serde::Deserialize;

use super::web_fetch::{Page, answered, conclude, get, readable};
use crate::Cancel;
use crate::tools::{Context, Outcome, Services};

const TIMEOUT: Duration = Duration::from_secs(15);
const ENABLE_JSON: &str =
    "the user must enable that format, by adding json to search.formats in SearXNG's settings.yml";
const MAX_RESULTS: usize = 10;
const SNIPPET_COLUMNS: usize = 400;

#[derive(Deserialize)]
struct Hit {
    url: String,
    #[serde(default)]
    title: String,
    content: Option<String>,
}

pub(super) fn run(args: &WebSearchArgs, context: &Context, services: &Services<'_>) -> Outcome {
    let limit = args.limit.filter(|limit| *limit > 0).map_or(MAX_RESULTS, |limit| limit.min(MAX_RESULTS));
    let entry = |(hit, number): (&Hit, usize)| {
        let [title, snippet] = [&hit.title, hit.content.as_deref().unwrap_or_default()]
            .map(|text| context.secrets.one_line(text, SNIPPET_COLUMNS));
        format!("{number}. {title}\n   {}\n   {snippet}", hit.url)
    };
    let listing = hits(&args.query, services.web, &context.cancel).map(|hits| match hits.is_empty() {
        true => "No results.".into(),
        false => hits.iter().zip(1..=limit).map(entry).collect::<Vec<_>>().join("\n"),
    });
    conclude(listing, "Cannot search", context)
}

fn hits(query: &str, settings: &WebSettings, cancel: &Cancel) -> Result<Vec<Hit>, String> {
    if query.trim().is_empty() {
        return Err("the query is empty".into());
    }
    let engine = settings
        .searxng_url
        .as_ref()
        .map(|base| format!("{}/search?format=json", base.trim_end_matches('/').trim_end_matches("/search")));
    let mut url = Url::parse(engine.as_ref().unwrap_or(&settings.duckduckgo_url)).map_err(|error| error.to_string())?;
    url.query_pairs_mut().append_pair("q", query);
    // The user named the engine, so it may be on their own network. Where it redirects to is checked as ever.
    let own = format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
    let page = get(url, &[settings.allow_private.clone(), vec![own]].concat(), &|_| None, TIMEOUT, cancel);
    match page {
        Ok(page) if engine.is_some() => of_searxng(&page),
        Ok(page) => of_duckduckgo(&page),
        // That is how SearXNG refuses a format, and it comes with JSON off.
        Err(why) if engine.is_some() && why == answered(StatusCode::FORBIDDEN) => {
            Err(format!("{why} to a request for JSON; {ENABLE_JSON}"))
        }
        Err(why) => Err(why),
    }
}

fn of_searxng(page: &Page) -> Result<Vec<Hit>, String> {
    #[derive(Deserialize)]
    struct Answer {
        results: Vec<Hit>,
    }
    let answer = serde_json::from_slice(&page.body).map(|Answer { results }| results);
    answer.map_err(|_| format!("SearXNG did not answer in JSON; {ENABLE_JSON}"))
}

fn of_duckduckgo(page: &Page) -> Result<Vec<Hit>, String> {
    let document = readable::parse(&readable::text(page))?;
    let hit = |result: dom_query::Selection<'_>| {
        let link = result.select("a.result__a").first();
        let target = page.url.join(&link.attr("href")?).ok()?;
        // Links lead through the engine's own redirect.
        let redirected = target.query_pairs().find(|(key, _)| key == "uddg");
        let url = redirected.map_or_else(|| target.to_string(), |(_, url)| url.into());
        let content = Some(result.select(".result__snippet").text().to_string());
        Some(Hit { url, title: link.text().to_string(), content })
    };
    let hits: Vec<_> = document.select(".result:not(.result--ad)").iter().filter_map(hit).collect();
    if hits.is_empty() && !document.select(".no-results, .result--no-result").exists() {
        return Err("DuckDuckGo gave no page of results, as when it limits requests; try later, or have the user set web.searxng_url".into());
    }
    Ok(hits)
}
