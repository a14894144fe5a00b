//! State has an owner. A `static` is a table that never changes, or stands for something of which a process has one.

use std::fs;
use std::path::Path;

use crate::repository::root;

/// The terminal and standard error, which a panic and a signal must reach too.
const ONE_IN_A_PROCESS: [&str; 5] = [
    "src/interactive/terminal.rs: HAS_TITLE",
    "src/interactive/terminal.rs: IS_TAKEN",
    "src/output.rs: DIVERTED",
    "src/progress.rs: LINE",
    "src/progress.rs: PAUSES",
];

/// What a table is made of. Add a name after checking that nothing can change through a shared reference to it.
const UNCHANGING: &str =
    "Hash LazyLock Vec BTreeMap BTreeSet String str bool Regex Spec Table SyntaxSet Scope Class Value";

/// The names of the statics in `source` that are no tables.
fn unowned(source: &str) -> Vec<&str> {
    let mut found = Vec::new();
    for (at, _) in source.match_indices("static ") {
        let line_start = source[..at].rfind('\n').map_or(0, |end| end + 1);
        let before = &source[line_start..at];
        let Some((name, rest)) = source[at + "static ".len()..].split_once(':') else { continue };
        let is_name =
            name.trim_start_matches("mut ").chars().all(|c| c.is_ascii_uppercase() || "_0123456789".contains(c));
        if before.contains("//") || before.ends_with('\'') || !is_name {
            continue;
        }
        let its_type = rest.split('=').next().unwrap_or_default();
        let mut words = its_type.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        if name.starts_with("mut ") || !words.all(|word| UNCHANGING.split(' ').any(|known| known == word)) {
            found.push(name);
        }
    }
    found
}

fn collect(directory: &Path, found: &mut Vec<String>) {
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        let name = path.strip_prefix(root()).unwrap().to_str().unwrap();
        if name.contains("tests") {
            continue;
        }
        if path.is_dir() {
            collect(&path, found);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            found.extend(unowned(&fs::read_to_string(&path).unwrap()).iter().map(|item| format!("{name}: {item}")));
        }
    }
}

#[test]
fn only_the_terminal_is_process_wide() {
    let manifest: toml::Table = fs::read_to_string(root().join("Cargo.toml")).unwrap().parse().unwrap();
    let mut found = Vec::new();
    collect(&root().join("src"), &mut found);
    for member in manifest["workspace"]["members"].as_array().unwrap().iter().filter_map(toml::Value::as_str) {
        if member != "testkit" {
            collect(&root().join(member).join("src"), &mut found);
        }
    }
    found.sort();
    assert_eq!(found, ONE_IN_A_PROCESS, "give it an owner, and hand it down");
}

#[test]
fn the_ownership_check_tells_state_from_tables() {
    let cases: &[(&str, &[&str])] = &[
        ("fn f() {\n    static FILES: Mutex<()> = Mutex::new(());\n}", &["FILES"]),
        ("thread_local!(static CONTEXT: RefCell<String> = RefCell::default());", &["CONTEXT"]),
        ("pub static NETWORK: LazyLock<Handle> = start();\nstatic mut SEEN: bool = false;", &["NETWORK", "mut SEEN"]),
        ("static WORDS: LazyLock<Vec<(Regex, &str)>> =\n    LazyLock::new(words);", &[]),
        ("// static OLD: Mutex<()>\nfn f(name: &'static str, other: u8) {}", &[]),
    ];
    for (source, expected) in cases {
        assert_eq!(unowned(source), *expected, "in {source}");
    }
}
