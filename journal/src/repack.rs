//! Rewriting logs into large compressed frames. Addresses do not depend on framing, so they stay the same.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::Arc;

use jar_hash::Hash;

use crate::batcher::{Batcher, Sink};
use crate::disk::Temp;
use crate::frame::Tip;
use crate::head::Head;
use crate::log_file::LogFile;
use crate::segment::Segment;
use crate::{Result, SessionId, Store};

impl Store {
    /// Repacks an idle session, and returns the bytes saved. Readers keep the old file until they refresh.
    ///
    /// A log that is leased or damaged is an error, and is left as it is. So is one with a torn tail, without an
    /// error: the next resume has to report it. A log without a head is given one.
    pub(crate) fn repack(&self, id: SessionId) -> Result<u64> {
        let log = LogFile::lease(self, id)?;
        let _store_lock = self.lock_shared()?;
        let own = self.whole_log(id)?;
        if !self.head_path(id).exists() {
            self.packs().format().mark()?;
            self.note_head(&Head::new(&own.header, (own.last_seq, own.last_address), own.tip().time_ms));
        }
        if own.end() < log.len() {
            return Ok(0);
        }
        let temp = Temp::create(&self.sessions_dir())?;
        let len = own.rewrite(|_| true, &mut |offset, bytes| temp.file().write_at(offset, bytes))?;
        if len >= log.len() {
            return Ok(0);
        }
        log.check_in_place()?;
        temp.publish(&self.log_path(id))?;
        Ok(log.len() - len)
    }
}

impl Segment {
    /// The header is copied as bytes, so that fields this build does not know survive.
    fn begin_copy(&self, header: &[u8], sink: Sink<'_>) -> Result<Batcher> {
        sink(0, header)?;
        Ok(Batcher::new(Tip::before(&self.header), self.start, HashSet::new()))
    }

    /// Writes every record of a whole log again, with the bodies to `keep`, verifying each. Returns the new length.
    pub(crate) fn rewrite(&self, keep: impl Fn(&Hash) -> bool, sink: Sink<'_>) -> Result<u64> {
        let mut batcher = self.begin_copy(&self.source.read(0, self.start as usize)?, sink)?;
        let _ = self.each_frame(self.seqs(), |frame, window| {
            let section = frame.read_records(window)?;
            let records = frame.records(window, &section)?;
            frame.addresses(window, &records)?;
            for (index, record) in records.iter().enumerate() {
                batcher.push_record(record.flags, record.encoded, sink)?;
                // Bodies go with the first record, so that a branch cut anywhere after it has them.
                if index == 0 {
                    frame.each_body(window, |hash, body| {
                        if keep(&hash) {
                            batcher.push_body(&hash, body);
                        }
                    })?;
                }
            }
            frame.check_trailer(window).map(ControlFlow::Continue)
        })?;
        batcher.finish(sink)
    }

    /// Writes this log as far as `last_seq`, with the bodies that `inline` supplies for its records' references.
    ///
    /// The bytes go to `sink` in order, and do not depend on how the log is framed. Returns their number.
    pub(crate) fn export(
        &self,
        last_seq: u64,
        mut inline: impl FnMut(&Hash) -> Result<Option<Arc<[u8]>>>,
        sink: Sink<'_>,
    ) -> Result<u64> {
        let mut batcher = self.begin_copy(&self.upgraded_header()?, sink)?;
        let _ = self.each_frame(1..=last_seq, |frame, window| {
            let section = frame.read_records(window)?;
            let records = frame.records(window, &section)?;
            frame.addresses(window, &records)?;
            for (_, record) in (frame.first_seq..=last_seq.min(self.last_seq)).zip(records) {
                batcher.push_record(record.flags, record.encoded, sink)?;
                for hash in record.bodies() {
                    if !batcher.holds(&hash)
                        && let Some(body) = inline(&hash)?
                    {
                        batcher.push_body(&hash, &body);
                    }
                }
            }
            Ok(ControlFlow::Continue(()))
        })?;
        batcher.finish(sink)
    }
}
