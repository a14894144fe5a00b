//! Events that decode, with numbers that no session reaches. A bundle may hold any.

use jar_events::cards::{Answer, Choice, Reply};
use jar_events::context::Overflowed;
use jar_events::diff::{FileChange, FileStatus};
use jar_events::plan::Plan;

use super::driver::Driver;
use super::inputs::{PLAN, reply};
use crate::apply;
use crate::state::context::budget::Budget;

#[test]
fn a_line_count_that_could_overflow_a_sum_does_not_decode() {
    let decodes = |added, removed| {
        let bytes = rmp_serde::to_vec_named(&FileChange::new("a", FileStatus::Modified, added, removed)).unwrap();
        jar_events::unpack::named::<FileChange>(&bytes).is_ok()
    };
    assert!(decodes(u32::MAX.into(), u32::MAX.into()));
    assert!(!decodes(u64::MAX, 1) && !decodes(1, u64::MAX));
}

#[test]
fn a_refusal_of_the_largest_size_leaves_the_budget_as_it_was() {
    let mut state = Driver::prompted().state;
    let before = Budget::of(&state).unwrap().room_bytes;
    apply(&mut state, 0, &Overflowed { estimated_tokens: u64::MAX }.into());
    assert_eq!(Budget::of(&state).unwrap().room_bytes, before);
}

#[test]
fn a_plan_at_the_last_revision_can_still_be_submitted() {
    let mut driver = Driver::new();
    driver.command("plan a cache");
    driver.feed(Plan { revision: u32::MAX, ..driver.state.plan.clone() });
    driver.respond(reply().submit(PLAN));
    assert_eq!((driver.state.plan.revision, driver.state.cards.len()), (u32::MAX, 1));
}

#[test]
fn an_answer_with_the_largest_option_leaves_its_card_open() {
    let mut driver = Driver::answered(reply().ask());
    let replies = vec![Reply { chosen: vec![usize::MAX], text: None }];
    let answer = Answer { card_seq: driver.state.cards[0].seq, choice: Choice::Reply, text: None, replies, role: None };
    driver.feed(answer);
    assert_eq!((driver.state.cards.len(), driver.results().len()), (1, 0));
}
