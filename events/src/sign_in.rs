//! What sign-ins keep on disk. No event holds it, and nothing here has `Debug`, because it holds tokens.

use serde::{Deserialize, Serialize};

/// The sign-in to one MCP server. The library that speaks the protocol defines its credentials.
#[derive(Serialize, Deserialize)]
pub struct ServerSignIn<Credentials> {
    pub credentials: Credentials,
    /// `Secrets` knows a token by the end of its name.
    #[serde(rename = "client_secret_token")]
    pub client_secret: Option<String>,
}

/// The sign-in to ChatGPT.
#[derive(Default, Serialize, Deserialize)]
pub struct Saved {
    /// The latest stands last.
    pub clients: Vec<Client>,
    pub grant: Option<Grant>,
}

/// jar's registration with one account and workspace.
#[derive(Clone, Serialize, Deserialize)]
pub struct Client {
    /// Its tokens go back to this server only, whatever the settings say later.
    pub issuer: String,
    pub id: String,
    /// `None` until a sign-in has been completed with it.
    pub subject: Option<String>,
    pub email: Option<String>,
    /// The user signed in, and withheld the use of their plan.
    pub was_denied_plan: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Grant {
    pub client: Client,
    // `Secrets` knows these two by the end of their names.
    pub access_token: String,
    pub refresh_token: String,
    pub renew_at_seconds: i64,
    pub expires_at_seconds: i64,
}

impl Saved {
    pub fn keep(&mut self, client: Client) {
        self.clients.retain(|known| (&known.issuer, &known.id) != (&client.issuer, &client.id));
        self.clients.push(client);
    }
}

impl Client {
    pub fn account(&self) -> String {
        self.email.clone().unwrap_or_else(|| "an account with no email address".into())
    }
}
