//! While the user drives: a snapshot each time that the tree has changed and gone quiet.

mod watcher;

use std::time::Duration;

use jar_events::diff::{Baseline, BaselineSet, Capture, Snapshot};
use jar_events::{Event, TreeId};
use jar_reducers::State;
use jar_reducers::state::diff::DiffState;
use jar_session::Result;
use jar_session::changes::{Comparison, file_changes, unseen};
use jar_workspace::Commit;
use watcher::{Pace, Watcher};

use super::effects::Effects;
use super::{Inputs, Live, Message};
use crate::live::files::Scope;

/// More than this is generated or vendored, and no one's work to explain.
const MAX_UNCOMMITTED_FILES: usize = 2000;

#[derive(Default)]
pub(super) struct Watch {
    watcher: Option<Watcher>,
    /// The tree went quiet, and no snapshot has begun since.
    is_due: bool,
    is_looking: bool,
}

pub(super) enum WatchResult {
    Quiet,
    /// A snapshot or its failure, and the record that it was compared with.
    Looked(Box<DiffState>, Result<Inputs>),
}

impl Live {
    /// After each step: starts or stops the watcher, and takes a snapshot that is due.
    pub(super) fn follow_watch(&mut self) {
        let pair = &self.state.policy.pair;
        let pace = Pace { poll: Duration::from_millis(pair.poll_ms), quiet: Duration::from_millis(pair.debounce_ms) };
        let wanted = self.state.wants_watching().then_some(pace);
        if wanted != self.watch.watcher.as_ref().map(|watcher| watcher.pace) {
            let (snapshots, handle, diff) = (self.effects.snapshots.clone(), self.handle(), self.state.diff.clone());
            let survey = move || snapshots.survey(&diff).ok();
            let report = move || handle.post(Message::Watched(WatchResult::Quiet));
            self.watch.watcher = wanted.map(|pace| Watcher::start(pace, survey, report));
        }
        if wanted.is_some() && self.watch.is_due && !self.watch.is_looking && self.state.lets_watcher_look() {
            (self.watch.is_due, self.watch.is_looking) = (false, true);
            let (effects, before) = (self.effects.clone(), self.state.clone());
            std::thread::spawn(move || {
                let looked = look(&effects, &before);
                effects.handle.post(Message::Watched(WatchResult::Looked(before.diff.into(), looked)));
            });
        }
    }

    pub(super) fn take_watch_result(&mut self, result: WatchResult) -> Result<()> {
        match result {
            WatchResult::Quiet => self.watch.is_due = true,
            WatchResult::Looked(before, looked) => {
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
    pub(super) fn catch_up_with_tree(&mut self) -> Result<()> {
        if self.state.diff.latest.is_some() && self.state.lets_watcher_look() {
            self.submit_if_news(look(&self.effects, &self.state)?)?;
        }
        Ok(())
    }

    fn submit_if_news(&mut self, inputs: Inputs) -> Result<()> {
        if inputs.events.iter().any(|event| self.state.is_news_to_watcher(event)) {
            self.submit(inputs)?;
        }
        Ok(())
    }
}

fn look(effects: &Effects, before: &State) -> Result<Inputs> {
    let mut inputs = effects.handle.inputs();
    effects.snapshots.record(&before.diff, Scope::WHOLE_TREE, before.diff.author_between_calls(), &mut inputs)?;
    if let Some(Event::Snapshot(snapshot)) = inputs.events.last()
        && before.counts_from_head(snapshot)
        && let Some(baseline) = committed_baseline(effects, snapshot)?
    {
        inputs.push(baseline);
    }
    Ok(inputs)
}

/// The baseline that leaves all that is uncommitted in `snapshot` to be explained. `None` if nothing is, or git cannot
/// tell. The caller holds the store's shared lock.
fn committed_baseline(effects: &Effects, snapshot: &Snapshot) -> Result<Option<BaselineSet>> {
    let Effects { place, session, .. } = effects;
    let (objects, now) = (session.history(), snapshot.capture());
    let (mut paths, left_out) = (place.git().uncommitted_paths().unwrap_or_default(), unseen(objects, now)?);
    paths.retain(|path| !left_out.covers(path));
    let head = snapshot.git_head.as_deref().filter(|_| (1..=MAX_UNCOMMITTED_FILES).contains(&paths.len()));
    let Some(commit) = head.and_then(|head| Commit::open(place.root(), head)) else { return Ok(None) };
    // As in a snapshot.
    let may_store = |content: &[u8]| {
        let text = String::from_utf8_lossy(content);
        content.len() as u64 <= place.config.settings.snapshots.max_file_bytes && place.secrets.scrub(&text) == text
    };
    let tree = commit.graft(objects, place.store.packs(), now.tree.0, &paths, may_store)?;
    let to = Capture { tree: TreeId(tree), ..now };
    let files = file_changes(&Comparison::new(objects, to, now).raw()?);
    Ok((!files.is_empty()).then_some(BaselineSet { baseline: Baseline::Checkpoint, to, files }))
}
