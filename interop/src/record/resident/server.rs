//! The resident's own side. It holds no lock between two hooks.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jar_journal::{SessionId, Store};
use jar_runtime::live::{Addition, Standby};
use jar_runtime::platform::config::Home;
use jar_runtime::platform::resident::{accept, detach, release_memory};
use serde::Deserialize;

use super::door::{Door, circumstances};
use super::wire::{self, Draft, Request};
use crate::Agent;
use crate::record::payload::{self, Payload};
use crate::record::writer::HookWriter;
use crate::record::{RECEIPTS_VARIABLE, Result, place, take_in};

/// How often it looks whether it is still of use.
const TICK: Duration = Duration::from_secs(1);
/// A draft that takes this long has scanned the project, and freed much.
const LONG_DRAFT: Duration = Duration::from_millis(100);
const MAX_IDLE: Duration = Duration::from_secs(15 * 60);

struct Resident {
    home: Home,
    store: Store,
    agent: Agent,
    id: SessionId,
    /// From the first hook that needs it.
    standby: Option<Standby>,
    /// It ends once one of them is gone: the session's directory, and the receipts of a `jar record`.
    needed_paths: Vec<PathBuf>,
}

/// `arguments` are those that [`super::start`] gave.
pub fn serve(home: Home, agent: Agent, arguments: &[OsString]) -> io::Result<()> {
    let listener = detach()?;
    let argument = |at: usize| arguments.get(at).and_then(|text| text.to_str()).unwrap_or_default();
    let (Ok(id), Ok(inode)) = (argument(0).parse::<SessionId>(), argument(1).parse::<u64>()) else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    let store = Store::open(home.store_dir());
    let (door, circumstances) = (Door::of(&store, id), circumstances()?);
    door.make_room();
    let mut needed_paths = vec![store.header(id).map_err(io::Error::other)?.cwd];
    // A project that had moved before is known by its hooks alone.
    needed_paths.retain(|cwd| cwd.is_dir());
    needed_paths.extend([store.log_path(id)].into_iter().chain(std::env::var_os(RECEIPTS_VARIABLE).map(Into::into)));
    let (mut resident, mut used) = (Resident { home, store, agent, id, standby: None, needed_paths }, Instant::now());
    while door.inode() == Some(inode) {
        match accept(&listener, TICK)? {
            Some(stream) => {
                let began = Instant::now();
                _ = wire::answer(&stream, |request| {
                    if !door.admits(circumstances, request) {
                        return None;
                    }
                    used = Instant::now();
                    // The hook meets the same error, and reports it.
                    resident.draft(rmp_serde::from_slice(request).ok()?).ok()?
                });
                if began.elapsed() > LONG_DRAFT {
                    release_memory();
                }
            }
            None if used.elapsed() < MAX_IDLE && resident.can_stay() => {}
            None if door.inode() == Some(inode) => door.remove(),
            None => {}
        }
    }
    Ok(())
}

impl Resident {
    fn can_stay(&mut self) -> bool {
        let has_its_paths = self.needed_paths.iter().map(PathBuf::as_path).all(Path::exists);
        has_its_paths && self.standby.as_mut().is_none_or(|standby| standby.tidy().is_ok())
    }

    fn draft(&mut self, Request { mut ledger, payload }: Request<'_>) -> Result<Option<Draft>> {
        let (agent, payload) = (self.agent, Payload::deserialize(&payload::read(self.agent, payload)?)?);
        let Some(step) = payload.step() else { return Ok(None) };
        // Afresh, since a key may have been added to the settings.
        let place = place(&self.home, &self.store, self.id, &payload.cwd)?;
        if !place.config.settings.snapshots.resident {
            Door::of(&self.store, self.id).remove();
            return Ok(None);
        }
        let (project, mut addition) = (place.project.key(), Addition::default());
        if let Some(step) = take_in(agent, &payload, step, &place, &mut ledger)? {
            // After an error, it starts over.
            let mut standby = self.standby.take().map_or_else(|| Standby::open(&self.store, self.id), Ok)?;
            addition = standby.draft(place, |out| HookWriter { agent, out, ledger: &mut ledger }.write(step))?;
            self.standby = Some(standby);
        }
        Ok(Some(Draft { ledger, project, addition: addition.into() }))
    }
}
