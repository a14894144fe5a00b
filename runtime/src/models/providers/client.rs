//! One HTTP exchange with a provider, over connections that outlive it.

use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jar_events::message::{Failure, Stop};
use jar_events::models::Dialect;
use jar_events::usage::RateLimit;
use jar_journal::locked;
use jar_reducers::limits::{MAX_ERROR_BYTES, MAX_MODEL_LIST_BYTES};
use jar_session::json;
use reqwest::{Client, Method, Response, Url};
use serde_json::Value;
use tokio::time::{Instant, timeout, timeout_at};

use super::decode::{Reader, not_this_api};
use super::endpoint::shown;
use super::limits::{header_text, rate_limits};
use super::{Delta, Endpoint, Reply, RequestError};
use crate::Cancel;
use crate::platform::network::{self, Network, root_cause};

/// How long a server may take to end its body after the last event, for the connection to be used again.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

/// Makes one attempt and blocks until it ends. Cancelling returns at once, with what has arrived.
pub(crate) fn send(
    endpoint: &Endpoint,
    dialect: Dialect,
    body: Vec<u8>,
    cancel: &Cancel,
    on_delta: &mut dyn FnMut(Delta<'_>),
) -> Reply {
    let mut reader = Reader::new(dialect, on_delta);
    let mut limits = Vec::new();
    let end = until_cancelled(endpoint, cancel, stream(endpoint, dialect, body, &mut reader, &mut limits));
    Reply { limits, ..reader.into_reply(end) }
}

/// Blocks on `work`, and takes the key out of its error.
pub(super) fn until_cancelled<T>(
    endpoint: &Endpoint,
    cancel: &Cancel,
    work: impl Future<Output = Result<T, RequestError>>,
) -> Result<T, RequestError> {
    let end = endpoint.connections.block_on(async {
        tokio::select! {
            biased;
            () = cancel.cancelled() => Err(interrupted()),
            end = work => end,
        }
    });
    end.map_err(|error| endpoint.scrub(error))
}

pub(super) fn interrupted() -> RequestError {
    RequestError::new(Failure::Interrupted, "the request was interrupted")
}

/// The names of the models that a provider serves, in its own order.
pub(crate) fn list_models(endpoint: &Endpoint, dialect: Dialect) -> Result<Vec<String>, RequestError> {
    let list = model_list(endpoint, dialect, &Cancel::default())?;
    Ok(listed_models(&list).into_iter().flatten().map(|(name, _)| name.to_owned()).collect())
}

/// A provider's list of models, as it gives it.
pub(crate) fn model_list(endpoint: &Endpoint, dialect: Dialect, cancel: &Cancel) -> Result<Value, RequestError> {
    let mut url = endpoint.url(if dialect == Dialect::Messages { &["v1", "models"] } else { &["models"] })?;
    if dialect == Dialect::Messages {
        // The default page holds only 20.
        url.query_pairs_mut().append_pair("limit", "1000");
    }
    let list = fetch(endpoint, dialect, url, None, cancel)?;
    if listed_models(&list).is_some() { Ok(list) } else { Err(endpoint.scrub(not_this_api(&list.to_string()))) }
}

/// Each name with its entry. Together's list is a bare array, and Google's names have a prefix that requests need not.
pub(crate) fn listed_models(list: &Value) -> Option<Vec<(&str, &Value)>> {
    let entries = list.get("data").unwrap_or(list).as_array()?;
    let named = entries.iter().filter_map(|entry| Some((entry["id"].as_str()?, entry)));
    let short = named.map(|(name, entry)| match name.strip_prefix("models/") {
        Some(short) if entry["owned_by"] == "google" => (short, entry),
        _ => (name, entry),
    });
    Some(short.collect())
}

/// What a server answers outside the three APIs. With a `body`, it is asked by POST.
pub(crate) fn document(endpoint: &Endpoint, path: &[&str], body: Option<Value>) -> Result<Value, RequestError> {
    let body = body.map(|body| body.to_string().into_bytes());
    fetch(endpoint, Dialect::Chat, endpoint.url(path)?, body, &Cancel::default())
}

/// The idle timeout bounds all of it, since a start may be waiting.
fn fetch(
    endpoint: &Endpoint,
    dialect: Dialect,
    url: Url,
    body: Option<Vec<u8>>,
    cancel: &Cancel,
) -> Result<Value, RequestError> {
    let late = format!("no answer from {}: nothing whole came for {:?}", shown(&url), endpoint.idle_timeout);
    let read = async {
        let mut response = successful(open(endpoint, dialect, url, body).await?, endpoint).await?;
        let text = read_text(&mut response, endpoint, MAX_MODEL_LIST_BYTES).await?;
        serde_json::from_str(&text).map_err(|_| not_this_api(&text))
    };
    until_cancelled(endpoint, cancel, async {
        timeout(endpoint.idle_timeout, read).await.map_err(|_| RequestError::new(Failure::Unavailable, late))?
    })
}

async fn stream(
    endpoint: &Endpoint,
    dialect: Dialect,
    body: Vec<u8>,
    reader: &mut Reader<'_>,
    limits: &mut Vec<RateLimit>,
) -> Result<Stop, RequestError> {
    let url = endpoint.url(path_of(dialect))?;
    let response = open(endpoint, dialect, url, Some(body)).await?;
    *limits = rate_limits(response.headers(), jiff::Timestamp::now());
    let mut response = successful(response, endpoint).await?;
    let mut deadline = Instant::now() + endpoint.idle_timeout;
    while let Some(chunk) = next_chunk(&mut response, endpoint, deadline).await? {
        let progress_before = reader.progress();
        if let Some(stop) = reader.feed(chunk.as_ref())? {
            tokio::spawn(timeout(DRAIN_TIMEOUT, async move { while let Ok(Some(_)) = response.chunk().await {} }));
            return Ok(stop);
        }
        // Pings show that the connection lives, and not that the model does.
        if reader.progress() > progress_before {
            deadline = Instant::now() + endpoint.idle_timeout;
        }
    }
    reader.finish()
}

pub(super) fn path_of(dialect: Dialect) -> &'static [&'static str] {
    match dialect {
        Dialect::Messages => &["v1", "messages"],
        Dialect::Responses => &["responses"],
        Dialect::Chat => &["chat", "completions"],
    }
}

/// Sends a request and waits for the head of its response.
pub(super) async fn open(
    endpoint: &Endpoint,
    dialect: Dialect,
    url: Url,
    body: Option<Vec<u8>>,
) -> Result<Response, RequestError> {
    let place = shown(&url);
    let transport = Transport::to(&url, endpoint.connect_timeout);
    let client = endpoint.connections.client(transport)?;
    let request = match body {
        Some(body) => client.request(Method::POST, url).body(body),
        None => client.request(Method::GET, url),
    };
    let cause = match timeout(endpoint.idle_timeout, request.headers(endpoint.header_map(dialect)?).send()).await {
        Ok(Ok(response)) => {
            // llama.cpp offers to keep a connection, then closes it just after a stream, under the next request.
            if header_text(response.headers(), "server") == Some("llama.cpp") {
                endpoint.connections.close(transport);
            }
            return Ok(response);
        }
        Ok(Err(error)) => root_cause(error),
        Err(_) => format!("nothing came for {:?}", endpoint.idle_timeout),
    };
    Err(RequestError::new(Failure::Unavailable, format!("no answer from {place}: {cause}")))
}

async fn successful(mut response: Response, endpoint: &Endpoint) -> Result<Response, RequestError> {
    if response.status().is_success() {
        return Ok(response);
    }
    // The status is the error, whether or not its explanation arrives.
    let body = read_text(&mut response, endpoint, MAX_ERROR_BYTES).await.unwrap_or_default();
    Err(RequestError::from_status(response.status(), response.headers(), &body, &shown(response.url())))
}

pub(super) async fn read_text(
    response: &mut Response,
    endpoint: &Endpoint,
    max_bytes: usize,
) -> Result<String, RequestError> {
    let mut body = Vec::new();
    while body.len() < max_bytes
        && let Some(chunk) = next_chunk(response, endpoint, Instant::now() + endpoint.idle_timeout).await?
    {
        body.extend_from_slice(chunk.as_ref());
    }
    Ok(json::document(&body))
}

pub(super) async fn next_chunk(
    response: &mut Response,
    endpoint: &Endpoint,
    deadline: Instant,
) -> Result<Option<impl AsRef<[u8]> + use<>>, RequestError> {
    let message = match timeout_at(deadline, response.chunk()).await {
        // A flood of pings is always ready, and would never meet the timer.
        Ok(Ok(chunk)) if chunk.is_none() || Instant::now() <= deadline => return Ok(chunk),
        Ok(Err(error)) => format!("the response broke off: {}", root_cause(error)),
        Ok(Ok(_)) | Err(_) => format!("the response stalled: nothing came for {:?}", endpoint.idle_timeout),
    };
    Err(RequestError::new(Failure::Broken, message))
}

/// What decides whether two requests can share a client and its connections.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Transport {
    /// Loading the root certificates takes several times longer than the rest of jar's start.
    needs_roots: bool,
    may_use_proxy: bool,
    connect_timeout: Duration,
}

impl Transport {
    fn to(url: &Url, connect_timeout: Duration) -> Self {
        let may_use_proxy = !is_this_machine(url);
        let is_tls_proxy = |name| std::env::var(name).is_ok_and(|proxy| proxy.starts_with("https:"));
        let has_tls_proxy = || ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"].into_iter().any(is_tls_proxy);
        Self {
            needs_roots: url.scheme() == "https" || (may_use_proxy && has_tls_proxy()),
            may_use_proxy,
            connect_timeout,
        }
    }
}

pub(crate) fn is_this_machine(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

/// The open connections. A clone shares them.
#[derive(Clone, Default)]
pub(crate) struct Connections {
    clients: Arc<Mutex<Vec<(Transport, Client)>>>,
    network: Arc<Network>,
}

impl Connections {
    pub(super) fn block_on<T>(&self, work: impl Future<Output = Result<T, RequestError>>) -> Result<T, RequestError> {
        self.network.block_on(work).map_err(|why| RequestError::new(Failure::Rejected, why))?
    }

    fn close(&self, transport: Transport) {
        locked(&self.clients).retain(|(known, _)| *known != transport);
    }

    fn client(&self, transport: Transport) -> Result<Client, RequestError> {
        let mut clients = locked(&self.clients);
        if let Some((_, client)) = clients.iter().find(|(known, _)| *known == transport) {
            return Ok(client.clone());
        }
        let mut builder = network::client_builder(transport.needs_roots).connect_timeout(transport.connect_timeout);
        if !transport.may_use_proxy {
            builder = builder.no_proxy();
        }
        let client = builder.build().map_err(|error| {
            let message =
                format!("cannot set up HTTPS: {}; install root certificates or set SSL_CERT_FILE", root_cause(error));
            RequestError::new(Failure::Rejected, message)
        })?;
        clients.push((transport, client.clone()));
        Ok(client)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_loopback_needs_neither_roots_nor_a_proxy() {
        let transport = |url: &str| {
            let transport = Transport::to(&url.parse().unwrap(), Duration::ZERO);
            (transport.needs_roots, transport.may_use_proxy)
        };
        for url in ["http://localhost:1", "http://127.0.0.2", "http://[::1]:1", "http://0.0.0.0:1"] {
            assert_eq!(transport(url), (false, false), "{url}");
        }
        assert_eq!(transport("https://localhost.example"), (true, true));
    }
}
