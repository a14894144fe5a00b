//! Random file operations by tools, the shell and other people, held against what was seen on disk.
//!
//! `JAR_TEST_SEEDS=100` tries that many seeds. For a long run, name the cheapest test: `no_byte_of_the_users_is_lost`.

mod operations;
mod side_by_side;

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::PathBuf;

use operations::{OTHER, Operations};

use jar_testkit::sized;

use crate::recording::Recording;
use crate::trees::{Entry, Point, Tree, tree_of};

const TURNS: usize = 8;

fn seeds() -> Range<u64> {
    let number = |name, default| std::env::var(name).map_or(default, |number| number.parse().expect("a number"));
    let first = number("JAR_TEST_FIRST_SEED", 0);
    first..first + number("JAR_TEST_SEEDS", sized(1, 3))
}

/// A turn of one call, and the outside edits that followed it.
struct Turn {
    end: Point,
    before: Tree,
    after: Tree,
    after_outside_edits: Tree,
}

fn record(seed: u64, max_outside_edits: usize) -> (Recording, Vec<Turn>) {
    println!("seed {seed}");
    let (jar, mut operations, mut turns) = (Recording::new(), Operations::new(seed), Vec::<Turn>::new());
    for path in ["a", "b.txt", "d/e/f"] {
        jar.write(path, operations.text("start"));
    }
    if seed % 2 == 1 {
        jar.commit_all();
    }
    for _ in 0..TURNS {
        let before = jar.tree();
        let call = [operations.call(&before)];
        let end = match turns.last() {
            Some(last) => jar.turn_from(&last.end.session, call),
            None => jar.first_turn(call),
        };
        let after = jar.tree();
        for _ in 0..operations.below(max_outside_edits + 1) {
            let script = operations.outside_script(&jar.tree());
            jar.start(jar.program("sh").args(["-ec", &script])).wait().success();
        }
        turns.push(Turn { end, before, after, after_outside_edits: jar.tree() });
    }
    (jar, turns)
}

/// The start and each turn's end, with the files there and the turns that follow.
fn points(turns: &[Turn]) -> impl Iterator<Item = (Point, &Tree, &[Turn])> {
    let ends = turns.iter().enumerate().map(|(index, turn)| (turn.end.clone(), &turn.after, &turns[index + 1..]));
    [(turns[0].end.start(), &turns[0].before, turns)].into_iter().chain(ends)
}

fn differing<'a>(old: &'a Tree, new: &'a Tree) -> impl Iterator<Item = &'a PathBuf> {
    old.keys().chain(new.keys()).filter(|path| old.get(*path) != new.get(*path))
}

fn outside_marks(tree: &Tree) -> BTreeSet<&[u8]> {
    let lines = tree.values().flat_map(|entry| entry.bytes.split(|byte| *byte == b'\n'));
    lines.filter(|line| line.starts_with(OTHER.as_bytes())).collect()
}

/// A patch carries only the executable bit of a mode.
fn as_git_sees(tree: &Tree) -> Tree {
    let reduce = |entry: &Entry| Entry { mode: entry.mode.map(|mode| mode & 0o100), ..entry.clone() };
    tree.iter().map(|(path, entry)| (path.clone(), reduce(entry))).collect()
}

#[track_caller]
fn assert_undo_returns_to(jar: &Recording, expected: &Tree) {
    if jar.tree() != *expected {
        jar.jar(&["restore", "--undo"]).success();
        assert_eq!(jar.tree(), *expected);
    }
}

#[test]
fn every_snapshot_is_written_out_byte_for_byte_and_its_patch_leads_to_the_last() {
    for seed in seeds() {
        let (jar, turns) = record(seed, 2);
        let last = &turns[TURNS - 1];
        for event in jar.events().iter().filter(|event| event["kind"] == "snapshot") {
            let point = last.end.at(event["seq"].as_u64().unwrap());
            let turn = turns.iter().find(|turn| point.seq <= turn.end.seq).unwrap();
            let expected = if event["by"] == "outside" { &turn.before } else { &turn.after };
            assert_eq!(tree_of(&jar.check_out(&point)), *expected, "at {point}");
        }
        for (point, files, _) in points(&turns) {
            let directory = jar.check_out(&point);
            assert_eq!(tree_of(&directory), *files, "at {point}");
            let patch = jar.diff(&last.end, &["--since", &point.seq.to_string()]);
            if !patch.success().stdout.is_empty() {
                let file = jar.write(jar.tmp().join("patch"), &patch.stdout);
                jar.git(&["-C", directory.to_str().unwrap(), "apply", file.to_str().unwrap()]);
            }
            assert_eq!(as_git_sees(&tree_of(&directory)), as_git_sees(&last.after), "{patch}");
        }
    }
}

#[test]
fn alone_in_a_directory_every_point_restores_in_place_and_undo_returns() {
    for seed in seeds() {
        let (jar, turns) = record(seed, 0);
        for (point, files, _) in points(&turns) {
            let before = jar.tree();
            jar.restore(&point, &[]).success();
            assert_eq!(jar.tree(), *files, "at {point}");
            // Every other restore stays, so that the next has one to undo as well.
            if point.seq % 2 == 0 {
                assert_undo_returns_to(&jar, &before);
            }
        }
        jar.assert_checks(&turns[0].end.session);
    }
}

#[test]
fn no_outside_edit_is_ever_lost() {
    for seed in seeds() {
        let (jar, turns) = record(seed, 2);
        let now = jar.tree();
        for (point, files, later) in points(&turns) {
            let outcome = jar.restore(&point, &[]);
            if outcome.code() == Some(1) {
                assert_eq!(jar.tree(), now, "{}", outcome.stdout_has("conflict"));
                jar.restore(&point, &["--force"]).success();
            } else {
                outcome.success();
                assert_only_the_agents_work_is_undone(files, later, &now, &jar.tree());
            }
            assert_undo_returns_to(&jar, &now);
        }
        jar.assert_checks(&turns[0].end.session);
    }
}

/// `later` are the turns between the files at the point, `then`, and those before the restore, `now`.
fn assert_only_the_agents_work_is_undone(then: &Tree, later: &[Turn], now: &Tree, restored: &Tree) {
    let by_agent: BTreeSet<_> = later.iter().flat_map(|turn| differing(&turn.before, &turn.after)).collect();
    let mut by_others: BTreeSet<_> = differing(then, later.first().map_or(now, |turn| &turn.before)).collect();
    by_others.extend(later.iter().flat_map(|turn| differing(&turn.after, &turn.after_outside_edits)));
    for path in differing(now, restored) {
        assert!(by_agent.contains(path), "{path:?} was changed, though the agent never touched it");
    }
    for path in differing(then, restored) {
        assert!(by_others.contains(path), "{path:?} was not restored, though only the agent touched it");
    }
    let (old, kept) = (outside_marks(then), outside_marks(restored));
    for mark in outside_marks(now).difference(&old) {
        assert!(kept.contains(mark), "{} is lost from {now:#?} in {restored:#?}", mark.escape_ascii());
    }
}
