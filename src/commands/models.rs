//! `jar models`: what each role and slot runs on.

use jar_reducers::rules::routing::resolve::{Candidate, Resolution, Resolver};
use jar_reducers::rules::routing::slot::Slot;
use jar_reducers::rules::routing::spec::role_names;
use jar_session::Error;
use serde::Serialize;

use crate::output::{BOLD, DIM, Output, PLAIN};
use crate::{Context, Exit, Outcome, launch};

/// Show what each role and slot runs on
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:\n  jar models --explain\n  jar models --model claude/opus:high --json")]
pub(crate) struct Args {
    /// Also show the aliases, every candidate, and what was passed over and why
    #[arg(long)]
    explain: bool,
    /// Print one JSON object, with the explanations
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    /// What `--model` names.
    chosen: Option<Entry>,
    roles: Vec<Entry>,
    slots: Vec<Entry>,
    providers: Vec<ProviderEntry>,
}

#[derive(Serialize)]
struct Entry {
    name: String,
    /// `None` when it leads to no model.
    model: Option<String>,
    why: String,
    aliases: Vec<String>,
    candidates: Vec<CandidateEntry>,
    passed_over: Vec<String>,
}

#[derive(Serialize)]
struct CandidateEntry {
    model: String,
    slot: Option<String>,
    window_tokens: u64,
    max_output_tokens: u64,
    input_usd: Option<f64>,
    output_usd: Option<f64>,
    images: bool,
    quirks: Vec<String>,
}

#[derive(Serialize)]
struct ProviderEntry {
    name: String,
    has_credentials: bool,
    missing_key: Option<String>,
    missing_url: Option<String>,
    /// Its place in `models.priority`, counted from 1.
    priority: Option<usize>,
}

pub(crate) fn run(context: &Context, args: Args) -> Outcome {
    let host = launch::host(context, &context.cwd)?;
    let catalog = host.models.catalog_with_slots(context.model.as_deref());
    let resolver = Resolver { policy: &host.config.settings.policy, catalog: &catalog };
    let report = Report::of(resolver, context.model.as_deref());
    if args.json { context.output.json(&report) } else { report.print(context.output, args.explain) }?;
    if let Some(spec) = &context.model {
        resolver.resolve(spec).first().map_err(Error::from)?;
    }
    let mut problems = resolver.policy.roles.keys().flat_map(|role| resolver.resolve_role(role).problems);
    problems.find(|problem| problem.is_mistake()).map_or(Ok(Exit::Done), |mistake| Err(Error::from(&mistake).into()))
}

impl Report {
    fn of(resolver: Resolver<'_>, chosen: Option<&str>) -> Self {
        let Resolver { policy, catalog } = resolver;
        let role = |role: &str| {
            let (spec, resolution) = (policy.roles.get(role)?, resolver.resolve_role(role));
            let why = match resolution.first() {
                Ok(first) if first.route.to_string() == *spec => String::new(),
                _ => format!("set to {spec}"),
            };
            Some(Entry::new(format!("@{role}"), &resolution, why))
        };
        let slot = |slot: Slot| {
            let why = match (slot.replacement(&policy.models), slot.lock(&policy.models)) {
                (Some(_), _) => "override".into(),
                (None, Some(version)) => format!("locked to {version}"),
                (None, None) => "newest version".into(),
            };
            Entry::new(slot.to_string(), &resolver.resolve(&slot.to_string()), why)
        };
        let providers = catalog.providers.iter().map(|(name, provider)| ProviderEntry {
            name: name.clone(),
            has_credentials: provider.missing_key.is_none(),
            missing_key: provider.missing_key.clone(),
            missing_url: provider.missing_url.clone(),
            priority: policy.models.priority.iter().position(|listed| listed == name).map(|index| index + 1),
        });
        Self {
            chosen: chosen.map(|spec| Entry::new(spec.into(), &resolver.resolve(spec), "given by --model".into())),
            roles: role_names(policy).filter_map(role).collect(),
            slots: Slot::all().map(slot).collect(),
            providers: providers.collect(),
        }
    }

    fn print(&self, output: Output, explain: bool) -> Outcome<()> {
        let mut rows = Vec::new();
        for entry in self.chosen.iter().chain(&self.roles).chain(&self.slots) {
            rows.push([entry.name.clone(), entry.model.clone().unwrap_or_else(|| "-".into()), entry.why.clone()]);
            rows.extend(if explain { entry.explanation() } else { Vec::new() });
        }
        if explain {
            rows.push(Default::default());
            rows.extend(self.providers.iter().map(ProviderEntry::row));
        }
        output.table([BOLD, PLAIN, DIM], &rows)?;
        if self.roles.is_empty() {
            output.hint("no role is set; begin with `jar config set roles.default SPEC`");
        }
        Ok(())
    }
}

impl Entry {
    fn new(name: String, resolution: &Resolution, why: String) -> Self {
        let (model, why) = match resolution.first() {
            Ok(first) => (Some(first.route.to_string()), why),
            Err(problem) => (None, problem.to_string()),
        };
        Self {
            name,
            model,
            why,
            aliases: resolution.roles.iter().skip(1).cloned().collect(),
            candidates: resolution.candidates.iter().map(CandidateEntry::of).collect(),
            passed_over: resolution.problems.iter().map(|problem| format!("{problem}; {}", problem.hint())).collect(),
        }
    }

    fn explanation(&self) -> Vec<[String; 3]> {
        let row = |middle: String, right: String| [String::new(), format!("  {middle}"), right];
        let aliases = self.aliases.iter().map(|role| row(format!("via @{role}"), String::new()));
        let candidates =
            self.candidates.iter().zip(1..).map(|(one, nth)| row(format!("{nth}. {}", one.model), one.facts()));
        let passed_over = self.passed_over.iter().map(|why| row("passed over".into(), why.clone()));
        aliases.chain(candidates).chain(passed_over).collect()
    }
}

impl CandidateEntry {
    fn of(Candidate { route, slot }: &Candidate) -> Self {
        Self {
            model: route.to_string(),
            slot: slot.clone(),
            window_tokens: route.facts.window_tokens,
            max_output_tokens: route.facts.max_output_tokens,
            input_usd: route.facts.price.as_ref().map(|price| price.input.usd()),
            output_usd: route.facts.price.as_ref().map(|price| price.output.usd()),
            images: route.facts.images,
            quirks: route.facts.profile.quirks.iter().map(ToString::to_string).collect(),
        }
    }

    fn facts(&self) -> String {
        let price = match self.input_usd.zip(self.output_usd) {
            Some((input, output)) => format!("${input} in and ${output} out per million"),
            None => "price unknown".into(),
        };
        let images = if self.images { "" } else { ", no images" };
        format!("window {}, output {}, {price}{images}", self.window_tokens, self.max_output_tokens)
    }
}

impl ProviderEntry {
    fn row(&self) -> [String; 3] {
        let missing = self.missing_key.as_ref().or(self.missing_url.as_ref());
        let credentials = missing.map_or("ready".into(), |variable| format!("needs {variable}"));
        let place = self.priority.map_or("not in models.priority".into(), |place| format!("priority {place}"));
        [self.name.clone(), credentials, place]
    }
}
