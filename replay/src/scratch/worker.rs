//! The process that touches the scratch files. It is jar itself, inside the sandbox, so the file tools are held too.
//!
//! It lives as long as the scratch project, so that a server started by one call answers the next.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use jar_events::shells::ShellId;
use jar_events::tools::Status;
use jar_reducers::tools::args::{Call, HostCall};
use jar_reducers::tools::catalog;
use jar_runtime::Cancel;
use jar_runtime::platform::descriptors;
use jar_runtime::platform::sandbox::{self, Isolation};
use jar_runtime::tools::shells::Shells;
use jar_runtime::tools::{Access, Context};
use jar_session::{Error, Result, Secrets};
use jar_workspace::RelPath;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::programs::{Program, Programs, Running};
use super::{UNCONFINED_HINT, failed_to};

/// With this as its only argument, the program must call [`serve`] before it starts any thread.
pub const WORKER_ARGUMENT: &str = "--rerun-worker";

const STOP_LIMIT: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Isolate(Isolation),
    Run {
        name: String,
        arguments: String,
        cwd: PathBuf,
        may_write: bool,
        timeout: Duration,
    },
    Put {
        root: PathBuf,
        path: RelPath,
        content: Content,
    },
    Service(ShellId, Order),
    Start(Program),
    Wait(Running, Duration),
    Stop(Running),
    /// The listener itself comes back over the socket of the requests.
    Listen,
}

/// What a background service is to do next.
#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Start {
        arguments: String,
        cwd: PathBuf,
        may_write: bool,
    },
    /// Until its watch has matched or it has ended, and no longer than this.
    Await(Duration),
    Stop,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Content {
    Absent,
    File { bytes: Vec<u8>, mode: u32 },
    Link(Vec<u8>),
}

/// How a call ended.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Ending {
    pub status: Status,
    pub exit_code: Option<i32>,
    pub text: String,
}

impl Ending {
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        (self.status, self.exit_code) == (other.status, other.exit_code)
    }

    pub(crate) fn summary(&self) -> String {
        match (self.exit_code, self.status) {
            (Some(code), _) => format!("exit code {code}"),
            (None, Status::Ok) => "success".into(),
            (None, Status::TimedOut) => "a timeout".into(),
            (None, _) => "an error".into(),
        }
    }
}

pub(super) struct Worker {
    process: Child,
    requests: UnixStream,
}

impl Worker {
    pub(super) fn start(environment: Vec<(OsString, OsString)>, isolation: Option<Isolation>) -> Result<Self> {
        let spawn = || {
            let (requests, input) = UnixStream::pair()?;
            let mut command = Command::new(std::env::current_exe()?);
            command.arg(WORKER_ARGUMENT).env_clear().envs(environment).current_dir("/");
            let process = command.stdin(OwnedFd::from(input)).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
            Ok(Self { process, requests })
        };
        let mut worker = spawn().map_err(failed_to("start the tools"))?;
        if let Some(isolation) = isolation {
            let ending: Ending = worker.ask(&Request::Isolate(isolation))?;
            if ending.status != Status::Ok {
                let advice =
                    if sandbox::can_isolate() { "check the paths".into() } else { sandbox::namespace_advice() };
                let cause = format!("there is no sandbox to rerun in: {}", ending.text);
                return Err(Error::usage(cause, format!("{advice}; {UNCONFINED_HINT}")));
            }
        }
        Ok(worker)
    }

    pub(super) fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T> {
        let output = self.process.stdout.as_mut().expect("it is piped");
        send(&mut self.requests, request).and_then(|()| receive(BufReader::new(output))).map_err(|cause| {
            Error::failed(
                format!("the process that runs the tools is gone: {cause}"),
                "see whether a command killed it",
            )
        })
    }

    pub(super) fn listen(&mut self) -> Result<TcpListener> {
        let ending: Ending = self.ask(&Request::Listen)?;
        let received = match ending.status {
            Status::Ok => descriptors::receive(self.requests.as_fd()),
            _ => Err(io::Error::other(ending.text)),
        };
        received.map(TcpListener::from).map_err(failed_to("open a port in the sandbox"))
    }
}

impl Drop for Worker {
    /// When its input ends it leaves, and takes the background jobs along.
    fn drop(&mut self) {
        let _ = self.requests.shutdown(Shutdown::Write);
        let _ = self.process.wait();
    }
}

fn send(to: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    to.write_all(&rmp_serde::to_vec(message).map_err(io::Error::other)?)?;
    to.flush()
}

fn receive<T: DeserializeOwned>(from: impl Read) -> io::Result<T> {
    rmp_serde::from_read(from).map_err(io::Error::other)
}

/// Answers requests until its input ends.
pub fn serve() -> io::Result<()> {
    let plain = |result: io::Result<()>| match result {
        Ok(()) => Ending { status: Status::Ok, exit_code: None, text: String::new() },
        Err(cause) => Ending { status: Status::Error, exit_code: None, text: cause.to_string() },
    };
    let (services, mut programs, mut out) = (Shells::default(), Programs::default(), io::stdout());
    while let Ok(request) = receive(io::stdin().lock()) {
        match request {
            Request::Isolate(isolation) => send(&mut out, &plain(sandbox::isolate(&isolation))),
            Request::Put { root, path, content } => send(&mut out, &plain(put(&root, &path, &content))),
            Request::Service(id, order) => send(&mut out, &plain(obey(&services, id, order))),
            Request::Start(program) => send(&mut out, &programs.start(program)),
            Request::Wait(running, limit) => send(&mut out, &programs.wait(running, limit)),
            Request::Stop(running) => send(&mut out, &programs.stop(running)),
            Request::Listen => {
                let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
                let sent = bound.and_then(|listener| descriptors::send(io::stdin().as_fd(), listener.as_fd()));
                send(&mut out, &plain(sent))
            }
            Request::Run { name, arguments, cwd, may_write, timeout } => {
                let Ok(Call::Host(call)) = catalog::parse(&name, &arguments) else {
                    return Err(ErrorKind::InvalidInput.into());
                };
                let outcome = jar_runtime::tools::run(&call, &context(cwd, may_write, timeout), &mut |_| {});
                send(&mut out, &Ending { status: outcome.status, exit_code: outcome.exit_code, text: outcome.text })
            }
        }?;
    }
    Ok(())
}

fn context(cwd: PathBuf, may_write: bool, timeout: Duration) -> Context {
    Context {
        first_on_path: None,
        own_env: Default::default(),
        cwd,
        home: std::env::home_dir(),
        hidden_env: Vec::new(),
        default_timeout: timeout,
        access: if may_write { Access::Anywhere } else { Access::Nowhere },
        cancel: Cancel::default(),
        secrets: Secrets::default(),
        masks_in_use: Vec::new(),
        closed: Default::default(),
        write_lock: Default::default(),
        launchers: Default::default(),
    }
}

fn obey(services: &Shells, id: ShellId, order: Order) -> io::Result<()> {
    match order {
        Order::Start { arguments, cwd, may_write } => {
            let Ok(Call::Host(HostCall::Bash(args))) = catalog::parse("shell", &arguments) else {
                return Err(ErrorKind::InvalidInput.into());
            };
            let context = context(cwd, may_write, Duration::MAX);
            services.start(id, &args, context, &Secrets::default(), drop).map_err(io::Error::other)?;
        }
        Order::Await(limit) => services.wait(id, limit),
        Order::Stop => {
            services.stop(id);
            // The next one may need its port.
            services.wait(id, STOP_LIMIT);
        }
    }
    Ok(())
}

/// Follows no link, so that it stays below `root` without a sandbox too.
fn put(root: &Path, path: &RelPath, content: &Content) -> io::Result<()> {
    let location = root.join(path.as_path());
    let above: Vec<_> =
        location.ancestors().skip(1).take_while(|part| part.starts_with(root) && *part != root).collect();
    if path.is_root() || above.iter().any(|directory| directory.is_symlink()) {
        return Err(io::Error::other("its path leads through a link"));
    }
    match location.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(&location)?,
        Ok(_) => fs::remove_file(&location)?,
        Err(_) => {}
    }
    let create_parent = || above.first().map_or(Ok(()), fs::create_dir_all);
    match content {
        Content::Absent => Ok(()),
        Content::Link(target) => create_parent().and_then(|()| symlink(OsStr::from_bytes(target), &location)),
        Content::File { bytes, mode } => {
            create_parent()?;
            let mut file = fs::File::create_new(&location)?;
            file.write_all(bytes)?;
            file.set_permissions(fs::Permissions::from_mode(mode & 0o777))
        }
    }
}
