//! Opening a bundle. It may come from anyone, so nothing in it is believed before it is checked.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::{CHECKSUM_BYTES, FORMAT, MAGIC, Manifest, PREAMBLE_BYTES, checksum};
use crate::fields::Fields;
use crate::limits::{MAX_BUNDLE_BYTES, MAX_BUNDLE_LOGS, MAX_BUNDLE_REDACTIONS};
use crate::pack::Sealed;
use crate::redaction::Redactions;
use crate::source::Source;
use crate::{Error, History, Objects, Result, block};

const MISMATCH: &str = "the manifest does not match the contents";

/// The history in a bundle, once the whole file has passed its checksum.
pub fn open_bundle(path: &Path) -> Result<History> {
    // Opening a pipe would wait for a writer.
    if path.exists() && !path.is_file() {
        return Err(refusal(path, "it is not a regular file"));
    }
    let source = Source::open(path)?.ok_or_else(|| refusal(path, "there is no such file"))?;
    check_whole(&source)
        .and_then(|manifest_offset| assemble(&source, manifest_offset))
        .map_err(|error| blame(path, error))
}

/// Whatever is wrong inside a bundle is the bundle's fault, not a store's.
pub(super) fn blame(path: &Path, error: Error) -> Error {
    match error {
        Error::Damaged { path: damaged, offset, what } if damaged == path => {
            refusal(path, format!("at byte {offset}, {what}"))
        }
        Error::MissingObject { .. } | Error::BadTree { .. } => refusal(path, error.to_string()),
        other => other,
    }
}

fn refusal(path: &Path, what: impl Into<String>) -> Error {
    Error::BadBundle { path: path.to_owned(), what: what.into() }
}

/// Returns the manifest's offset.
fn check_whole(source: &Source) -> Result<u64> {
    let (path, len) = (source.path(), source.len());
    let preamble = source.read(0, len.min(PREAMBLE_BYTES) as usize)?;
    let mut fields = Fields(preamble.strip_prefix(MAGIC).ok_or_else(|| refusal(path, "it does not start like one"))?);
    if len > MAX_BUNDLE_BYTES {
        return Err(refusal(path, format!("it is too large: {len} bytes, where the limit is {MAX_BUNDLE_BYTES}")));
    }
    let (Some(format), Some(written_len), Some(manifest_offset)) = (fields.u32(), fields.u64(), fields.u64()) else {
        return Err(refusal(path, "it is truncated"));
    };
    if len != written_len || len < PREAMBLE_BYTES + CHECKSUM_BYTES {
        let what = if len > written_len { "too long" } else { "truncated" };
        return Err(refusal(path, format!("it is {what}: {len} bytes, where it was written with {written_len}")));
    }
    let end = len - CHECKSUM_BYTES;
    if source.read(end, CHECKSUM_BYTES as usize)? != checksum(source.file()?, end)?.0 {
        return Err(refusal(path, "it has been altered: its checksum does not match"));
    }
    if format > FORMAT {
        return Err(Error::Newer { path: path.to_owned(), what: format!("its bundle format is {format}") });
    }
    Ok(manifest_offset)
}

fn assemble(source: &Source, manifest_offset: u64) -> Result<History> {
    let (manifest, _): (Manifest, _) = block::read(source, manifest_offset)?;
    let chains = || manifest.workers.iter().map(|worker| &worker.logs).chain([&manifest.logs]);
    let is_misplaced = |log: &Range<u64>| log.is_empty() || log.end > manifest_offset;
    if manifest.workers.len() > MAX_BUNDLE_LOGS
        || chains().any(|logs| logs.len() > MAX_BUNDLE_LOGS || logs.iter().any(is_misplaced))
    {
        return Err(source.damaged(manifest_offset, MISMATCH));
    }
    // Each worker has a copy of them.
    if manifest.workers.len() * manifest.redactions.0.len() > MAX_BUNDLE_REDACTIONS {
        return Err(refusal(source.file()?.path(), "it is too large: it has too many redactions for so many workers"));
    }
    let pack = Arc::new(Sealed::ending_at(source.file()?.clone(), manifest_offset)?);
    let redactions = manifest.redactions.clone();
    let history = open_chain(source, manifest, pack, redactions)?;
    history.bundled_workers()?;
    Ok(history)
}

/// `within` is any part of the bundle's file.
fn open_chain(within: &Source, manifest: Manifest, pack: Arc<dyn Objects>, redactions: Redactions) -> Result<History> {
    let mut logs: Vec<_> = manifest.logs.iter().map(|log| within.beside(log.clone())).collect();
    let own = logs.pop().ok_or_else(|| within.damaged(0, MISMATCH))?;
    let history = History::from_sources(own.clone(), &logs, pack, redactions)?;
    if (history.id(), history.head(), history.torn_bytes()) != (manifest.session, (manifest.events, manifest.head), 0) {
        return Err(own.damaged(0, MISMATCH));
    }
    history.0.manifest.get_or_init(|| manifest);
    Ok(history)
}

impl History {
    /// `None` unless this history was read from a bundle.
    pub fn manifest(&self) -> Option<&Manifest> {
        self.0.manifest.get()
    }

    /// The workers and subagents that came in this history's bundle, oldest first.
    pub fn bundled_workers(&self) -> Result<Vec<Self>> {
        let (Some(manifest), Some(own)) = (self.manifest(), self.own()) else { return Ok(Vec::new()) };
        let open = |chain| {
            let worker = open_chain(&own.source, manifest.of(chain), self.0.packed.clone(), self.0.redactions.clone())?;
            self.0.base.get().into_iter().for_each(|files| worker.set_base(files.clone()));
            Ok(worker)
        };
        manifest.workers.iter().map(open).collect()
    }
}
