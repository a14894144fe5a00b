use std::cell::Cell;
use std::ops::RangeInclusive;
use std::sync::Arc;

use jar_events::diff::Author;
use jar_events::message::Failure;
use jar_events::tools::Status;
use jar_events::{Bodies, Event, MissingBody, Recorded};
use jar_hash::Hash;
use jar_reducers::State;
use serde_json::json;

use super::*;
use crate::ports::{FileDiff, Since};
use crate::testing::{Fixture, assert_widths, click, key, press, screen};

fn open(fixture: &Fixture, seq: u64) -> Viewer {
    Viewer::new(&fixture.recording, seq).unwrap()
}

/// The screen after `keys`, in which a line break is Enter and `\x08` is Backspace.
fn after(viewer: &mut Viewer, scene: &Scene<'_>, keys: &str) -> String {
    for character in keys.chars() {
        let input = match character {
            '\n' => press(KeyCode::Enter),
            '\x08' => press(KeyCode::Backspace),
            other => key(other),
        };
        assert_eq!(viewer.handle(&input, scene), None);
    }
    screen(120, 20, |area, buffer| viewer.draw(area, buffer, scene))
}

fn event<'a>(viewer: &Viewer, fixture: &'a Fixture) -> &'a Event {
    &fixture.recording.log[viewer.seq() as usize - 1].event
}

/// Counts what is read, and has `head_seq` events until it is refreshed.
struct Watched<'a> {
    all: &'a dyn Recording,
    head_seq: Cell<u64>,
    events_read: Cell<usize>,
    states_read: Cell<usize>,
}

impl<'a> Watched<'a> {
    fn new(all: &'a dyn Recording, head_seq: u64) -> Self {
        Self { all, head_seq: head_seq.into(), events_read: 0.into(), states_read: 0.into() }
    }
}

impl Bodies for Watched<'_> {
    fn bytes(&self, hash: Hash) -> Result<Arc<[u8]>, MissingBody> {
        self.all.bytes(hash)
    }
}

impl Recording for Watched<'_> {
    fn id(&self) -> Option<String> {
        self.all.id()
    }

    fn name(&self) -> Option<String> {
        None
    }

    fn head_seq(&self) -> u64 {
        self.head_seq.get()
    }

    fn refresh(&self) -> bool {
        self.head_seq.replace(self.all.head_seq()) != self.all.head_seq()
    }

    fn events(&self, seqs: RangeInclusive<u64>) -> Fetched<Vec<Recorded>> {
        self.all.events(seqs).inspect(|events| self.events_read.update(|read| read + events.len()))
    }

    fn state_at(&self, seq: u64) -> Fetched<State> {
        self.states_read.update(|read| read + 1);
        self.all.state_at(seq)
    }

    fn request_at(&self, _: u64) -> Fetched<Option<(u64, String)>> {
        Err("the request is damaged".into())
    }

    fn diff(&self, _: Since, _: u64) -> Fetched<Vec<FileDiff>> {
        Err("the snapshot is missing".into())
    }

    fn files_at(&self, seq: u64) -> Fetched<Vec<(String, Hash)>> {
        self.all.files_at(seq)
    }
}

#[test]
fn each_tab_suits_each_width() {
    let fixture = Fixture::sample();
    let (scene, mut viewer) = (fixture.scene(), open(&fixture, 1));
    after(&mut viewer, &scene, "ml0");
    for tab in Tab::ALL {
        let name = format!("viewer_{}", tab.to_string().to_lowercase());
        assert_widths(&name, 17, |area, buffer| viewer.draw(area, buffer, &scene));
        viewer.handle(&press(KeyCode::Tab), &scene);
    }
}

#[test]
fn every_step_either_way_has_the_state_of_that_point_and_draws() {
    let fixture = Fixture::sample();
    let (scene, head_seq, mut viewer) = (fixture.scene(), fixture.state.seq, open(&fixture, 1));
    let forward = (2..=head_seq).chain([head_seq]).map(|seq| ("l", seq));
    for (keys, seq) in forward.chain((1..head_seq).rev().chain([1]).map(|seq| ("h", seq))) {
        viewer.handle(&press(KeyCode::Tab), &scene);
        assert!(after(&mut viewer, &scene, keys).contains(&format!("event {seq} of {head_seq}")));
        assert_eq!(viewer.playhead.state, fixture.recording.state_at(seq).unwrap());
        assert_eq!(viewer.wake_at_ms(&scene), None);
    }
}

#[test]
fn jumps_land_on_their_kind_of_event_or_say_that_there_is_none() {
    let fixture = Fixture::sample();
    let (scene, mut viewer) = (fixture.scene(), open(&fixture, 1));
    after(&mut viewer, &scene, "cccC");
    assert!(matches!(event(&viewer, &fixture), Event::ToolCall(call) if call.name == "read"));
    after(&mut viewer, &scene, "E");
    assert!(matches!(event(&viewer, &fixture), Event::ToolResult(result) if result.exit_code == Some(1)));
    assert!(after(&mut viewer, &scene, "e").contains("No later error."));
    after(&mut viewer, &scene, "L");
    assert!(matches!(event(&viewer, &fixture), Event::TurnEnded(_)) && viewer.playhead.state.counts.prompts == 1);
    assert!(after(&mut viewer, &scene, "o").contains("Select a file"));
    assert!(after(&mut viewer, &scene, "4o").contains("No later change to Cargo.toml."));
    assert!(after(&mut viewer, &scene, "J").contains("cents / 100 * percent"));
    assert!(after(&mut viewer, &scene, "o").contains("cents * percent / 100"));
    assert!(after(&mut viewer, &scene, ":999\n").contains("Type a number from 1 to"));
    assert!(after(&mut viewer, &scene, ":7\nB").contains("event 7 of"));
    viewer.handle(&click(5, 3), &scene);
    assert_eq!(viewer.handle(&key('b'), &scene), Some(Action::Branch { seq: 3 }));
    assert_eq!(viewer.handle(&press(KeyCode::Esc), &scene), Some(Action::Quit));
}

#[test]
fn search_reads_whole_texts_and_wraps_around() {
    let fixture = Fixture::sample();
    let (scene, mut viewer) = (fixture.scene(), open(&fixture, fixture.state.seq));
    assert!(after(&mut viewer, &scene, "/1 PASSED; 1 failed\n").contains("wrapped around"));
    assert!(matches!(event(&viewer, &fixture), Event::ToolResult(_)));
    assert!(after(&mut viewer, &scene, "squick\n").contains("No match for \"quick\"."));
}

#[test]
fn the_step_of_a_result_holds_what_its_call_changed() {
    let fixture = Fixture::sample();
    let (scene, mut viewer) = (fixture.scene(), open(&fixture, 1));
    assert!(after(&mut viewer, &scene, "3am").contains("hunk 1/1"));
    assert!(after(&mut viewer, &scene, "l").contains("hunk 1/1"));
    assert!(after(&mut viewer, &scene, "c").contains("This step changed no file."));
    assert!(after(&mut viewer, &scene, "a").contains("hunk 1/1"));
}

#[test]
fn the_raw_request_is_exact_and_can_be_copied() {
    let fixture = Fixture::sample();
    let (scene, mut viewer) = (fixture.scene(), open(&fixture, fixture.state.seq));
    let (_, body) = fixture.recording.request_at(viewer.seq()).unwrap().unwrap();
    assert!(after(&mut viewer, &scene, "5a").contains(&body));
    assert_eq!(viewer.handle(&key('y'), &scene), Some(Action::Copy(body)));
}

#[test]
fn playing_keeps_the_recorded_pace_shortens_idle_gaps_and_stops_at_the_end() {
    let mut fixture = Fixture::empty();
    fixture.prompt("one").now_ms += 3_600_000;
    fixture.reply("two");
    let played_ms = |speed| {
        let (mut scene, mut viewer) = (Scene { now_ms: 0, ..fixture.scene() }, open(&fixture, 1));
        while viewer.playhead.speed() < speed {
            viewer.playhead.change_speed(true);
        }
        viewer.playhead.play_from_start();
        while let Some(now_ms) = viewer.wake_at_ms(&scene) {
            scene.now_ms = now_ms;
            viewer.tick(&scene);
        }
        assert_eq!(viewer.playhead.state, fixture.state);
        scene.now_ms
    };
    assert_eq!([1, 4].map(played_ms), [3 * 1200 + 2000, 1400]);
}

#[test]
fn following_takes_in_new_events_until_a_step_by_hand() {
    let fixture = Fixture::sample();
    let recording = Watched::new(&fixture.recording, 5);
    let (scene, mut viewer) = (Scene { recording: &recording, ..fixture.scene() }, open(&fixture, 5));
    assert!(after(&mut viewer, &scene, "f").contains("following"));
    assert_eq!(viewer.playhead.state, fixture.state);
    assert!(viewer.wake_at_ms(&scene) > Some(scene.now_ms));
    after(&mut viewer, &scene, "h");
    assert_eq!(viewer.wake_at_ms(&scene), None);
}

#[test]
fn a_move_reads_little_of_a_long_session_and_read_errors_are_shown() {
    let mut fixture = Fixture::empty();
    (0..100).for_each(|_| _ = fixture.prompt("again").reply("done"));
    let recording = Watched::new(&fixture.recording, fixture.state.seq);
    let (scene, mut viewer) = (Scene { recording: &recording, ..fixture.scene() }, open(&fixture, 50));
    assert!(after(&mut viewer, &scene, "B3").contains("the snapshot is missing"));
    assert!(after(&mut viewer, &scene, "5").contains("the request is damaged"));
    let mut reads = |keys| {
        after(&mut viewer, &scene, keys);
        (recording.events_read.take(), recording.states_read.take())
    };
    let timeline_rows = 18;
    assert_eq!(
        ["", "", "l", "h", ":450\n"].map(&mut reads),
        [(timeline_rows, 0), (0, 0), (2, 0), (1, 1), (timeline_rows, 1)]
    );
    for keys in ["B", "0"] {
        assert!(reads(keys).0 <= timeline_rows, "{keys}");
        assert_eq!(reads(""), (0, 0), "{keys}");
    }
}

#[test]
fn it_steps_into_the_worker_that_an_event_names_and_back_out() {
    let fixture = Fixture::workers();
    let (scene, head_seq) = (fixture.scene(), fixture.recording.head_seq());
    let (mut viewer, last) = (open(&fixture, 1), fixture.recording.workers[&WorkerId(1)].head_seq());
    assert!(after(&mut viewer, &scene, "i").contains("No worker has started"));
    assert!(after(&mut viewer, &scene, "di").contains("Replay of w1 event 1 of"));
    let started_seq = viewer.seq();
    assert!(after(&mut viewer, &scene, "llb").contains("branched with its parent"));
    assert!(after(&mut viewer, &scene, "q").contains(&format!("Replay event {started_seq} of")));
    assert!(after(&mut viewer, &scene, &format!(":{head_seq}\niw9\n")).contains("There is no w9"));
    assert!(after(&mut viewer, &scene, "iw3\n").contains(&format!("Replay of w3 event {last} of")));
}

#[test]
fn it_opens_on_a_verdict_that_a_later_change_makes_stale() {
    let mut fixture = Fixture::sample();
    let opening = |fixture: &Fixture| after(&mut open(fixture, fixture.state.seq), &fixture.scene(), "");
    assert!(opening(&fixture).contains("✓ tests passed at event"));
    fixture.file("src/price.rs", "broken\n").snapshot(Author::Outside);
    let mut viewer = open(&fixture, fixture.state.seq);
    let stale = after(&mut viewer, &fixture.scene(), "") + &after(&mut viewer, &fixture.scene(), "G");
    assert!(stale.contains("! not tested since event") && stale.contains("! stale   cargo test"), "{stale}");
    assert!(!stale.contains('✓'), "{stale}");
}

#[test]
fn the_state_tab_gives_the_last_known_size_of_the_context_at_every_event() {
    let fixture = Fixture::sample();
    for seq in 1..=fixture.state.seq {
        let (scene, mut viewer) = (fixture.scene(), open(&fixture, seq));
        after(&mut viewer, &scene, "2");
        let shown = screen(160, 200, |area, buffer| viewer.draw(area, buffer, &scene));
        let size = viewer.reading.outline.context_at(seq).map(|size| size.to_string());
        let size = size.unwrap_or_else(|| jar_describe::figures::UNKNOWN.into());
        assert!(shown.contains(&format!("context    {size}")), "{shown}");
        assert!(shown.contains(&format!("The provider's last count: {size}")), "{shown}");
        assert!(!shown.contains("by the provider's") && !shown.contains("bout 0 "), "{shown}");
    }
}

#[test]
fn a_file_leads_to_its_call_and_that_to_its_prompt_and_back() {
    let fixture = Fixture::sample();
    let (scene, mut viewer) = (fixture.scene(), open(&fixture, fixture.state.seq));
    assert!(after(&mut viewer, &scene, "3\n").contains("for prompt"));
    after(&mut viewer, &scene, "j\n");
    assert!(matches!(event(&viewer, &fixture), Event::ToolResult(result) if result.name == "edit"));
    let call_seq = viewer.seq();
    after(&mut viewer, &scene, "u");
    assert!(matches!(event(&viewer, &fixture), Event::Delivered(_)) && viewer.playhead.state.counts.prompts == 2);
    let way_back = [(call_seq, Tab::Transcript), (fixture.state.seq, Tab::Overview), (fixture.state.seq, Tab::Diff)];
    for place in way_back {
        after(&mut viewer, &scene, "\x08");
        assert_eq!((viewer.seq(), viewer.tabs.current), place);
    }
    assert!(after(&mut viewer, &scene, "4\n").contains("Nothing in this session changed Cargo.toml."));
    after(&mut viewer, &scene, "F\n");
    assert!(matches!(event(&viewer, &fixture), Event::ToolResult(result) if result.exit_code == Some(1)));
}

#[test]
fn rows_skip_bookkeeping_and_folded_calls_until_they_are_asked_for() {
    let fixture = Fixture::sample();
    let (scene, mut viewer) = (fixture.scene(), open(&fixture, fixture.state.seq));
    let unfolded = after(&mut viewer, &scene, "5");
    assert!(unfolded.contains("± edit src/price.rs") && !unfolded.contains("model request"), "{unfolded}");
    assert!(after(&mut viewer, &scene, "BB").contains("± edit") && !after(&mut viewer, &scene, "z").contains("± edit"));
    assert!(after(&mut viewer, &scene, "1k\n").contains("✗ bash cargo test"));
    after(&mut viewer, &scene, "jj");
    assert!(matches!(event(&viewer, &fixture), Event::ToolResult(result) if result.exit_code == Some(1)));
    assert!(after(&mut viewer, &scene, "B").contains("model request"));
    assert!(after(&mut viewer, &scene, "B:2\n").contains("2 · environment"));
}

#[test]
fn a_prompt_that_waited_gets_only_the_calls_that_follow_its_delivery() {
    let mut fixture = Fixture::empty();
    fixture.prompt("first").prompt("second").fail(Failure::Unavailable, "busy");
    let set_seq = fixture.state.seq;
    fixture.feed(jar_events::turn::TimerFired { set_seq });
    fixture.call("read", json!({"path": "a"})).result(Status::Error, "no a").reply("one");
    fixture.call("read", json!({"path": "b"})).result(Status::Ok, "b").reply("two");
    let viewer = open(&fixture, 1);
    let turns = viewer.reading.outline.turns();
    let told = |turn: &jar_describe::outline::Turn| (fixture.scene().read(turn.prompt.unwrap().text), turn.tally());
    assert_eq!(told(&turns[1]), ("first".into(), "1 call, 1 failure".into()));
    assert_eq!(told(&turns[2]), ("second".into(), "1 call".into()));
    assert!(turns.windows(2).all(|pair| pair[0].last_seq + 1 == pair[1].first_seq));
}

#[test]
fn a_long_session_is_read_over_several_frames_and_has_no_verdict_before() {
    let mut fixture = Fixture::empty();
    fixture.prompt("go").reply("done");
    let last = fixture.recording.log.last().unwrap().clone();
    fixture.recording.log.extend((1..=7000).map(|step| Recorded { seq: last.seq + step, ..last.clone() }));
    let (scene, mut viewer) = (fixture.scene(), open(&fixture, fixture.recording.head_seq()));
    assert!(after(&mut viewer, &scene, "").contains("? unknown so far: 4096 of"));
    assert_eq!(viewer.wake_at_ms(&scene), Some(scene.now_ms));
    after(&mut viewer, &scene, "");
    assert!(after(&mut viewer, &scene, "").contains("! not tested: no test"));
    assert_eq!(viewer.wake_at_ms(&scene), None);
}

#[test]
fn the_overview_leads_into_a_worker_from_any_position() {
    let fixture = Fixture::workers();
    let (scene, mut viewer) = (fixture.scene(), open(&fixture, 1));
    let overview = after(&mut viewer, &scene, "0");
    assert!(overview.contains("! not tested: no test, build or lint command ran"), "{overview}");
    let inside = after(&mut viewer, &scene, "JJ\n");
    assert!(inside.contains("Replay of w1") && inside.contains("● Find where wicks are trimmed"), "{inside}");
}
