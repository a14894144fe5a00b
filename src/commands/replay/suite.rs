//! Judges many sessions and bundles: in parallel, in shards, and as text, JSON or JUnit.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use jar_describe::count;
use jar_session::library::{BUNDLE_EXTENSION, Found, Target};
use jar_session::{Library, Located};
use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{junit, warn_of_torn_tail};
use crate::progress::Progress;
use crate::{Context, Exit, Failure, Outcome, Output};

#[derive(Debug, clap::Args)]
#[group(id = "suite")]
pub(super) struct Options {
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE", requires = "verdict")]
    junit: Option<PathBuf>,
    /// Take only the Kth of N equal parts, counted from 1
    #[arg(long, value_name = "K/N", requires = "verdict", value_parser = shard)]
    shard: Option<(usize, usize)>,
    #[arg(skip)]
    pub as_json: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Passed,
    Failed,
    /// Nothing in it could be judged.
    Skipped,
}

pub(super) struct Judged {
    verdict: Verdict,
    report: String,
    /// The event at which it failed.
    seq: Option<u64>,
    more_keys: Map<String, Value>,
}

impl Judged {
    pub(super) fn passed(report: impl Into<String>) -> Self {
        Self { verdict: Verdict::Passed, report: report.into(), seq: None, more_keys: Map::new() }
    }

    pub(super) fn failed(report: impl Into<String>, seq: Option<u64>) -> Self {
        Self { verdict: Verdict::Failed, seq, ..Self::passed(report) }
    }

    pub(super) fn skipped(why: impl Into<String>) -> Self {
        Self { verdict: Verdict::Skipped, ..Self::passed(why) }
    }

    /// Adds a key to its line of JSON.
    pub(super) fn with(mut self, key: &str, value: Value) -> Self {
        self.more_keys.insert(key.into(), value);
        self
    }
}

struct Case {
    label: String,
    outcome: Outcome<Judged>,
    took: Duration,
}

pub(crate) fn shard(text: &str) -> Result<(usize, usize), &'static str> {
    let parts = text.split_once('/').and_then(|(part, of)| Some((part.parse().ok()?, of.parse().ok()?)));
    parts.filter(|(part, of)| (1..=*of).contains(part)).ok_or("expected K/N with K from 1 to N, such as 2/4")
}

/// Every one is judged, whatever became of the others. The worst outcome is the exit code.
pub(super) fn run(
    context: &Context,
    references: &[String],
    options: &Options,
    name: &str,
    judge: impl Fn(&Located, &Target) -> Outcome<Judged> + Sync,
) -> Outcome {
    let (library, output, cwd) = (context.library()?.for_one_pass(), context.output, &context.cwd);
    let (part, of) = options.shard.unwrap_or((1, 1));
    let chosen = choose(&library, references, (part, of))?;
    let progress = Progress::start(&format!("running the {name}")).of(chosen.len());
    let judge_one = |found: &Found| {
        let started = Instant::now();
        let located = library.open(found).inspect(|located| warn_of_torn_tail(output, located));
        let outcome = located.map_err(Failure::from).and_then(|located| judge(&located, &found.target));
        progress.advance();
        Case { label: label(cwd, found), outcome, took: started.elapsed() }
    };
    let cases: Vec<_> = chosen.par_iter().map(judge_one).collect();
    drop(progress);
    for case in &cases {
        case.print(output, options.as_json)?;
    }
    let [passed, skipped] = [Verdict::Passed, Verdict::Skipped]
        .map(|verdict| cases.iter().filter(|case| case.verdict() == verdict).count());
    if cases.len() != 1 && !options.as_json {
        let skips = if skipped > 0 { format!(", {skipped} skipped") } else { String::new() };
        output.line(format!("{passed} of {} passed{skips}", count(cases.len() as u64, "session")))?;
    }
    if let Some(path) = &options.junit {
        let cases: Vec<_> = cases.iter().map(Case::for_junit).collect();
        junit::write(path, &format!("jar replay {name}"), name, &cases)?;
    }
    if cases.is_empty() {
        let cause = format!("nothing was judged: shard {part}/{of} holds no session");
        return Err(Failure::failed(cause).hint("use no more shards than there are sessions"));
    }
    if skipped == cases.len() {
        return Err(
            Failure::failed("nothing was judged").hint("each skipped session says why; `jar manual ci` has more")
        );
    }
    Ok(cases.iter().map(Case::exit).max_by_key(|exit| *exit as u8).unwrap_or(Exit::Done))
}

impl Case {
    fn verdict(&self) -> Verdict {
        self.outcome.as_ref().map_or(Verdict::Failed, |judged| judged.verdict)
    }

    fn exit(&self) -> Exit {
        match &self.outcome {
            Ok(judged) if judged.verdict == Verdict::Failed => Exit::Failed,
            Ok(_) => Exit::Done,
            Err(failure) => failure.exit,
        }
    }

    fn print(&self, output: Output, as_json: bool) -> Outcome<()> {
        let label = &self.label;
        match &self.outcome {
            _ if as_json => output.json(&self.json())?,
            Ok(Judged { verdict: Verdict::Skipped, report, .. }) => {
                output.line(format!("{label}: skipped, {report}"))?;
            }
            Ok(Judged { report, .. }) => output.line(format!("{label}: {report}"))?,
            Err(_) => output.line(format!("{label}: could not be checked"))?,
        }
        if let Err(failure) = &self.outcome {
            output.failure(failure);
        }
        Ok(())
    }

    fn json(&self) -> Value {
        let mut line = json!({"session": self.label, "outcome": self.verdict(), "seq": null});
        match &self.outcome {
            Ok(Judged { report, seq, more_keys, .. }) => {
                line["seq"] = json!(seq);
                line["report"] = json!(report);
                for (key, value) in more_keys {
                    line[key] = value.clone();
                }
            }
            Err(failure) => {
                line["report"] = json!("could not be checked");
                line["error"] = json!(failure.cause);
            }
        }
        line
    }

    fn for_junit(&self) -> junit::Case {
        let ending = match &self.outcome {
            Ok(Judged { verdict: Verdict::Passed, .. }) => junit::Ending::Passed,
            Ok(Judged { verdict: Verdict::Failed, report, .. }) => junit::Ending::Failed(report.clone()),
            Ok(Judged { verdict: Verdict::Skipped, report, .. }) => junit::Ending::Skipped(report.clone()),
            Err(failure) => junit::Ending::Error(failure.cause.clone()),
        };
        junit::Case { name: self.label.clone(), took: self.took, ending }
    }
}

pub(crate) fn label(cwd: &Path, found: &Found) -> String {
    match &found.target {
        Target::Stored(id) => id.to_string(),
        Target::Bundle(path) => path.strip_prefix(cwd).unwrap_or(path).display().to_string(),
    }
}

/// One shard of what `references` name.
pub(crate) fn choose(library: &Library, references: &[String], (part, of): (usize, usize)) -> Outcome<Vec<Found>> {
    let mut all = Vec::new();
    for reference in references {
        all.extend(expand(library.find(reference)?)?);
    }
    Ok(all.into_iter().skip(part - 1).step_by(of).collect())
}

/// A directory stands for the bundles under it. One with none is refused, as that check could not fail.
fn expand(found: Found) -> Outcome<Vec<Found>> {
    let directory = match &found.target {
        Target::Bundle(path) if path.is_dir() && found.seq.is_none() => path,
        _ => return Ok(vec![found]),
    };
    let mut bundles = bundles_under(directory).map_err(|error| {
        let cause = format!("cannot list the bundles under {}: {error}", directory.display());
        Failure::failed(cause).hint("check the permissions of its directories")
    })?;
    if bundles.is_empty() {
        let cause = format!("there is no .{BUNDLE_EXTENSION} file under {}", directory.display());
        return Err(Failure::usage(cause).hint("write one with `jar export REF --format replay -o FILE`"));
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
