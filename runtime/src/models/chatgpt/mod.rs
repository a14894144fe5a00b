//! Sign in with ChatGPT, by OpenAI's flow for open-source programs: a plan pays in place of an API key.

mod identity;
mod listing;
mod login;
mod renewal;
mod saved;
mod server;

use jar_events::sign_in::Saved;
use jar_session::{Error, Result};
pub use login::{Account, Attempt, Progress};
use ring::rand::{SecureRandom, SystemRandom};
use saved::Vault;
use server::Server;

use super::now_seconds;
use crate::platform::config::Home;

/// The sign-in of this user on this machine, which all their processes share.
#[derive(Clone)]
pub struct SignIn {
    vault: Vault,
}

/// What the file says. Only a request shows that the server has revoked a token.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Status {
    SignedOut,
    /// The user signed in, and withheld the use of their plan.
    WithoutPlan {
        account: String,
    },
    SignedIn {
        account: String,
    },
}

pub enum Logout {
    WasSignedOut,
    Revoked,
    /// The tokens are gone from this machine, and may still be valid.
    Unconfirmed {
        why: String,
    },
}

impl SignIn {
    pub fn of(home: &Home) -> Self {
        Self { vault: Vault::at(home.token_file()) }
    }

    pub fn status(&self) -> Result<Status> {
        let Some(grant) = self.vault.read()?.grant else { return Ok(Status::SignedOut) };
        let account = grant.client.account();
        Ok(if grant.client.was_denied_plan { Status::WithoutPlan { account } } else { Status::SignedIn { account } })
    }

    /// Whose plan can be used.
    pub(crate) fn account(&self) -> Option<String> {
        if let Ok(Status::SignedIn { account }) = self.status() { Some(account) } else { None }
    }

    /// The registration stays, so that signing in again adds no second jar to the user's account.
    pub fn log_out(&self) -> Result<Logout> {
        if matches!(self.status(), Ok(Status::SignedOut)) {
            return Ok(Logout::WasSignedOut);
        }
        let lock = self.vault.lock()?;
        let (mut saved, damage) = match self.vault.read() {
            Ok(saved) => (saved, None),
            Err(error) => (Saved::default(), Some(error.to_string())),
        };
        let outcome = match saved.grant.take().map(|grant| Server::revoke(&grant)) {
            Some(Ok(())) => Logout::Revoked,
            Some(Err(refusal)) => Logout::Unconfirmed { why: refusal.to_string() },
            None => damage.map_or(Logout::WasSignedOut, |why| Logout::Unconfirmed { why }),
        };
        lock.write(&saved)?;
        Ok(outcome)
    }
}

fn try_again(cause: impl Into<String>) -> Error {
    Error::failed(cause, "run `jar login` again")
}

fn random<const BYTES: usize>() -> Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    SystemRandom::new().fill(&mut bytes).map_err(|_| try_again("the system gives no random numbers"))?;
    Ok(bytes)
}
