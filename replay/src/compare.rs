//! Two sessions side by side.

use std::collections::HashMap;
use std::sync::Arc;

use jar_events::diff::FileChange;
use jar_events::tools::Status;
use jar_events::usage::{Totals, Usage};
use jar_events::{Bodies, Event};
use jar_hash::Hash;
use jar_journal::{Objects, SessionId};
use jar_runtime::models::Prices;
use jar_session::changes::{Comparison, file_change, snapshot_at};
use jar_session::{Located, Result};
use jar_workspace::Renames;
use serde::Serialize;

#[derive(Serialize)]
pub struct Compared {
    /// The last event that both hold, or 0.
    pub shared_events: u64,
    /// How many calls are alike before the first that differs, shared or not.
    pub alike_calls: usize,
    pub a: Side,
    pub b: Side,
    /// From A's files to B's. `None` if either lacks its snapshot.
    pub files: Option<Vec<FileChange>>,
    pub patch: Option<String>,
}

/// The figures count the shared events too.
#[derive(Serialize)]
pub struct Side {
    pub id: SessionId,
    pub events: u64,
    pub model: Option<String>,
    pub prompts: u64,
    /// Model responses.
    pub steps: u64,
    pub tool_calls: u64,
    pub tokens: Usage,
    pub(crate) cost_usd: Option<f64>,
    pub tasks_done: usize,
    pub tasks: usize,
    pub first_differing_call: Option<Call>,
    #[serde(skip)]
    pub totals: Totals,
}

#[derive(Clone, Serialize)]
pub struct Call {
    pub seq: u64,
    pub summary: String,
    #[serde(skip)]
    identity: (String, Option<serde_json::Value>),
    #[serde(skip)]
    is_not_run: bool,
}

impl Call {
    fn is_like(&self, other: &Self) -> bool {
        self.identity == other.identity && self.is_not_run == other.is_not_run
    }
}

pub fn compare(a: &Located, b: &Located, prices: &Prices) -> Result<Compared> {
    let (calls_a, calls_b) = (calls(a)?, calls(b)?);
    let alike_calls = calls_a.iter().zip(&calls_b).take_while(|(a, b)| a.is_like(b)).count();
    let shared_events = shared_events(a, b)?;
    let (files, patch) = tree_difference(a, b, shared_events)?.unzip();
    let (a, b) = (side(a, calls_a.get(alike_calls), prices)?, side(b, calls_b.get(alike_calls), prices)?);
    Ok(Compared { shared_events, alike_calls, a, b, files, patch })
}

/// An event's address covers all before it, so the shared ones can be found by halving.
fn shared_events(a: &Located, b: &Located) -> Result<u64> {
    let (mut shared, mut at_most) = (0, a.seq.min(b.seq));
    while shared < at_most {
        let middle = shared + (at_most - shared).div_ceil(2);
        if a.session.history().address(middle)? == b.session.history().address(middle)? {
            shared = middle;
        } else {
            at_most = middle - 1;
        }
    }
    Ok(shared)
}

fn calls(Located { session, seq, .. }: &Located) -> Result<Vec<Call>> {
    let (mut calls, mut places) = (Vec::new(), HashMap::new());
    for recorded in session.events(1..=*seq)? {
        match recorded.event {
            Event::ToolCall(call) => {
                let arguments = session.text(call.arguments)?;
                let summary = jar_describe::call(&call.name, &arguments);
                let identity = (call.name, serde_json::from_str(&arguments).ok());
                places.insert(call.id, calls.len());
                calls.push(Call { seq: recorded.seq, summary, identity, is_not_run: false });
            }
            Event::ToolResult(result) => {
                if let Some(place) = places.remove(&result.id).filter(|_| result.status == Status::NotRun) {
                    calls[place].is_not_run = true;
                    calls[place].summary.push_str(", not run");
                }
            }
            _ => {}
        }
    }
    Ok(calls)
}

fn side(Located { session, seq, .. }: &Located, first_differing_call: Option<&Call>, prices: &Prices) -> Result<Side> {
    let state = session.state_at(*seq)?;
    let ((tasks_done, tasks), totals) = (state.tasks.progress(), prices.applied(&state.usage).total);
    Ok(Side {
        id: session.id(),
        events: *seq,
        model: state.route.as_ref().map(|route| route.model.to_string()),
        prompts: state.counts.prompts,
        steps: state.counts.responses,
        tool_calls: state.counts.tool_calls,
        tokens: totals.usage,
        cost_usd: totals.cost().map(|cost| cost.usd()),
        tasks_done,
        tasks,
        first_differing_call: first_differing_call.cloned(),
        totals,
    })
}

fn tree_difference(a: &Located, b: &Located, fork: u64) -> Result<Option<(Vec<FileChange>, String)>> {
    let objects = Layered(a.session.history(), b.session.history());
    let (from, to) = (snapshot_at(&a.session, a.seq)?, snapshot_at(&b.session, b.seq)?);
    // A branch that changed nothing has the files of the point where it left the other.
    let at_fork = |other: &Located| if fork > 0 { snapshot_at(&other.session, fork) } else { Ok(None) };
    let (Some(from), Some(to)) = (from.or(at_fork(b)?), to.or(at_fork(a)?)) else { return Ok(None) };
    if [&from, &to].iter().any(|snapshot| objects.tree(&snapshot.tree.0).is_err()) {
        return Ok(None);
    }
    let comparison =
        Comparison { renames: Renames::Similar, ..Comparison::new(&objects, from.capture(), to.capture()) };
    let mut changes = comparison.raw()?;
    changes.retain(|change| !change.revealed);
    let patch = String::from_utf8_lossy(&jar_workspace::patch(&objects, &changes)?).into_owned();
    Ok(Some((changes.iter().map(file_change).collect(), patch)))
}

/// Objects from two places, so that trees that are stored apart can be compared.
pub(crate) struct Layered<'a>(pub &'a dyn Objects, pub &'a dyn Objects);

impl Objects for Layered<'_> {
    fn object(&self, hash: &Hash) -> jar_journal::Result<Arc<[u8]>> {
        self.0.object(hash).or_else(|error| self.1.object(hash).map_err(|_| error))
    }
}
