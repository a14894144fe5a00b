//! What the agent told the model, apart from prompts and results, and its baseline.
//!
//! An agent's session does not hold its requests, so only an earlier replay can say what they were.

use std::collections::HashMap;
use std::io::{self, Read};
use std::path::Path;

use jar_describe::count;
use jar_events::baseline::Passage;
use jar_hash::Hash;
use jar_reducers::limits::MAX_AGENT_REQUEST_BYTES;
use jar_runtime::platform::{Readers, replace_whole};
use jar_session::{Error, Result};

use super::names::Names;
use super::recording::Recording;
use super::request::Request;
use super::verdict::{Finding, Verdict, difference};

#[derive(Default)]
pub(super) struct Told {
    passages: Vec<Passage>,
    /// For each thread, how often its last request had each text.
    known: HashMap<usize, HashMap<Hash, usize>>,
}

impl Told {
    /// `said` are those of the request's texts that count.
    pub(super) fn hear(&mut self, (thread, response): (usize, usize), request: &Request, said: &[&str], names: &Names) {
        let mut tools: Vec<_> = request.tools.iter().collect();
        tools.sort_by_key(|tool| &tool.name);
        let listed: Vec<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
        let mut texts = vec![("the system prompt".into(), request.system.clone())];
        texts.push(("the list of tools".into(), listed.join("\n")));
        for tool in tools {
            texts.push((format!("the tool {}", tool.name), format!("{:#}", tool.definition).replace("\\n", "\n")));
        }
        texts.extend(said.iter().map(|&text| (String::from("a message"), text.into())));

        let (before, mut now) = (self.known.remove(&thread).unwrap_or_default(), HashMap::new());
        for (part, text) in texts {
            let hash = Hash::of(text.as_bytes());
            let times = now.entry(hash).or_insert(0);
            *times += 1;
            if *times > before.get(&hash).copied().unwrap_or(0) && !text.is_empty() {
                let lines = names.plain(&text).lines().map(String::from).collect();
                self.passages.push(Passage { thread, response, part, lines });
            }
        }
        self.known.insert(thread, now);
    }

    /// `reached` has, for each thread, how many responses were given. A baseline is not missed beyond them.
    pub(super) fn judge(mut self, baseline: &Path, recording: &Recording, reached: &[usize]) -> Result<Verdict> {
        let Some(mut saved) = load(baseline)? else {
            return Ok(Verdict::Unjudged("there is no baseline; --update saves one".into()));
        };
        saved.retain(|passage| reached.get(passage.thread).is_some_and(|given| passage.response < *given));
        self.sort();
        let alike = saved.iter().zip(&self.passages).take_while(|(was, now)| was == now).count();
        let (was, now) = (saved.get(alike), self.passages.get(alike));
        let Some(passage) = now.into_iter().chain(was).min_by_key(|passage| passage.request()) else {
            return Ok(Verdict::Same(format!("in {}", count(alike as u64, "text"))));
        };
        // The other belongs to a later request if this one was added or dropped.
        let [was, now] = [was, now].map(|side| side.filter(|side| side.request() == passage.request()));
        let text = |passage: Option<&Passage>| passage.map(|it| it.lines.join("\n") + "\n").unwrap_or_default();
        Ok(Verdict::Differs(Finding {
            place: recording.threads[passage.thread].place_before(passage.response),
            details: format!("in {}\n{}", passage.part, difference("baseline", &text(was), &text(now))),
        }))
    }

    /// Subagents ask in any order, so each thread is taken by itself.
    fn sort(&mut self) {
        self.passages.sort_by_key(Passage::request);
    }

    pub(super) fn save(mut self, baseline: &Path) -> Result<Verdict> {
        self.sort();
        let write = || {
            std::fs::create_dir_all(baseline.parent().unwrap_or(baseline))?;
            replace_whole(baseline, (serde_json::to_string_pretty(&self.passages)? + "\n").as_bytes(), Readers::Owner)
        };
        write().map_err(|cause: io::Error| {
            Error::failed(format!("cannot write {}: {cause}", baseline.display()), "make its directory writable")
        })?;
        Ok(Verdict::Unjudged(format!("it is now the baseline, in {}", baseline.display())))
    }
}

fn load(baseline: &Path) -> Result<Option<Vec<Passage>>> {
    if !baseline.is_file() {
        return Ok(None);
    }
    let read = || -> io::Result<_> {
        let file = std::fs::File::open(baseline)?.take(MAX_AGENT_REQUEST_BYTES);
        Ok(serde_json::from_reader(io::BufReader::new(file))?)
    };
    read().map(Some).map_err(|cause| {
        Error::failed(format!("cannot read the baseline {}: {cause}", baseline.display()), "save it anew with --update")
    })
}
