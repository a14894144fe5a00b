//! While the user drives: a snapshot each time that the tree has changed and gone quiet.

mod committed;
mod lookout;

use std::time::Duration;

use jar_reducers::diff::DiffState;
use jar_reducers::{Event, State};
use lookout::{Lookout, Pace};

use super::effects::Performer;
use super::{Inputs, Live, Message};
use crate::Result;
use crate::files::Scope;

#[derive(Default)]
pub(super) struct Watch {
    lookout: Option<Lookout>,
    /// The tree went quiet, and no snapshot has begun since.
    is_due: bool,
    is_looking: bool,
}

pub(super) enum Sighting {
    Quiet,
    /// A snapshot or its failure, and the record that it was compared with.
    Looked(Box<DiffState>, Result<Inputs>),
}

impl Live {
    /// After each step: starts or stops the lookout, and takes a snapshot that is due.
    pub(super) fn follow_watch(&mut self) {
        let pair = &self.state.policy.pair;
        let pace = Pace { poll: Duration::from_millis(pair.poll_ms), quiet: Duration::from_millis(pair.debounce_ms) };
        let wanted = self.state.wants_watching().then_some(pace);
        if wanted != self.watch.lookout.as_ref().map(|lookout| lookout.pace) {
            self.watch.lookout = wanted.map(|pace| self.post_lookout(pace));
        }
        if wanted.is_some() && self.watch.is_due && !self.watch.is_looking && self.state.lets_watcher_look() {
            (self.watch.is_due, self.watch.is_looking) = (false, true);
            let (performer, before) = (self.performer.clone(), self.state.clone());
            std::thread::spawn(move || {
                let looked = look(&performer, &before);
                performer.handle.post(Message::Sighted(Sighting::Looked(before.diff.into(), looked)));
            });
        }
    }

    fn post_lookout(&self, pace: Pace) -> Lookout {
        let (camera, handle, latest) = (self.performer.camera.clone(), self.handle(), self.state.diff.latest);
        Lookout::start(pace, move || camera.survey(latest).ok(), move || handle.post(Message::Sighted(Sighting::Quiet)))
    }

    pub(super) fn sighted(&mut self, sighting: Sighting) -> Result<()> {
        match sighting {
            Sighting::Quiet => self.watch.is_due = true,
            Sighting::Looked(before, looked) => {
                self.watch.is_looking = false;
                if *before == self.state.diff && self.state.lets_watcher_look() && self.state.wants_watching() {
                    self.submit_if_news(looked?)?;
                } else {
                    // Its changes are counted from a record that has moved on.
                    self.watch.is_due = true;
                }
            }
        }
        self.follow_watch();
        Ok(())
    }

    /// Takes in the user's latest changes without waiting for quiet, as when they ask about them.
    pub fn catch_up_with_tree(&mut self) -> Result<()> {
        if self.state.diff.latest.is_some() && self.state.lets_watcher_look() {
            self.submit_if_news(look(&self.performer, &self.state)?)?;
        }
        Ok(())
    }

    fn submit_if_news(&mut self, inputs: Inputs) -> Result<()> {
        if inputs.events.iter().any(|event| self.state.is_news_to_watcher(event)) {
            self.submit(inputs)
        } else {
            Ok(())
        }
    }
}

fn look(performer: &Performer, before: &State) -> Result<Inputs> {
    let mut inputs = performer.handle.inputs();
    performer.camera.shoot(&before.diff, Scope::WHOLE_TREE, before.diff.author_between_calls(), &mut inputs)?;
    if let Some(Event::Snapshot(snapshot)) = inputs.events.last()
        && before.counts_from_head(snapshot)
        && let Some(baseline) = committed::baseline(&performer.host, &performer.session, snapshot)?
    {
        inputs.push(baseline);
    }
    Ok(inputs)
}
