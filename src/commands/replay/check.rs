//! `jar replay --check`

use jar_reducers::settings::{Assignment, SettingError};
use jar_replay::Verdict;
use jar_runtime::config::ConfigError;

use super::suite::{self, Judged};
use crate::context::Context;
use crate::failure::Outcome;

pub(super) fn run(context: &Context, references: &[String], options: &suite::Options) -> Outcome {
    let overrides = recorded_overrides(context)?;
    let exit = suite::run(context, references, options, "check", |located| {
        Ok(match jar_replay::check(located, &overrides, &jar_reducers::decide)? {
            Verdict::Same(checked) => Judged { passed: true, report: format!("ok, {checked}") },
            Verdict::Diverged(divergence) => Judged { passed: false, report: divergence.to_string() },
        })
    })?;
    Ok(exit)
}

/// Only what was typed counts. The user's own settings files must not change what a check says.
pub(super) fn recorded_overrides(context: &Context) -> Outcome<Vec<Assignment>> {
    let mut overrides = Vec::new();
    for typed in &context.overrides {
        let assignment = Assignment::parse(typed).map_err(ConfigError::from)?;
        if assignment.spec().recorded {
            overrides.push(assignment);
        } else {
            context
                .output
                .warn(format!("{}, so it changes nothing here", SettingError::NotPolicy(assignment.key().clone())));
        }
    }
    Ok(overrides)
}
