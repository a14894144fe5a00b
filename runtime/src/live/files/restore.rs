//! Undoing what a session did to its files. The merging and the writing are in `jar_workspace::restore`.

use std::ops::RangeInclusive;

use jar_events::Event;
use jar_events::diff::{Author, Restore, Snapshot};
use jar_journal::{Objects, Store};
use jar_reducers::state::diff::DiffState;
use jar_session::changes::{snapshot_before, unseen};
use jar_session::kept::{kept, latest_kept};
use jar_session::library::Arrivals;
use jar_session::session::States;
use jar_session::{Library, Result, Session};
use jar_workspace::RelPath;
use jar_workspace::restore::{Applied, Plan};

use super::bringing::Bringing;
pub use super::conflicts::OnConflict;
use super::databases::Databases;
use super::git_state::{Checkout, GitState};
pub use super::tries::Tries;
use super::undoing::{Changes, Undoing};
use super::{Scope, Snapshots, conflicts, evidence, round_trips, tries};
use crate::platform;

const MARKERS: &str = "restoring";

#[derive(Clone, Debug)]
pub struct Request {
    pub restore: Restore,
    /// Only these files and directories.
    pub only: Option<Vec<RelPath>>,
    pub on_conflict: OnConflict,
    /// Files that are restored although they are in conflict.
    pub ticked: Vec<RelPath>,
    pub tries: Tries,
}

impl Request {
    pub fn to(seq: u64) -> Self {
        Self {
            restore: Restore::To(seq),
            only: None,
            on_conflict: OnConflict::Stop,
            ticked: Vec::new(),
            tries: Tries::Earlier,
        }
    }
}

/// What happened from one snapshot to the next.
pub(super) struct Move {
    pub seq: u64,
    pub time_ms: i64,
    pub by: Author,
    pub from: Checkout,
    pub to: Checkout,
    pub changes: Changes,
}

/// What a restore would do now. It needs no lease, and changes neither the session nor the files.
pub fn preview(snapshots: &Snapshots, request: &Request) -> Result<Plan> {
    let session = &snapshots.session;
    let state = session.state_at(session.head_seq())?;
    let _pin = snapshots.store.lock_shared()?;
    let author = author_since_head(&snapshots.store, session, &state);
    let now = snapshots.take(&state.diff, Scope::WHOLE_TREE, author)?;
    plan(snapshots, &state.diff, &now, request)
}

/// Whose are the changes made since a session's last event, while nobody drove it?
pub(crate) fn author_since_head(store: &Store, session: &Session, state: &jar_reducers::State) -> Author {
    // A branch that cuts a call short is no crash: its parent recorded how the call ended.
    let is_cut = |parent: jar_journal::Point| {
        let last_seq = Session::open(store, parent.session).and_then(|parent| parent.last_worked_seq());
        last_seq.is_ok_and(|seq| seq > parent.seq)
    };
    let was_changing =
        state.diff.author_between_calls() != Author::Outside || state.turn.calls.iter().any(|call| call.is_writing());
    // What was under way on another machine wrote nothing here.
    let is_from_elsewhere = || Arrivals::of(store, session).has(session.head_seq());
    if was_changing && !is_from_elsewhere() && !session.fresh_fork().is_ok_and(|fork| fork.is_some_and(is_cut)) {
        Author::UNOBSERVED
    } else {
        Author::Outside
    }
}

/// `now` is a fresh snapshot that follows `before`, the state at the session's head.
pub(crate) fn plan(snapshots: &Snapshots, before: &DiffState, now: &Snapshot, request: &Request) -> Result<Plan> {
    let Snapshots { session, root, .. } = snapshots;
    let objects = session.history();
    let (mut moves, mut notes, mut bringing) = (Vec::new(), Vec::new(), None);
    match request.restore {
        Restore::To(seq) => {
            let arrivals = Arrivals::of(&snapshots.store, session);
            let mut own = moves_in(session, seq + 1..=session.head_seq())?;
            bringing = Bringing::to(snapshots, &arrivals, seq, now)?;
            if let Some(bringing) = &bringing {
                bringing.adopt(&mut own, &arrivals, now);
            }
            moves = tries::moves(snapshots, seq, request.tries, &own, &mut notes)?;
            moves.extend(own);
        }
        Restore::Undo(seq) => moves.extend(moves_in(session, seq..=seq)?),
    }
    if !before.elsewhere.is_empty() {
        moves.retain(|made| made.to.root == now.root);
    }
    let before = before.left_at(&now.root).unwrap_or(before);
    moves.sort_by_key(|made| made.time_ms);
    round_trips::cancel(&mut moves);
    let git = GitState::since(snapshots, request.restore, &moves, now)?;
    let mut changes = Undoing::default();
    for made in moves {
        changes.append(made.changes);
    }
    if let (Some(latest), Restore::To(_), false) = (latest_kept(objects, before), request.restore, now.starts_afresh) {
        changes.append(Changes::between(objects, latest, now)?);
    }
    changes.bridge_gaps(objects)?;
    if let Some(bringing) = &bringing {
        bringing.precede(&mut changes.files);
    }
    let (tree, hidden, only) = (now.kept().tree.0, unseen(objects, now.kept())?, request.only.as_deref());
    let objects = &objects.for_restoring(u64::MAX);
    let then = changes.from.map(|from| from.tree.0);
    let databases = Databases { root, objects, then, now: tree, before_logs: &changes.before_logs };
    let mut plan = conflicts::settle(changes.files.clone(), request, &git, |steps, force| {
        changes.sparing(steps, &databases, |steps| {
            Ok(jar_workspace::restore::plan(objects, steps, tree, &hidden, only, force)?)
        })
    })?;
    for action in &mut plan.actions {
        action.is_private = changes.is_private(&action.path);
    }
    let is_named = |path: &RelPath| only.is_none_or(|named| named.iter().any(|named| path.starts_with(named)));
    let force = request.on_conflict == OnConflict::Force;
    let may_touch = |dir: &RelPath| is_named(dir) && (force || git.objection(dir).is_none());
    jar_workspace::restore::plan_dirs(objects, &mut plan, &changes.dirs, (tree, &hidden), &may_touch, force)?;
    let lost = changes.losses(objects, tree, |path| root.join(path.as_path()).exists());
    for path in lost.into_iter().filter(|path| is_named(path)) {
        notes.push(format!("{path} was moved, deleted or changed, and cannot be put back: no snapshot holds it"));
    }
    plan.notes.extend(git.notes.into_iter().chain(notes));
    if let Some(bringing) = bringing {
        bringing.explain(&mut plan);
    }
    Ok(plan)
}

pub(super) fn moves_in(session: &Session, seqs: RangeInclusive<u64>) -> Result<Vec<Move>> {
    let pick = |event| if let Event::Snapshot(snapshot) = event { Some(snapshot) } else { None };
    let mut previous = session.find_back(seqs.start() - 1, |recorded| pick(recorded.event))?;
    let (mut snapshots, mut time_ms) = (Vec::new(), i64::MIN);
    session.each(seqs, |recorded| {
        // The journal's order holds, whatever the clock did.
        time_ms = time_ms.max(recorded.time_ms);
        snapshots.extend(pick(recorded.event).map(|snapshot| (recorded.seq, time_ms, snapshot)));
    })?;
    let mut moves = Vec::new();
    for (seq, time_ms, mut snapshot) in snapshots {
        if snapshot.changes_checkout {
            previous = snapshot_before(session, seq, &snapshot)?;
        }
        if let Some(from) = &previous
            && !snapshot.starts_afresh
        {
            evidence::complete_at(session, seq, time_ms, from, &mut snapshot)?;
            let changes = Changes::between(session.history(), kept(session.history(), from), &snapshot)?;
            let (from, to) = (Checkout::of(from), Checkout::of(&snapshot));
            moves.push(Move { seq, time_ms, by: snapshot.by.clone(), from, to, changes });
        }
        previous = Some(snapshot);
    }
    Ok(moves)
}

/// The project's most recent restore: its session and its event.
pub fn last_restore(library: &Library) -> Result<Option<(Session, u64)>> {
    let mut newest: Option<(i64, Session, u64)> = None;
    let (pass, states) = (library.store.for_one_pass(), States::default());
    for listed in library.all_with_parts()? {
        let listed = listed?;
        if newest.as_ref().is_some_and(|(time_ms, ..)| listed.row.used_ms < *time_ms) {
            break;
        }
        if !listed.in_project {
            continue;
        }
        let Ok(session) = Session::open(&pass, listed.row.id) else { continue };
        let is_own = |seq| seq > session.inherited_seq() && !Arrivals::of(&library.store, &session).has(seq);
        let own = states.at_head(&session)?.diff.last_restore.filter(|mark| is_own(mark.seq));
        if let Some(mark) = own.filter(|mark| newest.as_ref().is_none_or(|(time_ms, ..)| mark.time_ms > *time_ms)) {
            newest = Some((mark.time_ms, session, mark.seq));
        }
    }
    Ok(newest.map(|(_, session, seq)| (session, seq)))
}

/// Writes the files. For [`recover`], that counts as done once the session has grown past `seq`.
pub(crate) fn apply<'a>(to: &Snapshots, objects: &'a dyn Objects, plan: &Plan, seq: u64) -> Result<Applied<'a>> {
    let Snapshots { store, root, session, .. } = to;
    let marker = store.root().join(MARKERS).join(platform::name_for(root));
    Ok(jar_workspace::restore::apply(
        root,
        objects,
        plan,
        &marker,
        &format!("{}@{seq}", session.id()),
        platform::WHOLE_SYNC,
    )?)
}

/// Rolls back each restore that a crash cut short, and says what it did.
pub fn recover(store: &Store) -> Result<Vec<String>> {
    let mut reports = Vec::new();
    for entry in std::fs::read_dir(store.root().join(MARKERS)).into_iter().flatten().flatten() {
        let Some(interrupted) = jar_workspace::restore::interrupted(&entry.path(), platform::WHOLE_SYNC)? else {
            continue;
        };
        let noted =
            interrupted.note.split_once('@').and_then(|(id, seq)| Some((id.parse().ok()?, seq.parse::<u64>().ok()?)));
        if noted.is_some_and(|(id, seq)| store.history(id).is_ok_and(|history| history.head().0 > seq)) {
            interrupted.forget()?;
            continue;
        }
        reports.push(format!("a restore in {} was cut short, and is now rolled back", interrupted.root.display()));
        let edited = interrupted.roll_back(store.packs())?;
        reports.extend(edited.iter().map(|path| format!("{path} was edited after that restore, and is left as it is")));
    }
    Ok(reports)
}
