//! What a connection needs of OAuth: a client that sends and renews the token, and words for a refusal.

use std::time::Duration;

use jar_events::settings::McpServerSettings;
use reqwest::{Client, Url};
use rmcp::transport::auth::{AuthClient, AuthError, AuthorizationManager, AuthorizationMetadata, OAuthClientConfig};

use super::vault::Vault;
use crate::models::providers::is_this_machine;
use crate::platform::{Programs, network};

pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) fn command(name: &str) -> String {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    let name = if is_plain { name.to_owned() } else { jar_session::text::shell_quoted(name) };
    format!("`jar mcp login {name}`")
}

/// It stands in for a sign-in.
pub(super) fn has_own_authorization(settings: &McpServerSettings) -> bool {
    settings.headers.keys().any(|header| header.eq_ignore_ascii_case("authorization"))
}

/// Why the server has answered with a challenge.
pub(crate) fn refusal(name: &str, settings: &McpServerSettings) -> String {
    if has_own_authorization(settings) {
        return "it refuses its Authorization header: correct that, or remove it to sign in with OAuth".into();
    }
    format!("it wants a sign-in with OAuth: run {}", command(name))
}

/// `client` with the user's sign-in, if there is one for this server.
pub(crate) async fn signed_in(
    client: &Client,
    name: &str,
    settings: &McpServerSettings,
    programs: &Programs,
) -> Result<Option<AuthClient<Client>>, String> {
    let Some(url) = settings.url.as_deref() else { return Ok(None) };
    if has_own_authorization(settings) {
        return Ok(None);
    }
    let mut vault = Vault::new(programs.mcp_token_file.clone(), url);
    // A server that needs no sign-in should not fail over a damaged file. Signing in mends it.
    let Ok(Some(saved)) = vault.read() else { return Ok(None) };
    let unusable = |error: AuthError| {
        let why = programs.secrets.one_line(&error.to_string().replace(url, "its URL"), usize::MAX);
        format!("its sign-in cannot be used ({why}); if the server is up, sign in to {name} again")
    };
    let (mut manager, _) = discover(url).await.map_err(unusable)?;
    let mut registered = OAuthClientConfig::new(saved.credentials.client_id, url);
    registered.client_secret.clone_from(&saved.client_secret);
    manager.configure_client(registered).map_err(unusable)?;
    vault.client_secret = saved.client_secret;
    manager.set_credential_store(vault);
    Ok(Some(AuthClient::new(client.clone(), manager)))
}

/// Finds out who gives the tokens for the server at `url`.
pub(super) async fn discover(url: &str) -> Result<(AuthorizationManager, AuthorizationMetadata), AuthError> {
    // This also installs the cryptography that rmcp's own client needs.
    let direct = network::client_builder(true).no_proxy().timeout(REQUEST_TIMEOUT);
    // A company's server has a private address, and so may the one that gives its tokens.
    let mut manager = AuthorizationManager::new_allowing_private_addresses(url).await?;
    if url.parse().is_ok_and(|url| is_this_machine(&url)) {
        manager.with_client(direct.build()?)?;
    }
    let metadata = manager.resolve_metadata().await?.metadata;
    if ![url, &metadata.authorization_endpoint, &metadata.token_endpoint].into_iter().all(is_private_channel) {
        return Err(AuthError::MetadataError("a sign-in needs HTTPS, unless it stays on this machine".into()));
    }
    manager.set_metadata(metadata.clone());
    Ok((manager, metadata))
}

pub(super) fn is_private_channel(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| url.scheme() == "https" || (url.scheme() == "http" && is_this_machine(&url)))
}
