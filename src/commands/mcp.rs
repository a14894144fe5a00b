//! `jar mcp`

mod serve;

use jar_events::settings::{Assignment, Value};
use jar_replay::history::Reach;
use jar_runtime::models::chatgpt::Logout;
use jar_runtime::platform::config::servers::{OAuthClient, key_of};
use jar_runtime::platform::config::{self, ConfigError, Edit, Scope};
use jar_runtime::tools::servers::{self, Attempt, Standing};

use super::login::await_browser;
use crate::output::{BOLD, DIM, PLAIN, shell_word};
use crate::{Context, Exit, Failure, Outcome, launch};

const EXAMPLES: &str = "\
jar also uses the servers of a project's .mcp.json, once you trust them, and your own of Claude Code.

Examples:
  jar mcp                                            each server, where it comes from and how it stands
  jar mcp add files -- mcp-server-filesystem docs
  jar mcp add tracker https://tracker.example/mcp
  jar mcp login tracker";

/// Manage the MCP servers that jar uses, or serve its history to other agents
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Start each server, and say how it stands (the default)
    #[command(after_help = "Examples:\n  jar mcp list\n  jar mcp list --json")]
    List {
        /// Print one JSON array
        #[arg(long)]
        json: bool,
    },
    /// Add a server to your settings
    #[command(
        after_help = "Examples:\n  jar mcp add files --env DEBUG=1 -- mcp-server-filesystem docs\n  jar mcp add tracker https://tracker.example/mcp"
    )]
    Add(Addition),
    /// Remove a server from jar's settings, and sign out of it
    #[command(after_help = "Examples:\n  jar mcp remove tracker")]
    Remove {
        /// The server's name
        name: String,
        /// From the project's .jar/config.toml, even if your own settings have it too
        #[arg(long)]
        project: bool,
    },
    /// Sign in to a server with OAuth
    #[command(after_help = "Examples:\n  jar mcp login tracker\n  jar mcp login tracker --no-browser")]
    Login(Login),
    /// Erase a server's tokens, and have them revoked
    #[command(after_help = "Examples:\n  jar mcp logout tracker")]
    Logout {
        /// The server's name
        name: String,
    },
    /// Let another agent ask this project's history, over standard input and output
    #[command(after_help = serve::EXAMPLES)]
    Serve {
        /// Serve the sessions of every project
        #[arg(long)]
        all: bool,
    },
}

#[derive(Debug, clap::Args)]
struct Addition {
    /// Letters, digits, `-` and `_`
    name: String,
    /// Its URL, or after `--` its program and arguments
    #[arg(required = true, value_name = "URL_OR_COMMAND")]
    target: Vec<String>,
    /// A variable of the program's environment; may be repeated
    #[arg(long, short = 'e', value_name = "NAME=VALUE")]
    env: Vec<String>,
    /// A header to send to the URL; may be repeated
    #[arg(long, short = 'H', value_name = "NAME:VALUE")]
    header: Vec<String>,
    /// Otherwise http for a URL, and stdio for a command
    #[arg(long, short = 't', value_parser = ["stdio", "http"])]
    transport: Option<String>,
    /// To the project's .jar/config.toml
    #[arg(long)]
    project: bool,
}

#[derive(Debug, clap::Args)]
struct Login {
    /// The server's name
    name: String,
    /// Print the address, and start no browser
    #[arg(long)]
    no_browser: bool,
    /// The loopback port that the browser comes back to; otherwise any
    #[arg(long)]
    port: Option<u16>,
    /// A client that you have registered by hand; its secret, if any, is read from MCP_CLIENT_SECRET
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// What to ask for, with spaces between; otherwise what the server names
    #[arg(long)]
    scopes: Option<String>,
}

pub(super) fn run(context: &Context, args: Args) -> Outcome {
    match args.action.unwrap_or(Action::List { json: false }) {
        Action::List { json } => list(context, json),
        Action::Add(addition) => add(context, &addition),
        Action::Remove { name, project } => remove(context, &name, project),
        Action::Login(login) => log_in(context, login),
        Action::Logout { name } => log_out(context, &name),
        Action::Serve { all } => serve::run(context, if all { Reach::AllProjects } else { Reach::Project }),
    }?;
    Ok(Exit::Done)
}

fn list(context: &Context, json: bool) -> Outcome<()> {
    let host = launch::host(context, &context.cwd)?;
    let standings = servers::standings(&host.place, &host.servers);
    if json {
        return context.output.json(&standings);
    }
    if standings.is_empty() {
        context.output.note(format!("MCP servers: {}", servers::NONE));
    }
    let row = |Standing { name, from, status }| [name, from, servers::Status::words(&status)];
    context.output.table([BOLD, DIM, PLAIN], &standings.into_iter().map(row).collect::<Vec<_>>())
}

impl Addition {
    /// The one that makes it a server stands last, so that it never starts with a part of its settings.
    fn assignments(&self) -> Outcome<Vec<Assignment>> {
        let Self { name, target, .. } = self;
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            let failure = Failure::usage("a server's name is made of letters, digits, `-` and `_`");
            return Err(failure.hint("give it first: jar mcp add NAME URL"));
        }
        let is_http = self.transport.as_ref().map_or(target[0].contains("://"), |transport| transport == "http");
        let (field, value, table, pairs, separator) = match (is_http, &target[..]) {
            (true, [url]) if self.env.is_empty() => ("url", Value::Text(url.clone()), "headers", &self.header, ':'),
            (false, _) if self.header.is_empty() => ("command", Value::List(target.clone()), "env", &self.env, '='),
            _ => {
                let failure = Failure::usage("a URL takes no arguments or --env, and a command takes no --header");
                return Err(failure.hint("`jar mcp add --help` has examples"));
            }
        };
        let mut values = Vec::new();
        for pair in pairs {
            let Some((key, value)) = pair.split_once(separator).filter(|(key, _)| !key.trim().is_empty()) else {
                let failure = Failure::usage(format!("one of its {table} has no name"));
                return Err(failure.hint(format!("write it as NAME{separator}VALUE")));
            };
            values.push((key_of(name, &[table, key.trim()]), Value::Text(value.trim().into())));
        }
        values.push((key_of(name, &[field]), value));
        let assignments = values.into_iter().map(|(key, value)| Assignment::new(key, value));
        Ok(assignments.collect::<Result<_, _>>().map_err(ConfigError::from)?)
    }
}

fn is_in(context: &Context, scope: Scope, name: &str) -> Outcome<bool> {
    let assignments = scope.assignments(&context.home, context.project_root())?;
    Ok(assignments.iter().any(|assignment| assignment.key().is_within(&key_of(name, &[]))))
}

fn add(context: &Context, addition: &Addition) -> Outcome<()> {
    let (output, name, root) = (context.output, &addition.name, context.project_root());
    let scope = if addition.project { Scope::Project } else { Scope::Global };
    let (assignments, file) = (addition.assignments()?, scope.file(&context.home, root));
    if is_in(context, scope, name)? {
        let failure = Failure::usage(format!("{} has a server `{name}` already", file.display()));
        return Err(failure.hint(format!("choose another name, or run `jar mcp remove {name}` first")));
    }
    if assignments.iter().any(|assignment| assignment.value().to_string().contains("${")) {
        output.warn("jar's own settings take `${…}` as it is written; .mcp.json expands it");
    }
    for assignment in assignments {
        config::edit(&context.home, root, scope, &Edit::Set(assignment))?;
    }
    output.note(format!("added `{name}` to {}", file.display()));
    output.hint(if addition.project { "run `jar trust` to use it" } else { "`jar mcp list` tries it" });
    Ok(())
}

fn remove(context: &Context, name: &str, only_project: bool) -> Outcome<()> {
    let host = launch::host(context, &context.cwd)?;
    let scope = if !only_project && is_in(context, Scope::Global, name)? { Scope::Global } else { Scope::Project };
    if !is_in(context, scope, name)? {
        let failure = Failure::usage(format!("jar's settings have no server `{name}`"));
        let enabled = shell_word(&key_of(name, &["enabled"]).to_string());
        return Err(if host.config.servers.in_use.contains_key(name) {
            failure
                .hint(format!("`jar mcp list` names its file; or switch it off with `jar config set {enabled} false`"))
        } else {
            failure.hint("`jar mcp list` shows them")
        });
    }
    let edited = config::edit(&context.home, context.project_root(), scope, &Edit::Reset(key_of(name, &[])))?;
    context.output.note(format!("removed `{name}` from {}", edited.path.display()));
    let url_in = |loaded: &config::Loaded| loaded.servers.in_use.get(name).and_then(|server| server.url.clone());
    let (before, after) = (url_in(&host.config), url_in(&config::load(&context.home, host.root(), &[])?));
    if before.is_some() && before != after {
        report(context, name, servers::log_out(host.setup(), name)?);
    }
    Ok(())
}

fn log_in(context: &Context, Login { name, no_browser, port, client_id, scopes }: Login) -> Outcome<()> {
    let (output, host) = (context.output, launch::host(context, &context.cwd)?);
    let declared = host.config.servers.oauth.get(&name).cloned().unwrap_or_default();
    let client = OAuthClient {
        client_id: client_id.or(declared.client_id),
        callback_port: port.or(declared.callback_port),
        scopes: scopes.or(declared.scopes),
    };
    let attempt = Attempt::begin(host.setup(), &name, &client, std::io::stdin())?;
    output.note(format!("Sign in to {name} at this address:"));
    await_browser(context, attempt.url(), attempt.callback_url(), no_browser, || attempt.wait())?;
    let status = servers::status_of(&host.place, &host.servers, &name).map(|status| format!(": {}", status.words()));
    output.line(format!("signed in to {name}{}", status.unwrap_or_default()))
}

fn log_out(context: &Context, name: &str) -> Outcome<()> {
    match servers::log_out(launch::host(context, &context.cwd)?.setup(), name)? {
        Logout::WasSignedOut => context.output.note(format!("nobody was signed in to {name}")),
        logout => report(context, name, logout),
    }
    Ok(())
}

fn report(context: &Context, name: &str, logout: Logout) {
    match logout {
        Logout::WasSignedOut => {}
        Logout::Revoked => context.output.note(format!("signed out of {name}: the tokens are revoked and erased")),
        Logout::Unconfirmed { why } => {
            context.output.warn(format!("the tokens are erased here, but their revocation is not confirmed: {why}"));
        }
    }
}
