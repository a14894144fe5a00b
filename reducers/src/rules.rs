//! Named rules. A session lists those in force and a check runs only those, so new behaviour is a new name here.

use serde::{Deserialize, Serialize};

macro_rules! rules {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Rule {
            $($(#[$doc])* $variant,)*
        }

        impl Rule {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

rules! {
    /// Tell the model when its directory, date, branch or instructions change.
    AnnounceEnvironment = "announce-environment",
    /// Tell the model which files changed outside its calls.
    AnnounceFiles = "announce-files",
    /// Send a request again after a failure that may pass.
    Retry = "retry",
    /// Resolve roles and slots to routes, and move between their candidates.
    Routing = "routing",
    /// Take a snapshot before each call that may write.
    Snapshots = "snapshots",
    /// Fold old tool traffic as a request nears the window, and compact when that is not enough.
    FoldContext = "fold-context",
    /// Guess the next prompt after each turn that a person attends.
    Suggest = "suggest",
    /// Ask before a call changes more than `permissions.mode` allows.
    Permissions = "permissions",
    /// Offer the tools for tasks, questions, plans and goals.
    WorkflowTools = "workflow-tools",
    /// Remind the model of a task list that has gone stale.
    RemindOfTasks = "remind-of-tasks",
    /// Price each change in review points.
    ReviewLoad = "review-load",
    /// Offer the `recall` tool.
    Recall = "recall",
    /// Offer the `advisor` tool, and ask for reviews, advice, plan checks and turn checks.
    Consults = "consults",
    /// Consult the advisor about repeated calls and repeated failures.
    StuckGate = "stuck-gate",
    /// Confirm and consult before a push or a pull request.
    PublishGate = "publish-gate",
    /// Send the model back when it falls silent in the middle of its work.
    RecoverStalls = "recover-stalls",
    /// Offer the tools that start and control workers.
    Workers = "workers",
    /// Offer the `shell` tool.
    Shells = "shells",
    /// Offer skills, language servers, the web and the tools of MCP servers.
    OutsideTools = "outside-tools",
    /// Refuse a plan past its cap, and run only so many calls at once.
    CapCalls = "cap-calls",
    /// Put advice, a review or a commit's draft to its role's next fallback at once when a model is unavailable.
    SideFallbacks = "side-fallbacks",
    /// Give workers those of their parent's MCP tools that the user trusts to only read.
    WorkersGetTrustedTools = "workers-get-trusted-tools",
}

impl Rule {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|rule| rule.name() == name)
    }

    /// The rules of this build, as a session records them.
    pub fn all_names() -> Vec<String> {
        Self::ALL.iter().map(|rule| rule.name().to_owned()).collect()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct RuleSet(u128);

impl RuleSet {
    pub(crate) fn of(names: &[String]) -> Self {
        Self(names.iter().filter_map(|name| Rule::named(name)).fold(0, |bits, rule| bits | 1 << rule as u32))
    }

    pub(crate) fn contains(self, rule: Rule) -> bool {
        self.0 & 1 << rule as u32 != 0
    }
}
