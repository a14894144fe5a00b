//! Where a session's resident is found, and whom it serves.
//!
//! Its socket lies in the store, which is its owner's alone. A sandbox may allow connecting and forbid writing, so
//! each request also needs a ticket in a file beside it.

use std::cmp::Reverse;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;

use jar_hash::Hash;
use jar_journal::{SessionId, Store, create_private_dir};
use jar_reducers::limits::MAX_RESIDENTS;
use jar_runtime::platform::resident::{connect, listen, standpoint};

const TICKET_EXTENSION: &str = "ticket";
const OWNER_ONLY: u32 = 0o600;
/// They differ from hook to hook, and nothing that is recorded depends on them.
const PASSING_VARIABLES: [&str; 6] = ["_", "OLDPWD", "PWD", "SHLVL", "TRACEPARENT", "TRACESTATE"];

pub(super) struct Door {
    socket: PathBuf,
}

impl Door {
    pub(super) fn of(store: &Store, id: SessionId) -> Self {
        Self { socket: store.cache_dir().join("resident").join(id.as_str()) }
    }

    /// Tells one resident's socket from its successor's.
    pub(super) fn inode(&self) -> Option<u64> {
        Some(self.socket.symlink_metadata().ok()?.ino())
    }

    /// A new socket in place of the old, with its inode.
    pub(super) fn open(&self) -> io::Result<(UnixListener, u64)> {
        create_private_dir(self.socket.parent().unwrap_or(&self.socket))?;
        self.leave_ticket(&[])?;
        let new = self.socket.with_extension(std::process::id().to_string());
        _ = fs::remove_file(&new);
        let listener = listen(&new)?;
        fs::set_permissions(&new, Permissions::from_mode(OWNER_ONLY))?;
        let inode = new.metadata()?.ino();
        fs::rename(&new, &self.socket)?;
        Ok((listener, inode))
    }

    pub(super) fn knock(&self) -> io::Result<UnixStream> {
        connect(&self.socket)
    }

    /// Its resident ends when it next looks.
    pub(super) fn remove(&self) {
        _ = fs::remove_file(&self.socket);
        _ = fs::remove_file(self.ticket_file());
    }

    /// Its resident ends at once: the end of this connection makes it look.
    pub(super) fn close(&self) {
        let _connection = self.knock();
        self.remove();
    }

    /// Removes the doors of the store that were used longest ago, also those that killed residents have left.
    pub(super) fn make_room(&self) {
        let entries = self.socket.parent().and_then(|directory| directory.read_dir().ok());
        let mut tickets: Vec<_> = entries.into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        tickets.retain(|path| path.extension().is_some_and(|extension| extension == TICKET_EXTENSION));
        tickets.sort_by_cached_key(|path| Reverse(path.metadata().and_then(|file| file.modified()).ok()));
        for ticket in tickets.iter().skip(MAX_RESIDENTS) {
            Self { socket: ticket.with_extension("") }.remove();
        }
    }

    pub(super) fn leave_ticket(&self, request: &[u8]) -> io::Result<()> {
        let mut options = File::options();
        options.write(true).create(true).truncate(false).mode(OWNER_ONLY);
        options.open(self.ticket_file())?.write_all(&ticket(circumstances()?, request).0)
    }

    /// Whether a hook in these `circumstances` has left a ticket for `request`.
    pub(super) fn admits(&self, circumstances: Hash, request: &[u8]) -> bool {
        let mut left = Hash([0; 32]);
        let read = File::open(self.ticket_file()).and_then(|mut file| file.read_exact(&mut left.0));
        read.is_ok() && left == ticket(circumstances, request)
    }

    fn ticket_file(&self) -> PathBuf {
        self.socket.with_extension(TICKET_EXTENSION)
    }
}

/// A resident stands in only for a hook that would find what it finds: the same jar, mounts, keys and settings of git.
pub(super) fn circumstances() -> io::Result<Hash> {
    let mut variables: Vec<_> = std::env::vars_os().collect();
    variables.retain(|(name, _)| !PASSING_VARIABLES.iter().any(|passing| name == passing));
    variables.sort_unstable();
    let mut bytes = standpoint()?.into_bytes();
    for (name, value) in variables {
        bytes.extend([b"\0", name.as_bytes(), b"=", value.as_bytes()].concat());
    }
    Ok(Hash::of(&bytes))
}

fn ticket(circumstances: Hash, request: &[u8]) -> Hash {
    Hash::of(&[circumstances.0, Hash::of(request).0].concat())
}
