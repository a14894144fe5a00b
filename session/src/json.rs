//! JSON as models and servers really write it.

use std::borrow::Cow;

use serde_json::value::RawValue;

const ESCAPE_BYTES: usize = r"\u0000".len();

/// Replaces each escape of half a surrogate pair, which neither Rust nor the hosted APIs accept, by U+FFFD.
pub fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    let bytes = json.as_bytes();
    let mut mended = Cow::Borrowed(json);
    // Most texts have many escapes, and none of this kind.
    if memchr::memmem::find(bytes, br"\u").is_none() {
        return mended;
    }
    let mut at = 0;
    while let Some(offset) = bytes.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += offset;
        at += match (code_unit(json, at), code_unit(json, at + ESCAPE_BYTES)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => 2 * ESCAPE_BYTES,
            (Some(0xD800..=0xDFFF), _) => {
                mended.to_mut().replace_range(at..at + ESCAPE_BYTES, r"\ufffd");
                ESCAPE_BYTES
            }
            _ => 2,
        };
    }
    mended
}

fn code_unit(json: &str, at: usize) -> Option<u16> {
    u16::from_str_radix(json.get(at..at + ESCAPE_BYTES)?.strip_prefix(r"\u")?, 16).ok()
}

/// The text of a JSON document from a server, made fit to parse.
pub fn document(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    without_lone_surrogates(text.trim_start_matches('\u{feff}').trim()).into_owned()
}

/// How many arrays and objects lie within each other.
pub(super) fn depth(json: &RawValue) -> usize {
    let (mut bytes, mut is_in_string, mut open, mut most) = (json.get().bytes(), false, 0, 0usize);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => is_in_string = !is_in_string,
            b'[' | b'{' if !is_in_string => (open, most) = (open + 1, most.max(open + 1)),
            b']' | b'}' if !is_in_string => open -= 1,
            _ => {}
        }
    }
    most
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_in_strings_are_no_nesting() {
        for (json, expected) in [("1", 0), (r#"{"a":[[],[]]}"#, 3), (r#"["]\"[[\\",{}]"#, 2)] {
            assert_eq!(depth(serde_json::from_str(json).unwrap()), expected, "{json}");
        }
    }

    #[test]
    fn only_lone_halves_are_replaced() {
        assert_eq!(without_lone_surrogates(r"\ud83d\ud83d\ude00 \ude00"), r"\ufffd\ud83d\ude00 \ufffd");
        for intact in [r"\\ud83d", r"\u00e9\n", r"\é\", r"\ud8"] {
            assert_eq!(without_lone_surrogates(intact), intact);
        }
    }
}
