//! How often a question in plain words finds its session first, in the corpus of other agents' sessions.

use std::collections::HashMap;

use jar_testkit::corpus;

use crate::harness::git_project;
use crate::harness::table::{Row, Target};

const NAME: &str = "Model-labelled questions whose session comes first";
const QUESTIONS: &str = include_str!("questions.tsv");
const AGENTS: [&str; 6] = ["claude", "codex", "copilot", "gemini", "opencode", "pi"];
const LEAST_PERCENT: u64 = 85;

pub(crate) fn run() -> Vec<Row> {
    let Some(corpus) = corpus() else {
        return vec![Row::not_run(NAME, Target::Reaches(LEAST_PERCENT as f64 / 100.0), "no corpus")];
    };
    // A file's subagents and branches count as its session.
    let (sandbox, mut sources) = (git_project(), HashMap::new());
    for agent in AGENTS {
        for report in sandbox.jar(&["import", "--json", &corpus.join(agent).to_string_lossy()]).success().json_lines() {
            for session in report["sessions"].as_array().expect("a report lists sessions") {
                sources.insert(session.to_string(), report["source"].as_str().expect("and its file").to_owned());
            }
        }
    }
    let (mut right, mut all) = (0, 0);
    for (file, question) in QUESTIONS.lines().filter_map(|line| line.split_once('\t')) {
        let hits = sandbox.jar(&["search", "--json", "--limit", "1", question]).success().json();
        match sources.get(&hits[0]["session"].to_string()) {
            Some(source) if source.ends_with(file) => right += 1,
            other => eprintln!("missed: {question}: found {}", other.map_or("nothing", String::as_str)),
        }
        all += 1;
    }
    vec![Row::share(NAME, right, all, LEAST_PERCENT)]
}
