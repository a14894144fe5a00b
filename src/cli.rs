//! The command line's frame. Each command's own arguments are in its file under `commands`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Args, ColorChoice, CommandFactory, FromArgMatches, Parser};

use crate::commands::{Command, NewArgs};
use crate::{Outcome, mistyped, overview};

const GLOBAL_HEADING: &str = "Options for every command";
const SET: &str = "set";

const EXAMPLES: &str = "\
Examples:
  jar demo                                      see it work, with no key and no network
  jar                                           a live session; the first run sets a model up
  jar resume 1                                  continue the newest session
  jar run \"fix the failing test\"                one headless run
  jar replay 1                                  what happened in the newest session
  jar restore 1@12                              undo its changes after event 12

A session is named by its number in `jar sessions`, where 1 is the newest, or by its id or name.
SESSION@SEQ is one of its events, as `jar replay` numbers them.

Exit codes: 0 done, 1 failed, 2 wrong usage or settings, 3 the store is damaged or cannot be written,\n\
4 a card is waiting for a person.";

/// A terminal coding agent with a flight recorder
#[derive(Debug, Parser)]
#[command(name = "jar", bin_name = "jar", version, after_help = EXAMPLES)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub new_session: NewArgs,
    #[command(flatten)]
    pub globals: Globals,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = GLOBAL_HEADING)]
pub(crate) struct Globals {
    /// Run as if started in DIR
    #[arg(short = 'C', global = true, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    pub directory: Option<PathBuf>,
    /// The model for this run: provider/model[:effort], a slot such as claude/opus, or @role[:effort]
    #[arg(long, global = true, value_name = "SPEC")]
    pub model: Option<String>,
    /// When to use colour; auto means on a terminal, unless NO_COLOR is set
    #[arg(long, global = true, value_name = "WHEN", default_value_t = ColorChoice::Auto)]
    pub color: ColorChoice,
    #[arg(skip)]
    pub overrides: Vec<String>,
}

impl Cli {
    pub(crate) fn definition() -> clap::Command {
        overview::with_grouped_help(with_set_option(Self::command()))
    }

    /// Help, and clap's own errors, end the process.
    pub(crate) fn read(args: &[OsString]) -> Outcome<Self> {
        let parsed = as_one_command(args).map_or_else(|| Self::definition().try_get_matches_from(args), Ok);
        if parsed.as_ref().map_or(true, |matches| matches.contains_id("prompt")) {
            mistyped::command(args).map_or(Ok(()), Err)?;
        }
        let matches = parsed.unwrap_or_else(|error| mistyped::with_examples(error, args).exit());
        mistyped::option_before_command(&matches).map_or(Ok(()), Err)?;
        let mut cli = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        let levels = std::iter::successors(Some(&matches), |level| Some(level.subcommand()?.1));
        cli.globals.overrides = levels.filter_map(|level| level.get_many(SET)).flatten().cloned().collect();
        Ok(cli)
    }
}

/// Reads a line that begins with a command, without defining the others. Help and errors need the whole definition.
fn as_one_command(args: &[OsString]) -> Option<ArgMatches> {
    let jar = clap::Command::new("jar").subcommand(Command::definition_of(args.get(1)?.to_str()?)?);
    with_set_option(Globals::augment_args(NewArgs::augment_args(jar))).try_get_matches_from(args).ok()
}

/// Each level has its own `--set`: of a global option, clap keeps only the values given at the deepest one.
fn with_set_option(command: clap::Command) -> clap::Command {
    let option = Arg::new(SET).long(SET).value_name("KEY=VALUE").action(ArgAction::Append);
    let option = option.help("Change a setting for this run; may be repeated").help_heading(GLOBAL_HEADING);
    command.arg(option).mut_subcommands(with_set_option)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_definition_is_consistent() {
        Cli::definition().debug_assert();
    }

    #[test]
    fn a_command_alone_is_read_as_it_is_among_all() {
        for command in Cli::definition().get_subcommands() {
            assert!(Command::definition_of(command.get_name()).is_some(), "{}", command.get_name());
        }
        let read = |matches| format!("{:?}", Cli::from_arg_matches(&matches).unwrap());
        for line in ["jar run --model a/b -C dir --resume 1 go", "jar config list --color never", "jar resume --plan"] {
            let args: Vec<_> = line.split(' ').map(OsString::from).collect();
            assert_eq!(read(as_one_command(&args).unwrap()), read(Cli::definition().get_matches_from(&args)));
        }
    }

    #[test]
    fn set_is_gathered_in_order_from_before_and_after_the_command() {
        let args: Vec<_> = "jar --set a=1 config --set b=2 list --set c=3".split(' ').map(OsString::from).collect();
        assert_eq!(Cli::read(&args).unwrap().globals.overrides, ["a=1", "b=2", "c=3"]);
    }
}
