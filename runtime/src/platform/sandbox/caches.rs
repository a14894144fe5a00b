//! Where package managers keep their downloads. The settings name the usual places, and this finds the real ones.

use std::collections::HashMap;
use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use jar_events::settings::SCRATCH_AND_CACHES;

use super::{Policy, is_within};
use crate::platform::{entries, is_executable, real_path};

/// A variable, the place below the home that it moves, and where that then lies below the variable's value.
const MOVES: [(&str, &str, &str); 32] = [
    ("XDG_CACHE_HOME", ".cache", ""),
    ("XDG_DATA_HOME", ".local/share", ""),
    ("XDG_DATA_HOME", ".yarn/berry", "yarn/berry"),
    ("XDG_STATE_HOME", ".local/state", ""),
    ("PIP_CACHE_DIR", ".cache", ""),
    ("POETRY_CACHE_DIR", ".cache", ""),
    ("UV_CACHE_DIR", ".cache", ""),
    ("UV_PYTHON_INSTALL_DIR", PYTHONS, ""),
    ("CARGO_HOME", ".cargo", ""),
    ("CARGO_TARGET_DIR", ".cargo/registry", ""),
    ("npm_config_cache", ".npm", ""),
    ("NPM_CONFIG_CACHE", ".npm", ""),
    ("COREPACK_HOME", ".cache", ""),
    ("PNPM_HOME", ".local/share/pnpm", ""),
    ("npm_config_store_dir", PNPM_STORE, ""),
    ("NPM_CONFIG_STORE_DIR", PNPM_STORE, ""),
    ("pnpm_config_store_dir", PNPM_STORE, ""),
    ("PNPM_CONFIG_STORE_DIR", PNPM_STORE, ""),
    ("YARN_CACHE_FOLDER", ".yarn/berry", ""),
    ("YARN_GLOBAL_FOLDER", ".yarn/berry", ""),
    ("BUN_INSTALL", ".bun", ""),
    ("BUN_INSTALL_CACHE_DIR", ".bun/install/cache", ""),
    ("MAVEN_USER_HOME", ".m2", ""),
    ("GRADLE_USER_HOME", ".gradle", ""),
    ("GOPATH", "go", ""),
    ("GOMODCACHE", "go/pkg", ""),
    ("GOCACHE", ".cache", ""),
    ("DOTNET_CLI_HOME", ".nuget", ".nuget"),
    ("DOTNET_CLI_HOME", ".local/share/NuGet", ".local/share/NuGet"),
    ("NUGET_PACKAGES", ".nuget/packages", ""),
    ("NUGET_HTTP_CACHE_PATH", ".local/share/NuGet", ""),
    ("NUGET_PLUGINS_CACHE_PATH", ".local/share/NuGet", ""),
];
/// Places below the home, and the programs that need them. Any program may need one that is not listed.
const USERS: [(&str, &str); 13] = [
    (".cargo", "cargo"),
    (".npm", "npm npx"),
    (".bun", "bun bunx"),
    (".local/share/pnpm", "pnpm pnpx"),
    (".local/state/pnpm", "pnpm pnpx"),
    (".yarn", "yarn yarnpkg"),
    (".local/share/uv", "uv uvx"),
    (".m2", "mvn mvnw m2"),
    (".gradle", "gradle gradlew"),
    (".local/share/kotlin", "gradle gradlew kotlin"),
    ("go", "go"),
    (".nuget", "dotnet nuget"),
    (".local/share/NuGet", "dotnet nuget"),
];
/// Programs, settings and credentials, which a variable may have moved into a cache.
const KEPT: &str = ".cargo/bin .cargo/env .cargo/config .cargo/config.toml .cargo/credentials .cargo/credentials.toml \
    .m2/settings.xml .m2/settings-security.xml .gradle/init.d .gradle/init.gradle .gradle/init.gradle.kts \
    .gradle/gradle.properties .bun/bin go/bin .nuget/NuGet .local/share/pnpm/bin .local/share/pnpm/global";
/// Cargo's locks and its record of use. All other places are directories.
const FILES: [&str; 3] = [".package-cache", ".package-cache-mutate", ".global-cache"];
const PYTHONS: &str = ".local/share/uv/python";
const PNPM_STORE: &str = ".local/share/pnpm/store";

pub(crate) struct Caches<'a> {
    pub home: &'a Path,
}

/// The directory that a variable names. Go writes to the first of its list.
pub(super) fn variable(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name)?;
    let path = if name == "GOPATH" { env::split_paths(&value).next()? } else { value.into() };
    if path.is_absolute() { Some(path) } else { None }
}

/// Whether the command `line` has one of these `words`.
pub(super) fn mentions(line: &str, words: &str) -> bool {
    line.split(|c: char| !c.is_alphanumeric()).any(|word| jar_session::text::is_among(word, words))
}

/// The default places, relative to the home.
fn usual_places() -> impl Iterator<Item = &'static str> {
    SCRATCH_AND_CACHES.iter().filter_map(|place| place.strip_prefix("~/"))
}

/// Where variables have moved a place below the home.
fn moved(usual: &str) -> impl Iterator<Item = PathBuf> {
    MOVES.iter().filter_map(move |(name, from, to)| {
        let rest = usual.strip_prefix(from)?;
        let rest = if rest.is_empty() { rest } else { rest.strip_prefix('/')? };
        Some(variable(name)?.join(to).join(rest).components().collect())
    })
}

impl Caches<'_> {
    /// Adds to `writable` where its default places have been moved. Returns what must stay read-only below them.
    pub(crate) fn follow(&self, writable: &mut Vec<PathBuf>) -> Vec<PathBuf> {
        let listed: Vec<_> = usual_places().filter(|usual| writable.contains(&self.home.join(usual))).collect();
        let caches: Vec<_> = listed.iter().flat_map(|usual| self.all(usual)).collect();
        let mut kept: Vec<_> = KEPT.split(' ').flat_map(|usual| self.all(usual)).collect();
        // uv links to its interpreters from `PATH`, so a command may only add to them.
        let pythons = self.all(PYTHONS).flat_map(|directory| entries(&directory));
        kept.extend(pythons.filter(|python| python.join("bin").is_dir()));

        let mut places: Vec<_> = listed.into_iter().flat_map(moved).filter(|place| !self.is_too_wide(place)).collect();
        places.sort();
        let chosen: Vec<_> = writable.iter().filter(|path| !caches.contains(path)).cloned().collect();
        for place in places {
            // One that is writable already could have been replaced by a link to anywhere.
            if !is_within(&place, writable) {
                writable.push(place);
            }
        }
        kept.retain(|path| is_within(path, writable) && !is_within(path, &chosen));
        kept
    }

    /// Whether `place` holds the home, or programs and settings in it.
    fn is_too_wide(&self, place: &Path) -> bool {
        let Ok(place) = real_path(place) else { return true };
        let own = KEPT.split(' ').chain([".local/bin", ".config", ".ssh"]).map(|usual| self.home.join(usual));
        own.chain([self.home.into()]).any(|path| real_path(&path).is_ok_and(|path| path.starts_with(&place)))
    }

    fn all(&self, usual: &str) -> impl Iterator<Item = PathBuf> {
        moved(usual).chain([self.home.join(usual)])
    }

    /// The real paths of the places that `line` may need. Those of absent programs would only litter the home.
    pub(crate) fn needed(&self, line: &str, cwd: &Path) -> Vec<PathBuf> {
        let search_path = env::var_os("PATH").unwrap_or_default();
        let directories: Vec<_> = env::split_paths(&search_path).chain([cwd.into()]).collect();
        let is_installed = |program: &str| directories.iter().any(|directory| is_executable(&directory.join(program)));
        let mut wanted = HashMap::new();
        let mut is_needed = |usual: &str| {
            let users = USERS.iter().find(|(place, _)| Path::new(usual).starts_with(place));
            let Some((_, programs)) = users else { return true };
            *wanted.entry(programs).or_insert_with(|| mentions(line, programs) || programs.split(' ').any(is_installed))
        };
        let mut needed = Vec::new();
        for usual in usual_places() {
            let missing: Vec<_> = self.all(usual).filter(|place| !is_ready(place)).collect();
            if !missing.is_empty() && is_needed(usual) {
                needed.extend(missing.iter().filter_map(|place| real_path(place).ok()));
            }
        }
        needed
    }
}

fn is_file(place: &Path) -> bool {
    FILES.iter().any(|name| place.ends_with(name))
}

fn is_ready(place: &Path) -> bool {
    if is_file(place) { place.is_file() } else { place.exists() }
}

/// Creates the wanted writable places that a command could not create by itself, and returns them.
pub(crate) fn create_missing(policy: &Policy, is_wanted: impl Fn(&Path) -> bool) -> Vec<&PathBuf> {
    let is_out_of_reach = |path: &Path| path.parent().is_some_and(|parent| !is_within(parent, &policy.writable));
    let missing = policy.writable.iter().filter(|path| !is_ready(path) && is_out_of_reach(path));
    // All are chosen first, since creating one changes what the next one lacks.
    let mut wanted: Vec<_> = missing.filter(|path| is_wanted(path)).collect();
    wanted.retain(|path| create(path).is_ok());
    wanted
}

fn create(place: &Path) -> std::io::Result<()> {
    if !is_file(place) {
        return fs::create_dir_all(place);
    }
    place.parent().map_or(Ok(()), fs::create_dir_all)?;
    // An empty directory of that name would keep cargo from ever taking its lock.
    let _ = fs::remove_dir(place);
    fs::File::create_new(place).map(drop)
}
