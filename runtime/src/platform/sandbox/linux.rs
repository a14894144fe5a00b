//! Two layers, of which either is used alone when the system refuses the other.
//!
//! Read-only mounts also stop changes of mode, owner and time, and can protect a directory below a writable one.
//! Landlock also closes devices, and works where namespaces are forbidden. Both are prepared in jar and entered
//! between `fork` and `exec`, where nothing may allocate or lock.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use libc::c_long;
use rustix::thread::{CapabilitySet, capabilities, set_capabilities, set_no_new_privs};
use serde::{Deserialize, Serialize};

pub use super::isolation::{can_isolate, isolate};
pub use super::launcher::{Launchers, serve_launch};
pub use super::mounts::substitute;
pub use super::restrictions::namespace_advice;
use super::{Policy, landlock, mounts};

/// Any program may expect these.
pub(super) const PLAIN_DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
/// Only an error number travels back from a forked child, so the step that failed rides in its upper bits.
const STEP_SHIFT: u32 = 16;

#[derive(Clone, Copy, strum::Display, strum::FromRepr)]
#[repr(i32)]
enum Step {
    #[strum(to_string = "making the file system read-only")]
    Mounts = 1,
    #[strum(to_string = "giving up privileges")]
    Privileges,
    #[strum(to_string = "applying the Landlock rules")]
    Landlock,
}

impl Step {
    fn tag(self, result: io::Result<()>) -> io::Result<()> {
        let number = |error: io::Error| error.raw_os_error().unwrap_or(libc::EIO);
        result.map_err(|error| io::Error::from_raw_os_error((self as i32) << STEP_SHIFT | number(error)))
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Layers {
    mounts: bool,
    landlock: bool,
}

impl Layers {
    pub(super) fn supported() -> Self {
        Self { mounts: mounts::is_supported(), landlock: landlock::is_supported() }
    }
}

/// Landlock is asked first, since trying out the mounts takes a fork.
pub(super) fn is_supported() -> bool {
    landlock::is_supported() || mounts::is_supported()
}

/// Whether [`Policy::protected`] is enforced.
pub(crate) fn can_protect() -> bool {
    mounts::is_supported()
}

/// Holds `command` and all that it starts to `policy`. Its working directory must be set already.
///
/// If the sandbox cannot be entered, spawning fails with an error for [`setup_failure`].
pub fn confine(command: &mut Command, policy: &Policy) -> io::Result<()> {
    confine_with(command, policy, Layers::supported())
}

pub(super) fn confine_with(command: &mut Command, policy: &Policy, layers: Layers) -> io::Result<()> {
    if !layers.mounts && !layers.landlock {
        return Err(io::Error::new(io::ErrorKind::Unsupported, "this system allows neither Landlock nor namespaces"));
    }
    let cwd = std::path::absolute(command.get_current_dir().unwrap_or(".".as_ref()))?;
    let mut plan = layers.mounts.then(|| mounts::Plan::new(policy, &cwd)).transpose()?;
    let rules = layers.landlock.then(|| landlock::prepare(policy)).transpose()?;
    let enter = move || {
        Step::Mounts.tag(plan.as_mut().map_or(Ok(()), mounts::Plan::enter))?;
        Step::Privileges.tag(give_up_privileges())?;
        Step::Landlock.tag(rules.as_ref().map_or(Ok(()), landlock::enter))
    };
    // SAFETY: `enter` makes only system calls.
    unsafe { command.pre_exec(enter) };
    Ok(())
}

/// The cause, if it was the sandbox that kept a confined command from being spawned.
pub fn setup_failure(error: &io::Error) -> Option<io::Error> {
    let code = error.raw_os_error()?;
    let doing = Step::from_repr(code >> STEP_SHIFT)?;
    let cause = io::Error::from_raw_os_error(code & ((1 << STEP_SHIFT) - 1));
    Some(io::Error::new(cause.kind(), format!("{doing} failed: {cause}")))
}

/// Root keeps its power over files, but can neither undo the mounts nor reach around them through another process.
pub(super) fn give_up_privileges() -> io::Result<()> {
    let mut sets = capabilities(None)?;
    for set in [&mut sets.effective, &mut sets.permitted, &mut sets.inheritable] {
        set.remove(CapabilitySet::SYS_PTRACE | CapabilitySet::SYS_ADMIN);
    }
    set_capabilities(None, sets)?;
    Ok(set_no_new_privs(true)?)
}

/// The result of a raw system call.
pub(super) fn checked(result: c_long) -> io::Result<c_long> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

#[cfg(test)]
#[path = "tests.rs"]
mod tests;
