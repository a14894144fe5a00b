//! Running a program with a deadline and no terminal. Whatever it starts dies with jar.

use std::io::{self, PipeReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use jar_reducers::limits::MAX_CAPTURED_BYTES;
use rustix::event::{PollFd, PollFlags, Timespec};

use super::sandbox::{Launchers, Policy};
use super::supervisor;
use crate::Cancel;

/// How often the deadline and the cancel flag are checked.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
const TERM_GRACE: Duration = Duration::from_secs(1);
const KILL_GRACE: Duration = Duration::from_secs(2);
/// How long output is awaited from a background child, such as a `tee`, after the program itself has ended.
const OUTPUT_GRACE: Duration = Duration::from_millis(150);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    Cancelled,
}

/// A finished run, with up to 16 MiB of each stream.
#[derive(Debug)]
pub struct Captured {
    pub end: End,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// Runs `command` and collects its two streams apart.
pub fn capture(command: Command, timeout: Duration, cancel: &Cancel) -> io::Result<Captured> {
    capture_reading(command, Stdio::null(), timeout, cancel)
}

/// [`capture`], with `input` as its standard input.
pub fn capture_reading(mut command: Command, input: Stdio, timeout: Duration, cancel: &Cancel) -> io::Result<Captured> {
    let ((stdout, stdout_writer), (stderr, stderr_writer)) = (io::pipe()?, io::pipe()?);
    command.stdin(input).stdout(stdout_writer).stderr(stderr_writer);
    let mut streams = [Vec::new(), Vec::new()];
    let end =
        Running::of(supervisor::spawn(command)?, [stdout, stderr]).finish(timeout, cancel, &mut |pipe, bytes| {
            let room = MAX_CAPTURED_BYTES - streams[pipe].len();
            streams[pipe].extend_from_slice(&bytes[..bytes.len().min(room)]);
        })?;
    let [stdout, stderr] = streams;
    Ok(Captured { end, stdout, stderr })
}

/// Runs `command`, which has been confined to `policy`, and hands over its two streams as one, in the order written.
///
/// With `held`, the program's background jobs run on, and it is dropped once they have ended. Without, none outlives it.
pub(crate) fn stream(
    mut command: Command,
    policy: Option<&Policy>,
    launchers: &Launchers,
    timeout: Duration,
    cancel: &Cancel,
    held: Option<Sender<()>>,
    on_output: &mut dyn FnMut(&[u8]),
) -> io::Result<End> {
    let (output, writer) = io::pipe()?;
    let launched = launchers.launch(&command, policy, &writer);
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    // Either way `command` goes here, and the pipe's writer with it.
    let started = launched.unwrap_or_else(move || supervisor::spawn(command))?;
    let running = Running { spares_jobs: held.is_some(), _held: held, ..Running::of(started, [output]) };
    running.finish(timeout, cancel, &mut |_, bytes| on_output(bytes))
}

/// Takes the index of a pipe and what was read from it.
type Sink<'a> = &'a mut dyn FnMut(usize, &[u8]);

/// Dropping this kills the tree.
struct Running {
    supervisor: Child,
    control: UnixStream,
    /// Those still open, each with its index.
    pipes: Vec<(usize, PipeReader)>,
    status: Option<ExitStatus>,
    tree_is_gone: bool,
    /// Background jobs run on after the program.
    spares_jobs: bool,
    _held: Option<Sender<()>>,
}

impl Running {
    fn of((supervisor, control): (Child, UnixStream), pipes: impl IntoIterator<Item = PipeReader>) -> Self {
        let pipes = pipes.into_iter().enumerate().collect();
        Self { supervisor, control, pipes, status: None, tree_is_gone: false, spares_jobs: true, _held: None }
    }

    fn finish(mut self, timeout: Duration, cancel: &Cancel, sink: Sink) -> io::Result<End> {
        self.pump_until(timeout, sink, |run| run.status.is_some() || run.tree_is_gone || cancel.is_cancelled())?;
        let end = match self.status {
            Some(status) => status.code().map_or(End::Signalled(status.signal().unwrap_or_default()), End::Exited),
            // Only SIGKILL ends a supervisor before it reports, and that takes the program along.
            None if self.tree_is_gone => End::Signalled(libc::SIGKILL),
            None => {
                let end = if cancel.is_cancelled() { End::Cancelled } else { End::TimedOut };
                self.stop(sink)?;
                end
            }
        };
        self.pump_until(OUTPUT_GRACE, sink, |run| run.pipes.is_empty())?;
        if !self.spares_jobs {
            self.stop(sink)?;
        }
        std::thread::Builder::new().name("background-jobs".into()).spawn(move || self.linger())?;
        Ok(end)
    }

    /// Either order fails only when the supervisor has already left with its tree.
    fn stop(&mut self, sink: Sink) -> io::Result<()> {
        let _ = self.control.write_all(&[0]);
        self.pump_until(TERM_GRACE, sink, |run| run.tree_is_gone)?;
        let _ = self.control.shutdown(Shutdown::Write);
        self.pump_until(KILL_GRACE, sink, |run| run.tree_is_gone)
    }

    /// Keeps background jobs alive, and discards their output so that they neither block nor meet a closed pipe.
    fn linger(mut self) {
        while !self.tree_is_gone && self.pump(None, &mut |_, _| {}).is_ok() {}
        drop(self.control);
        let _ = self.supervisor.wait();
    }

    /// Pumps at least once unless already `done`, so that a slow sink loses nothing that was written in time.
    fn pump_until(&mut self, limit: Duration, sink: Sink, done: impl Fn(&Self) -> bool) -> io::Result<()> {
        let started = Instant::now();
        while !done(self) {
            self.pump(Some(&TICK), sink)?;
            if started.elapsed() >= limit {
                break;
            }
        }
        Ok(())
    }

    /// Waits for output or word from the supervisor, and takes all that has arrived.
    fn pump(&mut self, wait: Option<&Timespec>, sink: Sink) -> io::Result<()> {
        let control = (!self.tree_is_gone).then(|| self.control.as_fd());
        let watched = self.pipes.iter().map(|(_, pipe)| pipe.as_fd()).chain(control);
        let mut polled: Vec<_> = watched.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        rustix::io::retry_on_intr(|| rustix::event::poll(&mut polled, wait))?;
        let mut ready = polled.iter().map(|fd| !fd.revents().is_empty()).collect::<Vec<_>>().into_iter();
        self.pipes.retain_mut(|(index, pipe)| {
            ready.next() != Some(true) || read_waiting(pipe).inspect(|bytes| sink(*index, bytes)).is_ok()
        });
        if ready.next() == Some(true) {
            let mut status = [0; 4];
            match self.control.read_exact(&mut status) {
                Ok(()) => self.status = Some(ExitStatus::from_raw(i32::from_ne_bytes(status))),
                Err(_) => self.tree_is_gone = true,
            }
        }
        Ok(())
    }
}

/// All that waits in a pipe that is ready; an error at its end.
fn read_waiting(pipe: &mut PipeReader) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; rustix::io::ioctl_fionread(&*pipe)?.max(1) as usize];
    pipe.read_exact(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
#[path = "process_tests.rs"]
mod tests;
