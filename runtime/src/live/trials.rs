//! `jar doctor --models`: a trial of every model that the settings can lead to.

use std::time::Duration;

use jar_describe::health::{Finding, Health, ModelFinding};
use jar_describe::setbacks::servers_words;
use jar_describe::{figures, refusals};
use jar_events::models::Route;
use jar_events::settings::Policy;
use jar_events::usage::NanoUsd;
use jar_reducers::rules::routing::resolve::Resolver;

use crate::models::exchange::Lesson;
use crate::models::trial::{self, Trial, Verdict};
use crate::{ModelClient, Workplace};

const AREA: &str = "models";

/// `named` is a spec to try beside those of the settings. The trials run at the same time.
pub fn try_models(
    place: &Workplace,
    models: &dyn ModelClient,
    named: Option<&str>,
    timeout: Duration,
) -> Vec<ModelFinding> {
    let (routes, mut findings) = configured(&place.config.settings.policy, models, named);
    let tried: Vec<_> = std::thread::scope(|scope| {
        let start = |route: &Route| {
            let route = route.clone();
            scope.spawn(move || trial::run(models, route, timeout))
        };
        let trials: Vec<_> = routes.iter().map(|(route, _)| start(route)).collect();
        trials.into_iter().map(|trial| trial.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    });
    findings.splice(..0, routes.into_iter().zip(tried).map(|((route, used_by), trial)| judged(&route, used_by, trial)));
    if findings.is_empty() {
        let fix = "run `jar` to set one up, or name one with --model".to_owned();
        findings.push(untried("no model is configured".into(), fix, Vec::new()));
    }
    for found in &mut findings {
        for text in found.repairs.iter_mut().chain([&mut found.finding.text]) {
            *text = place.secrets.scrub(text).into();
        }
    }
    findings
}

/// Each route once, with what leads to it; and the specs that lead nowhere.
fn configured(
    policy: &Policy,
    models: &dyn ModelClient,
    named: Option<&str>,
) -> (Vec<(Route, Vec<String>)>, Vec<ModelFinding>) {
    let mut specs = Vec::from_iter(named.map(|spec| ("--model".to_owned(), spec.to_owned())));
    specs.extend(policy.roles.keys().map(|role| (format!("@{role}"), format!("@{role}"))));
    let catalog = models.catalog(named.as_slice());
    let resolver = Resolver { policy, catalog: &catalog };
    // A role that works hides a fallback that does not.
    for (role, fallbacks) in &policy.fallbacks {
        let is_untried = |spec: &&String| !policy.roles.contains_key(role) || resolver.resolve(spec).first().is_err();
        specs.extend(fallbacks.iter().filter(is_untried).map(|spec| (format!("fallbacks.{role}"), spec.clone())));
    }
    let (mut routes, mut faults) = (Vec::<(Route, Vec<String>)>::new(), Vec::<ModelFinding>::new());
    for (user, spec) in specs {
        let resolution = resolver.resolve(&spec);
        // A role whose own model is out of reach is at fault, even if a fallback takes over.
        let own = policy.roles.get(user.trim_start_matches('@')).map(|own| resolver.resolve(own));
        if let Some(problem) = resolution.first().err().or_else(|| own.as_ref()?.first().err()) {
            faults.push(untried(format!("{user}: {problem}"), problem.hint(), vec![user.clone()]));
        }
        for candidate in resolution.candidates {
            match routes.iter_mut().find(|(route, _)| *route == candidate.route) {
                Some((_, used_by)) => used_by.push(user.clone()),
                None => routes.push((candidate.route, vec![user.clone()])),
            }
        }
    }
    (routes, faults)
}

fn judged(route: &Route, used_by: Vec<String>, Trial { verdict, lessons, spent }: Trial) -> ModelFinding {
    let model = format!("{route} ({})", used_by.join(", "));
    let spend = format!("{}, cost {}", figures::duration(spent.duration_ms), figures::cost(&spent));
    let (verdict, text, fix) = match verdict {
        Verdict::Works => (Health::Ok, format!("{model} works: a call, its result and a follow-up in {spend}"), None),
        Verdict::MakesNoCall => {
            (Health::Warning, format!("{model} {} ({spend})", trial::NO_CALL), Some(trial::NO_CALL_STEP.into()))
        }
        Verdict::Fails { stage, cause, next_step } => {
            (Health::Failure, format!("{model} fails at {}: {cause}", stage.name()), Some(next_step.into()))
        }
    };
    let told = |lesson: &Lesson| format!("{}: {}", refusals::repair(lesson.repair), servers_words(&lesson.cause));
    ModelFinding {
        finding: Finding { area: AREA, verdict, text, fix },
        model: Some(route.to_string()),
        used_by,
        repairs: lessons.iter().map(told).collect(),
        cost_usd: spent.cost().map(NanoUsd::usd),
    }
}

fn untried(text: String, fix: String, used_by: Vec<String>) -> ModelFinding {
    let finding = Finding { area: AREA, verdict: Health::Failure, text, fix: Some(fix) };
    ModelFinding { finding, model: None, used_by, repairs: Vec::new(), cost_usd: None }
}
