//! docs/reference/coming-from-pi.md names only commands, settings and tools that jar has.

use jar_events::settings::Spec;
use jar_reducers::tools::catalog::NAMES;

use crate::recording::Recording;
use crate::terminal::pty::Key;

const PAGE: &str = include_str!("../../docs/reference/coming-from-pi.md");

/// What stands in backticks, apart from each table's first column, which is the extension's.
fn names() -> impl Iterator<Item = &'static str> {
    let ours = |line: &'static str| line.strip_prefix("| ").map_or(line, |row| row.split_once(" | ").unwrap().1);
    PAGE.lines().map(ours).flat_map(|text| text.split('`').skip(1).step_by(2))
}

fn is_placeholder(word: &str) -> bool {
    word.chars().all(|letter| letter.is_ascii_uppercase())
}

fn has_word(text: &str, word: &str) -> bool {
    text.split(|letter: char| !letter.is_alphanumeric() && !"-/".contains(letter)).any(|found| found == word)
}

#[test]
fn every_setting_and_tool_exists() {
    let others: Vec<_> = names().filter(|name| !name.starts_with(['/', '-']) && !name.starts_with("jar ")).collect();
    assert!(others.len() > 80, "{others:?}");
    for name in others {
        let is_setting = Spec::of(&jar_events::settings::Key::parse(name)).is_ok();
        assert!(is_setting || NAMES.contains(&name), "`{name}` is neither a setting nor a tool");
    }
}

#[test]
fn every_command_and_option_exists() {
    let (jar, lines) = (Recording::new(), Vec::from_iter(names().filter_map(|name| name.strip_prefix("jar "))));
    assert!(lines.len() > 15, "{lines:?}");
    for line in lines {
        let words: Vec<_> = line.split(' ').collect();
        // An unknown first word would be a prompt, so each must stand in the help of those before it.
        let mut command = Vec::new();
        for (at, word) in words.iter().enumerate() {
            let help = jar.jar(&[&command[..], &["--help"]].concat()).success().stdout();
            let is_subcommand = command.len() == at && !word.starts_with('-');
            let is_listed = help.lines().any(|entry| entry.starts_with(&format!("  {word} ")));
            assert!(
                if is_subcommand { is_listed } else { has_word(&help, word) },
                "`jar {line}`: no `{word}` in {help}"
            );
            command.extend(is_subcommand.then_some(*word));
        }
    }
}

#[test]
fn every_slash_command_is_in_the_help_with_its_verb() {
    let jar = Recording::new();
    let mut terminal = jar.live(&[]);
    let help =
        terminal.resize(100, 120).submit("/help").wait_for("Commands").press(Key::Tab).wait_for("/quit").screen();
    let entries: Vec<_> = help.split("│ /").skip(1).map(|entry| format!("/{entry}")).collect();
    let lines: Vec<_> = names().filter(|name| name.starts_with('/')).collect();
    assert!(lines.len() > 40, "{lines:?}");
    for line in lines {
        let is_about = |entry: &String| line.split(' ').all(|word| is_placeholder(word) || has_word(entry, word));
        assert!(entries.iter().any(is_about), "`{line}` is not in {help}");
    }
}
