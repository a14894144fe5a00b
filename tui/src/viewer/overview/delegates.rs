//! What workers and subagents add to the verdict. Each is read again only when it has gone on.

use jar_describe::outline::{Delegate, Outline};
use jar_reducers::State;

use crate::Scene;
use crate::ports::{Fetched, Recording};

const SLICE_EVENTS: u64 = 2048;

/// A name, and the last event that counts.
type Extent = (String, u64);

#[derive(Default)]
pub(super) struct Delegates {
    extents: Vec<Extent>,
    /// One for each extent. Those that cannot be read are left out, and the verdict tells of them.
    all: Vec<Delegate>,
}

impl Delegates {
    pub(super) fn all(&self) -> &[Delegate] {
        &self.all
    }

    pub(super) fn catch_up(&mut self, state: &State, subagents: &[(String, u64)], scene: &Scene<'_>) {
        let before = std::mem::take(self);
        for worker in state.workers.by_id.values() {
            if let Some(head) = &worker.head {
                self.add((format!("worker {}", worker.id()), head.seq), &before, || scene.recording.worker(worker));
            }
        }
        for (id, head_seq) in subagents {
            self.add((format!("subagent {id}"), *head_seq), &before, || scene.machine.recording(id));
        }
    }

    fn add(&mut self, extent: Extent, before: &Self, open: impl FnOnce() -> Fetched<Box<dyn Recording>>) {
        let delegate = match before.extents.iter().position(|known| *known == extent) {
            Some(place) => Ok(before.all[place].clone()),
            None => open().and_then(|recording| read(&*recording, &extent)),
        };
        if let Ok(delegate) = delegate {
            self.extents.push(extent);
            self.all.push(delegate);
        }
    }
}

fn read(recording: &dyn Recording, (name, seq): &Extent) -> Fetched<Delegate> {
    let (mut outline, last) = (Outline::for_delegate(), recording.head_seq().min(*seq));
    for first in (1..=last).step_by(SLICE_EVENTS as usize) {
        for recorded in recording.events(first..=last.min(first + SLICE_EVENTS - 1))? {
            outline.take(&recorded, recording);
        }
    }
    Ok(outline.into_delegate(name.clone()))
}
