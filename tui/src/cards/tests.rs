use crossterm::event::KeyCode::{BackTab, Down, Enter, Esc, Left, PageDown};
use jar_reducers::Utterance;
use jar_reducers::cards::{Answer, Choice, Reply};
use jar_reducers::plan::PlanStatus;
use serde_json::json;

use crate::testing::{Fixture, assert_widths, click, ctrl, key, press, screen, typed};
use crate::{Action, Input, LiveScreen, Viewer};

/// A live screen whose utterances go through the real rules.
struct User {
    fixture: Fixture,
    screen: LiveScreen,
    said: Vec<Utterance>,
}

impl User {
    fn at(fixture: Fixture) -> Self {
        Self { screen: LiveScreen::new(7, &fixture.scene()), fixture, said: Vec::new() }
    }

    fn send(&mut self, inputs: impl IntoIterator<Item = Input>) -> &mut Self {
        for input in inputs {
            self.sees();
            for action in self.screen.handle(&input, &self.fixture.scene()) {
                if let Action::Say(utterance) = action {
                    self.fixture.say(&utterance);
                    self.said.push(utterance);
                }
            }
        }
        self
    }

    fn enter(&mut self, text: &str) -> &mut Self {
        self.send([Input::Paste(text.into()), press(Enter)])
    }

    fn sees(&mut self) -> String {
        screen(80, 24, |area, buffer| self.screen.draw(area, buffer, &self.fixture.scene()))
    }

    fn assert_screen(&mut self, name: &str) -> &mut Self {
        assert_widths(name, 24, |area, buffer| self.screen.draw(area, buffer, &self.fixture.scene()));
        self
    }

    fn answer(&self) -> &Answer<String> {
        let Some(Utterance::Answer(answer)) = self.said.last() else { panic!("no answer in {:?}", self.said) };
        answer
    }
}

fn at_command(command: &str) -> User {
    let mut fixture = Fixture::asking_first();
    fixture.call("bash", json!({"command": command}));
    User::at(fixture)
}

#[test]
fn a_change_is_previewed_and_can_be_denied_with_a_reason() {
    let mut fixture = Fixture::asking_first();
    fixture.call("edit", json!({"path": "a.rs", "oldText": "fn a() {\n    1\n}", "newText": "fn a() {\n    2\n}"}));
    let mut user = User::at(fixture);
    user.assert_screen("card_permission").send([ctrl('e')]).enter("keep 1");
    assert_eq!((user.answer().choice, user.answer().text.as_deref()), (Choice::Deny, Some("keep 1")));
    assert!(!user.sees().contains("Permission"));
}

#[test]
fn a_long_command_scrolls_to_its_end_and_a_grant_is_listed() {
    let mut user = at_command(&format!("{}touch last", "touch a\n".repeat(30)));
    assert!(!user.sees().contains("touch last"));
    assert!(user.send([PageDown; 4].map(press)).sees().contains("touch last"));
    let row = user.sees().lines().position(|line| line.contains("Allow the like")).unwrap() as u16;
    assert!(user.send([click(9, row)]).said.is_empty());
    assert_eq!(user.send([click(9, row)]).answer().choice, Choice::Always);
    user.enter("/permissions").assert_screen("permissions");
}

#[test]
fn typing_that_runs_into_a_card_stays_in_the_draft() {
    let mut user = User::at(Fixture::asking_first());
    user.send(typed("use port 80"));
    let typed_ms = user.fixture.now_ms;
    user.fixture.call("bash", json!({"command": "make"})).now_ms = typed_ms;
    for input in [key('1'), key('2'), press(Enter)] {
        user.fixture.now_ms += 300;
        user.send([input]);
    }
    assert_eq!(user.said, []);
    user.fixture.now_ms += 500;
    assert_eq!(user.send([ctrl('c'), press(Esc)]).answer().choice, Choice::Dismiss);
    assert!(user.sees().contains("use port 8012"));
}

#[test]
fn a_card_that_opens_notifies() {
    let User { fixture, mut screen, .. } = at_command("make");
    let actions: Vec<_> =
        fixture.recording.log.iter().flat_map(|event| screen.observe(event, &fixture.scene())).collect();
    assert_eq!(actions, [Action::Notify("jar: a permission card waits for you".into())]);
}

#[test]
fn questions_keep_their_answers_and_send_them_together() {
    let mut user = User::at(Fixture::at_questions());
    user.assert_screen("card_question").send([ctrl('e')]).enter("quoted");
    user.send([key('3'), key('1')]).assert_screen("card_question_multi");
    user.send([press(Left), press(Enter), press(Enter), press(Enter)]);
    assert_eq!(user.said, []);
    user.enter("orders.csv");
    let reply = |chosen: &[usize], text: Option<&str>| Reply { chosen: chosen.into(), text: text.map(String::from) };
    assert_eq!(
        user.answer().replies,
        [reply(&[1], Some("quoted")), reply(&[0, 2], None), reply(&[], Some("orders.csv"))]
    );
    user.assert_screen("card_question_answered");
}

#[test]
fn replies_from_elsewhere_are_not_asked_again_and_a_chat_keeps_those_given() {
    let mut fixture = Fixture::at_questions();
    let first = fixture.state.card().unwrap().parse_answer("1", None).unwrap();
    fixture.say(&Utterance::Answer(first));
    let mut user = User::at(fixture);
    assert!(user.sees().contains("Question 2/3"));
    let shown = user.send([press(Down), press(Enter), press(Esc), key('2')]).sees();
    assert!(user.fixture.state.card().is_none() && shown.contains("Tabs") && shown.contains("Total"), "{shown}");
}

#[test]
fn a_plan_is_edited_and_approved_with_another_role() {
    let mut user = User::at(Fixture::at_plan());
    user.assert_screen("card_plan").send([key('e'), Input::Paste("# Mine\n".into()), ctrl('s')]);
    assert!(user.sees().contains("Plan (edited): Mine"));
    user.send([key('r'), key('1')]);
    assert!(user.answer().role.as_ref().is_some_and(|role| role != "implement"));
    assert_eq!(user.fixture.state.plan.status, PlanStatus::Approved);
    user.assert_screen("card_plan_approved").enter("/plan").assert_screen("plan_panel");
}

#[test]
fn refining_needs_words_and_an_outside_edit_is_saved() {
    let mut user = User::at(Fixture::at_plan());
    user.send([ctrl('g'), Input::Edited("# Shorter\r\n".into())]);
    assert!(user.fixture.state.plan.is_edited);
    assert_eq!(user.send([key('3'), press(Enter)]).said.len(), 1);
    user.send(typed("reorder")).send([press(Enter)]);
    assert_eq!((user.answer().choice, user.answer().text.as_deref()), (Choice::Refine, Some("reorder")));
}

#[test]
fn shift_tab_toggles_plan_mode() {
    let mut user = User::at(Fixture::sample());
    assert!(user.send([press(BackTab)]).sees().contains("plan drafting"));
    assert!(!user.send([press(BackTab)]).fixture.state.plan.is_planning());
}

#[test]
fn a_goal_shows_its_tasks_and_the_user_edits_them() {
    let mut user = User::at(Fixture::pursuing());
    user.assert_screen("live_goal").enter("/goal").assert_screen("goal_panel").send([press(Esc)]);
    user.enter("/tasks").send([key('o'), key('j'), key('x'), key('d')]).assert_screen("tasks_panel");
    user.send([key('A')]).enter("Quote quotes").send([key('a')]).enter("Document it");
    user.send([key('j'), key('d'), key('j'), key('s'), key('e')]).enter(" too");
    assert_eq!(user.fixture.state.tasks.progress(), (1, 6));
    assert!(user.sees().contains("● Quote line breaks too"));
}

#[test]
fn a_finished_list_goes_with_the_next_prompt() {
    let mut user = User::at(Fixture::asking_first());
    let todos = json!([{"content": "Sweep", "status": "completed"}]);
    user.fixture.call("todo", json!({"action": "write", "todos": todos})).reply("Done.");
    assert!(user.sees().contains("✓ Sweep"));
    let before = user.fixture.recording.log.len();
    user.fixture.prompt("Next");
    user.screen.observe(&user.fixture.recording.log[before], &user.fixture.scene());
    assert!(!user.sees().contains("✓ Sweep"));
}

#[test]
fn the_viewer_shows_the_card_of_its_point() {
    let fixture = Fixture::at_questions();
    let mut viewer = Viewer::new(&fixture.recording, fixture.state.seq).unwrap();
    assert_widths("viewer_card", 24, |area, buffer| viewer.draw(area, buffer, &fixture.scene()));
}

#[test]
fn a_checkpoint_sets_claims_apart_and_picks_a_file_to_walk_through() {
    use jar_reducers::diff::Author::Outside;
    let mut fixture = Fixture::empty();
    fixture.set("pair.mode", "agent-driver").set("pair.plan_phase", "false");
    let settings = fixture.desk.settings.policy.clone().into();
    fixture.feed(jar_reducers::setup::Configured { settings, tools: None }).snapshot(Outside);
    fixture.file("src/auth.rs", "clear();\n").file("src/備考.rs", "a\nb\n").snapshot(Outside).prompt("Fix logout");
    let summary = "Logging out now clears the stored token.";
    let said = json!({"summary": summary, "next": "the refresh path", "files": ["src/auth.rs", "tests/auth.rs"]});
    fixture.call("checkpoint", said);
    let mut user = User::at(fixture);
    user.assert_screen("card_checkpoint").send([key('2'), press(Esc)]);
    assert!(user.said.is_empty() && user.sees().contains("Keep going"));
    user.send([key('2'), press(Down), press(Enter)]);
    assert_eq!((user.answer().choice, user.answer().text.as_deref()), (Choice::Explain, Some("src/備考.rs")));
}
