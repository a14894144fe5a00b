//! What recorded commands get of this machine.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use jar_runtime::platform::sandbox::Isolation;

use super::scratch::Scratch;

pub(super) const SANDBOX_HOME: &str = "/home/rerun";
pub(super) const SANDBOX_TMP: &str = "/tmp";

/// Programs, libraries and their settings. The last may be a link into `/run`, which is not shown.
const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /nix/store /sys /etc/resolv.conf";
const SYSTEM_SECRETS: &str = "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh /etc/ssl/private";
/// What a toolchain keeps beside its programs. Its settings, which may hold tokens, are not among them.
const BESIDE_PROGRAMS: &str = "lib lib64 libexec include versions pyvenv.cfg registry pkg";
const PASSED_VARIABLES: [&str; 4] = ["PATH", "LANG", "LC_ALL", "TZ"];

pub struct Grants {
    pub network: bool,
    /// The names of variables to pass on.
    pub variables: Vec<String>,
    /// Absolute paths.
    pub readable: Vec<PathBuf>,
    pub unconfined: bool,
    /// jar's store and configuration.
    pub private: Vec<PathBuf>,
}

impl Grants {
    pub(super) fn environment(&self, scratch: &Scratch) -> Vec<(OsString, OsString)> {
        let (home, tmp) =
            if self.unconfined { (scratch.home(), scratch.tmp()) } else { (SANDBOX_HOME.into(), SANDBOX_TMP.into()) };
        let own = [("HOME", home), ("TMPDIR", tmp)].into_iter().chain(rust_homes());
        let names = PASSED_VARIABLES.into_iter().chain(self.variables.iter().map(String::as_str));
        let passed = names.filter_map(|name| Some((name.into(), env::var_os(name)?)));
        own.map(|(name, path)| (name.into(), path.into())).chain(passed).collect()
    }

    /// The scratch project is seen at `root`.
    pub(super) fn isolation(&self, scratch: &Scratch, root: &Path) -> Option<Isolation> {
        let hidden: Vec<_> = paths(SYSTEM_SECRETS).chain(env::home_dir()).chain(self.private.clone()).collect();
        let toolchains = toolchains().filter(|path| !path.starts_with(root) && !hidden.contains(path));
        let mut readable: Vec<_> = paths(SYSTEM).collect();
        for path in toolchains {
            if !readable.iter().any(|shown| path.starts_with(shown)) || hidden.iter().any(|dir| path.starts_with(dir)) {
                readable.push(path);
            }
        }
        readable.extend(self.readable.iter().cloned());
        (!self.unconfined).then(|| Isolation {
            writable: vec![
                (scratch.tmp(), SANDBOX_TMP.into()),
                (scratch.home(), SANDBOX_HOME.into()),
                (scratch.project(), root.into()),
            ],
            readable,
            hidden,
            has_network: self.network,
            empty_directory: scratch.spare(),
        })
    }
}

fn paths(list: &str) -> impl Iterator<Item = PathBuf> {
    list.split(' ').map(PathBuf::from)
}

fn search_path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).filter(|path| path.is_absolute()).collect()
}

fn toolchains() -> impl Iterator<Item = PathBuf> {
    let with_its_parts = |programs: PathBuf| {
        let is_installed = programs.ends_with("bin") || programs.ends_with("shims");
        let top = programs.parent().filter(|&top| is_installed && Some(top) != env::home_dir().as_deref());
        let mut parts: Vec<_> = top.iter().flat_map(|top| paths(BESIDE_PROGRAMS).map(|part| top.join(part))).collect();
        parts.push(programs);
        parts
    };
    let rustup = rust_homes().into_iter().filter(|(name, _)| *name == "RUSTUP_HOME").map(|(_, path)| path);
    search_path().into_iter().flat_map(with_its_parts).chain(rustup)
}

/// rustup's programs look for the toolchain in the home directory, which is another one here.
fn rust_homes() -> Vec<(&'static str, PathBuf)> {
    let locate = |(name, usual): (&'static str, &str)| {
        let path = env::var_os(name).map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(usual)))?;
        path.is_dir().then_some((name, path))
    };
    let has_rustup = search_path().iter().any(|programs| programs.join("rustup").is_file());
    [("RUSTUP_HOME", ".rustup"), ("CARGO_HOME", ".cargo")]
        .into_iter()
        .filter(|_| has_rustup)
        .filter_map(locate)
        .collect()
}
