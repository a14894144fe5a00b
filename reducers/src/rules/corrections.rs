//! Each change to a rule has a name. The code holds today's rules only, and notes the name on each step where the change
//! makes a difference, so that a check can tell it from a regression.

use strum::{EnumMessage, EnumString, IntoStaticStr, VariantArray};

/// Sessions record a variant's name in kebab case, and people are shown its comment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumMessage, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Correction {
    /// Tell the model when its directory, date, branch or instructions change.
    AnnounceEnvironment,
    /// Tell the model which files changed outside its calls.
    AnnounceFiles,
    /// Send a request again after a failure that may pass.
    Retry,
    /// Resolve roles and slots to routes, and move between their candidates.
    Routing,
    /// Take a snapshot before each call that may write.
    Snapshots,
    /// Fold old tool traffic as a request nears the window, and compact when that is not enough.
    FoldContext,
    /// Guess the next prompt after each turn that a person attends.
    Suggest,
    /// Ask before a call changes more than `permissions.mode` allows.
    Permissions,
    /// Offer the tools for tasks, questions, plans and goals.
    WorkflowTools,
    /// Have a goal wait for its background tasks, and leave its shells running between its tasks.
    GoalsAwaitShells,
    /// Go on with a goal once its question is answered or its planning is over.
    GoalsResume,
    /// Hold a goal back for scoping, and while the user drives.
    GoalsRespectPairing,
    /// Void no audit for the reports and caches that its commands write.
    AuditsSpareReports,
    /// Say when an instruction ends, and give none that another forbids.
    InstructionsAgree,
    /// Ask for a short plan while scoping, and for none after a question.
    ScopingTakesQuestions,
    /// Read a plan's sections also where their text follows a label.
    LabelledPlans,
    /// Have a plan read afresh when no judge is set.
    PlanCheckWithoutJudge,
    /// Remind the model of a task list that has gone stale.
    RemindOfTasks,
    /// Price each change in review points.
    ReviewLoad,
    /// Offer the `recall` tool.
    Recall,
    /// Offer the `advisor` tool, and ask for reviews, advice, plan checks and turn checks.
    Consults,
    /// Consult the advisor about repeated calls and repeated failures.
    StuckGate,
    /// Confirm and consult before a push or a pull request.
    PublishGate,
    /// Send the model back when it falls silent in the middle of its work.
    RecoverStalls,
    /// Offer the tools that start and control workers.
    Workers,
    /// Offer the `shell` tool.
    Shells,
    /// Offer skills, language servers, the web and the tools of MCP servers.
    OutsideTools,
    /// Refuse a plan past its cap, and run only so many calls at once.
    CapCalls,
    /// Put advice, a review or a commit's draft to its role's next fallback at once when a model is unavailable.
    SideFallbacks,
    /// Give workers those of their parent's MCP tools that the user trusts to only read.
    WorkersGetTrustedTools,
    /// Hold back the tools of large MCP servers, and find them by words.
    ServerToolsOnDemand,
    /// Run no call of a response that ends in a refusal.
    RefusedCallsDoNotRun,
    /// Ask before a call changes what makes git run a program.
    GitProgramsAsk,
    /// Allow everyday inspection in a read-only phase that the sandbox backs.
    SandboxedInspection,
    /// Give a debugger a copy of the files to run the program in.
    DebuggerRunsInCopy,
    /// Look a worker's preset up among the user's own too.
    OwnPresets,
    /// Ask before a call destroys what no restore could bring back.
    UnrecoverableAsks,
    /// Say in jar's own words what is wrong with a call's arguments.
    PlainArgumentErrors,
    /// Introduce the user's words in one way wherever jar passes them on.
    RelayedWords,
    /// Run a call whose arguments miss the schema and have one obvious meaning.
    LooseArguments,
    /// Refuse a call that may write and has a field that its tool lacks.
    StrayArguments,
    /// Tell the model what the user saw of an answer that was interrupted.
    InterruptedAnswer,
    /// Take a timeout with a unit, and a line of text in place of a task or a question.
    PlainValues,
    /// Ask before a command takes from git what jar cannot check for closed files.
    UncheckedGitAsks,
}

impl Correction {
    pub const ALL: &[Self] = Self::VARIANTS;

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// What it changed.
    pub fn summary(self) -> &'static str {
        self.get_documentation().unwrap_or_default()
    }

    pub fn named(name: &str) -> Option<Self> {
        name.parse().ok()
    }

    /// Those of this build, as a session records them.
    pub fn all_names() -> Vec<String> {
        Self::ALL.iter().map(|correction| correction.name().to_owned()).collect()
    }
}
