//! The architecture's rules: which crate may use which, what `reducers` may never touch, and where platform code goes.

use std::fs;
use std::path::{Path, PathBuf};

use toml::{Table, Value};

use crate::repository::root;

/// From the bottom up. A crate may use only those of the floors below its own.
const FLOORS: &[&[&str]] = &[
    &["hash", "testkit"],
    &["events", "journal"],
    &["reducers", "workspace"],
    &["session", "describe"],
    &["runtime"],
    &["replay", "interop", "remote", "tui"],
];

/// Crates, and those below them that they may still not use.
const KEPT_APART: &[(&str, &[&str])] = &[
    ("reducers", &["journal"]),
    ("workspace", &["events"]),
    ("describe", &["journal", "workspace"]),
    ("tui", IMPURE_CRATES),
];
const IMPURE_CRATES: &[&str] = &["journal", "workspace", "session", "runtime"];

/// Libraries and modules of `std` that reach the network or start a process.
const OUTWARD_NAMES: &str = "reqwest tokio rmcp net Command";

const PURE_CRATES: [&str; 2] = ["events", "reducers"];

/// Libraries that only compute. Add one after checking that it reads no file, clock or random source.
const PURE_LIBRARIES: &str = "jar-events jar-hash base64 blake3 derive_more imbl memchr regex rmp-serde rmpv schemars serde serde_bytes \
    serde_json strsim strum thiserror tree-sitter tree-sitter-bash unicode-width";

const IMPURE_STD_MODULES: &[&str] = &["env", "fs", "io", "net", "os", "process", "thread"];

/// Names that mean output, a clock, randomness, concurrency or hash-order iteration wherever they appear.
const IMPURE_NAMES: &str = "print println eprint eprintln dbg Instant SystemTime UNIX_EPOCH RandomState DefaultHasher \
    random async await thread_local mpsc Mutex RwLock HashMap HashSet hashmap hashset hash_map hash_set";

/// Where the types of lasting files lie. `journal` and `workspace` may not use `events`.
const STORED_TYPES: &str = "events hash journal workspace/src/stored.rs workspace/src/path.rs";

/// Where types are written and read back that nothing lasting holds: caches, and messages between jar's own processes.
const PASSING_TYPES: &str = "reducers interop/src/agent.rs interop/src/conversations.rs interop/src/record/keeping.rs \
    interop/src/record/receipts.rs interop/src/record/resident/wire.rs interop/src/report.rs interop/src/steps.rs interop/src/stores.rs \
    remote/src/push/ledger.rs remote/src/store/name.rs replay/src/filter/stints.rs replay/src/scratch replay/src/spending.rs \
    runtime/src/models/catalog runtime/src/models/chatgpt/listing.rs runtime/src/models/learned.rs \
    runtime/src/platform/config/hooks.rs runtime/src/platform/sandbox runtime/src/tools/mcp workspace/src/git.rs \
    workspace/src/snapshot";

const PLATFORM_MODULE: &str = "runtime/src/platform";

/// Names that mean one operating system, or its raw interface.
const PLATFORM_NAMES: &str = "target_os target_vendor target_family target_env libc landlock linux macos";

const PLATFORM_DIRECTORIES: [&str; 3] = ["/proc", "/sys", "/dev/shm"];

/// What the crates below `runtime` take from rustix. Add a name once `scripts/check-macos` passes with it.
const PORTABLE_RUSTIX: &str = "AtFlags FileType fsync openat readlinkat renameat statat symlinkat unlinkat io Errno \
    Resource Nofile getrlimit fs CWD Mode OFlags RenameFlags open renameat_with process Pid Signal kill_process_group";

fn manifest(directory: &str) -> Table {
    fs::read_to_string(root().join(directory).join("Cargo.toml")).unwrap().parse().unwrap()
}

/// The packages that a manifest lists in `section`, for any target and under their real names.
fn dependencies(manifest: &Table, section: &str) -> Vec<String> {
    let targets = manifest.get("target").and_then(Value::as_table).into_iter().flat_map(Table::values);
    let tables = targets.map(|target| target.get(section)).chain([manifest.get(section)]);
    let entries = tables.flatten().filter_map(Value::as_table).flatten();
    entries.map(|(name, entry)| entry.get("package").and_then(Value::as_str).unwrap_or(name).to_owned()).collect()
}

#[test]
fn crates_depend_only_on_the_floors_below() {
    let workspace = manifest(".");
    for member in workspace["workspace"]["members"].as_array().unwrap().iter().filter_map(Value::as_str) {
        let Some(floor) = FLOORS.iter().position(|crates| crates.contains(&member)) else {
            panic!("give the crate `{member}` a place in FLOORS");
        };
        let mut allowed = FLOORS[..floor].concat();
        allowed.retain(|below| {
            *below != "testkit" && !KEPT_APART.iter().any(|(name, apart)| *name == member && apart.contains(below))
        });
        for section in ["dependencies", "build-dependencies", "dev-dependencies"] {
            for used in dependencies(&manifest(member), section).iter().filter_map(|name| name.strip_prefix("jar-")) {
                let is_test_support = section == "dev-dependencies" && used == "testkit";
                assert!(is_test_support || allowed.contains(&used), "`{member}` may not have `{used}` in {section}");
            }
        }
    }
    let shipped = dependencies(&workspace, "dependencies");
    assert!(!shipped.iter().any(|name| name == "jar-testkit"), "the binary may not ship `testkit`");
}

#[test]
fn reducers_use_only_pure_libraries() {
    let mut libraries = PURE_CRATES.map(|name| dependencies(&manifest(name), "dependencies")).concat();
    libraries.retain(|name| !PURE_LIBRARIES.split_whitespace().any(|pure| pure == name));
    assert!(libraries.is_empty(), "not known to be pure: {libraries:?}");
}

#[test]
fn reducers_are_pure() {
    let mut sources = PURE_CRATES.map(|name| rust_files(&root().join(name).join("src"))).concat();
    // This test runner reads its seeds from the environment, and spreads them over the cores.
    sources.retain(|path| !path.ends_with("tests/simulation/mod.rs"));
    assert!(!sources.is_empty());
    let mut faults = Vec::new();
    for path in sources {
        let source = fs::read_to_string(&path).unwrap();
        faults.extend(impurities(&source).iter().map(|name| format!("{}: {name}", path.display())));
    }
    assert!(faults.is_empty(), "`reducers` must stay pure:\n{}", faults.join("\n"));
}

/// The files below `directory`, tests apart, whose code has one of `names`.
fn naming(directory: &str, names: &str) -> Vec<PathBuf> {
    let mut files = rust_files(&root().join(directory));
    assert!(!files.is_empty(), "{directory} has moved");
    files.retain(|path| {
        let source = fs::read_to_string(path).unwrap();
        let is_test = path.strip_prefix(root()).unwrap().to_str().unwrap().contains("tests");
        !is_test && tokens(&source).iter().any(|token| names.split_whitespace().any(|name| name == *token))
    });
    files
}

/// The sources of what jar ships and of its unit tests, each with its path from the root.
fn sources() -> Vec<(PathBuf, String)> {
    let members = FLOORS.concat().into_iter().filter(|name| *name != "testkit").chain([""]);
    let files = members.flat_map(|member| rust_files(&root().join(member).join("src")));
    files.map(|path| (path.strip_prefix(root()).unwrap().to_owned(), fs::read_to_string(&path).unwrap())).collect()
}

#[test]
fn stored_types_lie_in_their_places() {
    let is_read_back =
        |line: &str| line.contains("derive(") && line.contains("Serialize") && line.contains("Deserialize");
    let mut strays = sources();
    strays.retain(|(_, source)| source.lines().any(is_read_back));
    for place in STORED_TYPES.split_whitespace().chain(PASSING_TYPES.split_whitespace()) {
        assert!(strays.iter().any(|(path, _)| path.starts_with(place)), "{place} has no such type any more");
        strays.retain(|(path, _)| !path.starts_with(place));
    }
    let strays: Vec<_> = strays.iter().map(|(path, _)| path).collect();
    assert!(strays.is_empty(), "move these types to events/, or list a cache in PASSING_TYPES: {strays:?}");
}

/// Only the stepper makes steps. The others decide on an input to judge the decision, and keep none of it.
#[test]
fn there_is_one_stepper() {
    let mut steppers = sources();
    steppers.retain(|(_, source)| source.contains("merge(decision.bodies)"));
    let steppers: Vec<_> = steppers.iter().map(|(path, _)| path.to_str().unwrap()).collect();
    assert_eq!(steppers, ["reducers/src/stepping.rs"]);
}

#[test]
fn only_the_rules_see_a_step() {
    for directory in ["reducers/src/state", "reducers/src/tools", "reducers/src/wording"] {
        assert_eq!(naming(directory, "Step rules"), [] as [PathBuf; 0]);
    }
    assert!(!naming("reducers/src/rules", "Step").is_empty());
}

#[test]
fn sessions_are_read_without_a_network_or_a_process() {
    assert_eq!(naming("session/src", OUTWARD_NAMES), [] as [PathBuf; 0]);
}

/// `src/` makes the host. Below it, all but these are handed only the parts that they need.
#[test]
fn only_what_assembles_a_session_sees_the_whole_host() {
    let mut seeing = Vec::new();
    for path in FLOORS.concat().into_iter().flat_map(|member| rust_files(&root().join(member).join("src"))) {
        let source = fs::read_to_string(&path).unwrap();
        let code = tokens(source.split("#[cfg(test)]\nmod tests {").next().unwrap());
        // `Host(` is a variant of some other type.
        let names_it = code.windows(2).any(|pair| pair[0] == "Host" && pair[1] != "(");
        let name = path.strip_prefix(root()).unwrap().to_str().unwrap();
        let reaches_it = name.starts_with("runtime/") && code.windows(2).any(|pair| pair == [".", "host"]);
        if names_it || reaches_it {
            seeing.push(name.to_owned());
        }
    }
    seeing.sort();
    let in_runtime = ["host.rs", "lib.rs", "live/mod.rs", "live/open.rs", "live/workers/job.rs"];
    assert_eq!(seeing[0], "interop/src/acp/mod.rs");
    assert_eq!(seeing[1..], in_runtime.map(|name| format!("runtime/src/{name}")));
}

#[test]
fn the_tops_of_the_core_hold_only_its_parts() {
    for (directory, parts) in [
        ("reducers/src", "lib.rs limits.rs paths.rs plain.rs rules state stepping.rs tests tools wording"),
        ("runtime/src", "host.rs lib.rs live models platform tools"),
    ] {
        let names = fs::read_dir(root().join(directory)).unwrap().map(|entry| entry.unwrap().file_name());
        let mut names: Vec<_> = names.map(|name| name.into_string().unwrap()).collect();
        names.sort();
        assert_eq!(names.join(" "), parts);
    }
}

#[test]
fn the_purity_check_reads_code_and_not_prose() {
    let cases: &[(&str, &[&str])] = &[
        ("use std::collections::{BTreeMap, HashMap};", &["HashMap"]),
        ("use std::{\n    fmt::{self, Write},\n    fs,\n};", &["fs"]),
        ("async fn f() { std::thread::sleep(std::time::Instant::now()) }", &["async", "thread", "Instant"]),
        ("use std::time::Duration; let env = process.net;", &[]),
        ("// HashMap\nlet s = \"await \\\" std::fs\"; /* async */", &[]),
        ("let s = r#\"a \" HashMap\"#; let q = '\"'; fn f<'a>(_: &'a HashSet) {}", &["HashSet"]),
    ];
    for (source, expected) in cases {
        assert_eq!(impurities(source), *expected, "in {source}");
    }
}

#[test]
fn platform_code_stays_in_its_module() {
    let (mut faults, mut in_module) = (Vec::new(), 0);
    for (path, source) in sources() {
        let name = path.to_str().unwrap();
        let found = platform_words(&source);
        if name.starts_with(PLATFORM_MODULE) {
            in_module += found.len();
        } else if !name.contains("tests") {
            faults.extend(found.iter().map(|word| format!("{name}: {word}")));
        }
    }
    assert!(in_module > 0, "{PLATFORM_MODULE} has moved");
    assert!(faults.is_empty(), "this belongs in {PLATFORM_MODULE}:\n{}", faults.join("\n"));
}

#[test]
fn the_platform_check_reads_code_and_paths_and_not_prose() {
    let cases: &[(&str, &[&str])] = &[
        ("#[cfg(target_os = \"linux\")] use std::os::linux::fs;", &["target_os", "linux"]),
        ("read(\"/proc/self/stat\"); read(\"/process\"); // libc", &["\"/proc/self/stat\""]),
        ("use rustix::fs::{self, Mode, statx}; fn other() {}", &["self", "statx"]),
        ("rustix::fs::open(path, flags); rustix::fs::syncfs(file)", &["syncfs"]),
    ];
    for (source, expected) in cases {
        assert_eq!(platform_words(source), *expected, "in {source}");
    }
}

fn platform_words(source: &str) -> Vec<&str> {
    let [portable, platforms] = [PORTABLE_RUSTIX, PLATFORM_NAMES].map(|names| Vec::from_iter(names.split_whitespace()));
    let (mut found, mut in_rustix_path, mut braces) = (Vec::new(), false, 0);
    for token in tokens(source) {
        let is_word = token.starts_with(char::is_alphabetic);
        if in_rustix_path {
            braces += i32::from(token == "{") - i32::from(token == "}");
            in_rustix_path = is_word || token == ":" || braces > 0;
        }
        let is_in = |directory| token.starts_with('"') && Path::new(token.trim_matches('"')).starts_with(directory);
        let is_unportable_rustix = in_rustix_path && is_word && !portable.contains(&token);
        if is_unportable_rustix || platforms.contains(&token) || PLATFORM_DIRECTORIES.into_iter().any(is_in) {
            found.push(token);
        }
        if token == "rustix" {
            (in_rustix_path, braces) = (true, 0);
        }
    }
    found
}

#[test]
fn the_architecture_page_names_real_paths_and_tests() {
    let page = fs::read_to_string(root().join("docs/dev/architecture.md")).unwrap();
    let prose: String = page.split("```").step_by(2).collect();
    let names: Vec<_> = prose.split('`').skip(1).step_by(2).collect();
    // The store's own paths have placeholders in capitals.
    let paths: Vec<_> = names.iter().filter(|name| name.contains('/') && !name.contains(char::is_uppercase)).collect();
    let tests: Vec<_> = names.iter().filter(|name| name.matches('_').count() > 3).collect();
    assert!(!paths.is_empty() && !tests.is_empty());
    for path in &paths {
        assert!(root().join(path).exists(), "there is no {path}");
    }
    let files = ["tests", "reducers/src"].into_iter().flat_map(|directory| rust_files(&root().join(directory)));
    let sources: String = files.map(|path| fs::read_to_string(path).unwrap()).collect();
    for test in &tests {
        assert!(sources.contains(&format!("fn {test}(")), "there is no test {test}");
    }
}

fn rust_files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| rust_files(&entry.unwrap().path())).collect(),
        Err(_) if path.extension().is_some_and(|extension| extension == "rs") => vec![path.to_owned()],
        Err(_) => Vec::new(),
    }
}

fn impurities(source: &str) -> Vec<&str> {
    let tokens = tokens(source);
    let mut found = Vec::new();
    let mut in_std_group = false;
    for (index, token) in tokens.iter().enumerate() {
        let follows_std = tokens[..index].ends_with(&["std", ":", ":"]);
        in_std_group = (in_std_group && *token != ";") || (follows_std && *token == "{");
        let is_impure_module = (follows_std || in_std_group) && IMPURE_STD_MODULES.contains(token);
        if is_impure_module || IMPURE_NAMES.split_whitespace().any(|name| name == *token) {
            found.push(*token);
        }
    }
    found
}

/// Splits source into words and punctuation. A comment or a literal is one token, so its words match nothing.
fn tokens(mut source: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while !source.trim_start().is_empty() {
        source = source.trim_start();
        let token;
        (token, source) = source.split_at(token_bytes(source));
        tokens.push(token);
    }
    tokens
}

fn token_bytes(source: &str) -> usize {
    let through = |from: usize, end: &str| source[from..].find(end).map_or(source.len(), |at| from + at + end.len());
    let word_bytes = source.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(source.len());
    let (word, after_word) = source.split_at(word_bytes);
    let hashes = after_word.len() - after_word.trim_start_matches('#').len();
    if matches!(word, "r" | "br") && after_word[hashes..].starts_with('"') {
        return through(word_bytes + hashes + 1, &format!("\"{}", "#".repeat(hashes)));
    }
    match source.as_bytes() {
        [b'/', b'/', ..] => through(2, "\n"),
        [b'/', b'*', ..] => through(2, "*/"),
        [b'\'', b'\\', _, ..] => through(3, "'"),
        [b'\'', _, b'\'', ..] => 3,
        [b'"', rest @ ..] => {
            let mut escaped = false;
            let closes = |byte: &u8| {
                let was_escaped = escaped;
                escaped = !was_escaped && *byte == b'\\';
                !was_escaped && *byte == b'"'
            };
            rest.iter().position(closes).map_or(source.len(), |at| at + 2)
        }
        _ => word_bytes.max(source.ceil_char_boundary(1)),
    }
}
