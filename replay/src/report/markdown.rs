//! The overview for a pull request. Session text appears only as code, where no HTML, link or mention is live.

use jar_describe::outline::Run;
use jar_events::diff::FileChange;
use jar_reducers::plain::one_line;
use jar_session::{Result, Session};

use super::overview::Remark;
use super::patch::file_patch;
use super::{Overview, excerpt};
use crate::Costing;
use crate::state::Task;

const MAX_SPAN_COLUMNS: usize = 200;
const MAX_BLOCK_BYTES: usize = 4000;
/// Ten sections and the diff stay under the 65,536 characters that GitHub takes for a pull request's body.
const MAX_SECTION_BYTES: usize = 4500;
const MAX_DIFF_BYTES: usize = 18_000;
const MAX_MODELS_NAMED: usize = 3;

pub fn markdown(session: &Session, seq: u64, costing: &Costing) -> Result<String> {
    let overview = Overview::of(session, seq, costing)?;
    let changes = overview.changes.as_deref().unwrap_or_default();
    let patches = changes.iter().map(|change| block("diff", &file_patch(session, change, MAX_BLOCK_BYTES)));
    let mut parts = vec![summary(&overview)];
    parts.extend(open_sections(&overview));
    parts.extend(folded_sections(&overview));
    parts.extend(folded("Diff", bounded(patches, MAX_DIFF_BYTES)));
    Ok(parts.join("\n"))
}

fn summary(overview: &Overview) -> String {
    let models = overview.models.iter().take(MAX_MODELS_NAMED).map(|model| format!(", {}", span(model)));
    let facts = [
        overview.files_line(),
        verdict(overview),
        format!("Cost: {}{}", overview.cost_line(), models.collect::<String>()),
        format!("Tokens: {}", overview.tokens_line()),
        format!("Replay: `jar replay {}@{}`", overview.session, overview.seq),
    ];
    format!("## {}\n\n{}", span(&overview.title()), facts.map(|fact| format!("- {fact}\n")).concat())
}

fn verdict(Overview { verdict, .. }: &Overview) -> String {
    let detail = if verdict.detail.is_empty() { String::new() } else { format!(" ({})", verdict.detail) };
    format!("Checks: **{}**{detail}", verdict.text)
}

fn check_row(run: &Run) -> String {
    format!("- **{}** {}: {}\n", run.standing().name(), span(&run.check.command), run.words())
}

fn open_sections(overview: &Overview) -> impl Iterator<Item = String> {
    let checks = overview.runs.iter().rev().map(check_row);
    let whose = if overview.outline.has_delegated() { " in this session itself" } else { "" };
    let goal = overview.goal.iter().map(|goal| format!("{} ({})\n", span(&goal.text.text), goal.standing));
    let tasks = Task::lines(&overview.tasks, |indent, mark, content| match mark {
        "[>]" => format!("{indent}- [ ] {} (in progress)\n", span(content)),
        _ => format!("{indent}- {mark} {}\n", span(content)),
    });
    let sections = [
        ("Goal", section(goal)),
        ("Checks", section(checks).or_else(|| Some(format!("No test, build or lint command ran{whose}.\n")))),
        ("Files", section(overview.files.iter().map(|file| file_row(file, overview.doubt(file))))),
        ("Not by this session", section(overview.outside_files.iter().map(|file| file_row(file, ", changed outside")))),
        ("Tasks", section(tasks.into_iter())),
        ("Notes", section(overview.notes.iter().map(remark))),
    ];
    sections.into_iter().filter_map(|(heading, body)| Some(format!("### {heading}\n\n{}", body?)))
}

fn file_row(file: &FileChange, remark: &str) -> String {
    format!("- {}{remark}\n", span(&jar_describe::change(file)))
}

fn folded_sections(overview: &Overview) -> impl Iterator<Item = String> {
    let plan = overview.plan.text.iter().map(|plan| block("text", &excerpt(&plan.text, MAX_BLOCK_BYTES)));
    let sections = [
        folded("Prompts", section(overview.prompts.iter().map(remark))),
        folded(&format!("Plan ({})", overview.plan.standing), section(plan)),
        folded("Last answer", section(overview.answer.iter().map(remark))),
    ];
    sections.into_iter().flatten()
}

fn folded(heading: &str, body: Option<String>) -> Option<String> {
    body.map(|body| format!("<details>\n<summary>{heading}</summary>\n\n{body}\n</details>\n"))
}

fn section(items: impl ExactSizeIterator<Item = String>) -> Option<String> {
    bounded(items, MAX_SECTION_BYTES)
}

/// The whole items that fit, and a count of the rest. `None` if there are no items.
pub(super) fn bounded(items: impl ExactSizeIterator<Item = String>, max_bytes: usize) -> Option<String> {
    let (total, mut body) = (items.len(), String::new());
    for (index, item) in items.enumerate() {
        if body.len() + item.len() > max_bytes {
            return Some(format!("{body}\n{} more left out; the HTML export has room for them.\n", total - index));
        }
        body += &item;
    }
    (total > 0).then_some(body)
}

fn remark(Remark { seq, text }: &Remark) -> String {
    format!("Event {seq}:\n{}", block("text", &excerpt(text, MAX_BLOCK_BYTES / 2)))
}

pub(super) fn span(text: &str) -> String {
    let line = one_line(text, MAX_SPAN_COLUMNS);
    // Characters without width can make a short line any number of bytes long.
    let line = &line[..line.floor_char_boundary(MAX_SPAN_COLUMNS * 4)];
    let padding = if line.is_empty() || line.contains('`') { " " } else { "" };
    format!("{0}{padding}{line}{padding}{0}", fence(line, 1))
}

/// `text` is printable.
pub(super) fn block(language: &str, text: &str) -> String {
    format!("{0}{language}\n{text}\n{0}\n", fence(text, 3))
}

/// More backticks than any run of them in `text`.
fn fence(text: &str, at_least: usize) -> String {
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest_run + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_closes_its_own_code() {
        assert_eq!(span("@all\n<b>"), "`@all <b>`");
        assert_eq!(span("`` @all"), "``` `` @all ```");
        assert_eq!(block("text", "````\n</details>"), "`````text\n````\n</details>\n`````\n");
    }

    #[test]
    fn a_section_ends_between_items_and_counts_the_rest() {
        let items = || ["one\n", "two\n", "three\n"].map(String::from).into_iter();
        assert_eq!(bounded(items(), 14).unwrap(), "one\ntwo\nthree\n");
        assert!(bounded(items(), 7).unwrap().starts_with("one\n\n2 more left out"));
        assert_eq!(bounded(items().take(0), 7), None);
    }
}
