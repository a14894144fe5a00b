//! The last few objects that were decoded, for those that are long and that every snapshot reads many times.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::Mutex;

use jar_hash::Hash;

use crate::locked;

const KEPT: usize = 8;

/// The most recently used comes first.
#[derive(Default)]
pub struct Decoded(Mutex<VecDeque<(Hash, Box<dyn Any + Send>)>>);

impl Decoded {
    /// `T` should be cheap to clone.
    pub fn get_or<T: Clone + Send + 'static, E>(
        &self,
        hash: Hash,
        decode: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let value = self.take(hash).map_or_else(decode, Ok)?;
        let mut kept = locked(&self.0);
        kept.push_front((hash, Box::new(value.clone())));
        kept.truncate(KEPT);
        Ok(value)
    }

    fn take<T: 'static>(&self, hash: Hash) -> Option<T> {
        let mut kept = locked(&self.0);
        let at = kept.iter().position(|(known, _)| *known == hash)?;
        Some(*kept.remove(at)?.1.downcast().ok()?)
    }
}
