//! What programs in a scratch project get of this machine.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use jar_runtime::platform::sandbox::Isolation;
use jar_workspace::real_or_given;

use super::toolchains::{around, rust, rust_homes, search_path};
use super::{Scratch, replace_path};

pub const HOME: &str = "/home/rerun";
const TMP: &str = "/tmp";
/// Where the sandbox shows the module that leads Python's imports.
const PYTHON: &str = "/jar-python";

/// Programs, libraries and their settings. The last may be a link into `/run`, which is not shown.
const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /nix/store /sys /etc/resolv.conf";
const SYSTEM_SECRETS: &str = "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh /etc/ssl/private";
const PASSED_VARIABLES: &str = "PATH LANG LC_ALL TZ VIRTUAL_ENV CONDA_PREFIX PYENV_VERSION RUSTUP_TOOLCHAIN";
/// Without a network, these tools are to make do with what is installed.
const OFFLINE: [(&str, &str); 3] = [("UV_NO_SYNC", "1"), ("UV_OFFLINE", "1"), ("CARGO_NET_OFFLINE", "true")];

/// All of it comes from the person who runs jar, and none from a recording.
#[derive(Clone, Default)]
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

impl Scratch {
    pub(super) fn environment(&self) -> Vec<(OsString, OsString)> {
        let tmp = if self.grants.unconfined { self.area.tmp() } else { TMP.into() };
        let own = [("HOME", self.seen_home()), ("TMPDIR", tmp)].into_iter().chain(rust_homes());
        let mut all: Vec<(OsString, OsString)> = own.map(|(name, path)| (name.into(), path.into())).collect();
        if !self.grants.network {
            all.extend(OFFLINE.map(|(name, value)| (name.into(), value.into())));
        }
        let names = PASSED_VARIABLES.split(' ').chain(self.grants.variables.iter().map(String::as_str));
        all.extend(names.filter_map(|name| Some((name.into(), self.lead_here(&env::var_os(name)?)))));
        let search = all.iter().find(|(name, _)| name == "PYTHONPATH").map(|(_, value)| value.clone());
        all.extend(self.redirection(search));
        all
    }

    /// `text`, with the path of today's project changed to where programs find the scratch one.
    pub(super) fn lead_here(&self, text: &OsStr) -> OsString {
        match (self.today().and_then(Path::to_str), text.to_str()) {
            (Some(today), Some(text)) => replace_path(text, today, &self.seen_root.to_string_lossy()).into(),
            _ => text.into(),
        }
    }

    /// The variables by which Python imports the scratch files in place of today's. `search` is `PYTHONPATH`.
    pub(super) fn redirection(&self, search: Option<OsString>) -> [(OsString, OsString); 3] {
        let mut first = if self.grants.unconfined { self.area.python().into_os_string() } else { PYTHON.into() };
        if let Some(search) = search {
            first.push(":");
            first.push(search);
        }
        let mut sources: Vec<&Path> = self.today().into_iter().chain([self.root.as_path()]).collect();
        sources.retain(|path| is_project_like(path));
        [
            ("PYTHONPATH".into(), first),
            ("JAR_SCRATCH_OF".into(), env::join_paths(sources).unwrap_or_default()),
            ("JAR_SCRATCH_AT".into(), self.seen_root().into()),
        ]
    }

    /// The place of today's source, which programs must not find.
    pub(super) fn today(&self) -> Option<&Path> {
        self.lender.as_ref().map(|lender| lender.top.as_path()).filter(|top| is_project_like(top))
    }

    pub(super) fn isolation(&self) -> Option<Isolation> {
        if self.grants.unconfined {
            return None;
        }
        let (area, root) = (&self.area, self.root.as_path());
        let mut writable = vec![(area.tmp(), TMP.into()), (area.home(), HOME.into()), (area.project(), root.into())];
        writable.push((area.python(), PYTHON.into()));
        // An environment outside the project may have it installed, under the path that it has here.
        if let Some(today) = self.today().filter(|today| !today.starts_with(root) && !root.starts_with(today)) {
            writable.push((area.project(), today.into()));
        }
        let mut hidden: Vec<_> = paths(SYSTEM_SECRETS).chain(env::home_dir()).collect();
        hidden.extend(self.grants.private.iter().cloned().chain(self.today().map(PathBuf::from)));
        let is_in_project =
            |path: &Path| path.starts_with(root) || self.today().is_some_and(|top| path.starts_with(top));
        let mut readable: Vec<_> = paths(SYSTEM).collect();
        for path in self.toolchains() {
            let is_shown = readable.iter().any(|shown| path.starts_with(shown));
            let is_needed = !is_shown || hidden.iter().any(|dir| path.starts_with(dir));
            if is_needed && !is_in_project(&path) && !hidden.contains(&path) && !readable.contains(&path) {
                readable.push(path);
            }
        }
        readable.extend(self.grants.readable.iter().cloned());
        let (overlays, has_network) = (self.loans.overlays.clone(), self.grants.network);
        Some(Isolation { writable, overlays, readable, hidden, has_network, empty_directory: area.spare() })
    }

    /// Those on `PATH`, and those that today's dependencies stand on. Nothing recorded adds to them.
    fn toolchains(&self) -> Vec<PathBuf> {
        let mut needed: Vec<_> = search_path().iter().flat_map(|programs| around(programs)).chain(rust()).collect();
        let Some(lender) = &self.lender else { return needed };
        for lent in self.loans.paths.iter().map(|path| lender.top.join(path.as_path())) {
            if super::lending::is_dependencies(&lent) {
                // It may be a link to an environment that lies elsewhere.
                let real = real_or_given(&lent);
                needed.extend(around(&real.join("bin")));
                needed.extend(lent.read_link().ok().filter(|target| target.is_absolute()));
                needed.push(real);
            }
        }
        needed
    }
}

/// Outside a repository the project is the current directory, which may be one that holds much else.
fn is_project_like(top: &Path) -> bool {
    let mut shared = paths(SYSTEM).chain(env::home_dir()).chain([HOME.into(), TMP.into(), env::temp_dir()]);
    !shared.any(|place| place.starts_with(top))
}

fn paths(list: &str) -> impl Iterator<Item = PathBuf> {
    list.split(' ').map(PathBuf::from)
}
