//! Many branches, read in one pass.

use std::collections::BTreeSet;
use std::convert::Infallible;

use super::verifying::{large_body, snapshot};
use super::*;
use crate::ancestry::link_up;
use crate::{Folds, Point, Report, Trail, Verifier};

/// Each with its parent and the event that it continues. Some cuts are inside a frame, or among inherited events.
const BRANCHES: [(&str, &str, u64); 6] =
    [("b", "a", 8), ("c", "a", 4), ("d", "b", 11), ("e", "b", 2), ("f", "d", 9), ("g", "d", 14)];

/// Returns the sessions, parents first, and a body and a file that the packs hold for the first.
fn family(store: &Store) -> (Vec<SessionId>, [Hash; 2]) {
    let mut root = session(store, "a", 2, 3);
    let packed = [large_body(&mut root), snapshot(&mut root, "a")];
    append(&mut root, 9..=10);
    for (number, (name, parent, cut)) in (1..).zip(BRANCHES) {
        let mut branch = store.create(branch_header(name, &store.history(id(parent)).unwrap(), cut)).unwrap();
        append(&mut branch, 20 + number..=21 + number);
        snapshot(&mut branch, name);
        append(&mut branch, 3..=3);
    }
    (["a"].into_iter().chain(BRANCHES.map(|(name, ..)| name)).map(id).collect(), packed)
}

fn orders(ids: &[SessionId]) -> [Vec<SessionId>; 3] {
    [ids.to_vec(), ids.iter().rev().copied().collect(), BTreeSet::from_iter(ids).into_iter().copied().collect()]
}

#[test]
fn a_fold_visits_each_event_once_in_any_order() {
    let (_dir, store) = new_store();
    let (ids, _) = family(&store);
    for order in orders(&ids) {
        let (pass, folds, mut visited) = (store.for_one_pass(), Folds::new(store.forks(&ids)), 0);
        for id in order {
            let history = pass.history(id).unwrap();
            let Ok(addresses) = folds.fold(&history, u64::MAX, Vec::new(), |mut addresses, seqs| {
                visited += seqs.clone().count();
                addresses.extend(seqs.map(|seq| history.address(seq).unwrap()));
                Ok::<_, Infallible>(addresses)
            });
            let alone = addressed(&store.history(id).unwrap());
            assert_eq!(addresses, Vec::from_iter(alone.into_iter().map(|(address, _)| address)));
        }
        assert_eq!(visited, 10 + 4 * BRANCHES.len());
    }
}

#[test]
fn what_depends_on_bodies_is_not_shared_with_a_session_that_reads_them_otherwise() {
    let (_dir, store) = new_store();
    let (ids, _) = family(&store);
    let (folds, (hash, original)) = (Folds::of_objects(store.forks(&ids)), event(1).1);
    let first_body = |history: History| {
        folds.fold(&history, u64::MAX, None, |known: Option<Arc<[u8]>>, _| {
            known.map_or_else(|| history.object(&hash), Ok).map(Some)
        })
    };
    let (_, replacement) = body("masked");
    let masked = store.history(id("b")).unwrap().with_replacements([(hash, replacement.clone())].into());
    assert_eq!(first_body(masked).unwrap(), Some(replacement));
    assert_eq!(first_body(store.history(id("a")).unwrap()).unwrap(), Some(original));
}

#[test]
fn verifying_together_says_of_each_session_what_verifying_it_alone_says() {
    let (_dir, store) = new_store();
    let (ids, packed) = family(&store);
    let said = |report: Report| {
        (report.events, report.bodies, Vec::from_iter(report.problems.iter().map(|it| it.to_string())))
    };
    let failing = || {
        let store = Store::open(store.root());
        let alone = |id| said(Verifier::default().session(&store, id));
        for order in orders(&ids) {
            let (pass, mut verifier) = (store.for_one_pass(), Verifier::new(store.forks(&ids)));
            for id in order {
                assert_eq!(said(verifier.session(&pass, id)), alone(id));
            }
        }
        ids.iter().filter(|id| !alone(**id).2.is_empty()).count()
    };
    assert_eq!(failing(), 0);
    let (good, mut most) = (log_bytes(&store, "a"), 0);
    for at in (0..good.len()).step_by(61) {
        let mut bad = good.clone();
        bad[at] ^= 1;
        overwrite_log(&store, "a", &bad);
        most = most.max(failing());
    }
    assert_eq!(most, ids.len());
    overwrite_log(&store, "a", &good);
    store.packs().retain(|hash| !packed.contains(hash)).unwrap();
    assert_eq!(failing(), 5);
}

#[test]
fn a_trail_needs_what_each_stretch_needs_alone() {
    let (_dir, store) = new_store();
    let (ids, _) = family(&store);
    for order in orders(&ids) {
        let (mut trail, none) = (Trail::default(), BTreeSet::new());
        for history in order.into_iter().map(|id| store.history(id).unwrap()) {
            let (after, through) = (history.header().base().0, history.head().0);
            let alone = history.needed_with(after, through, &none).unwrap();
            assert_eq!(trail.needed_with(&history, (after, through), &none).unwrap(), alone);
        }
    }
}

#[test]
fn a_chain_may_be_deeper_than_the_stack() {
    const DEPTH: u64 = 30_000;
    let (_dir, store) = new_store();
    let root = session(&store, "a", 1, 1).history().clone();
    let (log, cut) = (root.own().unwrap(), root.point(1).unwrap());
    let number = std::cell::Cell::new(0);
    let open = |_| {
        let parent = Point { session: id(&number.replace(number.get() + 1).to_string()), ..cut };
        let mut segment = log.with_source(log.source.clone());
        segment.header = Arc::new(Header { parent: (number.get() < DEPTH).then_some(parent), ..header("a") });
        Ok(segment)
    };
    let nearest = link_up(&branch_header("b", &root, 1), |_| None, open, |_| Ok(Default::default())).unwrap();
    assert_eq!(crate::ancestry::Link::chain(nearest.as_ref()).count() as u64, DEPTH);
    std::thread::Builder::new().stack_size(64 << 10).spawn(|| drop(nearest)).unwrap().join().unwrap();
}
