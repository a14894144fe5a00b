//! The image files that a trajectory names. All are found and measured before any is read.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jar_reducers::limits::MAX_IMPORT_LINE_BYTES;
use serde_json::Value;

use crate::Result;
use crate::documents::{Loose, expect_room};

const INLINE_MARK: &str = ";base64,";

/// By name, each with its length. `None` for one that is not read.
pub(super) struct Images<'a>(HashMap<&'a str, Option<(PathBuf, u64)>>);

impl<'a> Images<'a> {
    /// `file` is where the trajectory lies. An image counts toward the cap each time that it is named.
    pub(super) fn named_by(trajectory: &'a Value, file: &Path) -> Result<Self> {
        let (mut found, mut total_bytes) = (HashMap::new(), 0);
        for step in trajectory["steps"].items() {
            let results = step["observation"]["results"].items().iter().map(|result| &result["content"]);
            let parts = results.chain([&step["message"]]).flat_map(Loose::items);
            let names = parts.filter_map(|part| part["source"]["path"].as_str());
            for name in names.filter(|name| !name.contains(INLINE_MARK)) {
                if let Some((_, bytes)) = found.entry(name).or_insert_with(|| find(name, file)) {
                    total_bytes += *bytes;
                }
            }
        }
        expect_room(file, total_bytes).map(|()| Self(found))
    }

    /// In base 64.
    pub(super) fn data(&self, name: &str) -> Option<String> {
        if let Some((_, data)) = name.split_once(INLINE_MARK) {
            return Some(data.into());
        }
        let (path, _) = self.0.get(name)?.as_ref()?;
        Some(BASE64_STANDARD.encode(std::fs::read(path).ok()?))
    }
}

fn find(name: &str, file: &Path) -> Option<(PathBuf, u64)> {
    let image = super::below(file, name)?;
    let bytes = image.metadata().ok()?.len();
    (bytes <= MAX_IMPORT_LINE_BYTES).then_some((image, bytes))
}
