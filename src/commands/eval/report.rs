//! The results of an evaluation, as a table, JSON and JUnit.

use std::path::Path;
use std::time::Duration;

use jar_describe::figures;
use jar_events::eval::{Entry, Slot, Verdict};
use jar_events::usage::{NanoUsd, Totals};
use jar_replay::eval::{Finding, interval};
use serde_json::{Value, json};

use super::Subject;
use super::arm::Arm;
use crate::commands::replay::junit::{self, Case, Ending};
use crate::output::PLAIN;
use crate::{Outcome, Output};

pub(super) struct Report<'a> {
    pub subjects: &'a [Subject],
    pub arms: &'a [Arm],
    pub entries: Vec<Entry>,
}

/// The sums over the tries that were judged.
#[derive(Default)]
struct Score {
    runs: u64,
    passed: u64,
    steps: u64,
    duration_ms: u64,
    totals: Totals,
}

impl Score {
    fn of(entries: &[&Entry]) -> Self {
        let mut score = Self::default();
        for entry in entries.iter().filter(|entry| entry.is_judged()) {
            score.runs += 1;
            score.passed += u64::from(entry.verdict == Verdict::Passed);
            score.steps += entry.steps;
            score.duration_ms += entry.duration_ms;
            score.totals.calls += entry.totals.calls;
            score.totals.unpriced_calls += entry.totals.unpriced_calls;
            score.totals.known_cost.0 = score.totals.known_cost.0.saturating_add(entry.totals.known_cost.0);
        }
        score
    }

    fn row(&self, task: &str, arm: &Arm) -> [String; 7] {
        let (task, arm, passed) = (task.to_owned(), arm.to_string(), format!("{} of {}", self.passed, self.runs));
        if self.runs == 0 {
            return [task, arm, passed, "-".into(), "-".into(), "-".into(), "-".into()];
        }
        let [low, high] = interval(self.passed, self.runs).map(|bound| bound * 100.0);
        let cost = figures::cost(&Totals { known_cost: NanoUsd(self.totals.known_cost.0 / self.runs), ..self.totals });
        let steps = format!("{:.1}", self.steps as f64 / self.runs as f64);
        [
            task,
            arm,
            passed,
            format!("{low:.0}-{high:.0}%"),
            cost,
            figures::duration(self.duration_ms / self.runs),
            steps,
        ]
    }
}

impl Report<'_> {
    /// `None` stands for all tasks.
    fn tries(&self, subject: Option<usize>, arm: usize) -> Vec<&Entry> {
        let is_its = |slot: Slot| slot.arm == arm && subject.is_none_or(|subject| slot.subject == subject);
        self.entries.iter().filter(|entry| is_its(entry.slot)).collect()
    }

    pub(super) fn print(&self, output: Output, as_json: bool) -> Outcome<()> {
        let mut rows =
            vec![["task", "arm", "passed", "95% interval", "cost/try", "time/try", "steps/try"].map(String::from)];
        let mut objects = Vec::new();
        for (index, subject) in self.subjects.iter().enumerate().filter(|(_, subject)| subject.task().is_some()) {
            for (place, arm) in self.arms.iter().enumerate() {
                let tries = self.tries(Some(index), place);
                rows.push(Score::of(&tries).row(&subject.label, arm));
                objects.push(object(subject, arm, &tries));
            }
        }
        if as_json {
            return output.json(&objects);
        }
        if objects.len() > self.arms.len() {
            let sum = |(place, arm)| Score::of(&self.tries(None, place)).row("all", arm);
            rows.extend(self.arms.iter().enumerate().map(sum));
        }
        if objects.is_empty() { Ok(()) } else { output.table([PLAIN; 7], &rows) }
    }

    pub(super) fn write_junit(&self, path: &Path, slots: &[Slot]) -> Outcome<()> {
        let mut cases = Vec::new();
        for Subject { label, finding } in self.subjects {
            let ending = match finding {
                Ok(Finding::Task(_)) => continue,
                Ok(Finding::NoTask(why)) => Ending::Skipped(format!("no task: {why}")),
                Err(failure) => Ending::Error(failure.cause.clone()),
            };
            cases.push(Case { name: label.clone(), ending, took: Duration::ZERO });
        }
        for slot in slots {
            let entry = self.entries.iter().find(|entry| entry.slot == *slot);
            let ending = match entry.map(|entry| &entry.verdict) {
                Some(Verdict::Passed) => Ending::Passed,
                Some(Verdict::Failed(why)) => Ending::Failed(why.clone()),
                Some(Verdict::NotJudged(why)) => Ending::Error(why.clone()),
                None => Ending::Skipped("the evaluation stopped before it".into()),
            };
            let name = format!("{}, {}, run {}", self.subjects[slot.subject].label, self.arms[slot.arm], slot.run);
            cases.push(Case { name, ending, took: Duration::from_millis(entry.map_or(0, |entry| entry.duration_ms)) });
        }
        junit::write(path, "jar eval", "eval", &cases)
    }
}

fn object(subject: &Subject, arm: &Arm, tries: &[&Entry]) -> Value {
    let score = Score::of(tries);
    let one = |entry: &&Entry| {
        let (outcome, reason) = match &entry.verdict {
            Verdict::Passed => ("passed", None),
            Verdict::Failed(why) => ("failed", Some(why)),
            Verdict::NotJudged(why) => ("not_judged", Some(why)),
        };
        json!({
            "session": entry.session,
            "outcome": outcome,
            "reason": reason,
            "cost_usd": entry.totals.cost().map(NanoUsd::usd),
            "duration_ms": entry.duration_ms,
            "steps": entry.steps,
            "tokens": entry.totals.usage,
        })
    };
    json!({
        "task": subject.label,
        "agent": arm.agent(),
        "model": arm.model(),
        "instructions": arm.instructions.as_ref().map(|(directory, _)| directory),
        "checks": subject.task().into_iter().flat_map(|task| &task.checks).map(|check| check.line()).collect::<Vec<_>>(),
        "runs": score.runs,
        "passed": score.passed,
        "interval": interval(score.passed, score.runs),
        "cost_usd": score.totals.cost().map(NanoUsd::usd),
        "duration_ms": score.duration_ms,
        "steps": score.steps,
        "tries": tries.iter().map(one).collect::<Vec<_>>(),
    })
}
