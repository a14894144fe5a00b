//! Syncing a whole file system at once, which is far cheaper than syncing thousands of its files.

use jar_workspace::restore::WholeSync;

#[cfg(target_os = "linux")]
pub(crate) const WHOLE_SYNC: WholeSync = WholeSync { is_possible, sync: |file| Ok(rustix::fs::syncfs(file)?) };

#[cfg(not(target_os = "linux"))]
pub(crate) const WHOLE_SYNC: WholeSync = WholeSync::UNAVAILABLE;

/// Others may take the request and do nothing, as FUSE does.
#[cfg(target_os = "linux")]
fn is_possible(file: &std::fs::File) -> bool {
    const EXT4: u32 = 0xEF53;
    const XFS: u32 = 0x5846_5342;
    const BTRFS: u32 = 0x9123_683E;
    const F2FS: u32 = 0xF2F5_2010;
    const TMPFS: u32 = 0x0102_1994;
    const OVERLAY: u32 = 0x794C_7630;
    rustix::fs::fstatfs(file)
        .is_ok_and(|found| [EXT4, XFS, BTRFS, F2FS, TMPFS, OVERLAY].contains(&(found.f_type as u32)))
}
