//! Snapshots, diffs and git facts of a directory.
