//! Writing a bundle. Its bytes follow from the events alone, not from how a store has framed or packed them.

use std::collections::HashSet;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::{CHECKSUM_BYTES, FORMAT, MAGIC, MAX_BUNDLE_BYTES, Manifest, PREAMBLE_BYTES, Snapshots, checksum};
use crate::disk::{self, File, Temp};
use crate::lookup::Exact;
use crate::pack::EmbeddedPack;
use crate::reach::Reached;
use crate::redaction::Redactions;
use crate::segment::Segment;
use crate::writer::PACKED_BODY_BYTES;
use crate::{Error, Hash, History, Result, block};

/// A git commit whose files a bundle need not hold.
#[derive(Clone, Copy)]
pub struct Base<'a> {
    pub commit: &'a str,
    pub has: &'a dyn Fn(&Hash) -> bool,
}

/// What goes in a bundle's pack.
#[derive(Default)]
struct Packed {
    hashes: Vec<Hash>,
    redactions: Redactions,
}

impl Packed {
    /// Adds the object's replacement. False if it has none.
    fn replace(&mut self, history: &History, hash: Hash) -> bool {
        let stored = history.stored_as(&hash);
        if stored != hash {
            self.redactions.0.insert(hash, stored);
            self.hashes.push(stored);
        }
        stored != hash
    }

    fn add_snapshots(&mut self, history: &History, upto_seq: u64, base: Option<Base<'_>>) -> Result<()> {
        for object in history.snapshot_objects(upto_seq)? {
            match object {
                Reached::Blob(hash) if self.replace(history, hash) || base.is_some_and(|base| (base.has)(&hash)) => {}
                Reached::Blob(hash) | Reached::Tree(hash) => self.hashes.push(hash),
            }
        }
        Ok(())
    }
}

/// Writes the events up to `upto_seq` to `out`, which is replaced all at once or not at all.
///
/// A point before a branch left its parent gives the parent's bundle.
pub fn write_bundle(history: &History, upto_seq: u64, snapshots: Snapshots, out: &Path) -> Result<Manifest> {
    write_bundle_over(history, upto_seq, snapshots, None, out)
}

/// [`write_bundle`], without the files that `base` has.
pub fn write_bundle_over(
    history: &History,
    upto_seq: u64,
    snapshots: Snapshots,
    base: Option<Base<'_>>,
    out: &Path,
) -> Result<Manifest> {
    let head = (upto_seq > 0).then(|| history.address(upto_seq)).transpose()?;
    let segments = history.segments();
    let own = segments.iter().rposition(|segment| segment.header.base().0 <= upto_seq);
    let own = own.ok_or_else(|| Error::NotFound { what: format!("the log of session {}", history.id()) })?;
    let out = destination(out)?;
    let temp = Temp::create(disk::parent(&out)).map_err(|error| match error {
        Error::Io { action, cause, .. } => Error::io(action, &out)(cause),
        other => other,
    })?;

    let (logs, mut packed) = write_logs(history, &segments[..=own], upto_seq, temp.file())?;
    let snapshots_omitted_through = match snapshots {
        Snapshots::None => upto_seq,
        Snapshots::Full => {
            packed.add_snapshots(history, upto_seq, base)?;
            history.snapshots_omitted_through()?.min(upto_seq)
        }
    };
    let (temp, manifest_offset) = EmbeddedPack::write(temp, logs[own].end, &Exact(history), packed.hashes)?;
    let session = segments[own].header.id;
    let (base, redactions) = (base.map(|base| base.commit.to_owned()), packed.redactions);
    let manifest =
        Manifest { session, events: upto_seq, head, snapshots, snapshots_omitted_through, base, redactions, logs };
    seal(temp.file(), &manifest, manifest_offset)?;
    temp.publish(&out).map(|()| manifest)
}

/// Publishing renames over its target, which must never happen to a link or a device.
fn destination(out: &Path) -> Result<PathBuf> {
    if !out.exists() {
        return Ok(out.to_owned());
    }
    let real = if out.is_file() { out.canonicalize() } else { Err(io::Error::other("it is not a regular file")) };
    real.map_err(Error::io("write to", out))
}

/// Returns where each log lies, and the bodies that are replaced or too large to go in one.
fn write_logs(
    history: &History,
    segments: &[Segment],
    upto_seq: u64,
    file: &File,
) -> Result<(Vec<Range<u64>>, Packed)> {
    let (mut logs, mut start) = (Vec::new(), PREAMBLE_BYTES);
    let (mut placed, mut packed) = (HashSet::new(), Packed::default());
    for segment in segments {
        let inline = |hash: &Hash| {
            let is_due = placed.insert(*hash) && !packed.replace(history, *hash);
            let mut body = is_due.then(|| history.exact(hash)).transpose()?;
            packed.hashes.extend(body.take_if(|body| body.len() >= PACKED_BODY_BYTES).map(|_| *hash));
            Ok(body)
        };
        let len = segment.export(upto_seq, inline, &mut |offset, bytes| file.write_at(start + offset, bytes))?;
        logs.push(start..start + len);
        start += len;
    }
    Ok((logs, packed))
}

fn seal(file: &File, manifest: &Manifest, manifest_offset: u64) -> Result<()> {
    let manifest = block::encode_checked(manifest)?;
    let end = manifest_offset + manifest.len() as u64;
    let len = end + CHECKSUM_BYTES;
    if len > MAX_BUNDLE_BYTES {
        return Err(Error::TooLarge { what: "a bundle", bytes: len, limit_bytes: MAX_BUNDLE_BYTES });
    }
    let preamble = [MAGIC.as_slice(), &FORMAT.to_le_bytes(), &len.to_le_bytes(), &manifest_offset.to_le_bytes()];
    file.write_at(0, &preamble.concat())?;
    file.write_at(manifest_offset, &manifest)?;
    file.write_at(end, &checksum(file, end)?.0)
}
