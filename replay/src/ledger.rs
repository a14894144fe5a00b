//! Spend across sessions, with the history that they share counted once.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::ControlFlow;
use std::sync::Arc;

use jar_events::usage::Usage;
use jar_events::{Origin, Recorded};
use jar_hash::Hash;
use jar_journal::{Folds, Forks, Header, SessionId};
use jar_reducers::state::usage::{Expense, UsageState};
use jar_reducers::{State, apply};
use jar_runtime::live::Recorder;
use jar_session::{Result, Session};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::events::scan_verified;
use crate::filter::{Credits, Selection};

const UNKNOWN: &str = jar_describe::figures::UNKNOWN;

/// What the calls are grouped by.
pub enum Grouping {
    Agent,
    Model,
    Day(TimeZone),
    /// The git branch that the session was on at the time.
    Branch,
    Author,
}

impl Grouping {
    fn name(&self, recorded: &Recorded, expense: &Expense<'_>, credits: Option<&Credits<'_>>) -> String {
        match (self, credits) {
            (Self::Model, _) => expense.model.to_string(),
            (Self::Day(zone), _) => Timestamp::from_millisecond(recorded.time_ms)
                .map_or_else(|_| UNKNOWN.into(), |time| zone.to_datetime(time).date().to_string()),
            (_, None) => UNKNOWN.into(),
            (Self::Agent, Some(credits)) => credits.agent(recorded.seq).into(),
            (Self::Branch, Some(credits)) => credits.branch(recorded.seq).into(),
            (Self::Author, Some(credits)) => credits.author(recorded.seq).into(),
        }
    }
}

/// Shared history goes to the first session added that has it. No prices are applied.
#[derive(Default)]
pub struct Ledger {
    pub spent: UsageState,
    /// In the order added, without those that spent nothing of their own.
    pub by_session: Vec<(SessionId, UsageState)>,
    pub by_group: BTreeMap<String, UsageState>,
    grouping: Option<Grouping>,
    since_ms: Option<i64>,
    /// How far each log has been read. Branches and bundles share their ancestors' logs.
    read_through: HashMap<SessionId, u64>,
    /// The states from which branches go on.
    states: Arc<Folds<State>>,
    /// The address of each call. An imported bundle or a repair holds its own copy of shared events.
    met: HashSet<jar_hash::Hash>,
    /// The session in which each imported call was first met. Another agent's fork holds its own copy of them.
    imported: BTreeMap<Hash, SessionId>,
    /// The other agent's session behind each log. A subagent's is that of its owner.
    sources: HashMap<SessionId, String>,
    /// By source and tokens: how many more such calls its recording has had than its imports.
    lead_of_recording: HashMap<(String, [u64; 4]), i64>,
}

/// One account of another agent's session. `jar record` and `jar import` may each have given one.
struct Account {
    source: String,
    is_recording: bool,
}

impl Ledger {
    /// One that leaves out the calls that ended before `since_ms`.
    pub fn new(since_ms: Option<i64>, grouping: Option<Grouping>) -> Self {
        Self { since_ms, grouping, ..Self::default() }
    }

    /// Says where the sessions to come leave each other, so that no event is read again for a branch's sake.
    pub fn expect(&mut self, forks: Forks) {
        self.states = Arc::new(Folds::new(forks));
    }

    /// Adds those calls through `last_seq` that `selection` admits. After an error, what could be read stays counted.
    pub fn add(&mut self, session: &Session, last_seq: u64, selection: &Selection) -> Result<()> {
        let (id, logs) = (session.id(), session.history().lineage());
        // A branch may leave its parent among the events that the parent inherited.
        let newest_first = || logs.iter().rev().filter(|(_, seqs)| !seqs.is_empty());
        let shared = newest_first().find_map(|(log, seqs)| Some(*self.read_through.get(&log.id)?.min(seqs.end())));
        let shared_seq = shared.unwrap_or(0).min(last_seq);
        let account = logs.first().and_then(|(root, _)| self.account_of(root, id));
        let is_subagent = logs.first().is_some_and(|(root, _)| root.owner.is_some() && root.source.is_some());
        let is_by_credit = matches!(self.grouping, Some(Grouping::Agent | Grouping::Branch | Grouping::Author));
        let credits =
            if is_by_credit || selection.tells_events_apart() { Some(selection.credits(session)?) } else { None };
        let (mut own, mut read_seq, states) = (UsageState::default(), shared_seq, self.states.clone());
        let mut count = |state: &mut State, recorded: Recorded, address: Hash| {
            if let Some(mut expense) = Expense::of(&recorded.event, state)
                && self.met.insert(address)
                && self.admit(id, &recorded)
                && (account.as_ref().filter(|_| recorded.origin == Origin::Imported))
                    .is_none_or(|account| self.is_first_to_report(account, expense.spend.usage))
                && credits.as_ref().is_none_or(|credits| credits.admits(recorded.seq))
            {
                if is_subagent && recorded.origin == Origin::Imported && expense.role == state.routing.role() {
                    expense.role = "subagent".into();
                }
                own.add(&expense);
                self.spent.add(&expense);
                if let Some(grouping) = &self.grouping {
                    let name = grouping.name(&recorded, &expense, credits.as_ref());
                    self.by_group.entry(name).or_default().add(&expense);
                }
            }
            apply(state, recorded.time_ms, &recorded.event);
            read_seq = recorded.seq;
        };
        let scanned = states.fold(session.history(), last_seq, State::default(), |state, seqs| {
            let mut state = session.advance(state, shared_seq.min(*seqs.end()))?;
            let scanned = scan_verified(session, state.seq + 1..=*seqs.end(), |recorded, address, _| {
                count(&mut state, recorded, address);
                Ok(ControlFlow::Continue(()))
            });
            scanned.map(|()| state)
        });
        let read = newest_first().take_while(|(_, seqs)| *seqs.end() > shared_seq);
        for (log, seqs) in read.filter(|(_, seqs)| *seqs.start() <= read_seq) {
            let through = self.read_through.entry(log.id).or_default();
            *through = read_seq.min(*seqs.end()).max(*through);
        }
        if own != UsageState::default() {
            self.by_session.push((id, own));
        }
        scanned.map(drop)
    }

    fn account_of(&mut self, root: &Header, session: SessionId) -> Option<Account> {
        let own = root.source.as_ref()?;
        // Claude Code's subagents are `SESSION/AGENT`, and Codex's are threads of their own.
        let owners = root.owner.and_then(|owner| self.sources.get(&owner));
        let source = owners.unwrap_or(own).split('/').next()?.to_owned();
        self.sources.insert(session, source.clone());
        Some(Account { source, is_recording: root.id == Recorder::session_id(own) })
    }

    /// The two accounts share no ids, so their calls are paired off by their tokens.
    fn is_first_to_report(&mut self, account: &Account, usage: Usage) -> bool {
        let tokens = [usage.input, usage.output, usage.cache_read, usage.cache_write];
        let lead = self.lead_of_recording.entry((account.source.clone(), tokens)).or_default();
        let side = if account.is_recording { 1 } else { -1 };
        *lead += side;
        lead.signum() == side
    }

    fn admit(&mut self, session: SessionId, recorded: &Recorded) -> bool {
        if self.since_ms.is_some_and(|since_ms| recorded.time_ms < since_ms) {
            return false;
        }
        // The payload holds the model, the usage and the hashes of the content.
        let identity = || Hash::of(&[&recorded.time_ms.to_le_bytes()[..], &recorded.event.encode()].concat());
        recorded.origin != Origin::Imported || *self.imported.entry(identity()).or_insert(session) == session
    }
}
