//! inotify, which queues an event before the system call that causes it returns. So to empty the queue is a barrier,
//! and no thread is needed.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use jar_journal::limits::{MAX_NOTIFICATIONS, MAX_WATCHED_DIRS};
use jar_journal::locked;
use jar_workspace::{Notifications, RelPath, Watched};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::Interest;
use crate::platform::entries;

/// Those that only this kernel writes to: ext2 to ext4, XFS, Btrfs, tmpfs, F2FS, ZFS, bcachefs and overlays.
const LOCAL_FILE_SYSTEMS: [u32; 8] =
    [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994, 0xf2f5_2010, 0x2fc1_2fc1, 0xca45_1a4e, 0x794c_7630];
const MIN_EVENT_BYTES: usize = 16;
const NAMES_PROBED_FOR_CASE: usize = 8;

struct Inotify {
    root: PathBuf,
    identity: (u64, u64),
    /// Its mount table, which signals each change. What is mounted over a directory gives no event.
    mounts: File,
    changes: Queue,
    /// Apart, so that a command which reads everything does not overflow the other.
    opens: Option<Queue>,
}

pub(super) fn start(root: &Path, interest: Interest) -> Option<Box<dyn Notifications>> {
    if folds_case(root) {
        return None;
    }
    let names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::ATTRIB;
    let (changes, opens) = match interest {
        Interest::Names => (Queue::new(names)?, None),
        Interest::Contents => {
            // A write through a mapping gives no event until the mapping ends.
            let changes = Queue::new(names | WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE)?;
            (changes, Some(Queue::new(WatchFlags::OPEN)?))
        }
    };
    let mounts = File::open("/proc/self/mountinfo").ok()?;
    Some(Box::new(Inotify { root: root.to_owned(), identity: identity(root)?, mounts, changes, opens }))
}

impl Notifications for Inotify {
    fn watch(&self, dir: &RelPath) -> Watched {
        let path = self.root.join(dir.as_path());
        let watch = || {
            if !LOCAL_FILE_SYSTEMS.contains(&(rustix::fs::statfs(&path)?.f_type as u32)) {
                return Err(Errno::OPNOTSUPP);
            }
            self.opens.iter().chain([&self.changes]).try_for_each(|queue| queue.watch(&path, dir))
        };
        match watch() {
            Ok(()) => Watched::Yes,
            Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS | Errno::LOOP | Errno::NAMETOOLONG) => Watched::OutOfReach,
            Err(_) => Watched::Impossible,
        }
    }

    fn changed(&mut self) -> Option<BTreeSet<RelPath>> {
        let mut mounts = [PollFd::new(&self.mounts, PollFlags::PRI)];
        let has_same_mounts = poll(&mut mounts, Some(&Timespec { tv_sec: 0, tv_nsec: 0 })) == Ok(0);
        let is_same_place = has_same_mounts && identity(&self.root) == Some(self.identity);
        if is_same_place { self.changes.drain(|_| true) } else { None }
    }

    fn opened(&mut self) -> Option<BTreeSet<RelPath>> {
        self.opens.as_mut()?.drain(|kind| kind == ReadFlags::OPEN)
    }

    fn open_now(&self) -> BTreeSet<RelPath> {
        let is_process = |path: &PathBuf| path.file_name().is_some_and(|name| name.as_bytes()[0].is_ascii_digit());
        let mut open = BTreeSet::new();
        for process in entries(Path::new("/proc")).into_iter().filter(is_process) {
            // In this order, since a descriptor is often closed once it is mapped.
            let descriptors = entries(&process.join("fd")).into_iter().filter_map(|link| link.read_link().ok());
            open.extend(descriptors.filter_map(|target| RelPath::within(&self.root, &target)));
            let maps = fs::read(process.join("maps")).unwrap_or_default();
            let shared = maps.split(|&byte| byte == b'\n').filter_map(shared_mapping);
            open.extend(shared.filter_map(|file| RelPath::within(&self.root, file)));
        }
        open
    }
}

/// A line of a process's maps reads `range rw-s offset device inode path`.
fn shared_mapping(line: &[u8]) -> Option<&Path> {
    let is_shared = line.split(|&byte| byte == b' ').nth(1)?.ends_with(b"s");
    let path = &line[line.iter().position(|&byte| byte == b'/')?..];
    is_shared.then(|| Path::new(OsStr::from_bytes(path)))
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    let found = path.symlink_metadata().ok()?;
    Some((found.dev(), found.ino()))
}

/// There an event names a file as its writer spelled it, and not as a listing does.
fn folds_case(root: &Path) -> bool {
    let names = fs::read_dir(root).into_iter().flatten().flatten().map(|entry| entry.file_name());
    names.take(NAMES_PROBED_FOR_CASE).any(|name| {
        let spellings = [name.to_ascii_lowercase(), name.to_ascii_uppercase()];
        let [lower, upper] = spellings.each_ref().map(|name| identity(&root.join(name)));
        spellings[0] != spellings[1] && lower.is_some() && lower == upper
    })
}

struct Queue {
    inotify: OwnedFd,
    events: WatchFlags,
    watches: Mutex<Watches>,
}

#[derive(Default)]
struct Watches {
    /// A directory that has moved keeps its old paths too, which costs a needless look at worst.
    paths: HashMap<i32, Vec<RelPath>>,
    path_count: usize,
}

impl Queue {
    fn new(events: WatchFlags) -> Option<Self> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        let events = events | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW;
        Some(Self { inotify, events, watches: Mutex::default() })
    }

    fn watch(&self, path: &Path, dir: &RelPath) -> rustix::io::Result<()> {
        let id = inotify::add_watch(&self.inotify, path, self.events)?;
        let Watches { paths, path_count } = &mut *locked(&self.watches);
        let known = paths.entry(id).or_default();
        if !known.contains(dir) {
            known.push(dir.clone());
            *path_count += 1;
        }
        if *path_count > MAX_WATCHED_DIRS { Err(Errno::NOSPC) } else { Ok(()) }
    }

    /// The paths of the events that `count`. `None` if any event was lost.
    fn drain(&mut self, counts: fn(ReadFlags) -> bool) -> Option<BTreeSet<RelPath>> {
        let Watches { paths, path_count } = &mut *locked(&self.watches);
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let (mut events, mut heard) = (inotify::Reader::new(&self.inotify, &mut buffer), BTreeSet::new());
        let most_queued = rustix::io::ioctl_fionread(&self.inotify).ok()? as usize / MIN_EVENT_BYTES;
        for count in 0..MAX_NOTIFICATIONS {
            // A writer that never pauses would keep the queue from running empty.
            if count >= most_queued && events.is_buffer_empty() {
                return Some(heard);
            }
            let event = match events.next() {
                Ok(event) if !event.events().contains(ReadFlags::QUEUE_OVERFLOW) => event,
                Err(Errno::AGAIN) => return Some(heard),
                _ => return None,
            };
            if counts(event.events()) {
                for dir in paths.get(&event.wd()).into_iter().flatten() {
                    heard.insert(match event.file_name() {
                        Some(name) => dir.child(name.to_bytes()).ok()?,
                        None => dir.clone(),
                    });
                }
            }
            if event.events().contains(ReadFlags::IGNORED) {
                *path_count -= paths.remove(&event.wd()).map_or(0, |gone| gone.len());
            }
        }
        None
    }
}
