//! Keeps a session's record of what MCP servers offer current, without making it wait for one that it has met before.

use std::collections::BTreeSet;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use jar_events::Text;
use jar_events::external::{ExternalTool, ToolsListed};

use super::{Handle, Inputs, Live, Update};
use crate::Cancel;
use crate::tools::mcp::{self, Listed, Offer, Server};

/// Only for a server that has never been asked. If it takes longer, its tools come with a later turn.
const FIRST_LISTING_WAIT: Duration = Duration::from_secs(10);
const MAX_NAMED_OMISSIONS: usize = 3;

pub(super) fn listed(server: &str, offer: &Offer, mut store: impl FnMut(&str) -> Text) -> ToolsListed {
    let tool = |tool: &Listed| ExternalTool {
        name: tool.name.clone(),
        description: store(&tool.description),
        parameters: store(&tool.schema),
        only_reads: tool.only_reads(),
    };
    let tools = offer.tools.iter().map(tool).collect();
    let instructions = offer.instructions.as_deref().map(store);
    ToolsListed { server: server.into(), tools, instructions, is_announced: false }
}

fn send(handle: &Handle, server: &str, offer: &Offer, is_announced: bool) {
    let mut inputs = handle.inputs();
    let event = ToolsListed { is_announced, ..listed(server, offer, |text| inputs.text(text)) };
    handle.send(inputs.with(event));
    if let Some(warning) = omissions(server, offer) {
        handle.show(warning);
    }
}

fn omissions(server: &str, offer: &Offer) -> Option<Update> {
    if offer.left_out.is_empty() {
        return None;
    }
    let named = offer.left_out.iter().take(MAX_NAMED_OMISSIONS);
    let named = Vec::from_iter(named.map(|(what, why)| format!("{what} ({why})"))).join(", ");
    Some(Update::Warning(format!("left out of the MCP server `{server}`: {named}; `jar doctor` lists all")))
}

impl Live {
    /// Adds an input for each server whose offer differs from the record, and asks each again in the background.
    pub(super) fn observe_external_tools(&mut self, inputs: &mut Inputs) {
        let is_worker = self.state.as_worker.is_some();
        let is_wanted = self.state.may_have_external_tools() && !self.place().config.settings.policy.is_exclusive();
        let servers = if is_wanted { self.effects.servers.mcp(self.place()) } else { Vec::new() };
        // A worker goes by what its parent was told.
        let ask = |server: &Server| if is_worker { mpsc::channel().1 } else { self.ask_again(server.clone()) };
        let asked: Vec<_> = servers.iter().map(|server| (server, server.last_offer(), ask(server))).collect();
        let (deadline, recorded) = (Instant::now() + FIRST_LISTING_WAIT, self.state.external.clone());
        for (server, known, answered) in asked {
            let offer =
                known.or_else(|| answered.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok());
            let offer = offer.or_else(|| server.last_offer()).unwrap_or_else(|| server.remember(Offer::default()));
            let event = listed(&server.name, &offer, |text| inputs.text(text));
            let told = recorded.instructions.get(&server.name).copied();
            if recorded.tools_of(&server.name) != event.tools || told != event.instructions {
                inputs.push(event);
                self.updates.extend(omissions(&server.name, &offer));
            }
        }
        let known: BTreeSet<_> = recorded.by_server.keys().chain(recorded.instructions.keys()).collect();
        for gone in known.into_iter().filter(|name| servers.iter().all(|server| server.name != **name)) {
            inputs.push(ToolsListed { server: gone.clone(), ..ToolsListed::default() });
        }
    }

    /// The answer goes to whoever still waits for it, and otherwise to the session. So do the changes that follow.
    fn ask_again(&self, server: Server) -> mpsc::Receiver<Arc<Offer>> {
        let (handle, name) = (self.handle(), server.name.clone());
        server.follow(self.session.id().to_string(), move |offer| send(&handle, &name, offer, true));
        let handle = self.handle();
        let (answer, answered) = mpsc::sync_channel(0);
        std::thread::spawn(move || {
            let before = server.last_offer();
            match server.offer(mcp::START_TIMEOUT, &Cancel::default()) {
                Ok(offer) if before.as_ref() != Some(&offer) && answer.send(offer.clone()).is_err() => {
                    send(&handle, &server.name, &offer, false);
                }
                Ok(_) => {}
                Err(why) => {
                    let warning =
                        format!("the MCP server `{}` is not answering: {why}; `jar doctor` checks it", server.name);
                    handle.show(Update::Warning(handle.secrets.scrub(&warning).into()));
                }
            }
        });
        answered
    }
}
