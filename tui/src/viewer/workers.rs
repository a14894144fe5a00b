//! Stepping from a session into one of its workers, and back out.

use jar_events::workers::WorkerId;
use jar_events::{Event, SessionPoint};
use jar_reducers::State;
use jar_reducers::state::workers::Worker;

use super::Viewer;
use super::find::nearest;
use super::keys::Question;
use super::playhead::Motion;
use super::tabs::Tab;
use crate::ports::{Fetched, Recording, SessionRow};
use crate::transcript::Way;
use crate::{Action, Input, Scene};

/// A viewer on a worker's own session. Its parent's keeps its place meanwhile.
pub(super) struct Inside {
    pub(super) recording: Box<dyn Recording>,
    pub(super) viewer: Viewer,
}

impl Inside {
    pub(super) fn parts<'a>(&'a mut self, scene: &Scene<'a>) -> (&'a mut Viewer, Scene<'a>) {
        (&mut self.viewer, Scene { recording: &*self.recording, ..*scene })
    }
}

/// The worker that an event of its parent is about.
pub(super) fn named_by(event: &Event) -> Option<WorkerId> {
    match event {
        Event::Assignment(assignment) => Some(assignment.worker),
        Event::WorkerOrdered(ordered) => Some(ordered.worker),
        Event::WorkerReported(reported) => Some(reported.worker),
        Event::WorkerChanged(changed) => Some(changed.worker),
        Event::WorkerNews(news) => Some(news.worker),
        Event::Posted(posted) => posted.from,
        _ => None,
    }
}

fn point_reported(event: &Event, worker: WorkerId) -> Option<SessionPoint> {
    let Event::WorkerReported(reported) = event else { return None };
    reported.at.clone().filter(|_| reported.worker == worker)
}

impl Viewer {
    pub(super) fn handle_inside(&mut self, input: &Input, scene: &Scene<'_>) -> Option<Action> {
        let (viewer, scene) = self.inside.as_mut()?.parts(scene);
        match viewer.handle(input, &scene)? {
            Action::Quit => self.inside = None,
            Action::Branch { .. } => viewer.message = Some("A worker is branched with its parent: q goes back.".into()),
            action => return Some(action),
        }
        None
    }

    /// Into the worker that this event is about, or the only one. Otherwise it asks which.
    pub(super) fn step_in(&mut self, scene: &Scene<'_>) -> Fetched<()> {
        let here = scene.recording.events(self.seq()..=self.seq())?;
        let named = here.first().and_then(|recorded| named_by(&recorded.event));
        let subagents = (1..=self.subagents(scene)?.len() as u32).map(WorkerId);
        let all: Vec<_> = self.playhead.state.workers.by_id.keys().copied().chain(subagents).collect();
        match (named, &all[..]) {
            (Some(id), _) | (None, &[id]) => self.enter(id, scene),
            (None, []) => Err("No worker has started by this event.".into()),
            (None, _) => {
                self.ask(Question::Worker);
                Ok(())
            }
        }
    }

    /// Those of another agent, which are numbered as if they were workers.
    fn subagents(&self, scene: &Scene<'_>) -> Fetched<Vec<SessionRow>> {
        match (&self.playhead.state.imported_from, scene.recording.id()) {
            (Some(_), Some(id)) => scene.machine.subagents(&id),
            _ => Ok(Vec::new()),
        }
    }

    /// At its last event that the parent has heard of, or else at the first that it will.
    pub(super) fn enter(&mut self, id: WorkerId, scene: &Scene<'_>) -> Fetched<()> {
        let state = self.playhead.state.clone();
        self.enter_from(&state, id, Tab::Transcript, scene)
    }

    /// As the overview lists it, wherever the position is.
    pub(super) fn enter_at_end(&mut self, id: WorkerId, scene: &Scene<'_>) -> Fetched<()> {
        self.enter_from(&scene.recording.state_at(scene.recording.head_seq())?, id, Tab::Overview, scene)
    }

    fn enter_from(&mut self, state: &State, id: WorkerId, tab: Tab, scene: &Scene<'_>) -> Fetched<()> {
        let (recording, seq) = match state.workers.by_id.get(&id) {
            Some(worker) => worker_at(worker, state.seq, scene.recording)?,
            None => {
                let subagent = (1..).zip(self.subagents(scene)?).find(|(number, _)| WorkerId(*number) == id);
                let (_, row) = subagent.ok_or_else(|| format!("There is no {id} at this event."))?;
                let recording = scene.machine.recording(&row.id)?;
                let seq = recording.head_seq();
                (recording, seq)
            }
        };
        let mut viewer = Self { worker: Some(id), shows_timeline: self.shows_timeline, ..Self::new(&*recording, seq)? };
        viewer.tabs.current = tab;
        viewer.timeline.rest_at(seq);
        (self.playhead.motion, self.inside) = (Motion::Still, Some(Box::new(Inside { recording, viewer })));
        Ok(())
    }
}

fn worker_at(worker: &Worker, parent_seq: u64, parent: &dyn Recording) -> Fetched<(Box<dyn Recording>, u64)> {
    let id = worker.id();
    let point = match &worker.head {
        Some(head) => Some(head.clone()),
        None => nearest(parent, parent_seq, Way::Down, |next| point_reported(&next.event, id).is_some())?
            .and_then(|first| point_reported(&first.event, id)),
    };
    let point = point.ok_or_else(|| format!("{id} has recorded nothing."))?;
    let (seq, mut worker) = (point.seq, worker.clone());
    worker.head = Some(point);
    Ok((parent.worker(&worker)?, seq))
}
