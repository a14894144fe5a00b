//! Seeded text that compresses as source code does, because it is this project's own.

use std::fs;
use std::path::Path;

pub(crate) struct Texts {
    source: String,
    taken: usize,
}

impl Texts {
    pub(crate) fn load() -> Self {
        let mut source = String::new();
        for package in ["journal", "reducers", "runtime", "workspace"] {
            read_sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join(package).join("src"), &mut source);
        }
        source.retain(|character| character.is_ascii());
        Self { source, taken: 0 }
    }

    /// Exactly `bytes` of text. Each begins with its own number, so a store can never share two of them.
    pub(crate) fn take(&mut self, bytes: usize) -> String {
        const STRIDE: usize = 104_729;
        self.taken += 1;
        let start = self.taken * STRIDE % (self.source.len() - bytes);
        let mut text = format!("{} {}", self.taken, &self.source[start..start + bytes]);
        text.truncate(bytes);
        text
    }
}

fn read_sources(dir: &Path, source: &mut String) {
    let entries = fs::read_dir(dir).expect("list the project's sources");
    let mut paths: Vec<_> = entries.map(|entry| entry.expect("list the project's sources").path()).collect();
    paths.sort();
    for path in paths {
        if path.is_dir() {
            read_sources(&path, source);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            source.push_str(&fs::read_to_string(&path).expect("read a source file"));
        }
    }
}
