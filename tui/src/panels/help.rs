//! `?`: the keys of the screen behind it, and every command.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use crate::panel::{Flow, Panel};
use crate::widgets::pairs::pairs;
use crate::widgets::tabbed::Tabbed;
use crate::{Input, Scene, commands};

pub(crate) struct Help {
    keys: &'static [(&'static str, &'static str)],
    tabbed: Tabbed,
}

impl Help {
    /// `keys` are `(key, meaning)` pairs.
    pub(crate) fn new(keys: &'static [(&'static str, &'static str)]) -> Self {
        Self { keys, tabbed: Tabbed::default() }
    }
}

impl Panel for Help {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, scene: &Scene<'_>) -> Option<Position> {
        let (theme, columns) = (scene.theme, Tabbed::columns(area));
        let usages = commands::ALL
            .iter()
            .map(|command| (format!("/{} {}", command.name, command.arguments).trim_end().to_owned(), command.help));
        let pages = [
            ("Keys", pairs(self.keys, theme.accent, columns)),
            ("Commands", pairs(&usages.collect::<Vec<_>>(), theme.accent, columns)),
        ];
        self.tabbed.draw(area, buffer, theme, "Help", &pages);
        None
    }

    fn handle(&mut self, input: &Input, _scene: &Scene<'_>) -> Flow {
        self.tabbed.handle(input)
    }
}

#[cfg(test)]
mod tests {
    use crossterm::event::KeyCode;

    use super::*;
    use crate::testing::{Fixture, assert_widths, press, screen};

    const KEYS: &[(&str, &str)] = &[
        ("enter", "Send the prompt, or steer the turn that is under way"),
        ("esc", "Interrupt"),
        ("shift+enter, ctrl+j", "Start a new line"),
    ];

    #[test]
    fn it_lists_the_keys_and_every_command() {
        let (fixture, mut help) = (Fixture::empty(), Help::new(KEYS));
        let scene = fixture.scene();
        assert_widths("help", 9, |area, buffer| help.draw(area, buffer, &scene));
        help.handle(&press(KeyCode::Tab), &scene);
        let shown = screen(100, 200, |area, buffer| help.draw(area, buffer, &scene));
        for command in commands::ALL {
            assert!(shown.contains(&format!(" /{} ", command.name)), "{shown}");
        }
    }
}
