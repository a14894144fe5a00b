//! What an agent says in a request of the Messages or the Responses API.

use serde_json::Value;

#[derive(Default)]
pub struct Request {
    pub system: String,
    pub tools: Vec<Tool>,
    /// Those that a search of the model's has found.
    found_tools: Vec<Tool>,
    /// Every text that is neither the model's nor a result, in order.
    pub said: Vec<String>,
    /// By the id of their call.
    results: Vec<(String, String)>,
}

pub struct Tool {
    pub name: String,
    pub namespace: Option<String>,
    pub definition: Value,
}

impl Request {
    pub fn of(body: &Value) -> Self {
        let system = [&body["system"], &body["instructions"]].into_iter().flat_map(texts).collect::<Vec<_>>();
        let mut request = Self { system: system.join("\n"), ..Self::default() };
        add_tools(&mut request.tools, &body["tools"], None);
        for message in items(&body["messages"]).iter().chain(items(&body["input"])) {
            let list = if is_output(message) { &mut request.found_tools } else { &mut request.tools };
            add_tools(list, &message["tools"], None);
            request.add_message(message);
        }
        request
    }

    fn add_message(&mut self, message: &Value) {
        if is_output(message) {
            self.add_result(&message["call_id"], texts(&message["output"]).join("\n"));
        } else if message["role"] != "assistant" && message["type"] != "reasoning" {
            self.said.extend(texts(&message["content"]).into_iter().map(String::from));
            for part in items(&message["content"]).iter().filter(|part| part["type"] == "tool_result") {
                self.add_result(&part["tool_use_id"], texts(&part["content"]).join("\n"));
            }
        }
    }

    fn add_result(&mut self, call: &Value, output: String) {
        self.results.push((call.as_str().unwrap_or_default().into(), output));
    }

    /// The latest, since a model may use an id again. Clients replace the characters that an API refuses in one.
    pub fn result(&self, call: &str) -> Option<&str> {
        let plain = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
        let found = self.results.iter().rfind(|(id, _)| id.chars().map(plain).eq(call.chars().map(plain)));
        found.map(|(_, output)| output.as_str())
    }

    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().chain(&self.found_tools).find(|tool| tool.name == name)
    }
}

fn add_tools(list: &mut Vec<Tool>, tools: &Value, namespace: Option<&str>) {
    for tool in items(tools) {
        let name = tool["name"].as_str().or(tool["type"].as_str()).unwrap_or_default();
        if tool["type"] == "namespace" {
            add_tools(list, &tool["tools"], Some(name));
            continue;
        }
        let mut definition = tool.clone();
        if let Some(fields) = definition.as_object_mut() {
            fields.shift_remove("cache_control");
        }
        list.push(Tool { name: name.into(), namespace: namespace.map(Into::into), definition });
    }
}

fn is_output(item: &Value) -> bool {
    item["type"].as_str().is_some_and(|kind| kind.ends_with("_output"))
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Of a string, or of a list of parts.
fn texts(content: &Value) -> Vec<&str> {
    let parts = items(content).iter().filter_map(|part| part["text"].as_str());
    content.as_str().into_iter().chain(parts).filter(|text| !text.is_empty()).collect()
}
