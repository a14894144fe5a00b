//! The sessions behind commits, found by what the commits change. docs/reference/history.md describes it.

pub(crate) mod files;
pub(crate) mod git;
pub(crate) mod lines;
pub(crate) mod stretch;
mod whole_files;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::ControlFlow;
use std::sync::Arc;

use files::FileWork;
pub use git::{Commit, Repository};
use jar_journal::{CatalogRow, Flags, SessionId};
use jar_reducers::limits::MAX_RANGE_COMMITS;
use jar_session::{Library, Result, Session};
use stretch::Stretch;
use whole_files::WholeFiles;

use crate::Cause;
use crate::blame::Blamer;

pub const TRAILER: &str = "Jar-Session";

pub struct Behind {
    /// Oldest first.
    pub sessions: Vec<SessionId>,
    /// What could not be read, and was left out.
    pub warnings: Vec<String>,
}

/// The sessions behind the commits of `range`. A commit that is named without a range stands for itself alone.
pub fn sessions_behind(library: &Library, range: &str) -> Result<Behind> {
    Ok(shares_behind(library, range)?.0)
}

/// [`sessions_behind`], and for each log that gave something, the last event of its last turn that did.
pub fn turns_behind(library: &Library, range: &str) -> Result<(Behind, BTreeMap<SessionId, u64>)> {
    let ((behind, shares), mut through) = (shares_behind(library, range)?, BTreeMap::new());
    for share in &shares {
        through.insert(share.session, share.ended_seq(library)?);
        for calls in share.calls.chunk_by(|a, b| a.session == b.session).filter(|it| it[0].session != share.session) {
            let part = Share { session: calls[0].session, lines: 0, calls: calls.into(), named_seq: None };
            through.insert(part.session, part.ended_seq(library)?);
        }
    }
    Ok((behind, through))
}

fn shares_behind(library: &Library, range: &str) -> Result<(Behind, Vec<Share>)> {
    let (mut linker, mut shares) = (Linker::open(library)?, Vec::new());
    for commit in linker.repository.named(range, MAX_RANGE_COMMITS)?.iter().rev() {
        for share in linker.link(commit)?.shares {
            add_share(&mut shares, share);
        }
    }
    let sessions = shares.iter().map(|share| share.session).collect();
    Ok((Behind { sessions, warnings: linker.take_warnings() }, shares))
}

/// What one session, with its workers and subagents, gave to a commit.
#[derive(Clone)]
pub struct Share {
    pub session: SessionId,
    /// Those that it wrote, without blank ones.
    pub lines: u64,
    /// Empty if only a trailer names the session.
    pub calls: Vec<Arc<Cause>>,
    /// The event that a trailer names.
    pub named_seq: Option<u64>,
}

impl Share {
    /// Something other than its calls may have made each of their changes.
    pub fn is_uncertain(&self) -> bool {
        self.named_seq.is_none() && self.calls.iter().all(|call| call.uncertain)
    }

    /// In the order in which they were given.
    pub fn prompts(&self) -> Vec<&str> {
        let mut prompts: Vec<_> = self.calls.iter().filter_map(|call| call.prompt.as_deref()).collect();
        prompts.dedup();
        prompts
    }

    /// The end of the last turn that gave something.
    pub fn last_seq(&self, library: &Library) -> Result<u64> {
        Ok(Stretch::of(library, &Session::open(&library.store, self.session)?, self)?.worked_seq)
    }

    /// Where that turn ended, at the end of a step.
    fn ended_seq(&self, library: &Library) -> Result<u64> {
        let session = Session::open(&library.store, self.session)?;
        let stretch = Stretch::of(library, &session, self)?;
        let mut last = stretch.ended_seq.max(self.named_seq.unwrap_or(0));
        if last < stretch.worked_seq {
            session.history().scan(last + 1..=stretch.worked_seq, |seq, record| {
                if record.flags.contains(Flags::STEP) {
                    return ControlFlow::Break(());
                }
                last = seq;
                ControlFlow::Continue(())
            })?;
        }
        Ok(last)
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        self.lines += other.lines;
        self.named_seq = self.named_seq.max(other.named_seq);
        self.calls.extend(other.calls);
        self.calls.sort_by_key(|call| (call.session, call.seq));
        self.calls.dedup_by_key(|call| (call.session, call.seq));
    }
}

pub(crate) fn add_share(shares: &mut Vec<Share>, share: Share) {
    match shares.iter_mut().find(|known| known.session == share.session) {
        Some(known) => known.absorb(share),
        None => shares.push(share),
    }
}

/// Who made one commit.
pub struct Link {
    /// The one with the most lines first.
    pub shares: Vec<Share>,
    /// Added lines that no recorded call wrote, without blank ones.
    pub other_lines: u64,
    pub(crate) files: Vec<FileWork>,
}

/// Links many commits, and reads each session once.
pub struct Linker<'a> {
    pub repository: Repository,
    library: &'a Library,
    blamer: Blamer<'a>,
    whole_files: WholeFiles,
    listed_as: HashMap<SessionId, SessionId>,
    warnings: BTreeSet<String>,
}

impl<'a> Linker<'a> {
    pub fn open(library: &'a Library) -> Result<Self> {
        let (repository, blamer) = (Repository::of(&library.project)?, Blamer::open(library)?);
        let (whole_files, listed_as, warnings) = Default::default();
        Ok(Self { repository, library, blamer, whole_files, listed_as, warnings })
    }

    pub fn link(&mut self, commit: &Commit) -> Result<Link> {
        let files = if commit.is_cut_off {
            self.warnings.insert(format!(
                "this shallow clone ends at {}, so what that commit changed is unknown; `git fetch --unshallow` mends it",
                commit.short_id()
            ));
            Vec::new()
        } else {
            self.files(&commit.parents, commit)?
        };
        if files.iter().any(|file| file.is_unread) {
            self.warnings
                .insert("some authors are unknown: of submodules, or files too large or not in this clone".into());
        }
        let mut shares = self.shares(&files);
        for (session, named_seq) in trailers(&commit.message).into_iter().filter_map(named_point) {
            // Anyone can write a trailer, and it must not draw another project's session into a push.
            let is_here = |row: &CatalogRow| !row.removed && self.library.project.owns(&row.project);
            if let Some(row) = self.library.store.catalog_row(session).filter(is_here) {
                let named_seq = Some(named_seq.unwrap_or(row.events).min(row.events));
                add_share(&mut shares, Share { session, lines: 0, calls: Vec::new(), named_seq });
            }
        }
        let other_lines = files.iter().map(|file| file.unclaimed.len() as u64).sum();
        Ok(Link { shares, other_lines, files })
    }

    pub(crate) fn shares<'f>(&mut self, files: impl IntoIterator<Item = &'f FileWork>) -> Vec<Share> {
        let mut shares = Vec::new();
        for (call, lines) in files.into_iter().flat_map(|file| &file.calls) {
            let session = self.listed_as(call.session);
            add_share(&mut shares, Share { session, lines: *lines, calls: vec![call.clone()], named_seq: None });
        }
        shares.sort_by_key(|share| Reverse(share.lines));
        shares
    }

    /// The session that `jar sessions` shows for a worker, a subagent or one log of a run.
    fn listed_as(&mut self, id: SessionId) -> SessionId {
        let store = &self.library.store;
        *self.listed_as.entry(id).or_insert_with(|| {
            let mut passed = vec![id];
            while let Some(row) = store.catalog_row(passed[passed.len() - 1]) {
                let whole = row.part_of.filter(|part| row.events <= part.through_seq).map(|part| part.whole);
                match whole.or(row.owner) {
                    Some(above) if !passed.contains(&above) && store.catalog_row(above).is_some() => passed.push(above),
                    _ => break,
                }
            }
            passed[passed.len() - 1]
        })
    }

    /// What could not be read so far, and was left out.
    pub fn take_warnings(&mut self) -> Vec<String> {
        self.warnings.extend(self.blamer.take_warnings());
        self.warnings.extend(self.whole_files.warnings.drain(..));
        std::mem::take(&mut self.warnings).into_iter().collect()
    }
}

/// Anywhere in the message, since a squash indents trailers and moves them out of the last paragraph.
pub fn trailers(message: &str) -> Vec<&str> {
    let fields = message.lines().filter_map(|line| line.split_once(':'));
    fields.filter(|(key, _)| key.trim().eq_ignore_ascii_case(TRAILER)).map(|(_, value)| value.trim()).collect()
}

/// Only a whole id counts: a stranger's commit must not name a file, or a number in this user's list.
pub fn named_point(trailer: &str) -> Option<(SessionId, Option<u64>)> {
    match trailer.split_once('@') {
        Some((id, seq)) => Some((id.parse().ok()?, Some(seq.parse().ok()?))),
        None => Some((trailer.parse().ok()?, None)),
    }
}
