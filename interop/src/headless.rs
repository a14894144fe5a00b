//! The agents that jar can run without a terminal. Nothing here starts a process.

use std::path::{Path, PathBuf};

use jar_events::models::Dialect;
pub use jar_runtime::models::starter::{Launch, Run, Starter};

use crate::Agent;
use crate::handoff::{HandoffError, Receiver};

#[derive(Clone, Copy)]
pub struct Headless {
    pub agent: Agent,
    pub starter: &'static dyn Starter,
}

/// From a copy of the directory that holds an agent's store to each command's call and exit code.
type ReadExitCodes = fn(&Path) -> Vec<(String, i32)>;

impl Headless {
    fn all() -> impl Iterator<Item = Self> {
        crate::record::AGENTS.into_iter().filter_map(|agent| Some(Self { agent, starter: agent.parts()?.starter? }))
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|headless| headless.agent.name() == name)
    }

    pub fn names() -> Vec<&'static str> {
        Self::all().map(|headless| headless.agent.name()).collect()
    }

    /// Its program, on `PATH`.
    pub fn find(&self) -> Result<PathBuf, HandoffError> {
        Receiver::named(self.agent.name())?.program()
    }

    pub fn dialect(&self, wanted: Dialect) -> Dialect {
        self.starter.dialect(wanted)
    }

    pub fn launch(&self, run: &Run<'_>) -> Launch {
        self.starter.launch(run)
    }

    /// For an agent that stores exit codes, and does not tell them all to its model.
    pub fn exit_codes(&self) -> Option<ReadExitCodes> {
        match self.agent {
            Agent::Claude => Some(crate::claude::exit_codes),
            Agent::Opencode => Some(crate::opencode::exit_codes),
            _ => None,
        }
    }

    pub fn store(&self) -> &'static str {
        self.starter.store()
    }
}
