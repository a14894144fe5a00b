//! Compares the scratch project with the recorded files, each time that the agent waits for its model.

use std::collections::{BTreeMap, BTreeSet};

use jar_describe::count;
use jar_events::diff::Capture;
use jar_journal::History;
use jar_session::Result;
use jar_workspace::{Change, RelPath};

use super::recording::{Recording, Station};
use super::verdict::{Finding, Place, Verdict};
use crate::scratch::Scratch;

pub(super) struct Files<'a> {
    recorded: &'a History,
    recording: &'a Recording,
    /// Those that differed from the start, as today's files may. Of them it is asked only whether they are touched.
    apart: BTreeMap<RelPath, Change>,
    /// The first station whose outside changes have not been brought in.
    unbrought: usize,
    brought: BTreeSet<RelPath>,
    compared: u64,
    /// A difference that work in the background may yet make good.
    suspected: Option<Finding>,
    found: Option<Finding>,
}

impl<'a> Files<'a> {
    pub(super) fn new(recorded: &'a History, recording: &'a Recording) -> Self {
        let (apart, brought) = Default::default();
        Self { recorded, recording, apart, unbrought: 0, brought, compared: 0, suspected: None, found: None }
    }

    /// Today's project may hold the session's own work. A file that is as the session left it is put back.
    pub(super) fn rewind(&self, scratch: &mut Scratch) -> Result<()> {
        let Some((start, end)) = self.recording.start.as_ref().zip(self.recording.stations.last()) else {
            return Ok(());
        };
        let since_end = self.paths_changed_from(scratch, end.capture)?;
        let mut changes = scratch.changes_from(self.recorded, start.capture())?;
        changes.retain(|change| !since_end.contains(&change.path));
        scratch.uncommit(start, changes.iter().map(|change| &change.path))?;
        scratch.bring(self.recorded, changes.into_iter().map(reversed).collect())
    }

    /// Notes how today's files differ, before the agent starts.
    pub(super) fn set_apart(&mut self, scratch: &mut Scratch) -> Result<()> {
        if let Some(start) = &self.recording.start {
            let changes = scratch.changes_from(self.recorded, start.capture())?;
            self.apart = changes.into_iter().map(|change| (change.path.clone(), change)).collect();
        }
        Ok(())
    }

    fn paths_changed_from(&self, scratch: &mut Scratch, capture: Capture) -> Result<BTreeSet<RelPath>> {
        Ok(scratch.changes_from(self.recorded, capture)?.into_iter().map(|change| change.path).collect())
    }

    /// Brings in what the user and calls that are left out had changed by `station`, where the replay has not done so
    /// itself: a hook's work can be recorded as an outside change too.
    pub(super) fn bring(
        &mut self,
        scratch: &mut Scratch,
        station: usize,
        wanted: impl Fn(&RelPath) -> bool,
    ) -> Result<()> {
        let (stations, mut due) = (&self.recording.stations, BTreeSet::new());
        for changed in stations[self.unbrought.min(station)..=station].iter().flat_map(Station::outside) {
            if changed.paths.iter().any(&wanted) {
                let moved = self.paths_changed_from(scratch, changed.before)?;
                due.extend(changed.paths.iter().filter(|path| wanted(path) && !moved.contains(*path)));
            }
        }
        if due.is_empty() {
            return Ok(());
        }
        let mut changes = scratch.changes_from(self.recorded, stations[station].capture)?;
        changes.retain(|change| due.contains(&change.path));
        self.brought.extend(changes.iter().map(|change| change.path.clone()));
        scratch.bring(self.recorded, changes.into_iter().map(reversed).collect())
    }

    /// `is_at_rest` says that a turn has ended since the last station. `place` is what came last.
    pub(super) fn visit(
        &mut self,
        scratch: &mut Scratch,
        station: usize,
        is_at_rest: bool,
        place: Place,
    ) -> Result<()> {
        let is_settled = is_at_rest || !self.recording.is_concurrent;
        if is_settled {
            self.bring(scratch, station, |_| true)?;
            self.unbrought = station + 1;
        }
        if self.found.is_some() {
            return Ok(());
        }
        self.compared += 1;
        let changes = self.differences(scratch, station)?;
        if changes.is_empty() {
            self.suspected = None;
            return Ok(());
        }
        if self.suspected.is_none() {
            let by_call = self.recording.stations[station].changes.iter().find_map(|changed| {
                let is_its = changes.iter().any(|change| changed.paths.contains(&change.path));
                if is_its { changed.by.clone() } else { None }
            });
            let details = format!("- recorded, + replay\n{}", scratch.describe(self.recorded, &changes)?);
            self.suspected = Some(Finding { place: by_call.map_or(place, |(_, place)| place), details });
        }
        if is_settled {
            self.found = self.suspected.take();
        }
        Ok(())
    }

    fn differences(&mut self, scratch: &mut Scratch, station: usize) -> Result<Vec<Change>> {
        let stations = &self.recording.stations;
        // A project's hook runs beside jar's, so its work may have been noticed one station late.
        let late: Vec<_> = stations.get(station + 1).into_iter().flat_map(Station::outside).collect();
        let outside: Vec<_> = stations[station].outside().collect();
        let (mut apart, mut differences) = (BTreeMap::new(), Vec::new());
        for change in scratch.changes_from(self.recorded, stations[station].capture)? {
            match self.apart.get(&change.path) {
                Some(before) => {
                    let is_users = outside.iter().any(|changed| changed.paths.contains(&change.path));
                    if is_users || (before.old == change.old) == (before.new == change.new) {
                        apart.insert(change.path.clone(), change);
                    } else {
                        apart.insert(change.path.clone(), before.clone());
                        differences.push(change);
                    }
                }
                None if late.iter().any(|changed| changed.paths.contains(&change.path)) => {}
                None => differences.push(change),
            }
        }
        self.apart = apart;
        Ok(differences)
    }

    pub(super) fn verdict(self) -> Verdict {
        if let Some(finding) = self.found.or(self.suspected) {
            return Verdict::Differs(finding);
        }
        if self.compared == 0 {
            let has_files = self.recording.start.is_some();
            return Verdict::Unjudged(if has_files { "nothing ran" } else { "the session has no snapshot" }.into());
        }
        let mut ground = format!("at {}", count(self.compared, "point"));
        if !self.brought.is_empty() {
            ground +=
                &format!("; {} changed by no replayed call, and copied in", count(self.brought.len() as u64, "file"));
        }
        Verdict::Same(ground)
    }
}

fn reversed(change: Change) -> Change {
    Change { old: change.new, new: change.old, ..change }
}
