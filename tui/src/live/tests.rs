use jar_reducers::tools::Status;
use serde_json::json;

use super::LiveScreen;
use crate::ports::RestorePreview;
use crate::testing::{Fixture, assert_widths};

fn screen_of(fixture: &Fixture) -> LiveScreen {
    LiveScreen::new(7, &fixture.scene())
}

fn assert_screen(name: &str, fixture: &Fixture, mut screen: LiveScreen) {
    assert_widths(name, 24, |area, buffer| screen.draw(area, buffer, &fixture.scene()));
}

fn answered() -> Fixture {
    let mut fixture = Fixture::empty();
    fixture.prompt("Do the tests pass?").call("bash", json!({"command": "cargo test"}));
    fixture.result(Status::Ok, "test result: ok. 12 passed").reply("Yes, all **12** of them.");
    fixture
}

#[test]
fn welcome() {
    let mut fixture = Fixture::empty();
    fixture.add_earlier_sessions();
    assert_screen("live_welcome", &fixture, screen_of(&fixture));
}

#[test]
fn running() {
    let mut fixture = answered();
    fixture.prompt("Now the slow ones.").prompt("Then write the changelog.");
    let mut screen = screen_of(&fixture);
    screen.streaming.push_text("They are behind a feature, so I will");
    assert_screen("live_running", &fixture, screen);
}

#[test]
fn idle() {
    let fixture = answered();
    assert_screen("live_idle", &fixture, screen_of(&fixture));
}

#[test]
fn messages() {
    let fixture = answered();
    let mut screen = screen_of(&fixture);
    screen.report("this session is now named receipts".into());
    screen.run_command("setings", "", &fixture.scene());
    assert_screen("live_messages", &fixture, screen);
}

#[test]
fn restore_offer() {
    let fixture = answered();
    let mut screen = screen_of(&fixture);
    let lines = vec!["restore src/price.rs".into(), "delete src/export.rs".into()];
    screen.offer_restore(4, &RestorePreview { lines, changes: 2, conflicts: 0 });
    assert_screen("live_restore_offer", &fixture, screen);
}
