use super::verifying::{large_body, snapshot};
use super::*;
use crate::{LostFile, Salvage, Verifier};

fn seqs(salvage: &Salvage) -> Vec<u64> {
    salvage.records.keys().copied().collect()
}

#[test]
fn a_changed_byte_costs_at_most_its_own_frame_and_nothing_wrong_is_saved() {
    let (_dir, store) = new_store();
    let mut writer = store.create(header("a")).unwrap();
    let ends = [1, 3, 5].map(|first| {
        append(&mut writer, first..=first + 1);
        log_bytes(&store, "a").len()
    });
    let good = log_bytes(&store, "a");
    for at in 0..good.len() {
        let mut bad = good.clone();
        bad[at] ^= 4;
        overwrite_log(&store, "a", &bad);
        let (salvage, frame) = (store.salvage(id("a")).unwrap(), ends.iter().position(|end| at < *end).unwrap() as u64);
        for seq in 1..=6 {
            match salvage.records.get(&seq) {
                Some(record) => assert_eq!(*record, event(seq).0, "byte {at}"),
                None => {
                    assert_eq!((seq - 1) / 2, frame, "byte {at}");
                    assert!(seq <= salvage.last_seq || salvage.tail_bytes > 0, "byte {at} hides event {seq}");
                }
            }
        }
    }
}

#[test]
fn a_branch_without_its_header_finds_its_parent_and_is_saved_whole() {
    let (_dir, store) = new_store();
    let parent = session(&store, "a", 2, 2);
    let mut branch = store.branch(branch_header("b", parent.history(), 3)).unwrap();
    let last = append(&mut branch, 8..=9)[1];
    let mut bytes = log_bytes(&store, "b");
    bytes[20] ^= 1;
    overwrite_log(&store, "b", &bytes);

    let mut salvage = store.salvage(id("b")).unwrap();
    assert_eq!((&salvage.header, seqs(&salvage), salvage.tail_bytes), (&None, vec![1, 2, 3, 4, 5], 0));
    let records = std::mem::take(&mut salvage.records).into_values();
    salvage.save(&header("c"), records, b"").unwrap();
    fs::remove_file(store.log_path(id("a"))).unwrap();
    assert_eq!(store.history(id("c")).unwrap().head(), (5, Some(last)));
    assert!(Verifier::default().session(&store, id("c")).problems.is_empty());
}

#[test]
fn a_lost_body_costs_its_event_and_a_lost_file_only_itself() {
    let (_dir, store) = new_store();
    let mut writer = session(&store, "a", 1, 1);
    let lost = [snapshot(&mut writer, "one"), large_body(&mut writer)];
    snapshot(&mut writer, "one");
    store.packs().retain(|hash| !lost.contains(hash)).unwrap();

    let mut salvage = store.salvage(id("a")).unwrap();
    assert_eq!((seqs(&salvage), &salvage.incomplete), (vec![1, 2, 4], &[(3, "note".into())].into()));
    assert_eq!(salvage.lost_files, [LostFile { seq: 2, path: "dir/file".into() }]);
    let records = std::mem::take(&mut salvage.records).into_values();
    salvage.save(&header("b"), records, b"").unwrap();
    assert!(Verifier::default().session(&store, id("b")).problems.is_empty());
    assert!(store.history(id("b")).unwrap().is_redacted(&lost[0]));
}
