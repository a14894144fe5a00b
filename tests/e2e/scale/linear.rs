//! Many branches in a row, and a restore of many files. Costs are counted, not timed.

use std::fs;
use std::ops::ControlFlow;
use std::sync::Arc;

use jar_hash::Hash;
use jar_journal::{Header, Objects, Record, Ref, SessionId, Store};
use jar_testkit::{Output, Usage};
use serde_json::Value;

use crate::recording::{Recording, bash, done};

const PROMPT: &str = "the password is swordfish-1234";

/// Branches in a row. The first is recorded, and each later one repeats its turn.
struct Chain {
    jar: Recording,
    store: Store,
    ids: Vec<SessionId>,
    turn: Vec<Record>,
    bodies: Vec<(Hash, Arc<[u8]>)>,
}

impl Chain {
    fn of(length: usize) -> Self {
        let jar = Recording::new();
        jar.play(&[PROMPT], [bash("echo one > notes"), done()]).success();
        let root = jar.id();
        jar.jar(&["branch", "1"]).success();
        jar.play(&["--resume", "1", "more"], [bash("echo two >> notes"), done()]).success();
        let (store, ids) = (Store::open(jar.jar_home()), [root, jar.id()].map(|id| id.parse().unwrap()).to_vec());
        let (branch, mut turn, mut bodies) = (store.history(ids[1]).unwrap(), Vec::new(), Vec::new());
        let scanned = branch.scan(branch.header().parent.unwrap().seq + 1.., |_, record| {
            turn.push(record.to_record());
            ControlFlow::Continue(())
        });
        scanned.unwrap();
        for reference in turn.iter().flat_map(|record| &record.refs) {
            if let Ref::Body(hash) = reference {
                bodies.push((*hash, branch.object(hash).unwrap()));
            }
        }
        let mut chain = Self { jar, store, ids, turn, bodies };
        chain.grow_to(length);
        chain
    }

    fn grow_to(&mut self, length: usize) {
        while self.ids.len() < length {
            let parent = self.store.history(self.ids[self.ids.len() - 1]).unwrap();
            let (id, cut) = (SessionId::derive(&self.ids.len().to_le_bytes()), parent.point(parent.head().0).unwrap());
            let header =
                Header { id, created_ms: parent.updated_ms() + 1, parent: Some(cut), ..parent.header().clone() };
            for record in &mut self.turn {
                record.time_ms = header.created_ms;
            }
            self.store.create(header).unwrap().append(&self.turn, &self.bodies).unwrap();
            self.ids.push(id);
        }
    }
}

/// Runs a script in which `$0` is jar.
fn sh(jar: &Recording, script: &str) -> Output {
    jar.start(jar.program("sh").args(["-c", script, env!("CARGO_BIN_EXE_jar")])).wait()
}

/// A counter of Linux's `/proc/PID/io`, for jar with these arguments.
fn counted(jar: &Recording, counter: &str, args: &str) -> u64 {
    let output = sh(jar, &format!("\"$0\" {args} >/dev/null && grep '^{counter}:' /proc/$$/io"));
    output.success().stdout().split_whitespace().last().unwrap().parse().unwrap()
}

/// With three times the branches, a command that reads each one's ancestors again reads nine times as much.
#[track_caller]
fn assert_linear(commands: &[&str]) {
    let mut chain = Chain::of(15);
    let bytes_read = |chain: &Chain| {
        let read = |args: &&str| {
            _ = fs::remove_dir_all(chain.store.cache_dir());
            counted(&chain.jar, "rchar", &args.replace("FRESH", &format!("../tmp/{}", chain.ids.len())))
        };
        fs::create_dir(chain.jar.tmp().join(chain.ids.len().to_string())).unwrap();
        Vec::from_iter(commands.iter().map(read))
    };
    let short = bytes_read(&chain);
    chain.grow_to(45);
    for ((args, short), long) in commands.iter().zip(short).zip(bytes_read(&chain)) {
        assert!(long * 10 < short * 33, "`jar {args}` read {short} bytes of 15 branches, and {long} of 45");
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /proc")]
fn housekeeping_reads_each_log_a_fixed_number_of_times() {
    assert_linear(&["verify", "gc", "redact --all --dry-run", "usage", "usage --by agent"]);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /proc")]
fn so_do_listing_searching_and_sharing() {
    assert_linear(&["sessions --all", "search more", "blame notes", "push FRESH --yes"]);
}

/// Counts calls, since bytes grow faster until the catalog's table of recent rows is full.
#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /proc")]
fn so_do_pulling_and_removing() {
    let reads = |length| {
        let Chain { mut jar, ids, .. } = Chain::of(length);
        let (remote, home) = (jar.tmp().join("remote"), jar.tmp().join("other-store"));
        fs::create_dir(remote).unwrap();
        jar.jar(&["push", "../tmp/remote", "--yes"]).success();
        jar.set_env("JAR_HOME", &home);
        let all = Vec::from_iter(ids.iter().map(SessionId::as_str)).join(" ");
        let commands = ["pull ../tmp/remote".into(), format!("rm --yes {all}"), format!("rm --undo {all}")];
        let reads = commands.map(|args| counted(&jar, "syscr", &args));
        jar.jar(&["verify"]).success();
        assert_eq!(Store::open(home).catalog().unwrap().count(), length);
        reads
    };
    for ((command, short), long) in ["pull", "rm", "rm --undo"].into_iter().zip(reads(15)).zip(reads(45)) {
        assert!(long < short * 4, "`jar {command}` read {short} times for 15 branches, and {long} for 45");
    }
}

#[test]
fn a_chain_may_be_longer_than_the_process_has_descriptors() {
    let chain = Chain::of(50);
    let commands =
        "verify; usage; gc; export 1 --format replay -o ../tmp/a.replay; redact --all --text swordfish-1234 --yes";
    for args in commands.split("; ") {
        sh(&chain.jar, &format!("ulimit -n 40; exec \"$0\" {args}")).success();
    }
    let events = chain.jar.jar(&["replay", chain.ids[49].as_str(), "--events"]).success().stdout();
    assert!(events.contains("the password is [redacted]") && !events.contains("swordfish"));
}

#[test]
fn damage_in_a_parent_is_reported_for_each_of_its_branches() {
    let chain = Chain::of(5);
    let path = chain.store.log_path(chain.ids[1]);
    let mut log = fs::read(&path).unwrap();
    let middle = log.len() / 2;
    log[middle] ^= 1;
    fs::write(path, log).unwrap();
    let output = chain.jar.jar(&["verify"]);
    output.exits(3).stdout_has(&format!("{}: ok", chain.ids[0]));
    for id in &chain.ids[1..] {
        output.stdout_has(&format!("{id}: failed"));
    }
}

#[test]
fn a_branch_from_what_its_parent_inherited_is_counted_and_checked_like_any_other() {
    let jar = Recording::new();
    let spend = |args: &[&str], output| {
        jar.play(args, [done().usage(Usage { input: 100, output, cache_read: 0, cache_write: 0 })]).success();
        (jar.id(), jar.state()["seq"].clone())
    };
    let (root, early) = spend(&["first"], 1);
    let (_, middle) = spend(&["--resume", &root, "second"], 20);
    spend(&["--resume", &root, "third"], 300);
    let (branch, _) = spend(&["--resume", &format!("{root}@{middle}"), "another way"], 4000);
    let (cousin, _) = spend(&["--resume", &format!("{branch}@{early}"), "back again"], 50_000);
    let usage = jar.jar(&["usage", "--json"]).success().json();
    let outputs = Vec::from_iter(usage["sessions"].as_array().unwrap().iter().map(|session| session["output"].clone()));
    assert_eq!(outputs, [50_000, 4000, 321]);

    let check = |ids: &[&str]| -> Vec<Value> {
        jar.jar(&[&["replay", "--check", "--json"], ids].concat()).success().json_lines()
    };
    let ids = [branch.as_str(), cousin.as_str(), root.as_str(), branch.as_str()];
    assert_eq!(check(&ids), ids.map(|id| check(&[id])).concat());
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /proc")]
fn an_undo_reads_a_wide_directory_once_and_not_for_each_file() {
    const FILES: u64 = 500;
    let jar = Recording::new();
    for number in 0..FILES {
        jar.write(format!("wide/{number}"), format!("old {number}\n"));
    }
    jar.play(&["change them"], [bash("sed -i s/old/new/ wide/*"), done()]).success();
    jar.jar(&["restore", "1@1", "--yes"]).success();
    assert_eq!(jar.read("wide/7"), "old 7\n");
    let read = counted(&jar, "rchar", "restore --undo --yes");
    assert_eq!(jar.read("wide/7"), "new 7\n");
    // The directory's listing alone has 25 KB.
    assert!(read < FILES * 15_000, "{read} bytes");
}
