//! `jar replay --rerun`

use std::path::{Path, PathBuf};
use std::time::Duration;

use jar_replay::Subagents;
use jar_replay::rerun::{self, RerunResult};

use super::grants;
use super::suite::{self, Judged};
use crate::{Context, Outcome};

#[derive(Debug, clap::Args)]
#[group(id = "rerun_options")]
pub(super) struct Options {
    /// Run the recorded calls with the real tools in a sandbox, and report the first that ends otherwise
    #[arg(long, groups = ["view", "verdict", "has_json"])]
    pub rerun: bool,
    /// With --rerun, run the real agent that was recorded against its recorded responses
    #[arg(long, requires = "rerun", group = "updatable", conflicts_with_all = ["final_checks", "strict"])]
    pub agent: bool,
    /// Compare output too, apart from paths, times and durations
    #[arg(long, requires = "rerun", conflicts_with = "onto")]
    strict: bool,
    /// Start from a copy of this directory, and compare only exit codes and touched paths
    #[arg(long, value_name = "DIR", requires = "rerun")]
    onto: Option<PathBuf>,
    /// A command that must succeed at the end; may be repeated
    #[arg(long, value_name = "COMMAND", requires = "rerun")]
    expect: Vec<String>,
    /// Run only the session's last passing test commands
    #[arg(long, requires = "rerun")]
    final_checks: bool,
    #[command(flatten)]
    grants: grants::Options,
}

impl Options {
    pub(super) fn resolve(&self, context: &Context) -> Outcome<rerun::Options> {
        let onto = self.onto.as_deref().map(|path| grants::find(context, "--onto", path, Path::is_dir));
        Ok(rerun::Options {
            strict: self.strict,
            onto: onto.transpose()?,
            project: Some(context.project_root().into()),
            final_checks: self.final_checks,
            expect: self.expect.clone(),
            timeout: Duration::from_secs(context.settings()?.settings.bash.timeout_seconds),
            grants: self.grants.resolve(context)?,
        })
    }
}

pub(super) fn run(
    context: &Context,
    references: &[String],
    suite: &suite::Options,
    options: &rerun::Options,
) -> Outcome {
    let library = context.library()?;
    suite::run(context, references, suite, "rerun", |located, _| {
        let delegates = if options.final_checks { Subagents::with_workers(&library, located)? } else { Vec::new() };
        Ok(match rerun::rerun(located, &delegates, options)? {
            RerunResult::Passed(tally) => {
                Judged::passed(format!("ok, {tally}")).with("not_judged", tally.not_judged.into())
            }
            RerunResult::Failed(finding) => Judged::failed(finding.to_string(), finding.seq),
            RerunResult::Skipped(why) => Judged::skipped(why),
        })
    })
}
