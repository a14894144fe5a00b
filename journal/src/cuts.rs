//! Where a chain may stop inside a step. A writer never does, but a branch or an export can end at any event.

use crate::{Flags, History, Result};

impl History {
    /// The events after which the rest of a step may be absent, in order.
    pub fn cuts(&self) -> Result<Vec<u64>> {
        let mut cuts = self.manifest().map(|manifest| manifest.cuts.clone()).unwrap_or_default();
        for segment in self.segments().iter() {
            cuts.extend((segment.header.id != self.id()).then_some(segment.last_seq));
            if let Some(store) = &self.0.store {
                cuts.extend(store.marks(segment.header.id)?.cuts.into_iter().filter(|seq| *seq <= segment.last_seq));
            }
        }
        cuts.sort_unstable();
        cuts.dedup();
        Ok(cuts)
    }

    /// The cuts of a copy that ends with `last_seq`.
    pub(crate) fn cuts_through(&self, last_seq: u64) -> Result<Vec<u64>> {
        let mut cuts = self.cuts()?;
        cuts.retain(|seq| *seq <= last_seq);
        let step_goes_on = last_seq < self.head().0 && !self.record(last_seq + 1)?.flags.contains(Flags::STEP);
        cuts.extend(step_goes_on.then_some(last_seq));
        cuts.dedup();
        Ok(cuts)
    }
}
