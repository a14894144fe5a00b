//! `state_hash`. Scripts keep these hashes, so the layout below never changes; docs/reference/json.md spells it out.

use jar_hash::Hash;
use serde::Serialize;

use super::{Body, StateJson, Task};

const DOMAIN: &str = "jar state 1";

#[derive(Default)]
struct Canonical(Vec<u8>);

impl Canonical {
    fn numbers(&mut self, numbers: &[u64]) {
        self.0.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
    }

    fn word(&mut self, word: &str) {
        self.numbers(&[word.len() as u64]);
        self.0.extend(word.as_bytes());
    }

    /// An enum's value, by the name that the JSON shows.
    fn name(&mut self, value: impl Serialize) {
        let name = serde_json::to_value(value).ok();
        self.word(name.as_ref().and_then(|name| name.as_str()).expect("a unit variant serializes as its name"));
    }

    fn body(&mut self, body: &Body) {
        self.0.extend(body.hash.0);
    }

    /// A list, or an option as a list of at most one.
    fn list<T>(&mut self, items: &[T], mut write: impl FnMut(&mut Self, &T)) {
        self.numbers(&[items.len() as u64]);
        for item in items {
            write(self, item);
        }
    }

    fn task(&mut self, task: &Task) {
        self.word(&task.id);
        self.body(&task.content);
        self.name(task.status);
        self.list(&task.subtasks, Self::task);
    }
}

pub(super) fn state_hash(state: &StateJson) -> Hash {
    let StateJson { counts, usage, plan, review_load, context, .. } = state;
    let mut out = Canonical::default();
    out.word(DOMAIN);
    out.numbers(&[state.seq]);
    out.list(state.tree.as_slice(), |out, tree| out.word(tree));
    out.numbers(&[counts.prompts, counts.responses, counts.tool_calls, counts.tool_results, counts.compactions]);
    out.numbers(&[usage.input, usage.output, usage.cache_read, usage.cache_write]);
    out.list(usage.cost.as_slice(), |out, cost| out.numbers(&[cost.0]));
    out.name(plan.status);
    out.list(plan.text.as_slice(), Canonical::body);
    out.list(&state.tasks, Canonical::task);
    out.list(state.goal.as_slice(), |out, goal| {
        out.body(&goal.text);
        out.name(goal.status);
        out.numbers(&[goal.round]);
    });
    out.numbers(&[review_load.points]);
    out.name(review_load.tier);
    out.numbers(&[context.estimated_tokens, context.folded_results]);
    out.list(&state.diff.files, |out, file| {
        out.word(&file.path);
        out.name(file.status);
        out.numbers(&[file.added, file.removed]);
    });
    out.list(state.card.as_slice(), |out, card| {
        out.numbers(&[card.seq]);
        out.word(card.kind);
        out.list(card.text.as_slice(), Canonical::body);
    });
    Hash::of(&out.0)
}

#[cfg(test)]
mod tests {
    use jar_events::diff::FileStatus;
    use jar_events::usage::NanoUsd;
    use jar_journal::SessionId;
    use jar_reducers::State;
    use jar_reducers::state::review_load::Tier;

    use super::state_hash;
    use crate::state::*;

    fn body(text: &str) -> Body {
        Body { text: text.into(), hash: Hash::of(text.as_bytes()) }
    }

    fn full() -> StateJson {
        let task = |id: &str, status, subtasks| Task { id: id.into(), content: body(id), status, subtasks };
        let file = ChangedFile { path: "a.py".into(), status: FileStatus::Modified, added: 14, removed: 15 };
        StateJson {
            seq: 41,
            tree: Some(Hash::of(b"tree").to_string()),
            counts: Counts { prompts: 1, responses: 2, tool_calls: 3, tool_results: 4, compactions: 5 },
            usage: Usage { input: 6, output: 7, cache_read: 8, cache_write: 9, cost: Some(NanoUsd(10)) },
            plan: Plan { status: PlanStatus::Approved, text: Some(body("plan")), standing: "" },
            tasks: vec![task("1", TaskStatus::InProgress, vec![task("2", TaskStatus::Completed, vec![])])],
            goal: Some(Goal { text: body("goal"), status: GoalStatus::Auditing, round: 11, standing: "" }),
            review_load: ReviewLoad { points: 50, tier: Tier::Soft },
            context: Context { estimated_tokens: 12, folded_results: 13 },
            diff: Diff { files: vec![file], details: Default::default(), skipped: Vec::new(), rebuilt: false },
            ..state_json(SessionId::derive(b"a"), &State::default(), &jar_events::NewBodies::default()).unwrap()
        }
    }

    #[test]
    fn the_layout_is_frozen() {
        let empty = state_json(SessionId::derive(b"a"), &State::default(), &jar_events::NewBodies::default())
            .unwrap()
            .state_hash;
        assert_eq!(
            [empty, state_hash(&full()).to_string()],
            [
                "74d6e312d2259470b67fd098a8ebe54cb98d59f33a39cbc46e49950b15a64430",
                "0ec36136067c455c3b3e0ffe85f25243497656dbc220167a0ec5bf9276cf157e"
            ]
        );
    }

    #[test]
    fn the_session_anomalies_extra_keys_and_redactions_leave_it_alone() {
        let mut other = StateJson { session: SessionId::derive(b"b"), model: Some("p/m".into()), ..full() };
        other.anomalies.push(Anomaly { seq: 1, what: "odd".into() });
        other.diff.skipped.push(Skipped { path: "big".into(), reason: "too large".into() });
        other.plan.text.as_mut().unwrap().text = "[redacted]".into();
        assert_eq!(state_hash(&other), state_hash(&full()));
    }
}
