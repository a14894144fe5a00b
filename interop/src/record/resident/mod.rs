//! A process that keeps one recorded session and its project's files in memory, so that a hook need not scan.
//!
//! It only drafts. The hook keeps its turn, and appends the draft itself. So the resident may die or stall at any
//! moment: the hook then works alone, and nothing is lost or recorded twice.

mod door;
mod server;
mod wire;

use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::process::{Command, Stdio};

use door::Door;
use jar_journal::{SessionId, Store};
use jar_runtime::live::Recorder;
use jar_runtime::platform::config::Home;
pub use server::serve;
use wire::{Draft, Request};

use super::ledger::LedgerFile;
use super::{HOOK_ARGUMENT, Result, note_move};
use crate::Agent;

/// After `hook AGENT`. The arguments of [`serve`] follow.
pub const ARGUMENT: &str = "--resident";
/// With fewer, a scan costs a hook little.
const MIN_FILES: u64 = 500;

/// After a hook has worked alone.
pub(super) fn is_wanted(recorder: &Recorder) -> bool {
    recorder.place().config.settings.snapshots.resident && recorder.file_count() >= MIN_FILES
}

/// Replaces the session's resident. Its socket is made here, so the next hook can knock before it is up.
pub fn start(home: &Home, agent: Agent, id: SessionId) -> io::Result<()> {
    let (listener, inode) = Door::of(&Store::open(home.store_dir()), id).open()?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args([HOOK_ARGUMENT, agent.name(), ARGUMENT, id.as_str(), &inode.to_string()]);
    command.stdin(OwnedFd::from(listener)).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(drop)
}

pub(super) fn dismiss(store: &Store, id: SessionId) {
    Door::of(store, id).close();
}

/// Journals a payload from the resident's draft. False, with nothing changed, if the hook must work alone.
pub(super) fn record(store: &Store, id: SessionId, payload: &[u8]) -> Result<bool> {
    let door = Door::of(store, id);
    if door.inode().is_none() {
        return Ok(false);
    }
    let (mut file, ledger) = LedgerFile::take_turn(store, id)?;
    // The objects of the draft's snapshots must stay until its events name them.
    let _pin = store.lock_shared().map_err(jar_session::Error::from)?;
    let request = Request { ledger, payload };
    if let Some(Draft { ledger, project, addition }) = ask(&door, &request)
        && append(store, id, addition).map_err(jar_session::Error::from)?
    {
        note_move(store, id, project, request.ledger.worktree, &ledger)?;
        return file.save(&ledger).map(|()| true);
    }
    file.save(&request.ledger).map(|()| false)
}

fn ask(door: &Door, request: &Request<'_>) -> Option<Draft> {
    let exchange = || {
        let request = wire::encode(request)?;
        door.leave_ticket(&request)?;
        wire::exchange(&door.knock()?, &request)
    };
    match exchange() {
        Ok(answer) => rmp_serde::from_slice(&answer).ok(),
        // It has no answer to this one, or has just died.
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => None,
        // No later hook shall wait for it.
        Err(_) => {
            door.remove();
            None
        }
    }
}

/// False if the log has grown since the draft was made, as by a note.
fn append(store: &Store, id: SessionId, addition: wire::Addition) -> jar_journal::Result<bool> {
    if addition.records.is_empty() {
        return Ok(true);
    }
    let mut writer = store.resume(id)?;
    if writer.head() != addition.after {
        return Ok(false);
    }
    let bodies: Vec<_> = addition.bodies.into_iter().map(|(hash, body)| (hash, body.into_vec().into())).collect();
    writer.append(&addition.records, &bodies)?;
    writer.close().map(|()| true)
}
