//! Counts words in a row. tantivy's own phrases know nothing of parts, which share the position of their word.

use tantivy::directory::FileSlice;
use tantivy::positions::PositionReader;
use tantivy::postings::{BlockSegmentPostings, TermInfo};
use tantivy::schema::IndexRecordOption;
use tantivy::{InvertedIndexReader, TERMINATED};

use super::clauses::{MAX_JOINED_PARTS, is_spelt_out, may_be_joined};
use super::shard::{OCCURRENCE, Result};
use super::words::PART;

/// The terms of a shard's texts, and the file of their positions.
pub(super) struct Rows<'a> {
    pub terms: &'a InvertedIndexReader,
    pub positions: &'a FileSlice,
}

/// One word of a row.
struct Link {
    /// As a whole, as a part, or both.
    terms: Vec<Places>,
    /// Where it may lie: at the position of the word before, or at the next.
    may_share: bool,
    may_follow: bool,
}

impl Rows<'_> {
    pub(super) fn count(&self, words: &[String], takes_parts: bool, counts: &mut [u32]) -> Result<()> {
        let mut links = Vec::new();
        for (at, word) in words.iter().enumerate() {
            let as_part = if takes_parts { self.part(word)? } else { None };
            let infos = self.terms.terms().get(word.as_bytes())?.into_iter().chain(as_part);
            let terms = infos.map(|info| self.places(info)).collect::<Result<_>>()?;
            links.push(Link { terms, may_share: takes_parts && at > 0 && *word != words[at - 1], may_follow: true });
        }
        self.count_links(&mut links, OCCURRENCE, counts)
    }

    /// Each other way to cut what was `typed` into parts of one identifier.
    pub(super) fn count_joined(&self, typed: &[String], counts: &mut [u32]) -> Result<()> {
        let mut splits = Vec::new();
        self.split(&typed.concat(), &mut Vec::new(), &mut splits)?;
        for parts in splits.iter().filter(|parts| *parts != typed) {
            let mut links = Vec::new();
            for part in parts {
                let terms = Vec::from_iter(self.part(part)?.map(|info| self.places(info)).transpose()?);
                links.push(Link { terms, may_share: true, may_follow: false });
            }
            self.count_links(&mut links, OCCURRENCE - 1, counts)?;
        }
        Ok(())
    }

    /// Adds each way in which parts that the shard has spell `rest`.
    fn split(&self, rest: &str, parts: &mut Vec<String>, splits: &mut Vec<Vec<String>>) -> Result<()> {
        if is_spelt_out(parts) {
            return Ok(());
        }
        if rest.is_empty() && may_be_joined(parts) {
            splits.push(parts.clone());
        }
        let shortest = if parts.len() + 1 == MAX_JOINED_PARTS { rest.len().max(1) } else { 1 };
        for end in shortest..=rest.len() {
            if let Some((part, rest)) = rest.split_at_checked(end)
                && self.part(part)?.is_some()
            {
                parts.push(part.into());
                self.split(rest, parts, splits)?;
                parts.pop();
            }
        }
        Ok(())
    }

    fn part(&self, word: &str) -> Result<Option<TermInfo>> {
        Ok(self.terms.terms().get(format!("{word}{PART}").as_bytes())?)
    }

    fn places(&self, info: TermInfo) -> Result<Places> {
        let block = self.terms.read_block_postings_from_terminfo(&info, IndexRecordOption::WithFreqs)?;
        let (at, passed, reader, steps, first_step) = Default::default();
        Ok(Places { file: self.positions.slice(info.positions_range), block, at, passed, reader, steps, first_step })
    }

    fn count_links(&self, links: &mut [Link], weight: u32, counts: &mut [u32]) -> Result<()> {
        let (mut document, mut marks) = (0, Marks::default());
        'documents: while document != TERMINATED {
            for link in &mut *links {
                let mut first = TERMINATED;
                for places in &mut link.terms {
                    first = first.min(places.seek(document));
                }
                if first > document {
                    document = first;
                    continue 'documents;
                }
            }
            let count = &mut counts[document as usize];
            *count = count.saturating_add(marks.rows_in(document, links)?.saturating_mul(weight));
            document += 1;
        }
        Ok(())
    }
}

/// The documents and positions of one term. tantivy's own cursor adds up a block anew for each document.
struct Places {
    file: FileSlice,
    block: BlockSegmentPostings,
    /// The current document's place in `block`, and the number of positions in the documents before it.
    at: usize,
    passed: u64,
    reader: Option<PositionReader>,
    /// From each position to the next, from number `first_step` to the end of a block.
    steps: Vec<u32>,
    first_step: u64,
}

impl Places {
    /// The first document from `target` on that has it.
    fn seek(&mut self, target: u32) -> u32 {
        loop {
            let (documents, times) = (self.block.docs(), self.block.freqs());
            while self.at < documents.len() {
                if documents[self.at] >= target {
                    return documents[self.at];
                }
                self.passed += u64::from(times[self.at]);
                self.at += 1;
            }
            if documents.is_empty() {
                return TERMINATED;
            }
            self.block.advance();
            self.at = 0;
        }
    }

    /// Those of the current document. The first is from 0.
    fn steps(&mut self) -> Result<&[u32]> {
        let times = &self.block.freqs()[self.at..self.block.docs().len()];
        if self.passed >= self.first_step + self.steps.len() as u64 {
            let reader = match &mut self.reader {
                Some(reader) => reader,
                none => none.insert(PositionReader::open(self.file.read_bytes()?)?),
            };
            self.steps.resize(times.iter().map(|times| *times as usize).sum(), 0);
            reader.read(self.passed, &mut self.steps);
            self.first_step = self.passed;
        }
        Ok(&self.steps[(self.passed - self.first_step) as usize..][..times[0] as usize])
    }
}

/// For each position, the last round in which a row reached it. A round is one word in one document, and reads what
/// the round before wrote, so two alternate. Nothing is ever cleared, and no branch depends on a position.
#[derive(Default)]
struct Marks {
    reached: Vec<[u32; 2]>,
    round: u32,
}

impl Marks {
    /// How often the whole row occurs in `document`, which has each of its words.
    fn rows_in(&mut self, document: u32, links: &mut [Link]) -> Result<u32> {
        let (mut rows, is_alone) = (0, links.len() == 1);
        for (number, link) in links.iter_mut().enumerate() {
            self.round += 1;
            rows = 0;
            for places in &mut link.terms {
                if places.seek(document) != document {
                    continue;
                } else if is_alone {
                    rows += places.block.freq(places.at);
                } else {
                    rows += self.mark(places.steps()?, number == 0, link.may_share, link.may_follow);
                }
            }
            if rows == 0 {
                break;
            }
        }
        Ok(rows)
    }

    /// Gives the number of positions that go on with a row, or begin one.
    fn mark(&mut self, steps: &[u32], begins: bool, may_share: bool, may_follow: bool) -> u32 {
        let (round, before) = (self.round, self.round - 1);
        let (written, read) = (round as usize % 2, before as usize % 2);
        // Positions are kept one further on, so that each has one before it.
        let (mut position, mut rows) = (1, 0);
        for step in steps {
            position += *step as usize;
            if position >= self.reached.len() {
                self.reached.resize(2 * position, [0; 2]);
            }
            let shares = may_share & (self.reached[position][read] == before);
            let follows = may_follow & (self.reached[position - 1][read] == before);
            let goes_on = u32::from(begins | shares | follows);
            self.reached[position][written] = round * goes_on;
            rows += goes_on;
        }
        rows
    }
}
