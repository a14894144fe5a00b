//! One line on the terminal that says what long work is doing. It makes way for whatever else is printed.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use jar_reducers::plain::one_line;
use jar_runtime::platform::is_in_foreground;

/// Work that ends sooner shows nothing.
const DELAY: Duration = Duration::from_millis(400);
const TICK: Duration = Duration::from_millis(100);
const BAR_COLUMNS: usize = 20;
const ERASE: &str = "\r\x1b[K";

static STATUS: Mutex<Status> = Mutex::new(Status { work: None, pauses: 0, shown: String::new() });

struct Status {
    work: Option<Work>,
    pauses: usize,
    shown: String,
}

struct Work {
    what: String,
    done: usize,
    total: usize,
    began: Instant,
}

/// The line lasts as long as this does. There is one at a time.
pub(crate) struct Progress {
    /// Dropping it ends the thread that draws. `None` when nobody is watching.
    drawing: Option<Sender<()>>,
}

/// Standard output counts too: a pager at the end of a pipe has the same screen.
pub(crate) fn is_watched() -> bool {
    io::stdout().is_terminal()
        && io::stderr().is_terminal()
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

impl Progress {
    pub(crate) fn start(what: &str) -> Self {
        Self::unless(false, what)
    }

    /// Shows nothing if the command `prints_json`.
    pub(crate) fn unless(prints_json: bool, what: &str) -> Self {
        if prints_json || !is_watched() {
            return Self { drawing: None };
        }
        let (drawing, ended) = mpsc::channel();
        status().work = Some(Work::new(what));
        // Without a thread the work goes on unseen.
        let _ = thread::Builder::new().spawn(move || {
            while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                status().draw();
            }
        });
        Self { drawing: Some(drawing) }
    }

    /// Adds a bar, which `advance` fills.
    pub(crate) fn of(self, total: usize) -> Self {
        self.change(|work| work.total = total);
        self
    }

    pub(crate) fn advance(&self) {
        self.change(|work| work.done += 1);
    }

    /// Goes on to other work, with a clock of its own.
    pub(crate) fn now(&self, what: &str) {
        self.change(|work| {
            if work.what != what {
                *work = Work::new(what);
            }
        });
    }

    fn change(&self, change: impl FnOnce(&mut Work)) {
        if self.drawing.is_some()
            && let Some(work) = &mut status().work
        {
            change(work);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.drawing.is_some() {
            let mut status = status();
            status.work = None;
            status.show(String::new());
        }
    }
}

/// Shows `what` while `work` runs.
pub(crate) fn during<T>(prints_json: bool, what: &str, work: impl FnOnce() -> T) -> T {
    let _progress = Progress::unless(prints_json, what);
    work()
}

/// The line stays off the screen while this lives.
pub(crate) struct Pause(());

pub(crate) fn pause() -> Pause {
    let mut status = status();
    status.pauses += 1;
    status.show(String::new());
    Pause(())
}

impl Drop for Pause {
    fn drop(&mut self) {
        status().pauses -= 1;
    }
}

fn status() -> MutexGuard<'static, Status> {
    jar_journal::locked(&STATUS)
}

impl Status {
    fn draw(&mut self) {
        // A job in the background would write over the shell's prompt.
        let is_due = |work: &&Work| self.pauses == 0 && work.began.elapsed() >= DELAY && is_in_foreground();
        if let Some(work) = self.work.as_ref().filter(is_due) {
            let columns = crossterm::terminal::size().map_or(0, |(columns, _)| usize::from(columns));
            // A line that wraps cannot be erased.
            let line = one_line(&work.words(work.began.elapsed()), columns.checked_sub(1).unwrap_or(79));
            self.show(line);
        }
    }

    fn show(&mut self, line: String) {
        if line != self.shown {
            let _ = io::stderr().write_all(format!("{ERASE}{line}").as_bytes());
            self.shown = line;
        }
    }
}

impl Work {
    fn new(what: &str) -> Self {
        Self { what: what.into(), done: 0, total: 0, began: Instant::now() }
    }

    fn words(&self, elapsed: Duration) -> String {
        let Self { what, done, total, .. } = self;
        let time = format!("{}:{:02}", elapsed.as_secs() / 60, elapsed.as_secs() % 60);
        if *total < 2 {
            return format!("{what} {time}");
        }
        let filled = "#".repeat(done.min(total) * BAR_COLUMNS / total);
        format!("{what} [{filled:.<BAR_COLUMNS$}] {done}/{total} {time}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn several_items_get_a_bar_and_one_gets_only_the_time() {
        let words = |done, total| Work { done, total, ..Work::new("verifying") }.words(Duration::from_secs(65));
        assert_eq!(words(0, 1), "verifying 1:05");
        assert_eq!(words(1, 4), "verifying [#####...............] 1/4 1:05");
    }
}
