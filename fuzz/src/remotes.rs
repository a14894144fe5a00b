//! A writer's files on a remote. An input is its head and its parcels, unpacked, with a separator between them.
//!
//! A file's name is its hash, which no search would hit. So here a head names a parcel by its number.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use jar_events::remote::Head;
use jar_hash::Hash;
use jar_journal::verify;
use jar_remote::Link;
use jar_remote::pull::pull;
use jar_remote::push::{Choice, Push, Request};
use jar_remote::store::{Address, Options, Purpose};
use jar_session::Library;
use tempfile::tempdir;

use super::foreign::{imported, library_in};

const SEPARATOR: &[u8] = b"\0next file\0";
/// The magic and the format.
const PREAMBLE_BYTES: usize = 12;
const CHECKSUM_BYTES: usize = 32;
const WRITER: &str = "0123456789abcdef0123456789abcdef";
const MARKER: &str = "_jar-1.plain";

/// What a real push has left.
struct Pushed {
    project: String,
    preamble: Vec<u8>,
    input: Vec<u8>,
}

static PLAIN: LazyLock<Pushed> = LazyLock::new(|| pushed("Go"));

fn link<'a>(library: &'a Library, root: &Path, purpose: Purpose) -> jar_remote::Result<Link<'a>> {
    let state = Link::state_dir(&library.store);
    let options = Options { state, purpose, recipients: Vec::new(), identity: None, git: "git".into() };
    Link::open(library, &Address::parse("./remote", root).unwrap(), &options)
}

fn entries(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn named_files(head: &mut Head) -> impl Iterator<Item = &mut Hash> {
    let pieces = head.recent.iter_mut().flat_map(|entry| &mut entry.pieces);
    pieces.flat_map(|piece| piece.packs.iter_mut().chain([&mut piece.events])).chain(&mut head.pages)
}

fn pushed(prompt: &str) -> Pushed {
    let directory = tempdir().unwrap();
    let (root, library) = (directory.path(), imported(directory.path(), prompt));
    fs::create_dir(root.join("remote")).unwrap();
    let choice = Choice::Named(library.store.session_ids().unwrap());
    let request = Request { choice, keys: Vec::new(), author: "someone".into(), repair: false, preview: false };
    Push::plan(&mut link(&library, root, Purpose::Push).unwrap(), &request).unwrap().send().unwrap();

    let [heads, data] = ["heads", "data"].map(|shelf| entries(&root.join("remote").join(shelf)).remove(0));
    let head_file = entries(&heads).into_iter().find(|path| !path.ends_with(MARKER)).unwrap();
    let project = head_file.file_name().unwrap().to_str().unwrap().to_owned();
    let unpacked = |path: &Path| {
        let bytes = fs::read(path).unwrap();
        zstd::decode_all(&bytes[PREAMBLE_BYTES..bytes.len() - CHECKSUM_BYTES]).unwrap()
    };
    let (mut head, mut files) = (rmp_serde::from_slice::<Head>(&unpacked(&head_file)).unwrap(), Vec::new());
    for hash in named_files(&mut head) {
        files.push(unpacked(&data.join(format!("{project}-{hash}"))));
        *hash = Hash([files.len() as u8 - 1; 32]);
    }
    files.insert(0, rmp_serde::to_vec_named(&head).unwrap());
    Pushed { project, preamble: fs::read(head_file).unwrap()[..PREAMBLE_BYTES].into(), input: files.join(SEPARATOR) }
}

/// The second has a body that travels as a list of chunks.
pub(super) fn seeds() -> Vec<Vec<u8>> {
    let stanza: String = (0..2500u32).map(|number| format!("{} ", number.wrapping_mul(2_654_435_761) % 997)).collect();
    vec![PLAIN.input.clone(), pushed(&stanza.repeat(30)).input]
}

fn wrapped(raw: &[u8]) -> Vec<u8> {
    let mut bytes = [PLAIN.preamble.clone(), zstd::bulk::compress(raw, 1).unwrap()].concat();
    bytes.extend(Hash::of(&bytes).0);
    bytes
}

fn parts(mut input: &[u8]) -> Vec<&[u8]> {
    let mut parts = Vec::new();
    while let Some(at) = input.windows(SEPARATOR.len()).position(|window| window == SEPARATOR) {
        parts.push(&input[..at]);
        input = &input[at + SEPARATOR.len()..];
    }
    parts.push(input);
    parts
}

fn lay_out(input: &[u8], remote: &Path) {
    let write = |shelf: &str, name: &str, bytes: &[u8]| {
        let directory = remote.join(shelf).join(WRITER);
        fs::create_dir_all(&directory).and_then(|()| fs::write(directory.join(name), bytes)).unwrap();
    };
    let (parts, mut hashes) = (parts(input), Vec::new());
    for bytes in parts[1..].iter().map(|raw| wrapped(raw)) {
        let hash = Hash::of(&bytes);
        write("data", &format!("{}-{hash}", PLAIN.project), &bytes);
        hashes.push(hash);
    }
    let mut raw = parts[0].to_vec();
    if let Ok(mut head) = rmp_serde::from_slice::<Head>(&raw) {
        for hash in named_files(&mut head) {
            *hash = hashes.get(usize::from(hash.0[0])).copied().unwrap_or(*hash);
        }
        raw = rmp_serde::to_vec_named(&head).unwrap();
    }
    write("heads", MARKER, b"");
    write("heads", &PLAIN.project, &wrapped(&raw));
}

/// Whatever a pull lets into a store verifies there, and a second pull adds no session.
pub(super) fn check(input: &[u8]) -> bool {
    let directory = tempdir().unwrap();
    let (root, library) = (directory.path(), library_in(directory.path()));
    lay_out(input, &root.join("remote"));
    let pulled = || link(&library, root, Purpose::Pull).and_then(|mut link| pull(&mut link, false));
    _ = pulled();
    let stored = library.store.session_ids().unwrap();
    for id in &stored {
        let problems = verify(&library.store.history(*id).unwrap()).problems;
        assert!(problems.is_empty(), "{problems:?}");
    }
    _ = pulled();
    assert_eq!(library.store.session_ids().unwrap(), stored);
    !stored.is_empty()
}
