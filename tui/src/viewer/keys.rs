//! What each key of the viewer asks for.

use crossterm::event::KeyCode;

use super::find::{Direction, Target};
use super::tabs::Tab;
use crate::Input;

pub(super) const KEYS: &[(&str, &str)] = &[
    ("left/right h/l", "step by event"),
    ("c / C", "next / previous tool call"),
    ("L / H", "next / previous end of a turn"),
    ("e / E", "next / previous error"),
    ("m / M", "next / previous change to any file"),
    ("o / O", "the same, to the file selected in Diff or Files"),
    ("d / D", "next / previous event about a worker"),
    ("i", "step into that worker; q comes back"),
    ("home / end", "first / last event"),
    (":", "go to an event by its number"),
    ("s or /", "search; in Diff and Files, / filters the paths"),
    ("n / N", "next / previous match; in Diff, hunk"),
    ("space", "play or pause"),
    ("+ / -", "play faster / slower"),
    ("f", "follow a session that is being written"),
    ("tab 1-5", "Transcript, State, Diff, Files, Request"),
    ("a", "Diff: this step or since the start; Request: raw or indented"),
    ("pgup/pgdn", "scroll; outside Transcript also up/down, j/k and g/G"),
    ("ctrl+o ctrl+b", "Transcript: expand all cards; browse and copy"),
    ("J / K", "Diff and Files: next / previous file"),
    ("t [ ] w", "Diff: side by side; less and more context; wrap"),
    ("y", "Request: copy it"),
    ("T", "hide or show the timeline"),
    ("b", "branch from here into a live session"),
    ("q esc", "leave"),
];

pub(super) enum Command {
    Seek(u64),
    Find(Target, Direction),
    FindChangeToSelected(Direction),
    FindAgain(Direction),
    Ask(Question),
    TogglePlay,
    Speed { faster: bool },
    ToggleFollow,
    Show(Tab),
    ToggleTimeline,
    StepIn,
    Help,
    Branch,
    Suspend,
    Quit,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Question {
    Position,
    Search,
    Worker,
}

/// The keys that mean the same on every tab.
pub(super) fn everywhere(input: &Input, seq: u64, tab: Tab) -> Option<Command> {
    use KeyCode::{BackTab, Char, End, Home, Left, Right};
    let key = input.plain()?;
    Some(match key {
        Left | Char('h') => Command::Seek(seq.saturating_sub(1)),
        Right | Char('l') => Command::Seek(seq + 1),
        Home => Command::Seek(1),
        End => Command::Seek(u64::MAX),
        Char('H') => Command::Find(Target::TurnEnd, Direction::Back),
        Char('L') => Command::Find(Target::TurnEnd, Direction::Forward),
        Char('c' | 'C') => Command::Find(Target::Call, by_case(key)),
        Char('e' | 'E') => Command::Find(Target::Error, by_case(key)),
        Char('m' | 'M') => Command::Find(Target::AnyChange, by_case(key)),
        Char('o' | 'O') => Command::FindChangeToSelected(by_case(key)),
        Char('d' | 'D') => Command::Find(Target::Worker, by_case(key)),
        Char('i') => Command::StepIn,
        Char(':') => Command::Ask(Question::Position),
        Char('s') => Command::Ask(Question::Search),
        Char(' ') => Command::TogglePlay,
        Char('+' | '=' | '-') => Command::Speed { faster: key != Char('-') },
        Char('f') => Command::ToggleFollow,
        KeyCode::Tab => Command::Show(tab.after(1)),
        BackTab => Command::Show(tab.after(Tab::ALL.len() - 1)),
        Char(digit @ '1'..='9') => Command::Show(*Tab::ALL.get(digit as usize - '1' as usize)?),
        Char('T') => Command::ToggleTimeline,
        Char('?') => Command::Help,
        Char('b') => Command::Branch,
        Char('q') => Command::Quit,
        _ => return None,
    })
}

/// The keys that a tab may have its own use for.
pub(super) fn left_over(input: &Input, seq: u64) -> Option<Command> {
    use KeyCode::{Char, Down, Esc, Up};
    Some(match (input.plain(), input.ctrl()) {
        (Some(Up | Char('k')), _) => Command::Seek(seq.saturating_sub(1)),
        (Some(Down | Char('j')), _) => Command::Seek(seq + 1),
        (Some(Char('/')), _) => Command::Ask(Question::Search),
        (Some(key @ Char('n' | 'N')), _) => Command::FindAgain(by_case(key)),
        (Some(Esc), _) | (_, Some(Char('c' | 'd'))) => Command::Quit,
        (_, Some(Char('z'))) => Command::Suspend,
        _ => return None,
    })
}

fn by_case(key: KeyCode) -> Direction {
    if matches!(key, KeyCode::Char('A'..='Z')) { Direction::Back } else { Direction::Forward }
}
