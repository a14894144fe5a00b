//! `jar replay --check`

use std::path::{Path, PathBuf};
use std::{fs, io};

use jar_reducers::describe::count;
use jar_reducers::settings::{Assignment, SettingError};
use jar_replay::Verdict;
use jar_runtime::config::ConfigError;
use jar_runtime::library::{BUNDLE_EXTENSION, Found, Library, Target};

use super::warn_of_torn_tail;
use crate::context::Context;
use crate::failure::{Exit, Failure, Outcome};

/// Every session is checked, whatever became of those before it. The worst outcome is the exit code.
pub(super) fn run(context: &Context, library: &Library, references: &[String]) -> Outcome {
    let (output, overrides) = (context.output, recorded_overrides(context)?);
    let mut sessions = Vec::new();
    for reference in references {
        sessions.extend(expand(library.find(reference)?)?);
    }
    let mut failures = Vec::new();
    for found in &sessions {
        match check_one(context, library, found, &overrides) {
            Ok(Exit::Done) => {}
            Ok(exit) => failures.push(exit),
            Err(failure) => {
                output.line(format!("{}: could not be checked", label(context, found)))?;
                output.failure(&failure);
                failures.push(failure.exit);
            }
        }
    }
    if sessions.len() > 1 {
        let passed = sessions.len() - failures.len();
        output.line(format!("{passed} of {} passed", count(sessions.len() as u64, "session")))?;
    }
    Ok(failures.into_iter().max_by_key(|exit| *exit as u8).unwrap_or(Exit::Done))
}

fn check_one(context: &Context, library: &Library, found: &Found, overrides: &[Assignment]) -> Outcome {
    let (output, label) = (context.output, label(context, found));
    let located = library.open(found)?;
    warn_of_torn_tail(output, &located);
    match jar_replay::check(&located, overrides, &jar_reducers::decide)? {
        Verdict::Same(checked) => output.line(format!("{label}: ok, {checked}")).map(|()| Exit::Done),
        Verdict::Diverged(divergence) => {
            output.line(format!("{label}: {divergence}"))?;
            let cause = if overrides.is_empty() { "this build decides" } else { "these settings decide" };
            output
                .note(format!("{cause} differently; `jar replay {label}` shows what led to event {}", divergence.seq));
            Ok(Exit::Failed)
        }
    }
}

/// Only what was typed counts. The user's own settings files must not change what a check says.
fn recorded_overrides(context: &Context) -> Outcome<Vec<Assignment>> {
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

fn label(context: &Context, found: &Found) -> String {
    match &found.target {
        Target::Stored(id) => id.to_string(),
        Target::Bundle(path) => path.strip_prefix(&context.cwd).unwrap_or(path).display().to_string(),
    }
}

/// A directory stands for the bundles under it. One with none is refused, as that check could not fail.
fn expand(found: Found) -> Outcome<Vec<Found>> {
    let directory = match &found.target {
        Target::Bundle(path) if path.is_dir() && found.seq.is_none() => path,
        _ => return Ok(vec![found]),
    };
    let mut bundles = bundles_under(directory).map_err(|error| {
        let cause = format!("cannot list the bundles under {}: {error}", directory.display());
        Failure::new(Exit::Failed, cause).hint("check the permissions of its directories")
    })?;
    if bundles.is_empty() {
        let cause = format!("there is no .{BUNDLE_EXTENSION} file under {}", directory.display());
        return Err(Failure::new(Exit::Usage, cause).hint("write one with `jar export REF --format replay -o FILE`"));
    }
    bundles.sort();
    Ok(bundles.into_iter().map(|path| Target::Bundle(path).into()).collect())
}

/// Links to directories are not followed.
fn bundles_under(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut bundles = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let path = entry.path();
        if entry.file_type()?.is_dir() {
            bundles.extend(bundles_under(&path)?);
        } else if path.extension().is_some_and(|extension| extension == BUNDLE_EXTENSION) {
            bundles.push(path);
        }
    }
    Ok(bundles)
}
