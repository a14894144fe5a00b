//! Reading standard input, which may never end.

use std::io::{self, Read};

/// All of it. The error is a cause, and nothing is read beyond `max_bytes`.
pub(crate) fn read(max_bytes: usize) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    match io::stdin().take(max_bytes as u64 + 1).read_to_end(&mut bytes) {
        Ok(count) if count > max_bytes => Err(format!("standard input is longer than {} MiB", max_bytes >> 20)),
        Ok(_) => Ok(bytes),
        Err(error) => Err(format!("cannot read standard input: {error}")),
    }
}
