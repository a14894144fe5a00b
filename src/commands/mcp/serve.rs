//! `jar mcp serve`

use std::io::{self, ErrorKind, IsTerminal};

use jar_interop::mcp::{Served, Server};
use jar_replay::history::{self, INSTRUCTIONS, Reach, TOOLS, Tool, Views};
use jar_runtime::Workplace;
use jar_runtime::platform::config;
use serde_json::Value;

use crate::{Context, Failure, Outcome};

pub(super) const EXAMPLES: &str = "\
An agent starts this command; `jar hooks install --mcp` tells it to. Its tools only read: search, read, blame, diff and checks.
They show what an export would, without the files that your rules close.

Examples:
  jar mcp serve          this project's sessions
  jar mcp serve --all    those of every project";

pub(super) fn run(context: &Context, reach: Reach) -> Outcome<()> {
    if io::stdin().is_terminal() {
        context.output.note("waiting for an MCP client on standard input; Ctrl+D ends this");
    }
    let views = &Views::default();
    let served = |tool: &'static Tool| Served {
        name: tool.name,
        description: tool.description,
        schema: tool.schema(),
        call: Box::new(move |arguments: &Value| {
            let place = place(context).map_err(|failure| failure.in_one_line())?;
            history::answer(&place, reach, views, tool, arguments)
        }),
    };
    let server = Server { instructions: INSTRUCTIONS, tools: TOOLS.iter().map(served).collect() };
    match server.serve(&mut io::stdin().lock(), &mut io::stdout().lock()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::failed(format!("cannot talk to the client: {error}")).hint("have the agent start it again"))
        }
        _ => Ok(()),
    }
}

/// Made for each call, so that a new rule or key holds at once.
fn place(context: &Context) -> Outcome<Workplace> {
    let project = context.library()?.project;
    let settings = config::load_for_session(&context.home, &project.root, &context.overrides)?;
    Ok(Workplace::new(context.home.clone(), project, context.cwd.clone(), settings))
}
