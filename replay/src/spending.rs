//! What one session cost, with those that worked for it.

use std::collections::HashMap;

use jar_events::usage::Totals;
use jar_events::workers::WorkerId;
use jar_journal::{CatalogRow, SessionId, Store};
use jar_reducers::state::usage::{Bill, UsageState};
use jar_reducers::{BUILD, State};
use jar_runtime::models::Prices;
use jar_runtime::platform::cached;
use jar_session::session::{States, WorkerPart};
use jar_session::{Library, Located, Result, Session};
use serde::{Deserialize, Serialize};

/// What a report needs, beside a session's events, to say its cost and what its subagents did.
#[derive(Default)]
pub struct Costing {
    pub prices: Prices,
    subagents: Bill,
    /// The sessions of its subagents, or none if one cannot be opened.
    pub(crate) parts: Vec<WorkerPart>,
}

impl Costing {
    pub fn of(library: &Library, located: &Located, prices: Prices) -> Result<Self> {
        let subagents = bill_of(&library.store, &Subagents::at(library, located)?, &prices, &States::default());
        Ok(Self { prices, subagents, parts: Subagents::parts(library, located).unwrap_or_default() })
    }

    /// The session's own bill, and that with its workers and subagents.
    pub(crate) fn bills(&self, state: &State) -> (Bill, Bill) {
        let own = self.prices.applied(&state.usage).bill();
        (own, sum([own, workers(state), self.subagents]))
    }
}

/// Another agent's subagents, by the session that started them. No event names them, as one does jar's workers.
#[derive(Default)]
pub struct Subagents(HashMap<SessionId, Vec<CatalogRow>>);

impl Subagents {
    pub fn in_store(library: &Library) -> Result<Self> {
        let mut subagents = Self::default();
        for row in library.store.subagents()? {
            if let Some(owner) = row.owner {
                subagents.0.entry(owner).or_default().push(row);
            }
        }
        Ok(subagents)
    }

    /// Those that had ended by that point.
    pub fn at(
        library: &Library,
        Located { session, seq, at_head, is_bundle, .. }: &Located,
    ) -> Result<Vec<CatalogRow>> {
        if *is_bundle || session.history().header().source.is_none() {
            return Ok(Vec::new());
        }
        let mut rows = Self::in_store(library)?.below(session.id());
        if !at_head {
            let time_ms = session.state_at(*seq)?.time_ms;
            rows.retain(|row| row.updated_ms <= time_ms);
        }
        Ok(rows)
    }

    /// Their sessions, from the store or from the bundle. They are numbered as if they were workers.
    pub fn parts(library: &Library, located: &Located) -> Result<Vec<WorkerPart>> {
        let mut sessions: Vec<Session> = Vec::new();
        if located.is_bundle {
            let workers = located.session.worker_heads(located.session.head_seq())?;
            sessions.extend(located.session.history().bundled_workers()?.into_iter().map(Session::from));
            sessions.retain(|session| !workers.iter().any(|(_, head)| head.session == session.id()));
        }
        let mut rows = Self::at(library, located)?;
        rows.sort_by_key(|row| (row.created_ms, row.id));
        for row in rows {
            sessions.push(Session::open(&library.store, row.id)?);
        }
        let part = |(number, session): (u32, Session)| WorkerPart {
            worker: WorkerId(number),
            seq: session.head_seq(),
            session,
        };
        Ok((1..).zip(sessions).map(part).collect())
    }

    /// [`Self::parts`], after those of jar's own workers that can be read.
    pub fn with_workers(library: &Library, located: &Located) -> Result<Vec<WorkerPart>> {
        let workers = located.session.workers(located.seq)?.into_iter().flatten();
        Ok(workers.chain(Self::parts(library, located)?).collect())
    }

    /// At any depth.
    pub fn below(&self, root: SessionId) -> Vec<CatalogRow> {
        let (mut rows, mut owners) = (Vec::new(), vec![root]);
        while let Some(owner) = owners.pop() {
            for row in self.0.get(&owner).into_iter().flatten().filter(|row| row.id != root) {
                owners.push(row.id);
                rows.push(row.clone());
            }
        }
        rows
    }

    /// The session's own bill, and that with its workers and subagents. `None` if it cannot be read.
    pub fn bills(&self, store: &Store, row: &CatalogRow, prices: &Prices, states: &States) -> Option<(Bill, Bill)> {
        let spending = Spending::of(store, row, states).ok()?;
        let own = prices.applied(&spending.whole).bill();
        Some((own, sum([own, spending.workers, bill_of(store, &self.below(row.id), prices, states)])))
    }
}

/// One that cannot be read counts as a call of unknown cost.
fn bill_of(store: &Store, subagents: &[CatalogRow], prices: &Prices, states: &States) -> Bill {
    sum(subagents.iter().map(|row| match Spending::of(store, row, states) {
        Ok(Spending { whole, since_parent, .. }) => prices.applied(&since_parent.unwrap_or(whole)).bill(),
        Err(_) => Bill { unreported_calls: 1, ..Bill::default() },
    }))
}

/// As of their last reports.
fn workers(state: &State) -> Bill {
    let listed = sum(state.workers.by_id.values().map(|worker| Bill { totals: worker.totals(), unreported_calls: 0 }));
    Bill { totals: Totals { known_cost: state.workers.known_cost(), ..listed.totals }, ..listed }
}

fn sum(bills: impl IntoIterator<Item = Bill>) -> Bill {
    let mut all = Bill::default();
    for bill in bills {
        all += bill;
    }
    all
}

/// A session's usage at its head, without prices. It is cached, so that a list opens no log twice.
#[derive(Serialize, Deserialize)]
struct Spending {
    whole: UsageState,
    /// Without what it inherited, for a subagent that is a branch.
    since_parent: Option<UsageState>,
    workers: Bill,
}

impl Spending {
    fn of(store: &Store, row: &CatalogRow, states: &States) -> Result<Self> {
        let path = store.spending_dir().join(row.id.as_str());
        cached(&path, &(BUILD.to_owned(), row.events, row.updated_ms), || Self::read(store, row, states))
    }

    fn read(store: &Store, row: &CatalogRow, states: &States) -> Result<Self> {
        let session = Session::open(store, row.id)?;
        let state = states.at_head(&session)?;
        let mut since_parent = None;
        if row.parent.is_some() && row.owner.is_some() {
            let mut start = session.state_at(session.inherited_seq())?;
            start.usage = Default::default();
            since_parent = Some(UsageState::clone(&session.apply_through(start, session.head_seq())?.usage));
        }
        Ok(Self { whole: UsageState::clone(&state.usage), since_parent, workers: workers(&state) })
    }
}
