//! The first pass over a Pi file: its header, its name and the tree of its records.

use std::collections::HashSet;
use std::path::Path;

use jar_events::foreign::Imported;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::records::Entry;
use crate::fields::{self, Str, loose, text, time_ms};
use crate::import::Filing;
use crate::lines::Lines;
use crate::outline::{Fingerprint, Node, Outline, Parent};
use crate::{Agent, Report, Result};

const LATEST_VERSION: u64 = 3;

/// The fields that place a record. The rest is only checked to be JSON.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Envelope<'a> {
    r#type: Str<'a>,
    id: Option<&'a RawValue>,
    /// Null for a root, and absent in version 1.
    #[serde(default, deserialize_with = "present")]
    parent_id: Option<&'a RawValue>,
    timestamp: Option<&'a RawValue>,
    name: Option<&'a RawValue>,
    version: Option<&'a RawValue>,
    cwd: Option<&'a RawValue>,
    #[serde(alias = "branchedFrom")]
    parent_session: Option<&'a RawValue>,
}

fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

fn id_in(field: Option<&RawValue>) -> Option<&str> {
    Some(field?.get()).filter(|id| *id != "null").map(|id| id.trim_matches('"'))
}

impl<'a> Envelope<'a> {
    fn parse(line: &'a str) -> Result<Self, &'static str> {
        fields::record(line, |_| true)
    }

    fn after_tear(line: &'a str) -> Option<(usize, Self)> {
        fields::after_tear(line, r#"{"type":"#, |rest| Self::parse(rest).ok().filter(|found| found.timestamp.is_some()))
    }

    fn is_header(&self) -> bool {
        self.r#type.0 == "session"
    }

    fn parent(&self) -> Parent<'a> {
        self.parent_id.map_or(Parent::Previous, |_| id_in(self.parent_id).map_or(Parent::Root, Parent::Id))
    }

    /// What a fork's copy of this record has in common with it. A fork may change its parent.
    fn identity(&self, line: &str) -> Fingerprint {
        Fingerprint::of((id_in(self.id).unwrap_or(line), time_ms(self.timestamp)))
    }
}

/// Whether this line is Pi's header, or one of its messages.
pub(crate) fn recognizes(line: &str) -> bool {
    let is_message = |entry: Entry<'_>| {
        text(&entry.r#type) == "message"
            && entry.timestamp.is_some()
            && entry.message.is_some_and(|message| message.role.is_some())
    };
    Envelope::parse(line).is_ok_and(|found| found.is_header() && found.id.is_some())
        || serde_json::from_str(line).is_ok_and(is_message)
}

pub(crate) fn survey(lines: &mut Lines, report: &mut Report) -> Result<(Outline, Filing)> {
    let path = lines.path().to_owned();
    let (mut outline, mut inherited) = (Outline::default(), HashSet::new());
    let (mut imported, mut started_ms, mut name) = (None, None, None);
    while let Some(line) = lines.next()? {
        let position = line.position;
        let Some((record, torn_bytes, envelope)) = line.record(Envelope::parse, Envelope::after_tear, report) else {
            continue;
        };
        let record = &record[torn_bytes..];
        // oh-my-pi keeps a title above the header, and rewrites it.
        if imported.is_none() && envelope.r#type.0 == "title" {
            continue;
        }
        started_ms = started_ms.or_else(|| time_ms(envelope.timestamp));
        if imported.is_none() {
            imported = Some(origin(&envelope, record));
            if envelope.is_header() {
                if let Some(version) = loose::<u64>(envelope.version).filter(|version| *version > LATEST_VERSION) {
                    return Err(crate::Error::UnknownVersion { path, found: format!("version {version} of Pi's") });
                }
                inherited = inherited_records(&path, &envelope).unwrap_or_default();
                continue;
            }
            report.warn(position.line, "no header precedes it, so the session's id and directory are unknown");
        }
        if envelope.r#type.0 == "session_info" {
            name = loose(envelope.name);
        }
        let inherited = !inherited.is_empty() && inherited.contains(&envelope.identity(record));
        outline.add(Node { position, torn_bytes, inherited }, record, id_in(envelope.id), envelope.parent(), report);
    }
    let imported = imported.ok_or(crate::Error::NoSession { path, why: "none of its lines is a whole record" })?;
    outline.finish();
    Ok((outline, Filing { started_ms: started_ms.unwrap_or_default(), imported, name, owner: None }))
}

/// Without a header, the first record's hash stands in for the session's id.
fn origin(first: &Envelope<'_>, line: &str) -> Imported {
    let id = id_in(first.id).filter(|_| first.is_header());
    let source_id = id.map_or_else(|| jar_hash::Hash::of(line.as_bytes()).to_string(), str::to_owned);
    Imported { agent: Agent::Pi.name().into(), source_id, cwd: loose(first.cwd).unwrap_or_default() }
}

/// The records of the file that this one was forked from, if it is beside this one or still where it was.
fn inherited_records(path: &Path, header: &Envelope<'_>) -> Option<HashSet<Fingerprint>> {
    let parent: String = loose(header.parent_session)?;
    let beside = path.with_file_name(parent.rsplit(['/', '\\']).next()?);
    let read = |candidate: &Path| {
        let (mut lines, mut records) = (Lines::open(candidate).ok()?, HashSet::new());
        while let Some(line) = lines.next().ok()? {
            let record = line.text.unwrap_or_default();
            match Envelope::parse(&record) {
                Ok(found) if found.is_header() && id_in(found.id) == id_in(header.id) => return None,
                Ok(found) => drop(records.insert(found.identity(&record))),
                Err(_) => {}
            }
        }
        Some(records)
    };
    [Path::new(&parent), &beside].into_iter().filter(|candidate| candidate.is_file()).find_map(read)
}
