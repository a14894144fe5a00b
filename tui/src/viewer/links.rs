//! Moves that follow the session's structure: by row, from a file to its calls, from a call to its prompt, and back.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::Viewer;
use super::overview::Link;
use super::tabs::Tab;
use crate::Scene;
use crate::ports::{Fetched, Recording};
use crate::transcript::Way;

const MAX_TRAIL: usize = 100;

impl Viewer {
    /// Notes where a link is followed from.
    fn leave_trail(&mut self) {
        if self.trail.len() == MAX_TRAIL {
            self.trail.remove(0);
        }
        self.trail.push((self.seq(), self.tabs.current));
    }

    pub(super) fn go_back(&mut self, scene: &Scene<'_>) -> Fetched<()> {
        let (seq, tab) = self.trail.pop().unwrap_or((self.seq(), Tab::Overview));
        self.seek(seq, scene.recording)?;
        if tab == Tab::Overview {
            self.timeline.rest_at(seq);
        }
        self.show(tab, scene);
        Ok(())
    }

    pub(super) fn follow_link(&mut self, link: Link, scene: &Scene<'_>) -> Fetched<()> {
        match link {
            Link::Event(seq) => {
                self.leave_trail();
                self.timeline.ask_for(seq);
                self.seek(seq, scene.recording)
            }
            Link::Turn(place) => self.go_to_turn(place, scene.recording),
            Link::Worker(id) => self.enter_at_end(id, scene),
        }
    }

    fn go_to_turn(&mut self, place: usize, recording: &dyn Recording) -> Fetched<()> {
        let turn = self.reading.finish(recording)?.turns().get(place).cloned().unwrap_or_default();
        turn.prompt.ok_or("No prompt comes before this event.")?;
        self.leave_trail();
        self.timeline.unfold(&turn);
        self.tabs.current = Tab::Transcript;
        self.timeline.choose(turn.first_seq, &self.reading, recording);
        self.seek(super::rows::prompt_shown_at(&turn), recording)
    }

    pub(super) fn go_to_prompt(&mut self, recording: &dyn Recording) -> Fetched<()> {
        let seq = self.seq();
        let outline = self.reading.finish(recording)?;
        let turn = outline.turn_of(outline.call_of(seq).map_or(seq, |call| call.seq));
        self.go_to_turn(turn.unwrap_or(0), recording)
    }

    pub(super) fn list_failures(&mut self, recording: &dyn Recording) -> Fetched<()> {
        if self.reading.finish(recording)?.failures().is_empty() {
            return Err("Nothing failed in this session.".into());
        }
        self.leave_trail();
        self.tabs.current = Tab::Overview;
        self.tabs.overview.show_failures();
        Ok(())
    }

    pub(super) fn list_changes_to(&mut self, path: String, recording: &dyn Recording) -> Fetched<()> {
        if self.reading.finish(recording)?.changes_to(&path).is_empty() {
            return Err(format!("Nothing in this session changed {path}."));
        }
        self.leave_trail();
        self.tabs.current = Tab::Overview;
        self.tabs.overview.show_file(path);
        Ok(())
    }

    pub(super) fn find_failure(&mut self, way: Way, recording: &dyn Recording) -> Fetched<()> {
        let seq = self.seq();
        let failures = self.reading.finish(recording)?.failures();
        let found = match way {
            Way::Up => failures.iter().rfind(|failed| **failed < seq).ok_or("No earlier error.")?,
            Way::Down => failures.iter().find(|failed| **failed > seq).ok_or("No later error.")?,
        };
        let found = *found;
        self.seek(found, recording)
    }

    fn go_to_row(&mut self, row: u64, recording: &dyn Recording) -> Fetched<()> {
        let seq = self.timeline.choose(row, &self.reading, recording);
        self.seek(seq, recording)
    }

    pub(super) fn step_row(&mut self, way: Way, recording: &dyn Recording) -> Fetched<()> {
        let row = self.timeline.beside_current(way, &self.reading, recording);
        row.map_or(Ok(()), |row| self.go_to_row(row, recording))
    }

    pub(super) fn toggle_turn(&mut self, recording: &dyn Recording) -> Fetched<()> {
        self.reading.finish(recording)?;
        self.timeline.shows_all = false;
        self.sync_timeline(recording);
        let row = self.timeline.toggle(&self.reading, recording).ok_or("No prompt comes before this event.")?;
        self.go_to_row(row, recording)
    }

    /// A click chooses a row, and a click on the current one folds or unfolds it.
    pub(super) fn point_in_timeline(&mut self, mouse: MouseEvent, recording: &dyn Recording) -> Fetched<()> {
        match (mouse.kind, self.timeline.row_at(Position::new(mouse.column, mouse.row))) {
            (MouseEventKind::ScrollUp, _) => self.step_row(Way::Up, recording),
            (MouseEventKind::ScrollDown, _) => self.step_row(Way::Down, recording),
            (MouseEventKind::Down(MouseButton::Left), Some(row)) => {
                let is_turn = self.reading.outline.turns().binary_search_by_key(&row, |turn| turn.first_seq).is_ok();
                let is_current = self.timeline.current(&self.reading, recording) == Some(row);
                if is_turn && is_current && !self.timeline.shows_all {
                    self.toggle_turn(recording)
                } else {
                    self.go_to_row(row, recording)
                }
            }
            _ => Ok(()),
        }
    }
}
