//! The scratch project's git repository. It is made before any program runs there, and shares nothing with today's.

use std::fs;
use std::io;
use std::path::Path;
use std::process::Command;

use jar_reducers::limits::MAX_LENT_HISTORY_BYTES;
use jar_workspace::{GitDirs, GitFacts, GitProgram, ObjectFormat, RelPath};

/// The scratch home's. No repository pushes over a network, even where one is granted.
pub(super) const USER_SETTINGS: &str = "[user]\nname = jar\nemail = jar@example.invalid\n\
    [url \"/jar/repeats/no/push/\"]\npushInsteadOf = https://\npushInsteadOf = http://\npushInsteadOf = ssh://\n\
    pushInsteadOf = git://\npushInsteadOf = git@\n";
/// Of a history that is too large to copy.
const SHALLOW: &str = "--depth=50";
/// Takes the pushes to `origin`.
const STAND_IN: &str = ".git/origin";
const PATH_LIST: &str = ".git/paths";

/// HEAD is the recorded commit, with its history and tags, if `history` has that. Otherwise the files make one commit.
///
/// Where git is missing, the commands that need it will say so.
pub(super) fn make(
    project: &Path,
    seen_root: &Path,
    facts: &GitFacts,
    history: Option<&Path>,
    lent: &[RelPath],
) -> io::Result<()> {
    if facts.head.is_none() && facts.branch.is_none() {
        return Ok(());
    }
    let head = facts.head.as_deref().filter(|head| is_commit_id(head));
    let source = head.zip(history.and_then(GitDirs::of));
    let is_sha256 = history.is_some_and(|top| ObjectFormat::of(top) == ObjectFormat::Sha256);
    let format = if is_sha256 { &["--object-format=sha256"][..] } else { &[] };
    if !git(project, &[&["init", "-q", "--template="], format].concat()) {
        return Ok(());
    }
    let branch = format!("refs/heads/{}", facts.branch.as_deref().filter(|name| is_plain(name)).unwrap_or("main"));
    git(project, &["symbolic-ref", "HEAD", &branch]);
    add_stand_in(project)?;
    let excluded = lent.iter().map(|path| format!("/{path}\n"));
    fs::create_dir_all(project.join(".git/info"))?;
    fs::write(project.join(".git/info/exclude"), excluded.collect::<String>())?;
    if let Some((head, dirs)) = source
        && fetch(project, &dirs, &format!("+{head}:{branch}"))
    {
        git(project, &["read-tree", "HEAD"]);
        if facts.branch.is_none() {
            git(project, &["update-ref", "--no-deref", "HEAD", head]);
        }
    } else if facts.head.is_some() {
        git(project, &["add", "-A"]);
        commit(project);
    }
    // No remote is defined, so a recorded `git remote add origin` still works.
    let stand_in = seen_root.join(STAND_IN).to_string_lossy().replace(['\\', '"', '\n'], "?");
    let pushes = format!(
        "[url \"{stand_in}\"]\ninsteadOf = origin\npushInsteadOf = origin\n\
        [url \"/jar/repeats/no/push/\"]\npushInsteadOf =\n[remote]\npushDefault = origin\n[push]\ndefault = current\n"
    );
    let settings = project.join(".git/config");
    fs::write(&settings, fs::read_to_string(&settings)? + &pushes)
}

/// It changes nothing unless HEAD has `first` among its ancestors. If that is all that differed, HEAD becomes `first`.
pub(super) fn uncommit<'a>(project: &Path, first: &str, paths: impl Iterator<Item = &'a RelPath>) -> io::Result<()> {
    let list = Vec::from_iter(paths.map(RelPath::as_bytes)).join(&0);
    if list.is_empty() || !is_commit_id(first) || !project.join(".git").is_dir() {
        return Ok(());
    }
    fs::write(project.join(PATH_LIST), list)?;
    let from_list = format!("--pathspec-from-file={PATH_LIST}");
    if git(project, &["--literal-pathspecs", "reset", "-q", &from_list, "--pathspec-file-nul", first]) {
        if git(project, &["diff-index", "--cached", "--quiet", first]) {
            git(project, &["reset", "-q", "--soft", first]);
        } else {
            commit(project);
        }
    }
    fs::remove_file(project.join(PATH_LIST))
}

fn commit(project: &Path) {
    let identity = ["-c", "user.name=jar", "-c", "user.email=jar@example.invalid"];
    git(project, &[&identity[..], &["commit", "-q", "--allow-empty", "-m", "Start"]].concat());
}

fn is_commit_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_plain(branch: &str) -> bool {
    !branch.contains("..") && branch.chars().all(|c| c.is_alphanumeric() || "/-_.+#@".contains(c))
}

/// A bare repository that borrows the objects beside it.
fn add_stand_in(project: &Path) -> io::Result<()> {
    let top = project.join(STAND_IN);
    ["objects/info", "refs"].iter().try_for_each(|below| fs::create_dir_all(top.join(below)))?;
    fs::write(top.join("objects/info/alternates"), "../../objects\n")?;
    fs::write(top.join("HEAD"), "ref: refs/heads/main\n")?;
    fs::write(
        top.join("config"),
        fs::read_to_string(project.join(".git/config"))?.replace("bare = false", "bare = true"),
    )
}

/// Only what leads to that commit comes along, so later work cannot be found. The user's `safe.directory` counts.
fn fetch(project: &Path, source: &GitDirs, refspec: &str) -> bool {
    let packs = fs::read_dir(source.common.join("objects/pack")).into_iter().flatten().flatten();
    let bytes: u64 = packs.filter_map(|pack| Some(pack.metadata().ok()?.len())).sum();
    let mut command = GitProgram::default().command();
    command.current_dir(project).env("GIT_ALLOW_PROTOCOL", "file");
    // The copy is thrown away, so nothing waits for the disk.
    command.args(["-c", "core.fsync=none"]);
    command.args(["-c", "protocol.version=2", "-c", "fetch.unpackLimit=1", "fetch", "-q", "--no-auto-gc"]);
    command.args(["--no-recurse-submodules", "--update-head-ok", "--update-shallow"]);
    if bytes > MAX_LENT_HISTORY_BYTES {
        command.arg(SHALLOW);
    }
    succeeds(command.arg(&source.common).arg(refspec))
}

/// Without the user's settings, whose filters a stranger's `.gitattributes` could call.
fn git(project: &Path, args: &[&str]) -> bool {
    let mut command = GitProgram::default().command();
    command.env_clear().env("GIT_CONFIG_NOSYSTEM", "1");
    // The same files then make the same commit.
    command.envs(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2000-01-01T00:00:00Z")));
    succeeds(command.current_dir(project).args(["-c", "gc.auto=0", "-c", "maintenance.auto=false"]).args(args))
}

fn succeeds(command: &mut Command) -> bool {
    // A relative entry would be looked up among the recorded files.
    command.env("PATH", std::env::join_paths(super::toolchains::search_path()).unwrap_or_default());
    GitProgram::default().output(command).is_ok_and(|output| output.status.success())
}
