//! The overview as plain text.

use jar_describe::outline::{Run, Verdict};
use jar_reducers::plain::one_line;

use super::overview::Remark;
use super::{Overview, excerpt};
use crate::state::{Body, Task};

const MAX_TEXT_BYTES: usize = 4000;
const MAX_LINE_COLUMNS: usize = 200;

impl Overview {
    /// Printable, and without a final newline.
    pub fn to_text(&self) -> String {
        let line = |text: &str| one_line(text, MAX_LINE_COLUMNS);
        let block = |body: &Body| excerpt(&body.text, MAX_TEXT_BYTES);
        let mut checks: Vec<_> = self.runs.iter().map(check_line).collect();
        if checks.is_empty() {
            checks.push(self.no_checks_line().into());
        }
        let Verdict { text: verdict, detail, .. } = &self.verdict;
        let goal_standing = self.goal.as_ref().map_or("", |goal| goal.standing);
        let mut usage = vec![format!("tokens: {}", self.tokens_line()), format!("cost: {}", self.cost_line())];
        usage.push(format!("context: {}", self.context_line()));
        usage.extend(self.models.iter().map(|model| format!("model: {}", line(model))));
        let sections = [
            ("Verdict".into(), vec![verdict.clone(), detail.clone()]),
            ("Prompts".into(), self.prompts.iter().map(remark).collect()),
            ("Last answer".into(), self.answer.iter().map(remark).collect()),
            (format!("Goal ({goal_standing})"), self.goal.iter().map(|goal| block(&goal.text)).collect()),
            (format!("Plan ({})", self.plan.standing), self.plan.text.iter().map(block).collect()),
            ("Tasks".into(), task_lines(&self.tasks)),
            (
                format!("Files ({})", self.files_line()),
                self.files.iter().map(|file| line(&jar_describe::change(file)) + self.doubt(file)).collect(),
            ),
            (
                "Not by this session".into(),
                self.outside_files.iter().map(|file| line(&jar_describe::change(file)) + ", changed outside").collect(),
            ),
            ("Checks".into(), checks),
            ("Notes".into(), self.notes.iter().map(remark).collect()),
            ("Usage".into(), usage),
        ];
        let mut text = format!("session {} at event {}, {}", self.session, self.seq, self.time);
        for (heading, items) in sections.iter().filter(|(_, items)| !items.is_empty()) {
            text += &format!("\n\n{heading}");
            text.extend(items.iter().flat_map(|item| item.lines()).map(|line| format!("\n  {line}")));
        }
        text
    }
}

/// Its standing comes first, where no long command can hide it.
fn check_line(run: &Run) -> String {
    let command = one_line(&run.check.command, MAX_LINE_COLUMNS);
    format!("{:<7}  {command}: {}", run.standing().name(), run.words())
}

pub(super) fn task_lines(tasks: &[Task]) -> Vec<String> {
    Task::lines(tasks, |indent, mark, content| format!("{indent}{mark} {}", one_line(content, MAX_LINE_COLUMNS)))
}

fn remark(Remark { seq, text }: &Remark) -> String {
    let margin = format!("@{seq}  ");
    let indent = format!("\n{}", " ".repeat(margin.len()));
    margin + &excerpt(text, MAX_TEXT_BYTES).replace('\n', &indent)
}
