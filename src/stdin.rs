//! Reading standard input, which may never end.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

/// All of it. The error is a cause, and nothing is read beyond `max_bytes`.
pub(crate) fn read(max_bytes: usize) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    match io::stdin().take(max_bytes as u64 + 1).read_to_end(&mut bytes) {
        Ok(count) if count > max_bytes => Err(too_long(max_bytes)),
        Ok(_) => Ok(bytes),
        Err(error) => Err(unreadable(&error)),
    }
}

/// Whether it is a pipe or a file, and not a terminal or `/dev/null`.
pub(crate) fn is_redirected() -> bool {
    metadata().is_ok_and(|metadata| !metadata.file_type().is_char_device())
}

/// Whether it is `/dev/null`.
pub(crate) fn is_null() -> bool {
    let (Ok(input), Ok(null)) = (metadata(), fs::metadata("/dev/null")) else { return false };
    input.file_type().is_char_device() && input.rdev() == null.rdev()
}

fn metadata() -> io::Result<Metadata> {
    File::from(io::stdin().as_fd().try_clone_to_owned()?).metadata()
}

pub(crate) fn too_long(max_bytes: usize) -> String {
    format!("standard input is longer than {} MiB", max_bytes >> 20)
}

pub(crate) fn unreadable(error: &io::Error) -> String {
    format!("cannot read standard input: {error}")
}
