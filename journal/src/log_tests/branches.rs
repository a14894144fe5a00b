use super::*;
use crate::{Error, Point};

#[test]
fn a_branch_may_start_at_any_event_of_a_frame() {
    let (_dir, store) = new_store();
    let parent = session(&store, "a", 2, 3);
    for cut in 1..=6 {
        let name = format!("branch {cut}");
        drop(store.branch(branch_header(&name, parent.history(), cut)).unwrap());
        assert_holds(&store.history(id(&name)).unwrap(), 1..=cut);
        append(&mut store.resume(id(&name)).unwrap(), 20..=21);
        assert_holds(&store.history(id(&name)).unwrap(), (1..=cut).chain(20..=21));
    }
}

#[test]
fn a_branch_of_a_branch_may_start_before_its_parent_does() {
    let (_dir, store) = new_store();
    let root = session(&store, "a", 2, 3);
    let mut child = store.create(branch_header("b", root.history(), 4)).unwrap();
    append(&mut child, 20..=21);
    for (cut, numbers) in [(2, vec![1, 2]), (4, vec![1, 2, 3, 4]), (5, vec![1, 2, 3, 4, 20])] {
        let mut writer = store.create(branch_header(&format!("c{cut}"), child.history(), cut)).unwrap();
        append(&mut writer, 30..=30);
        assert_holds(&store.history(writer.id()).unwrap(), numbers.into_iter().chain([30]));
    }
}

#[test]
fn a_parent_point_that_is_not_on_the_chain_is_refused() {
    let (_dir, store) = new_store();
    let real = session(&store, "a", 1, 3).history().point(2).unwrap();
    let wrong = [1, 0, 9, u64::MAX].map(|seq| Point { seq, ..real });
    for parent in wrong.into_iter().chain([Point { session: id("absent"), ..real }]) {
        let refused = store.branch(Header { parent: Some(parent), ..header("b") });
        assert!(matches!(refused, Err(Error::Damaged { .. } | Error::NotFound { .. })), "{parent:?}");
    }
    assert_eq!(store.session_ids().unwrap(), [id("a")]);
}

#[test]
fn damage_after_the_cut_does_not_reach_a_branch() {
    let (_dir, store) = new_store();
    let parent = session(&store, "a", 200, 1);
    drop(store.branch(branch_header("b", parent.history(), 30)).unwrap());
    wreck_middle(&store, "a");
    assert_holds(&store.history(id("b")).unwrap(), 1..=30);
}

#[test]
fn a_branch_has_its_own_title_or_else_one_from_before_the_cut() {
    let (_dir, store) = new_store();
    let add_title =
        |writer: &mut Writer, text| writer.append(&[naming(&body(text), Flags::TITLE)], &[body(text)]).unwrap();
    let title = |name| store.summary(id(name)).unwrap().title;
    let mut parent = session(&store, "a", 1, 1);
    add_title(&mut parent, "inherited");
    store.branch(branch_header("early", parent.history(), 1)).unwrap();
    let mut late = store.branch(branch_header("late", parent.history(), 2)).unwrap();
    assert_eq!((title("early"), title("late")), (None, Some("inherited".into())));
    add_title(&mut late, "own");
    assert_eq!(title("late").unwrap(), "own");
}
