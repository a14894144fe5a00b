//! Skills as a scripted model meets them.

use jar_testkit::Reply;
use serde_json::json;

use crate::recording::{Recording, bash, done, question};

pub(crate) fn skill(name: &str, description: &str, body: &str) -> String {
    format!("---\nname: {name}\ndescription: {description}\n---\n{body}\n")
}

fn load(name: &str) -> Reply {
    Reply::calling("load_skill", json!({"name": name}))
}

#[test]
fn the_project_wins_over_the_user_and_the_user_over_the_bundle() {
    let jar = Recording::new();
    let shared = jar.home().join(".claude/skills");
    jar.write(".jar/skills/releases/SKILL.md", skill("releases", "From the project", "Tag first."));
    jar.write(shared.join("releases/SKILL.md"), skill("releases", "From the user", "Tag last."));
    jar.write(shared.join("git.md"), skill("git", "My own git habits", "Always sign."));
    let calls = load("releases").call("load_skill", json!({"name": "git"})).call("load_skill", json!({"name": "bugs"}));
    jar.play(&["go"], [calls, done()]).success();

    let first = &jar.server.requests()[0];
    assert!(first.contains("From the project") && first.contains("My own git habits"));
    assert!(!first.contains("From the user") && !first.contains("Tag first."));
    let last = jar.server.last_request();
    let results = last.results();
    assert!(results[0].text.contains("Tag first.") && results[1].text.contains("Always sign."), "{results:?}");
    assert!(results[2].text.contains("eproduc"), "{results:?}");
    std::fs::remove_dir_all(shared).unwrap();
    jar.assert_replays_exactly();
}

#[test]
fn a_skill_saved_on_windows_reads_like_a_clean_one_and_a_broken_one_is_named() {
    let jar = Recording::new();
    let saved = skill("deploy", "\"Deploying: with care\"", "Check the lights.").replace('\n', "\r\n");
    jar.write(".agents/skills/deploy/SKILL.md", format!("\u{feff}{saved}"));
    jar.write(".agents/skills/bare/SKILL.md", "No front matter.");
    jar.play(&["go"], [load("deploy"), done()]).success().stderr_has("bare");
    let request = jar.server.last_request();
    assert!(request.contains("Deploying: with care"));
    assert!(request.last_result().contains("Check the lights.") && !request.last_result().contains('\r'));
}

#[test]
fn an_unknown_name_gets_the_known_ones_even_in_plan_mode() {
    let jar = Recording::new();
    jar.play(&["--plan", "go"], [load("../../notes"), question()]).exits(4);
    assert!(jar.server.last_request().last_result().contains("writing-skills"));
}

#[test]
fn a_skill_that_comes_or_goes_is_announced_and_the_system_prompt_stays() {
    let jar = Recording::new();
    jar.write(".jar/skills/old.md", skill("old-way", "Soon gone", "Old."));
    jar.play(&["go"], [bash("rm .jar/skills/old.md"), done()]).success();
    let before = jar.server.last_request();
    jar.write(".jar/skills/new.md", skill("new-way", "Just written", "Brand new."));
    jar.play(&["--resume", "1", "again"], [load("new-way"), done()]).success();
    let after = jar.server.last_request();
    assert_eq!(before.system, after.system);
    assert!(after.contains("Just written") && after.contains("These skills are gone: old-way"));
    assert!(after.last_result().contains("Brand new."));
    jar.assert_replays_exactly();
}
