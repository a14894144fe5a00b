//! What a call did where no snapshot looks, as far as files' times tell: what it moved in from there, and what it lost.

use std::collections::BTreeSet;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

use jar_events::diff::Snapshot;
use jar_journal::{History, Objects};
use jar_reducers::state::diff::DiffState;
use jar_reducers::tools::read_only::{Deed, deeds};
use jar_session::changes::{Comparison, unseen};
use jar_session::{Result, now_ms};
use jar_workspace::{Change, RelPath, each_file, is_build_output, lookup};

/// A file's times lag the clock by up to a kernel tick, or by two seconds where they are whole seconds.
const FINE_LAG_MS: i64 = 20;
const COARSE_LAG_MS: i64 = 2020;

/// A rename keeps a file's birth time. A move across file systems keeps only its modification time, as does a copy
/// that keeps times, so there the `line` decides.
pub(super) fn moved_in(objects: &History, before: &DiffState, now: &Snapshot, line: &str) -> Result<Vec<String>> {
    let Some(from) = before.kept else { return Ok(Vec::new()) };
    let changes = Comparison { line_counts: false, ..Comparison::new(objects, from, now.kept()) }.raw()?;
    let (root, moves) = (Path::new(&now.root), moves_files(line));
    let may_be_renamed_here = now.lost.is_empty() && changes.iter().any(|change| change.new.is_none());
    let has_arrived = |change: &&Change| {
        let Ok(file) = root.join(change.path.as_path()).symlink_metadata() else { return false };
        let lag_ms = if file.ctime_nsec() == 0 { COARSE_LAG_MS } else { FINE_LAG_MS };
        let began_ms = began_on_disk_ms(root, change, before.taken_ms, lag_ms) - lag_ms;
        let was_born = born_ms(&file).is_none_or(|born_ms| born_ms < began_ms);
        // As after `sed … >/tmp/new` and, in the next call, `mv /tmp/new file`.
        let is_edit = change.old.is_some() && born_ms(&file).is_some_and(|ms| ms > objects.header().created_ms);
        if is_edit && now.lost.is_empty() {
            false
        } else if milliseconds(file.mtime(), file.mtime_nsec()) < began_ms {
            // A file that is rewritten in place with its times kept, as by `cp -p`, has an old birth time too.
            moves || (was_born && (change.old.is_none() || !now.lost.is_empty()))
        } else {
            born_ms(&file).is_some() && was_born && change.old.is_none() && !may_be_renamed_here
        }
    };
    let old: BTreeSet<_> = changes.iter().filter_map(|change| Some(change.old?.hash)).collect();
    let has_new_content = |change: &&Change| change.new.is_some_and(|new| !old.contains(&new.hash));
    let mut arrived: Vec<_> = changes.iter().filter(has_new_content).filter(has_arrived).collect();
    if !arrived.is_empty() {
        let mut known = BTreeSet::new();
        each_file(objects, [from.tree.0], |_, file| _ = known.insert(file.hash))?;
        // An equal file is no proof of a copy once something unrecorded has gone.
        arrived.retain(|change| !now.lost.is_empty() || change.new.is_some_and(|new| !known.contains(&new.hash)));
    }
    Ok(arrived.iter().map(|change| change.path.to_string()).collect())
}

/// Those of the `named` paths that lie in a large ignored directory, and have gone or been rewritten during the call.
pub(super) fn lost_below_unlisted<'a>(
    objects: &dyn Objects,
    before: &DiffState,
    now: &Snapshot,
    named: impl Iterator<Item = &'a RelPath>,
) -> Result<Vec<String>> {
    let Some(from) = before.kept else { return Ok(Vec::new()) };
    let (root, hidden, mut lost) = (Path::new(&now.root), unseen(objects, from)?, BTreeSet::new());
    for path in named.filter(|path| hidden.covers(path)) {
        let is_named_already = now.lost.iter().any(|above| path.as_path().starts_with(above));
        let is_built = path.as_path().iter().any(|name| is_build_output(name.as_ref()));
        if is_named_already || is_built || lookup(objects, from.tree.0, path)?.is_some() {
            continue;
        }
        let file = root.join(path.as_path());
        // For one that has gone, the nearest directory tells that something went.
        let Some(found) = file.ancestors().find_map(|path| path.symlink_metadata().ok()) else { continue };
        let has_changed = milliseconds(found.mtime(), found.mtime_nsec()) >= before.taken_ms - FINE_LAG_MS;
        let was_there = born_ms(&found).is_none_or(|born_ms| born_ms < before.taken_ms - FINE_LAG_MS);
        if has_changed && was_there && hidden.covers(&RelPath::within(root, &file.join("..")).unwrap_or_default()) {
            lost.insert(path.to_string());
        }
    }
    Ok(lost.into_iter().collect())
}

fn moves_files(line: &str) -> bool {
    let is_move = |(_, deed)| matches!(deed, Deed::Run { program, .. } if program == "mv");
    let hints = ["git mv", "--remove-source-files", ".move(", ".replace(", "rename"];
    hints.iter().any(|hint| line.contains(hint)) || deeds(line, "/", "/").into_iter().any(is_move)
}

/// `taken_ms` by the file system's clock, which need not agree with jar's.
fn began_on_disk_ms(root: &Path, change: &Change, taken_ms: i64, lag_ms: i64) -> i64 {
    let on_the_way = change.path.as_path().ancestors().filter_map(|path| root.join(path).symlink_metadata().ok());
    let changed_ms = on_the_way.map(|found| milliseconds(found.ctime(), found.ctime_nsec())).max().unwrap_or(taken_ms);
    let now_ms = now_ms();
    if (taken_ms - lag_ms..=now_ms).contains(&changed_ms) { taken_ms } else { changed_ms - (now_ms - taken_ms).abs() }
}

fn born_ms(file: &Metadata) -> Option<i64> {
    file.created().ok()?.duration_since(UNIX_EPOCH).ok()?.as_millis().try_into().ok()
}

fn milliseconds(seconds: i64, nanoseconds: i64) -> i64 {
    seconds.saturating_mul(1000).saturating_add(nanoseconds / 1_000_000)
}
