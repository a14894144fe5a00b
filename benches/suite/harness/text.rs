//! Seeded text that compresses as source code does, because it is this project's own.

use std::fs;
use std::path::Path;

pub(crate) struct Texts {
    source: String,
    taken: usize,
    seed: u64,
}

impl Texts {
    pub(crate) fn load() -> Self {
        let mut source = String::new();
        for package in ["journal", "reducers", "runtime", "workspace"] {
            read_sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join(package).join("src"), &mut source);
        }
        source.retain(|character| character.is_ascii());
        Self { source, taken: 0, seed: 0 }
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

    /// At least `bytes` of text that goes on for gigabytes without repeating: runs of a few words from anywhere in
    /// the source, and after every eighth a number or a name that is seldom seen again.
    pub(crate) fn spliced(&mut self, bytes: usize) -> String {
        const MAX_RUN_BYTES: usize = 96;
        let mut text = String::with_capacity(bytes + 2 * MAX_RUN_BYTES);
        while text.len() < bytes {
            let start = self.random() as usize % (self.source.len() - MAX_RUN_BYTES);
            let [length, extra, name @ ..] = self.random().to_le_bytes().map(usize::from);
            let run = &self.source[start..start + MAX_RUN_BYTES / 2 + length % (MAX_RUN_BYTES / 2)];
            let is_in_word = |character: char| character.is_ascii_alphanumeric();
            text.extend([run.trim_matches(is_in_word), " "]);
            match extra % 16 {
                0 => text.push_str(&(name[0] * name[1]).to_string()),
                1 => text.extend(name[..4].iter().map(|letter| char::from(b'a' + (letter % 26) as u8))),
                _ => {}
            }
        }
        text
    }

    /// SplitMix64.
    pub(crate) fn random(&mut self) -> u64 {
        self.seed = self.seed.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.seed ^ self.seed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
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
