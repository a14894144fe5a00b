//! What a call needs the user's word for, and what that word grants.

use jar_hash::Hash;
use serde::{Deserialize, Serialize};

use crate::message::CallId;

/// The machine's side of permissions, as the driver found it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bounds {
    /// The project's top.
    pub root: String,
    pub home: Option<String>,
    pub temporary: Vec<String>,
    /// Whether commands can be confined.
    pub sandbox: bool,
    /// Whether the paths that deny rules close stay open to commands.
    #[serde(default)]
    pub leaves_paths_open: bool,
}

/// Why a call needs the user's word.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    /// `permissions.mode` is `ask`.
    Change,
    /// It writes outside the project, or asks to run without the sandbox.
    Outside,
    NoSandbox,
    /// It is a tool of an MCP server, and `permissions.mode` is `ask`.
    External,
    /// It downloads a language server.
    Install,
    /// A hook wants the user asked.
    Hook,
    /// It pushes, or opens a pull request.
    Publish {
        unreviewed_files: u64,
    },
    /// No restore would make it good.
    AtStake {
        stakes: Vec<Stake>,
        /// What else the same card asks for.
        beside: Option<Box<Need>>,
    },
    /// The user's rules call for a card, whatever the mode.
    Ruled {
        caution: Caution,
        beside: Option<Box<Need>>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Caution {
    /// This rule of `permissions.ask` matches.
    Asks(String),
    /// The command cannot be read well enough to tell whether this rule matches.
    MayMatch(String),
    /// This file may hold a deny rule, and could not be read.
    Unread(String),
    /// The call may change this file, where rules are kept.
    HoldsRules(String),
    /// Nothing on this machine keeps a command from the paths of this deny rule.
    Unenforced(String),
    /// git has a file that this deny rule closes, and jar cannot see what the command takes from git.
    ThroughGit(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grant {
    /// `write` and `edit` inside the workspace.
    Files,
    Directory(String),
    Program {
        name: String,
        unconfined: bool,
    },
    /// One command line, by its hash, whose programs cannot be told.
    Line {
        hash: Hash,
        unconfined: bool,
    },
}

/// The user let a call go ahead.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Permitted {
    pub call: CallId,
    pub grants: Vec<Grant>,
    /// What the card named as at stake, if it opened after the call's snapshot. That is then taken again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accepted: Option<Vec<Stake>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stake {
    /// A hook, a configuration file or a key of one, by which git runs a program.
    GitProgram(String),
    /// A git directory, or a part of one.
    GitData(String),
    /// A git command that discards history.
    History(String),
    /// A path that is not in the snapshot.
    Unrecorded { path: String, reason: String },
    /// So many others did not fit the card.
    More(u64),
}
