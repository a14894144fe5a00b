//! `jar doctor`

use std::time::Duration;

use jar_describe::health::{Finding, Health, ModelFinding};
use jar_interop::record::Status;
use jar_reducers::plain::one_line;
use jar_runtime::live::{doctor, trials};
use jar_runtime::models::trial;
use jar_runtime::platform::config::{self, Loaded};
use jar_runtime::tools::lsp::install;
use jar_runtime::{Cancel, Host};
use jar_workspace::Project;

use crate::output::{BOLD, Output};
use crate::{Context, Exit, Failure, Outcome, progress};

const EXAMPLES: &str = "\
Examples:
  jar doctor                   what works here, and how to fix what does not
  jar doctor --models          try each configured model, for a few hundred tokens
  jar doctor --install python  fetch a missing language server";

/// Check the store, providers, sandbox, servers, skills, settings and recording
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Install the language server for typescript, python, bash, go or csharp
    #[arg(long, value_name = "LANGUAGE")]
    install: Option<String>,
    /// Send each configured model a tool call, its result and a follow-up, and check nothing else
    #[arg(long, conflicts_with = "install")]
    models: bool,
    /// How long each model has for that; 120 unless set
    #[arg(long, value_name = "SECONDS", requires = "models", value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout: Option<u64>,
    /// Print the findings as a JSON array
    #[arg(long, conflicts_with = "install")]
    json: bool,
}

pub(crate) fn run(context: &Context, args: Args) -> Outcome {
    let (output, project) = (context.output, Project::discover(&context.cwd)?);
    // Settings that cannot be read are one more finding, and the rest is examined with the defaults.
    let loaded = config::load(&context.home, &project.root, &context.overrides);
    let (config, unreadable) =
        loaded.map_or_else(|error| (Loaded::default(), Some(Failure::from(error))), |config| (config, None));
    let host = Host::new(context.home.clone(), project, context.cwd.clone(), config);
    if args.models {
        return unreadable.map_or_else(|| try_models(context, &host, &args), Err);
    }
    if let Some(language) = args.install {
        if let Some(recipe) = install::recipe(&language) {
            output.note(format!("running `{}`", recipe.command));
        }
        let installed = progress::during(false, "installing", || {
            install::install(&host.programs(), &language, &Cancel::default())
        })?;
        return output.line(installed).map(|()| Exit::Done);
    }
    let mut findings = progress::during(args.json, "examining", || examine(&host));
    findings.retain(|finding| unreadable.is_none() || finding.area != "settings");
    if args.json { output.json(&findings) } else { print(output, &findings) }?;
    let has_failed = findings.iter().any(|finding| finding.verdict == Health::Failure);
    unreadable.map_or(Ok(if has_failed { Exit::Store } else { Exit::Done }), Err)
}

/// With the recording of other agents, of which the runtime knows nothing.
pub(crate) fn examine(host: &Host) -> Vec<Finding> {
    [doctor::examine(&host.place, &*host.models, &host.servers), Status::findings(host)].concat()
}

fn try_models(context: &Context, host: &Host, args: &Args) -> Outcome {
    let timeout = args.timeout.map_or(trial::TIMEOUT, Duration::from_secs);
    let findings = progress::during(args.json, "trying the models", || {
        trials::try_models(&host.place, &*host.models, context.model.as_deref(), timeout)
    });
    if args.json { context.output.json(&findings) } else { print_models(context.output, &findings) }?;
    let has_failed = findings.iter().any(|found| found.finding.verdict == Health::Failure);
    Ok(if has_failed { Exit::Failed } else { Exit::Done })
}

fn print_models(output: Output, findings: &[ModelFinding]) -> Outcome<()> {
    let mut rows = Vec::new();
    for ModelFinding { finding, repairs, .. } in findings {
        rows.push([finding.verdict.name().into(), one_line(&finding.text, usize::MAX)]);
        let repairs = repairs.iter().map(|repair| format!("repair: {repair}"));
        let details = repairs.chain(finding.fix.as_ref().map(|fix| format!("fix: {fix}")));
        rows.extend(details.map(|detail| [String::new(), one_line(&detail, usize::MAX)]));
    }
    output.table([BOLD, crate::output::PLAIN], &rows)
}

fn print(output: Output, findings: &[Finding]) -> Outcome<()> {
    let mut rows = Vec::new();
    for group in findings.chunk_by(|a, b| a.area == b.area) {
        for (position, finding) in group.iter().enumerate() {
            let area = if position == 0 { finding.area } else { "" };
            rows.push([area.to_owned(), finding.verdict.name().into(), one_line(&finding.text, usize::MAX)]);
            if let Some(fix) = &finding.fix {
                rows.push([String::new(), String::new(), format!("fix: {}", one_line(fix, usize::MAX))]);
            }
        }
    }
    output.table([BOLD, crate::output::PLAIN, crate::output::PLAIN], &rows)
}
