//! The dependencies that today's project lends: copied if they are small, and else shown through an overlay.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use jar_reducers::limits::{MAX_COPIED_LOAN_BYTES, MAX_COPIED_LOAN_FILES};
use jar_runtime::platform::read_setup_text;
use jar_runtime::platform::sandbox::Overlay;
use jar_workspace::RelPath;
use serde_json::Value;

use super::area::{Area, subdirectories};
use super::copying::{Entry, Manner, Source};

#[derive(Default)]
pub(super) struct Loans {
    pub paths: Vec<RelPath>,
    pub overlays: Vec<Overlay>,
}

/// Node's packages, a virtual environment or a conda environment.
pub(super) fn is_dependencies(path: &Path) -> bool {
    path.is_dir()
        && (path.ends_with("node_modules") || path.join("pyvenv.cfg").is_file() || path.join("conda-meta").is_dir())
}

pub(super) fn is_cargo_output(path: &Path) -> bool {
    path.ends_with("target") && path.join("CACHEDIR.TAG").is_file()
}

/// What an editable install writes among the sources, and without which they cannot be imported.
fn is_left_by_install(path: &Path) -> bool {
    let is_version = ["_version.py", "version.py", "__version__.py"].iter().any(|name| path.ends_with(name));
    let says_so = |text: String| text.lines().take(3).any(|line| line.starts_with('#') && line.contains("generated"));
    path.extension().is_some_and(|end| end == "egg-info") || (is_version && read_setup_text(path).is_ok_and(says_so))
}

/// Looks in each directory that the scratch project has. What was built from today's source goes only with that.
pub(super) fn find(lender: &Source, project: &Path, is_todays: bool) -> Vec<RelPath> {
    let (mut found, mut pending) = (Vec::new(), vec![project.to_owned()]);
    while let Some(directory) = pending.pop() {
        let Some(below) = RelPath::within(project, &directory) else { continue };
        let beside = lender.top.join(below.as_path());
        if beside.is_symlink() || (!below.is_root() && is_dependencies(&beside)) {
            continue;
        }
        let entries = fs::read_dir(beside).into_iter().flatten().flatten().map(|entry| entry.path());
        let is_missing = |path: &Path| !directory.join(path.file_name().unwrap_or_default()).exists();
        let wanted = entries.filter(|path| {
            is_dependencies(path)
                || (is_todays && is_cargo_output(path))
                || (is_left_by_install(path) && is_missing(path))
        });
        found.extend(wanted.filter_map(|path| RelPath::within(&lender.top, &path)));
        pending.extend(subdirectories(&directory));
    }
    found.sort();
    found
}

impl Loans {
    pub(super) fn of(paths: Vec<RelPath>) -> Self {
        Self { paths, overlays: Vec::new() }
    }

    pub(super) fn deliver(&mut self, lender: &Source, area: &Area, may_overlay: bool) -> io::Result<()> {
        self.overlays.clear();
        for (index, path) in self.paths.iter().map(RelPath::as_path).enumerate() {
            let (mut entries, at) = (lender.list(path, |_| false)?, area.project().join(path));
            let installed = take_installed_copies(lender, &mut entries);
            if may_overlay && installed.is_empty() && is_large(&entries) && at.symlink_metadata().is_err() {
                let own = area.overlays().join(index.to_string());
                let (changes, work) = (own.join("changes"), own.join("work"));
                lender.copy(&entries, &changes, Manner::OnlyRelocated)?;
                let overlay = Overlay { original: lender.top.join(path), changes: changes.join(path), work, at };
                [&overlay.changes, &overlay.work, &overlay.at].into_iter().try_for_each(fs::create_dir_all)?;
                self.overlays.push(overlay);
                continue;
            }
            lender.copy(&entries, &area.project(), Manner::Relocated)?;
            for (packages, sources) in installed {
                let packages = area.project().join(packages);
                let pointer = packages.join("jar-scratch.pth");
                if packages.canonicalize()? == packages && pointer.symlink_metadata().is_err() {
                    fs::write(pointer, sources)?;
                }
            }
        }
        Ok(())
    }
}

fn is_large(entries: &[Entry]) -> bool {
    let bytes: u64 = entries.iter().map(|entry| entry.found.len()).sum();
    entries.len() > MAX_COPIED_LOAN_FILES || bytes > MAX_COPIED_LOAN_BYTES
}

/// `pip install .` leaves a copy of today's source, which must give way to the scratch files.
///
/// Takes each such package out of `entries`. Gives the directories that held them, with the lines of a `.pth` file.
fn take_installed_copies(lender: &Source, entries: &mut Vec<Entry>) -> Vec<(PathBuf, String)> {
    let notes = entries.iter().filter(|entry| entry.path.ends_with("direct_url.json"));
    let copies: Vec<_> = notes.filter_map(|note| InstalledCopy::at(lender, note.path.parent()?)).collect();
    let mut pointers: Vec<(PathBuf, String)> = Vec::new();
    for InstalledCopy { packages, modules, sources } in copies {
        entries.retain(|entry| !modules.iter().any(|module| entry.path.starts_with(module)));
        let line = format!("{}\n", lender.seen_root.join(sources).display());
        match pointers.iter_mut().find(|(known, _)| *known == packages) {
            Some((_, lines)) => *lines += &line,
            None => pointers.push((packages, line)),
        }
    }
    pointers
}

/// All paths are from the project's top.
struct InstalledCopy {
    packages: PathBuf,
    modules: Vec<PathBuf>,
    sources: PathBuf,
}

impl InstalledCopy {
    /// `info` is a package's `.dist-info` directory.
    fn at(lender: &Source, info: &Path) -> Option<Self> {
        let read = |name: &str| read_setup_text(lender.top.join(info).join(name)).ok();
        let origin: Value = serde_json::from_str(&read("direct_url.json")?).ok()?;
        if !origin["dir_info"].is_object() || origin["dir_info"]["editable"] == true {
            return None;
        }
        let from = origin["url"].as_str()?.strip_prefix("file://")?.replace("%20", " ");
        let from = Path::new(&from).strip_prefix(&lender.top).ok()?;
        let record = read("RECORD")?;
        let files = record.lines().filter_map(|line| line.split(',').next()).filter(|file| file.ends_with(".py"));
        let mut names: Vec<_> = files.filter_map(|file| file.split('/').next()).filter(|name| *name != "..").collect();
        names.dedup();
        let holds_all = |sources: &PathBuf| names.iter().all(|name| lender.top.join(sources).join(name).exists());
        let sources = ["src", "lib", "python", ""].map(|below| from.join(below)).into_iter().find(holds_all)?;
        let packages = info.parent()?;
        Some(Self {
            modules: names.iter().map(|name| packages.join(name)).collect(),
            packages: packages.into(),
            sources,
        })
    }
}
