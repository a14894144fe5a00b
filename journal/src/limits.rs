//! The caps on stores, bundles and snapshots, in the form that the reducers' `limits` describes.

/// An event, without its bodies
/// Past it: it is not written, and the run stops.
pub const MAX_RECORD_BYTES: usize = 64 << 20;
/// The events or the small bodies of one step, unpacked
/// Past it: not written; read as damage.
pub const MAX_SECTION_BYTES: usize = 256 << 20;
/// A log's header
/// Past it: not written; read as damage.
pub const MAX_HEADER_BYTES: usize = 1 << 20;
/// A bundle's manifest, or a list of redactions
/// Past it: not written; read as damage.
pub const MAX_BLOCK_BYTES: u32 = 64 << 20;
/// A body or a file in the store, unpacked
/// Past it: not written; read as damage.
pub const MAX_OBJECT_BYTES: usize = 1 << 30;
/// Events that `jar repair` bridges
/// Past it: refused, with exit 3.
pub const MAX_LOST_EVENTS: u64 = 10_000_000;
/// A bundle
/// Past it: refused unread, with exit 1.
pub const MAX_BUNDLE_BYTES: u64 = 8 << 30;
/// Workers in a bundle, and branches in a row in it
/// Past it: refused, with exit 1.
pub const MAX_BUNDLE_LOGS: usize = 4096;
/// Files in a project that is captured whole
/// Past it: snapshots hold only the files already captured, and those that `write` or `edit` touch.
pub const MAX_PROJECT_FILES: u64 = 200_000;
/// Their size, in all
/// Past it: the same.
pub const MAX_PROJECT_BYTES: u64 = 4 << 30;
/// Directories within each other
/// Past it: a snapshot skips them and says so; a recorded tree is refused.
pub const MAX_TREE_DEPTH: usize = 128;
/// Entries that a recorded tree spells out
/// Past it: refused.
pub const MAX_TREE_ENTRIES: u64 = 5_000_000;
/// An ignore file, or a file by which git points to a repository
/// Past it: it is not read.
pub const MAX_GIT_FILE_BYTES: u64 = 16 << 20;
