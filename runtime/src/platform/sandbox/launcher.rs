//! Starts a command through a fresh copy of jar, which enters the sandbox and becomes its supervisor.
//!
//! A fork takes time for each page that jar holds, and a supervisor needs two. Once jar holds the files of a large
//! project, or a long session, it is quicker to start the program anew.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use jar_journal::locked;
use serde::{Deserialize, Serialize};

use super::os::{Layers, confine_with};
use super::{Closed, LAUNCHER_ARGUMENT, Policy};
use crate::platform::{descriptors, supervisor};

/// With less in memory, a fork is as quick.
const MIN_PRIVATE_KIB: u64 = 16 << 10;
/// The launcher's first word. An error number follows if the command does not start.
const TAKEN: u8 = 1;

/// It comes over the socket. In the launcher's own environment a variable could load code outside the sandbox, and
/// among its arguments the line would be found by the command's own `pgrep -f`.
#[derive(Serialize, Deserialize)]
struct Order {
    program: OsString,
    args: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
    cwd: OsString,
    bounds: Option<Bounds>,
}

#[derive(Serialize, Deserialize)]
struct Bounds {
    layers: Layers,
    writable: Vec<PathBuf>,
    protected: Vec<PathBuf>,
    unreadable: Vec<PathBuf>,
}

/// Keeps the next command's launcher ready, since loading the program takes a sixth of a short call.
#[derive(Default)]
pub struct Launchers {
    spare: Mutex<Option<Launcher>>,
}

/// It waits for an order, and exits when its socket closes.
struct Launcher {
    process: Child,
    control: UnixStream,
}

impl Launchers {
    /// Like [`supervisor::spawn`] of `command`, held to `policy`, with no input and both its streams to `output`. Only
    /// its words, variables and directory count. `None` if nothing has started, and it is for the caller to fork.
    pub(crate) fn launch(
        &self,
        command: &Command,
        policy: Option<&Policy>,
        output: &PipeWriter,
    ) -> Option<io::Result<(Child, UnixStream)>> {
        if private_kib()? < MIN_PRIVATE_KIB {
            return None;
        }
        let order = serde_json::to_vec(&Order::of(command, policy)?).ok()?;
        let spare = locked(&self.spare).take();
        let launcher = spare.or_else(Launcher::start)?;
        let failure = match hand_over(&launcher.control, &order, output).unwrap_or_default()[..] {
            [TAKEN] => {
                self.start_spare();
                return Some(Ok((launcher.process, launcher.control)));
            }
            [TAKEN, a, b, c, d] => Some(Err(io::Error::from_raw_os_error(i32::from_ne_bytes([a, b, c, d])))),
            _ => None,
        };
        launcher.end();
        failure
    }

    fn start_spare(&self) {
        let mut spare = locked(&self.spare);
        if spare.is_none() {
            *spare = Launcher::start();
        }
    }
}

impl Drop for Launchers {
    fn drop(&mut self) {
        if let Some(spare) = locked(&self.spare).take() {
            spare.end();
        }
    }
}

impl Launcher {
    fn start() -> Option<Self> {
        let (control, theirs) = UnixStream::pair().ok()?;
        let mut launcher = Command::new("/proc/self/exe");
        launcher.arg0("tool-supervisor").arg(LAUNCHER_ARGUMENT).env_clear();
        launcher.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
        Some(Self { process: launcher.spawn().ok()?, control })
    }

    /// For one that has started no command.
    fn end(mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// The launcher's answer, which ends when the command begins.
fn hand_over(mut control: &UnixStream, order: &[u8], output: &PipeWriter) -> io::Result<Vec<u8>> {
    let (mut answers, answer_writer) = io::pipe()?;
    descriptors::send(control.as_fd(), answer_writer.as_fd())?;
    drop(answer_writer);
    descriptors::send(control.as_fd(), output.as_fd())?;
    control.write_all(&[&order.len().to_ne_bytes(), order].concat())?;
    let mut answer = Vec::new();
    answers.read_to_end(&mut answer)?;
    Ok(answer)
}

/// The launcher's side. It returns only if the command has not started.
pub fn serve_launch() -> io::Result<()> {
    let mut control = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut answers = PipeWriter::from(descriptors::receive(control.as_fd())?);
    let output = descriptors::receive(control.as_fd())?;
    let mut length = [0; size_of::<usize>()];
    control.read_exact(&mut length)?;
    let mut order = Vec::new();
    (&control).take(usize::from_ne_bytes(length) as u64).read_to_end(&mut order)?;
    let mut command = serde_json::from_slice::<Order>(&order)?.into_command()?;
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
    supervisor::split_off(&mut command, control.as_raw_fd());
    answers.write_all(&[TAKEN])?;
    let error = command.exec();
    answers.write_all(&error.raw_os_error().unwrap_or(libc::EINVAL).to_ne_bytes())
}

impl Order {
    fn of(command: &Command, policy: Option<&Policy>) -> Option<Self> {
        let mut environment: BTreeMap<_, _> = std::env::vars_os().collect();
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => environment.insert(name.to_owned(), value.to_owned()),
                None => environment.remove(name),
            };
        }
        let bounds = |Policy { writable, protected, closed }: &Policy| Bounds {
            layers: Layers::supported(),
            writable: writable.clone(),
            protected: protected.clone(),
            unreadable: closed.unreadable.clone(),
        };
        Some(Self {
            program: command.get_program().to_owned(),
            args: command.get_args().map(ToOwned::to_owned).collect(),
            environment: environment.into_iter().collect(),
            cwd: command.get_current_dir()?.into(),
            bounds: policy.map(bounds),
        })
    }

    fn into_command(self) -> io::Result<Command> {
        let mut command = Command::new(self.program);
        command.args(self.args).env_clear().envs(self.environment).current_dir(self.cwd);
        if let Some(Bounds { layers, writable, protected, unreadable }) = self.bounds {
            let policy = Policy { writable, protected, closed: Closed { unreadable, ..Closed::default() } };
            confine_with(&mut command, &policy, layers)?;
        }
        Ok(command)
    }
}

/// What a fork must copy the page tables of.
fn private_kib() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?.split_whitespace().next()?.parse().ok()
}
