use std::fs::{self, File};
use std::path::Path;

use rustix::process::{Pid, test_kill_process};

use super::*;

const PATIENCE: Duration = Duration::from_secs(30);

fn sh(script: &str, directory: &Path) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]).current_dir(directory);
    command
}

fn run(script: &str, directory: &Path) -> Captured {
    capture(sh(script, directory), PATIENCE, &Cancel::default()).unwrap()
}

fn wait_until(what: &str, condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// How many of the processes listed in the file `pids` exist.
fn living(directory: &Path) -> usize {
    let pids = fs::read_to_string(directory.join("pids")).unwrap_or_default();
    pids.lines().filter(|pid| test_kill_process(Pid::from_raw(pid.parse().unwrap()).unwrap()).is_ok()).count()
}

#[test]
fn streams_are_captured_apart() {
    let captured = run("echo out; echo err >&2; exit 3", Path::new("/"));
    assert_eq!(
        (captured.end, &captured.stdout[..], &captured.stderr[..]),
        (End::Exited(3), &b"out\n"[..], &b"err\n"[..])
    );
}

#[test]
fn a_missing_program_is_an_error() {
    let error = capture(Command::new("/no/such/program"), PATIENCE, &Cancel::default()).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::NotFound);
}

#[test]
fn signalling_its_own_group_reaches_only_the_command() {
    assert_eq!(run("kill -9 0", Path::new("/")).end, End::Signalled(9));
}

#[test]
fn a_background_job_may_go_on_writing() {
    let directory = tempfile::tempdir().unwrap();
    let job = "(until [ -e go ]; do sleep 0.01; done; head -c 1000000 /dev/zero && touch done) &";
    assert_eq!(run(job, directory.path()).end, End::Exited(0));
    fs::write(directory.path().join("go"), "").unwrap();
    wait_until("the job has written", || directory.path().join("done").exists());
}

#[test]
fn a_background_job_holds_none_of_our_locks() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("lease");
    let lease = File::create(&path).unwrap();
    lease.lock().unwrap();
    rustix::io::fcntl_setfd(&lease, rustix::io::FdFlags::empty()).unwrap();
    run("sleep 600 & echo $! > pids", directory.path());
    drop(lease);
    wait_until("the lock is free", || File::open(&path).unwrap().try_lock().is_ok());
    assert_eq!(living(directory.path()), 1);
}

#[cfg(target_os = "linux")]
mod whole_tree {
    use std::os::unix::process::CommandExt;

    use super::*;

    /// Starts three processes that ignore TERM: a child, a session leader and an orphan.
    const STUBBORN: &str = "trap '' TERM HUP; nap='echo $$ >> pids; exec sleep 600'
        sh -c \"$nap\" & setsid sh -c \"$nap\" & (setsid sh -c \"$nap\" &) ;";
    const HOST_DIRECTORY: &str = "JAR_TEST_HOST_DIRECTORY";

    #[test]
    fn cancelling_kills_it() {
        let (directory, cancel) = (tempfile::tempdir().unwrap(), Cancel::default());
        let command = sh(&format!("{STUBBORN} wait"), directory.path());
        std::thread::scope(|scope| {
            let call = scope.spawn(|| capture(command, Duration::MAX, &cancel).unwrap());
            wait_until("all have started", || living(directory.path()) == 3);
            cancel.cancel();
            assert_eq!(call.join().unwrap().end, End::Cancelled);
        });
        assert_eq!(living(directory.path()), 0);
    }

    /// The test runs a second copy of itself as the host, with one finished call and one that is still running.
    #[test]
    fn dies_when_its_host_is_killed() {
        if let Some(directory) = std::env::var_os(HOST_DIRECTORY) {
            run(STUBBORN, directory.as_ref());
            run(&format!("{STUBBORN} wait"), directory.as_ref());
            return;
        }
        let directory = tempfile::tempdir().unwrap();
        let mut host = Command::new(std::env::current_exe().unwrap());
        host.arg("dies_when_its_host_is_killed").env(HOST_DIRECTORY, directory.path());
        let mut host = host.process_group(0).stdout(Stdio::null()).spawn().unwrap();
        wait_until("all have started", || living(directory.path()) == 6);
        rustix::process::kill_process_group(Pid::from_child(&host), rustix::process::Signal::KILL).unwrap();
        host.wait().unwrap();
        wait_until("all have died", || living(directory.path()) == 0);
    }
}
