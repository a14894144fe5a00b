//! `bash`: a shell command that can wait for nobody.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use jar_events::tools::Status;
use jar_reducers::rules::permissions::hazards;
use jar_reducers::tools::args::BashArgs;

use super::closed::{Covers, Withheld};
use super::guards::{Heard, Watch, attend};
use super::output::Collector;
use super::{Context, Outcome, ToolResult, access};
use crate::platform::process::{self, End};
use crate::platform::sandbox::Policy;
use crate::platform::{self, sandbox};

/// Keeps programs from paging, prompting, colouring or opening an editor.
const NON_INTERACTIVE_ENV: [(&str, &str); 12] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    // Accepts the message that git has prepared, so that `git rebase --continue` works.
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
];

pub(super) fn run(args: &BashArgs, context: &Context, on_output: &mut dyn FnMut(&str)) -> ToolResult {
    let timeout = timeout(args.timeout, context.default_timeout)?;
    let (mut output, mut characters) = (Collector::for_terminal(&context.secrets), WholeCharacters::new());
    let Prepared { command, policy, watch, covers, mut withheld, _git } = prepare(&args.command, context, false)?;
    let mut notes = Vec::new();
    if policy.as_ref().is_some_and(|policy| policy.closed.is_partial) {
        notes.push("The user's deny rules cover too many paths for the sandbox to close them all.".to_owned());
    }
    let (alive, jobs) = std::sync::mpsc::channel();
    let jobs = if hazards::starts_a_job(&args.command) { Some(jobs) } else { None };
    let stream = |sink: &mut dyn FnMut(&[u8])| {
        process::stream(command, policy.as_ref(), &context.launchers, timeout, &context.cancel, Some(alive), sink)
    };
    let end = attend(watch, jobs, stream, |heard| match heard {
        Heard::Note(note) => notes.push(note),
        Heard::Output(bytes) => {
            let bytes = &withheld.pass(bytes);
            if !output.is_full() {
                characters.decode(bytes, false, on_output);
            }
            output.push(bytes);
        }
    })
    .map_err(|error| cannot_start(&error, context))?;
    let rest = withheld.finish();
    characters.decode(&rest, true, on_output);
    output.push(&rest);
    notes.extend(made_closed_path(context, &covers));
    let outcome = notes.into_iter().fold(output.finish("(no output)"), Outcome::noting);
    let (status, exit_code, note) = match end {
        End::Exited(0) => return Ok(Outcome { exit_code: Some(0), ..outcome }),
        End::Exited(code) => (Status::Error, Some(code), format!("Exit code {code}.")),
        End::Signalled(signal) => (Status::Error, Some(128 + signal), format!("Killed by signal {signal}.")),
        End::Cancelled => (Status::Interrupted, None, "Interrupted.".into()),
        End::TimedOut => {
            let seconds = timeout.as_secs_f64();
            let advice = "Pass a larger `timeout`, or run it in the background with its output in a file.";
            (Status::TimedOut, None, format!("Timed out after {seconds} s and was stopped. {advice}"))
        }
    };
    let advice = policy.and_then(|policy| access::after_failure(&policy, &outcome.text));
    let advice = advice.or_else(|| access::missed_key(context, &outcome.text));
    Ok([note].into_iter().chain(advice).fold(Outcome { status, exit_code, ..outcome }, Outcome::noting))
}

/// Runs a background shell's command for as long as it takes, and then ends whatever that left running.
/// It returns what the command was held to as well.
pub(crate) fn run_to_the_end(
    line: &str,
    context: &Context,
    on_output: &mut dyn FnMut(&str),
) -> Result<(End, Option<Policy>), String> {
    if context.cancel.is_cancelled() {
        return Ok((End::Cancelled, None));
    }
    let Prepared { command, policy, watch, mut withheld, _git, .. } = prepare(line, context, true)?;
    let mut characters = WholeCharacters::new();
    let stream = |sink: &mut dyn FnMut(&[u8])| {
        process::stream(command, policy.as_ref(), &context.launchers, Duration::MAX, &context.cancel, None, sink)
    };
    let end = attend(watch, None, stream, |heard| match heard {
        Heard::Note(note) => on_output(&format!("\n[{note}]\n")),
        Heard::Output(bytes) => characters.decode(&withheld.pass(bytes), false, on_output),
    })
    .map_err(|error| cannot_start(&error, context))?;
    characters.decode(&withheld.finish(), true, on_output);
    Ok((end, policy))
}

struct Prepared {
    command: Command,
    policy: Option<Policy>,
    watch: Option<Watch>,
    covers: Covers,
    withheld: Withheld,
    /// It must last as long as the command.
    _git: Option<tempfile::TempDir>,
}

fn prepare(line: &str, context: &Context, is_background: bool) -> Result<Prepared, String> {
    let (mut command, covers) = (shell_command(line, context), access::covers(context));
    let (policy, watch) = access::confine_with(&mut command, context, line, is_background, &covers)?;
    let is_covered = policy.as_ref().is_some_and(|policy| !policy.closed.unreadable.is_empty());
    let _git = if is_covered { context.closed.steer_git(&mut command, &covers) } else { None };
    let withheld = context.closed.withheld(&covers, context.cwd.clone());
    Ok(Prepared { command, policy, watch, covers, withheld, _git })
}

/// A mount needs something to cover, so nothing keeps a command from creating a closed path.
fn made_closed_path(context: &Context, before: &Covers) -> Option<String> {
    let after = access::covers(context);
    let path = after.added_since(before)?.display();
    Some(format!("{path} appeared while this ran, and a rule of the user's closes it. Tell the user, and leave it."))
}

fn timeout(seconds: Option<f64>, default: Duration) -> Result<Duration, String> {
    match seconds {
        None | Some(0.0) => Ok(default),
        Some(seconds) if seconds > 0.0 => Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)),
        Some(seconds) => Err(format!("Not run: `timeout` must be a positive number of seconds, not {seconds}.")),
    }
}

fn shell_command(line: &str, context: &Context) -> Command {
    let mut command = Command::new(shell());
    command.args(["-c", "--", line]).current_dir(&context.cwd).env("PWD", &context.cwd).envs(NON_INTERACTIVE_ENV);
    command.envs(&context.own_env);
    if let Some(first) = &context.first_on_path {
        let inherited = context.own_env.get("PATH").map(Into::into).or_else(|| std::env::var_os("PATH"));
        let inherited = inherited.unwrap_or_default();
        let path = std::env::join_paths([first.clone()].into_iter().chain(std::env::split_paths(&inherited)));
        command.envs(path.map(|path| ("PATH", path)));
    }
    for name in &context.hidden_env {
        command.env_remove(name);
    }
    command
}

/// Relative entries of PATH are passed over, so that a project cannot supply the shell.
fn shell() -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let directories = std::env::split_paths(&path).filter(|directory| directory.is_absolute()).chain(["/bin".into()]);
    let mut candidates = directories.map(|directory| directory.join("bash"));
    candidates.find(|bash| platform::is_executable(bash)).unwrap_or("/bin/sh".into())
}

fn cannot_start(error: &std::io::Error, context: &Context) -> String {
    if let Some(cause) = sandbox::setup_failure(error) {
        return access::no_sandbox(&cause);
    }
    match error.kind() {
        _ if !context.cwd.is_dir() => {
            let cwd = context.cwd.display();
            format!("Not run: the working directory {cwd} is gone. Writing a file in it creates it.")
        }
        std::io::ErrorKind::ArgumentListTooLong => {
            "Not run: the command is too long. Save it as a script with `write`, and run that.".into()
        }
        _ => format!("Cannot run the command: {error}."),
    }
}

/// Turns chunks of bytes into text, holding back a character that a chunk splits.
struct WholeCharacters(encoding_rs::Decoder);

impl WholeCharacters {
    fn new() -> Self {
        Self(encoding_rs::UTF_8.new_decoder_without_bom_handling())
    }

    fn decode(&mut self, bytes: &[u8], is_last: bool, on_text: &mut dyn FnMut(&str)) {
        // With this much room, the decoder takes all of its input.
        let mut text = String::with_capacity(self.0.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        let _ = self.0.decode_to_string(bytes, &mut text, is_last);
        if !text.is_empty() {
            on_text(&text);
        }
    }
}
