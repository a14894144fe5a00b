//! A remote as named files, whatever holds them.
//!
//! Every local store is one writer. It changes only its own files and reads everyone's, so writers never wait for each
//! other. Each leaves a [`Marker`] beside its heads, which says whether its files are encrypted.

mod address;
mod directory;
mod error;
mod git;
mod keys;
mod marker;
mod name;
mod s3;
mod seal;

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jar_journal::limits::{MAX_REMOTE_FILE_BYTES, MAX_REMOTE_SILENCE_SECONDS};
use rayon::prelude::*;
use serde::Serialize;

pub use address::Address;
use address::Place;
pub use error::StoreError;
use error::{Fault, Kind};
use keys::{Identities, OwnKey, Recipients};
use marker::Marker;
pub use name::{Entry, Name, Shelf, Writer};
use seal::NameKey;

/// What [`Remote::put`] takes. The rest of the cap on a stored file is left for encryption.
pub const MAX_FILE_BYTES: u64 = MAX_REMOTE_FILE_BYTES - (4 << 20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Push,
    Pull,
}

pub struct Options {
    /// A lasting directory of the local store, one for all its remotes.
    pub state: PathBuf,
    pub purpose: Purpose,
    /// age's public keys. With none, a push is plain.
    pub recipients: Vec<String>,
    /// A file of age's secret keys. `JAR_IDENTITY` comes first.
    pub identity: Option<PathBuf>,
    /// The user's git.
    pub git: PathBuf,
}

/// Whether a git remote's earlier commits stay reachable. Dropping them sends this writer's files again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Past {
    Keep,
    Drop,
}

/// A request is a file operation, an HTTP call or one git fetch or push. The bytes are those of the files as stored.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Traffic {
    pub requests: u64,
    pub sent_bytes: u64,
    pub received_bytes: u64,
}

/// One kind of remote. It sees names and contents as they are stored.
trait Backend: Send {
    /// Brings a local copy up to date, for a kind that reads from one.
    fn refresh(&mut self) -> Result<(), Fault> {
        Ok(())
    }
    /// Leaves out whatever does not have the form of a [`Name`].
    fn list(&mut self, shelf: Shelf) -> Result<Vec<Entry>, Fault>;
    fn get(&mut self, names: &[Name]) -> Result<Vec<Option<Vec<u8>>>, Fault>;
    fn put(&mut self, files: Vec<(Name, Vec<u8>)>) -> Result<(), Fault>;
    fn delete(&mut self, names: &[Name]) -> Result<(), Fault>;
    /// Sends the changes, for a kind that holds them back.
    fn commit(&mut self, _past: Past) -> Result<(), Fault> {
        Ok(())
    }
    fn requests(&self) -> u64;
}

/// An open remote. A second one of the same local store waits until this is dropped.
pub struct Remote {
    address: Address,
    purpose: Purpose,
    backend: Box<dyn Backend>,
    own: OwnKey,
    recipients: Recipients,
    identities: Identities,
    /// As stored, markers included.
    heads: Vec<Entry>,
    is_encrypted: bool,
    /// The writers whose files can be read, with their keys if the remote is encrypted.
    readable: BTreeMap<Writer, Option<NameKey>>,
    locked: Vec<StoreError>,
    /// Whether this writer's marker is known to match `recipients`.
    is_marked: bool,
    /// Once a read has waited in vain, the later ones do not wait.
    silence: Option<Fault>,
    traffic: Traffic,
    _lock: File,
}

impl Remote {
    pub fn open(address: &Address, options: &Options) -> Result<Self, StoreError> {
        Self::connect(address, options).map_err(|fault| fault.at(address))
    }

    fn connect(address: &Address, options: &Options) -> Result<Self, Fault> {
        let recipients = Recipients::parse(&options.recipients)?;
        let patience = patience()?;
        let lock = lock(&options.state)?;
        let own = OwnKey::load_or_create(&options.state)?;
        let mut backend: Box<dyn Backend> = match &address.0 {
            Place::Directory(root) => Box::new(directory::Directory::open(root, options.purpose, patience)?),
            Place::Git(url) => Box::new(git::Repository::open(url, options, &own.writer, patience)?),
            Place::S3 { bucket, prefix } => Box::new(s3::Bucket::open(bucket, prefix, patience)?),
        };
        backend.refresh()?;
        let heads = backend.list(Shelf::Heads)?;
        let is_encrypted = marker::is_encrypted(&heads, !recipients.is_empty(), options.purpose)?;
        let mut remote = Self {
            address: address.clone(),
            purpose: options.purpose,
            backend,
            identities: if is_encrypted { Identities::load(options, &own)? } else { Identities::default() },
            own,
            recipients,
            heads,
            is_encrypted,
            readable: BTreeMap::new(),
            locked: Vec::new(),
            is_marked: false,
            silence: None,
            traffic: Traffic::default(),
            _lock: lock,
        };
        remote.unlock_writers()?;
        Ok(remote)
    }

    /// Sorts the writers into `readable` and `locked`.
    fn unlock_writers(&mut self) -> Result<(), Fault> {
        let mut others: BTreeSet<Writer> = self.heads.iter().map(|entry| entry.name.writer.clone()).collect();
        others.remove(&self.own.writer);
        let mut faults = Vec::new();
        for writer in others {
            match self.unlock(&writer)? {
                Ok(key) => {
                    self.readable.insert(writer, key);
                }
                Err(fault) => faults.push(fault),
            }
        }
        if self.purpose == Purpose::Pull && self.readable.is_empty() && !faults.is_empty() {
            return Err(faults.remove(0));
        }
        self.locked = faults.into_iter().map(|fault| fault.at(&self.address)).collect();
        let own_key = if self.is_encrypted { Some(self.own.names.clone()) } else { None };
        self.readable.insert(self.own.writer.clone(), own_key);
        Ok(())
    }

    /// The inner error concerns only this writer.
    fn unlock(&mut self, writer: &Writer) -> Result<Result<Option<NameKey>, Fault>, Fault> {
        let Some(marker) = self.markers_of(writer).pop() else {
            return Ok(Err(Fault::damaged(format!("heads/{writer} lacks its marker"))));
        };
        if !self.is_encrypted {
            return Ok(Ok(None));
        }
        if let Some(key) = self.identities.remembered(&marker) {
            return Ok(Ok(Some(key)));
        }
        if !self.identities.are_given() {
            return Ok(Err(self.identities.refusal(&marker)));
        }
        let stored = self.get_stored(std::slice::from_ref(&marker))?.pop().flatten();
        Ok(self.identities.open_marker(&marker, &stored.unwrap_or_default()).map(Some))
    }

    fn markers_of(&self, writer: &Writer) -> Vec<Name> {
        let names = self.heads.iter().map(|entry| &entry.name);
        names.filter(|name| name.writer == *writer && Marker::of(name).is_some()).cloned().collect()
    }

    pub fn writer(&self) -> &Writer {
        &self.own.writer
    }

    pub fn is_encrypted(&self) -> bool {
        self.is_encrypted
    }

    /// Whether this writer had pushed here before.
    pub fn has_written(&self) -> bool {
        !self.markers_of(&self.own.writer).is_empty()
    }

    /// Why some writers' files cannot be read. [`Self::list`] leaves those out.
    pub fn locked(&self) -> &[StoreError] {
        &self.locked
    }

    pub fn traffic(&self) -> Traffic {
        Traffic { requests: self.backend.requests(), ..self.traffic }
    }

    /// Every writer's files on `shelf`, sorted. Heads are as they were when the remote was opened.
    pub fn list(&mut self, shelf: Shelf) -> Result<Vec<Entry>, StoreError> {
        let stored = match shelf {
            Shelf::Heads => self.heads.clone(),
            Shelf::Data => self.backend.list(shelf).map_err(|fault| fault.at(&self.address))?,
        };
        let mut entries = Vec::new();
        for mut entry in stored.into_iter().filter(|entry| Marker::of(&entry.name).is_none()) {
            let Some(key) = self.readable.get(&entry.name.writer) else { continue };
            if let Some(key) = key {
                match key.reveal(&entry.name.file) {
                    Some(file) => entry.name.file = file,
                    None if self.purpose == Purpose::Push => continue,
                    None => {
                        let fault = Fault::damaged(format!("{} does not have an encrypted name", entry.name));
                        return Err(fault.at(&self.address));
                    }
                }
            }
            entries.push(entry);
        }
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    /// The contents in the order of `names`; `None` where there is no such file.
    pub fn get(&mut self, names: &[Name]) -> Result<Vec<Option<Vec<u8>>>, StoreError> {
        self.read(names).map_err(|fault| fault.at(&self.address))
    }

    /// Each file appears whole or not at all, and never before those of an earlier call.
    pub fn put(&mut self, shelf: Shelf, files: Vec<(String, Vec<u8>)>) -> Result<(), StoreError> {
        self.write(shelf, files).map_err(|fault| fault.at(&self.address))
    }

    /// Deletes files of this writer. One that is missing is no error.
    pub fn delete(&mut self, shelf: Shelf, files: &[String]) -> Result<(), StoreError> {
        self.remove(shelf, files).map_err(|fault| fault.at(&self.address))
    }

    /// Writes this writer's marker again, in case it is damaged.
    pub fn repair(&mut self) -> Result<(), StoreError> {
        let (file, content) = marker::for_writer(&self.own, &self.recipients);
        let marker = (self.own_name(Shelf::Heads, file), content);
        self.mark().and_then(|()| self.put_sealed(vec![marker])).map_err(|fault| fault.at(&self.address))
    }

    /// Ends a push. Even one with nothing new brings this writer's files in line with `recipients`.
    pub fn commit(&mut self, past: Past) -> Result<(), StoreError> {
        if self.has_written() {
            self.mark().map_err(|fault| fault.at(&self.address))?;
        }
        self.backend.commit(past).map_err(|fault| fault.at(&self.address))
    }

    fn read(&mut self, names: &[Name]) -> Result<Vec<Option<Vec<u8>>>, Fault> {
        let names = names.iter().map(|name| self.stored_name(name)).collect::<Result<Vec<_>, _>>()?;
        let stored = self.get_stored(&names)?;
        if !self.is_encrypted {
            return Ok(stored);
        }
        let identities = &self.identities;
        let files = stored.into_par_iter().zip(&names);
        files.map(|(bytes, name)| bytes.map(|bytes| identities.decrypt(name, &bytes)).transpose()).collect()
    }

    fn write(&mut self, shelf: Shelf, files: Vec<(String, Vec<u8>)>) -> Result<(), Fault> {
        if files.is_empty() {
            return Ok(());
        }
        let mut named = Vec::new();
        for (file, bytes) in files {
            let name = self.own_name(shelf, file);
            if bytes.len() as u64 > MAX_FILE_BYTES {
                let cause = format!("{name} would be over {} MiB", MAX_FILE_BYTES >> 20);
                return Err(Fault::new(cause, "name the other sessions to push, and leave out the largest"));
            }
            named.push((self.stored_name(&name)?, bytes));
        }
        self.mark()?;
        self.put_sealed(named)
    }

    fn remove(&mut self, shelf: Shelf, files: &[String]) -> Result<(), Fault> {
        if files.is_empty() {
            return Ok(());
        }
        let names = files.iter().map(|file| self.stored_name(&self.own_name(shelf, file.clone())));
        let names = names.collect::<Result<Vec<_>, _>>()?;
        self.mark()?;
        self.backend.delete(&names)
    }

    fn own_name(&self, shelf: Shelf, file: String) -> Name {
        Name { shelf, writer: self.own.writer.clone(), file }
    }

    /// A name may come from another writer's head, so it is checked before it becomes a path.
    fn stored_name(&self, name: &Name) -> Result<Name, Fault> {
        if !name.is_valid() {
            return Err(Fault::damaged(format!("{name} is not a name that jar gives a file")));
        }
        match self.readable.get(&name.writer) {
            Some(Some(key)) => Ok(Name { file: key.conceal(&name.file), ..name.clone() }),
            None if self.is_encrypted => Err(self.identities.refusal(name)),
            _ => Ok(name.clone()),
        }
    }

    fn get_stored(&mut self, names: &[Name]) -> Result<Vec<Option<Vec<u8>>>, Fault> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        if let Some(fault) = &self.silence {
            return Err(fault.clone());
        }
        let files = match self.backend.get(names) {
            Err(fault) if fault.kind == Kind::Silence => return Err(self.silence.insert(fault).clone()),
            files => files?,
        };
        self.traffic.received_bytes += files.iter().flatten().map(|bytes| bytes.len() as u64).sum::<u64>();
        Ok(files)
    }

    /// The one way to the remote, so that nothing plain reaches an encrypted one.
    fn put_sealed(&mut self, mut files: Vec<(Name, Vec<u8>)>) -> Result<(), Fault> {
        if self.is_encrypted {
            let sealer = self.recipients.sealer(&self.own)?;
            files.par_iter_mut().try_for_each(|(_, bytes)| sealer.encrypt(bytes))?;
        }
        self.traffic.sent_bytes += files.iter().map(|(_, bytes)| bytes.len() as u64).sum::<u64>();
        self.backend.put(files)
    }

    /// Puts this writer's marker in place, before any other change.
    fn mark(&mut self) -> Result<(), Fault> {
        if self.is_marked {
            return Ok(());
        }
        let (file, content) = marker::for_writer(&self.own, &self.recipients);
        let wanted = self.own_name(Shelf::Heads, file);
        let mut outdated = self.markers_of(&self.own.writer);
        if outdated != std::slice::from_ref(&wanted) {
            outdated.retain(|name| *name != wanted);
            self.put_sealed(vec![(wanted.clone(), content)])?;
            if outdated.is_empty() {
                self.confirm_first(wanted)?;
            } else {
                self.encrypt_anew()?;
                // Last, so that a push that is cut short does it all again.
                self.backend.delete(&outdated)?;
                self.backend.commit(Past::Drop)?;
            }
        }
        self.is_marked = true;
        Ok(())
    }

    /// A plain and an encrypting writer may both have found the remote empty. Whoever sees the other steps back.
    fn confirm_first(&mut self, marker: Name) -> Result<(), Fault> {
        self.backend.commit(Past::Keep)?;
        self.backend.refresh()?;
        let mut heads = self.backend.list(Shelf::Heads)?;
        heads.retain(|entry| entry.name != marker);
        let Err(fault) = marker::is_encrypted(&heads, self.is_encrypted, Purpose::Push) else { return Ok(()) };
        self.backend.delete(&[marker])?;
        self.backend.commit(Past::Drop)?;
        Err(fault)
    }

    /// For today's recipients: a new one can then read the earlier files, and one who was removed cannot.
    fn encrypt_anew(&mut self) -> Result<(), Fault> {
        let mut entries = self.backend.list(Shelf::Data)?;
        entries.extend(self.heads.clone());
        for Entry { name, .. } in entries {
            if name.writer != self.own.writer || self.own.names.reveal(&name.file).is_none() {
                continue;
            }
            // A damaged file opens for nobody, and must not stand in the way of its repair.
            if let Some(stored) = self.get_stored(std::slice::from_ref(&name))?.pop().flatten()
                && let Ok(bytes) = self.identities.decrypt(&name, &stored)
            {
                self.put_sealed(vec![(name, bytes)])?;
            }
        }
        Ok(())
    }
}

/// How long a remote may stay silent.
fn patience() -> Result<Duration, Fault> {
    let given = env::var("JAR_REMOTE_TIMEOUT").unwrap_or_default();
    match given.parse::<u32>() {
        Ok(seconds) if seconds > 0 => Ok(Duration::from_secs(seconds.into())),
        _ if given.is_empty() => Ok(Duration::from_secs(MAX_REMOTE_SILENCE_SECONDS)),
        _ => Err(Fault::usage(format!("JAR_REMOTE_TIMEOUT is `{given}`"), "set it to a number of seconds above 0")),
    }
}

/// Two processes of one store would be two writers of the same names.
fn lock(state: &Path) -> Result<File, Fault> {
    let take = || -> std::io::Result<File> {
        jar_journal::create_private_dir(state)?;
        let file = File::create(state.join("lock"))?;
        file.lock()?;
        Ok(file)
    };
    take().map_err(|error| Fault::local(state, &error))
}
