//! The `jar` command: argument parsing and printing only.

mod cli;
mod commands;
mod confirm;
mod context;
mod failure;
mod headless;
mod interactive;
mod jdk;
mod launch;
mod mistyped;
mod output;
mod overview;
mod piped;
mod progress;
mod restoring;
mod shaped;
mod staying;
mod stdin;

use std::ffi::OsString;
use std::process::ExitCode;

use cli::Cli;
use context::Context;
use failure::{Exit, Failure, Fallible, Outcome};
use output::Output;

fn main() -> ExitCode {
    // Unhandled, a limit on file size kills without a word. Handled, the write fails and is reported like a full disk.
    let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, std::sync::Arc::default());
    let args: Vec<OsString> = std::env::args_os().collect();
    let own_args = args.get(1..).unwrap_or_default();
    if own_args == [jar_runtime::platform::sandbox::LAUNCHER_ARGUMENT] {
        // It has told its caller what went wrong.
        let _ = jar_runtime::platform::sandbox::serve_launch();
        return ExitCode::FAILURE;
    }
    if own_args == [jar_replay::rerun::WORKER_ARGUMENT] {
        return jar_replay::rerun::serve().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    if own_args.first().is_some_and(|first| first == jar_interop::record::HOOK_ARGUMENT) {
        commands::hook::run(&own_args[1..]);
        return ExitCode::SUCCESS;
    }
    let (output, outcome) = if jdk::is_for_archiver(own_args) {
        (Output::new(clap::ColorChoice::Auto), Err(jdk::hand_over(own_args)))
    } else {
        match Cli::read(&args) {
            Ok(Cli { globals, command, new_session }) => {
                let output = Output::new(globals.color);
                let context = Context::new(globals, output);
                (output, context.and_then(|context| commands::run(&context, command, new_session)))
            }
            Err(failure) => (Output::new(clap::ColorChoice::Auto), Err(failure)),
        }
    };
    let exit = outcome.unwrap_or_else(|failure| {
        output.failure(&failure);
        failure.exit
    });
    ExitCode::from(exit as u8)
}
