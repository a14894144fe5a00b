//! Drawing and seeking in a long session, through the views and the binary's own adapter over a stored session.

#[path = "../../src/interactive/recording.rs"]
mod recording;

use std::hint::black_box;
use std::sync::mpsc::channel;
use std::time::Duration;

use jar_reducers::State;
use jar_reducers::routing::Catalog;
use jar_reducers::settings::{Key, Settings};
use jar_runtime::Session;
use jar_tui::ports::{
    Desk, Fetched, ImageFacts, Job, ProjectFacts, ProviderOffer, Recording, RestorePreview, SessionRow,
};
use jar_tui::{Colors, LiveScreen, Scene, Theme, Viewer};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use recording::{NoRecording, StoredRecording};

use crate::harness::generator::Generator;
use crate::harness::table::{Row, Target};
use crate::harness::{git_project, interleave, timed};

const ROUNDS: usize = 201;
const SCREEN: Rect = Rect::new(0, 0, 120, 40);
/// A large prime, so that seeks land all over the session.
const SEEK_STRIDE: u64 = 61_813;

struct Shown {
    session: Session,
    recording: StoredRecording,
    state: State,
}

impl Shown {
    /// About `events`, ending in the same kind of turn, with a checkpoint only at the head: the worst case for a seek.
    fn generate(generator: &mut Generator, events: u64) -> Self {
        let mut draft = generator.begin();
        draft.grow_to(events);
        let id = draft.finish();
        let session = Session::open(&generator.store, id).expect("open the session");
        let state = session.state_at(session.head_seq()).expect("fold the session");
        session.save_checkpoint(&state);
        Self { recording: StoredRecording::new(generator.store.clone(), session.clone()), session, state }
    }
}

pub(crate) fn run() -> Vec<Row> {
    let mut sandbox = git_project();
    let mut generator = Generator::new(&mut sandbox);
    let [long, short] = [100_000, 100].map(|events| Shown::generate(&mut generator, events));
    let desk = BareDesk::default();
    let theme = Theme::new(&desk.settings.ui, Colors::True);
    let scenes = [&long, &short].map(|Shown { state, recording, .. }| Scene {
        state,
        recording,
        desk: &desk,
        theme: &theme,
        now_ms: state.time_ms,
    });
    let live = scenes.map(|scene| {
        let mut screen = LiveScreen::new(0, &scene);
        move |buffer: &mut Buffer| screen.draw(SCREEN, buffer, &scene)
    });
    let viewers = scenes.map(|scene| {
        let mut viewer = Viewer::new(scene.recording, scene.state.seq).expect("open the viewer");
        move |buffer: &mut Buffer| viewer.draw(SCREEN, buffer, &scene)
    });
    let mut rows = vec![frames("Live frame", live), frames("Viewer frame", viewers)];
    rows.extend(seeks(&long));
    rows
}

fn frames<T>(name: &str, draws: [impl FnMut(&mut Buffer) -> T; 2]) -> Row {
    let [mut long, mut short] = draws.map(|mut draw| {
        move || {
            let mut buffer = Buffer::empty(SCREEN);
            timed(|| drop(black_box(draw(&mut buffer))))
        }
    });
    let [long, short] = interleave(ROUNDS, [&mut long, &mut short]).map(|runs| runs.median(|time| *time));
    Row::ratio(&format!("{name} at 100,000 events, against 100"), long, short, Target::Within(1.2))
}

fn seeks(Shown { session, recording, state }: &Shown) -> [Row; 2] {
    let seek = |seq| timed(|| assert_eq!(recording.state_at(seq).expect("seek").seq, seq));
    let first = seek(state.seq - 1000);
    let mut seq = 0;
    let mut anywhere = || {
        seq = (seq + SEEK_STRIDE) % state.seq;
        seek(seq + 1)
    };
    let mut load = || timed(|| drop(black_box(session.state_at(state.seq).expect("load the checkpoint"))));
    let [later, load]: [Duration; 2] =
        interleave(ROUNDS, [&mut anywhere, &mut load]).map(|runs| runs.median(|time| *time));
    [
        Row::without_target("First seek across 99,000 events with no checkpoint", first),
        Row::ratio("Any later seek, against one checkpoint load", later, load, Target::Within(1.5)),
    ]
}

/// Default settings, and nothing else on the machine.
#[derive(Default)]
struct BareDesk {
    settings: Settings,
    project: ProjectFacts,
}

impl Desk for BareDesk {
    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn origin(&self, _: &Key) -> String {
        "default".into()
    }

    fn project(&self) -> &ProjectFacts {
        &self.project
    }

    fn sessions(&self, _: bool, _: usize) -> Fetched<Vec<SessionRow>> {
        Ok(Vec::new())
    }

    fn recording(&self, _: &str) -> Fetched<Box<dyn Recording>> {
        Ok(Box::new(NoRecording))
    }

    fn file_names(&self) -> Job<Vec<String>> {
        channel().1
    }

    fn image(&self, _: &str) -> Option<ImageFacts> {
        None
    }

    fn preview_restore(&self, _: u64) -> Fetched<RestorePreview> {
        Ok(RestorePreview::default())
    }

    fn catalog(&self) -> Catalog {
        Catalog::default()
    }

    fn find_providers(&self) -> Job<Vec<ProviderOffer>> {
        channel().1
    }

    fn list_models(&self, _: &ProviderOffer) -> Job<Vec<String>> {
        channel().1
    }

    fn try_and_save_model(&self, _: &ProviderOffer, _: &str) -> Job<()> {
        channel().1
    }
}
