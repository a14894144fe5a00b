//! The tools that act on the machine. docs/reference/tools.md describes their behaviour and limits.

mod access;
mod alike;
mod bash;
mod closed;
mod errors;
pub mod guards;
mod image;
mod legacy;
pub(crate) mod mcp;
mod miss;
mod names;
mod notebook;
mod output;
pub mod servers;
pub mod shells;
pub mod skills;
mod stand_ins;
pub(crate) mod terminal;
#[cfg(test)]
mod tests;
pub(crate) mod text;
mod walk;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use access::Access;
pub(crate) use access::git_directory_of;
pub use closed::{Closed, ClosedPaths};
use errors::cannot;
pub(crate) use errors::plainly;
pub use image::{sendable_image, whole_image};
use jar_events::message::Image;
use jar_events::settings::WebSettings;
use jar_events::tools::Status;
use jar_reducers::State;
use jar_reducers::tools::args::HostCall;
use jar_session::{Secrets, Session};
pub(crate) use names::{resolve, resolve_exactly};
pub(crate) use output::{cut_output, excerpt};
pub use stand_ins::Mask;
pub(crate) use walk::walker;

use crate::platform::sandbox::Launchers;
use crate::{Cancel, Workplace};

/// Where and how a call runs.
#[derive(Clone)]
pub struct Context {
    pub cwd: PathBuf,
    /// What `~` stands for.
    pub home: Option<PathBuf>,
    /// Variables removed from a command's environment.
    pub hidden_env: Vec<String>,
    /// Goes before a command's `PATH`.
    pub first_on_path: Option<PathBuf>,
    /// Variables that lead a worker's commands to its own files.
    pub own_env: std::collections::BTreeMap<String, String>,
    pub default_timeout: Duration,
    pub access: Access,
    pub cancel: Cancel,
    /// Removed from output before it is cut.
    pub secrets: Secrets,
    /// The masks in this call that the model has been shown in place of a secret.
    pub masks_in_use: Vec<Mask>,
    /// What the user's rules keep from the model.
    pub closed: Closed,
    /// Held from reading a file to replacing it, so that parallel calls cannot undo each other.
    pub write_lock: Arc<Mutex<()>>,
    pub launchers: Arc<Launchers>,
}

/// What a live session has for its tools.
pub(crate) struct Services<'a> {
    pub session: &'a Session,
    pub state: &'a State,
    pub place: &'a Workplace,
    pub web: &'a WebSettings,
    pub search: skills::search::Search<'a>,
    pub lsp: &'a lsp::Lsp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub status: Status,
    /// What the model sees. Never blank.
    pub text: String,
    /// The raw output, when `text` is not the same. At most [`jar_reducers::limits::MAX_OUTPUT_BYTES`].
    pub whole: Option<Vec<u8>>,
    pub images: Vec<Image<Vec<u8>>>,
    pub exit_code: Option<i32>,
    pub(crate) lines: Option<ShownLines>,
}

/// The part of a text file that a `read` gave, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ShownLines {
    pub first: u64,
    /// `None` at the end of the file.
    pub next: Option<u64>,
}

impl Outcome {
    /// The text of a failure is put [`plainly`].
    pub fn new(status: Status, text: impl Into<String>) -> Self {
        let text = if status == Status::Ok { text.into() } else { plainly(text.into()) };
        Self { status, text, whole: None, images: Vec::new(), exit_code: None, lines: None }
    }

    pub fn ok(text: impl Into<String>) -> Self {
        Self::new(Status::Ok, text)
    }

    /// A failure once `cancel` is set counts as the interruption.
    fn failed(why: String, cancel: &Cancel) -> Self {
        Self::new(if cancel.is_cancelled() { Status::Interrupted } else { Status::Error }, why)
    }

    /// Adds a remark of jar's own below the text.
    pub(crate) fn noting(mut self, note: impl std::fmt::Display) -> Self {
        if !self.text.is_empty() {
            self.text.push_str(if self.text.ends_with('\n') { "\n" } else { "\n\n" });
        }
        self.text.push_str(&format!("[{}]", plainly(note)));
        self
    }
}

/// `text` as a result, cut like a command's output.
pub(crate) fn collected(text: &str, secrets: &Secrets) -> Outcome {
    let mut collector = output::Collector::new(secrets);
    collector.push(text.as_bytes());
    collector.finish("(no output)")
}

/// An error is a message for the model, with the cause and what to do instead.
type ToolResult = Result<Outcome, String>;

/// Each tool that the list marks `by run` has a module of its name here.
macro_rules! host_tools {
    ($($module:ident $variant:ident $run:ident)*; $($served:ident $served_variant:ident $serve:ident)*) => {
        $(mod $module;)*
        $(pub mod $served;)*

        /// `None` for a call that needs no services.
        pub(crate) fn serve(call: &HostCall, context: &Context, services: &Services<'_>) -> Option<Outcome> {
            match call {
                $(HostCall::$served_variant(args) => Some($served::$serve(args, context, services)),)*
                _ => None,
            }
        }

        fn run_standalone(call: &HostCall, context: &Context) -> ToolResult {
            match call {
                $(HostCall::$variant(args) => $module::$run(args, context),)*
                _ => Err("That tool works only in a live session.".into()),
            }
        }
    };
}
jar_reducers::with_host_tools!(host_tools);

/// Performs a call, blocking until it ends. `on_output` receives a command's output as it is written.
pub fn run(call: &HostCall, context: &Context, on_output: &mut dyn FnMut(&str)) -> Outcome {
    if context.cancel.is_cancelled() {
        return Outcome::new(Status::NotRun, "Interrupted before it started.");
    }
    if let Some(why) = closed::refusal(call, context) {
        return Outcome::new(Status::NotRun, why);
    }
    let result = match call {
        HostCall::Bash(args) => bash::run(args, context, on_output).map_err(plainly),
        _ => run_standalone(call, context),
    };
    let path = call.path();
    match result {
        Ok(outcome) => {
            path.and_then(|path| names::respelling(context, path)).into_iter().fold(outcome, Outcome::noting)
        }
        Err(mut message) => {
            if !matches!(call, HostCall::Write(_))
                && let Some(nearest) = path.and_then(|path| names::nearest(context, path))
            {
                message = format!("{message} {nearest}");
            }
            // It may quote a file, whose words must stay as they are.
            let text = cut_output(&*context.secrets.scrub(&message));
            Outcome { text, ..Outcome::failed(String::new(), &context.cancel) }
        }
    }
}

/// A count that a model asked for. Models send 0 to mean that they have no preference.
fn limit_or(limit: Option<u64>, default: u64) -> u64 {
    limit.filter(|&limit| limit > 0).unwrap_or(default)
}
