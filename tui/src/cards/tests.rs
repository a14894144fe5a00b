use crossterm::event::KeyCode::{BackTab, Down, Enter, Esc, Left, PageDown, Up};
use jar_events::cards::{Answer, Choice, Reply};
use jar_events::plan::PlanStatus;
use jar_reducers::Utterance;
use serde_json::json;

use crate::testing::{Fixture, assert_widths, click, ctrl, key, press, screen, typed};
use crate::{Action, Input, LiveScreen, Viewer};

const READING_MS: i64 = 500;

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

    /// Looks at the screen, and at a card for this long.
    fn pause(&mut self, pause_ms: i64) -> &mut Self {
        self.sees();
        self.screen.tick(&self.fixture.scene());
        if self.fixture.state.card().is_some() {
            self.fixture.now_ms += pause_ms;
        }
        self.screen.tick(&self.fixture.scene());
        self
    }

    fn send_every(&mut self, gap_ms: i64, inputs: impl IntoIterator<Item = Input>) -> &mut Self {
        for input in inputs {
            self.pause(gap_ms);
            for action in self.screen.handle(&input, &self.fixture.scene()) {
                if let Action::Say(utterance) = action {
                    self.fixture.say(&utterance);
                    self.said.push(utterance);
                }
            }
        }
        self
    }

    /// With time to read before each.
    fn send(&mut self, inputs: impl IntoIterator<Item = Input>) -> &mut Self {
        self.send_every(READING_MS, inputs)
    }

    /// Reads, and then types a line and Enter at speed.
    fn types(&mut self, line: &str) -> &mut Self {
        self.pause(READING_MS).send_every(50, typed(line)).send_every(50, [press(Enter)])
    }

    fn enter(&mut self, text: &str) -> &mut Self {
        self.send([Input::Paste(text.into()), press(Enter)])
    }

    fn sees(&mut self) -> String {
        screen(80, 24, |area, buffer| self.screen.draw(area, buffer, &self.fixture.scene()))
    }

    fn assert_screen(&mut self, name: &str) -> &mut Self {
        self.pause(READING_MS);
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
fn words_at_any_card_are_its_answer_however_they_begin() {
    for words in ["no", "yes but not now", "always use uv", "1 more thing", "edit less", "just read", "? why", "12"] {
        let cards = [(at_command("make"), Choice::Deny), (User::at(Fixture::at_plan()), Choice::Refine)];
        for (mut user, choice) in cards.into_iter().chain([(at_checkpoint(), Choice::Redirect)]) {
            let answer = user.types(words).answer();
            assert_eq!((answer.choice, answer.text.as_deref()), (choice, Some(words)));
        }
        let mut user = User::at(Fixture::at_questions());
        let reply = Reply { chosen: Vec::new(), text: Some(words.to_owned()) };
        assert_eq!(user.types(words).types(words).types(words).answer().replies, vec![reply; 3]);
    }
}

#[test]
fn a_number_chooses_only_with_enter() {
    let mut user = at_command("make");
    assert_eq!(user.send([key('2')]).pause(60_000).said, []);
    assert_eq!(user.send([press(Enter)]).answer().choice, Choice::Always);
    let mut user = User::at(Fixture::at_questions());
    let replies = &user.types("2").types("3, 1").types("2").answer().replies;
    let given: Vec<_> = replies.iter().map(|reply| (&reply.chosen[..], reply.text.as_deref())).collect();
    assert_eq!(given, [(&[1][..], None), (&[0, 2][..], None), (&[][..], Some("2"))]);
}

#[test]
fn a_command_at_a_card_runs_and_the_keys_that_leave_it_do_not_answer() {
    let mut user = at_command("make");
    assert!(user.types("/diff").pause(READING_MS).sees().contains("Unreviewed changes"));
    user.send_every(100, [Esc, Esc, Enter].map(press));
    user.types("!ls").send_every(100, [press(Enter)]);
    assert!(matches!(user.said[..], [Utterance::Command { .. }]), "{:?}", user.said);
    assert!(user.types("/tmp is full").sees().contains("/tmp is full") && user.said.len() == 1);
}

#[test]
fn keys_on_their_way_stay_in_the_draft_and_the_enter_after_them_picks_nothing() {
    for (before, after) in [("use port 80", "12"), ("", "1"), ("1", "")] {
        let mut user = User::at(Fixture::asking_first());
        user.send(typed(before)).fixture.call("bash", json!({"command": "make"}));
        user.send_every(300, typed(after)).send_every(300, [Enter, Down, Enter, Esc].map(press));
        assert_eq!(user.said, []);
        let answer = user.send([press(Enter)]).answer();
        assert_eq!((answer.choice, answer.text.clone()), (Choice::Deny, Some(format!("{before}{after}"))));
    }
}

#[test]
fn a_held_enter_answers_one_question_or_card() {
    let mut user = User::at(Fixture::at_questions());
    user.send([press(Enter)]).send_every(30, vec![press(Enter); 40]);
    assert!(user.sees().contains("Question 2/3"));
    let mut user = at_command("make");
    user.types("3").fixture.call("bash", json!({"command": "make install"}));
    assert_eq!(user.send_every(30, vec![press(Enter); 40]).said.len(), 1);
}

#[test]
fn a_draft_is_set_aside_for_a_choice_and_comes_back() {
    for keys in [vec![ctrl('s')], vec![press(Down), press(Up)]] {
        let mut user = User::at(Fixture::asking_first());
        user.send(typed("then the docs")).fixture.call("bash", json!({"command": "make"}));
        user.assert_screen("card_with_draft").send(keys).send([press(Enter)]);
        assert!(user.answer().choice == Choice::Allow && user.sees().contains("then the docs"));
    }
    let mut user = at_command("make");
    assert_eq!(user.send([key('n'), press(Down), press(Enter)]).answer().choice, Choice::Deny);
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
    user.send([Down, Down].map(press))
        .send([key(' '), press(Up), press(Up), key(' ')])
        .assert_screen("card_question_multi");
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
    let shown = user.send([press(Down), press(Enter), press(Esc)]).types("2").sees();
    assert!(user.fixture.state.card().is_none() && shown.contains("Tabs") && shown.contains("Total"), "{shown}");
}

#[test]
fn a_plan_is_edited_and_approved_with_another_role() {
    let mut user = User::at(Fixture::at_plan());
    user.assert_screen("card_plan").send([ctrl('e'), Input::Paste("# Mine\n".into()), ctrl('s')]);
    assert!(user.sees().contains("Plan (edited): Mine"));
    user.send([ctrl('r')]).types("1");
    assert!(user.answer().role.as_ref().is_some_and(|role| role != "implement"));
    assert_eq!(user.fixture.state.plan.status, PlanStatus::Approved);
    user.assert_screen("card_plan_approved").enter("/plan").assert_screen("plan_panel");
}

#[test]
fn refining_needs_words_and_an_outside_edit_is_saved() {
    let mut user = User::at(Fixture::at_plan());
    user.send([ctrl('g'), Input::Edited("# Shorter\r\n".into())]);
    assert!(user.fixture.state.plan.is_edited);
    assert_eq!(user.types("3").send([press(Enter)]).said.len(), 1);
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
    viewer.handle(&crate::testing::key('1'), &fixture.scene());
    assert_widths("viewer_card", 24, |area, buffer| viewer.draw(area, buffer, &fixture.scene()));
}

fn at_checkpoint() -> User {
    use jar_events::diff::Author::Outside;
    let mut fixture = Fixture::empty();
    fixture.set("pair.mode", "agent-driver").set("pair.plan_phase", "false");
    let settings = fixture.machine.settings.policy.clone().into();
    fixture.feed(jar_events::setup::Configured { settings, tools: None }).snapshot(Outside);
    fixture.file("src/auth.rs", "clear();\n").file("src/備考.rs", "a\nb\n").snapshot(Outside).prompt("Fix logout");
    let summary = "Logging out now clears the stored token.";
    let said = json!({"summary": summary, "next": "the refresh path", "files": ["src/auth.rs", "tests/auth.rs"]});
    fixture.call("checkpoint", said);
    User::at(fixture)
}

#[test]
fn a_checkpoint_sets_claims_apart_and_picks_a_file_to_walk_through() {
    let mut user = at_checkpoint();
    user.assert_screen("card_checkpoint").types("2").send([press(Esc)]);
    assert!(user.said.is_empty() && user.sees().contains("Keep going"));
    user.types("2").send([press(Down), press(Enter)]);
    assert_eq!((user.answer().choice, user.answer().text.as_deref()), (Choice::Explain, Some("src/備考.rs")));
}

#[test]
fn a_checkpoint_shows_its_diff_which_answers_nothing() {
    let mut user = at_checkpoint();
    user.send([press(crossterm::event::KeyCode::Tab)])
        .assert_screen("card_checkpoint_diff")
        .send([press(Enter), press(Esc)]);
    assert!(user.said.is_empty() && user.sees().contains("Keep going"));
}
