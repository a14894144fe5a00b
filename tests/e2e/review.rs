//! Summaries, notes, commit trailers, and the exports for reviewers.

use jar_testkit::Reply;
use serde_json::{Value, json};

use crate::recording::{Recording, bash, done};
use crate::workflow::{PLAN, finish_task, submit, write};

const MARKUP: &str = "</script><img src=x onerror=\"document.title='ran'\"> ```` @octocat \u{202e}\x1b[2J";

/// An approved plan, a test that fails and then passes, and a last change that nothing checked.
fn reviewed() -> Recording {
    let recording = Recording::new();
    recording.write("test.sh", "grep hello hello.txt\n");
    recording.play(&["--plan", "Greet the visitor"], [submit(PLAN)]).exits(4);
    let work = [bash("sh test.sh"), write("hello.txt"), finish_task("1"), bash("sh test.sh"), write("late.txt")];
    recording.answer(&["approve"], work.into_iter().chain([Reply::text(MARKUP)])).success();
    recording
}

impl Recording {
    fn summary(&self, reference: &str) -> Value {
        self.jar(&["replay", reference, "--summary", "--json"]).success().json()
    }

    /// Exports twice, and requires the same bytes.
    pub(crate) fn report(&self, reference: &str, format: &str) -> String {
        let [first, second] = ["again", "report.html"].map(|name| {
            let path = self.tmp().join(name);
            self.jar(&["export", reference, "--format", format, "-o", path.to_str().unwrap()]).success();
            self.read(path)
        });
        assert!(first == second, "two exports differ");
        first
    }
}

#[test]
fn the_summary_says_what_was_asked_changed_and_checked() {
    let recording = reviewed();
    let summary = recording.summary("1");
    assert_eq!(summary["prompts"][0]["text"], "Greet the visitor");
    assert_eq!(summary["plan"], json!({"status": "approved", "text": PLAN}));
    assert_eq!(summary["tasks"], recording.state()["tasks"]);
    assert_eq!(summary["usage"], recording.state()["usage"]);
    assert_eq!([&summary["files"][0]["path"], &summary["files"][1]["path"]], ["hello.txt", "late.txt"]);
    let standing =
        |summary: &Value| json!(["outcome", "runs", "files_changed_after"].map(|field| &summary["checks"][0][field]));
    assert_eq!(standing(&summary), json!(["passed", 2, true]));
    let passed_seq = summary["checks"][0]["seq"].as_u64().unwrap();
    assert_eq!(standing(&recording.summary(&format!("1@{passed_seq}"))), json!(["passed", 2, false]));
    assert_eq!(standing(&recording.summary(&format!("1@{}", passed_seq - 1))), json!(["failed", 1, true]));

    let text = recording.jar(&["replay", "1", "--summary"]);
    text.success().stdout_has("[x] Write hello.txt").stdout_has("2 runs; files changed afterwards");
    assert!(!text.stdout().contains(['\x1b', '\u{202e}']), "{text}");
}

#[test]
fn a_note_leaves_an_open_card_alone_and_shows_at_its_point() {
    let recording = Recording::new();
    recording.play(&["--plan", "greet"], [submit(PLAN)]).exits(4);
    let (before, point) = (recording.state(), format!("1@{}", recording.fields("prompt", "seq")[0]));
    recording.jar(&["note", &point, "too vague"]).success();
    recording.jar(&["note", "1", " "]).exits(2).stderr_has("empty");
    recording.jar(&["note", "1@9999", "x"]).exits(2).stderr_has("no event 9999");
    assert_eq!(recording.state()["card"], before["card"]);
    assert_eq!(recording.state()["seq"], before["seq"].as_u64().unwrap() + 1);

    let timeline = recording.jar(&["replay", "1"]).success().stdout();
    let after_prompt = timeline.lines().skip_while(|line| !line.ends_with("user: greet")).nth(1);
    assert!(after_prompt.unwrap().ends_with("note: too vague"), "{timeline}");
    for format in ["html", "markdown"] {
        assert!(recording.report(&point, format).contains("too vague"), "{format}");
    }
    recording.jar(&["export", "1", "-o", "a.replay"]).success();
    assert_eq!(recording.summary("a.replay")["notes"][0]["text"], "too vague");
    recording.jar(&["note", "a.replay", "x"]).exits(2).stderr_has("bundle");

    recording.answer(&["approve"], [done()]).success();
    assert!(!String::from_utf8_lossy(&recording.server.received()[1].body).contains("too vague"));
    recording.assert_replays_exactly();
}

#[test]
fn the_viewer_shows_a_note_at_its_point() {
    let recording = Recording::with_a_session();
    recording.jar(&["note", "1@2", "look here"]).success();
    recording.on_terminal(&["replay", "1@2"]).wait_for("note: look here");
}

#[test]
fn a_branch_with_only_a_note_is_still_fresh() {
    let recording = Recording::new();
    recording.play(&["write"], [write("hello.txt"), done()]).success();
    recording.jar(&["branch", &format!("1@{}", recording.fields("prompt", "seq")[0])]).success();
    recording.jar(&["note", "1", "try again"]).success();
    recording.resume(&["again"]);
    // Only a fresh branch is given its parent's first snapshot, and so sees what the parent left behind.
    assert_eq!(recording.state()["diff"]["files"][0]["path"], "hello.txt");
    recording.jar(&["replay", "1", "--check"]).success();
}

#[test]
fn a_commit_leads_to_the_point_in_its_trailer() {
    let recording = Recording::with_a_session();
    let replay_of = |message: &str| {
        recording.git(&["commit", "--allow-empty", "-m", message]);
        recording.jar(&["replay", "--commit", "HEAD", "--state"])
    };
    let id = recording.id();
    recording.git(&["init"]);
    let state = replay_of(&format!("Fix\n\nJar-Session: {id}@3")).success().json();
    assert_eq!((&state["session"], &state["seq"]), (&json!(id), &json!(3)));
    recording.jar(&["replay", "--commit", "HEAD", "--check"]).success();
    recording.jar(&["--set", "git.path=/missing/git", "replay", "--commit", "HEAD"]).exits(1).stderr_has("install git");
    replay_of("Plain").exits(1).stderr_has("no Jar-Session trailer");
    replay_of("Odd\n\nJar-Session: ../a.replay").exits(1).stderr_has("not ID@SEQ");
    recording.jar(&["replay", "--commit", "nowhere"]).exits(2).stderr_has("no commit `nowhere`");
    let other = Recording::with_a_session().id();
    replay_of(&format!("Theirs\n\nJar-Session: {other}@3")).exits(1).stderr_has("not in this store");
}

#[test]
fn markdown_is_bounded_and_keeps_session_text_in_code() {
    let recording = reviewed();
    let many_files = bash("for n in $(seq 400); do seq 100 > file-$n.txt; done");
    recording.server.push([many_files, Reply::text(MARKUP)]);
    recording.jar(&["run", "--resume", "1", "more"]).success();
    let markdown = recording.report("1", "markdown");
    assert!(markdown.starts_with("## `Greet the visitor`\n\n- 402 files changed"), "{markdown}");
    assert!(markdown.len() < 65_536 && markdown.contains("more left out"), "{}", markdown.len());
    assert!(markdown.contains("`````text\n</script>") && markdown.contains("\\u{202e}\\x1b[2J\n`````\n"), "{markdown}");
    assert_eq!(markdown.matches("@octocat").count(), 1);
}

#[test]
fn the_page_holds_no_live_markup_and_names_no_address() {
    let recording = reviewed();
    recording.jar(&["note", "1", MARKUP]).success();
    let source = recording.report("1", "html");
    assert!(source.contains("default-src 'none'") && !source.contains("<img") && !source.contains("://"));
}
