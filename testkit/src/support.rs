//! Small things that many tests need.

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, thread};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

/// Long enough for a loaded machine: only a failing test waits it out.
pub(crate) const PATIENCE: Duration = Duration::from_secs(180);
const POLL: Duration = Duration::from_millis(2);

/// Whether `condition` came true before patience ran out.
pub(crate) fn comes_true(mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > PATIENCE {
            return false;
        }
        thread::sleep(POLL);
    }
    true
}

/// Polls `condition`, and panics if it stays false for a minute.
#[track_caller]
pub fn wait_until(condition: impl FnMut() -> bool) {
    assert!(comes_true(condition), "the condition was still false after {PATIENCE:?}");
}

/// Whether `JAR_TEST_FULL=1` asks for every test, at its full size. `.ci/run` sets it.
pub fn is_full_run() -> bool {
    env::var_os("JAR_TEST_FULL").is_some_and(|value| value == "1")
}

/// A size or a number of seeds: `quick` keeps `cargo test` short, and `full` is for a full run.
pub fn sized<T>(quick: T, full: T) -> T {
    if is_full_run() { full } else { quick }
}

/// Says that the calling test is skipped because of `reason`. In a full run it fails instead.
#[track_caller]
pub fn skip(reason: &str) {
    assert!(!is_full_run(), "a test cannot be skipped under JAR_TEST_FULL=1: {reason}");
    // The test harness would swallow `eprintln!`.
    let _ = writeln!(std::io::stderr(), "skipped {}: {reason}", thread::current().name().unwrap_or("a test"));
}

/// The corpus of other agents' sessions: `JAR_CORPUS`, else `../shared/corpus`. Calls `skip` when it is absent.
#[track_caller]
pub fn corpus() -> Option<PathBuf> {
    let beside_checkout = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/corpus");
    let path = env::var_os("JAR_CORPUS").map_or_else(beside_checkout, PathBuf::from);
    let found = path.canonicalize().ok();
    if found.is_none() {
        skip(&format!("no corpus at {}; set JAR_CORPUS", path.display()));
    }
    found
}

/// A valid PNG of one pixel.
pub fn tiny_png() -> Vec<u8> {
    let encoded = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
    STANDARD.decode(encoded).expect("the constant is base64")
}

/// A loopback port that refuses connections.
///
/// It is the client's end of a connection that is kept open, so no other test's server can be given the same port.
pub struct ClosedPort {
    client: TcpStream,
    _server: TcpStream,
}

impl ClosedPort {
    pub fn reserve() -> Self {
        let connect = || {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
            let client = TcpStream::connect(listener.local_addr()?)?;
            listener.accept().map(|(server, _)| Self { client, _server: server })
        };
        connect().expect("connect over loopback")
    }

    pub fn address(&self) -> SocketAddr {
        self.client.local_addr().expect("a connected socket has an address")
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address())
    }
}
