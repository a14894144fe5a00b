//! Checks, reruns, bundles, redaction and usage of a whole team.

use jar_testkit::{Reply, Sandbox};
use serde_json::Value;

use super::{Team, delegate, worker};
use crate::recording::{bash, read};
use crate::sandbox::{can_confine, sandbox};
use crate::trees::write;

const SECRET: &str = "ghp_0123456789abcdefghijABCDEFGHIJ012345";

fn spent(jar: &Sandbox, args: &[&str]) -> Value {
    jar.jar(&[&["usage", "--json"], args].concat()).success().json()["total"].clone()
}

impl Team {
    #[track_caller]
    fn export(&self, reference: &str, args: &[&str]) -> String {
        let path = self.tmp().join("team.replay").to_str().unwrap().to_owned();
        self.jar(&[&["export", reference, "-o", &path], args].concat()).success();
        path
    }

    /// The newest session's bundle is all that another store needs, also to import it under ids that are taken.
    #[track_caller]
    pub(super) fn assert_bundle_stands_alone(&self) {
        let (bundle, elsewhere) = (self.export("1", &[]), sandbox());
        let last = format!("(session {}): ok", self.worker_session(1));
        elsewhere.jar(&["verify", &bundle]).success().stdout_has(&self.worker_session(1));
        elsewhere.jar(&["replay", &bundle, "--check"]).success().stdout_has(&last);
        if can_confine() {
            elsewhere.jar(&["replay", &bundle, "--rerun"]).success().stdout_has("worker");
        }
        let other_project = elsewhere.tmp().to_str().unwrap().to_owned();
        for project in [".", ".", &other_project] {
            elsewhere.jar(&["-C", project, "import", &bundle]).success();
            elsewhere.jar(&["-C", project, "replay", "1", "--check"]).success().stdout_has("worker w1");
        }
        assert_eq!(spent(&elsewhere, &[]), spent(&elsewhere, &[&bundle]));
        elsewhere.jar(&["gc"]).success();
        elsewhere.jar(&["verify", "--all"]).success();
    }
}

fn three_workers() -> Team {
    let team = Team::with_files(&[("a.txt", "a\n")]);
    team.script(1, [read("a.txt")]);
    team.script(3, [write("big.txt", &"a long line\n".repeat(20_000)), bash("cat a.txt a.txt > b.txt")]);
    let tasks = delegate(&[("fresh", "Look."), ("fork", "Think."), ("worktree", "Build.")]);
    let waits = [1, 2, 3].map(|number| worker("wait", number));
    team.lead(&["Go."], [write("mine.txt", "mine\n"), tasks].into_iter().chain(waits).chain([worker("stop", 3)]));
    team
}

#[test]
fn a_bundle_holds_the_team_and_usage_counts_each_call_once() {
    let team = three_workers();
    assert_eq!(spent(&team, &[])["calls"], team.server.requests().len());
    assert_eq!(spent(&team, &["1"]), spent(&team, &[]));
    assert_eq!(spent(&team, &[&team.export("1", &[])]), spent(&team, &[]));
    team.assert_bundle_stands_alone();

    let count = || team.jar(&["sessions", "--all", "--json"]).success().json().as_array().unwrap().len();
    team.jar(&["import", &team.export("1", &[])]).success();
    assert_eq!(count(), 4);
    for seq in team.fields("worker_reported", "seq") {
        let early = team.export(&format!("1@{seq}"), &["--snapshots", "none"]);
        team.jar(&["verify", &early]).success();
        team.jar(&["replay", &early, "--check"]).success();
    }
}

#[test]
fn an_imported_team_goes_on_where_its_ids_are_taken() {
    let team = Team::with_files(&[("a.txt", "a\n")]);
    team.leave_unmerged([write("b.txt", "b\n")]);
    let (bundle, other) = (team.export("1", &[]), team.write(team.tmp().join("other/a.txt"), "a\n"));
    let project = other.parent().unwrap().to_str().unwrap();
    team.jar(&["-C", project, "import", &bundle]).success();
    team.lead(&["-C", project, "--resume", "1", "Take it."], [worker("stop", 1)]);
    assert_eq!(team.read(other.with_file_name("b.txt")), "b\n");
    assert!(!team.exists("b.txt") && team.worktrees().len() == 1);
    team.assert_sound();
}

#[test]
fn a_check_names_the_worker_that_diverges_and_will_not_update_it() {
    let team = Team::with_files(&[("a.txt", "a\n")]);
    team.script(1, [Reply::http_error(503, "busy").retry_after_ms(1)]);
    team.lead(&["Go."], [delegate(&[("fork", "Try twice.")]), worker("wait", 1)]);
    let bundle = team.export("1", &[]);
    let check = ["replay", &bundle, "--check", "--set", "retry.max_retries=0", "--update"];
    team.jar(&check).exits(1).stdout_has("worker w1 (session ").stdout_has("cannot be updated");
}

#[test]
fn a_rerun_names_the_worker_whose_call_ends_otherwise() {
    if !can_confine() {
        return jar_testkit::skip("there is no sandbox here");
    }
    let team = Team::with_files(&[("a.txt", "a\n")]);
    team.leave_unmerged([bash("echo $HOME > home.txt")]);
    team.jar(&["replay", "1", "--rerun"]).exits(1).stdout_has("worker w1 (session ").stdout_has("home.txt");
}

#[test]
fn a_secret_that_only_a_worker_saw_is_redacted() {
    let team = Team::with_files(&[("a.txt", "a\n")]);
    team.leave_unmerged([write("token.txt", &format!("{SECRET}\n"))]);
    team.go_on([worker("discard", 1)]);
    let theirs = team.worker_session(1);
    let shows_secret = |jar: &Sandbox| {
        let views = ["--events", "--diff"].map(|view| jar.jar(&["replay", &theirs, view]).success().stdout());
        views.iter().any(|view| view.contains(SECRET))
    };
    let elsewhere = sandbox();
    elsewhere.jar(&["import", &team.export("1", &[])]).success();
    elsewhere.jar(&["verify", "--all"]).success();
    assert!(shows_secret(&team) && !shows_secret(&elsewhere));
    team.jar(&["redact", "1", "--yes"]).success().stdout_has(&theirs);
    assert!(!shows_secret(&team) && !team.stores(SECRET));
    team.jar(&["verify", "1"]).success().stdout_has(&theirs);
}
