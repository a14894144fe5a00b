//! A program under test, while it runs and after.

use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::{fmt, fs};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::support::comes_true;

/// A started program, killed when dropped. Its output goes to files, so it never blocks on a full pipe.
pub struct Running {
    child: Child,
    command_line: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    #[track_caller]
    pub(crate) fn start(command: &mut Command, capture_dir: &Path) -> Self {
        let capture = || NamedTempFile::new_in(capture_dir).expect("create a file for output");
        let (stdout, stderr) = (capture(), capture());
        let reopen = |file: &NamedTempFile| file.reopen().expect("open a file for output");
        let command_line = format!("{:?} {:?}", command.get_program(), command.get_args().collect::<Vec<_>>());
        match command.stdout(reopen(&stdout)).stderr(reopen(&stderr)).spawn() {
            Ok(child) => Self { child, command_line, stdout, stderr },
            Err(error) => panic!("cannot start {command_line}: {error}"),
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn stdout_so_far(&self) -> String {
        lossy(&captured(&self.stdout))
    }

    pub fn stderr_so_far(&self) -> String {
        lossy(&captured(&self.stderr))
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().expect("poll the child").is_some()
    }

    /// Signals this process alone, not its group.
    pub fn signal(&mut self, signal: Signal) {
        // Once a child is reaped its id may be another's.
        if !self.has_exited() {
            kill_process(Pid::from_child(&self.child), signal).expect("signal the child");
        }
    }

    /// Sends SIGKILL, and waits.
    #[track_caller]
    pub fn kill(mut self) -> Output {
        self.signal(Signal::KILL);
        self.wait()
    }

    /// Panics if the program runs for another minute.
    #[track_caller]
    pub fn wait(mut self) -> Output {
        let exited = comes_true(|| self.has_exited());
        assert!(exited, "{} did not exit\n{}\n{}", self.command_line, self.stdout_so_far(), self.stderr_so_far());
        Output {
            command_line: self.command_line.clone(),
            status: self.child.wait().expect("reap the child"),
            stdout: captured(&self.stdout),
            stderr: captured(&self.stderr),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn captured(file: &NamedTempFile) -> Vec<u8> {
    fs::read(file.path()).expect("read captured output")
}

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// How a program ended. A failed assertion prints all of it.
#[must_use = "check how the program ended, for example with `success`"]
pub struct Output {
    command_line: String,
    pub(crate) status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Output {
    /// The exit code; `None` after a signal.
    pub fn code(&self) -> Option<i32> {
        self.status.code()
    }

    /// Asserts exit code 0.
    #[track_caller]
    pub fn success(&self) -> &Self {
        self.exits(0)
    }

    /// Asserts the exit code.
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert!(self.code() == Some(code), "expected exit code {code} from {self}");
        self
    }

    #[track_caller]
    pub fn stdout_has(&self, text: &str) -> &Self {
        assert!(self.stdout().contains(text), "expected {text:?} on the standard output of {self}");
        self
    }

    #[track_caller]
    pub fn stderr_has(&self, text: &str) -> &Self {
        assert!(self.stderr().contains(text), "expected {text:?} on the standard error of {self}");
        self
    }

    pub fn stdout(&self) -> String {
        lossy(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        lossy(&self.stderr)
    }

    /// Standard output as one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        self.parse(&self.stdout())
    }

    /// Standard output as one JSON value a line.
    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout().lines().map(|line| self.parse(line)).collect()
    }

    #[track_caller]
    fn parse(&self, text: &str) -> Value {
        match serde_json::from_str(text) {
            Ok(value) => value,
            Err(error) => panic!("expected JSON ({error}) from {self}"),
        }
    }
}

impl fmt::Display for Output {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command_line, status, .. } = self;
        write!(formatter, "{command_line}\n{status}\n--- stdout\n{}\n--- stderr\n{}", self.stdout(), self.stderr())
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
