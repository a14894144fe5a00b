//! The process that stands between jar and a command, and ends the command's whole tree when jar is gone.
//!
//! It is a fork of jar that never calls `exec`, so it works from any binary that links this crate. Since jar has
//! threads, the code here makes only system calls: it must not allocate, lock or panic.
//!
//! It shares one socket with jar. A byte from jar means TERM for the tree, and the end of input means KILL; the kernel
//! ends that input however jar dies. It writes the command's wait status, and exits when no process is left.

use std::io;
use std::mem::zeroed;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::ptr::null_mut;
use std::time::Duration;

use libc::{c_int, pid_t};

use super::os;

/// Where the supervisor keeps its end of the socket.
const CONTROL_FD: c_int = 0;
/// With the pause, bounds the wait for a process that cannot be killed.
const MAX_KILL_ROUNDS: u32 = 1000;
const KILL_ROUND_PAUSE: Duration = Duration::from_millis(5);
/// Bounds the closing of descriptors one by one.
const MAX_DESCRIPTORS: libc::c_long = 1 << 16;

/// Starts `command` in a session of its own. Returns its supervisor and jar's end of their socket.
pub(super) fn spawn(mut command: Command) -> io::Result<(Child, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    split_off(&mut command, theirs.as_raw_fd());
    Ok((command.spawn()?, ours))
}

/// The process that is about to become `command` stays as its supervisor. `control` must stay open until then.
pub(super) fn split_off(command: &mut Command, control: c_int) {
    // SAFETY: `split` makes only system calls.
    unsafe { command.pre_exec(move || split(control)) };
}

/// Forks. The child returns, to become the command; the parent stays as its supervisor.
fn split(control: c_int) -> io::Result<()> {
    extern "C" fn wake(_: c_int) {}
    // SAFETY: every pointer is to a local, for which all zeroes is a valid value.
    unsafe {
        // Neither a signal to jar's group nor a catchable one to the supervisor may end it before its tree.
        libc::setsid();
        let mut signals = zeroed();
        libc::sigfillset(&mut signals);
        libc::sigprocmask(libc::SIG_SETMASK, &signals, null_mut());
        let on_child = libc::sigaction { sa_sigaction: wake as *const () as usize, ..zeroed() };
        libc::sigaction(libc::SIGCHLD, &on_child, null_mut());
        os::become_supervisor();
        match libc::fork() {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                libc::setsid();
                os::die_with_parent();
                close_from(3, true);
                libc::sigemptyset(&mut signals);
                libc::sigprocmask(libc::SIG_SETMASK, &signals, null_mut());
                Ok(())
            }
            leader => {
                // A copy of the session's lease held here would block a resume.
                libc::dup2(control, CONTROL_FD);
                close_from(CONTROL_FD + 1, false);
                Tree { leader: Some(leader), group: Some(leader) }.supervise();
                libc::_exit(0)
            }
        }
    }
}

pub(super) fn close_from(first: c_int, on_exec: bool) {
    if os::close_range(first, on_exec) {
        return;
    }
    // SAFETY: this forked child uses none of these descriptors again.
    unsafe {
        for fd in first..libc::sysconf(libc::_SC_OPEN_MAX).clamp(1024, MAX_DESCRIPTORS) as c_int {
            let _ = if on_exec { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) } else { libc::close(fd) };
        }
    }
}

/// The command's processes. Each id is forgotten once it is free for an unrelated process to take.
struct Tree {
    leader: Option<pid_t>,
    group: Option<pid_t>,
}

impl Tree {
    fn supervise(mut self) {
        while self.reap() {
            if !wait_for_order() {
                continue;
            }
            // SAFETY: the buffer holds the one byte asked for.
            if unsafe { libc::read(CONTROL_FD, [0u8].as_mut_ptr().cast(), 1) } != 1 {
                return self.kill();
            }
            self.signal(libc::SIGTERM);
            self.signal(libc::SIGCONT);
        }
    }

    /// Repeats, because a process can fork while the tree is being read.
    fn kill(mut self) {
        for _ in 0..MAX_KILL_ROUNDS {
            self.signal(libc::SIGKILL);
            std::thread::sleep(KILL_ROUND_PAUSE);
            if !self.reap() {
                return;
            }
        }
    }

    fn signal(&self, signal: c_int) {
        if let Some(group) = self.group {
            // SAFETY: `killpg` takes no pointers.
            unsafe { libc::killpg(group, signal) };
        }
        os::signal_descendants(signal, self.group);
    }

    /// Collects the children that have ended and reports the leader's status. True while any process is left.
    fn reap(&mut self) -> bool {
        let mut status: c_int = 0;
        // SAFETY: the pointers are to `status`, with its size.
        unsafe {
            let has_children = loop {
                match libc::waitpid(-1, &mut status, libc::WNOHANG) {
                    -1 => break false,
                    0 => break true,
                    pid if Some(pid) == self.leader => {
                        self.leader = None;
                        libc::write(CONTROL_FD, (&raw const status).cast(), size_of::<c_int>());
                    }
                    _ => {}
                }
            };
            self.group = self.group.filter(|&group| self.leader.is_some() || libc::killpg(group, 0) == 0);
            has_children || self.group.is_some()
        }
    }
}

/// Sleeps until jar writes or dies (true), or until a child ends or a second passes (false).
fn wait_for_order() -> bool {
    // SAFETY: every pointer is to a local, for which all zeroes is a valid value.
    unsafe {
        let (mut readable, mut blocked) = (zeroed(), zeroed());
        libc::FD_SET(CONTROL_FD, &mut readable);
        libc::sigfillset(&mut blocked);
        libc::sigdelset(&mut blocked, libc::SIGCHLD);
        let second = libc::timespec { tv_sec: 1, tv_nsec: 0 };
        libc::pselect(CONTROL_FD + 1, &mut readable, null_mut(), null_mut(), &second, &blocked) > 0
    }
}
