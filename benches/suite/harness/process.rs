//! Measuring whole processes. Memory and bytes read come from Linux's `/proc`.

use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use jar_testkit::{Dialect, ModelServer, Output, Reply, Sandbox, wait_until};

use super::timed;

/// What jar had used when its first request reached the model.
pub(crate) struct FirstRequest {
    pub wall: Duration,
    pub read_bytes: u64,
    pub request_bytes: u64,
}

/// What a command used from start to exit.
pub(crate) struct Finished {
    pub wall: Duration,
    pub read_bytes: u64,
}

/// What a long command used.
pub(crate) struct Watched {
    pub wall: Duration,
    /// User and system time on all cores, which other load on the machine hardly changes.
    pub processor: Duration,
    pub peak_rss_bytes: u64,
}

/// Starts `jar run` with `args`, and holds its first request while the counters are read. It must then finish its turn.
pub(crate) fn jar_first_request(sandbox: &mut Sandbox, args: &[&str]) -> FirstRequest {
    let server = ModelServer::start([Reply::text("Done.").hang_before_headers()]);
    sandbox.connect(&server);
    let mut command = sandbox.command(&[&["run", "--model", Dialect::Responses.model_spec()], args].concat());
    let started = Instant::now();
    let mut running = sandbox.start(&mut command);
    wait_until(|| server.hanging() > 0 || running.has_exited());
    server.assert_no_rejections();
    assert!(server.hanging() > 0, "{command:?} made no request: {}", running.stderr_so_far());
    let (request, process) = (server.received().remove(0), running.id().to_string());
    let measured = FirstRequest {
        wall: request.arrived - started,
        read_bytes: read_bytes(&process),
        request_bytes: request.body.len() as u64,
    };
    server.release();
    running.wait().success();
    measured
}

/// Runs a command, which must succeed, and discards its output.
pub(crate) fn to_exit(command: &mut Command) -> Finished {
    // The kernel adds a child's counters to those of the parent that reaps it.
    let before = read_bytes("self");
    let wall = timed(|| {
        let status = command.stdout(Stdio::null()).status().expect("start the command");
        assert!(status.success(), "{command:?} ended with {status}");
    });
    Finished { wall, read_bytes: read_bytes("self") - before }
}

/// Runs jar, which must succeed.
pub(crate) fn watch(sandbox: &Sandbox, args: &[&str]) -> (Watched, Output) {
    let (run, output) = watch_command(sandbox, &mut sandbox.command(args));
    output.success();
    (run, output)
}

/// Reads a command's peak memory every few milliseconds until it exits.
pub(crate) fn watch_command(sandbox: &Sandbox, command: &mut Command) -> (Watched, Output) {
    let (started, processor_before) = (Instant::now(), children_processor_time());
    let mut running = sandbox.start(command);
    let (process, mut peak_kb) = (running.id().to_string(), 0);
    while !running.has_exited() {
        peak_kb = try_counter(&process, "status", "VmHWM:").unwrap_or(0).max(peak_kb);
        std::thread::sleep(Duration::from_millis(3));
    }
    let (wall, output) = (started.elapsed(), running.wait());
    assert!(peak_kb > 0, "this benchmark needs Linux's /proc");
    (Watched { wall, processor: children_processor_time() - processor_before, peak_rss_bytes: peak_kb * 1024 }, output)
}

pub(crate) fn peak_rss_bytes(process_id: u32) -> u64 {
    counter(&process_id.to_string(), "status", "VmHWM:") * 1024
}

fn children_processor_time() -> Duration {
    const TICK: Duration = Duration::from_millis(10);
    let stat = fs::read_to_string("/proc/self/stat").expect("this benchmark needs Linux's /proc");
    // `cutime` and `cstime`, counted from the end of the command's name.
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(13).take(2);
    TICK * fields.map(|ticks| ticks.parse::<u32>().expect("a count of ticks")).sum::<u32>()
}

/// All that was read by system calls, whether from the disk or the page cache.
fn read_bytes(process: &str) -> u64 {
    counter(process, "io", "rchar:")
}

fn counter(process: &str, file: &str, label: &str) -> u64 {
    try_counter(process, file, label)
        .unwrap_or_else(|| panic!("this benchmark needs {label} in Linux's /proc/PID/{file}"))
}

fn try_counter(process: &str, file: &str, label: &str) -> Option<u64> {
    let text = fs::read_to_string(format!("/proc/{process}/{file}")).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next()?.parse().ok())
}
