//! The conversation as a file for hooks, in the rows of Claude Code's transcripts.

use std::io::{self, BufWriter, Write};

use jar_events::Bodies;
use jar_events::message::Block;
use jar_reducers::State;
use jar_reducers::rules::hooks::claude_name;
use jar_reducers::state::conversation::{Item, Reply};
use jar_reducers::tools::args::Call;
use jar_reducers::tools::catalog;
use jar_session::{Result, Session, redact};
use serde_json::{Value, json};
use tempfile::TempPath;

use super::input::tool_input;
use crate::live::effects::Effects;
use crate::tools::Context;

/// What the model's context holds, masked as for a reviewer: a hook may send it anywhere.
pub(super) fn rows(effects: &Effects, state: &State) -> Result<Vec<Value>> {
    let (session, context) = (&effects.session, effects.tool_context());
    let mut rows = Vec::new();
    for entry in &state.conversation.entries {
        match &entry.item {
            Item::Prompt(prompt) => rows.push(row("user", json!(session.text(prompt.meaning())?))),
            Item::Notice(text) | Item::Summary(text) => {
                let mut row = row("user", json!(session.text(*text)?));
                row[if matches!(entry.item, Item::Summary(_)) { "isCompactSummary" } else { "isMeta" }] = json!(true);
                rows.push(row);
            }
            Item::Reply(reply) => rows.extend(rows_of_reply(reply, session, &context)?),
        }
    }
    let mut texts = Vec::new();
    for row in &mut rows {
        gather_texts(&mut row["message"]["content"], &mut texts);
    }
    let local = redact::Local { keys: effects.place.secrets.all(), directories: vec![effects.place.root().into()] };
    redact::mask_for_sending(&mut texts, session, &local);

    let mut parent = Value::Null;
    for (index, row) in rows.iter_mut().enumerate() {
        row["uuid"] = json!(format!("00000000-0000-4000-8000-{index:012}"));
        row["parentUuid"] = std::mem::replace(&mut parent, row["uuid"].clone());
        row["sessionId"] = state.as_worker.as_ref().map_or_else(|| json!(session.id()), |worker| json!(worker.parent));
        row["isSidechain"] = json!(state.as_worker.is_some());
        row["cwd"] = json!(effects.place.cwd.to_string_lossy());
    }
    Ok(rows)
}

/// In a file that only the user can read.
pub(super) fn save(rows: &[Value]) -> io::Result<TempPath> {
    let (file, path) = tempfile::Builder::new().prefix("jar-transcript-").suffix(".jsonl").tempfile()?.into_parts();
    let mut file = BufWriter::new(file);
    for row in rows {
        writeln!(file, "{row}")?;
    }
    file.flush().map(|()| path)
}

fn row(role: &str, content: Value) -> Value {
    let mut row = json!({"type": role, "message": {"role": role}});
    row["message"]["content"] = content;
    row
}

fn rows_of_reply(reply: &Reply, session: &Session, context: &Context) -> Result<Vec<Value>> {
    let mut content = Vec::new();
    for block in &reply.blocks {
        match block {
            Block::Text { text, .. } => content.push(json!({"type": "text", "text": session.text(*text)?})),
            Block::Thinking { .. } => {}
            Block::ToolCall { id, name, arguments, .. } => {
                let arguments = session.text(*arguments)?;
                let call = catalog::parse(name, &arguments).ok();
                let known = if let Some(Call::Host(call)) = &call { tool_input(call, context) } else { None };
                let input = known.or_else(|| serde_json::from_str(&arguments).ok()).unwrap_or_else(|| json!({}));
                content.push(
                    json!({"type": "tool_use", "id": id, "name": claude_name(name, call.as_ref()), "input": input}),
                );
            }
        }
    }
    let mut rows = vec![row("assistant", content.into())];
    for result in &reply.results {
        let output = session.text(result.output)?;
        let block =
            json!({"type": "tool_result", "tool_use_id": result.id, "content": output, "is_error": result.is_error});
        rows.push(row("user", json!([block])));
    }
    Ok(rows)
}

/// Each is masked before it is escaped, which could hide a secret.
fn gather_texts<'a>(value: &'a mut Value, texts: &mut Vec<&'a mut String>) {
    match value {
        Value::String(text) => texts.push(text),
        Value::Array(items) => items.iter_mut().for_each(|item| gather_texts(item, texts)),
        Value::Object(fields) => fields.values_mut().for_each(|field| gather_texts(field, texts)),
        _ => {}
    }
}
