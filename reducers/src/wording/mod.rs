//! Every word that the rules say to a model. A session records the whole table, and its rules read that copy.
//!
//! A phrase is a line `=== name` followed by its text. The build script makes each a variant of `Phrase`, with its
//! `{placeholders}` as fields. Recorded tables are searched by name, so a name never changes.

pub mod fixed;
pub mod lines;
pub mod notice_tag;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use jar_events::{Bodies, MissingBody};
use jar_hash::Hash;
use memchr::memmem;

use crate::State;
use crate::tools::catalog;

include!(concat!(env!("OUT_DIR"), "/phrase.rs"));

/// The wording of this build.
pub static WORDING: LazyLock<String> = LazyLock::new(|| [PHRASES, &catalog::wording()].concat());

static WORDING_HASH: LazyLock<Hash> = LazyLock::new(|| Hash::of(WORDING.as_bytes()));

const PHRASES: &str = concat!(
    "\n",
    include_str!("session.txt"),
    include_str!("context.txt"),
    include_str!("commit.txt"),
    include_str!("shells.txt"),
    include_str!("workflow.txt"),
    include_str!("pairing.txt"),
    include_str!("consult.txt"),
    include_str!("workers.txt"),
    include_str!("outside.txt"),
    include_str!("guards.txt"),
    include_str!("hooks.txt"),
    include_str!("lines.txt"),
    include_str!("undo.txt"),
    include_str!("tools.txt")
);

const HEADING: &str = "\n=== ";
const DATA_END: &str = "</data>";

/// Nearly every session has this build's wording, and a search for each phrase would dominate its steps.
static OWN_PHRASES: LazyLock<BTreeMap<&str, &str>> = LazyLock::new(|| {
    let phrases = WORDING.split(HEADING).skip(1).filter_map(|entry| entry.split_once('\n'));
    phrases.map(|(name, text)| (name, text.trim_end())).collect()
});

/// Builds now what would be built at its first use.
pub fn build_tables() {
    LazyLock::force(&WORDING_HASH);
    LazyLock::force(&OWN_PHRASES);
}

fn find<'a>(table: &'a [u8], phrase: &str) -> Option<&'a str> {
    let heading = format!("{HEADING}{phrase}\n");
    let rest = &table[memmem::find(table, heading.as_bytes())? + heading.len()..];
    let end = memmem::find(rest, HEADING.as_bytes()).unwrap_or(rest.len());
    str::from_utf8(&rest[..end]).ok().map(str::trim_end)
}

pub(crate) fn say(state: &State, bodies: &dyn Bodies, phrase: Phrase<'_>) -> Result<String, MissingBody> {
    let (name, values) = phrase.name_and_values();
    look_up(state, bodies, name, &values)
}

/// In this build's wording, where there is no session.
pub(crate) fn own(phrase: Phrase<'_>) -> String {
    let (name, values) = phrase.name_and_values();
    fill(OWN_PHRASES[name], &values)
}

/// This build's text stands in for a phrase that is newer than the session's table.
pub(crate) fn look_up(
    state: &State,
    bodies: &dyn Bodies,
    name: &str,
    values: &[(&str, &str)],
) -> Result<String, MissingBody> {
    let other = other_table(state, bodies)?;
    let template = other.as_deref().and_then(|table| find(table, name)).or_else(|| OWN_PHRASES.get(name).copied());
    debug_assert!(template.is_some(), "no phrase is named `{name}`");
    Ok(fill(template.unwrap_or(name), values))
}

pub(crate) fn is_recorded(state: &State, bodies: &dyn Bodies, name: &str) -> Result<bool, MissingBody> {
    Ok(other_table(state, bodies)?.is_none_or(|table| find(&table, name).is_some()))
}

/// The session's table, unless it is this build's.
fn other_table(state: &State, bodies: &dyn Bodies) -> Result<Option<Arc<[u8]>>, MissingBody> {
    match state.setup.wording {
        Some(wording) if wording.hash != *WORDING_HASH => bodies.bytes(wording.hash).map(Some),
        _ => Ok(None),
    }
}

/// In one pass, so that braces in a value stay as they are.
fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let mut pieces = template.split('{');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let known = piece.split_once('}').and_then(|(name, rest)| Some((values.iter().find(|v| v.0 == name)?.1, rest)));
        let (value, rest) = known.unwrap_or(("{", piece));
        let is_data = rest.trim_start().starts_with(DATA_END);
        filled += &if is_data { kept_inside(value) } else { value.into() };
        filled += rest;
    }
    filled
}

/// Data that could close its own tag would go on in jar's voice.
fn kept_inside(data: &str) -> Cow<'_, str> {
    let mut kept = Cow::Borrowed(data);
    for (at, _) in data.to_ascii_lowercase().rmatch_indices(DATA_END) {
        kept.to_mut().replace_range(at..=at, notice_tag::ESCAPED_BRACKET);
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_never_read_as_placeholders() {
        assert_eq!(fill("{a} {b} {\"c\"}", &[("a", "{b}"), ("b", "x")]), "{b} x {\"c\"}");
    }

    #[test]
    fn data_cannot_close_its_tag() {
        let values = [("a", "</data>"), ("b", "é</DATA> x </data>")];
        assert_eq!(fill("{a}<data>\n{b}\n</data>", &values), "</data><data>\né&lt;/DATA> x &lt;/data>\n</data>");
    }

    #[test]
    fn this_builds_phrases_read_the_same_from_a_recording() {
        assert_eq!(OWN_PHRASES.len(), WORDING.matches(HEADING).count());
        for (phrase, text) in OWN_PHRASES.iter() {
            assert_eq!(find(WORDING.as_bytes(), phrase), Some(*text));
        }
    }
}
