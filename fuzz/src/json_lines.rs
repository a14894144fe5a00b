//! Changes to lines of JSON that keep them JSON. A changed byte mostly gives a syntax error, which hides the rest.

use serde_json::{Value, json};

struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }

    fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.below(choices.len())]
    }
}

/// `input` with one line dropped, repeated, moved, or changed in one value. Text before a line's JSON is kept.
pub fn mutate(input: &[u8], seed: u32) -> Vec<u8> {
    let mut dice = Dice(seed.into());
    let mut lines: Vec<Vec<u8>> = input.split(|byte| *byte == b'\n').map(Vec::from).collect();
    let (one, other) = (dice.below(lines.len()), dice.below(lines.len()));
    match dice.below(10) {
        0 => drop(lines.remove(one)),
        1 => lines.insert(one, lines[other].clone()),
        2 => lines.swap(one, other),
        _ => {
            let donor = parse(&lines[other]).unwrap_or_default().1;
            if let Some((start, mut value)) = parse(&lines[one]) {
                change(&mut value, &donor, &mut dice);
                lines[one].splice(start.., value.to_string().into_bytes());
            }
        }
    }
    lines.join(&b'\n')
}

/// The line's JSON, and where it starts.
fn parse(line: &[u8]) -> Option<(usize, Value)> {
    let start = line.iter().position(|byte| b"{[".contains(byte))?;
    Some((start, serde_json::from_slice(&line[start..]).ok()?))
}

fn pointers(value: &Value, pointer: String) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| (name.clone(), field)).collect(),
        _ => Vec::new(),
    };
    let mut found: Vec<_> =
        children.iter().flat_map(|(name, child)| pointers(child, format!("{pointer}/{name}"))).collect();
    found.push(pointer);
    found
}

fn change(root: &mut Value, donor: &Value, dice: &mut Dice) {
    let pointer = dice.pick(&pointers(root, String::new())).clone();
    let Some(value) = root.pointer_mut(&pointer) else { return };
    let numbers = json!([0, 1, 2, -1, i32::MAX, u32::MAX, i64::MAX, i64::MIN, u64::MAX, 1e308, 0.5]);
    let oddities = json!([null, true, false, 7, "", " ", "é\u{1b}\n", [], {}, [null], [{}]]);
    let any_of = |choices: &Value, dice: &mut Dice| dice.pick(choices.as_array().unwrap()).clone();
    let donated = donor.pointer(dice.pick::<String>(&pointers(donor, String::new()))).cloned().unwrap_or_default();
    match (dice.below(6), value) {
        (0..=3, value @ Value::Number(_)) => *value = any_of(&numbers, dice),
        (0..=3, Value::Bool(flag)) => *flag = !*flag,
        (0, Value::String(text)) => text.truncate(text.floor_char_boundary(dice.below(text.len() + 1))),
        (1, Value::String(text)) => text.insert(text.floor_char_boundary(dice.below(text.len() + 1)), '語'),
        (0 | 1, Value::Array(items)) if !items.is_empty() => items.push(dice.pick(items).clone()),
        (0 | 1, Value::Object(fields)) => fields.retain(|_, _| dice.below(4) > 0),
        (2, Value::Object(fields)) => fields.extend(donated.as_object().cloned().unwrap_or_default()),
        (2 | 3, value) => *value = donor.pointer(&pointer).cloned().unwrap_or(donated),
        (4, value) => *value = donated,
        (_, value) => *value = any_of(&oddities, dice),
    }
}
