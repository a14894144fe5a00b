//! Keeps API keys out of the journal: all text from outside passes through here.

use std::borrow::Cow;
use std::sync::{Arc, PoisonError, RwLock};

use memchr::memmem;

/// Shorter keys are placeholders for local servers, and also ordinary words.
const MIN_SECRET_BYTES: usize = 8;
const REPLACEMENT: &str = "[API key removed]";

/// The keys that this process knows. Clones share the list.
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<Vec<String>>>);

impl Secrets {
    pub fn add(&self, secret: &str) {
        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if secret.len() >= MIN_SECRET_BYTES && !known.iter().any(|other| other == secret) {
            known.push(secret.to_owned());
            // One key may contain another.
            known.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        }
    }

    pub(crate) fn all(&self) -> Vec<String> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn scrub<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let remove = |text: Cow<'a, str>, secret: &String| {
            if text.contains(secret) { text.replace(secret, REPLACEMENT).into() } else { text }
        };
        self.all().iter().fold(text.into(), remove)
    }

    pub(crate) fn scrub_bytes(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        for secret in self.all() {
            let (mut kept, mut from) = (Vec::new(), 0);
            for at in memmem::find_iter(&bytes, &secret) {
                kept.extend_from_slice(&bytes[from..at]);
                kept.extend_from_slice(REPLACEMENT.as_bytes());
                from = at + secret.len();
            }
            if from > 0 {
                kept.extend_from_slice(&bytes[from..]);
                bytes = kept;
            }
        }
        bytes
    }

    /// Takes from `pending` what is safe to pass on. An end that may be the start of a key stays for the next piece.
    pub(crate) fn release(&self, pending: &mut String) -> String {
        let mut safe = self.scrub(pending).into_owned();
        let held_bytes =
            |secret: &String| (1..secret.len()).rev().find(|&n| secret.get(..n).is_some_and(|s| safe.ends_with(s)));
        let held = self.all().iter().filter_map(held_bytes).max().unwrap_or(0);
        *pending = safe.split_off(safe.len() - held);
        safe
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_removed_wherever_a_stream_splits_it() {
        let secrets = Secrets::default();
        secrets.add("sk-0123456789");
        let text = "é sk-0123456789 and sk-01 end";
        for split in (0..text.len()).filter(|at| text.is_char_boundary(*at)) {
            let mut pending = text[..split].to_owned();
            let mut passed = secrets.release(&mut pending);
            pending.push_str(&text[split..]);
            passed.push_str(&secrets.release(&mut pending));
            assert_eq!(passed, "é [API key removed] and sk-01 end");
        }
        assert_eq!(secrets.scrub_bytes(b"\xffsk-0123456789.".to_vec()), b"\xff[API key removed].");
    }
}
