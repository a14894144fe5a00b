//! `jar hooks`

use std::io::{self, IsTerminal};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use jar_interop::Agent;
use jar_interop::record::{AGENTS, RecordError, Standing, Status, Wiring, agent_named, status};
use jar_reducers::plain::one_line;
use jar_workspace::Project;

use crate::confirm::confirm;
use crate::output::{BOLD, PLAIN};
use crate::{Context, Exit, Failure, Outcome};

const EXAMPLES: &str = "\
The rest of the agent's settings is kept.

Examples:
  jar hooks install claude   record every Claude Code session
  jar hooks install --mcp    record every agent, and let each ask jar's history
  jar hooks status           which agents are really being recorded
  jar hooks uninstall        stop, for every agent";

/// Record other agents always, stop, or see whether it works
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// What to do with jar's hooks in the agent's own settings
    action: Action,
    /// Without it, every agent on this machine
    #[arg(value_parser = agent_parser())]
    agent: Option<Agent>,
    /// Also register `jar mcp serve` with the agent, without asking
    #[arg(long, conflicts_with = "json")]
    mcp: bool,
    /// Do not ask whether to register it
    #[arg(long, conflicts_with_all = ["json", "mcp"])]
    no_mcp: bool,
    /// Print the status as a JSON array
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Action {
    Install,
    Uninstall,
    Status,
}

fn agent_parser() -> impl TypedValueParser<Value = Agent> {
    PossibleValuesParser::new(AGENTS.map(Agent::name)).try_map(|name| agent_named(&name).ok_or("no such agent"))
}

pub(super) fn run(context: &Context, args: Args) -> Outcome {
    if args.json && args.action != Action::Status {
        return Err(Failure::usage("only the status is printed as JSON").hint("run `jar hooks status --json`"));
    }
    if (args.mcp || args.no_mcp) && args.action != Action::Install {
        return Err(Failure::usage("--mcp and --no-mcp go with `install`").hint("`uninstall` removes the server too"));
    }
    let chosen = AGENTS.into_iter().filter(|agent| args.agent.is_none_or(|chosen| chosen == *agent));
    let mut wirings = chosen.map(Wiring::locate).collect::<Result<Vec<_>, _>>().map_err(|error| {
        Failure::failed(format!("cannot find the agents' settings: {error}")).hint("set HOME, and run this again")
    })?;
    let project = Project::discover(&context.cwd)?.root;
    let status_of = |wiring: &Wiring| status(&context.home, wiring, &project);
    if args.action == Action::Status {
        let all: Vec<_> = wirings.iter().map(status_of).collect();
        return if args.json { context.output.json(&all) } else { print(context, &all) }.map(|()| Exit::Done);
    }
    wirings.retain(|wiring| args.agent.is_some() || wiring.is_present());
    if wirings.is_empty() {
        context.output.line(format!("found none of {} on this machine", AGENTS.map(Agent::name).join(", ")))?;
        if args.action == Action::Install {
            context.output.hint("to install for one all the same, name it: `jar hooks install claude`");
        }
    }
    let mut exit = Exit::Done;
    for wiring in &wirings {
        let name = wiring.agent.name();
        let done = match args.action {
            Action::Install => wiring.install().map(|()| "installed in"),
            _ => wiring.uninstall().map(|was_there| if was_there { "removed from" } else { "was not installed in" }),
        };
        match done {
            Ok(done) => context.output.line(format!("{name}: {done} {}", wiring.file().display()))?,
            Err(error) => {
                exit = Exit::Failed;
                let hint = format!("{name}'s settings are unchanged; put that right and run this again");
                context.output.failure(&Failure::new(exit, error).hint(hint));
            }
        }
        if args.action == Action::Install {
            keep_history(context, wiring.agent);
        }
        if matches!(status_of(wiring).standing, Standing::Untrusted | Standing::Disabled) {
            context.output.hint(wiring.silence(&project));
        }
    }
    let is_done = match args.action {
        Action::Install => register(context, &wirings, &args)?,
        _ => unregister(context, &wirings)?,
    };
    Ok(if is_done { exit } else { Exit::Failed })
}

/// An earlier registration is brought up to date unasked. False if one failed.
fn register(context: &Context, wirings: &[Wiring], args: &Args) -> Outcome<bool> {
    let (mut chosen, new): (Vec<_>, Vec<_>) = wirings.iter().partition(|wiring| wiring.registration().is_ours());
    let names = Vec::from_iter(new.iter().map(|wiring| wiring.agent.name())).join(", ");
    if args.mcp {
        chosen.extend(new);
    } else if !new.is_empty() && !args.no_mcp {
        if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
            context.output.hint(format!("add --mcp to let {names} search a project's history through `jar mcp serve`"));
        } else if confirm(&format!("Let {names} search a project's history, read-only, through `jar mcp serve`?")) {
            chosen.extend(new);
        }
    }
    let mut is_done = true;
    for wiring in chosen {
        is_done &= report(context, wiring, "registered in", wiring.register().map(|()| true))?;
    }
    Ok(is_done)
}

fn unregister(context: &Context, wirings: &[Wiring]) -> Outcome<bool> {
    let mut is_done = true;
    for wiring in wirings {
        is_done &= report(context, wiring, "removed from", wiring.unregister())?;
    }
    Ok(is_done)
}

/// Says what became of the server's entry, if anything did. False for an error.
fn report(context: &Context, wiring: &Wiring, done: &str, outcome: Result<bool, RecordError>) -> Outcome<bool> {
    let (name, file) = (wiring.agent.name(), wiring.server_file());
    match &outcome {
        Ok(true) => context.output.line(format!("{name}: MCP server {done} {}", file.display()))?,
        Ok(false) => {}
        Err(error) => {
            let hint = format!("{name}'s servers are unchanged; put that right and run this again, or edit it by hand");
            context.output.failure(&Failure::failed(error).hint(hint));
        }
    }
    Ok(outcome.is_ok())
}

/// The agent may delete its older sessions as soon as it starts.
fn keep_history(context: &Context, agent: Agent) {
    let (name, _progress) = (agent.name(), crate::progress::Progress::start("importing earlier sessions"));
    match jar_interop::record::keep_history(&context.home, agent, &context.cwd) {
        Ok(0) => {}
        Ok(files) => context.output.note(format!("{name}: imported {}", jar_describe::count(files, "earlier file"))),
        Err(error) => {
            context.output.warn(format!("{name}'s earlier sessions were not imported: {error}; run `jar import`"));
        }
    }
}

fn print(context: &Context, all: &[Status]) -> Outcome<()> {
    let mut rows = Vec::new();
    for status in all {
        rows.push([status.agent.into(), status.verdict().into(), one_line(&status.text, usize::MAX)]);
        if let Some(fix) = &status.fix {
            rows.push([String::new(), String::new(), format!("fix: {fix}")]);
        }
        if status.standing != Standing::Absent {
            rows.push([String::new(), String::new(), format!("MCP server: {}", status.about_server())]);
        }
    }
    context.output.table([BOLD, PLAIN, PLAIN], &rows)
}
