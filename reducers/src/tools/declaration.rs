//! What a tool declares, and what the list of tools generates.

use std::fmt::Debug;

use jar_events::conversation::Listing;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::args::Call;
use super::malformed::{Malformed, fields};
use super::read_only::ToolVerdict;
use crate::{Correction, State};

type Reader = fn(&Value) -> Result<Call, Malformed>;

pub(crate) struct Tool<Args = ()> {
    pub name: &'static str,
    /// How a read-only phase treats it, and whether its calls may write.
    pub class: ToolVerdict,
    /// This and the schema enter the wording table, and a request has the session's copy of both.
    pub description: &'static str,
    pub derive_schema: fn() -> Value,
    /// The shortest list that has it before anything calls for it.
    pub listed_from: Listing,
    /// How `load_tools` names it while it is not listed. Empty for a tool that is of use only in its workflow.
    pub offer: &'static str,
    pub read: Reader,
    /// What a call acts on, for people. No rule reads it.
    pub subject: fn(Args) -> String,
    /// The argument that stands for it while the call is still being written.
    pub subject_key: &'static str,
    /// The one file that a call reads or changes.
    pub file: fn(&Args) -> Option<&str>,
    /// The path at which a call looks without showing a file whole.
    pub searches: fn(&Args) -> Option<&str>,
    pub look: Option<Look>,
    /// What Claude Code calls it, or once did, for hooks and permissions. A hook is told the first.
    pub claude_names: &'static [&'static str],
    /// One more of Claude Code's tools, whose permissions hold for this one.
    pub ruled_as: Option<&'static str>,
    /// Whether a model that gives a second opinion may use it.
    pub is_for_reviewers: bool,
    /// Whether the rules need a snapshot before they carry it out.
    pub judges_files: fn(&State) -> bool,
    /// Whether its outcome depends on the files alone, so that a rerun can repeat it.
    pub is_repeatable: bool,
    /// Whether it is offered whatever `tools.enabled` says. A mode without its own tools would have no way out.
    pub is_needed: fn(&State) -> bool,
    /// Whether the session has something for it to look after, so that the next turn lists it.
    pub is_in_use: fn(&State) -> bool,
    pub can_be_enabled: fn(&State) -> bool,
    pub share: Option<Share>,
    /// A new tool needs none, as it is not offered in a recording whose wording lacks it.
    pub added_by: Option<Correction>,
}

/// What a tool shows, if all that it does is to look around.
#[derive(Clone, Copy)]
pub enum Look {
    File,
    Directory,
    /// The lines of files that match.
    Matches,
    Search,
}

/// Which workers have a tool. An assignment records its tools in this order, and the number is a place in the group.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Share {
    Looks(u8),
    /// Those that look outside the project.
    Web(u8),
    /// Those with a worktree.
    Changes(u8),
    /// An MCP server's tools that only read, for the same workers as `Web`.
    Trusted,
    /// All, even if the parent lacks it or the task names others.
    Own(u8),
}

impl<Args: DeserializeOwned + JsonSchema + Into<Call>> Tool<Args> {
    pub(super) const fn new(name: &'static str, class: ToolVerdict) -> Self {
        Self::read_by(|arguments| fields::<Args>(arguments).map(Args::into), super::schema::of::<Args>, name, class)
    }
}

impl<Args> Tool<Args> {
    pub(super) const fn read_by(
        read: Reader,
        derive_schema: fn() -> Value,
        name: &'static str,
        class: ToolVerdict,
    ) -> Self {
        Self {
            name,
            class,
            description: "",
            derive_schema,
            listed_from: Listing::Whole,
            offer: "",
            read,
            subject: |_| String::new(),
            subject_key: "path",
            file: |_| None,
            searches: |_| None,
            look: None,
            claude_names: &[],
            ruled_as: None,
            is_for_reviewers: false,
            judges_files: |_| false,
            is_repeatable: false,
            is_needed: |_| false,
            is_in_use: |_| false,
            can_be_enabled: |_| true,
            share: None,
            added_by: None,
        }
    }

    /// Without what depends on the type of its arguments, so that all tools fit in one list.
    pub(super) const fn listed(self) -> Tool {
        let Self { description, listed_from, offer, look, judges_files, is_repeatable, subject_key, .. } = self;
        let Self { is_needed, is_in_use, can_be_enabled, share, added_by, claude_names, ruled_as, .. } = self;
        let base = Tool::read_by(self.read, self.derive_schema, self.name, self.class);
        let base = Tool { description, listed_from, offer, look, judges_files, is_repeatable, subject_key, ..base };
        let base = Tool { is_needed, is_in_use, can_be_enabled, share, added_by, claude_names, ruled_as, ..base };
        Tool { is_for_reviewers: self.is_for_reviewers, ..base }
    }
}

/// The name of an action's variant.
pub(super) fn verb(action: impl Debug) -> String {
    format!("{action:?}").to_lowercase()
}

pub(super) fn within(pattern: String, path: Option<String>) -> String {
    path.map(|path| format!("{pattern} in {path}")).unwrap_or(pattern)
}

macro_rules! tools {
    ($($visibility:vis $tool:ident =>
        $(HostCall::$host:ident($host_args:ident) $(by $run:ident)? $(served by $served:ident)?)?
        $(WorkflowCall::$flow:ident($flow_args:ident) $(by $own:ident)? $(in $($path:ident)::+)?)?,
    )*) => {
        $($visibility mod $tool;)*

        pub(crate) const TOOLS: &[Tool] = &[$($tool::TOOL.listed()),*];
        pub const NAMES: &[&str] = &[$($tool::TOOL.name),*];

        /// Hands another macro the module, the variant and the function of each tool marked `by`, then `served by`.
        #[macro_export]
        macro_rules! with_host_tools {
            ($then:ident) => { $then! { $($($($tool $host $run)?)?)*; $($($($tool $host $served)?)?)* } };
        }

        /// The same for the tools that the rules carry out.
        macro_rules! with_workflow_tools {
            ($then:ident) => { $then! { $($($flow $(by $tool $own)? $(in $($path)::+)?;)?)* } };
        }
        pub(crate) use with_workflow_tools;

        /// A call whose arguments have been read.
        pub mod args {
            use jar_events::workers::WorkerId;

            pub use super::{call::Call, edit::Replacement, lsp::LspAction};
            $(pub use super::$tool::$($host_args)? $($flow_args)?;)*

            /// A call that the runtime performs.
            #[derive(Clone, Debug, PartialEq)]
            pub enum HostCall {
                $($($host($host_args),)?)*
                /// A tool of an MCP server, with a JSON object.
                External { name: String, arguments: String },
                /// Of one worker, or of all.
                WorkerStatus(Option<WorkerId>),
                /// Applies a worker's worktree.
                Merge(WorkerId),
            }

            /// A call that changes only the session's own state.
            #[derive(Clone, Debug, PartialEq)]
            pub enum WorkflowCall {
                $($($flow($flow_args),)?)*
            }

            $(impl From<$($host_args)? $($flow_args)?> for Call {
                fn from(args: $($host_args)? $($flow_args)?) -> Self {
                    $(Self::Host(HostCall::$host(args)))? $(Self::Workflow(WorkflowCall::$flow(args)))?
                }
            })*

            impl Call {
                /// What it acts on, for people.
                pub fn subject(self) -> Option<String> {
                    match self {
                        $($(Self::Host(HostCall::$host(args)))? $(Self::Workflow(WorkflowCall::$flow(args)))? => {
                            Some((super::$tool::TOOL.subject)(args))
                        })*
                        Self::Host(HostCall::External { arguments, .. }) => Some(arguments),
                        Self::Host(_) => None,
                    }
                }
            }

            impl HostCall {
                pub(super) fn tool(&self) -> Option<super::Tool> {
                    match self {
                        $($(Self::$host(_) => Some(super::$tool::TOOL.listed()),)?)*
                        _ => None,
                    }
                }

                /// The file or directory that it names.
                pub fn path(&self) -> Option<&str> {
                    match self {
                        $($(Self::$host(args) => self.file_path().or((super::$tool::TOOL.searches)(args)),)?)*
                        _ => None,
                    }
                }

                /// The file that it reads or changes.
                pub fn file_path(&self) -> Option<&str> {
                    match self {
                        $($(Self::$host(args) => (super::$tool::TOOL.file)(args),)?)*
                        _ => None,
                    }
                }
            }
        }
    };
}
pub(super) use tools;
