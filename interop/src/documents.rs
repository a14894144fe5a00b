//! Reads the files that are held in memory whole, and the fields of their values. Any field may be absent or odd.

use std::path::Path;

use jar_describe::figures::size;
use jar_events::usage::Usage;
use jar_reducers::limits::{MAX_IMPORT_DOCUMENT_BYTES, MAX_IMPORT_VALUES};
use serde_json::Value;

use crate::lines::{self, Lines};
use crate::{Error, Report, Result, fields};

/// The file as one JSON object. A line of words above it, which an agent printed while exporting, is passed over.
pub(crate) fn document(lines: &mut Lines) -> Result<Value> {
    let bytes = lines.start(MAX_IMPORT_DOCUMENT_BYTES + 1)?;
    let path = lines.path().to_owned();
    expect_room(&path, bytes.len() as u64)?;
    expect_few_values(&path, values_in(&bytes))?;
    let text = lines::decode(&bytes);
    serde_json::from_str(&text[text.find('{').unwrap_or_default()..]).map_err(|error| {
        if error.is_eof() {
            Error::InUse { path, why: "it ends in the middle, so it is still being written or was cut short" }
        } else {
            Error::Damaged { path, cause: format!("it is not valid JSON: {error}") }
        }
    })
}

/// Each record of a file of lines, with its line. A record begins with one of `openings`.
pub(crate) fn rows(lines: &mut Lines, openings: &[&str], report: &mut Report) -> Result<Vec<(u64, Value)>> {
    let (path, mut rows, mut values) = (lines.path().to_owned(), Vec::new(), 0);
    let parse = |text: &str| fields::record(text, Value::is_object);
    while let Some(line) = lines.next()? {
        expect_room(&path, line.position.offset)?;
        values += values_in(line.text.as_deref().unwrap_or_default().as_bytes());
        expect_few_values(&path, values)?;
        let after_tear =
            |text| openings.iter().find_map(|opening| fields::after_tear(text, opening, |rest| parse(rest).ok()));
        if let Some((_, _, row)) = line.record(parse, after_tear, report) {
            rows.push((line.position.line, row));
        }
    }
    Ok(rows)
}

pub(crate) fn expect_room(path: &Path, bytes: u64) -> Result<()> {
    if bytes <= MAX_IMPORT_DOCUMENT_BYTES {
        return Ok(());
    }
    let found = format!("one conversation of more than {}", size(MAX_IMPORT_DOCUMENT_BYTES));
    Err(Error::TooLarge { path: path.to_owned(), found })
}

/// Each takes a hundred bytes of memory or more, however short its text.
pub(crate) fn expect_few_values(path: &Path, values: u64) -> Result<()> {
    if values <= MAX_IMPORT_VALUES {
        return Ok(());
    }
    let found = format!("one conversation of more than {MAX_IMPORT_VALUES} JSON values");
    Err(Error::TooLarge { path: path.to_owned(), found })
}

/// About how many values parsing would make, without making them.
pub(crate) fn values_in(json: &[u8]) -> u64 {
    let (mut bytes, mut is_quoted, mut values) = (json.iter(), false, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => is_quoted = !is_quoted,
            b'{' | b'[' | b',' if !is_quoted => values += 1,
            _ => {}
        }
    }
    values
}

pub(crate) trait Loose {
    fn text(&self) -> &str;
    fn items(&self) -> &[Value];
    /// Also as tools that rewrite JSON leave it: with a point, or in quotes.
    fn number(&self) -> Option<f64>;
    fn time_ms(&self) -> Option<i64>;

    fn count(&self) -> u64 {
        self.number().unwrap_or_default() as u64
    }

    fn exit_code(&self) -> Option<i32> {
        self.number().map(|code| code as i32)
    }
}

impl Loose for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn number(&self) -> Option<f64> {
        self.as_f64().or_else(|| self.as_str()?.parse().ok())
    }

    fn time_ms(&self) -> Option<i64> {
        let time = match self.number() {
            Some(ms) => jiff::Timestamp::from_millisecond(ms as i64),
            None => self.text().parse().or_else(|_| format!("{}Z", self.text()).parse()),
        };
        time.ok().map(jiff::Timestamp::as_millisecond)
    }
}

/// From a count of the prompt that includes its cached tokens.
pub(crate) fn usage_of_whole_prompt(prompt: u64, output: u64, cache_read: u64, cache_write: u64) -> Usage {
    let input = prompt.saturating_sub(cache_read).saturating_sub(cache_write);
    Usage { input, output, cache_read, cache_write, ..Usage::default() }
}

#[cfg(test)]
mod tests {
    #[test]
    fn marks_within_strings_are_no_values() {
        assert_eq!(super::values_in(br#"{"a,\"[":["{\\",2],"b":0}"#), 4);
    }
}
