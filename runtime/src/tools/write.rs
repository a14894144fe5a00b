//! `write`: a whole file, in the form that it had before.

use std::io::{self, Read};
use std::path::Path;
use std::sync::{Mutex, MutexGuard};

use jar_journal::locked;
use jar_reducers::tools::WriteArgs;

use super::text::{BOM, Sampled};
use super::{Context, Outcome, ToolResult, access, cannot};
use crate::platform;

const LINE_END_SAMPLE_BYTES: u64 = 64 << 10;

/// Held from reading a file to replacing it, so that parallel calls cannot undo each other.
pub(super) fn lock_files() -> MutexGuard<'static, ()> {
    static FILES: Mutex<()> = Mutex::new(());
    locked(&FILES)
}

pub(super) fn run(args: &WriteArgs, context: &Context) -> ToolResult {
    if args.path.is_empty() || args.path.ends_with('/') {
        return Err(format!("Cannot write {:?}: the path must end with the name of a file.", args.path));
    }
    let path = access::writable_path(context, "write", &args.path)?;
    let _lock = lock_files();
    let verb = if path.exists() { "Overwrote" } else { "Created" };
    let size_bytes = in_present_form(&path, &args.content, context)
        .and_then(|bytes| platform::replace_file(&path, &bytes).map(|()| bytes.len()))
        .map_err(|error| cannot("write", &args.path, &error))?;
    Ok(Outcome::ok(format!("{verb} {} ({size_bytes} bytes).", args.path)))
}

/// `content` with the encoding, byte order mark and line ends of the text file at `path`, if there is one.
fn in_present_form(path: &Path, content: &str, context: &Context) -> io::Result<Vec<u8>> {
    let old = Sampled::open(path).ok().and_then(|file| Some((file.format()?, file)));
    let Some((format, file)) = old else { return Ok(content.into()) };
    let mut start = Vec::new();
    file.into_text(format, &context.cancel).take(LINE_END_SAMPLE_BYTES).read_to_end(&mut start)?;
    let is_mostly_crlf =
        memchr::memmem::find_iter(&start, "\r\n").count() * 2 > memchr::memchr_iter(b'\n', &start).count();
    let content = content.strip_prefix(BOM).filter(|_| format.has_bom).unwrap_or(content);
    if is_mostly_crlf && !content.contains("\r\n") {
        format.encode(content.replace('\n', "\r\n").as_bytes())
    } else {
        format.encode(content.as_bytes())
    }
}
