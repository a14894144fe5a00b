//! A place in a request's JSON, which knows its own path for error messages.

use serde_json::Value;

use crate::Rejection;

pub(super) type Checked<T = ()> = Result<T, Rejection>;

#[derive(Clone)]
pub(super) struct Node<'a> {
    pub(super) value: &'a Value,
    path: String,
}

impl<'a> Node<'a> {
    pub(super) fn root(value: &'a Value) -> Self {
        Self { value, path: String::new() }
    }

    /// The field `key`, which reads as null when absent.
    pub(super) fn get(&self, key: &str) -> Self {
        self.child(key, &self.value[key])
    }

    pub(super) fn optional(&self, key: &str) -> Option<Self> {
        Some(self.get(key)).filter(|field| !field.value.is_null())
    }

    pub(super) fn reject(&self, problem: impl AsRef<str>) -> Rejection {
        let place = if self.path.is_empty() { "body" } else { &self.path };
        Rejection::invalid(format!("{place}: {}", problem.as_ref()))
    }

    pub(super) fn require(&self, holds: bool, problem: impl AsRef<str>) -> Checked {
        if holds { Ok(()) } else { Err(self.reject(problem)) }
    }

    pub(super) fn text(&self) -> Checked<&'a str> {
        self.value.as_str().ok_or_else(|| self.wrong_type("a string"))
    }

    pub(super) fn one_of(&self, allowed: &[&str]) -> Checked<&'a str> {
        let text = self.text()?;
        self.require(allowed.contains(&text), format!("invalid value '{text}', expected one of {allowed:?}"))?;
        Ok(text)
    }

    pub(super) fn at_least(&self, minimum: u64) -> Checked<u64> {
        let number = self.value.as_u64().filter(|number| *number >= minimum);
        number.ok_or_else(|| self.wrong_type(&format!("an integer of at least {minimum}")))
    }

    pub(super) fn items(&self) -> Checked<Vec<Self>> {
        let items = self.value.as_array().ok_or_else(|| self.wrong_type("an array"))?;
        Ok(items.iter().enumerate().map(|(index, item)| self.child(&index.to_string(), item)).collect())
    }

    pub(super) fn some_items(&self) -> Checked<Vec<Self>> {
        let items = self.items()?;
        self.require(!items.is_empty(), "must not be an empty array")?;
        Ok(items)
    }

    /// The items of the array `key`, or none when it is absent.
    pub(super) fn items_of(&self, key: &str) -> Checked<Vec<Self>> {
        self.optional(key).map_or(Ok(Vec::new()), |field| field.items())
    }

    /// Requires an object whose keys are all among the space-separated `known`.
    pub(super) fn only_fields(&self, known: &str) -> Checked {
        let fields = self.value.as_object().ok_or_else(|| self.wrong_type("an object"))?;
        match fields.keys().find(|key| !known.split_whitespace().any(|name| name == *key)) {
            Some(key) => Err(self.get(key).reject("Extra inputs are not permitted").with_code("unknown_parameter")),
            None => Ok(()),
        }
    }

    pub(super) fn bounded_text(&self, max_chars: usize) -> Checked<&'a str> {
        let text = self.text()?;
        self.require(!text.is_empty(), "must not be an empty string")?;
        self.require(text.chars().count() <= max_chars, format!("string too long, the maximum is {max_chars}"))?;
        Ok(text)
    }

    pub(super) fn identifier(&self, max_chars: usize) -> Checked<&'a str> {
        let text = self.bounded_text(max_chars)?;
        let well_formed = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'));
        self.require(well_formed, "String should match pattern '^[a-zA-Z0-9_-]+$'")?;
        Ok(text)
    }

    /// A string that holds a JSON object, as OpenAI's tool arguments do.
    pub(super) fn encoded_object(&self) -> Checked<Value> {
        let object = serde_json::from_str(self.text()?).ok().filter(Value::is_object);
        object.ok_or_else(|| self.reject("must be a JSON object"))
    }

    fn child(&self, step: &str, value: &'a Value) -> Self {
        let separator = if self.path.is_empty() { "" } else { "." };
        Self { value, path: format!("{}{separator}{step}", self.path) }
    }

    fn wrong_type(&self, expected: &str) -> Rejection {
        self.reject(if self.value.is_null() { "Field required".to_owned() } else { format!("must be {expected}") })
    }
}
