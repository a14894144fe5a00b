//! Trajectories in the Agent Trajectory Interchange Format, versions 1.0 to 1.8.

mod images;
mod read;

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};

use images::Images;
use serde_json::Value;

use crate::agent::Parts;
use crate::documents::{self, Loose};
use crate::import::Reader;
use crate::lines::Lines;
use crate::queue::Turn;
use crate::{Error, Importer, Report, Result};

pub(crate) const PARTS: Parts = Parts { reader: &Files, hooks: None, target: None, starter: None };

/// Later minor versions only add fields.
const VERSION_PREFIX: &str = "ATIF-v1.";
const LATEST_MINOR_VERSION: u32 = 8;

struct Files;

impl Reader for Files {
    fn stores(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    fn recognizes_start(&self, start: &str) -> bool {
        let values = start.split(r#""schema_version""#).skip(1);
        values.map(|rest| rest.trim_start_matches([' ', ':'])).any(|value| value.starts_with(r#""ATIF-"#))
    }

    fn import(&self, importer: &Importer, turn: &Turn<'_>, lines: &mut Lines, report: &mut Report) -> Result<()> {
        let path = lines.path().to_owned();
        let root = documents::document(lines)?;
        expect_known(&root, &path, report)?;
        let mut seen: HashSet<_> = path.canonicalize().into_iter().collect();
        let (mut waiting, mut ids) = (VecDeque::from([(Some(root), path.clone(), None::<String>)]), HashSet::new());
        while let Some((embedded, file, parent)) = waiting.pop_front() {
            // A file is read only at its turn, so that many do not add up.
            let read = || documents::document(&mut Lines::open(&file)?);
            let Ok(mut trajectory) =
                embedded.map_or_else(read, Ok).inspect_err(|error| report.skip(0, error.to_string()))
            else {
                continue;
            };
            let images = Images::named_by(&trajectory, &file)?;
            let mut id = id_of(&trajectory, parent.as_deref());
            // Sibling subagents may share their run's id.
            while !ids.insert(id.clone()) {
                id = format!("{id}/{}", ids.len());
            }
            let mut conversation = read::conversation(&id, &trajectory, &images);
            conversation.parent = parent;
            conversation.store(importer, turn, report)?;
            let results = trajectory["steps"].items().iter().flat_map(|step| step["observation"]["results"].items());
            let references = results.flat_map(|result| result["subagent_trajectory_ref"].items());
            for name in references.filter_map(|reference| reference["trajectory_path"].as_str()) {
                let Some(child) = below(&file, name) else {
                    report.skip(0, format!("its subagent's file {name} is not in its directory"));
                    continue;
                };
                if seen.insert(child.clone()) {
                    waiting.push_back((None, child, Some(id.clone())));
                }
            }
            if let Some(Value::Array(embedded)) = trajectory.get_mut("subagent_trajectories").map(Value::take) {
                waiting.extend(embedded.into_iter().map(|child| (Some(child), file.clone(), Some(id.clone()))));
            }
            if let Some(name) = trajectory["continued_trajectory_ref"].as_str() {
                report.warn(0, format!("its run goes on in {name}, which is imported as a session of its own"));
            }
        }
        if report.sessions.is_empty() { Err(Error::empty(&path)) } else { Ok(()) }
    }
}

fn expect_known(trajectory: &Value, path: &Path, report: &mut Report) -> Result<()> {
    let (version, path) = (trajectory["schema_version"].text(), path.to_owned());
    if !version.starts_with("ATIF-") {
        return Err(Error::NoSession { path, why: "it mentions ATIF, but is no trajectory itself" });
    }
    let Some(minor) = version.strip_prefix(VERSION_PREFIX).and_then(|minor| minor.parse::<u32>().ok()) else {
        let found = format!("{}, where it reads {VERSION_PREFIX}0 to 1.{LATEST_MINOR_VERSION}", version.escape_debug());
        return Err(Error::UnknownVersion { path, found });
    };
    if minor > LATEST_MINOR_VERSION {
        report.warn(0, format!("{version} is newer than this jar, so what that version added is left out"));
    }
    Ok(())
}

/// Without an id, the first step's hash stands in. A subagent's does not depend on whether it is read with its parent.
fn id_of(trajectory: &Value, parent: Option<&str>) -> String {
    let named = ["session_id", "trajectory_id"].map(|key| trajectory[key].as_str());
    match named {
        [Some(run), Some(own)] if run != own => format!("{run}/{own}"),
        [Some(id), _] => id.to_owned(),
        [None, Some(own)] => parent.map_or_else(|| own.to_owned(), |parent| format!("{parent}/{own}")),
        [None, None] => jar_hash::Hash::of(trajectory["steps"][0].to_string().as_bytes()).to_string(),
    }
}

/// A file that a trajectory names. It must lie in the trajectory's directory, so that no other can be had read.
fn below(trajectory: &Path, name: &str) -> Option<PathBuf> {
    let directory = trajectory.canonicalize().ok()?.parent()?.to_owned();
    let file = directory.join(name).canonicalize().ok()?;
    if file.starts_with(&directory) && file.is_file() { Some(file) } else { None }
}
