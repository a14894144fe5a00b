//! Events as JSON. The payload is converted without knowing its kind, so a new kind needs nothing here.

use std::ops::ControlFlow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jar_events::{Bodies, Event, MissingBody, Origin, Recorded, Reference};
use jar_hash::Hash;
use jar_session::{Result, Session};
use rmpv::Value as Packed;
use serde_json::{Map, Value, json};

use crate::rfc3339;

/// `{seq, hash, time, kind, origin}` and the payload's fields, with bodies in place of the references to them.
pub fn event_json(recorded: &Recorded, address: Hash, bodies: &dyn Bodies) -> Result<Value, MissingBody> {
    let origin = match recorded.origin {
        Origin::Input => "input",
        Origin::Decided => "decided",
        Origin::Imported => "imported",
    };
    let mut object = json!({
        "seq": recorded.seq,
        "hash": address.to_string(),
        "time": rfc3339(recorded.time_ms),
        "kind": recorded.event.kind(),
        "origin": origin,
    });
    let fields = match to_json(&unpack(&recorded.event.encode()), bodies)? {
        Value::Object(fields) => fields,
        other => Map::from_iter([("payload".to_owned(), other)]),
    };
    for (key, value) in fields {
        let key = if object.get(&key).is_some() { format!("payload_{key}") } else { key };
        object[key] = value;
    }
    // Another agent's calls have shapes of their own, which a script should not have to know.
    if recorded.origin == Origin::Imported
        && matches!(recorded.event, Event::ToolCall(_) | Event::ToolResult(_) | Event::Foreign(_))
        && let Some(line) = jar_describe::event(&recorded.event, bodies)?
    {
        object["described"] = line.into();
    }
    Ok(object)
}

/// Visits the JSON of events 1 to `through_seq`. Those before any damage are visited before it is reported.
pub fn events_json(session: &Session, through_seq: u64, mut visit: impl FnMut(Value) -> ControlFlow<()>) -> Result<()> {
    scan_verified(session, 1..=through_seq, |recorded, address, _| Ok(visit(event_json(&recorded, address, session)?)))
}

/// Visits each event with its verified address and its payload as stored.
pub(crate) fn scan_verified(
    session: &Session,
    seqs: std::ops::RangeInclusive<u64>,
    mut visit: impl FnMut(Recorded, Hash, &[u8]) -> Result<ControlFlow<()>>,
) -> Result<()> {
    let own = |recorded, address, payload: &[u8]| (recorded, address, payload.to_vec());
    scan_prepared(session, seqs, own, |(recorded, address, payload)| visit(recorded, address, &payload))
}

/// [`Session::scan_verified`], with a visitor that may fail.
pub(crate) fn scan_prepared<T: Send>(
    session: &Session,
    seqs: std::ops::RangeInclusive<u64>,
    prepare: impl Fn(Recorded, Hash, &[u8]) -> T + Sync,
    mut visit: impl FnMut(T) -> Result<ControlFlow<()>>,
) -> Result<()> {
    let mut outcome = Ok(());
    session.scan_verified(seqs, prepare, |prepared| {
        visit(prepared).unwrap_or_else(|error| {
            outcome = Err(error);
            ControlFlow::Break(())
        })
    })?;
    outcome
}

/// The payload of an unknown kind need not be MessagePack, and then counts as bytes.
pub(crate) fn unpack(payload: &[u8]) -> Packed {
    rmpv::decode::read_value(&mut &*payload).unwrap_or_else(|_| Packed::Binary(payload.to_vec()))
}

pub(crate) fn to_json(value: &Packed, bodies: &dyn Bodies) -> Result<Value, MissingBody> {
    Ok(match value {
        Packed::Nil => Value::Null,
        Packed::Boolean(flag) => json!(flag),
        Packed::Integer(number) => number.as_u64().map_or_else(|| json!(number.as_i64()), Value::from),
        Packed::F32(number) => json!(number),
        Packed::F64(number) => json!(number),
        Packed::String(text) => json!(String::from_utf8_lossy(text.as_bytes())),
        Packed::Binary(bytes) => hex(bytes),
        Packed::Array(items) => items.iter().map(|item| to_json(item, bodies)).collect::<Result<_, _>>()?,
        Packed::Map(fields) => {
            let field = |(key, field): &(Packed, Packed)| Ok((key_name(key), to_json(field, bodies)?));
            Value::Object(fields.iter().map(field).collect::<Result<_, _>>()?)
        }
        Packed::Ext(tag, data) => match Reference::from_extension(*tag, data) {
            Some(reference) => resolve(reference, bodies)?,
            None => hex(data),
        },
    })
}

pub(crate) fn key_name(key: &Packed) -> String {
    key.as_str().map_or_else(|| key.to_string(), str::to_owned)
}

fn resolve(reference: Reference, bodies: &dyn Bodies) -> Result<Value, MissingBody> {
    Ok(match reference {
        Reference::Text(text) => bodies.text(text)?.into(),
        Reference::Blob(blob) => {
            let bytes = bodies.bytes(blob.hash)?;
            str::from_utf8(&bytes).map_or_else(|_| json!({"base64": STANDARD.encode(&bytes)}), Value::from)
        }
        Reference::Tree(tree) => tree.0.to_string().into(),
        Reference::Session(at) => json!({"session": at.session, "seq": at.seq, "hash": at.hash.to_string()}),
    })
}

fn hex(bytes: &[u8]) -> Value {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into()
}
