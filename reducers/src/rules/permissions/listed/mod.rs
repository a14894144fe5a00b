//! The user's lists: `permissions.allow`, `ask` and `deny`.
//!
//! Only a call's words are judged here. The driver holds to the same rules where links, walks and redirects lead.

mod glob;
mod line;
mod parameter;
mod rule;
#[cfg(test)]
mod tests;

use jar_events::permissions::Caution;
use jar_events::settings::{PermissionsPolicy, Policy};

pub use self::glob::PathGlob;
use self::glob::text_matches;
use self::line::Line;
pub use self::rule::{Anchors, List, Rule, Unusable, Use};
use self::rule::{Target, names_tool, words_match};
use crate::State;
use crate::tools::args::{BashArgs, Call, HostCall, WorkflowCall};
use crate::tools::read_only::{self, git_contents, is_among, layers};

/// Claude Code's name for a worker without a special job.
const PLAIN_AGENT: &str = "general-purpose";

/// A model that changed one of these could lift the rules of the next session.
const RULE_FILES: [&str; 3] = [".claude/settings.json", ".claude/settings.local.json", ".jar/config.toml"];

/// None of them shows what a file holds.
const BLIND_PROGRAMS: &str = "ls pwd echo which whoami basename dirname realpath true false uname";

pub(crate) enum Objection {
    /// With the rule.
    Denied(String),
    Caution(Caution),
}

/// Those that cannot be used were named when the settings were read.
pub fn rules(policy: &PermissionsPolicy, list: List) -> Vec<Rule> {
    let texts = match list {
        List::Allow => &policy.allow,
        List::Ask => &policy.ask,
        List::Deny => &policy.deny,
    };
    texts.iter().filter_map(|text| Rule::parse(text, list).ok()).collect()
}

/// Those of the settings, and those of the command that the model is carrying out.
fn allow_rules(state: &State) -> Vec<Rule> {
    let of_command = state.turn.terms.allow.iter().filter_map(|text| Rule::parse(text, List::Allow).ok());
    rules(&state.policy.permissions, List::Allow).into_iter().chain(of_command).collect()
}

pub(super) fn anchors(state: &State) -> Anchors {
    let bounds = &state.setup.bounds;
    Anchors { root: bounds.root.clone(), cwd: state.environment.cwd.clone(), home: bounds.home.clone() }
}

/// The path that a call names, and what it does there.
pub fn named_path(call: &HostCall) -> Option<(Use, &str)> {
    Some((if call.edits() { Use::Edit } else { Use::Read }, call.path()?))
}

/// The host of an address as it is written.
pub fn named_host(address: &str) -> &str {
    let rest = address.trim().split_once("://").map_or(address.trim(), |(_, rest)| rest);
    let authority = rest.split(['/', '\\', '?', '#']).next().unwrap_or_default();
    let host = authority.rsplit('@').next().unwrap_or_default();
    host.rsplit_once(':').filter(|(_, port)| !port.contains(']')).map_or(host, |(host, _)| host)
}

pub(crate) fn objection(state: &State, tool: &str, call: &Call) -> Option<Objection> {
    let permissions = &state.policy.permissions;
    let is_change = |call: &HostCall| {
        let only_reads = |line| read_only::accepts(line, &state.policy.read_only.commands);
        call.may_write() && !super::is_trusted(state, call) && !call.command().is_some_and(only_reads)
    };
    let objection = by_rule(permissions, &anchors(state), tool, call);
    match (permissions.unread.first(), call) {
        (Some(file), Call::Host(call)) if objection.is_none() && is_change(call) => {
            Some(Objection::Caution(Caution::Unread(file.clone())))
        }
        (None, Call::Host(call)) if objection.is_none() && is_change(call) => {
            let has_restrictions = !permissions.deny.is_empty() || !permissions.ask.is_empty();
            let words = call.written_path().or(call.command()).unwrap_or_default().to_lowercase();
            let file = RULE_FILES.into_iter().find(|file| has_restrictions && words.contains(file))?;
            Some(Objection::Caution(Caution::HoldsRules(file.into())))
        }
        _ => objection,
    }
}

/// A command that may reach a denied path, where no sandbox would stop it.
pub(crate) fn unenforced(state: &State, call: &Call) -> Option<Objection> {
    let Call::Host(HostCall::Bash(bash)) = call else { return None };
    if !state.setup.bounds.leaves_paths_open {
        return None;
    }
    let only_reads = read_only::accepts(&bash.command, &state.policy.read_only.commands);
    let are_blind = |programs: Vec<String>| programs.iter().all(|program| is_among(program, BLIND_PROGRAMS));
    let is_harmless = only_reads && read_only::programs(&bash.command).is_some_and(are_blind);
    let is_at_risk = |rule: &Rule| match rule.target {
        Target::Path(Use::Read, _) => !is_harmless,
        Target::Path(Use::Edit, _) => !only_reads,
        _ => false,
    };
    let rule = rules(&state.policy.permissions, List::Deny).into_iter().find(is_at_risk)?;
    Some(Objection::Caution(Caution::Unenforced(rule.text)))
}

/// A command that may take a closed file from git in a way that the filter on its output would miss.
pub(crate) fn through_git(state: &State, call: &Call) -> Option<Caution> {
    let Call::Host(HostCall::Bash(bash)) = call else { return None };
    let rule = state.environment.closed_in_git.as_ref()?;
    if git_contents::go_unseen(&bash.command) { Some(Caution::ThroughGit(rule.clone())) } else { None }
}

/// The deny rule that a command line matches, for one that passes no gate.
pub fn rule_against(permissions: &PermissionsPolicy, anchors: &Anchors, line: &str) -> Option<String> {
    let bash = BashArgs { command: line.to_owned(), timeout: None, unsandboxed: false, background: None };
    match by_rule(permissions, anchors, "bash", &Call::Host(HostCall::Bash(bash)))? {
        Objection::Denied(rule) => Some(rule),
        Objection::Caution(_) => None,
    }
}

fn by_rule(permissions: &PermissionsPolicy, anchors: &Anchors, tool: &str, call: &Call) -> Option<Objection> {
    let (deny, ask) = (rules(permissions, List::Deny), rules(permissions, List::Ask));
    if deny.is_empty() && ask.is_empty() {
        return None;
    }
    let line = match call {
        Call::Host(HostCall::Bash(bash)) => Line::of(&bash.command, anchors),
        _ => Line::default(),
    };
    let by_parameter = |rule: &Rule| match &rule.target {
        Target::Parameter(tools, parameter) if names_tool(tools, tool) => parameter.matches(call),
        _ => Some(false),
    };
    let applies = |rule: &&Rule| {
        rule.covers_tool(tool) || by_parameter(rule) == Some(true) || restricts(rule, call, &line, anchors)
    };
    if let Some(rule) = deny.iter().find(applies) {
        return Some(Objection::Denied(rule.text.clone()));
    }
    let may_apply = |rule: &&Rule| match &rule.target {
        Target::Command(pattern) => line.may_match(pattern),
        _ => by_parameter(rule).is_none(),
    };
    let doubt = || deny.iter().chain(&ask).find(may_apply).map(|rule| Caution::MayMatch(rule.text.clone()));
    ask.iter().find(applies).map(|rule| Caution::Asks(rule.text.clone())).or_else(doubt).map(Objection::Caution)
}

fn restricts(rule: &Rule, call: &Call, line: &Line, anchors: &Anchors) -> bool {
    let covers = |how: Use, path: &str| rule.globs(how, anchors).iter().any(|glob| glob.matches(path));
    match (&rule.target, call) {
        (Target::Command(pattern), _) => line.matches(pattern),
        (Target::Unsandboxed(pattern), Call::Host(HostCall::Bash(bash))) => bash.unsandboxed && line.matches(pattern),
        (Target::Path(..), Call::Host(call)) => match named_path(call) {
            Some((how, path)) => covers(how, &anchors.absolute(path)),
            None => line.paths.iter().any(|(how, path)| covers(*how, path)),
        },
        (_, Call::Host(HostCall::WebFetch(fetch))) => rule.covers_host(named_host(&fetch.url)),
        (_, Call::Host(HostCall::LoadSkill(skill))) => rule.covers_skill(&skill.name),
        (Target::Agent(pattern), Call::Workflow(WorkflowCall::Delegate(delegate))) => delegate.tasks().any(|task| {
            let name = task.preset.as_ref().map_or("task".to_owned(), |preset| preset.trim().to_lowercase());
            text_matches(pattern, &name) || (name == "task" && pattern == PLAIN_AGENT)
        }),
        (_, Call::Workflow(WorkflowCall::Delegate(delegate))) => {
            let preloads = |name: &String| rule.covers_tool("load_skill") || rule.covers_skill(name);
            delegate.tasks().flat_map(|task| &task.skills).any(preloads)
        }
        _ => false,
    }
}

/// Whether an allow rule stands for the user's word.
pub(super) fn allows(state: &State, tool: &str, call: &HostCall) -> bool {
    let allow = allow_rules(state);
    match call {
        _ if allow.is_empty() => false,
        HostCall::Bash(bash) => allows_line(&allow, &state.policy, bash, state.setup.bounds.sandbox),
        HostCall::External { .. } => allow.iter().any(|rule| rule.covers_tool(tool)),
        _ => call.written_path().is_some_and(|path| {
            // A rule that names no path does not reach outside the workspace.
            let is_inside = super::outside_directory(state, path).is_none();
            allowed_place(state, path).is_some() || (is_inside && allow.iter().any(|rule| rule.covers_tool(tool)))
        }),
    }
}

/// The directory, or the one file, for which a rule allows editing `path`.
pub(super) fn allowed_place(state: &State, path: &str) -> Option<String> {
    let anchors = anchors(state);
    let (allow, path) = (allow_rules(state), anchors.absolute(path));
    let mut globs = allow.iter().flat_map(|rule| rule.globs(Use::Edit, &anchors));
    globs.find(|glob| glob.matches(&path)).map(|glob| glob.base)
}

fn allows_line(allow: &[Rule], policy: &Policy, bash: &BashArgs, has_sandbox: bool) -> bool {
    let leaves_sandbox = bash.unsandboxed && has_sandbox;
    let patterns = allow.iter().filter_map(|rule| match &rule.target {
        Target::Unsandboxed(pattern) => Some(pattern.as_str()),
        _ if leaves_sandbox => None,
        Target::Command(pattern) => Some(pattern.as_str()),
        _ if rule.covers_tool("bash") => Some("*"),
        _ => None,
    });
    let patterns: Vec<_> = patterns.collect();
    let is_spelt_out = |pattern: &&str| !pattern.contains('*') && *pattern == bash.command.trim();
    if patterns.contains(&"*") || patterns.iter().any(is_spelt_out) {
        return layers::parses(&bash.command);
    }
    let accepts = |words: &[String], written: &str| {
        let is_listed = patterns.iter().any(|pattern| words_match(pattern, &words.join(" ")) || *pattern == written);
        let is_harmless = || {
            words.first().is_some_and(|program| program == "cd")
                || read_only::accepts(written, &policy.read_only.commands)
        };
        is_listed || (!leaves_sandbox && is_harmless())
    };
    !patterns.is_empty() && layers::runs_only(&bash.command, &accepts)
}
