//! The tries of an unfinished evaluation, one line each, so that the same command goes on where it stopped.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use jar_events::eval::{Entry, Slot};
use jar_events::usage::NanoUsd;
use jar_hash::Hash;
use jar_journal::{Store, create_private_dir, locked};
use serde_json::json;

use super::arm::Arm;
use super::{Args, Subject};
use crate::{Exit, Failure, Outcome};

pub(super) struct Ledger {
    path: PathBuf,
    /// Locked, so that no try is paid for twice.
    file: File,
    entries: Mutex<Vec<Entry>>,
}

impl Ledger {
    /// An evaluation is the same as long as all that decides a try is. `--runs` and `--max-cost` do not.
    pub(super) fn open(
        store: &Store,
        subjects: &[Subject],
        arms: &[Arm],
        args: &Args,
        overrides: &[String],
    ) -> Outcome<Self> {
        let task = |subject: &Subject| {
            let task = subject.task()?;
            Some((task.address.to_string(), task.checks.iter().map(|check| check.line()).collect::<Vec<_>>()))
        };
        let arm = |arm: &Arm| (arm.to_string(), arm.instructions.as_ref().map(|(_, files)| files.digest().to_string()));
        let (tasks, arms): (Vec<_>, Vec<_>) = (subjects.iter().map(task).collect(), arms.iter().map(arm).collect());
        let identity = json!([tasks, arms, args.max_turns, args.timeout, format!("{:?}", args.judging), overrides]);
        let directory = store.root().join("evals");
        let path = directory.join(format!("{}.jsonl", Hash::of(identity.to_string().as_bytes())));
        create_private_dir(&directory).map_err(unusable(&path))?;
        let mut file = File::options().read(true).append(true).create(true).open(&path).map_err(unusable(&path))?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(Failure::usage("the same evaluation is running already").hint("wait for it, or stop it"));
        }
        if args.fresh {
            file.set_len(0).map_err(unusable(&path))?;
        }
        let mut lines = Vec::new();
        file.read_to_end(&mut lines).map_err(unusable(&path))?;
        let entries = lines.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
        Ok(Self { entries: Mutex::new(entries.collect()), path, file })
    }

    pub(super) fn add(&self, entry: Entry) -> Outcome<()> {
        // It begins a line of its own, even after one that a crash has cut.
        let line = format!("\n{}", json!(entry));
        locked(&self.entries).push(entry);
        (&self.file).write_all(line.as_bytes()).and_then(|()| self.file.sync_data()).map_err(unusable(&self.path))
    }

    /// On tries that were not judged too.
    pub(super) fn spent(&self) -> NanoUsd {
        NanoUsd(locked(&self.entries).iter().fold(0, |sum, entry| sum.saturating_add(entry.totals.known_cost.0)))
    }

    pub(super) fn is_judged(&self, slot: Slot) -> bool {
        locked(&self.entries).iter().any(|entry| entry.slot == slot && entry.is_judged())
    }

    /// The latest of each slot that has one.
    pub(super) fn entries(&self, slots: &[Slot]) -> Vec<Entry> {
        let entries = locked(&self.entries);
        slots.iter().filter_map(|slot| entries.iter().rfind(|entry| entry.slot == *slot)).cloned().collect()
    }

    /// If it stays, the next run repeats these results and says so.
    pub(super) fn remove(self) {
        _ = fs::remove_file(self.path);
    }
}

fn unusable(path: &Path) -> impl FnOnce(io::Error) -> Failure {
    move |error| {
        Failure::new(Exit::Store, format!("cannot use {}: {error}", path.display()))
            .hint("check the store's permissions and free space")
    }
}
