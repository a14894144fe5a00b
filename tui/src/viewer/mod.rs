//! The replay viewer: a position in a recording, and what can be seen there. It runs nothing and changes nothing.

mod files;
mod find;
mod keys;
mod labels;
mod links;
mod overview;
mod playhead;
mod reading;
mod request;
mod rows;
mod screen;
mod tabs;
#[cfg(test)]
mod tests;
mod timeline;
mod workers;

use crossterm::event::{KeyCode, MouseButton, MouseEvent, MouseEventKind};
use find::{Target, nearest};
use jar_events::workers::WorkerId;
use keys::Question;
use overview::Response;
use playhead::{Motion, Playhead};
use ratatui::layout::Rect;
use reading::Reading;
use tabs::{Tab, Tabs};
use timeline::Timeline;
use workers::Inside;

use crate::panel::{Flow, Panel};
use crate::panels::handoff::AgentPicker;
use crate::ports::{Fetched, Recording};
use crate::transcript::{Handled, Way};
use crate::widgets::{Editor, Tabbed};
use crate::{Action, Input, Scene};

/// It owns the state at its position, and ignores the one in the scenes that it is given.
#[derive(Default)]
pub struct Viewer {
    playhead: Playhead,
    reading: Reading,
    timeline: Timeline,
    shows_timeline: bool,
    tabs: Tabs,
    /// Where the names of the tabs were last drawn.
    tab_areas: Vec<(Tab, Rect)>,
    asking: Option<(Question, Editor)>,
    last_search: Option<Target>,
    /// Where links were followed from, the latest last.
    trail: Vec<(u64, Tab)>,
    /// It stays until the next key.
    message: Option<String>,
    help: Option<Tabbed>,
    agents: Option<AgentPicker>,
    /// Whose session this is, if it was stepped into.
    worker: Option<WorkerId>,
    inside: Option<Box<Inside>>,
}

impl Viewer {
    /// At the session's end it opens on the overview. An earlier event was asked for, and so is shown.
    pub fn new(recording: &dyn Recording, seq: u64) -> Fetched<Self> {
        let mut viewer = Self { shows_timeline: true, ..Self::default() };
        viewer.playhead.state = recording.state_at(seq)?;
        viewer.reading.read_on(recording);
        if seq >= recording.head_seq() {
            viewer.tabs.current = Tab::Overview;
            viewer.timeline.rest_at(seq);
        }
        Ok(viewer)
    }

    pub fn seq(&self) -> u64 {
        self.playhead.state.seq
    }

    /// It stays until the next key.
    pub fn report(&mut self, message: String) {
        self.message = Some(message);
    }

    /// When it next wants `tick` and a frame. `None` unless it plays, follows, or has yet to read a part of the session.
    pub fn wake_at_ms(&self, scene: &Scene<'_>) -> Option<i64> {
        match &self.inside {
            Some(inside) => inside.viewer.wake_at_ms(&Scene { recording: &*inside.recording, ..*scene }),
            None if self.reading.is_under_way(scene.recording) => Some(scene.now_ms),
            None => self.playhead.wake_at_ms(scene.now_ms),
        }
    }

    pub fn tick(&mut self, scene: &Scene<'_>) {
        if let Some((viewer, scene)) = self.inside.as_mut().map(|inside| inside.parts(scene)) {
            viewer.tick(&scene);
        } else if let Err(error) = self.playhead.tick(scene.recording, scene.now_ms) {
            self.message = Some(error);
        }
    }

    pub fn handle(&mut self, input: &Input, scene: &Scene<'_>) -> Option<Action> {
        if self.inside.is_some() {
            return self.handle_inside(input, scene);
        } else if matches!(input, Input::Key(_)) {
            self.message = None;
        }
        self.sync_timeline(scene.recording);
        self.respond(input, scene).unwrap_or_else(|message| {
            self.message = Some(message);
            None
        })
    }

    fn respond(&mut self, input: &Input, scene: &Scene<'_>) -> Fetched<Option<Action>> {
        let cancels = input.ctrl() == Some(KeyCode::Char('c'));
        if let Some(help) = &mut self.help {
            if cancels || matches!(help.handle(input), Flow::Close) {
                self.help = None;
            }
            return Ok(None);
        }
        if let Some(mut agents) = self.agents.take() {
            match agents.handle(input, scene) {
                Flow::Finish(action) => return Ok(Some(action)),
                Flow::Stay if !cancels => self.agents = Some(agents),
                _ => {}
            }
            return Ok(None);
        }
        if let Some((question, mut editor)) = self.asking.take() {
            match input.plain() {
                Some(KeyCode::Enter) => self.answer(question, editor.text().trim(), scene)?,
                key if cancels || key == Some(KeyCode::Esc) => {}
                _ => {
                    editor.handle(input);
                    self.asking = Some((question, editor));
                }
            }
            return Ok(None);
        }
        let mut handled = match input {
            Input::Mouse(mouse) => self.point(*mouse, scene)?,
            _ if self.tabs.has_keyboard() => Handled::No,
            _ => self.press_everywhere(input, scene)?,
        };
        if handled == Handled::No {
            handled = match self.handle_in_tab(input, scene)? {
                Handled::No => self.press_left_over(input, scene.recording)?,
                Handled::Yes => return Ok(None),
                act => act,
            };
        }
        match handled {
            Handled::No => Ok(None),
            Handled::Yes => self.playhead.tick(scene.recording, scene.now_ms).map(|()| None),
            Handled::Act(action) => Ok(Some(action)),
        }
    }

    fn handle_in_tab(&mut self, input: &Input, scene: &Scene<'_>) -> Fetched<Handled> {
        if self.tabs.current != Tab::Overview {
            return Ok(self.tabs.handle(input, &Scene { state: &self.playhead.state, ..*scene }));
        }
        match self.tabs.overview.handle(input, &self.reading, scene) {
            Response::Ignored => return Ok(Handled::No),
            Response::Used => self.tabs.read(scene),
            Response::Follow(link) => self.follow_link(link, scene)?,
        }
        Ok(Handled::Yes)
    }

    fn sync_timeline(&mut self, recording: &dyn Recording) {
        self.timeline.follow(self.seq(), self.playhead.motion != Motion::Still, &self.reading, recording);
    }

    fn point(&mut self, mouse: MouseEvent, scene: &Scene<'_>) -> Fetched<Handled> {
        match self.tab_areas.iter().find(|(_, area)| area.contains((mouse.column, mouse.row).into())) {
            Some((tab, _)) if mouse.kind == MouseEventKind::Down(MouseButton::Left) => self.show(*tab, scene),
            _ if self.timeline.contains((mouse.column, mouse.row).into()) => {
                self.point_in_timeline(mouse, scene.recording)?;
            }
            _ => return Ok(Handled::No),
        }
        Ok(Handled::Yes)
    }

    fn show(&mut self, tab: Tab, scene: &Scene<'_>) {
        self.tabs.current = tab;
        self.tabs.read(&Scene { state: &self.playhead.state, ..*scene });
    }

    fn ask(&mut self, question: Question) {
        self.asking = Some((question, Editor::single_line()));
    }

    fn answer(&mut self, question: Question, text: &str, scene: &Scene<'_>) -> Fetched<()> {
        let recording = scene.recording;
        match question {
            Question::Position | Question::Worker if text.is_empty() => Ok(()),
            Question::Worker => {
                let number =
                    text.trim_start_matches(['w', 'W']).parse().map_err(|_| "Type a worker's id, as in w1.")?;
                self.enter(WorkerId(number), scene)
            }
            Question::Position => {
                let head_seq = recording.head_seq();
                let seq = text.trim_start_matches('@').parse().ok().filter(|seq| (1..=head_seq).contains(seq));
                self.seek(seq.ok_or_else(|| format!("Type a number from 1 to {head_seq}."))?, recording)
            }
            Question::Search => {
                if !text.is_empty() {
                    self.last_search = Some(Target::Text(text.to_lowercase()));
                }
                self.last_search.clone().map_or(Ok(()), |target| self.find(&target, Way::Down, recording))
            }
        }
    }

    /// The overview is the same at every position, so a move would not show there.
    fn leave_overview(&mut self) {
        if self.tabs.current == Tab::Overview {
            self.tabs.current = Tab::Transcript;
        }
    }

    /// A move by hand ends playing and following.
    fn seek(&mut self, seq: u64, recording: &dyn Recording) -> Fetched<()> {
        self.leave_overview();
        self.playhead.motion = Motion::Still;
        if seq > recording.head_seq() {
            recording.refresh();
        }
        self.playhead.seek(recording, seq)
    }

    fn find(&mut self, target: &Target, way: Way, recording: &dyn Recording) -> Fetched<()> {
        let from = |seq| {
            let found = nearest(recording, seq, way, |recorded| target.matches(recorded, recording));
            found.map(|found| found.map(|recorded| recorded.seq))
        };
        let (side, near_end, far_end) = match way {
            Way::Up => ("earlier", 1, recording.head_seq() + 1),
            Way::Down => ("later", recording.head_seq(), 0),
        };
        let seq = match (from(self.seq())?, target) {
            (Some(seq), _) => seq,
            (None, Target::TurnEnd) => near_end,
            (None, Target::Text(_)) => {
                let seq = from(far_end)?.ok_or_else(|| format!("No {target}."))?;
                self.message = Some("The search wrapped around.".into());
                seq
            }
            (None, _) => return Err(format!("No {side} {target}.")),
        };
        self.seek(seq, recording)
    }
}
