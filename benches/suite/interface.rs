//! Drawing and seeking in a long session, through the views and the binary's own adapter over a stored session.

#[path = "../../src/interactive/recording.rs"]
pub(crate) mod recording;

use std::hint::black_box;
use std::sync::mpsc::channel;
use std::time::Duration;

use crossterm::event::KeyCode;
use jar_events::TreeId;
use jar_events::diff::{Author, Snapshot};
use jar_events::routing::Catalog;
use jar_events::settings::{Key, Settings};
use jar_journal::{EntryKind, Tree, TreeEntry};
use jar_reducers::State;
use jar_session::Session;
use jar_tui::ports::{
    Fetched, ImageFacts, Job, Machine, ProjectFacts, ProviderOffer, Recording, RestorePreview, SessionRow,
};
use jar_tui::{Colors, Input, LiveScreen, Scene, Theme, Viewer};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use recording::{NoRecording, StoredRecording};

use crate::harness::generator::Generator;
use crate::harness::table::{Row, Target};
use crate::harness::{git_project, interleave, timed};

const ROUNDS: usize = 201;
const DIFF_LINES: usize = 20_000;
pub(crate) const FRAME: Duration = Duration::from_millis(16);
pub(crate) const SCREEN: Rect = Rect::new(0, 0, 120, 40);
/// Enough turns for every row of the viewer's timeline. 100 events have three or four.
const FILLING_EVENTS: u64 = 2000;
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
        Self::open(generator, id)
    }

    fn open(generator: &Generator, id: jar_journal::SessionId) -> Self {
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
    let machine = BareMachine::default();
    let theme = Theme::new(&machine.settings.ui, Colors::True);
    let scenes = [&long, &short].map(|Shown { state, recording, .. }| Scene {
        state,
        recording,
        machine: &machine,
        background: &(),
        theme: &theme,
        now_ms: state.time_ms,
    });
    let live = scenes.map(|scene| {
        let mut screen = LiveScreen::new(0, &scene);
        move |buffer: &mut Buffer| screen.draw(SCREEN, buffer, &scene)
    });
    let mut rows = vec![frames("Live frame at 100,000 events, against 100", live)];
    let filling = Shown::generate(&mut generator, FILLING_EVENTS);
    let filled =
        Scene { state: &filling.state, recording: &filling.recording, now_ms: filling.state.time_ms, ..scenes[0] };
    for (name, scenes) in [
        ("Viewer frame at 100,000 events, against 100", scenes),
        ("The same, against 2,000, which fill the screen too", [scenes[0], filled]),
    ] {
        let viewers = scenes.map(|scene| {
            let mut viewer = Viewer::new(scene.recording, scene.state.seq).expect("open the viewer");
            read_to_the_end(&mut viewer, &scene);
            move |buffer: &mut Buffer| viewer.draw(SCREEN, buffer, &scene)
        });
        rows.push(frames(name, viewers));
    }
    rows.extend(seeks(&long));
    rows.extend(opening(&scenes[0]));
    rows.extend(large_diff(&mut generator, &machine, &theme));
    rows
}

fn read_to_the_end(viewer: &mut Viewer, scene: &Scene<'_>) {
    while viewer.wake_at_ms(scene).is_some() {
        viewer.draw(SCREEN, &mut Buffer::empty(SCREEN), scene);
    }
}

fn opening(scene: &Scene<'_>) -> [Row; 2] {
    let open = || Viewer::new(scene.recording, scene.state.seq).expect("open the viewer");
    let first_frame = timed(|| _ = black_box(open().draw(SCREEN, &mut Buffer::empty(SCREEN), scene)));
    let verdict = timed(|| read_to_the_end(&mut open(), scene));
    [
        Row::under("The viewer's first frame at 100,000 events", first_frame, Duration::from_millis(100)),
        Row::without_target("Its verdict, read behind the frames", verdict),
    ]
}

fn frames<T>(name: &str, draws: [impl FnMut(&mut Buffer) -> T; 2]) -> Row {
    let [mut long, mut short] = draws.map(|mut draw| {
        move || {
            let mut buffer = Buffer::empty(SCREEN);
            timed(|| drop(black_box(draw(&mut buffer))))
        }
    });
    let [long, short] = interleave(ROUNDS, [&mut long, &mut short]).map(|runs| runs.median(|time| *time));
    Row::ratio(name, long, short, Target::Within(1.2))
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

/// `/diff` on one file in which every other line changed: `DIFF_LINES` lines removed or added.
fn large_diff(generator: &mut Generator, machine: &BareMachine, theme: &Theme) -> [Row; 2] {
    let snapshots = [0, 1].map(|version| snapshot_of_version(&generator.store, version));
    let mut draft = generator.begin();
    for snapshot in snapshots.into_iter() {
        draft.step(snapshot);
    }
    let id = draft.finish();
    let Shown { state, recording, .. } = &Shown::open(generator, id);
    let scene = Scene { state, recording, machine, background: &(), theme, now_ms: state.time_ms };
    let draw = |screen: &mut LiveScreen| _ = black_box(screen.draw(SCREEN, &mut Buffer::empty(SCREEN), &scene));
    let open = || {
        let mut screen = LiveScreen::new(0, &scene);
        screen.run_command("diff", "", &scene);
        draw(&mut screen);
        screen
    };
    let mut opened = open();
    let mut scroll = || {
        timed(|| {
            opened.handle(&Input::Key(KeyCode::PageDown.into()), &scene);
            draw(&mut opened);
        })
    };
    let [opening, scrolling]: [Duration; 2] =
        interleave(ROUNDS, [&mut || timed(|| drop(open())), &mut scroll]).map(|runs| runs.median(|time| *time));
    [Row::under("Open a 20,000-line diff", opening, FRAME), Row::under("Scroll it by a page", scrolling, FRAME)]
}

fn snapshot_of_version(store: &jar_journal::Store, version: usize) -> Snapshot {
    let text: String = (0..DIFF_LINES).map(|line| format!("let value_{line} = {};\n", line % 2 * version)).collect();
    let writer = store.packs().writer();
    let hash = writer.put(text.as_bytes()).expect("store the file");
    let file =
        TreeEntry { name: b"large.rs".into(), kind: EntryKind::File, mode: 0o644, size: text.len() as u64, hash };
    let tree = writer.put(&Tree { entries: vec![file] }.encode()).expect("store the tree");
    writer.commit().expect("sync the pack");
    Snapshot::unchanged(TreeId(tree), "", Author::Outside)
}

/// Default settings, and nothing else on the machine.
#[derive(Default)]
pub(crate) struct BareMachine {
    pub settings: Settings,
    project: ProjectFacts,
}

impl Machine for BareMachine {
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

    fn search_sessions(&self, _: &str, _: bool) -> Job<Vec<jar_tui::ports::SessionHit>> {
        channel().1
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

    fn examine(&self) -> Job<Vec<jar_describe::health::Finding>> {
        channel().1
    }

    fn find_providers(&self) -> Job<Vec<ProviderOffer>> {
        channel().1
    }

    fn list_models(&self, _: &ProviderOffer) -> Job<Vec<String>> {
        channel().1
    }

    fn try_and_save_model(&self, _: &ProviderOffer, _: &str) -> Job<Option<String>> {
        channel().1
    }
}
