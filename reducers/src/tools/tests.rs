//! Holds each schema to the type that reads its arguments.

use serde_json::{Value, json};

use super::TOOLS;
use super::catalog::parse;

/// A value that fits `schema`, with every property.
fn sample(schema: &Value) -> Value {
    match schema["type"].as_str().unwrap() {
        "string" => schema["enum"].get(0).cloned().unwrap_or(json!("x")),
        "integer" => json!(1),
        "number" => json!(1.5),
        "boolean" => json!(true),
        "array" => json!([sample(&schema["items"])]),
        _ => {
            let properties = schema["properties"].as_object().unwrap().iter();
            properties.map(|(name, property)| (name.clone(), sample(property))).collect()
        }
    }
}

fn requires(schema: &Value, name: &str) -> bool {
    schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)))
}

/// Every property at any depth: its JSON pointer in a full sample, its schema, and whether it is required.
fn properties<'a>(schema: &'a Value, pointer: &str) -> Vec<(String, &'a Value, bool)> {
    if schema["type"] == "array" {
        return properties(&schema["items"], &format!("{pointer}/0"));
    }
    let mut all = Vec::new();
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let pointer = format!("{pointer}/{name}");
        all.extend(properties(property, &pointer));
        all.push((pointer, property, requires(schema, name)));
    }
    all
}

#[test]
fn each_schema_describes_what_its_tool_reads() {
    for tool in TOOLS {
        assert!(!tool.description.is_empty(), "{}", tool.name);
        let schema = tool.schema();
        assert_eq!(schema["type"], "object");
        let full = sample(schema);
        assert_eq!((tool.read)(&full).err(), None, "{}", tool.name);
        for (pointer, property, is_required) in properties(schema, "") {
            let place = format!("{}{pointer}", tool.name);
            let with = |value: &Value| {
                let mut arguments = full.clone();
                *arguments.pointer_mut(&pointer).unwrap() = value.clone();
                (tool.read)(&arguments)
            };
            for choice in property["enum"].as_array().into_iter().flatten() {
                assert_eq!(with(choice).err(), None, "{place}");
            }
            // A property that no field reads would take anything. These do, and are judged when the call runs.
            let is_judged_later = ["shell/id", "recall/session", "recall/show"].contains(&place.as_str());
            assert!(with(&json!({"a": 1})).is_err() || is_judged_later, "nothing reads {place}");

            let (parent, name) = pointer.rsplit_once('/').unwrap();
            let mut without = full.clone();
            without.pointer_mut(parent).unwrap().as_object_mut().unwrap().remove(name);
            // These two are needed by the action that the sample has.
            let may_be_needed = is_required || ["shell/command", "todo/todos"].contains(&place.as_str());
            assert!((tool.read)(&without).is_ok() || may_be_needed, "the schema must require {place}");
        }
    }
}

#[test]
fn a_fault_is_named_in_jars_own_words() {
    // The parser supplies the choices, so an upgrade that changed their order or their aliases must fail here.
    let actions = "`action` must be one of list, peek, status, wait, steer, answer, follow-up, follow_up, followup, \
        pause, resume, stop, kill, cancel, cancel-tool, cancel_tool, discard";
    for (tool, arguments, expected) in [
        (
            "write",
            r#"{"path": "a"#,
            "they are not complete JSON, so if the output limit cut them off, send less at a time",
        ),
        ("write", "{path: 1}", "they are not JSON, or nest more than 127 levels deep"),
        ("write", r#"["a", "b"]"#, "they are not a JSON object"),
        ("write", r#"{"file_path": "a"}"#, "`content` is missing or empty"),
        ("read", r#"{"path": "a", "file_path": "b"}"#, "`file_path` is given twice, under two names"),
        ("read", r#"{"path": "a", "limit": -1}"#, "`limit` must be a positive number"),
        ("read", r#"{"path": "a", "limit": "one"}"#, "`limit` has the wrong type"),
        ("edit", r#"{"path": "a", "edits": []}"#, "`edits` is missing or empty"),
        ("edit", r#"{"path": "a", "edits": [{"oldText": ""}]}"#, "`edits[0].newText` is missing or empty"),
        ("ask", r#"{"questions": [{"options": [1.5]}]}"#, "`questions[0].options[0]` has the wrong type"),
        ("worker", r#"{"action": "stop", "id": {}}"#, "`id` has the wrong type"),
        ("goal", r#"{"action": 1}"#, "`action` must be one of complete, block"),
        ("worker", r#"{"action": "fly"}"#, actions),
    ] {
        assert_eq!(parse(tool, arguments).unwrap_err().to_string(), expected);
    }
}
