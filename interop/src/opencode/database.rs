//! Reads opencode's database into the shape of its exports.
//!
//! The file also holds the user's credentials. So it is never copied, and only the session tables are read.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rusqlite::{Connection, ErrorCode, OpenFlags, Row};
use serde_json::{Value, json};

use crate::documents::{Loose, expect_few_values, expect_room, values_in};
use crate::lines::{Lines, decode};
use crate::{Error, Report, Result};

const LOCK_WAIT: Duration = Duration::from_secs(2);
/// The byte of the header that is 2 if the database keeps a write-ahead log.
const JOURNAL_MODE_AT: usize = 18;

pub(super) struct Database {
    connection: Connection,
    path: PathBuf,
    /// Its time when it was opened, if it is read without locks.
    unlocked_since: Option<SystemTime>,
}

pub(super) fn log_of(path: &Path) -> PathBuf {
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    log.into()
}

impl Database {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let file = path.canonicalize().map_err(Error::unreadable(path))?;
        let header = Lines::open(path)?.start(JOURNAL_MODE_AT as u64 + 1)?;
        // With locks, even a reader would leave a log and its index beside a database that nobody has open.
        let is_closed = header.get(JOURNAL_MODE_AT) == Some(&2) && !log_of(&file).exists();
        let unlocked_since = if is_closed { modified(path) } else { None };
        let has_index = log_of(&file).with_extension("db-shm").exists();
        let option = match (is_closed, has_index) {
            (true, _) => "immutable=1",
            (false, true) => "readonly_shm=1",
            (false, false) => "mode=ro",
        };
        let escaped: String = file.as_os_str().as_encoded_bytes().iter().map(|byte| format!("%{byte:02X}")).collect();
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let connection =
            Connection::open_with_flags(format!("file:{escaped}?{option}"), flags).and_then(|connection| {
                connection.busy_timeout(LOCK_WAIT)?;
                // One transaction sees one moment, however the database grows meanwhile.
                connection.execute_batch("BEGIN")?;
                Ok(connection)
            });
        let database = Self { connection: connection.map_err(failure(path))?, path: path.to_owned(), unlocked_since };
        database.expect_known_tables().map(|()| database)
    }

    fn expect_known_tables(&self) -> Result<()> {
        let tables =
            self.query("SELECT name FROM sqlite_master WHERE type = 'table'", [], |row| row.get::<_, String>(0))?;
        let (has, path) = (|name: &str| tables.iter().any(|table| table == name), self.path.clone());
        if !tables.iter().any(|table| table.starts_with("session_") || table == "session") {
            return Err(Error::NoSession { path, why: "it is a database, but not opencode's" });
        }
        let has_rows = |table: &str| -> Result<bool> {
            Ok(has(table) && !self.query(&format!("SELECT 1 FROM {table} LIMIT 1"), [], |_| Ok(()))?.is_empty())
        };
        if !["session", "message", "part"].into_iter().all(has) || has_rows("session_message")? && !has_rows("message")?
        {
            return Err(Error::UnknownVersion { path, found: "its tables are not those of opencode 1".into() });
        }
        Ok(())
    }

    /// All sessions, or else `only` and its subagents. Each comes after its parent, and the oldest first.
    pub(super) fn sessions(&self, only: Option<&str>) -> Result<Vec<Value>> {
        let mut sessions = self.query("SELECT * FROM session ORDER BY time_created, id", [], |row| {
            let optional = |column: &str| row.get::<_, Option<String>>(column).ok().flatten();
            let revert = optional("revert").and_then(|revert| serde_json::from_str::<Value>(&revert).ok());
            Ok(json!({
                "id": row.get::<_, String>("id")?,
                "parentID": optional("parent_id"),
                "directory": row.get::<_, String>("directory")?,
                "time": {"created": row.get::<_, i64>("time_created")?},
                "revert": revert,
            }))
        })?;
        if let Some(only) = only {
            let mut family = vec![json!(only)];
            sessions.retain(|session| {
                let belongs = family.contains(&session["id"]) || family.contains(&session["parentID"]);
                if belongs {
                    family.push(session["id"].clone());
                }
                belongs
            });
        }
        Ok(sessions)
    }

    pub(super) fn messages(&self, session: &Value, report: &mut Report) -> Result<Vec<Value>> {
        let id = session["id"].text();
        let size = "SELECT total(octet_length(data)) FROM part WHERE session_id = ?1 \
            UNION ALL SELECT total(octet_length(data)) FROM message WHERE session_id = ?1";
        let bytes: f64 = self.query(size, [id], |row| row.get::<_, f64>(0))?.into_iter().sum();
        expect_room(&self.path, bytes as u64)?;
        let (mut parts, mut values) = (HashMap::<String, Vec<Value>>::new(), 0);
        for (message, part) in
            self.rows("SELECT message_id, data FROM part WHERE session_id = ?1 ORDER BY id", id, &mut values, report)?
        {
            parts.entry(message).or_default().push(part);
        }
        let rows = self.rows(
            "SELECT id, data FROM message WHERE session_id = ?1 ORDER BY time_created, id",
            id,
            &mut values,
            report,
        )?;
        if rows.is_empty() && self.is_in_newer_table(id) {
            report.skip(0, format!("session {id} is in the tables of a newer opencode, which a newer jar may read"));
        }
        if self.unlocked_since.is_some_and(|since| modified(&self.path) != Some(since)) {
            return Err(Error::InUse { path: self.path.clone(), why: "opencode changed it while it was read" });
        }
        let whole = |(id, mut info): (String, Value)| {
            let parts = parts.remove(&id).unwrap_or_default();
            info["id"] = id.into();
            Value::from_iter([("info", info), ("parts", parts.into())])
        };
        Ok(rows.into_iter().map(whole).collect())
    }

    fn is_in_newer_table(&self, session: &str) -> bool {
        let rows = self.query("SELECT 1 FROM session_message WHERE session_id = ?1 LIMIT 1", [session], |_| Ok(()));
        rows.is_ok_and(|rows| !rows.is_empty())
    }

    /// `sql` selects a message's id and a JSON object. `values` counts those of the whole session.
    fn rows(&self, sql: &str, session: &str, values: &mut u64, report: &mut Report) -> Result<Vec<(String, Value)>> {
        let texts = self.query(sql, [session], |row| {
            let data = row.get_ref(1)?.as_bytes().unwrap_or_default();
            Ok((row.get::<_, String>(0)?, decode(data).into_owned()))
        })?;
        *values += texts.iter().map(|(_, text)| values_in(text.as_bytes())).sum::<u64>();
        expect_few_values(&self.path, *values)?;
        let parse = |(id, text): (String, String)| (id, serde_json::from_str::<Value>(&text).unwrap_or_default());
        let mut rows = Vec::from_iter(texts.into_iter().map(parse));
        for (message, _) in rows.extract_if(.., |(_, data)| !data.is_object()) {
            report.skip(0, format!("a row of message {message} in session {session} is not valid JSON"));
        }
        Ok(rows)
    }

    pub(super) fn query<T>(
        &self,
        sql: &str,
        parameters: impl rusqlite::Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut statement = self.connection.prepare(sql).map_err(failure(&self.path))?;
        let rows = statement.query_map(parameters, read).map_err(failure(&self.path))?;
        rows.collect::<rusqlite::Result<_>>().map_err(failure(&self.path))
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}

fn failure(path: &Path) -> impl FnOnce(rusqlite::Error) -> Error {
    move |error| {
        let path = path.to_owned();
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
                Error::InUse { path, why: "the database is locked by another program" }
            }
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                Error::Damaged { path, cause: error.to_string() }
            }
            None | Some(ErrorCode::Unknown) => {
                Error::UnknownVersion { path, found: format!("its tables are not those of opencode 1 ({error})") }
            }
            Some(_) => Error::Unreadable { path, cause: std::io::Error::other(error) },
        }
    }
}
