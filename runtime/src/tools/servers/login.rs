//! Signing in to an MCP server, and out. The sign-in before stays until a new one has succeeded.

use std::io::Read;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use jar_events::settings::McpServerSettings;
use jar_session::{Error, Result, Secrets};
use reqwest::Url;
use reqwest::header::CONTENT_TYPE;
use rmcp::transport::auth::{AuthError, AuthorizationManager, OAuthClientConfig};

use super::oauth::{self, REQUEST_TIMEOUT};
use super::vault::{Saved, Vault};
use crate::Cancel;
use crate::models::chatgpt::{Logout, Progress};
use crate::models::providers::is_this_machine;
use crate::models::setup::Setup;
use crate::platform::callback::{Arrival, Callback, Port, parameter};
use crate::platform::config::Home;
use crate::platform::config::servers::OAuthClient;
use crate::platform::network::{self, Network};

/// Claude Code's name for it.
const CLIENT_SECRET_VARIABLE: &str = "MCP_CLIENT_SECRET";
const PATIENCE_MINUTES: u64 = 15;
const STEP_TIMEOUT: Duration = Duration::from_secs(90);
const MAX_ERROR_COLUMNS: usize = 400;

/// A server that can be signed in to.
struct Remote<'a> {
    home: &'a Home,
    secrets: &'a Secrets,
    network: Network,
    name: &'a str,
    url: &'a str,
    settings: &'a McpServerSettings,
}

impl<'a> Remote<'a> {
    fn named(Setup { home, config, secrets, .. }: Setup<'a>, name: &'a str) -> Result<Self> {
        let Some(settings) = config.servers.in_use.get(name) else {
            return Err(Error::usage(format!("no MCP server `{name}` is in use"), "`jar mcp list` shows them"));
        };
        let Some(url) = &settings.url else {
            let cause = format!("`{name}` is a program that jar starts, and has no sign-in");
            return Err(Error::usage(cause, "give it its key in a variable of its `env`"));
        };
        Ok(Self { home, secrets, network: Network::default(), name, url, settings })
    }

    fn vault(&self) -> Vault {
        Vault::new(self.home.mcp_token_file(), self.url)
    }

    fn ask<T>(&self, work: impl Future<Output = Result<T, AuthError>>) -> Result<T, String> {
        let work = async { work.await.map_err(|error| error.to_string()) };
        let outcome = self.network.within(STEP_TIMEOUT, &Cancel::default(), work);
        outcome.map_err(|why| self.secrets.one_line(&why.replace(self.url, "its URL"), MAX_ERROR_COLUMNS))
    }

    fn try_again(&self, why: &str) -> Error {
        let cause = format!("cannot sign in to `{}`: {why}", self.name);
        Error::failed(cause, format!("run {} again", oauth::command(self.name)))
    }
}

pub struct Attempt<'a> {
    remote: Remote<'a>,
    manager: AuthorizationManager,
    url: Url,
    callback: Callback,
    arrivals: Receiver<Arrival>,
    deadline: Instant,
}

impl<'a> Attempt<'a> {
    /// The answer may come to the loopback port, or as a line of `pasted`.
    pub fn begin(
        setup: Setup<'a>,
        name: &'a str,
        client: &OAuthClient,
        pasted: impl Read + Send + 'static,
    ) -> Result<Self> {
        let remote = Remote::named(setup, name)?;
        if oauth::has_own_authorization(remote.settings) {
            return Err(Error::usage(
                format!("`{name}` has an Authorization header"),
                "remove that, to sign in instead",
            ));
        }
        // A client that was registered by hand for Claude Code has this name in its address.
        let loopback = if client.client_id.is_some() { "localhost" } else { "127.0.0.1" };
        let port = Port::bind(loopback, client.callback_port.unwrap_or(0), "/callback").map_err(|error| {
            Error::failed(format!("cannot listen for the browser: {error}"), "choose another port with --port")
        })?;
        let (mut manager, _) = remote.ask(oauth::discover(remote.url)).map_err(|why| remote.try_again(&why))?;
        let scopes = match &client.scopes {
            Some(scopes) => scopes.split_whitespace().map(String::from).collect(),
            None => manager.select_scopes(None, &[]),
        };
        let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
        let mut vault = remote.vault();
        vault.client_secret =
            remote.ask(register(&mut manager, client, port.address.as_str(), &scopes)).map_err(|why| {
                let hint =
                    "if the server has OAuth, register a client with it by hand, and give --client-id and --port";
                Error::failed(format!("cannot register jar with `{name}`: {why}"), hint)
            })?;
        manager.set_credential_store(vault);
        let url = remote.ask(async { Ok(Url::parse(&manager.get_authorization_url(&scopes).await?)?) });
        let url = url.map_err(|why| remote.try_again(&why))?;
        let state = parameter(&url, "state").ok_or_else(|| remote.try_again("its address has no state"))?;
        let (sender, arrivals) = mpsc::channel();
        let unheard = |error: std::io::Error| remote.try_again(&error.to_string());
        let callback = Callback::listen(port, state, sender).map_err(unheard)?;
        callback.read_pasted(pasted).map_err(unheard)?;
        let deadline = Instant::now() + Duration::from_secs(PATIENCE_MINUTES * 60);
        Ok(Self { remote, manager, url, callback, arrivals, deadline })
    }

    /// Where the user signs in. It holds no token.
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    pub fn callback_url(&self) -> &str {
        self.callback.address.as_str()
    }

    pub fn wait(&self) -> Result<Progress> {
        let outcome = match self.arrivals.recv_timeout(self.deadline.saturating_duration_since(Instant::now())) {
            Ok(Arrival::Answer(answer)) => self.remote.ask(self.redeem(&answer)).map(|()| Progress::Done),
            Ok(Arrival::Mistake(why)) => Ok(Progress::Mistake(why)),
            Err(_) => Err(format!("nobody signed in within {PATIENCE_MINUTES} minutes")),
        };
        outcome.map_err(|why| self.remote.try_again(&why))
    }

    async fn redeem(&self, answer: &Url) -> Result<(), AuthError> {
        let Some(code) = parameter(answer, "code") else {
            let said: Vec<_> =
                ["error", "error_description"].iter().filter_map(|name| parameter(answer, name)).collect();
            let said = if said.is_empty() { "the answer has no code".into() } else { said.join(": ") };
            return Err(AuthError::AuthorizationFailed(said));
        };
        let issuer = parameter(answer, "iss");
        let _turn = self.remote.vault().turn().await?;
        self.manager.exchange_code_for_token_with_issuer(&code, &self.callback.state, issuer.as_deref()).await.map(drop)
    }
}

/// Gives the client's secret, if it has one.
async fn register(
    manager: &mut AuthorizationManager,
    client: &OAuthClient,
    callback_url: &str,
    scopes: &[&str],
) -> Result<Option<String>, AuthError> {
    let Some(id) = &client.client_id else {
        return Ok(manager.register_client("jar", callback_url, scopes).await?.client_secret);
    };
    let secret = std::env::var(CLIENT_SECRET_VARIABLE).ok().filter(|secret| !secret.is_empty());
    let mut registered = OAuthClientConfig::new(id, callback_url);
    registered.client_secret.clone_from(&secret);
    manager.configure_client(registered)?;
    Ok(secret)
}

/// Erases the tokens, and then asks for them to be revoked.
pub fn log_out(setup: Setup<'_>, name: &str) -> Result<Logout> {
    let remote = Remote::named(setup, name)?;
    let vault = remote.vault();
    if matches!(vault.read(), Ok(None)) {
        return Ok(Logout::WasSignedOut);
    }
    let erased = remote.ask(async {
        // A renewal that is under way would put them back.
        let _turn = vault.turn().await?;
        let saved = vault.read();
        vault.write(None).map(|()| saved)
    });
    let revoked = match erased.map_err(|why| Error::failed(why, "free space, or check its permissions"))? {
        Ok(None) => return Ok(Logout::WasSignedOut),
        Ok(Some(saved)) => remote.ask(revoke(remote.url, &saved)),
        Err(damage) => Err(damage.to_string()),
    };
    Ok(revoked.map_or_else(|why| Logout::Unconfirmed { why }, |()| Logout::Revoked))
}

async fn revoke(url: &str, Saved { credentials, client_secret }: &Saved) -> Result<(), AuthError> {
    let (_, metadata) = oauth::discover(url).await?;
    let is_same_issuer = credentials.issuer.as_ref() == metadata.issuer.as_ref().or(Some(&metadata.token_endpoint));
    let endpoint = metadata.additional_fields.get("revocation_endpoint").and_then(|endpoint| endpoint.as_str());
    let endpoint = match endpoint {
        Some(endpoint) if is_same_issuer && oauth::is_private_channel(endpoint) => Url::parse(endpoint)?,
        _ => return Err(AuthError::MetadataError("the server has no place to revoke them".into())),
    };
    let builder = network::client_builder(endpoint.scheme() == "https").timeout(REQUEST_TIMEOUT);
    let client = if is_this_machine(&endpoint) { builder.no_proxy() } else { builder }.build()?;
    let tokens = serde_json::json!(credentials.token_response);
    for kind in ["refresh_token", "access_token"] {
        let Some(token) = tokens[kind].as_str() else { continue };
        let mut pairs = vec![("token", token), ("token_type_hint", kind), ("client_id", &credentials.client_id)];
        pairs.extend(client_secret.as_deref().map(|secret| ("client_secret", secret)));
        let mut encoded = endpoint.clone();
        encoded.query_pairs_mut().clear().extend_pairs(pairs);
        let request = client.post(endpoint.clone()).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        request.body(encoded.query().unwrap_or_default().to_owned()).send().await?.error_for_status()?;
    }
    Ok(())
}
