//! The grammar of `SESSION[@SEQ]`, where `SESSION` is a number, an id or its prefix, a name, or a bundle's path.

use std::path::{Path, PathBuf};

use jar_journal::SessionId;
use jar_reducers::plain::one_line;
use jar_reducers::state::alias::alias;

use super::Listed;
use crate::{Error, Library, Result};

pub const BUNDLE_EXTENSION: &str = "replay";
const MAX_CANDIDATES: usize = 10;
const TITLE_COLUMNS: usize = 60;
const LIST_HINT: &str = "`jar sessions` lists this project's sessions, and `jar sessions --all` every project's";

/// What a reference names. No log has been opened yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    pub target: Target,
    pub seq: Option<u64>,
    pub(crate) by_number: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
pub enum Target {
    Stored(SessionId),
    #[display("{}", _0.display())]
    Bundle(PathBuf),
}

impl From<Target> for Found {
    fn from(target: Target) -> Self {
        Self { target, seq: None, by_number: false }
    }
}

impl Library {
    pub fn find(&self, reference: &str) -> Result<Found> {
        let unknown = |name: &str| self.unknown(name);
        let Some((session, seq)) = reference.rsplit_once('@') else {
            return self.session(reference)?.map_or_else(|| unknown(reference), Ok);
        };
        // An `@` may be part of a name or a path, but no name hides the events of a number or an id.
        let is_plain = is_number(session) || self.stored(session).is_some();
        if (!is_plain || self.cwd.join(reference).is_file())
            && let Some(whole) = self.session(reference)?
        {
            return Ok(whole);
        }
        match (self.session(session)?, seq.parse().ok().filter(|_| is_number(seq))) {
            (Some(found), Some(seq)) => Ok(Found { seq: Some(seq), ..found }),
            (Some(_), None) => Err(Error::usage(
                format!("`{seq}` in `{reference}` is not the number of an event"),
                format!("events count from 1, as in `{session}@1`; `jar replay {session}` shows them"),
            )),
            (None, Some(_)) => unknown(session),
            (None, None) => unknown(reference),
        }
    }

    fn session(&self, name: &str) -> Result<Option<Found>> {
        if name.is_empty() {
            return Ok(None);
        }
        if is_number(name) {
            return Ok(Some(Found { by_number: true, ..Target::Stored(self.numbered(name)?).into() }));
        }
        let path = self.cwd.join(name);
        let stored = match self.stored(name) {
            None if path.is_file() && (name.contains('/') || has_bundle_extension(name)) => None,
            None => self.named_or_prefixed(name)?,
            id => id,
        };
        Ok(stored.map(Target::Stored).or_else(|| path.exists().then_some(Target::Bundle(path))).map(Found::from))
    }

    fn stored(&self, name: &str) -> Option<SessionId> {
        let is_removed = |id| self.store.marks(id).is_ok_and(|marks| marks.removed);
        name.parse().ok().filter(|&id| self.store.has_session(id) && !is_removed(id))
    }

    fn numbered(&self, digits: &str) -> Result<SessionId> {
        let (wanted, mut seen) = (digits.parse().ok(), 0);
        for listed in self.all()? {
            let Listed { row, number: Some(number), .. } = listed? else { continue };
            if wanted == Some(number) {
                return Ok(row.id);
            }
            seen = number;
        }
        let root = self.project.root.display();
        Err(if seen == 0 {
            let hint = "start one with `jar run PROMPT`, or see other projects' with `jar sessions --all`";
            Error::usage(format!("there is no session {digits}: {root} has no sessions"), hint)
        } else {
            let plural = if seen == 1 { "" } else { "s" };
            let range = format!("{root} has {seen} session{plural}, from 1 (the last used) to {seen}");
            Error::usage(format!("there is no session {digits}: {range}"), LIST_HINT)
        })
    }

    /// A name in this project comes first, then a name in any project, then the start of an id, then aliases likewise.
    fn named_or_prefixed(&self, name: &str) -> Result<Option<SessionId>> {
        let mut ranks: [Vec<Listed>; 5] = Default::default();
        for listed in self.all_with_parts()? {
            let listed = listed?;
            if listed.row.name.as_deref() == Some(name) {
                ranks[usize::from(!listed.in_project)].push(listed);
            } else if listed.row.id.as_str().starts_with(name) {
                ranks[2].push(listed);
            } else if alias(listed.row.id.as_str()) == name {
                ranks[3 + usize::from(!listed.in_project)].push(listed);
            }
        }
        match ranks.iter().find(|rank| !rank.is_empty()).map(Vec::as_slice) {
            None => Ok(None),
            Some([only]) => Ok(Some(only.row.id)),
            Some(candidates) => Err(ambiguous(name, candidates)),
        }
    }

    /// What is plainly meant as a bundle is left for its reader to refuse.
    fn unknown(&self, name: &str) -> Result<Found> {
        if has_bundle_extension(name) {
            return Ok(Target::Bundle(self.cwd.join(name)).into());
        }
        Err(Error::usage(format!("no session has the number, id or name `{name}`, and no file that path"), LIST_HINT))
    }
}

pub(super) fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub(super) fn has_bundle_extension(name: &str) -> bool {
    Path::new(name).extension().is_some_and(|extension| extension == BUNDLE_EXTENSION)
}

pub(super) fn ambiguous(name: &str, candidates: &[Listed]) -> Error {
    let mut cause = format!("`{name}` is ambiguous: it could be any of {} sessions", candidates.len());
    for Listed { row, .. } in candidates.iter().take(MAX_CANDIDATES) {
        cause += &format!("\n  {}  {}", row.id, one_line(row.title.as_deref().unwrap_or_default(), TITLE_COLUMNS));
    }
    if candidates.len() > MAX_CANDIDATES {
        cause += &format!("\n  and {} more", candidates.len() - MAX_CANDIDATES);
    }
    Error::usage(cause, "give the whole id")
}
