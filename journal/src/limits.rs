//! The caps on stores, bundles and snapshots, in the form that the reducers' `limits` describes.

/// An event, without its bodies
/// Past it: it is not written, and the run stops.
pub(crate) const MAX_RECORD_BYTES: usize = 64 << 20;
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
/// A chunk of a large file or directory, or a list of chunks
/// Past it: not written; read as damage.
pub const MAX_CHUNK_BYTES: usize = 64 << 10;
/// The least that the chunks of an object hold on average
/// Past it: not written; read as damage.
pub const MIN_CHUNK_BYTES: usize = 1 << 10;
/// Lists of chunks within each other
/// Past it: not written; read as damage.
pub(crate) const MAX_LIST_LEVELS: u8 = 12;
/// Events that `jar repair` bridges
/// Past it: refused, with exit 3.
pub(crate) const MAX_LOST_EVENTS: u64 = 10_000_000;
/// A bundle
/// Past it: refused unread, with exit 1.
pub const MAX_BUNDLE_BYTES: u64 = 8 << 30;
/// Workers in a bundle, and branches in a row in it
/// Past it: refused, with exit 1.
pub(crate) const MAX_BUNDLE_LOGS: usize = 4096;
/// Redactions in a bundle, times its workers
/// Past it: refused, with exit 1.
pub(crate) const MAX_BUNDLE_REDACTIONS: usize = 4_000_000;
/// A file of events and objects on a remote, unpacked
/// Past it: its session is not pushed, or not pulled.
pub const MAX_PARCEL_BYTES: usize = 250 << 20;
/// Its table of contents, or a page of a writer's list of sessions
/// Past it: the same.
pub const MAX_TABLE_BYTES: usize = 16 << 20;
/// One writer's list of sessions on a remote, unpacked
/// Past it: that writer's sessions are not pulled.
pub const MAX_INDEX_BYTES: usize = 128 << 20;
/// What one session brings from a remote at a time, unpacked
/// Past it: it is not pulled.
pub const MAX_PULLED_BYTES: u64 = 8 << 30;
/// Files in a project that is captured whole
/// Past it: untracked files count as ignored, unless they are already captured or `write` or `edit` touch them.
pub const MAX_PROJECT_FILES: u64 = 200_000;
/// Their size, in all
/// Past it: the same.
pub const MAX_PROJECT_BYTES: u64 = 4 << 30;
/// An ignored file that is kept for restores
/// Past it: jar's agent asks before it destroys one, and a change to one is named.
pub const MAX_PRIVATE_FILE_BYTES: u64 = 4 << 20;
/// Entries below an ignored directory that is kept for restores
/// Past it: the same.
pub const MAX_PRIVATE_DIR_ENTRIES: u64 = 256;
/// The size of its files
/// Past it: the same.
pub const MAX_PRIVATE_DIR_BYTES: u64 = 16 << 20;
/// Ignored files that are kept for restores, in all
/// Past it: env and key files are kept, and then the smallest.
pub const MAX_PRIVATE_FILES: u64 = 10_000;
/// The size of those
/// Past it: the same.
pub const MAX_PRIVATE_BYTES: u64 = 256 << 20;
/// Directories that one session watches for changes
/// Past it: or past the system's limit, each snapshot scans the whole project.
pub const MAX_WATCHED_DIRS: usize = 50_000;
/// File notifications between two snapshots
/// Past it: or past the system's limit, the next snapshot scans the whole project.
pub const MAX_NOTIFICATIONS: usize = 200_000;
/// Files that each snapshot looks at because they were opened lately
/// Past it: the system is asked which are still open.
pub const MAX_POLLED_OPEN_FILES: usize = 256;
/// Directories within each other
/// Past it: a snapshot skips them and says so; a recorded tree is refused.
pub const MAX_TREE_DEPTH: usize = 128;
/// Entries that a recorded tree spells out
/// Past it: refused.
pub const MAX_TREE_ENTRIES: u64 = 5_000_000;
/// An ignore file, a reflog, or a file by which git points to a repository
/// Past it: it is not read.
pub const MAX_GIT_FILE_BYTES: u64 = 16 << 20;
/// A file on a remote
/// Past it: not sent; read as damage.
pub const MAX_REMOTE_FILE_BYTES: u64 = 256 << 20;
/// Files in one listing of a remote
/// Past it: the remote is refused, with exit 1.
pub const MAX_REMOTE_FILES: usize = 1_000_000;
/// Seconds of silence from a remote, unless `JAR_REMOTE_TIMEOUT` gives another number
/// Past it: the push or pull stops, and can be run again.
pub const MAX_REMOTE_SILENCE_SECONDS: u64 = 60;
/// A file of age identities
/// Past it: refused, with exit 2.
pub const MAX_IDENTITY_BYTES: u64 = 1 << 20;
