//! The card that waits for the user. It is drawn from the state, so a resume, a branch and a replay all show it.

mod checkpoint;
mod choices;
mod menu;
mod permission;
pub(crate) mod plan;
mod questions;
mod sheet;
#[cfg(test)]
mod tests;

use jar_reducers::cards::{Answer, Card, OpenCard};
use jar_reducers::{Text, Utterance};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use crate::transcript::Handled;
use crate::{Action, Input, Scene};
use choices::ChoiceCard;
use plan::PlanView;
use questions::QuestionsCard;

type Keys = Vec<(&'static str, &'static str)>;

/// What one kind of card keeps between frames.
trait View {
    /// The rows that would show all of it.
    fn height(&mut self, columns: u16, scene: &Scene<'_>) -> u16;
    fn keys(&self) -> Keys;
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, scene: &Scene<'_>, keys: Keys) -> Option<Position>;
    fn handle(&mut self, input: &Input, scene: &Scene<'_>) -> Handled;
}

fn view_of(open: &OpenCard, scene: &Scene<'_>) -> Box<dyn View> {
    match &open.card {
        Card::Plan {} => Box::new(PlanView::new(scene)),
        Card::Questions(all) => Box::new(QuestionsCard::new(open, all, scene)),
        Card::Permission(asked) => Box::new(ChoiceCard::new(open, permission::content(asked, scene))),
        Card::Checkpoint(shown) => Box::new(checkpoint::CheckpointCard::new(open, shown, scene)),
    }
}

#[derive(Default)]
pub(crate) struct Cards {
    shown: Option<(OpenCard, Box<dyn View>)>,
}

impl Cards {
    /// Another card, or one that has had replies from elsewhere, starts afresh.
    fn view(&mut self, scene: &Scene<'_>) -> Option<&mut Box<dyn View>> {
        let open = scene.state.card();
        if self.shown.as_ref().map(|(shown, _)| shown) != open {
            self.shown = open.map(|open| (open.clone(), view_of(open, scene)));
        }
        self.shown.as_mut().map(|(_, view)| view)
    }

    /// The rows that the card wants, or `None` when there is none.
    pub(crate) fn height(&mut self, columns: u16, scene: &Scene<'_>) -> Option<u16> {
        Some(self.view(scene)?.height(columns, scene))
    }

    pub(crate) fn draw(&mut self, area: Rect, buffer: &mut Buffer, scene: &Scene<'_>) -> Option<Position> {
        let view = self.view(scene)?;
        view.draw(area, buffer, scene, view.keys())
    }

    /// As a replay shows it, with no keys to answer it.
    pub(crate) fn draw_read_only(&mut self, area: Rect, buffer: &mut Buffer, scene: &Scene<'_>) {
        if let Some(view) = self.view(scene) {
            view.draw(area, buffer, scene, vec![("read-only", "a branch can answer it")]);
        }
    }

    pub(crate) fn handle(&mut self, input: &Input, scene: &Scene<'_>) -> Handled {
        self.view(scene).map_or(Handled::No, |view| view.handle(input, scene))
    }
}

fn say(answer: Answer<String>) -> Handled {
    Handled::Act(Action::Say(Utterance::Answer(answer)))
}

/// A body, or why it cannot be read. It is not yet clean.
pub(crate) fn read(text: Text, scene: &Scene<'_>) -> String {
    scene.recording.text(text).unwrap_or_else(|missing| missing.to_string())
}

fn rows(count: usize) -> u16 {
    count.try_into().unwrap_or(u16::MAX)
}
