//! One file per command, each with its `Args` and its `run`.

mod completions;
mod config;
mod trust;

use crate::context::Context;
use crate::failure::Outcome;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    Config(config::Args),
    Trust(trust::Args),
    Completions(completions::Args),
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Outcome {
        match self {
            Self::Config(args) => config::run(context, args),
            Self::Trust(args) => trust::run(context, args),
            Self::Completions(args) => completions::run(context, args),
        }
    }
}
