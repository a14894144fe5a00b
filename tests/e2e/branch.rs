//! `jar branch` and `jar run --resume` at an earlier point: state, files, and what the model hears of them.

use jar_testkit::{Dialect, Reply, sized};
use serde_json::{Value, json};

use crate::recording::{Recording, bash, done};
use crate::trees::{Point, tree_of, write};

const FILES_NOTICE: &str = "differ from what this conversation shows";

impl Recording {
    #[track_caller]
    fn branch(&self, point: &Point, args: &[&str]) -> Point {
        let created = self.jar(&[&["branch", &point.to_string(), "--json"], args].concat()).success().json();
        Point { session: created["id"].as_str().unwrap().into(), seq: point.seq }
    }

    #[track_caller]
    fn state_of(&self, reference: &str) -> Value {
        self.jar(&["replay", reference, "--state"]).success().json()
    }

    /// Two turns, of which the second changes `a.txt` again and adds `later.txt`. Returns the end of the first.
    fn two_turns(&self) -> Point {
        let first = self.first_turn([write("a.txt", "first\n")]);
        self.turn_from(&first.session, [bash("echo second | tee a.txt later.txt")]);
        first
    }

    fn assert_is_rewound_to_the_first_turn(&self) {
        assert_eq!((self.read("a.txt").as_str(), self.exists("later.txt")), ("first\n", false));
        let request = self.server.last_request();
        assert_eq!(request.calls().len(), 1);
        assert!(!request.contains("later.txt") && !request.contains(FILES_NOTICE), "{:?}", request.messages);
    }
}

fn every_event_can_be_branched_from(dialect: Dialect) {
    let jar = Recording::speaking(dialect);
    let calls = Reply::thinking("Two things.")
        .call("write", json!({"path": "a.txt", "content": "a\n"}))
        .call("bash", json!({"command": "echo ran >> calls"}));
    let end = jar.first_turn([calls]);
    let mut branches = Vec::new();
    // In a quick run the dialects share the events between them.
    let own_share = Dialect::ALL.iter().position(|known| *known == dialect).unwrap();
    let (skipped, step) = sized((own_share, Dialect::ALL.len()), (0, 1));
    for point in (1..=end.seq).skip(skipped).step_by(step).map(|seq| end.at(seq)) {
        let branch = jar.branch(&point, &[]);
        let (own, parents) = (jar.state_of(&branch.session), jar.state_of(&point.to_string()));
        assert_eq!(own["state_hash"].as_str().unwrap(), parents["state_hash"], "at {point}");
        // A prompt that was still queued at that point gets a request of its own.
        jar.play(&["--resume", &branch.session, "another way"], [done(), done()]).success();
        assert!(jar.server.last_request().contains("another way"), "at {point}");
        branches.push(branch.session);
    }
    let check: Vec<_> = ["replay", "--check"].into_iter().chain(branches.iter().map(String::as_str)).collect();
    jar.jar(&check).success();
    jar.assert_checks(&end.session);
    assert_eq!(jar.read("calls"), "ran\n");
    assert_eq!(jar.state_of(&end.session)["seq"], end.seq);
}

#[test]
fn every_event_can_be_branched_from_in_messages() {
    every_event_can_be_branched_from(Dialect::Messages);
}

#[test]
fn every_event_can_be_branched_from_in_responses() {
    every_event_can_be_branched_from(Dialect::Responses);
}

#[test]
fn every_event_can_be_branched_from_in_chat() {
    every_event_can_be_branched_from(Dialect::Chat);
}

#[test]
fn a_rewind_without_git_outlives_the_process_that_made_it() {
    let jar = Recording::new();
    let first = jar.two_turns();
    let branch = jar.branch(&first, &[]);
    jar.jar(&["restore", &branch.session]).success();
    let (own, parents) = (jar.state_of(&branch.session), jar.state_of(&first.to_string()));
    for key in ["tree", "plan", "tasks", "counts"] {
        assert_eq!(own[key], parents[key], "{key}");
    }
    jar.resume(&["again"]);
    assert_eq!(jar.id(), branch.session);
    jar.assert_is_rewound_to_the_first_turn();
    jar.assert_checks(&branch.session);
}

#[test]
fn resuming_earlier_with_a_restore_rewinds_files_and_conversation_together() {
    let jar = Recording::new();
    let first = jar.two_turns();
    jar.play(&["--resume", &first.to_string(), "--restore", "again"], [done()]).success();
    assert_ne!(jar.id(), first.session);
    jar.assert_is_rewound_to_the_first_turn();
    jar.assert_checks(&jar.id());
}

#[test]
fn without_a_restore_the_files_stay_and_the_model_is_told_which_differ() {
    let jar = Recording::new();
    let first = jar.two_turns();
    let files = jar.tree();
    jar.play(&["--resume", &first.to_string(), "again"], [done()]).success().stderr_has("--restore");
    assert_eq!(jar.tree(), files);
    let request = jar.server.last_request();
    assert!(request.contains(FILES_NOTICE) && request.contains("- a.txt (modified)\n- later.txt (added)"));
    jar.assert_checks(&jar.id());
}

#[test]
fn a_restore_without_a_branch_keeps_the_conversation_and_tells_the_model() {
    let jar = Recording::new();
    let first = jar.two_turns();
    jar.restore(&first, &[]).success();
    jar.resume(&["again"]);
    let request = jar.server.last_request();
    assert_eq!(request.calls().len(), 2);
    assert!(request.contains("The user restored") && request.contains("- a.txt (modified)\n- later.txt (deleted)"));
    jar.assert_replays_exactly();
}

#[test]
fn a_conflict_stops_a_resume_with_a_restore_before_any_request() {
    let jar = Recording::new();
    let first = jar.two_turns();
    jar.write("later.txt", "user\n");
    let (files, requests) = (jar.tree(), jar.server.received().len());
    jar.play(&["--resume", &first.to_string(), "--restore", "again"], []).exits(1).stderr_has("later.txt");
    assert_eq!((jar.tree(), jar.server.received().len()), (files, requests));
}

/// Branches from the first of two turns into `../attempt`, and works there.
fn work_in_a_directory_of_its_own(jar: &Recording, first: &Point) {
    let (directory, files) = (jar.root().join("attempt"), jar.tree());
    let branch = jar.branch(first, &["--into", "../attempt"]);
    assert_eq!(tree_of(&directory), tree_of(&jar.check_out(first)));
    assert_eq!(jar.read(directory.join("a.txt")), "first\n");
    jar.play(&["--resume", &branch.session, "again"], [write("own.txt", "own\n"), done()]).success();
    assert!(directory.join("own.txt").exists() && !jar.server.last_request().contains(FILES_NOTICE));
    jar.restore(&branch, &[]).success();
    assert_eq!(tree_of(&directory), tree_of(&jar.check_out(first)));
    assert_eq!(jar.tree(), files);
    jar.assert_checks(&branch.session);
}

#[test]
fn in_a_repository_a_branch_gets_a_worktree_at_the_recorded_commit() {
    let jar = Recording::with_files(&[("a.txt", "committed\n"), ("same.txt", "same\n")]);
    let recorded = jar.commit_all();
    let first = jar.two_turns();
    let later = jar.commit_all();
    work_in_a_directory_of_its_own(&jar, &first);
    assert!(jar.git(&["worktree", "list"]).contains("attempt"));
    assert_eq!(jar.git(&["-C", "../attempt", "rev-parse", "HEAD"]), recorded);
    assert_eq!(jar.git(&["-C", "../attempt", "status", "--porcelain"]), " M a.txt");
    assert_eq!(jar.git(&["rev-parse", "HEAD"]), later);
}

#[test]
fn without_a_commit_a_branch_gets_a_plain_copy() {
    for is_repository in [false, true] {
        let jar = Recording::new();
        if is_repository {
            jar.git(&["init"]);
        }
        work_in_a_directory_of_its_own(&jar, &jar.two_turns());
        assert!(!jar.exists("../attempt/.git"));
    }
}

#[test]
fn a_refused_branch_leaves_no_session() {
    let jar = Recording::new();
    let first = jar.two_turns();
    jar.write("../occupied/mine.txt", "mine\n");
    let (beyond, first) = (first.at(9999).to_string(), first.to_string());
    for args in [&[beyond.as_str()][..], &[&first, "--name", "123"], &[&first, "--into", "../occupied"]] {
        let refusal = jar.jar(&[&["branch"], args].concat());
        assert!(matches!(refusal.code(), Some(1 | 2)), "{refusal}");
        assert_eq!(jar.sessions().len(), 1, "{refusal}");
    }
    assert_eq!(tree_of(&jar.path("../occupied")).len(), 1);
}
