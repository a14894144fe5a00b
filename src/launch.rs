//! From the command line to what a live session starts with: its directory, settings and history.

use std::path::Path;

use jar_events::goal::GoalAction;
use jar_events::plan::PlanAction;
use jar_journal::Place;
use jar_reducers::Utterance;
use jar_reducers::plain::one_line;
use jar_reducers::tools::catalog::{self, NAMES};
use jar_runtime::Host;
use jar_runtime::live::vacating::Site;
use jar_runtime::live::worktree::{self, Worktree};
use jar_runtime::live::{Choices, Start, ahead};
use jar_runtime::platform::config::{self, Loaded};
use jar_session::Located;
use jar_workspace::Project;

use crate::{Context, Failure, Outcome};

const TITLE_COLUMNS: usize = 70;

/// The options of every command that goes live.
#[derive(Debug, clap::Args)]
pub(crate) struct SessionArgs {
    /// Offer only these tools for the rest of the session, or `all`
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    tools: Option<Vec<String>>,
    /// Add this to the system prompt for the rest of the session
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    system: Option<String>,
    /// Plan first: nothing changes until you approve a plan
    #[arg(long)]
    plan: bool,
    /// Take the prompt as a goal, and go on until an audit finds it met; with no prompt, resume the goal
    #[arg(long, conflicts_with = "plan")]
    goal: bool,
}

impl SessionArgs {
    /// What `--plan`, `--goal` or a slash command makes of the prompt, where that is more than sending it.
    pub(crate) fn command(&self, prompt: Option<&str>) -> Option<Utterance> {
        self.mode(prompt).or_else(|| Utterance::of_line(prompt?))
    }

    /// What `--plan` or `--goal` makes of a text that is never a command itself.
    pub(crate) fn mode(&self, prompt: Option<&str>) -> Option<Utterance> {
        match (self.plan, self.goal) {
            (true, _) => Some(prompt.map_or(Utterance::Plan(PlanAction::Enter), Utterance::planning)),
            (_, true) => Some(prompt.map_or(Utterance::Goal(GoalAction::Resume), Utterance::pursuing)),
            _ => None,
        }
    }

    pub(crate) fn choices(&self, context: &Context) -> Outcome<Choices> {
        let tools = chosen_tools(self.tools.clone())?;
        Ok(Choices { model: context.model.clone(), tools, system: self.system.clone(), ..Choices::default() })
    }
}

/// The option of the commands that begin a session.
#[derive(Debug, clap::Args)]
pub(crate) struct WorktreeArgs {
    /// Work in a git worktree beside the project, on the branch jar/NAME
    #[arg(long, value_name = "NAME")]
    worktree: Option<Option<String>>,
}

impl WorktreeArgs {
    pub(crate) fn is_wanted(&self) -> bool {
        self.worktree.is_some()
    }

    /// In `--worktree "fix the test"`, what stands in the name's place is the prompt.
    pub(crate) fn take_prompt(&mut self) -> Option<String> {
        self.worktree
            .as_mut()?
            .take_if(|name| name == "-" || name.starts_with('/') || name.contains(char::is_whitespace))
    }

    /// `host`, moved to the worktree if one is wanted.
    pub(crate) fn enter(&self, context: &Context, host: Host) -> Outcome<Host> {
        let Some(name) = &self.worktree else { return Ok(host) };
        let Worktree { root, cwd, is_new } = worktree::enter(&host.git(), &host.cwd, name.as_deref())?;
        if is_new {
            config::trust::pass_on(&host.home, host.root(), &root)?;
        }
        let age = if is_new { "new" } else { "existing" };
        context.output.note(format!("working in the {age} worktree {}", root.display()));
        let project = Project::discover(&cwd)?;
        let settings = config::load_for_session(&context.home, &project.root, &context.overrides)?;
        let given = warnings(&host.config);
        for warning in warnings(&settings).iter().filter(|warning| !given.contains(warning)) {
            context.output.warn(warning);
        }
        let mut moved = Host::new(host.place.home, project, cwd, settings);
        moved.place.historian = host.place.historian;
        moved.place.locks = host.place.locks;
        Ok(moved)
    }
}

/// Of files that do not parse, and of what waits for trust.
pub(crate) fn warnings(settings: &Loaded) -> Vec<String> {
    settings.warnings.iter().cloned().chain(settings.trust_warnings()).chain(settings.set_up_warnings()).collect()
}

/// A new session, or the one that `reference` names. An earlier point makes a branch.
pub(crate) fn prepare(context: &Context, reference: Option<&str>) -> Outcome<(Host, Start)> {
    ahead::build_tables();
    let (host, start) = match reference {
        None => (session_host(context, &context.cwd)?, Start::New),
        Some(reference) => {
            let located = locate_to_change(context, reference)?;
            let host = host_of(context, &located)?;
            let Located { session, seq, at_head, .. } = located;
            (host, if at_head { Start::Resume(session.id()) } else { Start::Branch { from: session, seq } })
        }
    };
    ahead::sync_packs(&host.store);
    Ok((host, start))
}

/// A stored session. A number can come to mean another one, so its title is shown.
pub(crate) fn locate_to_change(context: &Context, reference: &str) -> Outcome<Located> {
    let located = context.library()?.resolve(reference)?;
    if located.is_bundle {
        return Err(unchangeable_bundle(reference));
    }
    if located.by_number {
        let title = located.session.history().title()?.unwrap_or_default();
        let title = if title.is_empty() { "(no prompt)".into() } else { one_line(&title, TITLE_COLUMNS) };
        context.output.note(format!("session {}: {title}", located.session.id()));
    }
    Ok(located)
}

pub(crate) fn unchangeable_bundle(reference: &str) -> Failure {
    Failure::usage(format!("{reference} is a bundle, which cannot be changed"))
        .hint("take it into the store first with `jar import`")
}

/// A session works in its own directory. When that is gone, it moves to the current one for good.
pub(crate) fn host_of(context: &Context, located: &Located) -> Outcome<Host> {
    let (here, id) = (context.library()?, located.session.id());
    let own =
        here.store.marks(id)?.moved_to.map_or_else(|| located.session.history().header().cwd.clone(), |to| to.cwd);
    if let Some(site) = Site::removed_around(&own) {
        let settings = config::load_for_session(&context.home, &site.main, &context.overrides)?;
        let main = Host::new(context.home.clone(), Project::discover(&site.main)?, site.main.clone(), settings);
        worktree::bring_back(&main.git(), &site)?;
        config::trust::pass_on(&main.home, main.root(), &site.root)?;
    }
    if own.is_dir() {
        if own != here.cwd {
            context.output.note(format!("working in {}", own.display()));
        }
        return session_host(context, &own);
    }
    context.output.note(format!("{} is gone, so the session works in {}", own.display(), here.cwd.display()));
    if located.at_head {
        let place = Place { project: here.project.key(), cwd: here.cwd.clone() };
        here.store.update_marks(id, |marks| marks.moved_to = Some(place))?;
    }
    session_host(context, &here.cwd)
}

pub(crate) fn host(context: &Context, cwd: &Path) -> Outcome<Host> {
    let project = Project::discover(cwd)?;
    let settings = context.settings_of(&project.root)?;
    Ok(host_with(context, project, cwd, settings))
}

/// Unlike [`host`], it makes do with what can be read of a faulty settings file.
pub(crate) fn session_host(context: &Context, cwd: &Path) -> Outcome<Host> {
    let project = Project::discover(cwd)?;
    let settings = config::load_for_session(&context.home, &project.root, &context.overrides)?;
    settings.warnings.iter().chain(&settings.trust_warnings()).for_each(|warning| context.output.warn(warning));
    Ok(host_with(context, project, cwd, settings))
}

fn host_with(context: &Context, project: Project, cwd: &Path, settings: Loaded) -> Host {
    settings.set_up_warnings().iter().for_each(|warning| context.output.warn(warning));
    let mut host = Host::new(context.home.clone(), project, cwd.to_owned(), settings);
    host.place.historian = Some(jar_replay::history::recall);
    host.place.locks = context.locks.clone();
    host
}

/// Checks the names given to `--tools`. `all` stands for the empty list.
fn chosen_tools(names: Option<Vec<String>>) -> Outcome<Option<Vec<String>>> {
    let Some(names) = names else { return Ok(None) };
    let names: Vec<_> = names.iter().map(|name| name.trim().to_owned()).collect();
    if names == ["all"] {
        return Ok(Some(Vec::new()));
    }
    match names.iter().find(|name| !catalog::names_a_tool(name)) {
        Some(name) => Err(Failure::usage(format!("there is no tool named `{name}`"))
            .hint(format!("choose from {}, or give `all`", NAMES.join(", ")))),
        None => Ok(Some(names)),
    }
}
