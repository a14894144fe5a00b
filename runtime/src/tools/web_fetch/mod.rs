//! The `web_fetch` tool, by whose means `web_search` gets its pages too.

mod address;
pub(super) mod readable;

use std::time::{Duration, Instant};

use jar_events::settings::WebSettings;
use jar_reducers::limits::{MAX_PAGE_BYTES, MAX_PAGE_CHARS, MAX_REDIRECTS};
use jar_reducers::plain::without_escapes;
use jar_reducers::tools::args::WebFetchArgs;
use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use reqwest::{Response, StatusCode, Url};

use crate::Cancel;
use crate::platform::network::{self, Network};
use crate::tools::{Context, Outcome, Services};

const FETCH_TIMEOUT: Duration = Duration::from_secs(20);
const USER_AGENT: &str = concat!("Mozilla/5.0 (compatible; jar/", env!("CARGO_PKG_VERSION"), ")");

pub(super) struct Page {
    /// After any redirects.
    pub url: Url,
    pub content_type: String,
    pub body: Vec<u8>,
}

pub(super) fn run(args: &WebFetchArgs, context: &Context, services: &Services<'_>) -> Outcome {
    let (address, settings) = (args.url.trim(), services.web);
    let url = Url::parse(&if address.contains("://") { address.to_owned() } else { format!("https://{address}") });
    let url = url.map_err(|error| format!("it is no URL: {error}"));
    conclude(url.and_then(|url| content(url, address, settings, context)), &format!("Cannot fetch {address}"), context)
}

/// A page that scripts would fill is read from the plain version that it names, if it names one.
fn content(url: Url, address: &str, settings: &WebSettings, context: &Context) -> Result<String, String> {
    let (began, cancel) = (Instant::now(), &context.cancel);
    let refusal = |url: &Url| context.closed.host_refusal(address, url.host_str().unwrap_or_default());
    let read = |url| {
        let time_left = FETCH_TIMEOUT.saturating_sub(Duration::from_secs(began.elapsed().as_secs()));
        readable::of(&get(url, &settings.allow_private, &refusal, time_left, cancel)?, &context.secrets)
    };
    let page = read(url)?;
    match page.alternate.map(read) {
        Some(Ok(plain)) => Ok(plain.text),
        Some(Err(why)) if cancel.is_cancelled() => Err(why),
        _ => Ok(page.text),
    }
}

pub(super) fn conclude(text: Result<String, String>, failure: &str, context: &Context) -> Outcome {
    let text = match text {
        Ok(text) => context.secrets.scrub(&without_escapes(&text)).into_owned(),
        Err(why) => return Outcome::failed(format!("{failure}: {why}."), &context.cancel),
    };
    let Some((end, _)) = text.char_indices().nth(MAX_PAGE_CHARS) else { return Outcome::ok(text) };
    let note = format!("Cut at {},000 characters. `recall` with this call's id has all of it.", MAX_PAGE_CHARS / 1000);
    Outcome { whole: Some(text.as_bytes().into()), ..Outcome::ok(&text[..end]) }.noting(note)
}

/// `refusal` is asked before each request.
pub(super) fn get(
    mut url: Url,
    allowed: &[String],
    refusal: &dyn Fn(&Url) -> Option<String>,
    timeout: Duration,
    cancel: &Cancel,
) -> Result<Page, String> {
    Network::default().within(timeout, cancel, async {
        for _ in 0..=MAX_REDIRECTS {
            if let Some(why) = refusal(&url) {
                return Err(why);
            }
            let response = request(&url, allowed).await?;
            match response.headers().get(LOCATION).filter(|_| response.status().is_redirection()) {
                Some(next) => {
                    let next = url.join(&String::from_utf8_lossy(next.as_bytes()));
                    url = next.map_err(|error| format!("it redirects to no URL: {error}"))?;
                }
                None if response.status().is_success() => return read(url, response).await,
                None => return Err(answered(response.status())),
            }
        }
        Err(format!("it redirects more than {MAX_REDIRECTS} times"))
    })
}

pub(super) fn answered(status: StatusCode) -> String {
    format!("the server answered {status}")
}

/// The connection goes to the very addresses that were checked, so a name cannot resolve differently the second time.
/// A proxy would resolve it again, and so none is used.
async fn request(url: &Url, allowed: &[String]) -> Result<Response, String> {
    if !matches!(url.scheme(), "http" | "https") {
        return Err(format!("only http and https are fetched, and not {}", url.scheme()));
    }
    let (host, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
    let resolved = tokio::net::lookup_host((host.trim_matches(['[', ']']), port)).await;
    let addresses: Vec<_> =
        resolved.map_err(|_| format!("{host} cannot be found; check the name, and the network"))?.collect();
    address::check(url, &addresses, allowed)?;
    let builder = network::client_builder(url.scheme() == "https").no_proxy().resolve_to_addrs(host, &addresses);
    let client = builder.user_agent(USER_AGENT).build().map_err(network::root_cause)?;
    let request =
        client.get(url.clone()).header(ACCEPT, "text/markdown, text/html;q=0.9, application/json;q=0.8, */*;q=0.5");
    request.send().await.map_err(network::root_cause)
}

async fn read(url: Url, mut response: Response) -> Result<Page, String> {
    let content_type =
        response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default().to_lowercase();
    let mut body = Vec::new();
    while body.len() < MAX_PAGE_BYTES
        && let Some(chunk) = response.chunk().await.map_err(network::root_cause)?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(Page { url, content_type, body })
}
