//! `jar manual`

use std::fs;

use crate::config::assert_page_ends_with;
use crate::sandbox::sandbox;

#[test]
fn the_manual_lists_the_current_commands() {
    const HEADER: &str = "| Command | Does |\n|---|---|\n";
    let printed = sandbox().jar(&["manual"]).success().stdout();
    assert_page_ends_with("docs/reference/commands.md", HEADER, printed.strip_prefix(HEADER).unwrap());
}

#[test]
fn each_command_has_a_man_page_with_its_options_and_with_examples_kept_in_lines() {
    let sandbox = sandbox();
    sandbox.jar(&["manual", "--man", "man/man1"]).success();
    let commands = sandbox.jar(&["manual", "--json"]).success().json();
    let commands = commands.as_array().unwrap();
    assert_eq!(fs::read_dir(sandbox.path("man/man1")).unwrap().count(), commands.len());
    for command in commands {
        let name = command["name"].as_str().unwrap().replace(' ', "-");
        let page = sandbox.read(format!("man/man1/{name}.1")).replace("\\-", "-");
        for flag in command["arguments"].as_array().unwrap().iter().filter_map(|one| one["flags"][0].as_str()) {
            assert!(page.contains(flag), "{name} lacks {flag}");
        }
    }
    assert!(sandbox.read("man/man1/jar-manual.1").contains(".nf\n  jar manual | less"));
}

#[test]
fn man_pages_that_cannot_be_written_are_an_error() {
    let sandbox = sandbox();
    sandbox.write("taken", "");
    sandbox.jar(&["manual", "--man", "taken"]).exits(1).stderr_has("cannot write man pages to taken");
}
