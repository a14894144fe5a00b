//! The examples in `--help`, and the commands that the manual names in passing.

use std::collections::BTreeMap;

use jar_testkit::Sandbox;

use super::pages::{Page, arguments_of_jar};
use crate::sandbox::sandbox;

/// Spans of code that begin with `jar` and are not for typing.
const NOT_COMMANDS: [&str; 2] = ["jar hook claude", "jar state 1"];

fn help(sandbox: &Sandbox, command: &str) -> String {
    sandbox.jar(&command.split_whitespace().chain(["--help"]).collect::<Vec<_>>()).success().stdout()
}

/// The indented lines under each heading that `is_wanted`.
fn entries(help: &str, is_wanted: impl Fn(&str) -> bool) -> Vec<&str> {
    let sections = help.split("\n\n").filter_map(|section| section.split_once(":\n"));
    sections.filter(|(heading, _)| is_wanted(heading)).flat_map(|(_, lines)| lines.lines().map(str::trim)).collect()
}

/// Every command's help, by its words after `jar`.
fn all_help(sandbox: &Sandbox) -> BTreeMap<String, String> {
    let (mut pages, mut pending) = (BTreeMap::new(), vec![String::new()]);
    while let Some(command) = pending.pop() {
        let text = help(sandbox, &command);
        let lists_commands = |heading: &str| {
            heading == "Commands" || (command.is_empty() && !["Options", "Examples"].contains(&heading))
        };
        let names = entries(&text, lists_commands).into_iter().filter_map(|line| line.split(' ').next());
        pending.extend(names.filter(|name| *name != "help").map(|name| format!("{command} {name}").trim().to_owned()));
        pages.insert(command, text);
    }
    assert!(pages.contains_key("demo") && pages.contains_key("config set"), "{:?}", pages.keys());
    pages
}

/// Runs nothing: jar reads all of its arguments before it finds that the directory is missing.
pub(super) fn parses(sandbox: &Sandbox, line: &str) -> Result<(), String> {
    let arguments = arguments_of_jar(line).ok_or_else(|| format!("`{line}` does not start jar"))?;
    // Any words pass for a prompt, so one that is no command must be in quotes.
    let first = arguments.split(' ').next().filter(|word| word.starts_with(char::is_alphabetic));
    if first.is_some_and(|word| sandbox.jar(&["help", word]).code() != Some(0)) {
        return Err(format!("`{line}` names no command"));
    }
    let script = format!("exec \"$0\" -C /absent {arguments}");
    let ran = sandbox.start(sandbox.program("sh").args(["-c", &script, env!("CARGO_BIN_EXE_jar")])).wait();
    let is_read = ran.stderr().contains("cannot work in /absent") || ran.code() == Some(0);
    if is_read { Ok(()) } else { Err(format!("`{line}` does not parse: {}", ran.stderr())) }
}

#[test]
fn a_wrong_example_does_not_parse() {
    for line in ["jar replay 1 --nope", "jar frobnicate", "jar export 1", "ls"] {
        assert!(parses(&sandbox(), line).is_err(), "{line}");
    }
}

#[test]
fn every_commands_help_has_examples_that_parse() {
    let (sandbox, mut faults) = (sandbox(), Vec::new());
    for (command, text) in all_help(&sandbox) {
        let examples = entries(&text, |heading| heading == "Examples");
        if !examples.iter().any(|example| example.contains(&format!("jar {command}"))) {
            faults.push(format!("`jar {command} --help` has no example of it"));
        }
        // Two spaces set an example apart from its explanation.
        faults.extend(examples.iter().filter_map(|line| parses(&sandbox, line.split("  ").next()?).err()));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_commands_and_options_that_the_prose_names_exist() {
    let (help, mut faults) = (all_help(&sandbox()), Vec::new());
    for page in Page::all() {
        for span in page.code_spans().filter(|span| span.starts_with("jar ") && !NOT_COMMANDS.contains(span)) {
            let words = span.split([' ', '\n', '[', ']']).skip(1).filter(|word| !word.is_empty());
            let words: Vec<_> = words.take_while(|word| *word != "--").collect();
            let command = words.first().filter(|word| word.starts_with(char::is_lowercase)).unwrap_or(&"");
            let own = help.get(&words[..words.len().min(2)].join(" ")).or(help.get(*command));
            let mut options = words.iter().filter(|word| word.starts_with("--"));
            if !own.is_some_and(|text| options.all(|option| text.contains(option))) {
                faults.push(format!("{}: `{span}`", page.path));
            }
        }
    }
    assert!(faults.is_empty(), "no such command or option: {faults:#?}");
}
