//! FSEvents reports late and by directory, so here snapshots scan.

use std::path::Path;

use jar_workspace::Notifications;

use super::Interest;

pub(super) fn start(_root: &Path, _interest: Interest) -> Option<Box<dyn Notifications>> {
    None
}
