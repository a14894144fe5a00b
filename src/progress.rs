//! One line on the terminal that says what long work is doing. It makes way for whatever else is printed.

use std::fmt::Write;
use std::io::{self, IsTerminal};
use std::sync::{LazyLock, Mutex};
use std::thread;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle};
use jar_journal::locked;
use jar_reducers::plain::one_line;
use jar_runtime::platform::is_in_foreground;

/// Work that ends sooner shows nothing.
const DELAY: Duration = Duration::from_millis(400);
const TICK: Duration = Duration::from_millis(100);
const MAX_MESSAGE_COLUMNS: usize = 70;

static LINE: LazyLock<MultiProgress> = LazyLock::new(|| MultiProgress::with_draw_target(ProgressDrawTarget::hidden()));
static PAUSES: Mutex<usize> = Mutex::new(0);

/// The line lasts as long as this does. There is one at a time.
pub(crate) struct Progress(ProgressBar);

/// Standard output counts too: a pager at the end of a pipe has the same screen.
pub(crate) fn is_watched() -> bool {
    crate::interactive::has_screen() && io::stderr().is_terminal()
}

impl Progress {
    pub(crate) fn start(what: &str) -> Self {
        Self::unless(false, what)
    }

    /// Shows nothing if the command `prints_json`.
    pub(crate) fn unless(prints_json: bool, what: &str) -> Self {
        if prints_json || !is_watched() {
            return Self(ProgressBar::hidden());
        }
        let bar = LINE.add(ProgressBar::hidden().with_style(style(1)).with_message(what.to_owned()));
        let watched = bar.downgrade();
        // Without a thread the work goes on unseen.
        let _ = thread::Builder::new().spawn(move || {
            while let Some(bar) = watched.upgrade() {
                draw_if_due(bar);
                thread::sleep(TICK);
            }
        });
        Self(bar)
    }

    /// Adds a bar, which `advance` fills.
    pub(crate) fn of(self, total: usize) -> Self {
        self.0.set_length(total as u64);
        self.0.set_style(style(total));
        self
    }

    pub(crate) fn advance(&self) {
        self.0.inc(1);
    }

    /// Goes on to other work, with a clock of its own.
    pub(crate) fn now(&self, what: &str) {
        let what = one_line(what, MAX_MESSAGE_COLUMNS);
        if self.0.message() != what {
            let _pause = pause();
            self.0.reset_elapsed();
            self.0.set_message(what);
        }
    }

    /// Says how far the same work has come.
    pub(crate) fn amend(&self, what: &str) {
        self.0.set_message(one_line(what, MAX_MESSAGE_COLUMNS));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        let _pause = pause();
        LINE.remove(&self.0);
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
    *locked(&PAUSES) += 1;
    let _ = LINE.clear();
    LINE.set_draw_target(ProgressDrawTarget::hidden());
    Pause(())
}

impl Drop for Pause {
    fn drop(&mut self) {
        *locked(&PAUSES) -= 1;
    }
}

fn draw_if_due(bar: ProgressBar) {
    let pauses = locked(&PAUSES);
    if !is_in_foreground() {
        // A job in the background would write over the shell's prompt.
        LINE.set_draw_target(ProgressDrawTarget::hidden());
    } else if *pauses == 0 && bar.elapsed() >= DELAY && LINE.is_hidden() {
        LINE.set_draw_target(ProgressDrawTarget::stderr());
    }
    bar.tick();
}

fn style(total: usize) -> ProgressStyle {
    let template = if total < 2 { "{msg} {clock}" } else { "{msg} [{bar:20}] {pos}/{len} {clock}" };
    let clock = |state: &ProgressState, line: &mut dyn Write| {
        let seconds = state.elapsed().as_secs();
        let _ = write!(line, "{}:{:02}", seconds / 60, seconds % 60);
    };
    let style = ProgressStyle::with_template(template).expect("both templates are valid");
    style.progress_chars("#.").with_key("clock", clock)
}
