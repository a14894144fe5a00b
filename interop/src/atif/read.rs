//! What a trajectory's steps mean.

use jar_events::message::Failure;
use jar_events::models::ModelId;
use jar_events::usage::{NanoUsd, Spend, Usage};
use serde_json::Value;

use super::images::Images;
use crate::Agent;
use crate::documents::{Loose, usage_of_whole_prompt};
use crate::steps::{self, Answer, Conversation, Reply, Said, Step};

pub(super) fn conversation(id: &str, trajectory: &Value, files: &Images<'_>) -> Conversation {
    let (agent, steps) = (&trajectory["agent"], trajectory["steps"].items());
    let started_ms = steps.iter().find_map(|step| step["timestamp"].time_ms());
    let mut out = Conversation::new(Agent::Atif, id, agent["extra"]["cwd"].text(), started_ms);
    for (number, step) in (1..).zip(steps) {
        // Pairing calls with results takes the product of their numbers.
        if !out.admits(step["tool_calls"].items().len().max(step["observation"]["results"].items().len())) {
            break;
        }
        out.at(number, step["timestamp"].time_ms());
        out.is_inherited = step["is_copied_context"] == true;
        let mut message = said(&step["message"], files);
        match step["source"].text() {
            "user" => {
                message.images.extend(inline_images(step));
                out.push(Step::Prompt(message));
            }
            "agent" => {
                let name = step["model_name"].as_str().unwrap_or(agent["model_name"].text());
                agent_step(&mut out, step, model(name), &message.text, files);
            }
            "system" => system_step(&mut out, step, message, files),
            source => out.push(Step::kept(source, false, step)),
        }
    }
    // Some agents give only their totals.
    let totals = spend(&trajectory["final_metrics"], "total_");
    if totals.usage != Usage::default() && steps.iter().all(|step| step["metrics"].is_null()) {
        out.is_inherited = false;
        out.push(Step::Spent { purpose: "other".into(), model: None, spend: totals });
    }
    out
}

fn agent_step(out: &mut Conversation, step: &Value, model: ModelId, text: &str, files: &Images<'_>) {
    let (mut reply, extra) = (Reply::new(model, spend(&step["metrics"], "")), &step["extra"]);
    reply.think(step["reasoning_content"].text());
    reply.say(text);
    let calls = step["tool_calls"].items();
    let ids: Vec<_> = calls
        .iter()
        .map(|call| reply.call(call["tool_call_id"].text(), call["function_name"].text(), &call["arguments"]))
        .collect();
    if calls.is_empty() {
        reply.failure = extra["error"].as_str().map(|message| (Failure::Broken, message.to_owned()));
    }
    out.push(Step::Reply(reply));
    let mut results: Vec<_> = step["observation"]["results"].items().iter().collect();
    for (call, id) in calls.iter().zip(ids) {
        let mut own: Vec<_> =
            results.extract_if(.., |result| result["source_call_id"] == call["tool_call_id"]).collect();
        // Results that name no call come in the order of the calls.
        if own.is_empty()
            && let Some(at) = results.iter().position(|result| result["source_call_id"].is_null())
        {
            own.push(results.remove(at));
        }
        let Some(details) = own.first().map(|result| &result["extra"]) else { continue };
        let is_error = details["is_error"] == true || extra["failed_calls"].items().contains(&call["tool_call_id"]);
        let (said, exit_code) = (observed(&own, files), details["exit_code"].exit_code());
        out.push(Step::Answer(Answer { call: id, said, is_error, exit_code, ..Answer::default() }));
        if !is_error && let Some(tasks) = tasks(&call["arguments"]) {
            out.push(tasks);
        }
    }
    let mut rest = observed(&results, files);
    rest.images.extend(inline_images(step));
    if !rest.is_empty() {
        out.push(Step::Notice(rest));
    }
}

/// As jar writes them, so that its export is one file.
fn inline_images(step: &Value) -> impl Iterator<Item = String> {
    step["extra"]["images"].items().iter().map(|image| image["data"].text().into())
}

/// The agent may be any, so a to-do list is told by its shape.
fn tasks(arguments: &Value) -> Option<Step> {
    let list = arguments["todos"].as_array().or(arguments["plan"].as_array())?;
    let first = list.first().filter(|first| first["status"].is_string())?;
    let key = ["content", "description", "step"].into_iter().find(|key| first[*key].is_string())?;
    Some(Step::tasks(list, key))
}

fn system_step(out: &mut Conversation, step: &Value, mut message: Said, files: &Images<'_>) {
    let results: Vec<_> = step["observation"]["results"].items().iter().collect();
    let (observed, extra) = (observed(&results, files), &step["extra"]);
    if extra["context_management"]["boundary"] == "replace" || extra["kind"] == "compaction" {
        let summary = if observed.is_empty() { message.text } else { observed.text };
        return out.push(Step::Compaction { summary, first_kept: None });
    }
    // jar goes on under a system prompt of its own.
    let is_system_prompt = extra["kind"] == "system_prompt" || out.tip.is_none() && extra["kind"].is_null();
    message.add(&observed.text);
    out.push(if is_system_prompt || message.is_empty() {
        Step::kept("system", true, step)
    } else {
        Step::Notice(message)
    });
}

fn observed(results: &[&Value], files: &Images<'_>) -> Said {
    let mut all = Said::default();
    for result in results {
        let Said { text, images } = said(&result["content"], files);
        all.add(&text);
        all.images.extend(images);
    }
    all
}

fn said(content: &Value, files: &Images<'_>) -> Said {
    let mut said = Said::of(content.text());
    for part in content.items() {
        match part["text"].as_str() {
            Some(text) => said.add(text),
            None => said.images.push(files.data(part["source"]["path"].text()).unwrap_or_default()),
        }
    }
    said
}

fn model(name: &str) -> ModelId {
    let (provider, name) = name.split_once('/').unwrap_or(("", name));
    steps::model(provider, name)
}

/// The keys of a trajectory's totals are those of a step's metrics, after `prefix`.
fn spend(metrics: &Value, prefix: &str) -> Spend {
    let field = |name: &str| &metrics[format!("{prefix}{name}")];
    let written = metrics["extra"]["cache_creation_input_tokens"].count();
    let usage = usage_of_whole_prompt(
        field("prompt_tokens").count(),
        field("completion_tokens").count(),
        field("cached_tokens").count(),
        written,
    );
    Spend { usage, cost_nano_usd: field("cost_usd").number().map(NanoUsd::from_usd), ..Spend::default() }
}
