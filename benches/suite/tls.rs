//! What HTTPS adds to the first request: loading the system's roots, and a handshake on loopback.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jar_testkit::{Dialect, Sandbox};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::harness::table::{Row, Target};
use crate::harness::{git_project, interleave};

const SYSTEM_ROOTS: &str = "/etc/ssl/certs";
const MAKE_CERTIFICATE: &str = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 \
    -subj /CN=loopback -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE \
    -keyout key.pem -out server.pem && cat \"$0/ca-certificates.crt\" server.pem > roots.pem";

pub(crate) fn run() -> Vec<Row> {
    let mut sandbox = git_project();
    let mut make = sandbox.program("sh");
    make.args(["-c", MAKE_CERTIFICATE, SYSTEM_ROOTS]).current_dir(sandbox.root());
    if sandbox.start(&mut make).wait().code() != Some(0) {
        return vec![Row::not_run("HTTPS", Target::Within(1.0), "it needs openssl and Debian's bundle of roots")];
    }
    // Both are read, as they are when neither variable is set.
    sandbox.set_env("SSL_CERT_FILE", sandbox.root().join("roots.pem"));
    sandbox.set_env("SSL_CERT_DIR", SYSTEM_ROOTS);
    let tls = server_config(&sandbox);
    let [plain, secure] =
        interleave(41, [&mut || first_request(&sandbox, None), &mut || first_request(&sandbox, Some(&tls))]);
    let [plain, secure] = [plain, secure].map(|runs| runs.median(|wall| *wall));
    vec![
        Row::without_target("Start to first request over HTTPS", secure),
        Row::under("What HTTPS adds", secure.saturating_sub(plain), Duration::from_millis(15)),
    ]
}

fn server_config(sandbox: &Sandbox) -> Arc<ServerConfig> {
    let certificate = CertificateDer::from_pem_file(sandbox.root().join("server.pem")).expect("read the certificate");
    let key = PrivateKeyDer::from_pem_file(sandbox.root().join("key.pem")).expect("read the key");
    #[allow(deprecated, reason = "it is the provider that jar itself uses")]
    let builder = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().expect("ring has the default versions");
    let config = builder.with_no_client_auth().with_single_cert(vec![certificate], key);
    Arc::new(config.expect("the key fits the certificate"))
}

fn first_request(sandbox: &Sandbox, tls: Option<&Arc<ServerConfig>>) -> Duration {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("bind a loopback port");
    let (scheme, address) = (if tls.is_some() { "https" } else { "http" }, listener.local_addr().expect("an address"));
    let mut command = sandbox.command(&["run", "--model", Dialect::Messages.model_spec(), "Fix the failing test."]);
    command.env("ANTHROPIC_BASE_URL", format!("{scheme}://{address}"));
    let started = Instant::now();
    let running = sandbox.start(&mut command);
    let (socket, _) = listener.accept().expect("accept jar's connection");
    socket.set_nodelay(true).expect("configure the socket");
    let arrived = match tls {
        Some(tls) => refuse(StreamOwned::new(ServerConnection::new(tls.clone()).expect("start TLS"), socket)),
        None => refuse(socket),
    };
    drop(running);
    arrived - started
}

/// Gives the moment at which the request began to arrive.
fn refuse(mut stream: impl Read + Write) -> Instant {
    let mut method = [0; 4];
    stream.read_exact(&mut method).expect("read a request");
    let arrived = Instant::now();
    assert_eq!(&method, b"POST");
    stream.write_all(b"HTTP/1.1 400 Bad Request\r\ncontent-length: 0\r\n\r\n").expect("answer it");
    arrived
}
