//! The places that the next snapshot must look at.

use std::collections::BTreeMap;

use jar_journal::limits::MAX_TREE_DEPTH;

use crate::RelPath;

/// One path. Unless it `is_whole`, it only lies on the way to those below it.
#[derive(Default)]
pub(super) struct Changed {
    pub(super) is_whole: bool,
    pub(super) below: BTreeMap<Vec<u8>, Changed>,
}

impl Changed {
    /// With all that is below `path`.
    pub(super) fn mark(&mut self, path: &RelPath) {
        let mut place = self;
        for name in path.names().take(MAX_TREE_DEPTH) {
            if place.is_whole {
                return;
            }
            place = place.below.entry(name.to_vec()).or_default();
        }
        *place = Self { is_whole: true, below: BTreeMap::new() };
    }
}

/// Removes `top` and all that is below it.
pub(super) fn take_below<V>(map: &mut BTreeMap<RelPath, V>, top: &RelPath) -> Vec<(RelPath, V)> {
    // `top/` sorts directly before all that is below `top`.
    let below = map.range(top.join(b"")..).map(|(path, _)| path).take_while(|path| path.starts_with(top));
    let paths: Vec<_> = below.chain([top]).cloned().collect();
    paths.iter().filter_map(|path| map.remove_entry(path)).collect()
}
