//! One project on one remote: the names of its files there, and of the notes about them here.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use jar_hash::Hash;
use jar_journal::Store;
use jar_session::Library;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::store::{self, Address, Name, Options, Remote, Shelf, Traffic, Writer};
use crate::wire::{self, damaged};
use crate::{Error, Result};

const KEY_DIGITS: usize = 24;
/// Files wait until there are this many bytes, or this many of them, and are then sent side by side.
const BATCH_BYTES: usize = 32 << 20;
const BATCH_FILES: usize = 512;

pub struct Link<'a> {
    pub(crate) library: &'a Library,
    pub(crate) remote: Remote,
    /// It has no credentials.
    pub address: String,
    /// The name of each writer's head, and the start of the names of its other files.
    project: String,
    waiting: Vec<(String, Vec<u8>)>,
}

impl<'a> Link<'a> {
    /// What lasts about remotes. It is there once a push or a pull has been tried.
    pub fn state_dir(store: &Store) -> PathBuf {
        store.root().join("remotes")
    }

    pub fn open(library: &'a Library, address: &Address, options: &Options) -> Result<Self> {
        let project = key(&library.shared_key()?);
        let remote = Remote::open(address, options)?;
        Ok(Self { library, remote, address: address.to_string(), project, waiting: Vec::new() })
    }

    pub fn is_encrypted(&self) -> bool {
        self.remote.is_encrypted()
    }

    pub fn traffic(&self) -> Traffic {
        self.remote.traffic()
    }

    pub(crate) fn store(&self) -> &'a Store {
        &self.library.store
    }

    /// One for each writer that has pushed this project.
    pub(crate) fn heads(&mut self) -> Result<Vec<store::Entry>> {
        let mut heads = self.remote.list(Shelf::Heads)?;
        heads.retain(|head| head.name.file == self.project);
        Ok(heads)
    }

    pub(crate) fn name(&self, writer: &Writer, hash: &Hash) -> Name {
        Name { shelf: Shelf::Data, writer: writer.clone(), file: format!("{}-{hash}", self.project) }
    }

    /// For messages.
    pub(crate) fn describe(&self, name: &Name) -> String {
        format!("{name} on {}", self.address)
    }

    pub(crate) fn get(&mut self, name: &Name) -> Result<Vec<u8>> {
        let bytes = self.remote.get(std::slice::from_ref(name))?.pop().flatten();
        bytes.ok_or_else(|| damaged(&self.describe(name), "it is missing"))
    }

    /// Each is checked against its name. One that fails does not cost the others.
    pub(crate) fn fetch(&mut self, writer: &Writer, hashes: &[Hash]) -> Vec<Result<Vec<u8>>> {
        let names = Vec::from_iter(hashes.iter().map(|hash| self.name(writer, hash)));
        let check = |((hash, name), bytes): ((&Hash, &Name), Option<Vec<u8>>), link: &Self| match bytes {
            Some(bytes) if Hash::of(&bytes) == *hash => Ok(bytes),
            Some(_) => Err(damaged(&link.describe(name), "it is cut short or altered")),
            None => Err(damaged(&link.describe(name), "it is missing")),
        };
        match self.remote.get(&names) {
            Ok(files) => hashes.iter().zip(&names).zip(files).map(|file| check(file, self)).collect(),
            Err(error) if hashes.len() == 1 => vec![Err(error.into())],
            Err(_) => hashes.chunks(1).flat_map(|one| self.fetch(writer, one)).collect(),
        }
    }

    /// It is on the remote by the time that a head is.
    pub(crate) fn put(&mut self, bytes: Vec<u8>) -> Result<Hash> {
        let hash = Hash::of(&bytes);
        let file = self.name(self.remote.writer(), &hash).file;
        if self.waiting.iter().all(|(waiting, _)| *waiting != file) {
            self.waiting.push((file, bytes));
        }
        let bytes: usize = self.waiting.iter().map(|(_, bytes)| bytes.len()).sum();
        if bytes >= BATCH_BYTES || self.waiting.len() >= BATCH_FILES {
            self.flush()?;
        }
        Ok(hash)
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        if !self.waiting.is_empty() {
            self.remote.put(Shelf::Data, std::mem::take(&mut self.waiting))?;
        }
        Ok(())
    }

    pub(crate) fn put_head(&mut self, bytes: Vec<u8>) -> Result<()> {
        self.flush()?;
        Ok(self.remote.put(Shelf::Heads, vec![(self.project.clone(), bytes)])?)
    }

    /// Deletes this writer's files of the project, but for `kept`. True if there were any.
    pub(crate) fn keep_only(&mut self, kept: impl Iterator<Item = Hash>) -> Result<bool> {
        let own = self.remote.writer().clone();
        let kept: std::collections::HashSet<_> = kept.map(|hash| self.name(&own, &hash)).collect();
        let names = self.remote.list(Shelf::Data)?.into_iter().map(|entry| entry.name);
        let is_stray = |name: &Name| name.writer == own && name.file.starts_with(&self.project) && !kept.contains(name);
        let strays = Vec::from_iter(names.filter(is_stray).map(|name| name.file));
        self.remote.delete(Shelf::Data, &strays)?;
        Ok(!strays.is_empty())
    }

    /// A note that lasts.
    pub(crate) fn note(&self, name: &str) -> Note {
        Note(Self::state_dir(self.store()).join("notes").join(self.key()).join(name))
    }

    /// A note that can be made again, and that holds only hashes.
    pub(crate) fn cache(&self, name: &str) -> Note {
        Note(self.store().cache_dir().join("pushed").join(self.key()).join(name))
    }

    /// A note that every redaction deletes.
    pub(crate) fn erasable(&self, name: &str) -> Note {
        Note(self.store().cache_dir().join("remotes").join(self.key()).join(name))
    }

    fn key(&self) -> String {
        key(&format!("{} {}", self.project, self.address))
    }
}

fn key(text: &str) -> String {
    Hash::of(text.as_bytes()).to_string()[..KEY_DIGITS].to_owned()
}

/// A file of the local store. Losing one costs only time.
pub(crate) struct Note(pub PathBuf);

impl Note {
    pub(crate) fn read<T: DeserializeOwned>(&self) -> Option<T> {
        let bytes = fs::read(&self.0).ok()?;
        let (value, checksum) = bytes.split_last_chunk()?;
        if Hash::of(value).0 == *checksum { rmp_serde::from_slice(value).ok() } else { None }
    }

    pub(crate) fn write(&self, value: &impl Serialize) -> Result<()> {
        let value = wire::pack(value);
        let written = scratch_file(self.0.parent().unwrap_or(&self.0)).and_then(|mut file| {
            file.write_all(&value)?;
            file.write_all(&Hash::of(&value).0)?;
            file.persist(&self.0).map(drop).map_err(|failed| failed.error)
        });
        written.map_err(Error::io("write", &self.0))
    }

    pub(crate) fn delete(&self) -> Result<()> {
        match fs::remove_file(&self.0) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(Error::io("remove", &self.0)(error)),
            _ => Ok(()),
        }
    }
}

fn scratch_file(dir: &Path) -> std::io::Result<tempfile::NamedTempFile> {
    jar_journal::create_private_dir(dir)?;
    tempfile::NamedTempFile::new_in(dir)
}
