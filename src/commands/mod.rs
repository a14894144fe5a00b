//! One file per command, each with its `Args` and its `run`.

mod acp;
mod archive;
mod bisect;
mod blame;
mod branch;
mod compare;
mod completions;
mod config;
mod demo;
pub(crate) mod doctor;
mod eval;
pub(crate) mod export;
mod filter;
mod gc;
pub(crate) mod hook;
mod hooks;
mod import;
mod log;
mod login;
mod logout;
mod manual;
mod marking;
mod mcp;
mod models;
mod note;
mod policy;
mod pull;
mod push;
mod record;
mod redact;
mod rename;
mod repair;
mod replay;
mod restore;
pub(crate) mod resume;
mod review;
mod rm;
pub(crate) mod run;
mod search;
mod sessions;
mod trust;
mod usage;
mod verify;

pub(crate) use resume::NewArgs;

use crate::{Context, Outcome};

/// Declares each command once, for both the parser and the dispatch.
macro_rules! commands {
    ($($name:ident => $module:ident,)*) => {
        #[derive(Debug, clap::Subcommand)]
        pub(crate) enum Command {
            $($name($module::Args),)*
        }

        impl Command {
            pub(crate) fn definition_of(name: &str) -> Option<clap::Command> {
                $(if name == stringify!($module) {
                    return Some(<$module::Args as clap::Args>::augment_args(clap::Command::new(stringify!($module))));
                })*
                None
            }
        }

        pub(crate) fn run(context: &Context, command: Option<Command>, new_session: NewArgs) -> Outcome {
            context.finish_interrupted_restores();
            match command {
                $(Some(Command::$name(args)) => $module::run(context, args),)*
                None => resume::run_new(context, new_session),
            }
        }
    };
}

commands! {
    Demo => demo,
    Run => run,
    Resume => resume,
    Sessions => sessions,
    Search => search,
    Replay => replay,
    Compare => compare,
    Eval => eval,
    Branch => branch,
    Restore => restore,
    Review => review,
    Bisect => bisect,
    Blame => blame,
    Log => log,
    Usage => usage,
    Verify => verify,
    Repair => repair,
    Import => import,
    Record => record,
    Hooks => hooks,
    Export => export,
    Push => push,
    Pull => pull,
    Note => note,
    Redact => redact,
    Rename => rename,
    Archive => archive,
    Rm => rm,
    Gc => gc,
    Policy => policy,
    Models => models,
    Login => login,
    Logout => logout,
    Mcp => mcp,
    Acp => acp,
    Config => config,
    Doctor => doctor,
    Trust => trust,
    Completions => completions,
    Manual => manual,
}
