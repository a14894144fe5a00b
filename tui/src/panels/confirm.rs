//! A question with a few lines of detail, and one thing to do on a yes.

use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::widgets::{Paragraph, Widget};

use crate::Action;
use crate::panel::{Flow, Input, Panel, Scene};
use crate::widgets::{frame, text};

const COLUMNS: u16 = 76;

pub(crate) struct Confirm {
    pub title: String,
    pub detail: String,
    pub yes: &'static str,
    pub no: &'static str,
    pub action: Action,
}

impl Panel for Confirm {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, scene: &Scene<'_>) -> Option<Position> {
        let lines = text::paragraphs(&self.detail, Style::new(), COLUMNS.min(area.width).saturating_sub(4).into());
        let area = frame::centered(area, COLUMNS, u16::try_from(lines.len() + 2).unwrap_or(u16::MAX));
        let inside = frame::draw(area, buffer, scene.theme, &self.title, &[("y", self.yes), ("n", self.no)]);
        Paragraph::new(lines).render(inside, buffer);
        None
    }

    fn handle(&mut self, input: &Input, _: &Scene<'_>) -> Flow {
        match input.plain() {
            Some(KeyCode::Char('y' | 'Y')) => Flow::Finish(self.action.clone()),
            Some(KeyCode::Char('n' | 'N') | KeyCode::Esc) => Flow::Close,
            _ => Flow::Stay,
        }
    }
}
