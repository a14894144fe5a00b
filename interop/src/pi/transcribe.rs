//! The second pass over a Pi file: what each record means.

use std::borrow::Cow;

use jar_events::conversation::Topic;
use jar_events::message::{Block, Failure, Seal, Stop};
use jar_events::models::{Dialect, ModelId};
use jar_events::usage::{Spend, Usage};
use jar_reducers::wording;
use serde::Deserialize;

use super::records::{Entry, Part};
use crate::Result;
use crate::fields::{Str, loose, text, time_ms};
use crate::outline::Outline;
use crate::transcriber::{Content, Outcome, Response, Transcriber};

/// Types whose fields are read. Any other may give the same names to other things.
const READ_TYPES: [&str; 6] = ["message", "context_edit", "compaction", "branch_summary", "custom_message", "usage"];
/// Types that the model never saw, or for which jar has no event.
const KEPT_TYPES: [&str; 6] = ["session", "model_change", "thinking_level_change", "label", "session_info", "custom"];

/// How much of a record the events hold. Unless that is all, the record is kept too.
#[derive(Clone, Copy, PartialEq)]
enum Held {
    All,
    Part,
    Unknown,
}

impl Held {
    fn all_if(is_whole: bool) -> Self {
        if is_whole { Self::All } else { Self::Part }
    }
}

#[derive(Default, Deserialize)]
struct Heading<'a> {
    #[serde(borrow)]
    r#type: Option<Str<'a>>,
    #[serde(borrow)]
    timestamp: Option<&'a serde_json::value::RawValue>,
}

pub(crate) fn transcribe(out: &mut Transcriber<'_>, outline: &Outline, record: &str) -> Result<()> {
    let entry: Entry<'_> = match serde_json::from_str(record) {
        Ok(entry) => entry,
        Err(error) => {
            let heading: Heading<'_> = serde_json::from_str(record).unwrap_or_default();
            let record_type = text(&heading.r#type);
            out.set_time(time_ms(heading.timestamp));
            if !READ_TYPES.contains(&record_type) {
                return out.foreign(record_type, KEPT_TYPES.contains(&record_type), record);
            }
            out.skip(&format!("a field at column {} is not what a `{record_type}` record has", error.column()));
            return out.foreign(record_type, true, record);
        }
    };
    out.set_time(time_ms(entry.timestamp).or_else(|| time_ms(entry.message.as_ref()?.timestamp)));
    let record_type = text(&entry.r#type);
    let held = match (record_type, &entry.message) {
        ("message", Some(inner)) => message(out, inner)?,
        ("context_edit", _) => {
            let target = entry.target_id.as_ref().and_then(|id| outline.find(&id.0));
            let replacement = entry.replacement.as_ref().map(|replacement| content(out, replacement).text);
            return out.context_edit(record, target, replacement.as_deref());
        }
        _ => other(out, outline, &entry)?,
    };
    if held == Held::All { Ok(()) } else { out.foreign(record_type, held == Held::Part, record) }
}

fn other(out: &mut Transcriber<'_>, outline: &Outline, entry: &Entry<'_>) -> Result<Held> {
    match text(&entry.r#type) {
        "compaction" => {
            let by_id = || outline.find(&entry.first_kept_entry_id.as_ref()?.0);
            let by_index = || Some(outline.find_ordinal(entry.first_kept_entry_index?.saturating_add(1)));
            out.compaction(text(&entry.summary), by_id().or_else(by_index))?;
            // An extension's summary may have taken no call.
            if entry.spend().is_none() && entry.from_hook != Some(true) {
                out.spent("compaction", None, Spend::unreported())?;
            }
            side_spend(out, "compaction", entry).map(|()| Held::All)
        }
        "branch_summary" => branch_summary(out, entry),
        "custom_message" => extension_message(out, entry),
        "usage" => {
            let purpose = entry.kind.as_ref().map_or("usage", |kind| &kind.0);
            side_spend(out, purpose, entry).map(|()| Held::Part)
        }
        kept if KEPT_TYPES.contains(&kept) => Ok(Held::Part),
        _ => Ok(Held::Unknown),
    }
}

fn message(out: &mut Transcriber<'_>, message: &Entry<'_>) -> Result<Held> {
    match text(&message.role) {
        "user" => {
            let content = content(out, message);
            out.prompt(&content).map(|()| Held::all_if(!content.is_partial))
        }
        "assistant" => assistant(out, message),
        "toolResult" => tool_result(out, message),
        "bashExecution" if message.exclude_from_context != Some(true) => {
            let said =
                wording::fixed::user_command(text(&message.command), text(&message.output), loose(message.exit_code));
            out.notice(Topic::UserCommand, &said).map(|()| Held::All)
        }
        "custom" | "hookMessage" => extension_message(out, message),
        "branchSummary" => branch_summary(out, message),
        "compactionSummary" => {
            out.notice(Topic::Imported, &wording::fixed::compaction(text(&message.summary))).map(|()| Held::All)
        }
        "system" | "bashExecution" => Ok(Held::Part),
        _ => Ok(Held::Unknown),
    }
}

fn assistant(out: &mut Transcriber<'_>, message: &Entry<'_>) -> Result<Held> {
    let model = model(message);
    let blocks: Vec<_> = parts(message).iter().filter_map(|part| block(part, model.dialect)).collect();
    let held = Held::all_if(blocks.len() == parts(message).len());
    let has_calls = blocks.iter().any(Block::is_call);
    let spend = message.spend().unwrap_or_default();
    // A hand-off writes its copies so. Pi needs a cost in each, but no call was made.
    let is_copy = text(&message.api) == "unknown" && spend.usage == Usage::default();
    let response = Response { model, blocks, spend: if is_copy { Spend::default() } else { spend } };
    match text(&message.stop_reason) {
        "aborted" => out.failed_response(response, Failure::Interrupted, text(&message.error_message)),
        "error" => out.failed_response(response, Failure::Broken, text(&message.error_message)),
        "length" => out.response(response, Stop::Length),
        _ => out.response(response, if has_calls { Stop::ToolUse } else { Stop::Done }),
    }?;
    Ok(held)
}

fn tool_result(out: &mut Transcriber<'_>, message: &Entry<'_>) -> Result<Held> {
    let (content, is_error) = (content(out, message), message.is_error == Some(true));
    let exit_code = match (is_error, text(&message.tool_name)) {
        (true, _) => {
            content.text.rsplit_once("Command exited with code ").and_then(|(_, code)| code.trim().parse().ok())
        }
        (false, "bash") => Some(0),
        (false, _) => None,
    };
    let call = split_call_id(text(&message.tool_call_id)).0;
    let outcome = Outcome { call, content, is_error, exit_code, duration_ms: message.duration_ms() };
    let was_awaited = out.result(&outcome)?;
    side_spend(out, "tool", message).map(|()| Held::all_if(was_awaited && !outcome.content.is_partial))
}

fn branch_summary(out: &mut Transcriber<'_>, entry: &Entry<'_>) -> Result<Held> {
    out.notice(Topic::Imported, &wording::fixed::abandoned_branch(text(&entry.summary)))?;
    side_spend(out, "branch_summary", entry).map(|()| Held::All)
}

/// A notice holds only the text, and not the extension's name, data or images.
fn extension_message(out: &mut Transcriber<'_>, entry: &Entry<'_>) -> Result<Held> {
    let content = content(out, entry);
    out.notice(Topic::Imported, &content.text).map(|()| Held::Part)
}

fn side_spend(out: &mut Transcriber<'_>, purpose: &str, entry: &Entry<'_>) -> Result<()> {
    entry.spend().map_or(Ok(()), |spend| out.spent(purpose, entry.model.as_ref().map(|_| model(entry)), spend))
}

fn parts<'a>(entry: &'a Entry<'a>) -> &'a [Part<'a>] {
    entry.content.as_ref().map_or(&[], |parts| &parts.0)
}

fn content<'a>(out: &mut Transcriber<'_>, entry: &'a Entry<'a>) -> Content<'a> {
    let mut content = Content::default();
    for part in parts(entry) {
        match text(&part.r#type) {
            "text" => content.add_text(text(&part.text).into()),
            "image" => content.add_image(text(&loose(part.data))),
            _ => content.is_partial = true,
        }
    }
    if content.is_partial {
        out.warn("it has an image or another part that cannot be sent to a model, which stays out of the context");
    }
    content
}

fn model(entry: &Entry<'_>) -> ModelId {
    let dialect = match text(&entry.api) {
        api if api.ends_with("responses") => Dialect::Responses,
        api if api.starts_with("anthropic") => Dialect::Messages,
        _ => Dialect::Chat,
    };
    let named = |field: &Option<Str<'_>>| field.as_ref().map_or("unknown", |name| &name.0).to_owned();
    ModelId { provider: named(&entry.provider), name: named(&entry.model), dialect }
}

fn block<'a>(part: &'a Part<'a>, dialect: Dialect) -> Option<Block<Cow<'a, str>>> {
    Some(match text(&part.r#type) {
        "text" => Block::text(text(&part.text).into()),
        "thinking" => {
            let seal = match text(&part.thinking_signature) {
                "" => Seal::None,
                data if part.redacted == Some(true) => Seal::Redacted(data.into()),
                item if dialect == Dialect::Responses => Seal::Item(item.into()),
                signature => Seal::Signature(signature.into()),
            };
            Block::Thinking { text: text(&part.thinking).into(), seal }
        }
        "toolCall" => {
            let (id, item) = split_call_id(text(&part.id));
            let arguments = part.arguments.map_or("{}", |arguments| arguments.get()).into();
            Block::ToolCall { id: id.into(), name: text(&part.name).into(), arguments, item: item.map(Into::into) }
        }
        _ => return None,
    })
}

/// With the Responses API, Pi joins the call's id and its item's.
fn split_call_id(id: &str) -> (&str, Option<&str>) {
    id.split_once('|').map_or((id, None), |(call, item)| (call, Some(item)))
}
