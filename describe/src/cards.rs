//! A card as plain text, for a frontend without a screen. It is not yet printable.

use jar_events::cards::{Card, Choice, Permission, Question};
use jar_events::pairing::Checkpoint;
use jar_events::permissions::{Caution, Grant, Need, Stake};
use jar_events::plan::Plan;
use jar_events::{Bodies, MissingBody};
use jar_reducers::State;
use jar_reducers::state::cards::OpenCard;
use jar_reducers::tools::args::{Call, HostCall};
use jar_reducers::tools::catalog;

pub fn card(open: &OpenCard, state: &State, bodies: &dyn Bodies) -> Result<String, MissingBody> {
    let mut lines = match (&open.card, open.question()) {
        (Card::Plan {}, _) => vec![plan(&state.plan, bodies)?],
        (Card::Questions(all), Some(next)) => question(next, open.replies.len() + 1, all.len(), bodies)?,
        (Card::Questions(_), None) => Vec::new(),
        (Card::Checkpoint(shown), _) => checkpoint(shown, bodies)?,
        (Card::Permission(asked), _) => permission(asked, bodies)?,
    };
    lines.push(String::new());
    lines.extend(open.choices().map(|choice| format!("  {:16} {}", choice.name(), self::choice(choice))));
    Ok(lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n"))
}

/// What it does, for a menu.
pub fn choice(choice: Choice) -> &'static str {
    match choice {
        Choice::Approve => "Approve and start",
        Choice::ApproveCompact => "Approve, compact the context, and start",
        Choice::Refine => "Say what to change",
        Choice::Explore => "Keep exploring",
        Choice::Stop => "Stop here",
        Choice::Allow => "Allow this once",
        Choice::Always => "Allow the like for this session",
        Choice::Save => "Allow the like in this project",
        Choice::Deny => "Deny",
        Choice::Continue => "Keep going",
        Choice::Explain => "Walk me through a file",
        Choice::Redirect => "Change direction",
        Choice::Reply => "Answer in your own words",
        Choice::Chat => "Chat about this",
        Choice::Dismiss => "Dismiss without answering",
    }
}

/// With what the judge said of it.
pub fn plan(plan: &Plan, bodies: &dyn Bodies) -> Result<String, MissingBody> {
    let parts = plan.text.iter().chain(&plan.checks).map(|text| bodies.text(*text));
    Ok(parts.collect::<Result<Vec<_>, _>>()?.join("\n\n"))
}

pub fn grant(grant: &Grant) -> String {
    let place = |unconfined: &bool| if *unconfined { " outside the sandbox" } else { "" };
    match grant {
        Grant::Files => "changes to the project's files".into(),
        Grant::Directory(path) => format!("changes below {path}"),
        Grant::Program { name, unconfined } => format!("{name}{}", place(unconfined)),
        Grant::Line { unconfined, .. } => format!("this exact command{}", place(unconfined)),
    }
}

fn question(question: &Question, number: usize, of: usize, bodies: &dyn Bodies) -> Result<Vec<String>, MissingBody> {
    let position = if of > 1 { format!("Question {number}/{of}: ") } else { String::new() };
    let several = if question.multi_select { " (choose any, as in 1,3)" } else { "" };
    let mut lines = vec![format!("{position}{}{several}", bodies.text(question.text)?)];
    for (index, option) in question.options.iter().enumerate() {
        let mark = if question.recommended == Some(index) { " (recommended)" } else { "" };
        let description = option.description.map(|text| bodies.text(text)).transpose()?.map(|text| format!(": {text}"));
        lines.push(format!("  {}. {}{mark}{}", index + 1, bodies.text(option.label)?, description.unwrap_or_default()));
    }
    Ok(lines)
}

/// A command is shown whole: what the user allows must be what they read.
pub fn permission(asked: &Permission, bodies: &dyn Bodies) -> Result<Vec<String>, MissingBody> {
    let arguments = bodies.text(asked.arguments)?;
    let subject = match catalog::parse(&asked.tool, &arguments) {
        Ok(Call::Host(HostCall::Bash(bash))) => bash.command,
        Ok(Call::Host(call)) => call.written_path().map_or(arguments, str::to_owned),
        _ => arguments,
    };
    let mut lines = vec![format!("The model asks to run {}:", asked.tool), subject, reason(&asked.need)];
    if !asked.grants.is_empty() {
        let grants: Vec<_> = asked.grants.iter().map(grant).collect();
        lines.push(format!("`always` allows {}.", grants.join(", ")));
    }
    Ok(lines)
}

fn checkpoint(shown: &Checkpoint, bodies: &dyn Bodies) -> Result<Vec<String>, MissingBody> {
    let mut lines = Vec::from_iter(shown.summary.map(|text| bodies.text(text)).transpose()?);
    lines.push(format!("changed ({}), {} review points", shown.changed.len(), shown.points));
    lines.extend(shown.changed.iter().map(|file| format!("  {}", super::change(file))));
    if !shown.only_claimed.is_empty() {
        lines.push(format!("claimed, but unchanged ({})", shown.only_claimed.len()));
    }
    for path in &shown.only_claimed {
        lines.push(format!("  {}", bodies.text(*path)?));
    }
    lines.extend(shown.next.map(|text| bodies.text(text)).transpose()?.map(|next| format!("next: {next}")));
    Ok(lines)
}

fn reason(need: &Need) -> String {
    match need {
        Need::Change => "It may change files.".into(),
        Need::Outside => "It may write outside the project, where no restore reaches.".into(),
        Need::NoSandbox => "There is no sandbox on this machine, so it can write anywhere.".into(),
        Need::External => "An MCP server runs it, outside the sandbox.".into(),
        Need::Install => {
            "It downloads the language server for this file, with npm, go or dotnet, into jar's own directory.".into()
        }
        Need::Hook => "A hook wants you to decide.".into(),
        Need::Publish { unreviewed_files } => format!(
            "It publishes. {} changed since the last review. If you allow it, a reviewer is consulted first.",
            crate::count(*unreviewed_files, "file")
        ),
        Need::AtStake { stakes, beside } => {
            let lines = stakes.iter().map(stake).chain(beside.as_deref().map(reason));
            lines.collect::<Vec<_>>().join("\n")
        }
        Need::Ruled { caution: why, beside: None } => caution(why),
        Need::Ruled { caution: why, beside: Some(need) } => format!("{}\n{}", caution(why), reason(need)),
    }
}

fn caution(caution: &Caution) -> String {
    match caution {
        Caution::Asks(rule) => format!("The rule {rule} says to ask."),
        Caution::MayMatch(rule) => format!("jar cannot tell all that it does, and the rule {rule} may apply."),
        Caution::HoldsRules(file) => format!("It may change {file}, and with it your rules."),
        Caution::Unenforced(rule) => format!("No sandbox here can hold it to the rule {rule}."),
        Caution::ThroughGit(rule) => {
            format!("git has a file that the rule {rule} closes, and jar cannot check what this takes from git.")
        }
        Caution::Unread(file) => {
            format!("{file} may hold a deny rule that jar cannot read. Each change asks until it is mended.")
        }
    }
}

fn stake(stake: &Stake) -> String {
    match stake {
        Stake::GitProgram(what) => format!("It changes what git runs, later and outside the sandbox: {what}."),
        Stake::GitData(path) => {
            format!("It removes or overwrites history in {path}, which no restore brings back.")
        }
        Stake::History(command) => format!("`{command}` discards what no restore brings back."),
        Stake::Unrecorded { path, reason } => {
            format!("{path} would be lost for good. No snapshot holds it: {reason}.")
        }
        Stake::More(count) => format!("The same goes for {count} more."),
    }
}
