//! The tools that a model can call. Each is declared in a file of its name, and has a line in the list below.

mod call;
pub mod catalog;
mod declaration;
pub mod edits;
pub mod loose;
pub mod malformed;
pub mod read_only;
pub mod reading;
mod schema;
#[cfg(test)]
mod tests;

pub use declaration::Look;
pub(crate) use declaration::{Share, Tool};
use declaration::{tools, verb, within};
use jar_events::conversation::Listing;
use read_only::ToolVerdict;
use schemars::JsonSchema;
use serde::Deserialize;

// In the order that requests list them. The runtime performs a `HostCall`, and the rules a `WorkflowCall`.
// `by run` means `run` in the file of the same name in runtime/src/tools or in rules/tools, which needs no other wiring.
// `served by run` is handed the session's services too. `in` names a function among a feature's rules.
tools! {
    read => HostCall::Read(ReadArgs) by run,
    write => HostCall::Write(WriteArgs) by run,
    edit => HostCall::Edit(EditArgs) by run,
    bash => HostCall::Bash(BashArgs),
    grep => HostCall::Grep(GrepArgs) by run,
    find => HostCall::Find(FindArgs) by run,
    ls => HostCall::Ls(LsArgs) by run,
    recall => HostCall::Recall(RecallArgs) served by run,
    pub shell => WorkflowCall::Shell(ShellArgs) in shells::tool::control,
    load_skill => HostCall::LoadSkill(LoadSkillArgs) served by run,
    lsp => HostCall::Lsp(LspArgs) served by run,
    web_fetch => HostCall::WebFetch(WebFetchArgs) served by run,
    web_search => HostCall::WebSearch(WebSearchArgs) served by run,
    pub todo => WorkflowCall::Todo(TodoArgs) in tasks::tool,
    pub(crate) ask => WorkflowCall::Ask(AskArgs) in cards::questions::ask,
    pub plan_submit => WorkflowCall::PlanSubmit(PlanSubmitArgs) in plan::submit,
    pub(crate) goal => WorkflowCall::Goal(GoalArgs) in goal::tool,
    pub(crate) checkpoint => WorkflowCall::Checkpoint(CheckpointArgs) in pairing::checkpoint::tool,
    pub(crate) advisor => WorkflowCall::Advisor(AdvisorArgs) in consult::advice::tool,
    pub(crate) delegate => WorkflowCall::Delegate(DelegateArgs) in workers::delegate::tool,
    pub worker => WorkflowCall::Worker(WorkerArgs) in workers::control::tool,
    pub(crate) discuss => WorkflowCall::Discuss(DiscussArgs) in workers::discuss::tool,
    pub(crate) vote => WorkflowCall::Vote(VoteArgs) in workers::vote::tool,
    pub(crate) report => WorkflowCall::Report(ReportArgs) in workers::as_worker::reporting::report_tool,
    pub(crate) load_tools => WorkflowCall::LoadTools(LoadToolsArgs) by run,
}
