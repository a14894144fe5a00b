//! A shard: a tantivy index of one segment, with a document for each event that has text. No text is stored.

use std::ops::{ControlFlow, RangeInclusive};
use std::path::Path;

use jar_journal::{Contents, Draft, History};
use jar_session::Session;
use jar_session::codec::from_record;
use tantivy::directory::{Directory, MmapDirectory, OwnedBytes};
use tantivy::fastfield::Column;
use tantivy::fieldnorm::FieldNormReader;
use tantivy::postings::{Postings, SegmentPostings};
use tantivy::schema::{FAST, Field, IndexRecordOption, STRING, Schema, TextFieldIndexing, TextOptions};
use tantivy::store::Compressor;
use tantivy::tokenizer::{RawTokenizer, TokenizerManager};
use tantivy::{
    DocSet, Index, IndexSettings, InvertedIndexReader, SegmentReader, SingleSegmentIndexWriter, TERMINATED,
    TantivyDocument, TantivyError,
};

use super::clauses::{Fit, Pattern};
use super::files::Files;
use super::texts::{KINDS, Searchable, Sort, searchable};
use super::words::{PART, Terms};

/// Changes with the schema, with what a word is, and with the text of an event.
pub(super) const FORMAT: u32 = 2;
/// Two drafts are made at a time, and each takes about as much again while it is written out.
const FULL_BYTES: usize = 40 << 20;
/// tantivy sizes its first table of terms by this. The table grows.
const FIRST_BUDGET_BYTES: usize = 1 << 20;
/// What one occurrence counts. A part of an identifier, or another form of the word, counts one less.
pub(super) const OCCURRENCE: u32 = 4;

const TEXT: Field = Field::from_field_id(0);
const TOOL: Field = Field::from_field_id(1);
/// The fields after those.
const COLUMNS: [&str; 3] = ["seq", "time_ms", "sort"];

struct Writer {
    files: Files,
    index: SingleSegmentIndexWriter,
    documents: u32,
}

pub(super) fn new_draft() -> Box<dyn Draft> {
    let (mut schema, tokenizers, files) = (Schema::builder(), TokenizerManager::new(), Files::default());
    tokenizers.register("default", Terms);
    tokenizers.register("raw", RawTokenizer::default());
    let indexing = TextFieldIndexing::default().set_index_option(IndexRecordOption::WithFreqsAndPositions);
    schema.add_text_field("text", TextOptions::default().set_indexing_options(indexing));
    schema.add_text_field("tool", STRING);
    for name in COLUMNS {
        schema.add_u64_field(name, FAST);
    }
    let settings = IndexSettings {
        docstore_compression: Compressor::None,
        docstore_compress_dedicated_thread: false,
        ..IndexSettings::default()
    };
    let builder = Index::builder().schema(schema.build()).settings(settings).tokenizers(tokenizers);
    let index = builder.single_segment_index_writer(files.clone(), FIRST_BUDGET_BYTES).expect("the schema is valid");
    Box::new(Writer { files, index, documents: 0 })
}

impl Draft for Writer {
    fn add(&mut self, history: &History, seqs: RangeInclusive<u64>) -> jar_journal::Result<()> {
        let session = Session::from(history.clone());
        history.scan(seqs, |seq, record| {
            if KINDS.contains(&record.kind)
                && let Ok(recorded) = from_record(seq, &record)
                && let Some(Searchable { sort, text, tool }) = searchable(&session, &recorded)
            {
                let mut document = TantivyDocument::new();
                document.add_text(TEXT, text);
                if let Some(tool) = tool {
                    document.add_text(TOOL, tool.to_ascii_lowercase());
                }
                for (field, value) in (2..).zip([seq, recorded.time_ms as u64, sort as u64]) {
                    document.add_u64(Field::from_field_id(field), value);
                }
                self.index.add_document(document).expect("the document fits the schema");
                self.documents += 1;
            }
            ControlFlow::Continue(())
        })
    }

    fn documents(&self) -> u32 {
        self.documents
    }

    fn is_full(&self) -> bool {
        self.index.mem_usage() >= FULL_BYTES
    }

    fn finish(self: Box<Self>) -> Vec<u8> {
        self.index.finalize().expect("it is written to memory");
        self.files.pack().expect("it is read from memory")
    }
}

/// The shard is damaged, or gone.
pub(super) struct Unreadable;

impl From<std::io::Error> for Unreadable {
    fn from(_: std::io::Error) -> Self {
        Self
    }
}

impl From<TantivyError> for Unreadable {
    fn from(_: TantivyError) -> Self {
        Self
    }
}

type Result<T> = std::result::Result<T, Unreadable>;

pub(super) fn bytes_of(contents: Contents) -> Result<OwnedBytes> {
    let map = |path: &Path| {
        let file = MmapDirectory::open(path.parent()?).ok()?.get_file_handle(Path::new(path.file_name()?)).ok()?;
        file.read_bytes(0..file.len()).ok()
    };
    match contents {
        Contents::Memory(bytes) => Ok(OwnedBytes::new(bytes)),
        Contents::File(path) => map(&path).ok_or(Unreadable),
    }
}

pub(super) struct Reader {
    segment: SegmentReader,
    lengths: FieldNormReader,
    seqs: Column<u64>,
    times: Column<u64>,
    sorts: Column<u64>,
}

impl Reader {
    pub(super) fn open(packed: &OwnedBytes) -> Result<Self> {
        let index = Index::open(Files::unpack(packed).ok_or(Unreadable)?)?;
        let segment = SegmentReader::open(index.searchable_segments()?.first().ok_or(Unreadable)?)?;
        let [seqs, times, sorts] = COLUMNS.map(|name| segment.fast_fields().u64(name));
        Ok(Self { lengths: segment.get_fieldnorms_reader(TEXT)?, seqs: seqs?, times: times?, sorts: sorts?, segment })
    }

    pub(super) fn documents(&self) -> u32 {
        self.segment.max_doc()
    }

    // Every document has one value in each column, so its number is that of its row.
    pub(super) fn seq(&self, document: u32) -> u64 {
        self.seqs.values.get_val(document)
    }

    pub(super) fn time_ms(&self, document: u32) -> i64 {
        self.times.values.get_val(document) as i64
    }

    pub(super) fn sort(&self, document: u32) -> Sort {
        Sort::ALL[self.sorts.values.get_val(document) as usize]
    }

    /// Roughly.
    pub(super) fn words(&self, document: u32) -> u32 {
        self.lengths.fieldnorm(document)
    }

    /// For each document, whether it is a call or a result of this tool.
    pub(super) fn of_tool(&self, name: &str) -> Result<Vec<bool>> {
        let (tools, mut is_of_tool) = (self.segment.inverted_index(TOOL)?, vec![false; self.documents() as usize]);
        if let Some(mut postings) = postings(&tools, &name.to_ascii_lowercase())? {
            while postings.doc() != TERMINATED {
                is_of_tool[postings.doc() as usize] = true;
                postings.advance();
            }
        }
        Ok(is_of_tool)
    }

    /// For each document, how often it has any of the patterns, in units of [`OCCURRENCE`]. Empty if none has.
    pub(super) fn counts(&self, patterns: &[Pattern]) -> Result<Vec<u32>> {
        let (terms, mut counts) = (self.segment.inverted_index(TEXT)?, Vec::new());
        let mut add = |document: u32, count: u32| {
            if counts.is_empty() {
                counts = vec![0_u32; self.documents() as usize];
            }
            counts[document as usize] = counts[document as usize].saturating_add(count);
        };
        for pattern in patterns {
            match pattern {
                Pattern::Phrase(words) => count_in_a_row(&terms, words, false, &mut add)?,
                Pattern::Compound(words) => count_in_a_row(&terms, words, true, &mut add)?,
                single => count_single(&terms, single, &mut add)?,
            }
        }
        Ok(counts)
    }
}

fn postings(terms: &InvertedIndexReader, term: &str) -> Result<Option<SegmentPostings>> {
    let Some(info) = terms.terms().get(term.as_bytes())? else { return Ok(None) };
    Ok(Some(terms.read_postings_from_terminfo(&info, IndexRecordOption::WithFreqsAndPositions)?))
}

fn count_single(terms: &InvertedIndexReader, pattern: &Pattern, add: &mut impl FnMut(u32, u32)) -> Result<()> {
    for beginning in pattern.beginnings() {
        let mut stream = terms.terms().range().ge(beginning.as_bytes()).into_stream()?;
        while stream.advance() && stream.key().starts_with(beginning.as_bytes()) {
            let term = str::from_utf8(stream.key()).map_err(|_| Unreadable)?;
            let weight = match pattern.fit(term.trim_end_matches(PART)) {
                Some(Fit::Same) if !term.ends_with(PART) => OCCURRENCE,
                Some(_) => OCCURRENCE - 1,
                None => continue,
            };
            let mut blocks = terms.read_block_postings_from_terminfo(stream.value(), IndexRecordOption::WithFreqs)?;
            while !blocks.docs().is_empty() {
                for (document, times) in blocks.docs().iter().zip(blocks.freqs()) {
                    add(*document, times.saturating_mul(weight));
                }
                blocks.advance();
            }
        }
    }
    Ok(())
}

/// The places of one word: as a whole, and perhaps as a part.
struct Places(Vec<SegmentPostings>);

impl Places {
    /// The first document from `target` on that has it.
    fn seek(&mut self, target: u32) -> u32 {
        let mut first = TERMINATED;
        for postings in &mut self.0 {
            first = first.min(if postings.doc() < target { postings.seek(target) } else { postings.doc() });
        }
        first
    }

    fn read(&mut self, document: u32, positions: &mut Vec<u32>) {
        positions.clear();
        let mut lists = 0;
        for postings in self.0.iter_mut().filter(|postings| postings.doc() == document) {
            postings.append_positions_with_offset(0, positions);
            lists += 1;
        }
        if lists > 1 {
            positions.sort_unstable();
        }
    }
}

/// tantivy's own phrases know nothing of parts, which share the position of their word.
fn count_in_a_row(
    terms: &InvertedIndexReader,
    words: &[String],
    takes_parts: bool,
    add: &mut impl FnMut(u32, u32),
) -> Result<()> {
    let mut all = Vec::new();
    for word in words {
        let as_part = if takes_parts { postings(terms, &format!("{word}{PART}"))? } else { None };
        all.push(Places(postings(terms, word)?.into_iter().chain(as_part).collect()));
    }
    let (mut document, mut ends, mut positions) = (0, Vec::new(), Vec::new());
    while document != TERMINATED {
        if let Some(later) = all.iter_mut().map(|places| places.seek(document)).find(|first| *first > document) {
            document = later;
            continue;
        }
        if let [Places(only)] = &all[..] {
            let here = only.iter().filter(|postings| postings.doc() == document);
            add(document, here.map(Postings::term_freq).sum::<u32>().saturating_mul(OCCURRENCE));
            document += 1;
            continue;
        }
        all[0].read(document, &mut ends);
        for at in 1..words.len() {
            all[at].read(document, &mut positions);
            let least_step = if takes_parts && words[at] != words[at - 1] { 0 } else { 1 };
            keep_following(&ends, least_step, &mut positions);
            std::mem::swap(&mut ends, &mut positions);
            if ends.is_empty() {
                break;
            }
        }
        if !ends.is_empty() {
            add(document, (ends.len() as u32).saturating_mul(OCCURRENCE));
        }
        document += 1;
    }
    Ok(())
}

/// Keeps the positions that lie from `least_step` to 1 after one of `ends`. Both are in order.
fn keep_following(ends: &[u32], least_step: u32, positions: &mut Vec<u32>) {
    let mut at = 0;
    positions.retain(|position| {
        while at < ends.len() && ends[at] + 1 < *position {
            at += 1;
        }
        at < ends.len() && ends[at] + least_step <= *position
    });
}
