//! The user's own slash commands. A prompt is recorded as typed, with what its command stands for attached.
//!
//! A new source of commands adds to [`offered`], and gives its [`Call`] in [`Call::in_prompt`].

use std::time::{Duration, Instant};

use jar_events::conversation::{Attachment, AttachmentKind, CommandTerms};
use jar_events::message::Image;
use jar_events::skills::Source;
use jar_events::tools::Status;
use jar_reducers::Utterance;
use jar_reducers::limits::MAX_TEMPLATE_SHELL_SECONDS;
use jar_reducers::paths::may_hold_secrets;
use jar_reducers::rules::permissions::listed::{List, Rule, Unusable};
use jar_reducers::rules::utterance::commands::{OwnCommand, split_own};
use jar_reducers::rules::utterance::mentions::{self, Mention};
use jar_reducers::tools::args::{BashArgs, HostCall};
use jar_reducers::wording::fixed;
use jar_workspace::real_or_given;

use crate::platform::config::json_file::{JsonFile, Level};
use crate::tools::mcp::prompts::{self, Request};
use crate::tools::skills::Found;
use crate::tools::skills::search::Notes;
use crate::tools::skills::templates::{NEEDS_TRUST, Piece, TOOLS_NEED_TRUST};
use crate::tools::{self, Access, Context};
use crate::{Cancel, Servers, Workplace};

/// For completion, help and editors.
pub fn offered(place: &Workplace, servers: &Servers) -> Vec<OwnCommand> {
    templates(place).into_iter().map(|(command, _)| command).chain(prompts::commands(&servers.mcp(place))).collect()
}

fn templates(place: &Workplace) -> Vec<(OwnCommand, Found)> {
    let all = place.search().skills_and_commands(&mut Notes::default());
    all.into_iter().filter_map(|found| Some((found.as_command()?, found))).collect()
}

/// A command with its arguments filled in. Nothing has run yet.
#[derive(Default)]
pub(super) struct Call {
    /// With its slash.
    name: String,
    origin: String,
    pieces: Vec<Piece<String>>,
    /// For an MCP server's prompt, in place of pieces. The files that a server names are never attached.
    request: Option<Request>,
    pub images: Vec<Image<Vec<u8>>>,
    /// The files that its own text names.
    pub mentions: Vec<Mention>,
    pub warnings: Vec<String>,
    terms: CommandTerms,
}

impl Call {
    /// `None` if the prompt calls no command. The error says why it cannot be called.
    pub(super) fn in_prompt(
        prompt: &str,
        place: &Workplace,
        servers: &Servers,
        session_id: &str,
    ) -> Result<Option<Self>, String> {
        let Some((name, arguments)) = split_own(prompt) else { return Ok(None) };
        let all = templates(place);
        let exact = all.iter().find(|(command, _)| command.name == name);
        let Some((_, found)) = exact.or_else(|| all.iter().find(|(command, _)| command.answers_to(name))) else {
            let request = Request::of(&servers.mcp(place), name, arguments);
            let request = request.map_err(|why| format!("/{name} was not sent: {why}"))?;
            return Ok(request.map(|request| Self {
                name: format!("/{name}"),
                origin: request.origin(),
                request: Some(request),
                ..Self::default()
            }));
        };
        let refuse = |why: &str| format!("/{name} was not sent: {why}");
        if found.path.as_ref().is_some_and(|path| place.closed().denies_reading(path)) {
            return Err(refuse("a deny rule closes its file"));
        }
        if found.ask().is_some_and(|ask| !place.config.consent.has_accepted(&ask)) {
            return Err(refuse(NEEDS_TRUST));
        }
        let pieces = found.fill(arguments, place.root(), session_id).map_err(|why| refuse(&why))?;
        let words = pieces.iter().map(|piece| if let Piece::Words(words) = piece { words.as_str() } else { " " });
        let mut call = Self {
            name: format!("/{name}"),
            origin: found.origin(),
            mentions: mentions::in_prompt(&words.collect::<String>()),
            pieces,
            request: None,
            images: Vec::new(),
            warnings: Vec::from_iter(found.not_applied().map(|keys| format!("jar does not apply {keys}"))),
            terms: CommandTerms { model: found.terms().model.clone(), allow: Vec::new() },
        };
        call.allow_tools(found, place);
        if found.source == Source::Project {
            call.confine_mentions(place, arguments);
        }
        Ok(Some(call))
    }

    fn allow_tools(&mut self, found: &Found, place: &Workplace) {
        let is_locked = |file: &JsonFile| {
            file.level == Level::Managed && file.get("allowManagedPermissionRulesOnly").is_some_and(|only| only == true)
        };
        let (written, left_out) = (&found.terms().allow, format!("the `allowed-tools` of {} are left out", self.name));
        if found.ask_for_tools().is_some_and(|ask| !place.config.consent.has_accepted(&ask)) {
            return self.warnings.push(format!("{left_out}: {TOOLS_NEED_TRUST}"));
        } else if !written.is_empty() && place.config.claude_settings.iter().any(is_locked) {
            return self.warnings.push(format!("{left_out}: the managed settings admit only their own rules"));
        }
        for rule in written {
            match Rule::parse(rule, List::Allow) {
                Ok(_) => self.terms.allow.push(rule.clone()),
                // What jar lacks needs no permission.
                Err(Unusable::UnknownTool) => {}
                Err(why) => self.warnings.push(format!("{} cannot allow {rule}: {why}", self.name)),
            }
        }
    }

    /// Whether [`Self::run`] waits for a program or a server.
    pub(super) fn takes_time(&self) -> bool {
        self.request.is_some() || self.pieces.iter().any(|piece| matches!(piece, Piece::Shell(_)))
    }

    /// Otherwise a cloned repository could have any of the user's files sent to a provider.
    fn confine_mentions(&mut self, place: &Workplace, typed: &str) {
        let (context, root) = (place.tool_context(Cancel::default()), real_or_given(place.root()));
        for Mention(targets) in &mut self.mentions {
            targets.retain(|target| {
                let path = real_or_given(&tools::resolve(&context, &target.path));
                let is_open = path.starts_with(&root) && !may_hold_secrets(&path.to_string_lossy());
                let is_kept = is_open || typed.split_whitespace().any(|word| word == target.path);
                if !is_kept && path.exists() {
                    let why = "a project's command attaches no key file, and nothing from outside the project";
                    self.warnings.push(format!("{} is not attached: {why}", target.path));
                }
                is_kept
            });
        }
    }

    /// Runs its shell lines, as the user's own `!` commands run.
    pub(super) fn run(&mut self, place: &Workplace, cancel: &Cancel) -> Result<Attachment<String>, String> {
        let deadline = Instant::now() + Duration::from_secs(MAX_TEMPLATE_SHELL_SECONDS);
        let mut prompt = String::new();
        if let Some(request) = &self.request {
            (prompt, self.images) = request.send().map_err(|why| format!("{} was not sent: {why}", self.name))?;
        }
        for piece in &self.pieces {
            let line = match piece {
                Piece::Words(words) => {
                    prompt += words;
                    continue;
                }
                Piece::Shell(line) => line,
            };
            if let Some(rule) = place.rule_against(line) {
                return Err(format!(
                    "{} was not sent: the rule {rule} forbids `{line}`; change one of them",
                    self.name
                ));
            }
            let default_timeout = deadline.saturating_duration_since(Instant::now());
            let context = Context { access: Access::Anywhere, default_timeout, ..place.tool_context(cancel.clone()) };
            let args = BashArgs { command: line.clone(), timeout: None, unsandboxed: true, background: None };
            let outcome = tools::run(&HostCall::Bash(args), &context, &mut |_| {});
            match outcome.status {
                Status::Ok => {}
                Status::Error => self.warnings.push(format!("`{line}` failed; its output is sent all the same")),
                _ => {
                    let why = format!("`{line}` did not end within {MAX_TEMPLATE_SHELL_SECONDS} s");
                    return Err(format!("{} was not sent: {why}; leave slow commands to the model", self.name));
                }
            }
            prompt += outcome.text.trim_end();
        }
        Utterance::check_prompt(&prompt)?;
        let (name, text) = (self.name.clone(), fixed::command(&self.name, prompt.trim()));
        let terms = self.terms.clone();
        Ok(Attachment { path: self.origin.clone(), name, kind: AttachmentKind::Command, text, seen: None, terms })
    }
}
