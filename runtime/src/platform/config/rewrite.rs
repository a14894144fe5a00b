//! Changes one key in TOML text, and leaves the rest as it was written.

use std::io;

use jar_events::settings::{Key, Value};
use serde_json::{Map, Value as Json};
use toml_edit::{Array, Document, InlineTable, Item, RawString, Table};

/// Another program's `text`, with `fields` in the table at `place`. They are strings, lists of them, and such tables.
pub fn foreign_with(text: &str, place: &[&str], fields: &Map<String, Json>) -> io::Result<String> {
    let mut text = text.to_owned();
    for (name, field) in fields {
        let place = [place, &[name.as_str()]].concat();
        let value = match field {
            Json::Object(fields) => {
                text = foreign_with(&text, &place, fields)?;
                continue;
            }
            Json::Array(items) => Value::List(items.iter().filter_map(Json::as_str).map(str::to_owned).collect()),
            other => Value::Text(other.as_str().unwrap_or_default().into()),
        };
        let not_table = |key| io::Error::other(format!("its `{key}` is not a table"));
        text = with_value(parse_foreign(&text)?, &key_at(&place), &value).map_err(not_table)?;
    }
    Ok(text)
}

/// Another program's `text`, without what it has at `place`.
pub fn foreign_without(text: &str, place: &[&str]) -> io::Result<String> {
    Ok(without(parse_foreign(text)?, &key_at(place)))
}

fn parse_foreign(text: &str) -> io::Result<Document<&str>> {
    Document::parse(text).map_err(|error| io::Error::other(error.message().to_owned()))
}

fn key_at(place: &[&str]) -> Key {
    Key::new(place.iter().map(|name| (*name).to_owned()).collect())
}

pub(super) fn find<'a>(root: &'a Item, segments: &[String]) -> Option<&'a Item> {
    segments.iter().try_fold(root, |item, name| item.get(name))
}

/// Fails with the key of a value that stands where a table is needed.
pub(super) fn with_value(document: Document<&str>, key: &Key, value: &Value) -> Result<String, Key> {
    let original = document.raw().to_owned();
    let mut document = document.into_mut();
    // In a file of comments alone, they would otherwise end up below the first table.
    let mut heading = String::new();
    if document.is_empty() && !original.trim().is_empty() {
        heading = format!("{}\n\n", original.trim_end());
        document.set_trailing("");
    }
    let mut item = document.as_item_mut();
    for (depth, name) in key.segments().iter().enumerate() {
        let vacant = if depth + 1 == key.segments().len() { to_toml(value).into() } else { new_table_in(item) };
        let table = item.as_table_like_mut().ok_or_else(|| Key::new(key.segments()[..depth].to_vec()))?;
        item = table.entry(name).or_insert(vacant);
    }
    replace(item, value);
    Ok(heading + &document.to_string())
}

/// Removes a value, or every value of a table. Comments stay.
pub(super) fn without(document: Document<&str>, key: &Key) -> String {
    let text = document.raw().to_owned();
    let Some(item) = find(document.as_item(), key.segments()) else { return text };
    match key.segments().split_last() {
        Some((name, parents)) if find(document.as_item(), parents).is_some_and(Item::is_value) => {
            let mut document = document.into_mut();
            let parent = parents.iter().try_fold(document.as_item_mut(), |item, name| item.get_mut(name));
            parent.and_then(Item::as_table_like_mut).and_then(|table| table.remove(name));
            document.to_string()
        }
        _ => remove_lines(text, item),
    }
}

/// Cuts the text itself, since `toml_edit` would drop the comments around a removed key.
fn remove_lines(mut text: String, item: &Item) -> String {
    let mut spans = Vec::new();
    let mut pending = vec![item];
    while let Some(item) = pending.pop() {
        let tables: Vec<&Table> = match item {
            Item::Table(table) => vec![table],
            Item::ArrayOfTables(tables) => tables.iter().collect(),
            _ => {
                spans.extend(item.span());
                continue;
            }
        };
        for table in tables {
            let has_header = table.position().is_some() && !table.is_implicit() && !table.is_dotted();
            let header = table.span().filter(|span| has_header && text[span.start..].starts_with('['));
            spans.extend(header.map(|span| span.start..header_end(&text, span.start)));
            pending.extend(table.iter().map(|(_, item)| item));
        }
    }
    spans.sort_by_key(|span| std::cmp::Reverse(span.start));
    for span in spans {
        let line_start = text[..span.start].rfind('\n').map_or(0, |newline| newline + 1);
        let rest = text[span.end..].trim_start_matches([' ', '\t']);
        let end = text.len() - rest.strip_prefix('\n').unwrap_or(rest).len();
        text.replace_range(line_start..end, "");
    }
    text
}

/// The end of the `[header]` at `start`: the first `]` up to which it is valid TOML.
fn header_end(text: &str, start: usize) -> usize {
    let mut ends = text[start..].match_indices(']').map(|(offset, _)| start + offset + 1);
    ends.find(|end| Document::parse(&text[start..*end]).is_ok()).unwrap_or(start)
}

fn new_table_in(parent: &Item) -> Item {
    if parent.is_inline_table() {
        return InlineTable::new().into();
    }
    let mut table = Table::new();
    table.set_implicit(true);
    table.into()
}

fn replace(item: &mut Item, value: &Value) {
    if let (Some(array), Value::List(items)) = (item.as_array_mut(), value)
        && adjust(array, items)
    {
        return;
    }
    let mut new = to_toml(value);
    if let Some(old) = item.as_value() {
        *new.decor_mut() = old.decor().clone();
    }
    *item = new.into();
}

/// Removes and appends in place, to keep a list's layout. False if that does not give `wanted`.
fn adjust(array: &mut Array, wanted: &[String]) -> bool {
    let is_wanted = |item: &toml_edit::Value| wanted.iter().any(|text| item.as_str() == Some(text));
    for index in (0..array.len()).rev() {
        if !array.get(index).is_some_and(is_wanted) {
            remove_item(array, index);
        }
    }
    for text in wanted.iter().skip(array.len()) {
        append_item(array, text);
    }
    array.iter().map(toml_edit::Value::as_str).eq(wanted.iter().map(|text| Some(text.as_str())))
}

/// What precedes an item holds the comment of the line above, so it passes to whatever follows.
fn remove_item(array: &mut Array, index: usize) {
    let before = prefix(&array.remove(index));
    let joined = |after: &str| format!("{before}{}", after.trim_start());
    if let Some(next) = array.get_mut(index) {
        let text = joined(&prefix(next));
        next.decor_mut().set_prefix(text);
    } else if before.contains('#') {
        array.set_trailing(joined(array.trailing().as_str().unwrap_or_default()));
    }
}

fn append_item(array: &mut Array, text: &str) {
    let last = array.iter().last().map(prefix).unwrap_or_default();
    let Some((_, indent)) = last.rsplit_once('\n') else { return array.push(text) };
    let last_comment = array.trailing().as_str().unwrap_or_default().trim_end();
    array.push_formatted(toml_edit::Value::from(text).decorated(format!("{last_comment}\n{indent}"), ""));
    array.set_trailing("\n");
}

fn prefix(item: &toml_edit::Value) -> String {
    item.decor().prefix().and_then(RawString::as_str).unwrap_or_default().to_owned()
}

fn to_toml(value: &Value) -> toml_edit::Value {
    match value {
        Value::Bool(value) => (*value).into(),
        Value::Integer(value) => (*value).into(),
        Value::Float(value) => (*value).into(),
        Value::Text(text) => text.into(),
        Value::List(items) => items.iter().collect(),
    }
}
