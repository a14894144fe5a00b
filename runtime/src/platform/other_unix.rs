//! Without a subreaper, the supervisor reaches a command's process group and nothing that has left it.

use libc::{c_int, pid_t};

pub(super) fn become_supervisor() {}

pub(super) fn die_with_parent() {}

pub(super) fn close_range(_first: c_int, _on_exec: bool) -> bool {
    false
}

pub(super) fn signal_descendants(_signal: c_int, _signalled_group: Option<pid_t>) {}
