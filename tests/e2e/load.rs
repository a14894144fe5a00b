//! `jar replay --load`

use jar_testkit::Reply;
use serde_json::{Value, json};

use crate::recording::{Recording, bash, done};

#[test]
fn the_load_is_priced_again_under_another_budget() {
    let jar = Recording::new();
    let write = |lines| Reply::calling("write", json!({"path": "a.txt", "content": "line\n".repeat(lines)}));
    jar.play(&["work"], [write(10), bash("ls"), bash("touch b; false"), bash("touch c"), write(100), done()]).success();
    let curve = |budget: &str| {
        let set = format!("pair.review_budget={budget}");
        let curve = jar.jar(&["replay", "1", "--load", "--json", "--set", &set]).success().json();
        let samples = curve["samples"].as_array().unwrap().iter().map(|at| json!([at["points"], at["reached"]]));
        (Value::from_iter(samples), curve["checkpoints"].clone())
    };
    assert_eq!(curve("200"), (json!([[50, []], [110, ["soft"]], [210, ["due"]]]), json!(1)));
    assert_eq!(curve("50"), (json!([[50, ["soft", "due"]], [110, ["blocked"]], [210, []]]), json!(3)));
    assert_eq!(jar.state()["review_load"]["points"], 210);

    let plot = jar.jar(&["replay", "1", "--load"]);
    plot.success().stdout_has("210  ########|").stdout_has("*due").stdout_has("would have asked for 1 checkpoint;");
    assert!(plot.stdout().lines().all(|line| line.chars().count() <= 80), "{}", plot.stdout());
}
