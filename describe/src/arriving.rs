//! A tool call that the model is still writing.

use jar_reducers::plain::one_line;
use jar_reducers::tools::catalog;

use crate::figures::size;

/// Of any one string in the arguments.
const MAX_KEPT_BYTES: usize = 4096;
/// The longest escape in a JSON string: a surrogate pair.
const ESCAPE_BYTES: usize = 12;
const MAX_SUBJECT_COLUMNS: usize = 32;

#[derive(Default)]
pub struct ArrivingCall {
    pub name: String,
    /// Of its arguments so far.
    pub bytes: u64,
    depth: usize,
    is_complete: bool,
    place: Place,
    /// The string that is open or was last, with its escapes.
    string: String,
    is_in_subject: bool,
    subject: String,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Place {
    #[default]
    Between,
    AfterColon,
    InString,
    AfterBackslash,
}

impl ArrivingCall {
    pub fn new(name: &str, fragment: &str) -> Self {
        let mut call = Self { name: name.into(), ..Self::default() };
        call.take(name, fragment);
        call
    }

    /// False if the fragment begins another call: its name differs, or this one's arguments are complete.
    pub fn take(&mut self, name: &str, fragment: &str) -> bool {
        let is_own = self.name == name && (!self.is_complete || fragment.trim().is_empty());
        if is_own {
            self.bytes += fragment.len() as u64;
            fragment.chars().for_each(|character| self.read(character));
        }
        is_own
    }

    fn read(&mut self, character: char) {
        self.place = match (self.place, character) {
            (Place::InString, '"') => Place::Between,
            (Place::InString | Place::AfterBackslash, _) => {
                let kept = if self.is_in_subject { &mut self.subject } else { &mut self.string };
                if kept.len() < MAX_KEPT_BYTES {
                    kept.push(character);
                }
                if (self.place, character) == (Place::InString, '\\') { Place::AfterBackslash } else { Place::InString }
            }
            (place, '"') => {
                self.is_in_subject = place == Place::AfterColon && self.subject.is_empty() && self.is_at_subject_key();
                self.string.clear();
                Place::InString
            }
            (_, ':') => Place::AfterColon,
            (_, '{') => {
                self.depth += 1;
                Place::Between
            }
            (_, '}') => {
                self.depth = self.depth.saturating_sub(1);
                self.is_complete |= self.depth == 0;
                Place::Between
            }
            (place, _) if character.is_whitespace() => place,
            _ => Place::Between,
        };
    }

    fn is_at_subject_key(&self) -> bool {
        let key = if self.string == "file_path" { "path" } else { &self.string };
        key == catalog::subject_key(&self.name)
    }

    /// As much as has arrived of what the call acts on. It only ever grows.
    pub fn subject(&self) -> String {
        let without = |dropped: usize| {
            let whole_escapes = self.subject.get(..self.subject.len().checked_sub(dropped)?)?;
            serde_json::from_str(&format!("\"{whole_escapes}\"")).ok()
        };
        (0..=ESCAPE_BYTES).find_map(without).unwrap_or_default()
    }

    /// As in `write src/big.rs, 12.0 KiB so far`.
    pub fn progress(&self) -> String {
        let call = one_line(&format!("{} {}", self.name, self.subject()), MAX_SUBJECT_COLUMNS + self.name.len());
        format!("{call}, {} so far", size(self.bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_named_last_is_found_and_one_in_the_content_is_not() {
        let content = r#"\"path\": \"decoy\" }"#.repeat(1000);
        let mut call = ArrivingCall::new("write", &format!(r#"{{"content": "{content}", "#));
        assert_eq!(call.progress(), "write, 20.5 KiB so far");
        assert!(call.take("write", r#""path" : "a.rs"}"#));
        assert_eq!(call.subject(), "a.rs");
        assert!(!call.take("write", "{"));
    }
}
