//! Systems without a sandbox.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command};

use super::{Isolation, Policy};

pub(super) fn is_supported() -> bool {
    false
}

pub(crate) fn can_protect() -> bool {
    false
}

/// Always fails.
pub fn confine(_: &mut Command, _: &Policy) -> io::Result<()> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "there is a sandbox only on Linux"))
}

/// Always fails.
pub fn isolate(_: &Isolation) -> io::Result<()> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "there is a sandbox only on Linux"))
}

#[derive(Default)]
pub struct Launchers {}

impl Launchers {
    /// Always `None`: here every command is forked.
    pub(crate) fn launch(
        &self,
        _: &Command,
        _: Option<&Policy>,
        _: &io::PipeWriter,
    ) -> Option<io::Result<(Child, UnixStream)>> {
        None
    }
}

/// Always fails.
pub fn serve_launch() -> io::Result<()> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "there is a launcher only on Linux"))
}

/// Always `None`.
pub fn setup_failure(_: &io::Error) -> Option<io::Error> {
    None
}

pub fn can_isolate() -> bool {
    false
}

pub fn namespace_advice() -> String {
    "only Linux has user namespaces".into()
}

/// Always fails.
pub fn substitute(_: &mut Command, _: &Path, _: &Path, _: &Path) -> io::Result<()> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "there are namespaces only on Linux"))
}
