//! The model that a session is taken with, checked before anything is written.

use jar_events::routing::{Catalog, ModelsSet};
use jar_events::settings::Policy;
use jar_reducers::State;
use jar_reducers::rules::routing::choice;
use jar_reducers::rules::routing::problem::Problem;
use jar_reducers::rules::routing::resolve::Resolver;
use jar_reducers::state::routing::DEFAULT_ROLE;
use jar_session::{Error, Result};

use super::Choices;
use crate::ModelClient;
use crate::tools::skills::search::{Notes, Search};

pub struct ModelChoice<'a> {
    pub(crate) policy: &'a Policy,
    pub(crate) models: &'a dyn ModelClient,
    pub(crate) search: Search<'a>,
}

impl ModelChoice<'_> {
    /// The input that sets the session's model. It fails unless the choice leads to a model that can be reached.
    pub fn choose(&self, state: &State, choices: &Choices) -> Result<ModelsSet> {
        let standing_choice = || choice::standing_choice(state, self.policy);
        if choices.as_recorded {
            let choice = standing_choice().unwrap_or_else(|| format!("@{DEFAULT_ROLE}"));
            return Ok(ModelsSet { catalog: self.catalog_for(state, &[&choice]), choice, picked: false });
        }
        let choice = choices.model.clone().or_else(standing_choice).ok_or_else(no_model)?;
        let catalog = self.catalog_for(state, &[&choice]);
        let resolution = Resolver { policy: self.policy, catalog: &catalog }.resolve(&choice);
        let route = &resolution.first()?.route;
        if choices.limits.max_cost_nano_usd.is_some() && route.facts.price.is_none() {
            let cause = format!("--max-cost cannot hold, as the price of {} is unknown", route.model);
            return Err(Error::usage(
                cause,
                "bound the run with --max-turns or --timeout, or set a price in models.facts",
            ));
        }
        Ok(ModelsSet { catalog, choice, picked: choices.model.is_some() })
    }

    /// The input that lets a command run on `spec`, and leaves the session's own choice. The error says why it cannot.
    pub(super) fn for_command(&self, state: &State, spec: &str) -> Result<ModelsSet, String> {
        let choice = state.routing.choice().ok_or("this session's model is fixed")?;
        let catalog = self.catalog_for(state, &[spec, choice]);
        let resolution = Resolver { policy: &state.policy, catalog: &catalog }.resolve(spec);
        resolution.first().map_err(|problem| format!("{problem}; {}", problem.hint()))?;
        Ok(ModelsSet { catalog, choice: choice.to_owned(), picked: false })
    }

    /// A session records only the providers that it could come to use.
    fn catalog_for(&self, state: &State, specs: &[&str]) -> Catalog {
        let presets = self.search.presets(&mut Notes::default());
        let of_presets = presets.iter().filter_map(|found| found.preset.model.as_deref());
        let wanted: Vec<_> = of_presets.chain(state.command_models()).chain(specs.iter().copied()).collect();
        let mut catalog = self.models.catalog(&wanted);
        catalog.providers.retain(|_, provider| !provider.models.is_empty());
        catalog
    }
}

fn no_model() -> Error {
    Error::usage(
        "no model is configured",
        "hosted: pass `--model sonnet`, or pick a model in `jar`; it needs a key such as ANTHROPIC_API_KEY or OPENAI_API_KEY\n\
         ChatGPT plan: run `jar login`\n\
         local: pass `--model ollama/MODEL`, or lmstudio, llamacpp or vllm; with neither, try `jar demo`",
    )
}

/// A line for each role that is written wrongly, and so counts as unset.
pub(super) fn role_warnings(policy: &Policy, models: &ModelsSet) -> Vec<String> {
    let resolver = Resolver { policy, catalog: &models.catalog };
    let warning = |role: &String| {
        let problems = resolver.resolve_role(role).problems;
        let wrong =
            problems.iter().find(|problem| problem.is_mistake() || matches!(problem, Problem::NoProvider(_)))?;
        Some(format!("role `{role}`: {wrong}; {}", wrong.hint()))
    };
    resolver.policy.roles.keys().filter_map(warning).collect()
}
