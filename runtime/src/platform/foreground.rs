//! Handing the terminal on standard input to another process group, as a shell does.

use std::io::{stderr, stdin};

use rustix::process::{Pid, Signal, getpgrp, kill_process_group};
use rustix::termios::{tcgetpgrp, tcsetpgrp};

/// Takes the terminal back when dropped.
#[derive(Default)]
pub(crate) struct Foreground {
    is_given: bool,
}

impl Foreground {
    /// Also wakes a group that stopped, because it read too early or met Ctrl+Z: nobody else could.
    pub(crate) fn keep_with(&mut self, group: Pid) {
        self.is_given = self.is_given || tcsetpgrp(stdin(), group).is_ok();
        let _ = kill_process_group(group, Signal::CONT);
    }
}

impl Drop for Foreground {
    fn drop(&mut self) {
        if !self.is_given {
            return;
        }
        // SAFETY: the disposition is put back as it was. Ignoring the signal lets a background group take the terminal.
        unsafe {
            let before = libc::signal(libc::SIGTTOU, libc::SIG_IGN);
            let _ = tcsetpgrp(stdin(), getpgrp());
            libc::signal(libc::SIGTTOU, before);
        }
    }
}

/// False for a shell's background job, and when standard error is not this process's terminal.
pub fn is_in_foreground() -> bool {
    tcgetpgrp(stderr()).is_ok_and(|group| group == getpgrp())
}

/// Passes a signal on to a child that has not been waited for.
pub fn forward_signal(child: &std::process::Child, signal: i32) {
    if let Some(signal) = Signal::from_named_raw(signal) {
        let _ = rustix::process::kill_process(Pid::from_child(child), signal);
    }
}
