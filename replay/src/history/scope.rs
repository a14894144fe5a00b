//! The sessions that may be asked about. A reference is looked up among these alone, and never on the disk.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use jar_journal::SessionId;
use jar_reducers::plain::one_line;
use jar_reducers::state::alias::alias;
use jar_session::library::Listed;
use jar_session::{Error, Library, Result, Session};

use super::LINE_COLUMNS;
use super::question::Stretch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Project,
    AllProjects,
}

pub(super) struct Scope {
    /// The last used first.
    pub sessions: Vec<Listed>,
    /// With the logs that other agents' sessions are joined from.
    ids: HashSet<SessionId>,
}

impl Scope {
    pub(super) fn of(library: &Library, reach: Reach) -> Result<Self> {
        let logs = library.all_with_parts()?.collect::<Result<Vec<_>>>()?;
        // A log too damaged to name its project could be any project's.
        let is_in = |log: &&Listed| reach == Reach::AllProjects || (log.in_project && !log.row.project.is_empty());
        let mut ids: HashSet<_> = logs.iter().filter(is_in).map(|log| log.row.id).collect();
        for Listed { row, .. } in &logs {
            if row.owner.is_some_and(|owner| ids.contains(&owner)) {
                ids.insert(row.id);
            }
        }
        let mut sessions = library.all()?.collect::<Result<Vec<_>>>()?;
        sessions.retain(|listed| ids.contains(&listed.row.id));
        Ok(Self { sessions, ids })
    }

    pub(super) fn has(&self, id: SessionId) -> bool {
        self.ids.contains(&id)
    }

    /// Another project's session gets the same refusal as one that does not exist.
    pub(super) fn find(&self, name: &str) -> Result<SessionId> {
        if let Ok(id) = name.parse()
            && self.has(id)
        {
            return Ok(id);
        }
        let number = name.parse::<u64>().ok();
        let is_meant = |Listed { row, number: own, .. }: &&Listed| match number {
            Some(_) => *own == number,
            None => {
                let id = row.id.as_str();
                row.name.as_deref() == Some(name) || (!name.is_empty() && id.starts_with(name)) || alias(id) == name
            }
        };
        let name = one_line(name, LINE_COLUMNS);
        match Vec::from_iter(self.sessions.iter().filter(is_meant))[..] {
            [only] => Ok(only.row.id),
            [] => Err(Error::usage(format!("this project has no session `{name}`"), "take an id from a search's hits")),
            _ => Err(Error::usage(format!("`{name}` could be several sessions"), "give the whole id")),
        }
    }
}

impl Stretch {
    /// Its events. An end past the session's own is taken for that.
    pub(super) fn within(&self, session: &Session) -> Result<RangeInclusive<u64>> {
        let (id, head) = (session.id(), session.head_seq());
        let (first, last) = (self.first.unwrap_or(1), self.last.unwrap_or(head).min(head));
        if first > last {
            let cause = format!("session {id} has no events from {first} to {}", self.last.unwrap_or(first));
            return Err(Error::usage(cause, format!("name some from 1 to {head}, the earlier first")));
        }
        Ok(first..=last)
    }
}
