//! `jar replay --check`

use std::path::Path;

use jar_events::settings::{Assignment, SettingError};
use jar_hash::Hash;
use jar_journal::{Base, Store, write_bundle_over};
use jar_replay::{CheckOptions, CheckResult, Checked, Passed, Today};
use jar_runtime::platform::config::ConfigError;
use jar_session::library::Target;
use jar_session::redact::{Contents, Local};
use jar_session::{Library, Located, Session};
use jar_workspace::Commit;

use super::suite::{self, Judged};
use crate::context::{Context, scratch_directory};
use crate::{Outcome, launch};

#[derive(Debug, clap::Args)]
#[group(id = "check_options")]
pub(super) struct Options {
    /// With --check or --agent, use this build's wording and the project's instructions, skills, commands, hooks and tools
    #[arg(long, requires = "updatable")]
    pub current_prompts: bool,
    /// With --check, pass over the steps that redaction has made impossible to judge
    #[arg(long, requires = "check")]
    allow_redacted: bool,
}

pub(super) fn run(
    context: &Context,
    references: &[String],
    suite: &suite::Options,
    options: &Options,
    wants_update: bool,
) -> Outcome {
    let library = context.library()?;
    let mut rules =
        CheckOptions { overrides: recorded_overrides(context)?, today: None, allow_redacted: options.allow_redacted };
    if options.current_prompts {
        rules.today = Some(Today::read(launch::session_host(context, &context.cwd)?.place));
    }
    let passed = Passed::default();
    let outcome = suite::run(context, references, suite, "check", |located, target| {
        let result = match references {
            [_] => jar_replay::check(located, &rules, &jar_reducers::decide)?,
            _ => passed.check(located, &rules, &jar_reducers::decide)?,
        };
        match (result, target) {
            (CheckResult::Same(checked), _) if checked.is_empty() => Ok(Judged::skipped(nothing_judged(&checked))),
            (CheckResult::Same(checked), _) if !checked.has_workers => Ok(Judged::passed(format!("ok, {checked}"))),
            (CheckResult::Same(checked), _) => with_workers(located, &rules, format!("ok, {checked}"), wants_update),
            (CheckResult::Unjudgeable { seq }, _) => Ok(Judged::failed(unjudgeable(seq), Some(seq))),
            (CheckResult::Diverged(divergence), Target::Bundle(path)) if wants_update && located.at_head => {
                update(&library, located, &rules, path)?;
                Ok(Judged::passed(format!("updated from event {} on", divergence.seq)))
            }
            (CheckResult::Diverged(divergence), _) => {
                let refusal = "\nonly a whole bundle can be updated; a stored session is never rewritten";
                let refusal = if wants_update { refusal } else { "" };
                Ok(Judged::failed(format!("{divergence}{refusal}"), Some(divergence.seq)))
            }
        }
    });
    for warning in rules.today.iter().flat_map(Today::warnings) {
        context.output.warn(warning);
    }
    outcome
}

fn nothing_judged(checked: &Checked) -> String {
    let advice = "; another agent made its decisions, so judge it with --rerun";
    format!("{checked}{}", if checked.has_imported() { advice } else { "" })
}

fn unjudgeable(seq: u64) -> String {
    format!("cannot judge event {seq}, as it depends on redacted text; --allow-redacted passes over it")
}

/// Adds a line for each worker to the `report` of a parent that passed, or else names the first that fails.
fn with_workers(located: &Located, rules: &CheckOptions, mut report: String, wants_update: bool) -> Outcome<Judged> {
    let refusal = if wants_update { "\na session with workers cannot be updated; record it again" } else { "" };
    for part in located.session.workers(located.seq)? {
        let part = part?;
        let (fault, seq) = match jar_replay::check_worker(&part, rules, &jar_reducers::decide)? {
            CheckResult::Same(checked) => {
                report += &format!("\n  {part}: ok, {checked}");
                continue;
            }
            CheckResult::Unjudgeable { seq } => (unjudgeable(seq), seq),
            CheckResult::Diverged(divergence) => (format!("{divergence}{refusal}"), divergence.seq),
        };
        let failed = Judged::failed(format!("{part}: {fault}"), Some(seq));
        return Ok(failed.with("worker", part.session.id().to_string().into()));
    }
    Ok(Judged::passed(report))
}

/// The bundle is replaced whole or not at all, and keeps its kind of snapshots.
fn update(library: &Library, located: &Located, rules: &CheckOptions, path: &Path) -> Outcome<()> {
    let (history, root) = (located.session.history(), &library.project.root);
    let Some(manifest) = history.manifest() else { return Ok(()) };
    let directory = scratch_directory()?;
    let scratch = Store::open(directory.path());
    scratch.import_opened(history, path, &history.header().project, &history.header().cwd)?;
    let mut updated = jar_replay::rerecord(located, rules, &scratch)?;
    // Today's instruction files may hold a secret. A fixture that was exported with its secrets stays whole.
    let local = Local::of(library, located, Vec::new());
    let redacted = |session: &Session| Contents::of(session, session.head_seq(), &[], false)?.redacted(&local);
    if !redacted(&located.session)?.1.is_any {
        updated = redacted(&updated)?.0;
    }
    let commit = manifest.base.as_ref().and_then(|id| Commit::open(root, id));
    let has = |hash: &Hash| commit.as_ref().is_some_and(|commit| commit.has(hash));
    let base = manifest.base.as_deref().map(|commit| Base { commit, has: &has });
    write_bundle_over(updated.history(), updated.head_seq(), manifest.snapshots, base, &[], path)?;
    Ok(())
}

/// Only what was typed counts. The user's own settings files must not change what a check says.
pub(super) fn recorded_overrides(context: &Context) -> Outcome<Vec<Assignment>> {
    let mut overrides = Vec::new();
    for typed in &context.overrides {
        let assignment = Assignment::parse(typed).map_err(ConfigError::from)?;
        if assignment.spec().recorded {
            overrides.push(assignment);
        } else {
            let ignored = SettingError::NotPolicy(assignment.key().clone());
            context.output.warn(format!("{ignored}, so it changes nothing here"));
        }
    }
    Ok(overrides)
}
