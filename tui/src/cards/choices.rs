//! A card's fixed choices, and the card that is no more than some text above them.

use crossterm::event::KeyCode;
use jar_reducers::cards::{Answer, Choice, OpenCard};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;

use super::menu::{Did, Item, Menu};
use super::sheet::{Page, Sheet};
use super::{Keys, View, say};
use crate::transcript::Handled;
use crate::widgets::text::paragraphs;
use crate::{Input, Scene, Theme};

pub(super) struct Choices {
    all: &'static [Choice],
    pub menu: Menu,
}

pub(super) enum Decided {
    NotMine,
    NotYet,
    On(Choice, Option<String>),
}

impl Choices {
    pub(super) fn new(all: &'static [Choice]) -> Self {
        Self { all, menu: Menu::default() }
    }

    pub(super) fn items(&self) -> Vec<Item> {
        self.all.iter().map(|choice| choice.meaning().into()).collect()
    }

    fn denial(&self) -> Option<usize> {
        self.all.iter().position(|choice| *choice == Choice::Deny)
    }

    pub(super) fn handle(&mut self, input: &Input) -> Decided {
        let did = self.menu.handle(input, self.all.len());
        match (did, self.all.get(self.menu.cursor).copied()) {
            (Did::Escaped, _) => return Decided::On(Choice::Dismiss, None),
            (Did::Picked | Did::Entered | Did::Wrote(None), Some(choice)) if choice.needs_text() => {
                self.menu.asking = Some(choice.meaning());
            }
            (Did::Picked | Did::Entered, Some(choice)) => return Decided::On(choice, None),
            (Did::Wrote(text), Some(choice)) => return Decided::On(choice, text),
            (Did::Moved, _) => {}
            _ => match self.denial().filter(|_| input.ctrl() == Some(KeyCode::Char('e'))) {
                Some(denial) => (self.menu.cursor, self.menu.asking) = (denial, Some("Why not, or what to do instead")),
                None => return Decided::NotMine,
            },
        }
        Decided::NotYet
    }
}

/// How a paragraph of a card is set.
#[derive(Clone, Copy)]
pub(super) enum Tone {
    Prose,
    Subject,
    Aside,
    Added,
    Removed,
}

impl Tone {
    fn style(self, theme: &Theme) -> Style {
        match self {
            Self::Prose => Style::new(),
            Self::Subject => theme.code.bold(),
            Self::Aside => theme.dim,
            Self::Added => theme.good,
            Self::Removed => theme.bad,
        }
    }
}

pub(super) struct Content {
    pub heading: String,
    pub body: Vec<(Tone, String)>,
}

pub(super) struct ChoiceCard {
    card_seq: u64,
    content: Content,
    choices: Choices,
    sheet: Sheet,
}

impl ChoiceCard {
    pub(super) fn new(open: &OpenCard, content: Content) -> Self {
        Self { card_seq: open.seq, content, choices: Choices::new(open.card.choices()), sheet: Sheet::default() }
    }

    fn page(&self, columns: u16, theme: &Theme) -> Page {
        let wrapped = |(tone, text): &(Tone, String)| paragraphs(text, tone.style(theme), Sheet::columns(columns));
        let body = self.content.body.iter().flat_map(wrapped).collect();
        Page { title: self.content.heading.clone(), body, items: self.choices.items() }
    }
}

impl View for ChoiceCard {
    fn height(&mut self, columns: u16, scene: &Scene<'_>) -> u16 {
        Sheet::height(&self.page(columns, scene.theme), &self.choices.menu, columns, scene.theme)
    }

    fn keys(&self) -> Keys {
        let mut keys = vec![("enter", "choose"), ("esc", "dismiss")];
        keys.extend(self.choices.denial().map(|_| ("ctrl+e", "deny with a reason")));
        self.choices.menu.keys(keys)
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, scene: &Scene<'_>, keys: Keys) -> Option<Position> {
        let page = self.page(area.width, scene.theme);
        self.sheet.draw(area, buffer, scene.theme, &page, &mut self.choices.menu, keys)
    }

    fn handle(&mut self, input: &Input, _: &Scene<'_>) -> Handled {
        match self.choices.handle(input) {
            Decided::On(choice, text) => say(Answer { text, ..Answer::choosing(self.card_seq, choice) }),
            Decided::NotMine if !self.sheet.scroll(input) => Handled::No,
            Decided::NotMine | Decided::NotYet => Handled::Yes,
        }
    }
}
