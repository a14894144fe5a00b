//! The exports that people read: `--format html` and `--format markdown`.

use std::io::{self, Write};
use std::path::Path;

use jar_reducers::describe::count;
use jar_reducers::figures;
use jar_runtime::Session;

use crate::failure::{Exit, Failure, Outcome};
use crate::output::Output;

type Render = fn(&Session, u64) -> jar_runtime::Result<String>;

pub(super) fn write(output: Output, render: Render, session: &Session, seq: u64, path: &Path) -> Outcome {
    let text = render(session, seq)?;
    replace(path, &text).map_err(|error| {
        Failure::new(Exit::Failed, format!("cannot write {}: {error}", path.display()))
            .hint("give `-o` a file in a writable directory with free space")
    })?;
    let (events, size) = (count(seq, "event"), figures::size(text.len() as u64));
    output.line(format!("wrote {}: {events} of session {}, {size}", path.display(), session.id()))?;
    Ok(Exit::Done)
}

/// A file is replaced whole or not at all, and only its owner may read it. A device or a pipe is written to.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    if path.metadata().is_ok_and(|existing| !existing.is_file()) {
        return std::fs::write(path, text);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
