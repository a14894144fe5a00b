//! The directories that installed programs need in order to start.

use std::env;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use jar_runtime::platform::read_setup_text;

/// What a toolchain keeps beside its programs. Its settings, which may hold tokens, are not among them.
const BESIDE_PROGRAMS: &str = "bin lib lib64 libexec include versions version plugins pyenv.d pyvenv.cfg conda-meta registry git/db git/checkouts pkg";
const MAX_FIRST_LINE_BYTES: u64 = 256;
/// Words in cargo's settings that may stand beside a secret.
const SECRET_SIGNS: [&str; 5] = ["token", "secret", "password", "@", "[env]"];

pub(super) fn search_path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).filter(|path| path.is_absolute()).collect()
}

/// A directory of programs, with what lies beside it, and the interpreter that a virtual environment stands on.
pub(super) fn around(programs: &Path) -> Vec<PathBuf> {
    let mut needed = with_its_parts(programs);
    if let Ok(settings) = read_setup_text(programs.with_file_name("pyvenv.cfg")) {
        let pairs = settings.lines().filter_map(|line| line.split_once('='));
        let homes = pairs.filter(|(key, _)| key.trim() == "home").map(|(_, home)| PathBuf::from(home.trim()));
        let real = programs.join("python").canonicalize().ok().map(|python| python.with_file_name(""));
        needed.extend(homes.chain(real).filter(|home| home.is_absolute()).flat_map(|home| with_its_parts(&home)));
    }
    needed
}

fn with_its_parts(programs: &Path) -> Vec<PathBuf> {
    let mut parts = vec![programs.components().collect()];
    if let Some(top) = programs.parent()
        && (programs.ends_with("bin") || programs.ends_with("shims"))
        && Some(top) != env::home_dir().as_deref()
    {
        parts.extend(BESIDE_PROGRAMS.split(' ').map(|part| top.join(part)));
    }
    parts
}

/// rustup's programs look for the toolchain in the home directory, which is another one here.
pub(super) fn rust_homes() -> Vec<(&'static str, PathBuf)> {
    let locate = |(name, usual): (&'static str, &str)| {
        let path = env::var_os(name).map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(usual)))?;
        path.is_dir().then_some((name, path))
    };
    if !search_path().iter().any(|programs| programs.join("cargo").is_file()) {
        return Vec::new();
    }
    [("RUSTUP_HOME", ".rustup"), ("CARGO_HOME", ".cargo")].into_iter().filter_map(locate).collect()
}

/// Rust's toolchains and downloaded crates. Cargo finds those of a mirror only by its settings.
pub(super) fn rust() -> Vec<PathBuf> {
    let mut needed = Vec::new();
    for (name, home) in rust_homes() {
        if name == "RUSTUP_HOME" {
            needed.push(home);
            continue;
        }
        needed.extend(with_its_parts(&home.join("bin")));
        let is_harmless = |text: String| !SECRET_SIGNS.iter().any(|sign| text.contains(sign));
        let settings = ["config.toml", "config"].map(|name| home.join(name));
        needed.extend(settings.into_iter().filter(|path| read_setup_text(path).is_ok_and(is_harmless)));
    }
    needed
}

/// What must be readable for `program` to start: its file, its npm packages and its interpreter.
pub fn installation(program: &Path) -> Vec<PathBuf> {
    let Some((named, real)) = locate(program) else { return Vec::new() };
    let mut needed = vec![named, real.clone()];
    needed.extend(real.ancestors().filter(|above| above.ends_with("node_modules")).last().map(PathBuf::from));
    if let Some((named, real)) = interpreter(&real).and_then(|interpreter| locate(&interpreter)) {
        needed.extend([named, real].iter().filter_map(|path| path.parent()).flat_map(around));
    }
    needed
}

/// As it is named, and where it really is.
fn locate(program: &Path) -> Option<(PathBuf, PathBuf)> {
    let named = if program.components().count() > 1 {
        std::path::absolute(program).ok()?
    } else {
        search_path().iter().map(|programs| programs.join(program)).find(|path| path.is_file())?
    };
    let real = named.canonicalize().ok()?;
    Some((named, real))
}

fn interpreter(script: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    fs::File::open(script).ok()?.take(MAX_FIRST_LINE_BYTES).read_to_end(&mut start).ok()?;
    let start = String::from_utf8_lossy(&start);
    let mut words = start.lines().next()?.strip_prefix("#!")?.split_whitespace();
    words.find(|word| !word.ends_with("/env") && !word.starts_with('-')).map(PathBuf::from)
}
