//! opencode's sessions: all of them in its database, or one in an export.

mod database;
mod hooks;
mod read;
mod start;
mod write;

use std::path::{Path, PathBuf};

use database::Database;
use jar_runtime::live::files::DATABASE_MAGIC;

use crate::agent::Parts;
use crate::documents;
use crate::import::Reader;
use crate::lines::Lines;
use crate::queue::Turn;
use crate::stores::{below, named_by};
use crate::{Agent, Error, Importer, Report, Result};

pub(crate) const PARTS: Parts =
    Parts { reader: &Files, hooks: Some(&hooks::Attach), target: Some(&write::Store), starter: Some(&start::Start) };

/// Each command's call and exit code, from the database in `directory`. None if that cannot be read.
pub(crate) fn exit_codes(directory: &Path) -> Vec<(String, i32)> {
    let sql = "SELECT data ->> '$.callID', data ->> '$.state.metadata.exit' FROM part \
        WHERE json_type(data, '$.state.metadata.exit') = 'integer' ORDER BY id";
    let database = Database::open(&directory.join("opencode.db"));
    database.and_then(|database| database.query(sql, [], |row| Ok((row.get(0)?, row.get(1)?)))).unwrap_or_default()
}

struct Files;

impl Reader for Files {
    /// Each release channel has a database of its own.
    fn stores(&self) -> Vec<PathBuf> {
        let Some(directory) = below("XDG_DATA_HOME", ".local/share", "opencode") else { return Vec::new() };
        let usual = directory.join(named_by("OPENCODE_DB").unwrap_or_else(|| "opencode.db".into()));
        let beside = directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let mut stores: Vec<_> = beside.filter(|file| *file != usual && self.is_database(file)).collect();
        stores.sort();
        stores.insert(0, usual);
        stores
    }

    fn recognizes_start(&self, start: &str) -> bool {
        let has = |sign| start.contains(sign);
        start.starts_with(DATABASE_MAGIC)
            || has(r#""info""#) && has(r#""messages""#) && (has(r#""ses_"#) || has(r#""parts""#))
    }

    fn is_database(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("opencode") && name.ends_with(".db")
    }

    fn companions(&self, _relatives: &crate::claude::Relatives, path: &Path) -> Vec<PathBuf> {
        let log = database::log_of(path);
        if log.is_file() { vec![log] } else { Vec::new() }
    }

    fn import(&self, importer: &Importer, turn: &Turn<'_>, lines: &mut Lines, report: &mut Report) -> Result<()> {
        import(importer, turn, lines, None, report)
    }

    fn file_of(&self, id: &str) -> Option<PathBuf> {
        // One that cannot be read is taken, so that the import says why.
        let may_hold = |path: &PathBuf| match Database::open(path).and_then(|database| database.sessions(Some(id))) {
            Ok(sessions) => !sessions.is_empty(),
            Err(_) => path.is_file(),
        };
        self.stores().into_iter().find(may_hold)
    }

    fn import_one(&self, importer: &Importer, turn: &Turn<'_>, path: &Path, id: &str) -> Result<Report> {
        let mut report = Report::new(path, Agent::Opencode);
        import(importer, turn, &mut Lines::open(path)?, Some(id), &mut report).map(|()| report)
    }
}

fn import(
    importer: &Importer,
    turn: &Turn<'_>,
    lines: &mut Lines,
    only: Option<&str>,
    report: &mut Report,
) -> Result<()> {
    let path = lines.path().to_owned();
    if lines.start(DATABASE_MAGIC.len() as u64)? == DATABASE_MAGIC.as_bytes() {
        let database = Database::open(&path)?;
        for session in database.sessions(only)? {
            let messages = database.messages(&session, report)?;
            read::conversation(&session, &messages, report).store(importer, turn, report)?;
        }
    } else {
        let export = documents::document(lines)?;
        let Some(messages) = export["messages"].as_array().filter(|_| export["info"]["id"].is_string()) else {
            return Err(Error::NoSession { path, why: "it resembles an export of opencode, but has no session" });
        };
        if !messages.is_empty() && messages.iter().all(|message| message["info"]["role"].is_null()) {
            let version = export["info"]["version"].as_str().unwrap_or("of an unknown version");
            return Err(Error::UnknownVersion { path, found: format!("an export of opencode {version}") });
        }
        read::conversation(&export["info"], messages, report).store(importer, turn, report)?;
    }
    if report.sessions.is_empty() { Err(Error::empty(&path)) } else { Ok(()) }
}
