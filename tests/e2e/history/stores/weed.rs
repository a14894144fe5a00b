//! A real S3 server, SeaweedFS, on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use jar_testkit::{Running, Sandbox, skip};
use serde_json::json;

use crate::sandbox::sandbox;

const SERVICES: [&str; 4] = ["master", "volume", "filer", "s3"];
const SECRET: &str = "dummy";
const LONGEST_START: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(200);

/// It has the bucket `team`, and the keys `writer` and `reader`.
pub(super) struct Weed {
    server: Running,
    /// For each service, that of HTTP and that of gRPC.
    ports: [[u16; 2]; 4],
    _home: Sandbox,
}

impl Weed {
    pub(super) fn start() -> Option<Self> {
        let Some(program) = env::var_os("JAR_TEST_WEED") else {
            skip("it needs JAR_TEST_WEED to name SeaweedFS's `weed`");
            return None;
        };
        // Another test may take one of the ports before the server does.
        let mut said = String::new();
        for _ in 0..5 {
            let (mut weed, began) = (Self::launch(program.as_ref()), Instant::now());
            while !weed.server.has_exited() && began.elapsed() < LONGEST_START {
                if weed.is_ready() {
                    return Some(weed);
                }
                thread::sleep(POLL);
            }
            said = weed.server.stderr_so_far();
        }
        panic!("SeaweedFS does not start: {said}");
    }

    fn launch(program: &std::path::Path) -> Self {
        let home = sandbox();
        let identity = |name: &str, actions: &[&str]| json!({"name": name, "credentials": [{"accessKey": name, "secretKey": SECRET}], "actions": actions});
        let identities = [identity("writer", &["Read", "List", "Write"]), identity("reader", &["Read", "List"])];
        home.write("s3.json", json!({"identities": identities}).to_string());
        let listeners = SERVICES.map(|_| [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()));
        let ports = listeners.map(|pair| pair.map(|listener| listener.local_addr().unwrap().port()));
        let mut command = home.program(program);
        command.args(["server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]);
        command.args([
            "-master.peers=none",
            "-master.volumeSizeLimitMB=16",
            "-volume.max=64",
            "-volume.minFreeSpace=0",
        ]);
        command.args(["-filer", "-filer.localSocket=filer.sock"]);
        command.args(["-s3", "-s3.config=s3.json", "-s3.localSocket=s3.sock", "-s3.port.iceberg=0"]);
        for (service, [http, grpc]) in SERVICES.iter().zip(ports) {
            command.args([format!("-{service}.port={http}"), format!("-{service}.port.grpc={grpc}")]);
        }
        Self { server: home.start(&mut command), ports, _home: home }
    }

    /// Once S3 answers and a volume takes a file. The filer's directories under `/buckets` are the buckets.
    fn is_ready(&self) -> bool {
        let [_, _, [filer, _], [s3, _]] = self.ports;
        status_of(s3, "GET /status", "") == Some(200) && status_of(filer, "PUT /buckets/team/ready", "yes") == Some(201)
    }

    pub(super) fn admit(&self, sandbox: &mut Sandbox, key: &str) {
        point_at(sandbox, &format!("http://127.0.0.1:{}", self.ports[3][0]));
        sandbox.set_env("AWS_ACCESS_KEY_ID", key);
    }
}

impl Drop for Weed {
    /// It has no flag for the place of these.
    fn drop(&mut self) {
        for (service, [_, grpc]) in SERVICES.iter().zip(self.ports) {
            let _ = fs::remove_file(format!("/tmp/seaweedfs-{service}-grpc-{grpc}.sock"));
        }
    }
}

pub(super) fn point_at(sandbox: &mut Sandbox, endpoint: &str) {
    sandbox.set_env("AWS_ENDPOINT_URL", endpoint);
    sandbox.set_env("AWS_ACCESS_KEY_ID", "writer");
    sandbox.set_env("AWS_SECRET_ACCESS_KEY", SECRET);
}

/// Reads the first line alone: on a busy machine the server leaves a connection open that it was asked to close.
fn status_of(port: u16, request: &str, body: &str) -> Option<u16> {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).ok()?;
    stream.set_read_timeout(Some(Duration::from_secs(30))).ok()?;
    let headers = format!("Host: 127.0.0.1\r\nConnection: close\r\nContent-Length: {}", body.len());
    stream.write_all(format!("{request} HTTP/1.1\r\n{headers}\r\n\r\n{body}").as_bytes()).ok()?;
    let line = BufReader::new(stream).lines().next()?.ok()?;
    line.split(' ').nth(1)?.parse().ok()
}
