//! What each key of the viewer does.

use crossterm::event::KeyCode;

use super::Viewer;
use super::find::Target;
use super::playhead::Motion;
use super::tabs::Tab;
use crate::panels::handoff::AgentPicker;
use crate::ports::{Fetched, Recording};
use crate::transcript::{Handled, Way};
use crate::widgets::Tabbed;
use crate::{Action, Input, Scene};

pub(super) const KEYS: &[(&str, &str)] = &[
    ("up/down j/k", "Overview and Transcript: previous / next row"),
    ("enter", "open the row, or fold its turn; in Diff and Files, the file's calls"),
    ("u", "up to the prompt that this event answers"),
    ("backspace", "back from where enter, u or F led, and then to the overview"),
    ("F", "list the failures"),
    ("z", "fold or unfold every turn"),
    ("B", "show or hide bookkeeping: a row for every event"),
    ("left/right h/l", "step by event"),
    ("c / C", "next / previous tool call"),
    ("L / H", "next / previous end of a turn"),
    ("e / E", "next / previous error"),
    ("m / M", "next / previous change to any file"),
    ("o / O", "the same, to the file selected in Overview, Diff or Files"),
    ("d / D", "next / previous event about a worker"),
    ("i", "step into that worker; q comes back"),
    ("home / end", "first / last event"),
    (":", "go to an event by its number"),
    ("s or /", "search; in Diff and Files, / filters the paths"),
    ("n / N", "next / previous match; in Diff, hunk"),
    ("space", "play or pause"),
    ("+ / -", "play faster / slower"),
    ("f", "follow a session that is being written"),
    ("tab 0-5", "Overview, Transcript, State, Diff, Files, Request"),
    ("a", "Diff: this step or since the start; Request: raw or indented"),
    ("pgup/pgdn", "scroll; outside Transcript also up/down, j/k and g/G"),
    ("ctrl+o ctrl+b", "Transcript: expand all cards; browse and copy"),
    ("J / K", "Diff and Files: next / previous file; Overview: section"),
    ("t [ ] w", "Diff: side by side; less and more context; wrap"),
    ("y", "Request: copy it"),
    ("T", "hide or show the timeline"),
    ("b", "branch from here into a live session"),
    ("r", "go on from here in another agent"),
    ("q esc", "leave"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Question {
    Position,
    Search,
    Worker,
}

impl Viewer {
    /// The keys that mean the same on every tab.
    pub(super) fn press_everywhere(&mut self, input: &Input, scene: &Scene<'_>) -> Fetched<Handled> {
        use KeyCode::{BackTab, Backspace, Char, End, Home, Left, Right};
        let Some(key) = input.plain() else { return Ok(Handled::No) };
        let (recording, seq, motion) = (scene.recording, self.seq(), self.playhead.motion);
        match key {
            Left | Char('h') => self.seek(seq.saturating_sub(1), recording)?,
            Right | Char('l') => self.seek(seq + 1, recording)?,
            Home => self.seek(1, recording)?,
            End => {
                self.seek(u64::MAX, recording)?;
                self.timeline.rest_at(self.seq());
            }
            Char('u') => self.go_to_prompt(recording)?,
            Backspace => self.go_back(scene)?,
            Char('F') => self.list_failures(recording)?,
            Char('z') => self.timeline.toggle_all(),
            Char('B') => (self.timeline.shows_all, self.shows_timeline) = (!self.timeline.shows_all, true),
            Char('H') => self.find(&Target::TurnEnd, Way::Up, recording)?,
            Char('L') => self.find(&Target::TurnEnd, Way::Down, recording)?,
            Char('c' | 'C') => self.find(&Target::Call, by_case(key), recording)?,
            Char('e' | 'E') => self.find_failure(by_case(key), recording)?,
            Char('m' | 'M') => self.find(&Target::AnyChange, by_case(key), recording)?,
            Char('d' | 'D') => self.find(&Target::Worker, by_case(key), recording)?,
            Char('o' | 'O') => {
                let path = self.tabs.selected_path.clone().ok_or("Select a file in Overview, Diff or Files first.")?;
                self.find(&Target::ChangeTo(path), by_case(key), recording)?;
            }
            Char('i') => self.step_in(scene)?,
            Char(':') => self.ask(Question::Position),
            Char('s') => self.ask(Question::Search),
            Char(' ') if motion != Motion::Still => self.playhead.motion = Motion::Still,
            Char(' ') => self.play(recording),
            Char('+' | '=' | '-') => self.playhead.change_speed(key != Char('-')),
            Char('f') if matches!(motion, Motion::Following { .. }) => self.playhead.motion = Motion::Still,
            Char('f') => self.playhead.motion = Motion::Following { poll_ms: scene.now_ms },
            KeyCode::Tab => self.show(self.tabs.current.after(1), scene),
            BackTab => self.show(self.tabs.current.after(Tab::ALL.len() - 1), scene),
            Char(digit @ '0'..='5') => self.show(Tab::ALL[digit as usize - '0' as usize], scene),
            Char('T') => self.shows_timeline = !self.shows_timeline,
            Char('?') => self.help = Some(Tabbed::default()),
            Char('b') => return Ok(Handled::Act(Action::Branch { seq })),
            Char('r') if self.worker.is_some() => return Err("A worker goes on with its parent: q goes back.".into()),
            Char('r') => {
                let from = format!("{}@{seq}", recording.id().ok_or("Nothing is recorded yet.")?);
                self.agents = Some(AgentPicker::new(from, self.playhead.state.imported_from.as_deref(), scene));
            }
            Char('q') => return Ok(Handled::Act(Action::Quit)),
            _ => return Ok(Handled::No),
        }
        Ok(Handled::Yes)
    }

    fn play(&mut self, recording: &dyn Recording) {
        self.leave_overview();
        if self.seq() >= recording.head_seq() {
            self.playhead.play_from_start();
        } else {
            self.playhead.motion = Motion::PLAY;
        }
    }

    /// The keys that a tab may have its own use for.
    pub(super) fn press_left_over(&mut self, input: &Input, recording: &dyn Recording) -> Fetched<Handled> {
        use KeyCode::{Char, Down, Enter, Esc, Up};
        match (input.plain(), input.ctrl()) {
            (Some(Up | Char('k')), _) => self.step_row(Way::Up, recording)?,
            (Some(Down | Char('j')), _) => self.step_row(Way::Down, recording)?,
            (Some(Enter), _) => match self.tabs.shown_path() {
                Some(path) => self.list_changes_to(path.into(), recording)?,
                None => self.toggle_turn(recording)?,
            },
            (Some(Char('/')), _) => self.ask(Question::Search),
            (Some(key @ Char('n' | 'N')), _) => {
                self.find(&self.last_search.clone().ok_or("Press s to search.")?, by_case(key), recording)?;
            }
            (Some(Esc), _) | (_, Some(Char('c' | 'd'))) => return Ok(Handled::Act(Action::Quit)),
            (_, Some(Char('z'))) => return Ok(Handled::Act(Action::Suspend)),
            _ => return Ok(Handled::No),
        }
        Ok(Handled::Yes)
    }
}

fn by_case(key: KeyCode) -> Way {
    if matches!(key, KeyCode::Char('A'..='Z')) { Way::Up } else { Way::Down }
}
