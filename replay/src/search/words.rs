//! What a word is, and the keys that a text has in the index.

use std::borrow::Cow;

use jar_journal::Key;

/// Longer runs are encoded data, which nobody types.
const MAX_WORD_BYTES: usize = 80;

/// A word, or several that must follow each other.
#[derive(Clone, Debug)]
pub(super) struct Phrase(Vec<String>);

impl Phrase {
    /// `None` if `text` has no word.
    pub(super) fn of(text: &str) -> Option<Self> {
        let words: Vec<_> = words(text).map(|word| lower_case(word).into_owned()).collect();
        (!words.is_empty()).then_some(Self(words))
    }

    /// Every text with this phrase has them all.
    pub(super) fn keys(&self) -> Vec<Key> {
        with_neighbours(self.0.iter().map(|word| Key::new(word.as_bytes()))).collect()
    }

    /// The offset at which it first stands.
    pub(super) fn find_in(&self, text: &str) -> Option<usize> {
        let mut rest = words(text);
        while let Some(first) = rest.next() {
            if lower_case(first) == self.0[0]
                && rest.clone().take(self.0.len() - 1).map(lower_case).eq(self.0[1..].iter().map(String::as_str))
            {
                return Some(first.as_ptr() as usize - text.as_ptr() as usize);
            }
        }
        None
    }
}

pub(super) fn keys_of(text: &str) -> impl Iterator<Item = Key> {
    with_neighbours(words(text).map(|word| Key::new(lower_case(word).as_bytes())))
}

/// A word's traits are one bit for the word before it and one for the word after. With those the index rules out
/// most events that have the words of a phrase apart.
fn with_neighbours(keys: impl Iterator<Item = Key>) -> impl Iterator<Item = Key> {
    let (mut keys, mut before) = (keys.peekable(), 0);
    std::iter::from_fn(move || {
        let key = keys.next()?;
        let after = keys.peek().map_or(0, |next| next.bit());
        Some(key.with_traits(u16::from_le_bytes([std::mem::replace(&mut before, key.bit()), after])))
    })
}

fn words(text: &str) -> impl Iterator<Item = &str> + Clone {
    text.split(|c: char| !c.is_alphanumeric()).filter(|run| (1..=MAX_WORD_BYTES).contains(&run.len()))
}

fn lower_case(word: &str) -> Cow<'_, str> {
    let is_lower = word.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
    if is_lower { word.into() } else { word.to_lowercase().into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_phrase_is_found_in_any_case_and_only_whole() {
        let find = |phrase, text| Phrase::of(phrase).unwrap().find_in(text);
        assert_eq!(find("a ÉTÉ b", "a a été, a_Été\nB"), Some(11));
        assert_eq!(find("a b", "b a"), None);
        assert_eq!(find("retry", "retrying"), None);
    }
}
