//! A SQLite database and its log are one thing. Either, put back beside the other's later state, damages it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::Path;

use jar_hash::Hash;
use jar_journal::Objects;
use jar_session::Result;
use jar_workspace::restore::{Action, Plan, Reason};
use jar_workspace::{RelPath, lookup};

use crate::platform::open_regular;

const LOG_ENDINGS: [&str; 2] = ["-wal", "-journal"];
/// An index of the log.
const INDEX_ENDING: &str = "-shm";
/// How a SQLite database begins.
pub const DATABASE_MAGIC: &str = "SQLite format 3\0";
const LOG_MAGICS: [&[u8]; 2] = [b"\x37\x7f\x06", b"\xd9\xd5\x05\xf9"];
/// Every page size is a multiple of it, which spares a look beside most files.
const PAGE_UNIT_BYTES: u64 = 512;

pub(super) struct Databases<'a> {
    pub root: &'a Path,
    pub objects: &'a dyn Objects,
    /// The files before the first change, and as they are.
    pub then: Option<Hash>,
    pub now: Hash,
    /// For each log, the files as they were when it had the content that it gets back.
    pub before_logs: &'a BTreeMap<RelPath, Hash>,
}

pub(super) fn is_log(path: &RelPath) -> bool {
    database_of(path).is_some()
}

fn database_of(log: &RelPath) -> Option<RelPath> {
    let name = LOG_ENDINGS.iter().find_map(|ending| log.as_bytes().strip_suffix(ending.as_bytes()))?;
    RelPath::from_bytes(name).ok()
}

fn beside(database: &RelPath, ending: &str) -> Option<RelPath> {
    RelPath::from_bytes(&[database.as_bytes(), ending.as_bytes()].concat()).ok()
}

impl Databases<'_> {
    /// The files that `plan` must leave, beside those `left` already, because only a part of their database would go back.
    pub(super) fn torn_by(&self, plan: &Plan, left: &BTreeMap<RelPath, Reason>) -> Result<BTreeMap<RelPath, Reason>> {
        let actions = Vec::from_iter(plan.actions.iter().filter(|action| !left.contains_key(&action.path)));
        let planned: BTreeSet<_> = actions.iter().map(|action| &action.path).collect();
        let mut staying = BTreeMap::new();
        for action in actions {
            let Some((database, fixed)) = self.tear(action, &planned)? else { continue };
            let others = LOG_ENDINGS.into_iter().chain([INDEX_ENDING]).filter_map(|ending| beside(&database, ending));
            for member in others.chain([database.clone()]).filter(|member| planned.contains(member)) {
                staying.insert(member, Reason::Database(fixed.clone()));
            }
        }
        Ok(staying)
    }

    /// The database that `action` would tear, and the file of it that does not go back.
    fn tear(&self, action: &Action, planned: &BTreeSet<&RelPath>) -> Result<Option<(RelPath, RelPath)>> {
        if let Some(database) = database_of(&action.path) {
            let stays = !planned.contains(&database) && self.begins_with(&database, DATABASE_MAGIC.as_bytes());
            let matters = action.after.is_some() || self.is_in_use(&action.path);
            let then = self.before_logs.get(&action.path).copied();
            let is_torn = stays && matters && !self.is_as_in(then, &database)?;
            return Ok(is_torn.then(|| (database.clone(), database)));
        }
        if !action.before.is_some_and(|file| file.size.is_multiple_of(PAGE_UNIT_BYTES)) {
            return Ok(None);
        }
        for log in LOG_ENDINGS.into_iter().filter_map(|ending| beside(&action.path, ending)) {
            if !planned.contains(&log) && self.is_in_use(&log) && !self.is_as_in(self.then, &log)? {
                return Ok(Some((action.path.clone(), log)));
            }
        }
        Ok(None)
    }

    /// False too for a file that no snapshot holds.
    fn is_as_in(&self, then: Option<Hash>, path: &RelPath) -> Result<bool> {
        let Some(then) = then else { return Ok(false) };
        let [then, now] = [then, self.now].map(|tree| lookup(self.objects, tree, path));
        Ok(then?.zip(now?).is_some_and(|(then, now)| then.hash == now.hash))
    }

    fn is_in_use(&self, log: &RelPath) -> bool {
        LOG_MAGICS.iter().any(|magic| self.begins_with(log, magic))
    }

    fn begins_with(&self, path: &RelPath, magic: &[u8]) -> bool {
        let mut start = vec![0; magic.len()];
        let read = open_regular(&self.root.join(path.as_path())).and_then(|mut file| file.read_exact(&mut start));
        read.is_ok() && start == magic
    }
}
