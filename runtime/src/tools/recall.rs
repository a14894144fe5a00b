//! The `recall` tool: reads what has left the model's context back from the branch's journal, and asks earlier sessions.

mod earlier;
mod search;

pub use earlier::{Historian, Inquiry};
use jar_events::message::{Block, Image};
use jar_events::tools::{Status, ToolResult};
use jar_events::{Bodies, Event, MissingBody, Recorded, Text};
use jar_hash::Hash;
use jar_reducers::State;
use jar_reducers::state::context::budget::Budget;
use jar_reducers::state::conversation::Item;
use jar_reducers::state::conversation::size::BYTES_PER_TOKEN;
use jar_reducers::tools::args::{self, RecallArgs};
use jar_reducers::tools::catalog;
use jar_session::{Session, encode};

use crate::Cancel;
use crate::tools::{Context, Outcome, Services, closed};

const NAME: &str = "recall";
const MAX_PAGE_BYTES: usize = 20_000;
const MIN_PAGE_BYTES: usize = 500;
/// Room on a page for the note that says how to go on.
const NOTE_BYTES: usize = 100;

/// Why there is no answer.
enum Stopped {
    /// In words for the model, with what to do instead.
    Refused(String),
    Cancelled,
}

impl From<jar_session::Error> for Stopped {
    fn from(error: jar_session::Error) -> Self {
        Self::Refused(format!("The journal cannot be read: {error}. Tell the user, and get the facts another way."))
    }
}

impl From<MissingBody> for Stopped {
    fn from(missing: MissingBody) -> Self {
        jar_session::Error::from(missing).into()
    }
}

type Recalled<T> = Result<T, Stopped>;

/// The branch as it stood when the call began.
struct Past<'a> {
    session: &'a Session,
    state: &'a State,
    cancel: &'a Cancel,
    context: &'a Context,
}

/// Something that the model was once shown.
enum Shown {
    Said { by: &'static str, text: Text },
    Call(Call),
}

struct Call {
    reply_seq: u64,
    arguments: Text,
    result: ToolResult,
}

/// The first page of a search also has the best hits of the project's earlier sessions.
pub(super) fn run(args: &RecallArgs, context: &Context, services: &Services<'_>) -> Outcome {
    let Services { session, state, place, .. } = *services;
    let inquiry = Inquiry::of(args, session, page_bytes(state));
    let names_a_call = args.call_id.as_deref().is_some_and(|id| !id.trim().is_empty());
    if !names_a_call && !inquiry.is_aside() {
        return inquiry.put(place, &context.cancel);
    }
    let mut own = with_parent(args, context, services);
    if !names_a_call && inquiry.page == 1 && own.status == Status::Ok {
        let earlier = inquiry.put(place, &context.cancel);
        if earlier.status == Status::Ok && !earlier.text.is_empty() {
            own.text = format!("{}\n\n{}", own.text, earlier.text);
        }
    }
    own
}

/// An eighth of the window, so that reading a page does not fold the one before it.
fn page_bytes(state: &State) -> usize {
    let eighth = Budget::of(state).map(|budget| budget.window_tokens / 8 * BYTES_PER_TOKEN);
    let eighth = eighth.and_then(|bytes| usize::try_from(bytes).ok()).unwrap_or(MAX_PAGE_BYTES);
    eighth.clamp(MIN_PAGE_BYTES, MAX_PAGE_BYTES) - NOTE_BYTES
}

/// A worker also recalls from its parent, as that stands now.
fn with_parent(args: &RecallArgs, context: &Context, services: &Services<'_>) -> Outcome {
    let Services { session, state, place, .. } = *services;
    let (own, is_search) =
        (recall(args, session, state, context), args.call_id.as_deref().is_none_or(|id| id.trim().is_empty()));
    let from_parent = || {
        let parent = Session::open(&place.store, session.history().header().owner?).ok()?;
        Some(recall(args, &parent, &parent.state_at(parent.head_seq()).ok()?, context))
            .filter(|found| found.status == Status::Ok)
    };
    let found = match (state.as_worker.is_some() && (is_search || own.status != Status::Ok)).then(from_parent).flatten()
    {
        Some(found) if is_search => Outcome::ok(format!("{}\n\nIn your parent's history:\n{}", own.text, found.text)),
        found => found.unwrap_or(own),
    };
    Outcome { text: context.closed.withheld_from_history(context.cwd.clone()).without(&found.text), ..found }
}

fn recall(args: &RecallArgs, session: &Session, state: &State, context: &Context) -> Outcome {
    let past = Past { session, state, cancel: &context.cancel, context };
    // Models fill the arguments that they do not need with "" or 0.
    let [call_id, query] = [&args.call_id, &args.query].map(|text| text.as_deref().map(str::trim));
    let page = usize::try_from(args.page.unwrap_or(1).max(1)).unwrap_or(usize::MAX);
    let recalled = match [call_id, query].map(|text| text.filter(|text| !text.is_empty())) {
        [Some(id), _] => past.result_page(id, page),
        [None, Some(query)] => search::run(&past, query, page).map(Outcome::ok),
        [None, None] => Err(Stopped::Refused("Give `call_id` to read a result, or `query` to search.".into())),
    };
    recalled.unwrap_or_else(|stopped| match stopped {
        Stopped::Refused(why) => Outcome::new(Status::Error, why),
        Stopped::Cancelled => Outcome::new(Status::Interrupted, "Interrupted before the history was read."),
    })
}

impl Past<'_> {
    fn page_bytes(&self) -> usize {
        page_bytes(self.state)
    }

    fn result_page(&self, id: &str, page: usize) -> Recalled<Outcome> {
        let Some(Call { result, .. }) = self.find_call(id)? else {
            return Err(Stopped::Refused("No finished call has that id. Search with `query` to find its id.".into()));
        };
        let bytes = self.session.bytes(full_output(&result))?;
        let text = String::from_utf8_lossy(&bytes);
        let pages = pages(&text, self.page_bytes());
        let last = pages.len();
        let Some(text) = pages.get(page - 1) else {
            return Err(Stopped::Refused(format!("There is no page {page}. Ask for one from 1 to {last}.")));
        };
        let mut outcome = Outcome::ok(*text);
        for Image { media_type, data } in result.images.into_iter().filter(|_| page == 1) {
            outcome.images.push(Image { media_type, data: self.session.bytes(data.hash)?.to_vec() });
        }
        Ok(match last {
            1 if text.trim().is_empty() => outcome.noting("The result was empty."),
            1 => outcome,
            _ if page == last => outcome.noting(format_args!("Page {page} of {last}: the end.")),
            _ => outcome.noting(format_args!("Page {page} of {last}. Use page={} to go on.", page + 1)),
        })
    }

    fn find_call(&self, id: &str) -> Recalled<Option<Call>> {
        let in_sight = self.reply_in_sight(id);
        self.walk_back(|shown| {
            let Shown::Call(call) = shown else { return Ok(None) };
            let is_meant = in_sight.is_none_or(|seq| seq == call.reply_seq) && call.answers_to(id);
            Ok(is_meant.then_some(call))
        })
    }

    /// Where ids repeat, a request leaves the first as it is and adds a suffix to the others.
    fn reply_in_sight(&self, id: &str) -> Option<u64> {
        let has_call = |item: &Item| matches!(item, Item::Reply(reply) if reply.results.iter().any(|result| is_spelt(&result.id, id)));
        self.state.conversation.entries.iter().find(|entry| has_call(&entry.item)).map(|entry| entry.seq)
    }

    /// Newest first, until `visit` gives something. It holds one page of events at a time, and no bodies.
    fn walk_back<T>(&self, mut visit: impl FnMut(Shown) -> Recalled<Option<T>>) -> Recalled<Option<T>> {
        let mut unpaired = Unpaired::default();
        let found = self.session.find_back(self.state.seq, |recorded| {
            if self.cancel.is_cancelled() {
                return Some(Err(Stopped::Cancelled));
            }
            let open = unpaired.pair(recorded).into_iter().filter(|shown| !self.is_closed(shown));
            open.rev().find_map(|shown| visit(shown).transpose())
        });
        found?.transpose()
    }

    /// Whether it is a call on a file that a rule has closed since.
    fn is_closed(&self, shown: &Shown) -> bool {
        let Shown::Call(call) = shown else { return false };
        if !self.context.closed.has_unreadable_paths() {
            return false;
        }
        let arguments = self.session.text(call.arguments).unwrap_or_default();
        let Ok(args::Call::Host(call)) = catalog::parse(&call.result.name, &arguments) else { return false };
        closed::names_unreadable_path(&call, self.context)
    }
}

/// What a walk backwards has met the second half of.
#[derive(Default)]
struct Unpaired {
    results: Vec<ToolResult>,
    /// A prompt that is still queued, or was taken back, is not the model's to read.
    delivered_seqs: Vec<u64>,
}

impl Unpaired {
    fn pair(&mut self, Recorded { seq, event, .. }: Recorded) -> Vec<Shown> {
        match event {
            Event::ToolResult(result) => self.results.push(result),
            Event::Delivered(delivered) => self.delivered_seqs.push(delivered.prompt_seq),
            Event::Prompt(prompt) if self.delivered_seqs.contains(&seq) => {
                self.delivered_seqs.retain(|delivered| *delivered != seq);
                let attached = prompt.attached.iter().map(|file| Shown::Said { by: "attachment", text: file.text });
                return [Shown::Said { by: "user", text: prompt.text }].into_iter().chain(attached).collect();
            }
            Event::Notice(notice) => return vec![Shown::Said { by: "notice", text: notice.text }],
            Event::ModelResponse(response) => {
                let shown = response.blocks.into_iter().filter_map(|block| self.pair_block(seq, block)).collect();
                self.results.clear();
                return shown;
            }
            _ => {}
        }
        Vec::new()
    }

    fn pair_block(&mut self, reply_seq: u64, block: Block<Text>) -> Option<Shown> {
        match block {
            Block::Text { text, .. } => Some(Shown::Said { by: "you", text }),
            Block::Thinking { .. } => None,
            Block::ToolCall { id, arguments, .. } => {
                let result = self.results.remove(self.results.iter().rposition(|result| result.id == id)?);
                Some(Shown::Call(Call { reply_seq, arguments, result }))
            }
        }
    }
}

impl Call {
    /// As a request spells it when an earlier call has the same id.
    fn suffixed_id(&self) -> String {
        format!("{}_{}", self.result.id, self.reply_seq)
    }

    fn answers_to(&self, id: &str) -> bool {
        is_spelt(&self.result.id, id) || is_spelt(&self.suffixed_id(), id)
    }
}

/// Any dialect will do, since the provider may have changed since the model saw the id.
fn is_spelt(recorded: &str, asked: &str) -> bool {
    recorded == asked || encode::is_wire_id(recorded, asked)
}

fn full_output(result: &ToolResult) -> Hash {
    result.whole.map_or(result.output.hash, |whole| whole.hash)
}

/// At least one. Each ends with a whole line, unless that would waste most of its room.
pub fn pages(mut text: &str, page_bytes: usize) -> Vec<&str> {
    let mut pages = Vec::new();
    while text.len() > page_bytes {
        let full = text.floor_char_boundary(page_bytes);
        let end = text[..full].rfind('\n').filter(|at| *at >= full / 2).map_or(full, |at| at + 1);
        pages.push(&text[..end]);
        text = &text[end..];
    }
    pages.push(text);
    pages
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_lose_nothing_and_split_no_character() {
        assert_eq!(pages("", 8), [""]);
        assert_eq!(pages("one\ntwo\nthree\n", 10), ["one\ntwo\n", "three\n"]);
        assert_eq!(pages("a\n日本語です", 9), ["a\n日本", "語です"]);
    }
}
