//! A shard: a tantivy index of one segment, with a document for each event that has text. No text is stored.

use std::ops::{ControlFlow, Range, RangeInclusive};
use std::path::Path;

use jar_journal::{Contents, Draft, History};
use jar_session::Session;
use jar_session::codec::from_record;
use tantivy::directory::{CompositeFile, Directory, FileSlice, MmapDirectory, OwnedBytes};
use tantivy::fastfield::Column;
use tantivy::fieldnorm::FieldNormReader;
use tantivy::index::SegmentComponent;
use tantivy::schema::{FAST, Field, IndexRecordOption, STRING, Schema, TextFieldIndexing, TextOptions};
use tantivy::store::Compressor;
use tantivy::tokenizer::{RawTokenizer, TokenizerManager};
use tantivy::{
    DocSet, Index, IndexSettings, InvertedIndexReader, SegmentReader, SingleSegmentIndexWriter, TERMINATED,
    TantivyDocument, TantivyError,
};

use super::clauses::{Fit, Pattern};
use super::files::Files;
use super::rows::Rows;
use super::texts::{KINDS, Searchable, Sort, searchable};
use super::words::{PART, Terms};

/// Changes with the schema, with what a word is, and with the text of an event.
pub(super) const FORMAT: u32 = 3;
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

pub(super) type Result<T> = std::result::Result<T, Unreadable>;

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
    positions: FileSlice,
    lengths: FieldNormReader,
    seqs: Column<u64>,
    times: Column<u64>,
    sorts: Column<u64>,
}

impl Reader {
    pub(super) fn open(packed: &OwnedBytes) -> Result<Self> {
        let index = Index::open(Files::unpack(packed).ok_or(Unreadable)?)?;
        let stored = index.searchable_segments()?.pop().ok_or(Unreadable)?;
        let segment = SegmentReader::open(&stored)?;
        let positions = stored.open_read(SegmentComponent::Positions).map_err(|_| Unreadable)?;
        let positions = CompositeFile::open(&positions)?.open_read(TEXT).unwrap_or_else(FileSlice::empty);
        let [seqs, times, sorts] = COLUMNS.map(|name| segment.fast_fields().u64(name));
        let lengths = segment.get_fieldnorms_reader(TEXT)?;
        Ok(Self { positions, lengths, seqs: seqs?, times: times?, sorts: sorts?, segment })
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

    /// The place of each one's sort in [`Sort::ALL`].
    pub(super) fn sorts(&self, documents: &Range<u32>) -> Vec<u64> {
        let mut sorts = vec![0; documents.len()];
        self.sorts.values.get_range(documents.start.into(), &mut sorts);
        sorts
    }

    /// Roughly.
    pub(super) fn words(&self, document: u32) -> u32 {
        self.lengths.fieldnorm(document)
    }

    /// For each document, whether it is a call or a result of this tool.
    pub(super) fn of_tool(&self, name: &str) -> Result<Vec<bool>> {
        let (tools, mut is_of_tool) = (self.segment.inverted_index(TOOL)?, vec![false; self.documents() as usize]);
        if let Some(info) = tools.terms().get(name.to_ascii_lowercase().as_bytes())? {
            let mut postings = tools.read_postings_from_terminfo(&info, IndexRecordOption::Basic)?;
            while postings.doc() != TERMINATED {
                is_of_tool[postings.doc() as usize] = true;
                postings.advance();
            }
        }
        Ok(is_of_tool)
    }

    /// Replaces `counts` with those of the documents that have any of the patterns.
    pub(super) fn count(&self, patterns: &[Pattern], counts: &mut Counts) -> Result<()> {
        let terms = self.segment.inverted_index(TEXT)?;
        let (rows, each) = (Rows { terms: &terms, positions: &self.positions }, &mut counts.each[..]);
        each.fill(0);
        for pattern in patterns {
            match pattern {
                Pattern::Phrase(words) => rows.count(words, false, each)?,
                Pattern::Compound(words) => rows.count(words, true, each)?,
                Pattern::Joined { typed, .. } => rows.count_joined(typed, each)?,
                single => count_single(&terms, single, each)?,
            }
        }
        // Without a branch, which a common word would make a toss-up.
        let (having, mut found) = (&mut counts.having[..], 0);
        for (document, count) in each.iter().enumerate() {
            having[found] = document as u32;
            found += usize::from(*count > 0);
        }
        counts.found = found;
        Ok(())
    }
}

/// One serves all the clauses of a shard, since fresh memory costs more than counting.
pub(super) struct Counts {
    /// For each document, in units of [`OCCURRENCE`].
    pub each: Vec<u32>,
    /// The first `found` are the documents that count at all, in order.
    having: Vec<u32>,
    pub found: usize,
}

impl Counts {
    pub(super) fn new(reader: &Reader) -> Self {
        let documents = reader.documents() as usize;
        Self { each: vec![0; documents], having: vec![0; documents], found: 0 }
    }

    pub(super) fn having(&self, within: &Range<u32>) -> &[u32] {
        let all = &self.having[..self.found];
        let [start, end] = [within.start, within.end].map(|bound| all.partition_point(|document| *document < bound));
        &all[start..end]
    }
}

fn count_single(terms: &InvertedIndexReader, pattern: &Pattern, counts: &mut [u32]) -> Result<()> {
    // Most terms have few documents, so a new cursor for each would cost more than reading them.
    let mut cursor = None;
    for beginning in pattern.beginnings() {
        let mut stream = terms.terms().range().ge(beginning.as_bytes()).into_stream()?;
        while stream.advance() && stream.key().starts_with(beginning.as_bytes()) {
            let term = str::from_utf8(stream.key()).map_err(|_| Unreadable)?;
            let weight = match pattern.fit(term.trim_end_matches(PART)) {
                Some(Fit::Same) if !term.ends_with(PART) => OCCURRENCE,
                Some(_) => OCCURRENCE - 1,
                None => continue,
            };
            let blocks = match &mut cursor {
                Some(blocks) => terms.reset_block_postings_from_terminfo(stream.value(), blocks).map(|()| blocks)?,
                none => {
                    none.insert(terms.read_block_postings_from_terminfo(stream.value(), IndexRecordOption::WithFreqs)?)
                }
            };
            while !blocks.docs().is_empty() {
                for (document, times) in blocks.docs().iter().zip(blocks.freqs()) {
                    let count = &mut counts[*document as usize];
                    *count = count.saturating_add(times.saturating_mul(weight));
                }
                blocks.advance();
            }
        }
    }
    Ok(())
}
