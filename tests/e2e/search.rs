//! Exact search across sessions, and the filters.

use jar_testkit::Reply;
use serde_json::{Value, json};

use crate::recording::{Recording, bash, done};

fn kinds(jar: &Recording, args: &[&str]) -> Vec<Value> {
    let hits = jar.jar(&[&["search", "--json", "--exact"], args].concat()).success().json();
    hits.as_array().unwrap().iter().map(|hit| hit["kind"].clone()).collect()
}

#[test]
fn words_phrases_and_filters_find_the_right_events() {
    let jar = Recording::new();
    let write = Reply::calling("write", json!({"path": "src/pond.txt", "content": "first\nQuokka"}));
    jar.play(&["the brown quokka jumps"], [write, done()]).success();
    assert_eq!(kinds(&jar, &["quokka"]), ["tool_call", "prompt"]);
    jar.play(&["another"], [bash("echo jumps brown"), done()]).success();

    assert_eq!(kinds(&jar, &["brown jumps"]), ["tool_result", "tool_call", "prompt"]);
    assert_eq!(kinds(&jar, &["\"brown quokka\""]), ["prompt"]);
    assert_eq!(kinds(&jar, &["brown", "--tool", "bash", "--limit", "1"]), ["tool_result"]);
    assert_eq!(kinds(&jar, &["brown", "--file", "src/pond.txt"]), ["prompt"]);
    assert_eq!(kinds(&jar, &["brown", "--project", ".", "--agent", "jar"]).len(), 3);
    for nothing in [&["\"quokka brown\""][..], &["brown", "--agent", "pi"], &["brown", "--until", "2020-01-01"]] {
        assert!(kinds(&jar, nothing).is_empty(), "{nothing:?}");
    }
    let hit = &jar.jar(&["search", "--json", "\"brown quokka\""]).success().json()[0];
    let events = jar.jar(&["replay", hit["ref"].as_str().unwrap(), "--events"]).success().json_lines();
    assert_eq!(
        (&events.last().unwrap()["text"], &hit["snippet"]),
        (&json!("the brown quokka jumps"), &events.last().unwrap()["text"])
    );
    jar.jar(&["search", "?!"]).exits(2);
}

#[test]
fn what_is_redacted_is_no_longer_found() {
    let jar = Recording::new();
    jar.play(&["the password is hunter2hunter2"], [done()]).success();
    assert_eq!(kinds(&jar, &["hunter2hunter2"]).len(), 1);
    jar.jar(&["redact", "1", "--text", "hunter2hunter2", "--yes"]).success();
    assert_eq!((kinds(&jar, &["hunter2hunter2"]).len(), kinds(&jar, &["password"]).len()), (0, 1));
}
