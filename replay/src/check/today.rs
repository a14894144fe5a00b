//! `--current-prompts`: this build's wording and today's project, in the place of what was recorded.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, Mutex};

use jar_events::conversation::{AttachmentKind, Prompt};
use jar_events::environment::Environment;
use jar_events::external::ToolsListed;
use jar_events::hooks::{Hook, HooksSet};
use jar_events::settings::Key;
use jar_events::skills::Source;
use jar_events::tools::{Status, ToolResult};
use jar_events::{Bodies, Event, NewBodies};
use jar_journal::{Objects, locked};
use jar_reducers::tools::args::{Call, HostCall};
use jar_reducers::tools::catalog;
use jar_reducers::wording::fixed;
use jar_reducers::{State, WORDING};
use jar_runtime::live::instructions;
use jar_runtime::live::today::Offered;
use jar_runtime::platform::config::{Origin, Scope};
use jar_runtime::platform::read_setup;
use jar_runtime::{Servers, Workplace};
use jar_session::changes::snapshot_at;
use jar_session::{Result, Secrets, Session};
use jar_workspace::lookup;

use super::Watched;

/// Where a project declares hooks and MCP servers.
const SETUP_FILES: [&str; 3] = [".jar/config.toml", ".claude/settings.json", ".mcp.json"];
const SHELL_OUTPUT: &str = "[the output of a shell line]";

pub struct Today {
    offered: Offered,
    warnings: Mutex<BTreeSet<String>>,
}

/// An input that a session would get otherwise today.
pub(crate) struct Drift {
    pub recorded: Event,
    pub today: Event,
    /// What `today` leads to cannot be known without running something.
    pub needs_a_run: bool,
}

impl Today {
    pub fn read(place: Workplace) -> Self {
        Self { offered: Offered::read(place, &Servers::default()), warnings: Mutex::default() }
    }

    /// What could not be compared so far.
    pub fn warnings(&self) -> Vec<String> {
        locked(&self.warnings).iter().cloned().collect()
    }

    fn root(&self) -> &Path {
        self.offered.place.root()
    }

    /// For the inputs from which the rules make the system prompt and the list of tools. A change shows there.
    pub(crate) fn refresh(&self, event: &mut Event, state: &State, bodies: &mut NewBodies) {
        match event {
            Event::Opened(opened) => opened.wording = bodies.add_text(&WORDING),
            Event::Environment(environment) => {
                self.reread(environment, bodies);
                // Another agent's recording lists none.
                if !environment.skills.is_empty() {
                    let is_worker = environment.skills.iter().all(|skill| skill.guidance.is_some());
                    self.offered.refresh(environment, is_worker, &state.setup.bounds.root, bodies);
                }
            }
            Event::Configured(configured) if state.as_worker.is_none() => {
                let config = &self.offered.place.config;
                if config.origin(&Key::new(vec!["tools".into(), "enabled".into()])) == Origin::File(Scope::Project) {
                    let settings = Arc::make_mut(&mut configured.settings);
                    settings.tools.enabled.clone_from(&config.settings.policy.tools.enabled);
                }
            }
            _ => {}
        }
    }

    /// The user's own global file is no part of the project, and stays as recorded.
    fn reread(&self, environment: &mut Environment, bodies: &mut NewBodies) {
        let known: Vec<_> = environment.instructions.iter().map(|file| file.path.clone()).collect();
        let found = instructions::of_project(self.root(), &known, &Secrets::default());
        environment.instructions.retain(|file| Path::new(&file.path).is_absolute());
        instructions::add(environment, self.root(), found, |text| bodies.add_text(text));
    }

    /// For a skill that was loaded, or a command that was called.
    pub(crate) fn drift(&self, input: &Event, state: &State, bodies: &mut Watched<'_>) -> Result<Option<Drift>> {
        match input {
            Event::ToolResult(result) if result.name == "load_skill" => self.skill(result, state, bodies),
            Event::Prompt(prompt) => self.command(prompt, state, bodies),
            _ => Ok(None),
        }
    }

    fn skill(&self, result: &ToolResult, state: &State, bodies: &mut Watched<'_>) -> Result<Option<Drift>> {
        let Some(call) = state.turn.calls.iter().find(|call| call.id == result.id) else { return Ok(None) };
        let is_whole = result.whole.is_none() && !bodies.session.history().is_redacted(&result.output.hash);
        if result.status != Status::Ok || !is_whole {
            return Ok(None);
        }
        let parsed = catalog::parse(&call.name, &bodies.session.text(call.arguments)?);
        let Ok(Call::Host(HostCall::LoadSkill(wanted))) = parsed else { return Ok(None) };
        let mut users = state.environment.skills.iter().filter(|skill| skill.source == Source::User);
        if users.any(|skill| skill.name.eq_ignore_ascii_case(wanted.name.trim())) {
            return Ok(None);
        }
        let Some(text) = self.offered.loaded_skill(&wanted.name, &state.setup.bounds.root) else { return Ok(None) };
        let output = bodies.added.add_text(&text);
        if output == result.output {
            return Ok(None);
        }
        let today = ToolResult { output, ..result.clone() }.into();
        Ok(Some(Drift { recorded: result.clone().into(), today, needs_a_run: false }))
    }

    fn command(&self, prompt: &Prompt, state: &State, bodies: &mut Watched<'_>) -> Result<Option<Drift>> {
        let Some(place) = prompt.attached.iter().position(|it| it.kind == AttachmentKind::Command) else {
            return Ok(None);
        };
        let (session, root, attached) = (bodies.session, &state.setup.bounds.root, &prompt.attached[place]);
        let is_users = attached.path != "jar" && !Path::new(&attached.path).starts_with(root);
        if is_users || session.history().is_redacted(&attached.text.hash) {
            return Ok(None);
        }
        let mut today = prompt.clone();
        let needs_a_run = match self.offered.command(&session.text(prompt.text)?, root, &session.id().to_string()) {
            Some(parts) => {
                let text = fixed::command(&attached.name, parts.join(SHELL_OUTPUT).trim());
                if fits(&session.text(attached.text)?, &text) {
                    return Ok(None);
                }
                today.attached[place].text = bodies.added.add_text(&text);
                parts.len() > 1
            }
            None => {
                today.attached.remove(place);
                true
            }
        };
        Ok(Some(Drift { recorded: prompt.clone().into(), today: today.into(), needs_a_run }))
    }

    /// The hooks and the servers' tools that would be other ones when `input`, the first prompt, arrives.
    pub(crate) fn setup_drifts(&self, input: &Event, state: &State, bodies: &mut Watched<'_>) -> Result<Vec<Drift>> {
        if !matches!(input, Event::Prompt(_)) || state.counts.prompts > 0 || state.as_worker.is_some() {
            return Ok(Vec::new());
        }
        let mut drifts = Vec::from_iter(self.hooks(state, bodies)?);
        if state.may_have_external_tools() && !state.policy.is_exclusive() {
            drifts.extend(self.tools(state, bodies));
        }
        Ok(drifts)
    }

    /// Trust does not count, as no hook runs. One that the project never declared is the user's own.
    fn hooks(&self, state: &State, bodies: &mut Watched<'_>) -> Result<Option<Drift>> {
        let (session, declared) = (bodies.session, &self.offered.place.config.hooks.of_project);
        let then = setup_text(|path| recorded_file(session, path));
        let mut hooks = Vec::new();
        for hook in state.hooks.set.iter() {
            let line = session.text(hook.command)?;
            let quoted = serde_json::Value::from(line.as_str()).to_string();
            let was_projects = then.contains(&quoted) || then.contains(&format!("'{line}'"));
            if !was_projects || declared.iter().any(|own| own.id == hook.id) {
                hooks.push(hook.clone());
            }
        }
        for own in declared {
            let is_changed = |name: &&str| {
                recorded_file(session, name).is_some_and(|then| read_setup(self.root().join(name)).ok() != Some(then))
            };
            let line = match own.scripts.iter().flatten().map(|script| script.name.as_str()).find(is_changed) {
                Some(script) => format!("{} # {script} has changed", own.line()),
                None if hooks.iter().any(|hook| hook.id == own.id) => continue,
                None => own.line(),
            };
            hooks.retain(|hook| hook.id != own.id);
            let (matcher, condition, command) =
                (own.matcher.clone(), own.condition.clone(), bodies.added.add_text(&line));
            hooks.push(Hook { id: own.id, event: own.event, matcher, condition, command });
        }
        if hooks == *state.hooks.set {
            return Ok(None);
        }
        let recorded = HooksSet { hooks: state.hooks.set.to_vec() }.into();
        Ok(Some(Drift { recorded, today: HooksSet { hooks }.into(), needs_a_run: true }))
    }

    fn tools(&self, state: &State, bodies: &mut Watched<'_>) -> Vec<Drift> {
        let now = setup_text(|path| read_setup(self.root().join(path)).ok());
        let then = setup_text(|path| recorded_file(bodies.session, path));
        let declares = |text: &str, name: &str| {
            [format!("\"{name}\""), format!("servers.{name}")].iter().any(|spelling| text.contains(spelling))
        };
        let mut names: BTreeSet<_> = state.external.by_server.keys().map(String::as_str).collect();
        names.extend(self.offered.server_names().filter(|name| declares(&now, name)));
        let mut drifts = Vec::new();
        for name in names {
            let nothing = ToolsListed { server: name.into(), ..ToolsListed::default() };
            let (tools, instructions) = (state.external.tools_of(name).to_vec(), state.external.instructions.get(name));
            let recorded = ToolsListed { tools, instructions: instructions.copied(), ..nothing.clone() };
            let today = match self.offered.listing(name, &mut bodies.added) {
                Some(Ok(listed)) => listed,
                Some(Err(why)) => {
                    locked(&self.warnings).insert(format!("the MCP server `{name}` offers nothing: {why}"));
                    nothing
                }
                None if declares(&then, name) && !declares(&now, name) => nothing,
                None => {
                    let why = "it is not set up or not trusted here";
                    locked(&self.warnings)
                        .insert(format!("the tools of the MCP server `{name}` were not compared: {why}"));
                    continue;
                }
            };
            if today != recorded {
                drifts.push(Drift { recorded: recorded.into(), today: today.into(), needs_a_run: false });
            }
        }
        drifts
    }
}

/// From the session's first snapshot.
fn recorded_file(session: &Session, path: &str) -> Option<Vec<u8>> {
    let tree = snapshot_at(session, 1).ok()??.tree.0;
    let file = lookup(session.history(), tree, &path.parse().ok()?).ok()??;
    Some(session.history().object(&file.hash).ok()?.to_vec())
}

fn setup_text(read: impl Fn(&str) -> Option<Vec<u8>>) -> String {
    String::from_utf8_lossy(&SETUP_FILES.into_iter().filter_map(read).flatten().collect::<Vec<_>>()).into_owned()
}

/// Whether `recorded` is `today` with any text in the place of each shell line.
fn fits(recorded: &str, today: &str) -> bool {
    let parts: Vec<_> = today.split(SHELL_OUTPUT).map(str::trim).collect();
    let [first, between @ .., last] = &parts[..] else { return recorded == today };
    let middle = recorded.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    middle.and_then(|middle| between.iter().try_fold(middle, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}
