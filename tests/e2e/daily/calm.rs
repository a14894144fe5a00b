//! The transcript and the panels.

use jar_testkit::Reply;

use crate::recording::{Recording, bash, done};
use crate::terminal::pty::Key;

#[test]
fn a_command_shows_its_last_lines_once_and_no_notice_shows() {
    let jar = Recording::new();
    jar.server.push([done()]);
    let mut terminal = jar.live(&[]);
    terminal.resize(100, 70).submit("!seq -f 'row %g' 32; exit 3").wait_for("failed, exit 3");
    let screen = terminal.converse("what ran?", "Done.").screen();
    let rows: Vec<_> = screen.lines().map(str::trim).filter(|line| line.starts_with("row ")).collect();
    assert_eq!(rows, Vec::from_iter((3..=32).map(|row| format!("row {row}"))), "{screen}");
    assert!(screen.contains("2 earlier lines") && screen.matches("seq -f").count() == 1, "{screen}");
    terminal.press(Key::Ctrl('o')).wait_for_no("earlier lines");
    jar.quit(terminal);
}

#[test]
fn the_name_on_the_screen_is_listed_and_leads_to_the_session() {
    let jar = Recording::with_a_session();
    let listing = jar.jar(&["sessions"]).success().stdout();
    let name = listing.split(['[', ']']).nth(1).unwrap();
    let mut terminal = jar.on_terminal(&["resume", name]);
    let screen = terminal.wait_for("first prompt").screen();
    assert!(screen.matches(name).count() == 2 && !screen.contains(&jar.id()), "{screen}");
    jar.quit(terminal);
}

#[test]
fn a_commit_ends_with_the_trailer_shown_and_leaves_only_the_rest_to_review() {
    let jar = Recording::new();
    jar.git(&["init"]);
    jar.git(&["config", "user.name", "Test"]);
    jar.git(&["config", "user.email", "test@example.com"]);
    jar.server.push([bash("echo 1 > whole; echo 1 > part; echo 1 > unstaged"), done()]);
    jar.server.push([Reply::text("Add two"), Reply::text("Add the rest")]);
    let mut terminal = jar.live(&[]);
    terminal.resize(140, 44).converse("write", "Done.").wait_for("3 files +3");
    jar.git(&["add", "whole", "part"]);
    jar.write("part", "1\n2\n");
    let screen = terminal.submit("/commit").wait_for("Add two").wait_for("3 files +4").screen();
    terminal.press(Key::Enter).wait_for("you committed").wait_for("2 files +3");
    let message = jar.git(&["log", "--format=%B"]);
    assert!(screen.contains(&format!("{} ", message.trim().lines().last().unwrap())), "{message}\n{screen}");
    assert_ne!(jar.state()["review_load"]["points"], 0);

    terminal
        .submit("/commit")
        .wait_for("Add the rest")
        .press(Key::Enter)
        .wait_for(": Add the rest")
        .wait_for_no("/diff");
    jar.quit(terminal);
    assert_eq!(jar.state()["review_load"]["points"], 0);
}

#[test]
fn only_a_request_that_was_not_overcome_is_an_error() {
    let jar = Recording::new();
    jar.play(&["one"], [Reply::http_error(529, "busy").retry_after_ms(1), done()]).success();
    assert!(jar.report("1", "html").contains(r#""failures":[]"#));
    let mut viewer = jar.on_terminal(&["replay", "1@1"]);
    viewer.wait_for("Replay event").type_text("e").wait_for("No later error.").leave_with(Key::Ctrl('c'));

    jar.play(&["--resume", "1", "two"], [Reply::http_error(401, "revoked")]).exits(1);
    let mut viewer = jar.on_terminal(&["replay", "1@1"]);
    let failed_seq = &jar.fields("model_failed", "seq")[1];
    assert!(jar.report("1", "html").contains(&format!(r#""failures":[{failed_seq}"#)));
    viewer.wait_for("Replay event").type_text("e").wait_for(&format!("event {failed_seq} of"));
    viewer.leave_with(Key::Ctrl('c'));
}

#[test]
fn the_plot_names_the_tiers_as_the_screen_does() {
    let jar = Recording::new();
    jar.play(&["go"], [bash("touch a"), done()]).success();
    let plot = jar.jar(&["replay", "1", "--load", "--set", "pair.review_budget=100"]).success().stdout();
    assert!(plot.contains("growing: first reached") && plot.contains("full: never reached"), "{plot}");
}
