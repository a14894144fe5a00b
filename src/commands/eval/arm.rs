//! One of the things that an evaluation compares: an agent, its model and its instruction files.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use jar_events::models::Dialect;
use jar_interop::Agent;
use jar_interop::headless::Headless;
use jar_replay::eval::Instructions;
use jar_replay::scratch::installation;
use jar_runtime::Host;
use jar_runtime::models::gateway::Upstream;

use super::Args;
use crate::{Context, Failure, Outcome};

/// After `--instructions`, it stands for the task's own.
const RECORDED: &str = "recorded";

#[derive(Clone)]
pub(super) struct Arm {
    /// `None` for jar's own agent.
    pub other: Option<Headless>,
    /// What the sandbox must show for it to start.
    pub installation: Vec<PathBuf>,
    pub upstream: Arc<Upstream>,
    /// With the directory as it was typed.
    pub instructions: Option<(String, Arc<Instructions>)>,
}

impl Arm {
    /// Each agent with each set of instructions. Whatever would keep one from starting is refused here.
    pub(super) fn all(context: &Context, host: &Host, args: &Args) -> Outcome<Vec<Self>> {
        let mut sets = Vec::new();
        for directory in &args.instructions {
            if directory.as_os_str() == RECORDED {
                sets.push(None);
            } else {
                let files = Instructions::read(&jar_workspace::real_or_given(&context.cwd.join(directory)))?;
                sets.push(Some((directory.display().to_string(), Arc::new(files))));
            }
        }
        if sets.is_empty() {
            sets.push(None);
        }
        let (own, mut arms) = ([Agent::Jar.name().to_owned()], Vec::<Self>::new());
        for typed in if args.with.is_empty() { &own[..] } else { &args.with } {
            let arm = Self::named(context, host, typed)?;
            if args.max_cost.is_some() && arm.upstream.route.facts.price.is_none() {
                let cause = format!("--max-cost cannot hold, as the price of {} is unknown", arm.model());
                return Err(Failure::usage(cause).hint("set a price in models.facts, or use --max-turns and --timeout"));
            }
            for instructions in &sets {
                let arm = Self { instructions: instructions.clone(), ..arm.clone() };
                if arms.iter().any(|earlier| earlier.to_string() == arm.to_string()) {
                    return Err(
                        Failure::usage(format!("{arm} is named twice")).hint("ask for more tries with `--runs`")
                    );
                }
                arms.push(arm);
            }
        }
        Ok(arms)
    }

    fn named(context: &Context, host: &Host, typed: &str) -> Outcome<Self> {
        let (name, model) = typed.split_once('=').map_or((typed, None), |(name, model)| (name, Some(model)));
        let other = Headless::named(name);
        if other.is_none() && name != Agent::Jar.name() {
            return Err(Failure::usage(format!("jar cannot run an agent named `{name}`"))
                .hint(format!("choose from jar, {}, as in `--with jar=MODEL`", Headless::names().join(", "))));
        }
        let installation = match other.map(|other| other.find()) {
            Some(found) => installation(&found.map_err(|missing| Failure::usage(&missing).hint(missing.hint()))?),
            None => Vec::new(),
        };
        let usual = context.model.as_deref().unwrap_or("@default");
        if model.is_none() && context.model.is_none() && !host.config.settings.policy.roles.contains_key("default") {
            return Err(Failure::usage(format!("{name} has no model"))
                .hint(format!("name one with `--model SPEC` or `--with {name}=SPEC`")));
        }
        let spec = match (model, other.map(|other| other.agent)) {
            (None, _) => usual.to_owned(),
            (Some(model), _) if model.contains(['/', '@']) => model.to_owned(),
            (Some(model), Some(Agent::Claude)) => format!("anthropic/{model}"),
            (Some(model), Some(Agent::Codex)) => format!("openai/{model}"),
            (Some(model), _) => match Upstream::find(&host.setup(), usual) {
                Ok(usual) => format!("{}/{model}", usual.route.model.provider),
                Err(_) => model.to_owned(),
            },
        };
        let upstream = Upstream::find(&host.setup(), &spec)?;
        let route = &upstream.route;
        if let Some(other) = other {
            let (spoken, served) = (other.dialect(route.model.dialect), route.model.dialect);
            if spoken != served {
                let cause = format!("{name} speaks {}, and {} speaks {}", api(spoken), route.model, api(served));
                return Err(Failure::usage(cause).hint(format!("give it a model of its own: `--with {name}=SPEC`")));
            }
            if route.effort.is_some() {
                context.output.warn(format!("{name} chooses its own effort for {}", route.model));
            }
        }
        Ok(Self { other, installation, upstream: Arc::new(upstream), instructions: None })
    }

    pub(super) fn agent(&self) -> &'static str {
        self.other.map_or(Agent::Jar, |other| other.agent).name()
    }

    pub(super) fn model(&self) -> String {
        let route = &self.upstream.route;
        if self.other.is_some() { route.model.to_string() } else { route.to_string() }
    }
}

impl fmt::Display for Arm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.agent(), self.model())?;
        self.instructions.as_ref().map_or(Ok(()), |(directory, _)| write!(f, " with {directory}"))
    }
}

fn api(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::Messages => "Anthropic Messages",
        Dialect::Responses => "OpenAI Responses",
        Dialect::Chat => "Chat Completions",
    }
}
