//! How the MCP servers stand, and signing in to them. `tools::mcp` has what they offer.

mod login;
pub(crate) mod oauth;
mod vault;

use std::time::Duration;

use jar_describe::count;
use jar_describe::health::{Finding, Health};
use jar_describe::inventory::{Entry, Kind};
use jar_session::Secrets;
pub use login::{Attempt, log_out};
use serde::Serialize;

use crate::platform::config::servers::key_of;
use crate::tools::mcp::Server;
use crate::{Servers, Workplace};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);
const AREA: &str = "MCP servers";
pub const NONE: &str = "none is configured; `jar mcp add` adds one";

#[derive(Serialize)]
pub struct Standing {
    pub name: String,
    pub from: String,
    #[serde(flatten)]
    pub status: Status,
}

#[derive(Serialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Status {
    Connected { tools: usize },
    WantsSignIn { why: String },
    Failed { why: String },
    LeftOut { why: String },
}

impl Status {
    fn of(server: &Server, secrets: &Secrets) -> Self {
        match server.list(ANSWER_TIMEOUT) {
            Ok(tools) => Self::Connected { tools: tools.len() },
            Err(why) if why.contains(&oauth::command(&server.name)) => Self::WantsSignIn { why },
            Err(why) => Self::Failed { why: secrets.one_line(&why, usize::MAX) },
        }
    }

    pub fn words(&self) -> String {
        match self {
            Self::Connected { tools } => format!("offers {}", count(*tools as u64, "tool")),
            Self::WantsSignIn { why } | Self::Failed { why } => why.clone(),
            Self::LeftOut { why } => format!("left out: {why}"),
        }
    }
}

/// Starts each server that is in use, and asks it for its tools.
pub fn standings(place: &Workplace, servers: &Servers) -> Vec<Standing> {
    let servers = servers.mcp(place);
    let standing = |entry: &Entry| {
        let status = match (&entry.left_out, servers.iter().find(|server| server.name == entry.name)) {
            (None, Some(server)) => Status::of(server, &place.secrets),
            (why, _) => Status::LeftOut { why: why.clone().unwrap_or_default() },
        };
        Standing { name: entry.name.clone(), from: entry.from.clone(), status }
    };
    let entries = place.config.inventory.iter().filter(|entry| entry.kind == Kind::McpServer);
    let (in_use, left_out): (Vec<_>, Vec<_>) = entries.partition(|entry| entry.left_out.is_none());
    let mut all: Vec<_> = std::thread::scope(|scope| {
        let asked: Vec<_> = in_use.into_iter().map(|entry| scope.spawn(|| standing(entry))).collect();
        asked.into_iter().map(|answer| answer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    });
    all.extend(left_out.into_iter().map(standing));
    all
}

/// Of one that is in use. What it lists is remembered for the next session.
pub fn status_of(place: &Workplace, servers: &Servers, name: &str) -> Option<Status> {
    servers.mcp(place).iter().find(|server| server.name == name).map(|server| Status::of(server, &place.secrets))
}

/// `/mcp` on a screen.
pub fn examine(place: &Workplace, servers: &Servers) -> Vec<Finding> {
    let finding = |standing: &Standing| {
        let Standing { name, status, .. } = standing;
        let (verdict, fix) = match status {
            Status::Connected { .. } => (Health::Ok, None),
            Status::LeftOut { .. } => (Health::Note, None),
            Status::WantsSignIn { .. } => {
                (Health::Warning, Some("do that in another terminal, then /mcp reload".into()))
            }
            Status::Failed { .. } => (
                Health::Warning,
                Some(format!("correct it and /mcp reload, or set {} to false", key_of(name, &["enabled"]))),
            ),
        };
        Finding { area: AREA, verdict, text: standing.line(), fix }
    };
    let mut findings: Vec<_> = standings(place, servers).iter().map(finding).collect();
    if findings.is_empty() {
        findings.push(Finding { area: AREA, verdict: Health::Note, text: NONE.into(), fix: None });
    }
    findings
}

/// `/mcp` without one.
pub fn summary(place: &Workplace, servers: &Servers) -> String {
    let lines: Vec<_> = standings(place, servers).iter().map(|standing| format!("\n- {}", standing.line())).collect();
    if lines.is_empty() { format!("{AREA}: {NONE}") } else { format!("{AREA}:{}", lines.concat()) }
}

impl Standing {
    fn line(&self) -> String {
        format!("{} ({}): {}", self.name, self.from, self.status.words())
    }
}
