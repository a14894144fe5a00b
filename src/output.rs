//! Results go to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::Mutex;

use clap::ColorChoice;
use clap::builder::styling::{AnsiColor, Style};
use jar_journal::locked;
use jar_reducers::plain::{printable, width};

use crate::{Failure, Outcome, progress};

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const BOLD: Style = Style::new().bold();
const ERROR: Style = AnsiColor::Red.on_default().bold();
const WARNING: Style = AnsiColor::Yellow.on_default().bold();
const HINT: Style = AnsiColor::Cyan.on_default().bold();

#[derive(Clone, Copy, Debug)]
pub(crate) struct Output {
    pub stdout: Painter,
    pub stderr: Painter,
}

/// Styles text for one stream, if that stream takes colour.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Painter {
    pub has_color: bool,
}

impl Painter {
    fn new(choice: ColorChoice, stream: &impl IsTerminal) -> Self {
        let declined = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            || std::env::var_os("TERM").is_some_and(|terminal| terminal == "dumb");
        let by_default = !declined && stream.is_terminal();
        Self { has_color: choice == ColorChoice::Always || (choice == ColorChoice::Auto && by_default) }
    }

    /// `text` made printable, in `style`.
    pub(crate) fn paint(self, style: Style, text: &str) -> String {
        let style = if self.has_color { style } else { PLAIN };
        format!("{style}{}{style:#}", printable(text))
    }
}

impl Output {
    pub(crate) fn new(choice: ColorChoice) -> Self {
        Self { stdout: Painter::new(choice, &io::stdout()), stderr: Painter::new(choice, &io::stderr()) }
    }

    /// Writes results exactly as given, buffered. A closed pipe ends `write` early, and is not an error.
    pub(crate) fn results(self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Outcome<()> {
        let _pause = progress::pause();
        let mut stdout = BufWriter::new(io::stdout().lock());
        match write(&mut stdout).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                let failure = Failure::failed(format!("cannot write to standard output: {error}"));
                Err(failure.hint("check the file or device that it is redirected to"))
            }
            _ => Ok(()),
        }
    }

    /// One result, made printable.
    pub(crate) fn line(self, text: impl Display) -> Outcome<()> {
        self.results(|out| writeln!(out, "{}", printable(&text.to_string())))
    }

    /// Many, in few writes.
    pub(crate) fn lines(self, lines: &[String]) -> Outcome<()> {
        self.results(|out| lines.iter().try_for_each(|line| writeln!(out, "{}", printable(line))))
    }

    /// One line of JSON.
    pub(crate) fn json(self, value: &impl serde::Serialize) -> Outcome<()> {
        self.results(|out| {
            serde_json::to_writer(&mut *out, value)?;
            writeln!(out)
        })
    }

    /// Rows in aligned columns, made printable, each column in its style.
    pub(crate) fn table<const N: usize>(self, styles: [Style; N], rows: &[[String; N]]) -> Outcome<()> {
        let cell_width = |cell: &str| width(&printable(cell));
        let widths: [usize; N] = std::array::from_fn(|n| rows.iter().map(|row| cell_width(&row[n])).max().unwrap_or(0));
        self.results(|out| {
            for row in rows {
                let mut line = String::new();
                for ((cell, style), column_width) in row.iter().zip(styles).zip(widths) {
                    line += &self.stdout.paint(style, cell);
                    line += &" ".repeat(column_width - cell_width(cell) + 2);
                }
                writeln!(out, "{}", line.trim_end())?;
            }
            Ok(())
        })
    }

    /// Progress, or word of what was done.
    pub(crate) fn note(self, text: impl Display) {
        self.labelled(PLAIN, "", text);
    }

    pub(crate) fn warn(self, text: impl Display) {
        self.labelled(WARNING, "warning: ", text);
    }

    pub(crate) fn hint(self, text: impl Display) {
        self.labelled(HINT, "hint: ", text);
    }

    pub(crate) fn failure(self, failure: &Failure) {
        self.labelled(ERROR, "error: ", &failure.cause);
        failure.hints.iter().for_each(|hint| self.hint(hint));
    }

    fn labelled(self, style: Style, label: &str, text: impl Display) {
        if let Some(notes) = locked(&DIVERTED).as_mut() {
            return notes.push(format!("{label}{text}"));
        }
        let line = format!("{}{}\n", self.stderr.paint(style, label), printable(&text.to_string()));
        let _pause = progress::pause();
        // There is nowhere left to report that standard error is gone.
        let _ = io::stderr().write_all(line.as_bytes());
    }
}

/// `text` as one word of a command that the user can paste.
pub(crate) fn shell_word(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-+:@=,".contains(c));
    if is_plain { text.to_owned() } else { jar_session::text::shell_quoted(text) }
}

/// While this lives, notes and warnings wait here, since standard error would write over the interface.
pub(crate) struct Diverted(());

static DIVERTED: Mutex<Option<Vec<String>>> = Mutex::new(None);

pub(crate) fn divert_notes() -> Diverted {
    *locked(&DIVERTED) = Some(Vec::new());
    Diverted(())
}

impl Diverted {
    pub(crate) fn take(&self) -> Vec<String> {
        locked(&DIVERTED).as_mut().map(std::mem::take).unwrap_or_default()
    }
}

impl Drop for Diverted {
    fn drop(&mut self) {
        *locked(&DIVERTED) = None;
    }
}
