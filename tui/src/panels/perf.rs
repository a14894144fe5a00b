//! `/perf`: what drawing has cost so far.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use crate::panel::{Flow, Panel};
use crate::widgets::pairs::pairs;
use crate::widgets::tabbed::Tabbed;
use crate::{Input, Scene};

/// Draw times, measured by whoever owns the terminal and the clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FrameStats {
    frames: u64,
    last_micros: u64,
    total_micros: u64,
    worst_micros: u64,
}

impl FrameStats {
    pub fn record(&mut self, micros: u64) {
        self.frames += 1;
        self.last_micros = micros;
        self.total_micros = self.total_micros.saturating_add(micros);
        self.worst_micros = self.worst_micros.max(micros);
    }
}

/// The figures as they were when it opened.
pub(crate) struct Perf {
    stats: FrameStats,
    tabbed: Tabbed,
}

impl Perf {
    pub(crate) fn new(stats: FrameStats) -> Self {
        Self { stats, tabbed: Tabbed::default() }
    }
}

impl Panel for Perf {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, scene: &Scene<'_>) -> Option<Position> {
        let FrameStats { frames, last_micros, total_micros, worst_micros } = self.stats;
        let mut rows = vec![("session events", scene.state.seq.to_string()), ("frames drawn", frames.to_string())];
        if let Some(mean_micros) = total_micros.checked_div(frames) {
            let times = [("last frame", last_micros), ("mean frame", mean_micros), ("worst frame", worst_micros)];
            rows.extend(times.map(|(label, micros)| (label, format!("{:.2} ms", micros as f64 / 1000.0))));
        }
        let page = ("Frames", pairs(&rows, scene.theme.dim, Tabbed::columns(area)));
        self.tabbed.draw(area, buffer, scene.theme, "Performance", &[page]);
        None
    }

    fn handle(&mut self, input: &Input, _scene: &Scene<'_>) -> Flow {
        self.tabbed.handle(input)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Fixture, assert_widths};

    #[test]
    fn it_shows_the_last_the_mean_and_the_worst_frame() {
        let (fixture, mut stats) = (Fixture::sample(), FrameStats::default());
        [400, 2300, 300].into_iter().for_each(|micros| stats.record(micros));
        assert_widths("perf", 7, |area, buffer| Perf::new(stats).draw(area, buffer, &fixture.scene()));
    }
}
