//! Instruction files: AGENTS.md, and what Claude Code, Codex and Pi read in its place.

mod markdown;
mod places;
mod reader;

use std::path::{Path, PathBuf};

use jar_describe::inventory::{Entry, Kind};
use jar_events::Text;
use jar_events::environment::{Environment, Instructions};
use jar_reducers::limits::MAX_FILE_NAMES;
use jar_reducers::rules::routing::resolve::Resolver;
use jar_session::Secrets;
use places::Wanted;
use reader::{Reader, Trust};

use crate::platform::config::{Consent, Home};
use crate::tools::skills::search::{Notes, Search};
use crate::tools::walker;
use crate::{ModelClient, Workplace};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InstructionFile {
    pub path: PathBuf,
    /// What the model is given, never blank. It ends with a note if the file was cut or not loaded.
    pub text: String,
}

/// From the most general to the most specific. Of those that wait for a file to be touched, only the `known`.
pub(super) fn discover(place: &Workplace, known: &[String], warnings: &mut Vec<String>) -> Vec<InstructionFile> {
    let mut reader = read_all(place, known);
    warnings.append(&mut reader.notes.problems);
    reader.files
}

fn read_all<'a>(place: &'a Workplace, known: &[String]) -> Reader<'a> {
    let mut reader = Reader::of(place);
    reader.users(place.home.config_dir(), Wanted::Known(known));
    reader.above(place.search().root, Wanted::Known(known));
    reader.project(&place.cwd, Wanted::Known(known));
    reader
}

/// The same for the project's own files alone.
pub fn of_project(root: &Path, known: &[String], secrets: &Secrets) -> Vec<InstructionFile> {
    let mut reader = Reader::new(root, secrets, Trust::Nothing);
    reader.project(root, Wanted::Known(known));
    reader.files
}

/// What applies once `touched` is: the files of the directories that lead to it, and the rules whose paths it matches.
pub fn nested(place: &Workplace, touched: &Path) -> Vec<InstructionFile> {
    // What is there from the start is read too, so that no import or link brings it again under another name.
    let mut reader = read_all(place, &[]);
    let from_start = reader.files.len();
    let touched = jar_workspace::real_or_given(&place.root().join(touched));
    reader.waiting_rules(&touched);
    reader.below(&touched, Wanted::Touching(&touched));
    reader.files.split_off(from_start)
}

/// Adds the files that `environment` does not hold yet.
pub fn add(
    environment: &mut Environment,
    root: &Path,
    files: Vec<InstructionFile>,
    mut store: impl FnMut(&str) -> Text,
) {
    for file in files {
        let path = recorded_path(root, &file.path);
        if !environment.instructions.iter().any(|known| known.path == path) {
            environment.instructions.push(Instructions { path, text: store(&file.text) });
        }
    }
    // The project's come last, however late one of the user's was found.
    environment.instructions.sort_by_key(|file| Path::new(&file.path).is_relative());
}

fn recorded_path(root: &Path, path: &Path) -> String {
    path.strip_prefix(root).unwrap_or(path).to_string_lossy().into_owned()
}

/// The instructions, skills, commands and presets that are loaded, and those that are left out.
pub fn inventory(place: &Workplace, models: &dyn ModelClient) -> Vec<Entry> {
    let mut reader = read_all(place, &[]);
    reader.note_waiting_rules();
    let (mut notes, search) = (reader.notes, place.search());
    for found in search.skills_and_commands(&mut notes) {
        notes.entries.extend(found.reservations(&place.config.consent));
    }
    for found in search.presets(&mut notes) {
        let Some(spec) = found.preset.model.as_deref().filter(|spec| *spec != "inherit") else { continue };
        let resolver = Resolver { policy: &place.config.settings.policy, catalog: &models.catalog(&[spec]) };
        if let Err(problem) = resolver.resolve(spec).first() {
            let entry = Entry::loaded(Kind::Preset, format!("`model` of {}", found.preset.name), &found.origin);
            notes.entries.push(entry.left_out(format!("{problem}, so its context's role is used")));
        }
    }
    notes.entries
}

/// Puts to `consent` all that the project's instructions and commands need trust for. It walks the whole project.
pub fn ask_for_trust(home: &Home, root: &Path, consent: &mut Consent) {
    let secrets = Secrets::default();
    let survey = |read: &dyn Fn(&mut Reader)| {
        let mut reader = Reader::new(root, &secrets, Trust::Everything);
        read(&mut reader);
        reader.asks
    };
    let mut asks = survey(&|reader| reader.above(root, Wanted::All));
    for entry in walker(root, root).build().flatten().take(MAX_FILE_NAMES) {
        if entry.file_type().is_some_and(|kind| kind.is_dir()) {
            asks.extend(survey(&|reader| reader.directory(entry.path(), Wanted::All)));
        }
    }
    let search = Search { root, config_dir: home.config_dir(), secrets: &secrets };
    for found in search.skills_and_commands(&mut Notes::default()) {
        asks.extend(found.ask().into_iter().chain(found.ask_for_tools()));
    }
    for ask in asks {
        consent.admits(ask);
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use jar_reducers::limits::MAX_INSTRUCTION_BYTES;

    use super::*;

    fn tree(files: &[(&str, &[u8])]) -> tempfile::TempDir {
        let top = tempfile::tempdir().unwrap();
        for (name, contents) in files {
            let path = top.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, contents).unwrap();
        }
        top
    }

    fn found(top: &tempfile::TempDir, cwd: &str) -> Vec<InstructionFile> {
        let secrets = Secrets::default();
        let mut reader = Reader::new(&top.path().join("p"), &secrets, Trust::Nothing);
        reader.users_file(&top.path().join("global/AGENTS.md"), None);
        reader.project(&top.path().join(cwd), Wanted::Known(&[]));
        reader.files
    }

    fn texts(files: Vec<InstructionFile>) -> Vec<String> {
        files.into_iter().map(|file| file.text).collect()
    }

    #[test]
    fn files_come_outermost_first_and_each_once() {
        let top = tree(&[
            ("AGENTS.md", b"above"),
            ("global/AGENTS.md", b"global"),
            ("p/AGENTS.md", b"root"),
            ("p/CLAUDE.md", b"beside"),
            ("p/a/CLAUDE.md", b"a"),
            ("p/a/AGENTS.md", b"a"),
            ("p/a/b/AGENTS.md", b"b"),
            ("p/blank/AGENTS.md", b" \n"),
        ]);
        assert_eq!(texts(found(&top, "p/a")), ["global", "root", "beside", "a"]);
        let touching = |path: &str| {
            let secrets = Secrets::default();
            let mut reader = Reader::new(&top.path().join("p"), &secrets, Trust::Nothing);
            reader.below(&top.path().join(path), Wanted::Known(&[]));
            texts(reader.files)
        };
        assert_eq!(touching("p/a/b/new/file"), ["a", "b"]);
        for path in ["p/file", "p/blank/file", "p/a/../../global/file"] {
            assert_eq!(touching(path), [""; 0]);
        }
    }

    #[test]
    fn saved_forms_read_like_a_clean_file() {
        for form in [&b"\xEF\xBB\xBF\xC3\xA9\r\n"[..], b"\xFF\xFE\xE9\0\r\0\n\0", b"\xE9\n"] {
            assert_eq!(texts(found(&tree(&[("p/AGENTS.md", form)]), "p")), ["é\n"]);
        }
    }

    #[test]
    fn a_large_file_is_cut_with_a_note() {
        let file = found(&tree(&[("p/AGENTS.md", "€".repeat(100_000).as_bytes())]), "p").remove(0);
        assert!(
            file.text.len() < MAX_INSTRUCTION_BYTES + 50 && file.text.ends_with("€\n[This file was cut at 64 KiB.]")
        );
    }

    #[test]
    fn only_the_global_file_may_lead_out_of_the_project() {
        let top = tree(&[
            ("mine", b"private"),
            ("other", b"far"),
            ("global/x", b""),
            ("p/a/rules", b"shared"),
            ("p/a/b/AGENTS.md/x", b""),
        ]);
        for (link, target) in [("global", "../mine"), ("p", "../other"), ("p/a", "rules")] {
            symlink(target, top.path().join(link).join("AGENTS.md")).unwrap();
        }
        let outside = "[This file was not loaded: it leads outside the project, which needs `jar trust`.]";
        let unreadable = "[This file was not loaded: it is a directory.]";
        assert_eq!(texts(found(&top, "p/a/b")), ["private", outside, "shared", unreadable]);
    }
}
