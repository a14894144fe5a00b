//! Snapshots that go by file notifications equal full scans, and leave the rest of the project alone.
#![cfg(target_os = "linux")]

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::{BufRead, BufReader, Write};
use std::mem::MaybeUninit;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use jar_journal::Packs;
use jar_runtime::platform::watch::FOR_SNAPSHOTS;
use jar_testkit::{Dialect, ModelServer, Reply, Sandbox, wait_until};
use jar_workspace::{Look, Notifications, Options, RelPath, Snapshot, Snapshotter, Watched, Watching};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use rustix::fs::inotify;
use serde_json::json;

const KEY: &str = "sk-dummy-key";
const REAL: Watching = Watching { min_files: 0, ..FOR_SNAPSHOTS };
/// In a short test every file was opened lately, and polling those would hide a missing notification.
const UNPOLLED: Watching = Watching { start: |root| Some(Box::new(Unpolled((REAL.start)(root)?))), min_files: 0 };

struct Unpolled(Box<dyn Notifications>);

impl Notifications for Unpolled {
    fn watch(&self, dir: &RelPath) -> Watched {
        if dir.as_path().ends_with("past-the-limit") { Watched::Impossible } else { self.0.watch(dir) }
    }

    fn changed(&mut self) -> Option<BTreeSet<RelPath>> {
        self.0.changed()
    }

    fn opened(&mut self) -> Option<BTreeSet<RelPath>> {
        None
    }

    fn open_now(&self) -> BTreeSet<RelPath> {
        BTreeSet::new()
    }
}

/// A repository with two snapshotters, of which one scans it whole every time.
struct Pair {
    sandbox: Sandbox,
    watching: Snapshotter,
    scanning: Snapshotter,
}

impl Pair {
    fn new(watching: Watching, files: &[(&str, &str)], adjust: impl FnOnce(&mut Options, &Path)) -> Self {
        let sandbox = Sandbox::new(env!("CARGO_BIN_EXE_jar"));
        for (path, text) in files {
            sandbox.write(path, text);
        }
        make_repository(&sandbox.project());
        let mut options = Options {
            home: None,
            global_ignores: false,
            max_file_bytes: 100,
            secrets: vec![KEY.into()],
            names_secrets: |path| path.ends_with(".env"),
            ..Options::default()
        };
        adjust(&mut options, &sandbox.project());
        let [one, scanning] = ["watching", "scanning"].map(|name| {
            let store = sandbox.tmp().join(name);
            Snapshotter::new(&sandbox.project(), Packs::open(&store), &store.join("cache"), options.clone())
        });
        Self { sandbox, watching: one.watching(watching), scanning }
    }

    fn with(watching: Watching, files: &[(&str, &str)]) -> Self {
        Self::new(watching, files, |_, _| {})
    }

    #[track_caller]
    fn scan(&mut self) -> Snapshot {
        let snapshot = self.watching.scan().unwrap();
        assert_eq!(snapshot, self.scanning.scan().unwrap());
        snapshot
    }

    /// Until nothing is looked at only for being new.
    #[track_caller]
    fn settle(&mut self) -> Snapshot {
        self.scan();
        let began = SystemTime::now();
        wait_until(|| began.elapsed().is_ok_and(|time| time > Duration::from_millis(35)));
        self.scan();
        self.scan()
    }

    #[track_caller]
    fn sees(&mut self, look: Look, change: impl FnOnce(&Sandbox)) {
        let before = self.settle();
        change(&self.sandbox);
        assert_ne!(self.scan(), before);
        assert_eq!(self.watching.last_look(), look);
    }

    /// Most steps fail for what the earlier ones have left, which is as good a test.
    fn take(&mut self, step: &Step) -> std::io::Result<()> {
        let (root, outside) = (self.sandbox.project(), self.sandbox.tmp().join("outside"));
        let prepared = |path: &str| {
            let path = root.join(path);
            fs::create_dir_all(path.parent().unwrap()).map(|()| path)
        };
        let git = |args: &[&str]| drop(self.sandbox.program("git").args(args).output().unwrap());
        match step {
            Step::Write(path, text) => fs::write(prepared(path)?, text)?,
            Step::Append(path) => File::options().append(true).open(root.join(path))?.write_all(b"+")?,
            Step::Remove(path) => remove(&root.join(path))?,
            Step::MakeDir(path) => fs::create_dir_all(root.join(path))?,
            Step::Fill(path) => (0..260).try_for_each(|n| symlink("x", prepared(&format!("{path}/many/{n}"))?))?,
            Step::Move(from, to) => fs::rename(root.join(from), prepared(to)?)?,
            Step::MoveOut(path) => fs::rename(root.join(path), outside)?,
            Step::MoveIn(path) => fs::rename(outside, prepared(path)?)?,
            Step::Symlink(path) => symlink("nowhere", prepared(path)?)?,
            Step::Mode(path, mode) => fs::set_permissions(root.join(path), Permissions::from_mode(*mode))?,
            Step::Link(from, to) => {
                fs::hard_link(root.join(from), prepared(to)?)?;
                // As after a shell line that says so: the new name may lie where nothing is watched.
                self.watching.look_everywhere();
            }
            Step::Ignore(file, patterns) => fs::write(prepared(file)?, patterns.replace(' ', "\n"))?,
            Step::Track(path) => git(&["add", "-f", path]),
            Step::Untrack(path) => git(&["rm", "-rf", "--cached", path]),
            Step::Nest(path) => {
                fs::create_dir_all(root.join(path))?;
                make_repository(&root.join(path));
            }
            Step::Unnest(path) => fs::remove_file(root.join(path).join(".git/HEAD"))?,
            Step::Update(path) => {
                assert_eq!(self.watching.update(&[path]).unwrap(), self.scanning.update(&[path]).unwrap());
            }
            Step::Overflow => overflow(&root),
            Step::Survey => drop(self.watching.survey().unwrap()),
            Step::Scan => drop(self.scan()),
        }
        Ok(())
    }
}

/// Its settings name a further ignore file, outside the project.
fn make_repository(top: &Path) {
    for dir in ["objects", "refs", "info"] {
        fs::create_dir_all(top.join(".git").join(dir)).unwrap();
    }
    let project = top.ancestors().find(|above| above.ends_with("project")).unwrap();
    let settings = format!("[core]\nexcludesFile = {}\n", project.with_file_name("global").display());
    fs::write(top.join(".git/config"), settings).unwrap();
    fs::write(top.join(".git/HEAD"), "ref: refs/heads/main\n").unwrap();
}

fn remove(path: &Path) -> std::io::Result<()> {
    fs::remove_file(path).or_else(|_| fs::remove_dir_all(path))
}

/// More events than the system queues. It would merge equal ones in a row.
fn overflow(root: &Path) {
    let limit: usize = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap().trim().parse().unwrap();
    let paths = ["tick", "tock"].map(|name| root.join(name));
    let mut files = paths.each_ref().map(|path| File::create(path).unwrap());
    for event in 0..=limit.min(jar_journal::limits::MAX_NOTIFICATIONS) {
        files[event % 2].write_all(b".").unwrap();
    }
    for path in paths {
        fs::remove_file(path).unwrap();
    }
}

#[derive(Clone, Debug)]
enum Step {
    Write(String, String),
    Append(String),
    Remove(String),
    MakeDir(String),
    /// With more entries than an ignored directory that is kept may have.
    Fill(String),
    Move(String, String),
    MoveOut(String),
    MoveIn(String),
    Symlink(String),
    Mode(String, u32),
    Link(String, String),
    Ignore(&'static str, &'static str),
    Track(String),
    Untrack(String),
    Nest(String),
    Unnest(String),
    Update(String),
    Overflow,
    Survey,
    Scan,
}

fn step() -> impl Strategy<Value = Step> {
    let path = || "((a|b|build)/){0,2}(a|b|build|f|f|\\.env)";
    let dir = || "(a|b|build)(/a)?";
    let text = prop_oneof![6 => "[xy]".boxed(), 1 => Just(KEY.to_owned()).boxed(), 1 => Just("x".repeat(101)).boxed()];
    let ignore_files =
        &[".gitignore", "a/.gitignore", "b/.gitignore", ".git/info/exclude", "a/.git/info/exclude", "../global"];
    let patterns = &["", "a", "b build", "f .env", "build .env", "* !a", "/b/a !f"];
    prop_oneof![
        12 => (path(), text).prop_map(|(path, text)| Step::Write(path, text)),
        3 => path().prop_map(Step::Append),
        5 => path().prop_map(Step::Remove),
        2 => path().prop_map(Step::MakeDir),
        1 => dir().prop_map(Step::Fill),
        5 => (path(), path()).prop_map(|(from, to)| Step::Move(from, to)),
        2 => path().prop_map(Step::MoveOut),
        2 => path().prop_map(Step::MoveIn),
        1 => path().prop_map(Step::Symlink),
        2 => (path(), select(&[0o700, 0o755])).prop_map(|(path, mode)| Step::Mode(path, mode)),
        1 => (path(), path()).prop_map(|(from, to)| Step::Link(from, to)),
        4 => (select(ignore_files), select(patterns)).prop_map(|(file, patterns)| Step::Ignore(file, patterns)),
        2 => path().prop_map(Step::Track),
        1 => path().prop_map(Step::Untrack),
        1 => dir().prop_map(Step::Nest),
        1 => dir().prop_map(Step::Unnest),
        3 => path().prop_map(Step::Update),
        1 => Just(Step::Overflow),
        1 => Just(Step::Survey),
        25 => Just(Step::Scan),
    ]
}

/// `PROPTEST_CASES` asks for more.
fn config() -> ProptestConfig {
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() { ProptestConfig::default().cases } else { 8 };
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn whatever_happens_a_snapshot_equals_a_full_scans(
        polls in prop::bool::weighted(0.2),
        max_files in select(&[2, 8, 1000, 1000, 1000]),
        start in prop::option::weighted(0.2, "b|build/a"),
        ignored in select(&["", "build\n.env", "b\nbuild", "f"]),
        steps in prop::collection::vec(step(), 1..50),
    ) {
        let files = ["f", "a/f", "a/a/f", "a/b/f", "b/f", "b/a/f", "build/f", "build/a/f"].map(|path| (path, "x"));
        let mut pair = Pair::new(if polls { REAL } else { UNPOLLED }, &files, |options, root| {
            (options.max_files, options.start) = (max_files, start.map(|start| root.join(start)));
        });
        pair.sandbox.write(".gitignore", ignored);
        pair.sandbox.git(&["add", "-f", "f", "a"]);
        pair.scan();
        for step in steps.iter().chain([&Step::Scan, &Step::Scan]) {
            let _ = pair.take(step);
        }
    }
}

#[test]
fn everyday_changes_need_no_full_scan() {
    let files = [(".gitignore", "*.log\nbuild\nnotes\n.env"), ("a/b/c", "1"), ("build/kept", "1"), ("notes/n", "1")];
    let mut pair = Pair::with(UNPOLLED, &files);
    let mut sees = |script: &str| {
        pair.sees(Look::Partial, |sandbox| {
            _ = sandbox.start(sandbox.program("sh").args(["-ec", script])).wait().success();
        });
    };
    sees("echo 2 > a/b/c; mkdir -p new/deep; echo 1 > new/deep/file");
    sees("mv new a/moved; chmod 700 a/b");
    sees("echo 2 >> a/moved/deep/file");
    sees("echo 2 > notes/n; echo 1 > a/out.log; echo A=1 > .env");
    sees("git add -f build/kept");
    sees("echo 2 > build/kept");
    sees("echo '!*.log' > a/.gitignore; echo 1 > a/new.log");
    sees("git init -q a/b; echo 1 > a/b/inner.log");
    sees("echo 'hidden*' > a/b/.git/info/exclude; echo 1 > a/b/hidden");
    sees("echo > a/b/.git/info/exclude; echo 1 > a/b/hidden-no-more");
    sees("git commit -qm first");
}

#[test]
fn what_notifications_cannot_tell_is_scanned() {
    let mut pair = Pair::with(UNPOLLED, &[("../global", "a\nb\nc"), ("d/e", "1")]);
    pair.sees(Look::Whole, |sandbox| {
        overflow(&sandbox.project());
        sandbox.write("d/e", "lost in the overflow");
    });
    for (rules, text, freed) in [("../global", "b\nc", "a"), (".git/info/exclude", "!b", "b"), (".git/config", "", "c")]
    {
        pair.sees(Look::Whole, |sandbox| {
            sandbox.write(rules, text);
            sandbox.write(freed, "1");
        });
    }
    pair.sees(Look::Whole, |sandbox| {
        fs::rename(sandbox.project(), sandbox.tmp().join("old")).unwrap();
        sandbox.write("d/e", "in another root");
    });
    pair.sees(Look::Partial, |sandbox| _ = sandbox.write("d/e", "watched again"));
    pair.sees(Look::Unwatched, |sandbox| _ = sandbox.write("past-the-limit/f", "1"));
    pair.sees(Look::Unwatched, |sandbox| _ = sandbox.write("past-the-limit/f", "2"));
}

#[test]
fn a_file_system_that_changes_unannounced_is_not_watched() {
    let notifications = (REAL.start)(Path::new("/proc")).unwrap();
    assert_eq!(notifications.watch(&RelPath::default()), Watched::Impossible);
}

#[test]
fn a_project_whose_tracked_files_are_past_the_cap_is_followed_too() {
    let files = ["a/1", "a/2", "a/3", "a/4", "a/5", "a/6", "a/7", "a/8", "a/9"].map(|path| (path, "1"));
    let mut pair = Pair::new(UNPOLLED, &files, |options, _| options.max_files = 2);
    pair.sandbox.git(&["add", "a"]);
    pair.sees(Look::Partial, |sandbox| _ = sandbox.write("a/1", "2"));
    pair.sees(Look::Whole, |sandbox| fs::remove_dir_all(sandbox.path("a")).unwrap());
}

#[test]
fn a_write_through_another_name_is_seen() {
    let mut pair = Pair::with(REAL, &[("a/early", "1"), ("a/inside", "1")]);
    let link = |sandbox: &Sandbox, from: &str, to: &str| fs::hard_link(sandbox.path(from), sandbox.path(to)).unwrap();
    link(&pair.sandbox, "a/early", "../early");
    pair.sees(Look::Partial, |sandbox| _ = sandbox.write("../early", "2"));
    pair.sees(Look::Whole, |sandbox| {
        link(sandbox, "a/inside", "second");
        sandbox.write("second", "2");
    });

    let mut pair = Pair::with(UNPOLLED, &[("a/late", "1")]);
    let before = pair.settle();
    link(&pair.sandbox, "a/late", "../late");
    pair.sandbox.write("../late", "2");
    assert!(!pair.watching.begin_recheck(Duration::from_secs(3600)));
    assert!(pair.watching.begin_recheck(Duration::ZERO));
    while pair.watching.recheck_next() {}
    assert_ne!(pair.scan(), before);
}

/// Maps the file that a line names, at first, and from then on writes to a fresh page of it.
const MAPPER: &str = "
import mmap, os, sys
maps = {}
for line in sys.stdin:
    name = line.strip()
    if name in maps:
        maps[name].write(b'y' * mmap.PAGESIZE)
    else:
        with open(name, 'r+b') as file: maps[name] = mmap.mmap(file.fileno(), 0)
        os.closerange(3, 64)
    print(flush=True)
";

#[test]
fn a_write_through_a_mapping_or_to_an_open_file_is_seen() {
    let pages = "x".repeat(3 << 16);
    let files = ["before", "after", "unheard"].map(|name| (name, &pages[..]));
    let mut pair = Pair::new(REAL, &files, |options, _| options.max_file_bytes = 1 << 20);
    let mut python = pair.sandbox.program("python3");
    let Ok(mut mapper) = python.args(["-c", MAPPER]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn() else {
        return jar_testkit::skip("python3 is not installed");
    };
    let (mut orders, mut answers) = (mapper.stdin.take().unwrap(), BufReader::new(mapper.stdout.take().unwrap()));
    let mut touch = move |name: &str| {
        writeln!(orders, "{name}").unwrap();
        assert_eq!(answers.read_line(&mut String::new()).unwrap(), 1);
    };
    touch("before");
    pair.sees(Look::Partial, |_| touch("before"));
    touch("after");
    pair.sees(Look::Partial, |_| touch("after"));

    // So much is read that the news of opened files overflows, which costs no full scan.
    let read = ["before", "after"].map(|name| pair.sandbox.path(name));
    for path in read.iter().cycle().take(20_000) {
        File::open(path).unwrap();
    }
    touch("unheard");
    pair.scan();
    assert_eq!(pair.watching.last_look(), Look::Partial);
    pair.sees(Look::Partial, |_| touch("unheard"));
    drop(touch);
    assert!(mapper.wait().unwrap().success());

    let mut log = File::create(pair.sandbox.path("log")).unwrap();
    pair.sees(Look::Partial, |_| log.write_all(b"a line").unwrap());
}

#[test]
fn a_survey_goes_by_the_same_notifications_and_not_by_ignored_files() {
    let mut pair = Pair::with(REAL, &[(".gitignore", "*.log"), ("a/b", "1")]);
    let before = pair.settle();
    let mut fingerprint = |change: fn(&Sandbox)| {
        change(&pair.sandbox);
        let survey = pair.watching.survey().unwrap();
        assert!(survey.is_followed);
        survey.fingerprint
    };
    let quiet = fingerprint(|_| {});
    assert_eq!(fingerprint(|sandbox| _ = sandbox.read("a/b")), quiet);
    assert_eq!(fingerprint(|sandbox| _ = sandbox.write("new/out.log", "1")), quiet);
    let added = fingerprint(|sandbox| _ = sandbox.write("new/file", "1"));
    let removed = fingerprint(|sandbox| fs::remove_file(sandbox.path("a/b")).unwrap());
    assert_eq!(BTreeSet::from([quiet, added, removed, fingerprint(|_| {})]).len(), 3);
    assert_ne!(pair.scan(), before);
}

fn large_project() -> Sandbox {
    let sandbox = Sandbox::new(env!("CARGO_BIN_EXE_jar"));
    for index in 0..720 {
        sandbox.write(format!("src/{}/file-{index}.txt", index / 12), "1");
    }
    sandbox.git(&["init"]);
    sandbox.git(&["add", "-A"]);
    sandbox
}

fn bash(command: &str) -> Reply {
    Reply::calling("bash", json!({"command": command}))
}

/// The paths that each call changed.
fn changes(sandbox: &Sandbox) -> Vec<String> {
    let events = sandbox.jar(&["replay", "1", "--events"]).success().json_lines();
    let changes =
        events.iter().filter(|event| event["kind"] == "snapshot").filter_map(|event| event["changes"].as_array());
    changes.flatten().map(|change| change["path"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_call_lists_no_directory_that_it_did_not_change() {
    let mut sandbox = large_project();
    let calls = ["echo 1 > first", "echo 2 > src/0/file-0.txt", "mkdir src/1/a; touch src/1/a/b", "rm src/1/a/b"];
    let mut replies = calls.map(bash).into_iter().chain([Reply::text("Done.")]);
    let opens = inotify::init(inotify::CreateFlags::NONBLOCK | inotify::CreateFlags::CLOEXEC).unwrap();
    inotify::add_watch(&opens, sandbox.path("src/33"), inotify::WatchFlags::OPEN).unwrap();
    let (sender, listings) = std::sync::mpsc::channel();
    let server = ModelServer::with(move |_| {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let (mut events, mut was_listed) = (inotify::Reader::new(&opens, &mut buffer), false);
        while events.next().is_ok() {
            was_listed = true;
        }
        sender.send(was_listed).unwrap();
        replies.next().unwrap()
    });
    sandbox.connect(&server);
    sandbox.run(Dialect::Messages, &["Go."]).success();
    // The first request waits for no scan. A new directory near the top has the search for repositories repeated.
    assert_eq!(Vec::from_iter(listings.try_iter()), [false, true, false, true, false]);
    assert_eq!(changes(&sandbox), ["first", "src/0/file-0.txt", "src/1/a/b", "src/1/a/b"]);
}

#[test]
fn a_session_sees_through_a_new_hard_link_and_changed_global_settings() {
    let mut sandbox = large_project();
    let ignore_file = sandbox.write(sandbox.home().join(".config/git/ignore"), "x\ny\n");
    let included =
        sandbox.write(sandbox.home().join(".gitconfig"), "[include]\npath = ~/more\n").with_file_name("more");
    let calls = [
        "echo 1 > first",
        "ln src/7/file-84.txt ../other",
        "echo 2 > ../other",
        "echo 2 > src/5/x",
        "echo 2 > src/5/y",
    ];
    let mut replies = calls.map(bash).into_iter().chain([Reply::text("Done.")]).enumerate();
    let server = ModelServer::with(move |_| {
        let (index, reply) = replies.next().unwrap();
        match index {
            3 => fs::write(&ignore_file, "y\n").unwrap(),
            4 => fs::write(&included, "[core]\nexcludesFile = /dev/null\n").unwrap(),
            _ => {}
        }
        reply
    });
    sandbox.connect(&server);
    sandbox.run(Dialect::Messages, &["Go."]).success();
    assert_eq!(changes(&sandbox), ["first", "src/7/file-84.txt", "src/5/x", "src/5/y"]);
}

#[test]
fn a_restore_keeps_what_someone_wrote_through_a_new_hard_link() {
    let mut sandbox = large_project();
    let (file, link) = (sandbox.path("src/7/file-84.txt"), sandbox.root().join("other"));
    let calls = ["echo 1 > first", "echo agent >> src/7/file-84.txt"];
    let mut replies = calls.map(bash).into_iter().chain([Reply::text("Done.")]).enumerate();
    let server = ModelServer::with(move |_| {
        let (index, reply) = replies.next().unwrap();
        if index == 1 {
            fs::hard_link(&file, &link).and_then(|()| fs::write(&link, "mine\n")).unwrap();
        }
        reply
    });
    sandbox.connect(&server);
    sandbox.run(Dialect::Messages, &["Go."]).success();
    let restored = sandbox.jar(&["restore", "1@1", "--yes"]);
    assert!(sandbox.read("src/7/file-84.txt").starts_with("mine\n"), "{restored}");
}

/// The patterns of ignore files are the cheapest thing that a session keeps in memory.
fn heavy_project() -> Sandbox {
    let sandbox = large_project();
    for dir in ["one", "two"] {
        sandbox.write(format!("{dir}/.gitignore"), format!("/{}\n", "x".repeat(1 << 20)).repeat(10));
    }
    sandbox
}

#[test]
fn a_jar_that_holds_much_is_not_forked_and_its_commands_are_held_as_ever() {
    let mut sandbox = heavy_project();
    let calls = [
        "touch made; tr '\\0' ' ' < /proc/$PPID/cmdline; echo \"in $PWD, ${TERM}, key ${ANTHROPIC_API_KEY:-hidden}\" >&2; exit 7",
        "touch \"$JAR_HOME/intruder\"",
        "cat; (setsid sleep 600 & echo $! > job) > /dev/null 2>&1",
    ];
    let slow = Reply::calling("bash", json!({"command": "touch slow; sleep 600", "timeout": 0.2}));
    let server = ModelServer::with(|_| Reply::text("Done."));
    server.push(calls.map(bash).into_iter().chain([slow]));
    sandbox.connect(&server);
    sandbox.run(Dialect::Messages, &["Go."]).success();
    let heard = String::from_utf8(server.received().pop().unwrap().body).unwrap();
    let first = format!("tool-supervisor __supervise in {}, dumb, key hidden", sandbox.project().display());
    for words in [&first[..], "Exit code 7.", "Timed out after 0.2 s"] {
        assert!(heard.contains(words), "{words} is not in {heard}");
    }
    if jar_runtime::platform::sandbox::can_isolate() {
        assert!(!sandbox.jar_home().join("intruder").exists());
    }
    let job = Path::new("/proc").join(sandbox.read("job").trim());
    wait_until(|| !job.exists());
}

#[test]
fn the_next_commands_launcher_is_started_ahead_and_may_be_lost() {
    const FIND_SPARE: &str = "jar=$(cut -d' ' -f4 /proc/$PPID/stat)
        children() { grep -ls \"^PPid:.$jar$\" /proc/[0-9]*/status | cut -d/ -f3; }
        until children | grep -vx $PPID > spare; do sleep 0.01; done";
    let mut sandbox = heavy_project();
    let mut run = |calls: &[&str]| {
        let server = ModelServer::start(calls.iter().map(|call| bash(call)).chain([Reply::text("Done.")]));
        sandbox.connect(&server);
        sandbox.run(Dialect::Messages, &["Go."]).success();
        (sandbox.read("spare"), sandbox.read("next"))
    };
    let (spare, next) = run(&[FIND_SPARE, "echo $PPID > next"]);
    assert_eq!(spare, next);
    let (killed, later) = run(&[&format!("{FIND_SPARE}; kill -KILL $(cat spare)"), "echo $PPID > next"]);
    assert!(later != killed && later != next, "{killed} {later} {next}");
    let (unused, _) = run(&[FIND_SPARE]);
    let status = Path::new("/proc").join(unused.trim()).join("status");
    wait_until(|| fs::read_to_string(&status).map_or(true, |status| status.contains("zombie")));
}

#[test]
fn what_one_scan_learns_of_secrets_counts_in_the_next() {
    let mut pair = Pair::with(UNPOLLED, &[(".gitignore", "/.env"), ("copy/.env", "A=1"), ("keyed/.env", KEY)]);
    pair.settle();
    pair.sandbox.write(".env", "A=1");
    assert_ne!(pair.scan(), pair.scan());
}
