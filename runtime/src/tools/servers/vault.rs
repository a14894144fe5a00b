//! The sign-ins to MCP servers, in one file for its owner alone. Nothing here has `Debug`, because it holds tokens.

use std::collections::BTreeMap;
use std::fs::TryLockError;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::pin::Pin;
use std::time::Duration;

use jar_reducers::limits::MAX_SIGN_IN_BYTES;
use rmcp::transport::auth::{AuthError, CredentialRefreshGuard, CredentialStore, StoredCredentials};

use crate::platform::{Readers, create_private, read_regular, replace_whole};

const LOCK_POLL: Duration = Duration::from_millis(25);

pub(super) type Saved = jar_events::sign_in::ServerSignIn<StoredCredentials>;

/// One server's place in the file. It goes by the URL, so another server of the same name gets no token.
#[derive(Clone)]
pub(super) struct Vault {
    path: PathBuf,
    key: String,
    /// Saved with the tokens, since renewing them needs it.
    pub client_secret: Option<String>,
}

impl Vault {
    pub(super) fn new(path: PathBuf, url: &str) -> Self {
        Self { path, key: blake3::hash(url.as_bytes()).to_string(), client_secret: None }
    }

    fn read_all(&self) -> io::Result<BTreeMap<String, Saved>> {
        match read_regular(&self.path, MAX_SIGN_IN_BYTES as u64) {
            // The parser's own message may quote a token.
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(|error| {
                io::Error::new(ErrorKind::InvalidData, format!("it is damaged at line {}", error.line()))
            }),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(BTreeMap::new()),
            Err(error) => Err(error),
        }
    }

    pub(super) fn read(&self) -> Result<Option<Saved>, AuthError> {
        Ok(self.read_all().map_err(|error| self.failure(&error))?.remove(&self.key))
    }

    /// It also mends a damaged file, by starting afresh.
    pub(super) fn write(&self, saved: Option<Saved>) -> Result<(), AuthError> {
        self.replace(saved).map_err(|error| self.failure(&error))
    }

    fn replace(&self, saved: Option<Saved>) -> io::Result<()> {
        let lock = create_private(&self.path.with_file_name("lock"))?;
        lock.lock()?;
        let mut all = match self.read_all() {
            Err(error) if matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::FileTooLarge) => BTreeMap::new(),
            read => read?,
        };
        all.remove(&self.key);
        all.extend(saved.map(|saved| (self.key.clone(), saved)));
        let bytes = serde_json::to_vec_pretty(&all)?;
        if bytes.len() > MAX_SIGN_IN_BYTES {
            return Err(ErrorKind::FileTooLarge.into());
        }
        replace_whole(&self.path, &bytes, Readers::Owner)
    }

    /// A refresh token may be good for one use only, so renewals take turns. Blocking would stop every socket.
    pub(super) async fn turn(&self) -> Result<CredentialRefreshGuard, AuthError> {
        let path = self.path.with_file_name(format!("renewal-{:.16}", self.key));
        let lock = create_private(&path).map_err(|error| self.failure(&error))?;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(CredentialRefreshGuard::new(lock)),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
                Err(TryLockError::Error(error)) => return Err(self.failure(&error)),
            }
        }
    }

    fn failure(&self, error: &io::Error) -> AuthError {
        AuthError::CredentialStoreError(format!("{}: {error}", self.path.display()))
    }
}

type Pending<'a, T> = Pin<Box<dyn Future<Output = Result<T, AuthError>> + Send + 'a>>;

// The signatures are those that `async_trait` gives the trait.
impl CredentialStore for Vault {
    fn load<'a: 'b, 'b>(&'a self) -> Pending<'b, Option<StoredCredentials>>
    where
        Self: 'b,
    {
        Box::pin(async { Ok(self.read()?.map(|saved| saved.credentials)) })
    }

    fn save<'a: 'b, 'b>(&'a self, credentials: StoredCredentials) -> Pending<'b, ()>
    where
        Self: 'b,
    {
        Box::pin(async { self.write(Some(Saved { credentials, client_secret: self.client_secret.clone() })) })
    }

    fn clear<'a: 'b, 'b>(&'a self) -> Pending<'b, ()>
    where
        Self: 'b,
    {
        Box::pin(async { self.write(None) })
    }

    fn acquire_refresh_guard<'a: 'b, 'b>(&'a self) -> Pending<'b, Option<CredentialRefreshGuard>>
    where
        Self: 'b,
    {
        Box::pin(async { self.turn().await.map(Some) })
    }
}
