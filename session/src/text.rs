//! Text: the encodings in which people save it, and a few small tools for it.

use std::io;
use std::ops::Range;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// Text in any encoding that `read` understands. `None` for binary data.
pub fn decode_text(bytes: &[u8]) -> Option<String> {
    Some(Format::detect(bytes, false)?.encoding.decode(bytes).0.into_owned())
}

/// How much of a file decides whether it is text.
const BINARY_SAMPLE_BYTES: usize = 8 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub encoding: &'static Encoding,
    pub has_bom: bool,
}

impl Format {
    /// That of a new file.
    pub const PLAIN: Self = Self { encoding: UTF_8, has_bom: false };

    pub fn detect(bytes: &[u8], is_partial: bool) -> Option<Self> {
        let start = &bytes[..bytes.len().min(BINARY_SAMPLE_BYTES)];
        // The second is UTF-32, whose mark begins like that of UTF-16.
        if start.starts_with(b"%PDF-") || start.starts_with(b"\xFF\xFE\0\0") {
            return None;
        }
        if let Some((encoding, _)) = Encoding::for_bom(start) {
            return Some(Self { encoding, has_bom: true });
        }
        let encoding = if start.contains(&0) { unmarked_utf16(start)? } else { utf8_or_latin1(bytes, is_partial) };
        Some(Self { encoding, has_bom: false })
    }

    /// The text as UTF-8, such that `encode` gives `bytes` back: the stray bytes of a UTF-8 file stay as they are.
    pub fn decode(self, bytes: &[u8]) -> Option<Vec<u8>> {
        let bytes = &bytes[Encoding::for_bom(bytes).map_or(0, |(_, length)| length)..];
        if self.encoding == UTF_8 {
            return Some(bytes.to_vec());
        }
        Some(self.encoding.decode_without_bom_handling_and_without_replacement(bytes)?.into_owned().into_bytes())
    }

    pub fn encode(self, text: &[u8]) -> io::Result<Vec<u8>> {
        let text = [if self.has_bom { "\u{feff}".as_bytes() } else { b"" }, text].concat();
        if self.encoding == UTF_8 {
            return Ok(text);
        }
        let text = String::from_utf8_lossy(&text);
        if self.encoding != WINDOWS_1252 {
            let unit_bytes = if self.encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
            return Ok(text.encode_utf16().flat_map(unit_bytes).collect());
        }
        let is_foreign = |c: &char| !c.is_ascii() && WINDOWS_1252.encode(c.encode_utf8(&mut [0; 4])).2;
        match text.chars().find(is_foreign) {
            None => Ok(WINDOWS_1252.encode(&text).0.into_owned()),
            Some(c) => Err(io::Error::other(format!(
                "it is in Latin-1, which has no {c:?}. Avoid that character, or first convert the file with \
                 `iconv -f WINDOWS-1252 -t UTF-8`"
            ))),
        }
    }
}

/// Recognises UTF-16 that is nearly all printable ASCII.
fn unmarked_utf16(bytes: &[u8]) -> Option<&'static Encoding> {
    [UTF_16LE, UTF_16BE].into_iter().find(|encoding| {
        let (text, _) = encoding.decode_without_bom_handling(bytes);
        let printable = text.chars().filter(|c| c.is_ascii_graphic() || c.is_ascii_whitespace()).count();
        printable >= 4 && printable * 2 >= bytes.len() * 9 / 10 && !text.contains('\0')
    })
}

/// Latin-1 hardly ever forms a UTF-8 sequence by chance, so one such sequence means UTF-8, if perhaps damaged.
fn utf8_or_latin1(bytes: &[u8], is_partial: bool) -> &'static Encoding {
    let is_invalid = str::from_utf8(bytes).is_err_and(|error| !is_partial || error.error_len().is_some());
    if is_invalid && bytes.utf8_chunks().all(|chunk| chunk.valid().is_ascii()) { WINDOWS_1252 } else { UTF_8 }
}

/// Whether `word` is one of those that white space sets apart in `list`.
pub fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

/// `text` as one word of a shell line.
pub fn shell_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// `bytes` with each range replaced. Edits that overlap become one, with the text of the first.
pub fn splice(bytes: &[u8], mut edits: Vec<(Range<usize>, impl AsRef<[u8]>)>) -> Vec<u8> {
    edits.sort_by_key(|(span, _)| span.start);
    let (mut out, mut from) = (Vec::with_capacity(bytes.len()), 0);
    for (span, replacement) in edits {
        if span.start >= from {
            out.extend_from_slice(&bytes[from..span.start]);
            out.extend_from_slice(replacement.as_ref());
        }
        from = from.max(span.end);
    }
    out.extend_from_slice(&bytes[from..]);
    out
}
