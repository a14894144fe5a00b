//! Appends to a session without driving it: another agent's work, or a note. No rule runs, and no effect follows.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jar_events::diff::{Author, Capture};
use jar_events::note::Note;
use jar_events::{Event, Origin, Text};
use jar_hash::Hash;
use jar_journal::{Header, Record, SessionId, Writer};
use jar_reducers::state::diff::DiffState;
use jar_reducers::{State, apply};
use jar_session::{Result, Session, codec, now_ms};
use jar_workspace::Project;

use super::{Inputs, surroundings};
use crate::Workplace;
use crate::live::files::evidence::EndedCall;
use crate::live::files::{Scope, Snapshots};

/// Each hook folds the events since the last checkpoint, so those lie closer together than a live session's.
const EVENTS_BETWEEN_CHECKPOINTS: u64 = 64;

/// What it is given becomes durable together, in [`Self::close`].
pub struct Recorder {
    place: Workplace,
    session: Session,
    /// The one that was used last comes last.
    pub(super) checkouts: Vec<Checkout>,
    /// Its checkouts will outlive it.
    pub(super) is_watching: bool,
    state: State,
    inputs: Inputs,
    records: Vec<Record>,
}

/// A worktree, with what its last snapshot left in memory.
pub(super) struct Checkout {
    pub(super) snapshots: Snapshots,
    /// That snapshot, without and with its private files.
    last: (Capture, Capture),
}

/// Events that are in no log yet.
#[derive(Default)]
pub struct Addition {
    /// The head that they follow.
    pub after: (u64, Option<Hash>),
    pub records: Vec<Record>,
    pub bodies: Vec<(Hash, Arc<[u8]>)>,
}

impl Recorder {
    /// The session that records `source`, which is `AGENT:ID`.
    pub fn session_id(source: &str) -> SessionId {
        SessionId::derive(format!("recorded {source}").as_bytes())
    }

    /// Starts the session if the store lacks it, with `source` in its header. The writer holds its lease.
    pub fn open(place: Workplace, source: String) -> Result<(Self, Writer)> {
        let id = Self::session_id(&source);
        let writer = if place.store.log_path(id).exists() {
            place.store.resume(id)?
        } else {
            let header = Header::new(id, now_ms(), place.project.key(), &place.cwd);
            place.store.create(Header { source: Some(source), ..header })?
        };
        let session = Session::from(writer.history().clone());
        let state = session.bare_state()?;
        Ok((Self::at(place, session, state), writer))
    }

    /// `state` is that of the head.
    pub(super) fn at(place: Workplace, session: Session, state: State) -> Self {
        let inputs = Inputs::new(&place.secrets);
        Self { place, session, checkouts: Vec::new(), is_watching: false, state, inputs, records: Vec::new() }
    }

    pub fn place(&self) -> &Workplace {
        &self.place
    }

    /// It lacks most of the context.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// API keys are removed.
    pub fn text(&mut self, text: &str) -> Text {
        self.inputs.text(text)
    }

    pub fn emit(&mut self, event: impl Into<Event>) {
        let (event, time_ms) = (event.into(), now_ms());
        self.records.push(codec::to_record(time_ms, Origin::Imported, &event));
        apply(&mut self.state, time_ms, &event);
    }

    /// Adds `environment`, if that differs from the record.
    pub fn observe_environment(&mut self) {
        let now = surroundings::without_skills(&self.place, &self.state, &mut self.inputs, &mut Vec::new());
        if now != *self.state.environment {
            self.emit(now);
        }
    }

    /// Adds `snapshot` of the worktree whose top is `root`, or else `snapshot_failed` and returns false. `paths` are
    /// captured even if they are ignored. `call` is the call that has just ended.
    pub fn observe_files(
        &mut self,
        root: &Path,
        by: Author,
        paths: &[PathBuf],
        call: Option<&EndedCall<'_>>,
    ) -> Result<bool> {
        self.enter(&root.to_string_lossy());
        let snapshots = self.snapshots_of(root)?;
        snapshots.allow_for(call.map_or("", EndedCall::line));
        snapshots.record(&self.state.diff, Scope { scan: true, paths }, by, &mut self.inputs)?;
        let mut events = std::mem::take(&mut self.inputs.events);
        let mut is_taken = false;
        if let [Event::Snapshot(snapshot)] = &mut events[..] {
            if let Some(call) = call {
                let before = self.state.diff.left_at(&snapshot.root).unwrap_or(&self.state.diff);
                call.judge(&self.place.project.git, self.session.history(), before, snapshot);
            }
            self.checkouts.push(Checkout { snapshots, last: (snapshot.capture(), snapshot.kept()) });
            is_taken = true;
        }
        for event in events {
            self.emit(event);
        }
        Ok(is_taken)
    }

    fn enter(&mut self, root: &str) {
        let diff = &mut self.state.diff;
        // With only one directory, which is gone, the project has moved.
        let has_left = |last: &str| last != root && (Path::new(last).is_dir() || !diff.elsewhere.is_empty());
        if diff.root.as_deref().is_some_and(has_left) && diff.left_at(root).is_none() {
            diff.elsewhere.push(DiffState::unseen_at(root));
        }
    }

    /// What is in memory serves only if its last snapshot is the one that the session has last.
    fn snapshots_of(&mut self, root: &Path) -> Result<Snapshots> {
        let recorded = self.state.diff.left_at(&root.to_string_lossy()).unwrap_or(&self.state.diff);
        let known = self.checkouts.extract_if(.., |checkout| checkout.snapshots.root == root).next();
        if let Some(known) = known
            && Some(known.last) == recorded.latest.zip(recorded.kept)
        {
            return Ok(known.snapshots);
        }
        let mut place = self.place.clone();
        if root != place.root() {
            (place.project, place.cwd) = (Project::exactly_at(root)?, root.into());
            place.project.git = self.place.project.git.clone();
        }
        let snapshots = place.snapshots(&self.session);
        Ok(if self.is_watching { snapshots.watching() } else { snapshots })
    }

    /// Of the last snapshot that it took.
    pub fn file_count(&self) -> u64 {
        self.checkouts.last().map_or(0, |checkout| checkout.snapshots.file_count())
    }

    pub(super) fn take_addition(&mut self) -> Addition {
        let records = std::mem::take(&mut self.records);
        let bodies = codec::referenced_bodies(&records, &self.inputs.bodies);
        Addition { after: self.session.history().head(), records, bodies }
    }

    pub fn close(mut self, mut writer: Writer) -> Result<()> {
        let Addition { after: (seq, _), records, bodies } = self.take_addition();
        writer.append(&records, &bodies)?;
        if seq / EVENTS_BETWEEN_CHECKPOINTS != self.state.seq / EVENTS_BETWEEN_CHECKPOINTS || writer.checkpoint_due() {
            self.session.save_bare_checkpoint(self.state);
        }
        Ok(writer.close()?)
    }
}

/// Takes the lease for one append, so that a crash or an open card stays as it is.
pub fn add_note(place: &Workplace, session: SessionId, about_seq: u64, text: &str) -> Result<()> {
    let mut writer = place.store.resume(session)?;
    let mut inputs = Inputs::new(&place.secrets);
    let note = Note { about_seq, text: inputs.text(text) };
    let records = [codec::to_record(now_ms(), Origin::Input, &note.into())];
    writer.append(&records, &codec::referenced_bodies(&records, &inputs.bodies))?;
    Ok(writer.close()?)
}
