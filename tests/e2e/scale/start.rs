//! The short cuts that a start takes give what the long ways gave.

use crate::recording::{Recording, done};

/// A zone file with one offset for all time.
fn zone_file(offset_hours: i32) -> Vec<u8> {
    let counts = [0, 0, 0, 0, 1, 4].map(u32::to_be_bytes).concat();
    [&b"TZif"[..], &[0; 16], &counts, &(offset_hours * 3600).to_be_bytes(), &[0, 0], b"ZZZ\0"].concat()
}

#[test]
fn the_date_is_that_of_the_zone_by_name_or_by_path() {
    let mut recording = Recording::new();
    // These two are more than a day apart.
    let west = recording.write(recording.root().join("zones/Far/West"), zone_file(-12));
    let database = recording.root().join("zones");
    recording.write(database.join("Far/East"), zone_file(14));
    recording.set_env("TZDIR", database);
    recording.set_env("TZ", "Far/West");
    recording.play(&["one"], [done()]).success();
    for zone in ["Far/East".into(), west, "far/east".into()] {
        recording.set_env("TZ", &zone);
        recording.resume(&["more"]);
        assert!(recording.server.last_request().last_user_text().contains("date is now"), "{}", zone.display());
    }
}

#[test]
fn a_head_that_names_no_branch_is_not_told_to_the_model() {
    let recording = Recording::new();
    recording.git(&["init", "-b", "first-branch"]);
    recording.play(&["one"], [done()]).success();
    assert!(recording.server.last_request().system.contains("first-branch"));
    recording.write(".git/HEAD", "ref: refs/heads/first-branch\nand more words\n");
    recording.play(&["two"], [done()]).success();
    assert!(!recording.server.last_request().system.contains("more words"));
}
