//! Parcels that were fetched and checked, unpacked into a file without a name until their sessions are stored.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jar_hash::Hash;
use jar_journal::Error::MissingObject;
use jar_journal::limits::MAX_PULLED_BYTES;
use jar_journal::{Objects, Packs, Stretch};

use crate::store::Writer;
use crate::wire::{self, ChunkList, Parcel, damaged};
use crate::{Error, Link, Result};

const FETCHED_AT_ONCE: usize = 8;
/// Between sessions, a larger spool is emptied.
const KEPT_BYTES: u64 = 1 << 30;

pub(super) struct Spool {
    file: File,
    dir: PathBuf,
    len: u64,
    /// The length of the objects that its lists stand for.
    listed_bytes: u64,
    parcels: HashMap<Hash, Unpacked>,
    chunks: HashMap<Hash, Range<u64>>,
    /// It has the chunks that came with earlier pulls.
    packs: Packs,
}

enum Form {
    Whole(Range<u64>),
    Listed(ChunkList),
}

struct Unpacked {
    records: Vec<Range<u64>>,
    withheld: BTreeSet<Hash>,
    cuts: Vec<u64>,
    /// With whether each is a replacement.
    objects: HashMap<Hash, (Form, bool)>,
}

impl Spool {
    pub(super) fn new(dir: &Path, packs: Packs) -> Result<Self> {
        let file = tempfile::tempfile_in(dir).map_err(Error::io("write to", dir))?;
        let (parcels, chunks) = Default::default();
        Ok(Self { file, dir: dir.into(), len: 0, listed_bytes: 0, parcels, chunks, packs })
    }

    pub(super) fn make_room(&mut self) -> Result<()> {
        if self.unpacked_bytes() > KEPT_BYTES {
            *self = Self::new(&self.dir, self.packs.clone())?;
        }
        Ok(())
    }

    fn unpacked_bytes(&self) -> u64 {
        self.len + self.listed_bytes
    }

    /// Unpacks all that it can, and then fails if one was bad.
    pub(super) fn fetch(&mut self, link: &mut Link<'_>, writer: &Writer, parcels: &[Hash]) -> Result<()> {
        let lacking = BTreeSet::from_iter(parcels.iter().copied().filter(|hash| !self.parcels.contains_key(hash)));
        let (limit, mut outcome) = (self.unpacked_bytes() + MAX_PULLED_BYTES, Ok(()));
        for hashes in Vec::from_iter(lacking).chunks(FETCHED_AT_ONCE) {
            for (hash, bytes) in hashes.iter().zip(link.fetch(writer, hashes)) {
                let file = link.describe(&link.name(writer, hash));
                let parcel = bytes.and_then(|bytes| Parcel::decode(&bytes, &file));
                if self.unpacked_bytes() + parcel.as_ref().map_or(0, listed_bytes) > limit {
                    return Err(damaged(&file, format!("its session is over the limit of {MAX_PULLED_BYTES} bytes")));
                }
                outcome = outcome.and(parcel.and_then(|parcel| self.unpack(*hash, parcel)));
            }
        }
        outcome
    }

    fn unpack(&mut self, hash: Hash, parcel: Parcel) -> Result<()> {
        self.listed_bytes += listed_bytes(&parcel);
        let Parcel { stretch, objects, lists, chunks } = parcel;
        let mut bytes = Vec::new();
        let mut place = |part: &[u8]| {
            let start = self.len + bytes.len() as u64;
            bytes.extend_from_slice(part);
            start..start + part.len() as u64
        };
        let records = stretch.records.iter().map(|record| place(record)).collect();
        let mut forms = HashMap::new();
        for (hash, object) in &objects {
            forms.insert(*hash, (Form::Whole(place(object)), Hash::of(object) != *hash));
        }
        for list in lists {
            let (object, is_replaced) = (list.object, list.content != list.object);
            forms.insert(object, (Form::Listed(list), is_replaced));
        }
        let chunks = Vec::from_iter(chunks.iter().map(|(key, chunk)| (*key, place(chunk))));
        self.file.write_all_at(&bytes, self.len).map_err(Error::io("write to", &self.dir))?;
        self.len += bytes.len() as u64;
        self.chunks.extend(chunks);
        self.parcels.insert(hash, Unpacked { records, withheld: stretch.withheld, cuts: stretch.cuts, objects: forms });
        Ok(())
    }

    fn read(&self, place: &Range<u64>) -> jar_journal::Result<Vec<u8>> {
        let mut bytes = vec![0; (place.end - place.start) as usize];
        match self.file.read_exact_at(&mut bytes, place.start) {
            Ok(()) => Ok(bytes),
            Err(cause) => Err(jar_journal::Error::Io { action: "read", path: self.dir.clone(), cause }),
        }
    }

    fn object(&self, form: &Form) -> jar_journal::Result<Arc<[u8]>> {
        match form {
            Form::Whole(place) => self.read(place).map(Arc::from),
            Form::Listed(list) => wire::join(list, &self.dir, |key| match self.chunks.get(key) {
                Some(place) => self.read(place),
                None => self.packs.chunk(key).ok_or(MissingObject { hash: list.object }),
            }),
        }
    }

    /// Adds the events of a parcel that was fetched.
    pub(super) fn extend(&self, stretch: &mut Stretch, parcel: &Hash) -> Result<()> {
        let Some(parcel) = self.parcels.get(parcel) else { return Ok(()) };
        for place in &parcel.records {
            stretch.records.push(self.read(place)?);
        }
        stretch.withheld.extend(&parcel.withheld);
        stretch.cuts.extend(&parcel.cuts);
        Ok(())
    }

    /// The objects of those `parcels` that were fetched.
    pub(super) fn objects(&self, parcels: &[Hash]) -> impl Objects {
        Among { spool: self, parcels: parcels.iter().filter_map(|hash| self.parcels.get(hash)).collect() }
    }
}

fn listed_bytes(parcel: &Parcel) -> u64 {
    // A list that has too many chunks for its length is refused later, but it takes memory until then.
    parcel.lists.iter().map(|list| u64::from(list.len) + size_of_val(list.chunks.as_slice()) as u64).sum()
}

struct Among<'a> {
    spool: &'a Spool,
    parcels: Vec<&'a Unpacked>,
}

impl Among<'_> {
    fn copies(&self, hash: &Hash) -> impl Iterator<Item = &(Form, bool)> {
        self.parcels.iter().rev().filter_map(move |parcel| parcel.objects.get(hash))
    }
}

impl Objects for Among<'_> {
    /// A replacement comes before the original. Another piece's list may name chunks that are not here.
    fn object(&self, hash: &Hash) -> jar_journal::Result<Arc<[u8]>> {
        let is_redacted = self.is_redacted(hash);
        for (form, _) in self.copies(hash).filter(|(_, is_replaced)| *is_replaced == is_redacted) {
            match self.spool.object(form) {
                Err(MissingObject { .. }) => {}
                other => return other,
            }
        }
        Err(MissingObject { hash: *hash })
    }

    fn is_redacted(&self, hash: &Hash) -> bool {
        self.copies(hash).any(|(_, is_replaced)| *is_replaced)
    }
}
