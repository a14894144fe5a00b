//! Appends to a session without driving it: another agent's work, or a note. No rule runs, and no effect follows.

use std::path::{Path, PathBuf};

use jar_events::diff::Author;
use jar_events::note::Note;
use jar_events::{Event, Origin, Text};
use jar_journal::{Header, Record, SessionId, Writer};
use jar_reducers::state::diff::DiffState;
use jar_reducers::{State, apply};
use jar_session::{Result, Session, codec, now_ms};
use jar_workspace::Project;

use super::{Inputs, surroundings};
use crate::Workplace;
use crate::live::files::evidence::EndedCall;
use crate::live::files::{Scope, Snapshots};

/// Holds the session's lease. What it is given becomes durable together, in [`Self::close`].
pub struct Recorder {
    place: Workplace,
    writer: Writer,
    snapshots: Snapshots,
    state: State,
    inputs: Inputs,
    records: Vec<Record>,
}

impl Recorder {
    /// The session that records `source`, which is `AGENT:ID`.
    pub fn session_id(source: &str) -> SessionId {
        SessionId::derive(format!("recorded {source}").as_bytes())
    }

    /// Starts the session if the store lacks it, with `source` in its header.
    pub fn open(place: Workplace, source: String) -> Result<Self> {
        let id = Self::session_id(&source);
        let writer = if place.store.log_path(id).exists() {
            place.store.resume(id)?
        } else {
            let header = Header::new(id, now_ms(), place.project.key(), &place.cwd);
            place.store.create(Header { source: Some(source), ..header })?
        };
        let session = Session::from(writer.history().clone());
        let state = session.bare_state()?;
        let snapshots = place.snapshots(&session);
        let inputs = Inputs::new(&place.secrets);
        Ok(Self { place, writer, snapshots, state, inputs, records: Vec::new() })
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

    /// Takes the next snapshots in the worktree whose top is `root`.
    pub fn enter(&mut self, root: &Path) -> Result<()> {
        if self.snapshots.root != root {
            let mut project = Project::exactly_at(root)?;
            project.git = self.place.project.git.clone();
            let cwd = if root == self.place.root() { self.place.cwd.clone() } else { root.into() };
            self.snapshots = Workplace { project, cwd, ..self.place.clone() }.snapshots(&self.snapshots.session);
        }
        let (diff, root) = (&mut self.state.diff, root.to_string_lossy());
        // With only one directory, which is gone, the project has moved.
        let has_left = |last: &str| last != root && (Path::new(last).is_dir() || !diff.elsewhere.is_empty());
        if diff.root.as_deref().is_some_and(has_left) && diff.left_at(&root).is_none() {
            diff.elsewhere.push(DiffState::unseen_at(&root));
        }
        Ok(())
    }

    /// Adds `snapshot`, or else `snapshot_failed` and returns false. `paths` are captured even if they are ignored.
    /// `call` is the call that has just ended.
    pub fn observe_files(&mut self, by: Author, paths: &[PathBuf], call: Option<&EndedCall<'_>>) -> Result<bool> {
        self.snapshots.record(&self.state.diff, Scope { scan: true, paths }, by, &mut self.inputs)?;
        let mut events = std::mem::take(&mut self.inputs.events);
        if let (Some(call), [Event::Snapshot(snapshot)]) = (call, &mut events[..]) {
            let before = self.state.diff.left_at(&snapshot.root).unwrap_or(&self.state.diff);
            call.judge(&self.place.project.git, self.writer.history(), before, snapshot);
        }
        let is_taken = matches!(events[..], [Event::Snapshot(_)]);
        for event in events {
            self.emit(event);
        }
        Ok(is_taken)
    }

    pub fn close(mut self) -> Result<()> {
        self.writer.append(&self.records, &codec::referenced_bodies(&self.records, &self.inputs.bodies))?;
        if self.writer.checkpoint_due() {
            Session::from(self.writer.history().clone()).save_bare_checkpoint(self.state);
        }
        Ok(self.writer.close()?)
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
