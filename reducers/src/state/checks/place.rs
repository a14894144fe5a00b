//! Whether a check is one of this project's, or of another that the line goes to.

use std::path::Path;

use super::names::kind_of;
use crate::paths::absolute;
use crate::tools::read_only::{Deed, Word, deeds, is_among};

/// Their values say where a runner works.
const DIRECTORY_OPTIONS: &str = "-C --directory --prefix --cwd --dir --manifest-path --project --rootdir";

/// Both are empty until an event tells of them.
#[derive(Default)]
pub(super) struct Place {
    pub root: String,
    pub cwd: String,
}

impl Place {
    /// Of a line that begins in `workdir`. What cannot be told is taken to be here.
    pub(super) fn checks_elsewhere(&self, line: &str, workdir: Option<&str>) -> bool {
        let start = Path::new(&self.cwd).join(workdir.unwrap_or_default());
        deeds(line, &start.to_string_lossy(), &self.root).iter().any(|(directory, deed)| {
            let Deed::Run { program, args } = deed else { return false };
            let args: Vec<_> = args.iter().map(Word::text).collect();
            let words: Vec<_> = [program].into_iter().chain(&args).map(String::as_str).collect();
            let chosen = words.windows(2).find(|pair| is_among(pair[0], DIRECTORY_OPTIONS)).map(|pair| pair[1]);
            // Only the program's bare name is among the words.
            let is_it = |word: &&str| word.starts_with("../") && word.ends_with(program.as_str());
            let script = line.split_whitespace().find(is_it).filter(|path| !path.contains("bin/"));
            let named = words.iter().copied().find(|word| word.starts_with("../"));
            let target = Path::new(&directory.text()).join(chosen.or(script).or(named).unwrap_or_default());
            kind_of(&words).is_some() && self.excludes(&target)
        })
    }

    /// For a shell that stays where a line has left it, unless that is outside the project.
    pub(super) fn follow(&mut self, line: &str) {
        if line.contains("cd ")
            && let Some((directory, _)) = deeds(&format!("{line}\n:"), &self.cwd, &self.root).pop()
        {
            let directory = absolute("/", &directory.text());
            self.cwd = if Path::new(&directory).starts_with(&self.root) { directory } else { self.root.clone() };
        }
    }

    /// An import does not tell where its project begins, so a directory above counts too.
    fn excludes(&self, path: &Path) -> bool {
        let plain = absolute("/", &path.to_string_lossy());
        let is_apart = |own: &String| !Path::new(&plain).starts_with(own) && !Path::new(own).starts_with(&plain);
        path.is_absolute() && is_apart(&self.root) && is_apart(&self.cwd)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_of_another_project_is_told_by_its_paths() {
        let mut place = Place { root: "/src/app".into(), cwd: "/src/app".into() };
        for line in ["cd ../other && ./test.sh", "make -C ../other test", "../other/test.sh", "pytest ../other"] {
            assert!(place.checks_elsewhere(line, None), "{line}");
        }
        assert!(place.checks_elsewhere("pytest", Some("/src/other")));
        for line in ["cd a && ../test.sh", "(cd /tmp; ls); pytest", "../venv/bin/pytest", "cd $TOP && pytest"] {
            assert!(!place.checks_elsewhere(line, None), "{line}");
        }
        place.follow("cd web && ls");
        assert!(!place.checks_elsewhere("cd ../api && pytest", None));
    }
}
