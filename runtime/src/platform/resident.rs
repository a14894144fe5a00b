//! What a process needs in order to outlive the one that started it, and to serve later ones over a socket.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::supervisor;

/// A socket's address holds 104 bytes on some systems.
const MAX_ADDRESS_BYTES: usize = 100;

pub fn listen(path: &Path) -> io::Result<UnixListener> {
    with_address(path, |address| UnixListener::bind(address))
}

pub fn connect(path: &Path) -> io::Result<UnixStream> {
    with_address(path, |address| UnixStream::connect(address))
}

/// A long path is reached through its open directory, where the system allows that.
fn with_address<T>(path: &Path, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    match (path.parent(), path.file_name()) {
        (Some(directory), Some(name)) if path.as_os_str().len() > MAX_ADDRESS_BYTES => {
            let directory = File::open(directory)?;
            act(&Path::new("/proc/self/fd").join(directory.as_raw_fd().to_string()).join(name))
        }
        _ => act(path),
    }
}

/// Lets go of the starter's terminal, directory and descriptors, and gives the listener that is standard input.
/// Call it before anything is opened.
pub fn detach() -> io::Result<UnixListener> {
    supervisor::close_from(3, false);
    rustix::process::setsid()?;
    std::env::set_current_dir("/")?;
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

/// `None` if nobody came in that time.
pub fn accept(listener: &UnixListener, patience: Duration) -> io::Result<Option<UnixStream>> {
    let patience = Timespec::try_from(patience).map_err(io::Error::other)?;
    match poll(&mut [PollFd::new(listener, PollFlags::IN)], Some(&patience)) {
        Ok(0) | Err(rustix::io::Errno::INTR) => Ok(None),
        Ok(_) => Ok(Some(listener.accept()?.0)),
        Err(error) => Err(error.into()),
    }
}

/// Equal for two processes only if they run one program file as one user, and see the same mounts.
pub fn standpoint() -> io::Result<String> {
    let program = std::env::current_exe()?.metadata()?;
    let program = (program.dev(), program.ino(), program.len(), program.modified()?);
    let user = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    let namespaces = ["/proc/self/ns/mnt", "/proc/self/ns/user"].map(|link| fs::read_link(link).ok());
    Ok(format!("{program:?} {user:?} {namespaces:?}"))
}

/// Hands freed memory back to the system, which glibc by itself does only at the end of its heap.
pub fn release_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}
