//! Requests to the sign-in server.

use std::time::Duration;

use jar_events::sign_in::{Client, Grant};
use jar_reducers::limits::MAX_SIGN_IN_BYTES;
use jar_session::Secrets;
use reqwest::{Method, Url, header};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::identity::KeySet;
use super::now_seconds;
use crate::Cancel;
use crate::models::providers::is_this_machine;
use crate::platform::network::{self, Network, root_cause};

/// What the tokens are for. It is a name, and stays the same wherever the provider's URL points.
pub(super) const RESOURCE: &str = "https://api.openai.com/v1";
pub(super) const PLAN_SCOPE: &str = "chatgpt.tokens.use.direct";
pub(super) const TIMEOUT: Duration = Duration::from_secs(30);
/// So that no request begins with a token that is about to expire.
const RENEWAL_MARGIN_SECONDS: i64 = 300;
const REVOCATION_PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
const MAX_MESSAGE_COLUMNS: usize = 300;
/// The fields of a form that a server's error may not repeat.
const SECRET_FIELDS: [&str; 4] = ["code", "code_verifier", "refresh_token", "token"];
const DEAD_GRANT_CODES: [&str; 7] = [
    "invalid_grant",
    "invalid_client",
    "invalid_refresh_token",
    "token_expired",
    "refresh_token_expired",
    "refresh_token_invalidated",
    "refresh_token_reused",
];

pub(super) struct Server<'a> {
    /// With no slash at its end.
    pub(super) issuer: &'a str,
}

#[derive(Debug, derive_more::Display)]
#[display("{message}")]
pub(super) struct Refusal {
    message: String,
    code: Option<String>,
    may_pass: bool,
}

#[derive(Deserialize)]
pub(super) struct Tokens {
    pub(super) access_token: String,
    pub(super) refresh_token: Option<String>,
    pub(super) id_token: Option<String>,
    expires_in: i64,
    /// Left out, it is what was asked for.
    scope: Option<String>,
    #[serde(default)]
    earliest_refresh_at: Value,
}

#[derive(Deserialize)]
struct Discovery {
    jwks_uri: String,
    revocation_endpoint: Option<String>,
}

impl Server<'_> {
    pub(super) fn authorization_url(&self) -> Result<Url, Refusal> {
        secure(&format!("{}/api/accounts/authorize", self.issuer))
    }

    pub(super) fn tokens(&self, client_id: &str, fields: &[(&str, &str)]) -> Result<Tokens, Refusal> {
        let form = [&[("client_id", client_id), ("resource", RESOURCE)], fields].concat();
        ask_for(&format!("{}/api/accounts/oauth/token", self.issuer), &form)
    }

    pub(super) fn keys(&self) -> Result<KeySet, Refusal> {
        ask_for(&self.discover()?.jwks_uri, &[])
    }

    fn discover(&self) -> Result<Discovery, Refusal> {
        ask_for(&format!("{}/.well-known/openid-configuration", self.issuer), &[])
    }

    pub(super) fn revoke(grant: &Grant) -> Result<(), Refusal> {
        let attempt = || {
            let url = Server { issuer: &grant.client.issuer }.discover()?.revocation_endpoint;
            let url = url.ok_or_else(|| Refusal::lasting("the sign-in server offers no revocation".into()))?;
            let (token, client) = (grant.refresh_token.as_str(), grant.client.id.as_str());
            ask(&url, &[("token", token), ("token_type_hint", "refresh_token"), ("client_id", client)]).map(drop)
        };
        for pause in REVOCATION_PAUSES {
            match attempt() {
                Err(refusal) if refusal.may_pass => std::thread::sleep(pause),
                outcome => return outcome,
            }
        }
        attempt()
    }
}

impl Tokens {
    pub(super) fn into_grant(self, client: Client, refresh_token: String) -> Grant {
        let expires_at_seconds = now_seconds().saturating_add(self.expires_in);
        let earliest_seconds = self.earliest_refresh_at.as_i64().unwrap_or(0).min(expires_at_seconds);
        let lacks_plan = |scope: &str| !scope.split_whitespace().any(|name| name == PLAN_SCOPE);
        Grant {
            client: Client { was_denied_plan: self.scope.as_deref().is_some_and(lacks_plan), ..client },
            access_token: self.access_token,
            refresh_token,
            renew_at_seconds: expires_at_seconds.saturating_sub(RENEWAL_MARGIN_SECONDS).max(earliest_seconds),
            expires_at_seconds,
        }
    }
}

impl Refusal {
    fn lasting(message: String) -> Self {
        Self { message, code: None, may_pass: false }
    }

    /// Whether the code or the token that was sent can never work again.
    pub(super) fn ends_grant(&self) -> bool {
        !self.may_pass && self.code.as_deref().is_some_and(|code| DEAD_GRANT_CODES.contains(&code))
    }

    /// OAuth's error is a string beside a description, and OpenAI's is an object.
    fn read(status: u16, body: &[u8], form: &[(&str, &str)]) -> Self {
        let document: Value = serde_json::from_slice(body).unwrap_or_default();
        let text = |places: [&str; 2]| places.iter().find_map(|at| document.pointer(at)?.as_str());
        let code = text(["/error", "/error/code"]);
        let said: Vec<_> = code.into_iter().chain(text(["/error_description", "/error/message"])).collect();
        let message = [&[format!("the sign-in server answered HTTP {status}").as_str()], &said[..]].concat().join(": ");
        let sent = Secrets::default();
        for (_, value) in form.iter().filter(|(name, _)| SECRET_FIELDS.contains(name)) {
            sent.add(value);
        }
        Self {
            message: sent.one_line(&message, MAX_MESSAGE_COLUMNS),
            code: code.map(Into::into),
            may_pass: status == 429 || status >= 500,
        }
    }
}

fn secure(address: &str) -> Result<Url, Refusal> {
    match Url::parse(address) {
        Ok(url) if url.scheme() == "https" || (url.scheme() == "http" && is_this_machine(&url)) => Ok(url),
        _ => Err(Refusal::lasting("the sign-in server's address is neither https nor on this machine".into())),
    }
}

fn ask_for<T: DeserializeOwned>(address: &str, form: &[(&str, &str)]) -> Result<T, Refusal> {
    // The parser's own message may quote a token.
    serde_json::from_slice(&ask(address, form)?)
        .map_err(|_| Refusal::lasting("the sign-in server's answer is not what OAuth describes".into()))
}

/// A POST of `form`, or a GET if it is empty.
fn ask(address: &str, form: &[(&str, &str)]) -> Result<Vec<u8>, Refusal> {
    let url = secure(address)?;
    let origin = url.origin().ascii_serialization();
    let exchanged = async { exchange(url, form).await.map_err(root_cause) };
    match Network::default().within(TIMEOUT, &Cancel::default(), exchanged) {
        Ok((200..=299, body)) => Ok(body),
        Ok((status, body)) => Err(Refusal::read(status, &body, form)),
        Err(why) => Err(Refusal { message: format!("no answer from {origin}: {why}"), code: None, may_pass: true }),
    }
}

async fn exchange(url: Url, form: &[(&str, &str)]) -> reqwest::Result<(u16, Vec<u8>)> {
    let mut builder = network::client_builder(url.scheme() == "https");
    if is_this_machine(&url) {
        builder = builder.no_proxy();
    }
    let client = builder.user_agent(concat!("jar/", env!("CARGO_PKG_VERSION"))).build()?;
    let request = if form.is_empty() {
        client.request(Method::GET, url)
    } else {
        // A form is written as a query is.
        let mut encoded = url.clone();
        encoded.query_pairs_mut().clear().extend_pairs(form);
        let request = client.request(Method::POST, url).body(encoded.query().unwrap_or_default().to_owned());
        request.header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
    };
    let mut response = request.header(header::ACCEPT, "application/json").send().await?;
    let mut body = Vec::new();
    while body.len() < MAX_SIGN_IN_BYTES
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    Ok((response.status().as_u16(), body))
}
