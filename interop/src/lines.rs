//! Reads a JSON Lines file in bounded memory, as people and crashes leave it.

use std::borrow::Cow;
use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use jar_describe::figures::size;
use jar_reducers::limits::{MAX_IMPORT_COPY_BYTES, MAX_IMPORT_EXPANSION, MAX_IMPORT_LINE_BYTES};
use jar_session::json::without_lone_surrogates;

use crate::{Error, Report, Result};

const BUFFER_BYTES: usize = 256 << 10;
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xB5, 0x2F, 0xFD];

/// Where a line lies.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Position {
    pub line: u64,
    /// Counted from 1 among the lines that are not blank.
    pub ordinal: u64,
    pub offset: u64,
    pub len: u64,
}

pub(crate) struct Line<'a> {
    pub position: Position,
    /// `None` if it is over [`MAX_IMPORT_LINE_BYTES`].
    pub text: Option<Cow<'a, str>>,
}

impl Line<'_> {
    /// The line's text, the length of a torn record at its start, and its whole record. `report` is told of whatever is skipped.
    pub(crate) fn record<'a, R>(
        &'a self,
        parse: impl FnOnce(&'a str) -> Result<R, &'static str>,
        after_tear: impl FnOnce(&'a str) -> Option<(usize, R)>,
        report: &mut Report,
    ) -> Option<(&'a str, usize, R)> {
        let line = self.position.line;
        let Some(text) = self.text.as_deref() else {
            report.skip(line, format!("it is longer than {} MiB", MAX_IMPORT_LINE_BYTES >> 20));
            return None;
        };
        let parsed = parse(text).map(|record| (0, record)).or_else(|reason| after_tear(text).ok_or(reason));
        let (torn_bytes, record) = parsed.inspect_err(|reason| report.skip(line, *reason)).ok()?;
        if torn_bytes > 0 {
            report.skip(line, "it begins with a torn record; the whole one after that was imported");
        }
        Some((text, torn_bytes, record))
    }
}

pub(crate) struct Lines {
    path: PathBuf,
    reader: BufReader<File>,
    /// Of the reader.
    offset: u64,
    last: Position,
    /// Where a pass first met the end. An agent may be writing on, and every pass must see the same lines.
    end: Option<u64>,
    buffer: Vec<u8>,
}

impl Lines {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let file = open_seekable(path).and_then(with_line_feeds).map_err(Error::unreadable(path))?;
        let reader = BufReader::with_capacity(BUFFER_BYTES, file);
        Ok(Self { path: path.to_owned(), reader, offset: 0, last: Position::default(), end: None, buffer: Vec::new() })
    }

    /// Lines that jar has made from the file at `path`.
    pub(crate) fn made_from(path: &Path, text: &[u8]) -> Result<Self> {
        let copy = tempfile::tempfile().and_then(|mut copy| {
            io::Write::write_all(&mut copy, text)?;
            copy.rewind().map(|()| copy)
        });
        let reader = BufReader::new(copy.map_err(Error::unreadable(path))?);
        Ok(Self { path: path.to_owned(), reader, offset: 0, last: Position::default(), end: None, buffer: Vec::new() })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn rewind(&mut self) -> Result<()> {
        self.last = Position::default();
        self.seek(0).map_err(Error::unreadable(&self.path))
    }

    /// Reads `start` before the file's own lines. The file is appended to it, at its cursor.
    pub(crate) fn prepend(&mut self, mut start: File) -> io::Result<()> {
        self.seek(0)?;
        io::copy(&mut self.reader, &mut start)?;
        start.rewind()?;
        self.end = None;
        (self.reader, self.offset, self.last) = (BufReader::with_capacity(BUFFER_BYTES, start), 0, Position::default());
        Ok(())
    }

    /// The file's first bytes, up to `max_bytes` of them. Leaves it at the start.
    pub(crate) fn start(&mut self, max_bytes: u64) -> Result<Vec<u8>> {
        self.rewind()?;
        let mut start = Vec::new();
        (&mut self.reader).take(max_bytes).read_to_end(&mut start).map_err(Error::unreadable(&self.path))?;
        self.offset = start.len() as u64;
        self.rewind().map(|()| start)
    }

    /// Refuses a file that would give an empty session, since no line has any of `signs`. Leaves it at the start.
    pub(crate) fn expect_conversation(&mut self, signs: &[&str]) -> Result<()> {
        while let Some(line) = self.next()? {
            if line.text.is_some_and(|text| signs.iter().any(|sign| text.contains(sign))) {
                return self.rewind();
            }
        }
        Err(Error::empty(&self.path))
    }

    /// The next line that is not blank.
    pub(crate) fn next(&mut self) -> Result<Option<Line<'_>>> {
        loop {
            let offset = self.offset;
            let mut rest = (&mut self.reader).take(self.end.map_or(u64::MAX, |end| end.saturating_sub(offset)));
            let read = read_capped_line(&mut rest, &mut self.buffer, MAX_IMPORT_LINE_BYTES);
            let len = read.map_err(Error::unreadable(&self.path))?;
            self.offset += len;
            if len <= MAX_IMPORT_LINE_BYTES && !self.buffer.ends_with(b"\n") {
                self.end.get_or_insert(self.offset);
            }
            if len == 0 {
                return Ok(None);
            }
            self.last = Position { line: self.last.line + 1, offset, len, ..self.last };
            if len > MAX_IMPORT_LINE_BYTES || !trim(&self.buffer).is_empty() {
                self.last.ordinal += 1;
                let text = (len <= MAX_IMPORT_LINE_BYTES).then(|| decode(&self.buffer));
                return Ok(Some(Line { position: self.last, text }));
            }
        }
    }

    /// The text that [`Self::next`] gave for `position`.
    pub(crate) fn at(&mut self, position: Position) -> Result<Cow<'_, str>> {
        self.buffer.resize(position.len as usize, 0);
        let read = self.seek(position.offset).and_then(|()| self.reader.read_exact(&mut self.buffer));
        read.map_err(Error::unreadable(&self.path))?;
        self.offset += position.len;
        Ok(decode(&self.buffer))
    }

    fn seek(&mut self, offset: u64) -> io::Result<()> {
        self.reader.seek_relative(offset as i64 - self.offset as i64)?;
        self.offset = offset;
        Ok(())
    }
}

/// Passes over one line and returns its length. `line` is given at most its first `max_bytes`.
pub(crate) fn read_capped_line(reader: &mut impl BufRead, line: &mut Vec<u8>, max_bytes: u64) -> io::Result<u64> {
    line.clear();
    let len = reader.take(max_bytes).read_until(b'\n', line)? as u64;
    let is_cut = len == max_bytes && !line.ends_with(b"\n");
    Ok(len + if is_cut { reader.skip_until(b'\n')? as u64 } else { 0 })
}

/// A pipe, a compressed file or one in UTF-16 is first copied to an unnamed temporary file.
fn open_seekable(path: &Path) -> io::Result<File> {
    let mut file = File::open(path)?;
    let mut start = Vec::new();
    (&file).take(ZSTD_MAGIC.len() as u64).read_to_end(&mut start)?;
    if start == ZSTD_MAGIC {
        let packed_bytes = Some(file.metadata()?).filter(Metadata::is_file).map_or(u64::MAX, |file| file.len());
        let max_bytes = packed_bytes.saturating_mul(MAX_IMPORT_EXPANSION).saturating_add(MAX_IMPORT_LINE_BYTES);
        return decompress(start.chain(file), max_bytes.min(MAX_IMPORT_COPY_BYTES));
    }
    if file.metadata()?.is_file() && !matches!(start[..], [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]) {
        return file.rewind().map(|()| file);
    }
    let mut copy = tempfile::tempfile()?;
    copy_at_most(encoding_rs_io::DecodeReaderBytes::new(start.chain(file)), &mut copy, MAX_IMPORT_COPY_BYTES)?;
    copy.rewind().map(|()| copy)
}

fn copy_at_most(source: impl Read, copy: &mut File, max_bytes: u64) -> io::Result<()> {
    if io::copy(&mut source.take(max_bytes + 1), copy)? <= max_bytes {
        return Ok(());
    }
    Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("it unpacks to more than {}", size(max_bytes))))
}

/// A file whose first line ends in a carriage return alone is copied with line feeds in their place. A database,
/// which has a zero byte before that, is not.
fn with_line_feeds(file: File) -> io::Result<File> {
    let mut reader = BufReader::new(&file);
    let mut from_first_end = (&mut reader)
        .take(MAX_IMPORT_LINE_BYTES)
        .bytes()
        .map_while(io::Result::ok)
        .skip_while(|byte| !b"\r\n\0".contains(byte));
    let is_cr_only = from_first_end.next() == Some(b'\r') && from_first_end.find(|byte| *byte != b'\r') != Some(b'\n');
    reader.rewind()?;
    if !is_cr_only {
        return Ok(file);
    }
    let mut copy = io::BufWriter::new(tempfile::tempfile()?);
    for byte in reader.bytes() {
        io::Write::write_all(&mut copy, &[byte.map(|byte| if byte == b'\r' { b'\n' } else { byte })?])?;
    }
    let mut copy = copy.into_inner()?;
    copy.rewind().map(|()| copy)
}

/// A stream that was cut short gives what it holds, and ends in a torn line so that the loss is reported.
fn decompress(source: impl Read, max_bytes: u64) -> io::Result<File> {
    let mut copy = tempfile::tempfile()?;
    match copy_at_most(zstd::Decoder::new(source)?, &mut copy, max_bytes) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => io::Write::write_all(&mut copy, b"{")?,
        decoded => decoded?,
    }
    copy.rewind().map(|()| copy)
}

fn trim(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii()
}

/// JavaScript writes half a character when it cuts a string there, and no Rust string can hold that.
pub(crate) fn decode(line: &[u8]) -> Cow<'_, str> {
    let line = trim(line);
    // The strict check is much the faster.
    match str::from_utf8(line) {
        Ok(text) => without_lone_surrogates(text),
        Err(_) => without_lone_surrogates(&String::from_utf8_lossy(line)).into_owned().into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lone_surrogates_are_replaced() {
        let json = br"\ud83d\ude00 \\ud83d \ud83d\ud83d\ude00 \uDE00 \u00e9 \ud8 \".to_vec();
        assert_eq!(decode(&json), r"\ud83d\ude00 \\ud83d \ufffd\ud83d\ude00 \ufffd \u00e9 \ud8 \");
    }

    #[test]
    fn the_rest_of_a_line_that_was_being_written_is_not_taken_for_another() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        io::Write::write_all(&mut file, b"whole\nha").unwrap();
        let mut lines = Lines::open(file.path()).unwrap();
        for _pass in 0..2 {
            assert_eq!(lines.next().unwrap().unwrap().text.unwrap(), "whole");
            assert_eq!(lines.next().unwrap().unwrap().text.unwrap(), "ha");
            io::Write::write_all(&mut file, b"lf\nmore\n").unwrap();
            assert!(lines.next().unwrap().is_none());
            lines.rewind().unwrap();
        }
    }

    #[test]
    fn an_oversized_line_costs_only_itself() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("a\n{}\n\r\nb", "x".repeat(MAX_IMPORT_LINE_BYTES as usize + 9))).unwrap();
        let (mut lines, mut seen) = (Lines::open(file.path()).unwrap(), Vec::new());
        while let Some(line) = lines.next().unwrap() {
            seen.push((line.position, line.text.map(Cow::into_owned)));
        }
        let read: Vec<_> = seen.iter().map(|(position, text)| (position.line, text.as_deref())).collect();
        assert_eq!(read, [(1, Some("a")), (2, None), (4, Some("b"))]);
        assert_eq!(lines.at(seen[2].0).unwrap(), "b");
    }
}
