//! The other ways in which a session went on from a point: its parents' later work, and its branches and siblings.
//! What they did in the same directory must go too, or the files would not be those of the point.

use std::collections::BTreeMap;
use std::path::Path;

use jar_events::diff::{Author, Restore};
use jar_events::{Event, Recorded};
use jar_journal::{Point, SessionId, Store};
use jar_session::changes::snapshot_at;
use jar_session::{Result, Session};

use super::Snapshots;
use super::restore::{Move, moves_in};

/// Whose work is undone besides the session's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tries {
    /// Nobody's.
    None,
    /// That of its branches, and what its other relatives had done when it began to work.
    Earlier,
    /// All of its relatives', since a new try is about to begin.
    All,
}

struct Relative {
    id: SessionId,
    /// The last event that it has in common with the session.
    shared_seq: u64,
    /// Its first event that is neither shared nor inherited.
    first_seq: u64,
    is_descendant: bool,
}

/// `own` are the session's moves after `seq`. A relative that cannot be read is named in `notes`.
pub(super) fn moves(
    of: &Snapshots,
    seq: u64,
    tries: Tries,
    own: &[Move],
    notes: &mut Vec<String>,
) -> Result<Vec<Move>> {
    let Snapshots { store, root: project_root, session, .. } = of;
    let relatives = if tries == Tries::None { Vec::new() } else { relatives(store, session)? };
    if relatives.is_empty() {
        return Ok(Vec::new());
    }
    let began_ms = if tries == Tries::All { i64::MAX } else { began_ms(session)? };
    let root_then = snapshot_at(session, seq)?.map(|snapshot| snapshot.root);
    let is_here = |root: &String| {
        project_root == Path::new(root) || (Some(root) == root_then.as_ref() && !Path::new(root).exists())
    };
    let hooks_of = |id| store.marks(id).ok().and_then(|marks| marks.hooks);
    let (own_hooks, pass, mut moves) = (hooks_of(session.id()), store.for_one_pass(), Vec::new());
    for relative in relatives {
        // Each telling of another agent's run has all of its snapshots.
        if own_hooks.is_some() && hooks_of(relative.id) == own_hooks {
            continue;
        }
        let from_ms = if relative.shared_seq >= seq { Some(i64::MIN) } else { cleared_for(&relative, own) };
        let Some(from_ms) = from_ms else { continue };
        let times = from_ms..=if relative.is_descendant { i64::MAX } else { began_ms };
        let read =
            Session::open(&pass, relative.id).and_then(|other| moves_in(&other, relative.first_seq..=other.head_seq()));
        match read {
            Ok(all) => {
                moves.extend(all.into_iter().filter(|made| times.contains(&made.time_ms) && is_here(&made.to.root)));
            }
            Err(error) => notes.push(format!("what session {} changed stays: {error}", relative.id)),
        }
    }
    Ok(moves)
}

/// When a restore that is now to be undone made way for a try from an earlier point. That try is undone with it.
fn cleared_for(relative: &Relative, own: &[Move]) -> Option<i64> {
    // A rewind restores to a prompt, and branches just before it.
    let makes_way =
        |made: &&Move| matches!(made.by, Author::Restore(Restore::To(seq)) if seq <= relative.shared_seq + 1);
    own.iter().find(makes_way).map(|made| made.time_ms)
}

/// Of its first own event that is no note.
fn began_ms(session: &Session) -> Result<i64> {
    let time = |recorded: Recorded| if let Event::Note(_) = recorded.event { None } else { Some(recorded.time_ms) };
    Ok(session.find(session.inherited_seq() + 1.., time)?.unwrap_or(i64::MAX))
}

/// Every other session of its family, removed ones too, and no worker. Ancestors come first, the oldest leading.
fn relatives(store: &Store, session: &Session) -> Result<Vec<Relative>> {
    let mut forks = BTreeMap::<SessionId, Point>::new();
    for row in store.catalog()?.with_removed() {
        let row = row?;
        if let (Some(fork), None) = (row.parent, row.owner) {
            forks.insert(row.id, fork);
        }
    }
    // The bound ends a loop, which only a forged header could make.
    let above = |id| std::iter::successors(forks.get(&id), |fork| forks.get(&fork.session)).take(forks.len());
    let relative = |id, shared_seq: u64, is_descendant| {
        let first_seq = forks.get(&id).map_or(0, |fork: &Point| fork.seq).max(shared_seq) + 1;
        Relative { id, shared_seq, first_seq, is_descendant }
    };
    let (mut line, mut found, mut shared_seq) = (BTreeMap::from([(session.id(), u64::MAX)]), Vec::new(), u64::MAX);
    for fork in above(session.id()) {
        shared_seq = shared_seq.min(fork.seq);
        line.insert(fork.session, shared_seq);
        found.insert(0, relative(fork.session, shared_seq, false));
    }
    for id in forks.keys().copied().filter(|id| !line.contains_key(id)) {
        let mut shared_seq = u64::MAX;
        for fork in above(id) {
            shared_seq = shared_seq.min(fork.seq);
            if let Some(on_line) = line.get(&fork.session) {
                found.push(relative(id, shared_seq.min(*on_line), fork.session == session.id()));
                break;
            }
        }
    }
    Ok(found)
}
