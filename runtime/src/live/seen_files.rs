//! Looks at files around a call, to record what the model knows of each and to refuse a `write` that is out of date.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use jar_events::diff::{Author, Snapshot};
use jar_events::tools::{Extent, SeenFile, Status, Version};
use jar_hash::Hash;
use jar_reducers::State;
use jar_reducers::state::tools::OpenCall;
use jar_reducers::state::tools::seen::Stale;
use jar_reducers::tools::args::HostCall;
use jar_reducers::tools::read_only::{Deed, Pattern, deeds};

use super::effects::Effects;
use crate::platform;
use crate::tools::text::Sampled;
use crate::tools::{self, Context, Outcome, ShownLines};

/// A larger file goes by its size and its time.
const MAX_HASHED_BYTES: u64 = 4 << 20;
const MAX_NAMED_PATHS: usize = 64;
/// A person is unlikely to save a file within so short a command.
const BRIEF_MS: u64 = 500;

/// The files that matter to a call, as they were before it.
pub(super) struct SeenFiles<'a> {
    state: &'a State,
    call: &'a HostCall,
    context: &'a Context,
    root: PathBuf,
    named: BTreeMap<String, Look>,
    /// The other files that the model knows as they are, with their times. A command may change any of them.
    known: Vec<(&'a SeenFile, Option<i64>)>,
}

type Learnt = (Option<Version>, Extent);

#[derive(Clone, Copy)]
struct Look {
    version: Option<Version>,
    stale: Option<Stale>,
}

impl Effects {
    pub(super) fn look_before<'a>(
        &self,
        state: &'a State,
        call: &'a HostCall,
        context: &'a Context,
        may_write: bool,
    ) -> SeenFiles<'a> {
        let root = jar_workspace::real_or_given(self.place.root());
        let header = self.session.history().header();
        let is_alone = header.parent.is_none() && header.owner.is_none();
        let began_ms = if is_alone { Some(header.created_ms) } else { None };
        let mut named = BTreeMap::new();
        for path in named_paths(call, context) {
            let Ok(real) = platform::real_path(&path) else { continue };
            let name = real.strip_prefix(&root).unwrap_or(&real).to_string_lossy().into_owned();
            let version = version_of(&real);
            named.insert(name.clone(), Look { version, stale: state.staleness(&name, version, began_ms) });
        }
        let mut known = Vec::new();
        if may_write && matches!(call, HostCall::Bash(_) | HostCall::External { .. }) {
            for file in state.seen.files().filter(|file| !named.contains_key(&file.path)) {
                let path = root.join(&file.path);
                let time = time_of(&path);
                let now =
                    if time == file.version.map(|seen| seen.modified_ns) { file.version } else { version_of(&path) };
                if state.staleness(&file.path, now, None).is_none() {
                    known.push((file, time));
                }
            }
        }
        SeenFiles { state, call, context, root, named, known }
    }
}

impl SeenFiles<'_> {
    /// Why the call may not run, if it is a `write`. An `edit` finds its place in the file as it is, and loses nothing.
    pub(super) fn refusal(&self, open: &OpenCall) -> Option<String> {
        let HostCall::Write(write) = self.call else { return None };
        let (name, look) = self.named.first_key_value()?;
        let again = "Read it again, and then make your change to what it holds now.";
        let (what, advice) = match look.stale {
            Some(Stale::Changed) => ("changed it since you last saw it", again.into()),
            Some(Stale::Created) => ("created it since you last looked", again.into()),
            Some(Stale::Deleted) => ("deleted it since you last saw it", "Read it again, if it must come back.".into()),
            Some(Stale::NeverRead) => ("changed it during this session", "Read it first, and keep their work.".into()),
            Some(Stale::UnreadFrom(line)) => (
                "changed it, and you have seen only a part since",
                format!("Read on from offset={line}, or use `edit`."),
            ),
            None if self.state.seen.is_news_to(open, name) => {
                ("changed it, and you wrote this call before you read that", again.into())
            }
            None => return None,
        };
        let is_hooked = self.state.diff.files.get(name).is_some_and(|file| file.by.hook);
        let who = if is_hooked { "a hook, or someone else," } else { "someone else" };
        Some(format!("Not run: {} is left as it is, because {who} {what}. {advice}", write.path))
    }

    /// What the model knows after the call, where that differs from before. `snapshot` followed the call.
    pub(super) fn after(&self, outcome: &Outcome, duration_ms: u64, snapshot: Option<&Snapshot>) -> Vec<SeenFile> {
        let is_own = |path: &str, is_named: bool| {
            let recorded = snapshot.and_then(|snapshot| is_own_change(snapshot, path));
            // A slow formatter and a person may both have written a file that the line does not name.
            recorded != Some(false) && (is_named || duration_ms < BRIEF_MS)
        };
        let mut seen = Vec::new();
        for (path, look) in &self.named {
            let learnt = match self.call {
                _ if outcome.status == Status::NotRun => None,
                HostCall::Read(_) => self.after_read(path, *look, outcome),
                HostCall::Write(_) | HostCall::Edit(_) if outcome.status == Status::Ok && look.stale.is_none() => {
                    Some((version_of(&self.root.join(path)), Extent::Known))
                }
                HostCall::Write(_) | HostCall::Edit(_) => None,
                _ => self.after_command(path, *look, outcome, is_own(path, true)),
            };
            seen.extend(learnt.map(|(version, extent)| SeenFile { path: path.clone(), version, extent }));
        }
        for (file, time_before) in &self.known {
            let path = self.root.join(&file.path);
            if time_of(&path) != *time_before && is_own(&file.path, false) {
                seen.push(SeenFile { path: file.path.clone(), version: version_of(&path), extent: Extent::Known });
            }
        }
        seen.retain(|file| self.state.seen.get(&file.path) != Some(file));
        seen
    }

    /// A change may be anywhere in the file, so only a reading from its first line to its last shows it for sure.
    fn after_read(&self, path: &str, look: Look, outcome: &Outcome) -> Option<Learnt> {
        let extent = match (look.stale, outcome.lines) {
            (None, _) if look.version.is_none() && self.root.join(path).exists() => return None,
            (None, _) => Extent::Known,
            (Some(stale), Some(ShownLines { first, next })) => {
                let unread_from = if let Stale::UnreadFrom(line) = stale { line } else { 1 };
                if first > unread_from {
                    return None;
                }
                next.map_or(Extent::Reread, |next| Extent::RereadBefore(next.max(unread_from)))
            }
            // It is gone, or has no lines: the result says all that `read` can.
            (Some(_), None) if look.version.is_none() || self.text_of(path).is_none() => Extent::Reread,
            (Some(_), None) => return None,
        };
        Some((look.version, extent))
    }

    /// The model may have seen any part of a file that a command or a search names.
    fn after_command(&self, path: &str, look: Look, outcome: &Outcome, is_own: bool) -> Option<Learnt> {
        let now = version_of(&self.root.join(path));
        let is_printed = || {
            let output = outcome.text.replace("\r\n", "\n");
            self.text_of(path).is_some_and(|text| !text.trim().is_empty() && output.contains(text.trim()))
        };
        let version = if is_own { now } else { look.version };
        match look.stale {
            // Most words of a command are no files.
            None if version.is_none() && self.state.seen.get(path).is_none() => None,
            None => Some((version, Extent::Known)),
            Some(_) if look.version.is_some() && version.is_none() => Some((None, Extent::Known)),
            Some(_) if is_printed() => Some((now, Extent::Reread)),
            Some(_) => None,
        }
    }

    /// As much of its text as `read` would look at to tell its encoding, and as the model would be shown it.
    fn text_of(&self, path: &str) -> Option<String> {
        let file = Sampled::open(&self.root.join(path)).ok()?;
        let text = String::from_utf8_lossy(&file.format()?.decode(&file.sample)?).replace("\r\n", "\n");
        Some(self.context.secrets.scrub(&text).into_owned())
    }
}

/// `None` if the snapshot lists no change to it, as for a file outside the project.
fn is_own_change(snapshot: &Snapshot, path: &str) -> Option<bool> {
    let mut changed = snapshot.changes.iter().map(|change| &change.path).chain(&snapshot.private_changes);
    changed.find(|changed| *changed == path)?;
    Some(matches!(snapshot.author_of(path), Author::Call(_)))
}

/// The paths that a call spells out. They need not exist.
pub(super) fn named_paths(call: &HostCall, context: &Context) -> BTreeSet<PathBuf> {
    let cwd = context.cwd.to_string_lossy();
    let words: Vec<String> = match call {
        HostCall::Bash(bash) => deeds(&bash.command, &cwd, &cwd).into_iter().flat_map(arguments).collect(),
        HostCall::Grep(grep) => grep.path.iter().cloned().collect(),
        _ => call.file_path().map(String::from).into_iter().collect(),
    };
    // A shell forgives no look-alike.
    let resolve = if call.command().is_some() { tools::resolve_exactly } else { tools::resolve };
    words.iter().take(MAX_NAMED_PATHS).map(|word| resolve(context, word)).collect()
}

fn arguments((directory, deed): (Pattern, Deed)) -> Vec<String> {
    let words = match deed {
        Deed::Run { args, .. } => args,
        Deed::Redirect { path, .. } => vec![path],
    };
    let operands = words.iter().filter_map(|word| word.pattern()).filter(|word| !word.text().starts_with('-'));
    operands.map(|word| directory.join(word).text()).collect()
}

/// `None` if no regular file can be read there.
fn version_of(path: &Path) -> Option<Version> {
    let file = platform::open_regular(path).ok()?;
    let facts = file.metadata().ok()?;
    let (modified_ns, mut content) = (modified_ns(&facts), Vec::new());
    if facts.len() > MAX_HASHED_BYTES {
        content = [facts.len().to_le_bytes(), modified_ns.to_le_bytes()].concat();
    } else {
        file.take(MAX_HASHED_BYTES).read_to_end(&mut content).ok()?;
    }
    Some(Version { digest: Hash::of(&content), modified_ns })
}

fn time_of(path: &Path) -> Option<i64> {
    path.metadata().ok().map(|facts| modified_ns(&facts))
}

fn modified_ns(facts: &Metadata) -> i64 {
    let since_epoch = facts.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    since_epoch.and_then(|span| span.as_nanos().try_into().ok()).unwrap_or(0)
}
