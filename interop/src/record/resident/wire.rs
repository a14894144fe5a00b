//! What a hook and its resident say to each other. Both are the same program file, so there is no version.
//!
//! A message follows its length. An empty one says that the resident is still at work.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use jar_events::hook_ledger::Ledger;
use jar_hash::Hash;
use jar_journal::Record;
use jar_reducers::limits::MAX_RESIDENT_MESSAGE_BYTES;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::record::wiring::TIMEOUT_SECONDS;

const PULSE: Duration = Duration::from_millis(200);
const MAX_SILENCE: Duration = Duration::from_secs(2);
/// The hook must have time left to scan for itself.
const MAX_WAIT: Duration = Duration::from_secs(TIMEOUT_SECONDS as u64 / 3);

#[derive(Serialize, Deserialize)]
pub(super) struct Request<'a> {
    pub ledger: Ledger,
    #[serde(with = "serde_bytes")]
    pub payload: &'a [u8],
}

#[derive(Serialize, Deserialize)]
pub(super) struct Draft {
    /// As it is once the addition is in the log.
    pub ledger: Ledger,
    /// The project's key.
    pub project: String,
    pub addition: Addition,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Addition {
    pub after: (u64, Option<Hash>),
    pub records: Vec<Record>,
    pub bodies: Vec<(Hash, ByteBuf)>,
}

impl From<jar_runtime::live::Addition> for Addition {
    fn from(jar_runtime::live::Addition { after, records, bodies }: jar_runtime::live::Addition) -> Self {
        Self { after, records, bodies: bodies.iter().map(|(hash, body)| (*hash, body.to_vec().into())).collect() }
    }
}

pub(super) fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    rmp_serde::to_vec(message).map_err(io::Error::other)
}

/// The hook's side.
pub(super) fn exchange(stream: &UnixStream, request: &[u8]) -> io::Result<Vec<u8>> {
    let began = Instant::now();
    limit_waits(stream)?;
    send(stream, request)?;
    while began.elapsed() < MAX_WAIT {
        let answer = receive(stream)?;
        if !answer.is_empty() {
            return Ok(answer);
        }
    }
    Err(ErrorKind::TimedOut.into())
}

/// The resident's side. If `work` gives nothing, nothing is answered.
pub(super) fn answer(stream: &UnixStream, work: impl FnOnce(&[u8]) -> Option<Draft>) -> io::Result<()> {
    limit_waits(stream)?;
    let request = receive(stream)?;
    let draft =
        std::thread::scope(|scope| {
            let (_working, done) = mpsc::channel::<()>();
            scope.spawn(move || {
                while done.recv_timeout(PULSE) == Err(RecvTimeoutError::Timeout) && send(stream, &[]).is_ok() {}
            });
            work(&request)
        });
    draft.map_or(Ok(()), |draft| send(stream, &encode(&draft)?))
}

fn limit_waits(stream: &UnixStream) -> io::Result<()> {
    stream.set_read_timeout(Some(MAX_SILENCE))?;
    stream.set_write_timeout(Some(MAX_SILENCE))
}

fn send(mut stream: &UnixStream, message: &[u8]) -> io::Result<()> {
    stream.write_all(&[&message.len().to_ne_bytes(), message].concat())
}

fn receive(mut stream: &UnixStream) -> io::Result<Vec<u8>> {
    let mut length = [0; size_of::<usize>()];
    stream.read_exact(&mut length)?;
    let length = usize::from_ne_bytes(length);
    if length > MAX_RESIDENT_MESSAGE_BYTES {
        return Err(ErrorKind::InvalidData.into());
    }
    let mut message = vec![0; length];
    stream.read_exact(&mut message).map(|()| message)
}
