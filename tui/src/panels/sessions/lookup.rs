//! Asks about the sessions on another thread, as the user types: what they hold, and which of them meet a filter.

use std::collections::{HashMap, HashSet};

use crate::ports::{Filter, Job, Machine, SessionHit, outcome};

pub(super) trait Question: Clone + Default + PartialEq {
    type Answer: Default;
    type Found: Default;
    /// Said if the thread ends with no answer.
    const LOST: &'static str;

    /// `None` if it asks nothing.
    fn ask(&self, all_projects: bool, machine: &dyn Machine) -> Option<Job<Self::Answer>>;
    fn gather(answer: Self::Answer) -> Self::Found;
}

/// Words to search for. It finds a snippet for each session's id.
impl Question for String {
    type Answer = Vec<SessionHit>;
    type Found = HashMap<String, String>;
    const LOST: &'static str = "the search stopped; `jar search` says why";

    fn ask(&self, all_projects: bool, machine: &dyn Machine) -> Option<Job<Self::Answer>> {
        if self.trim().is_empty() { None } else { Some(machine.search_sessions(self, all_projects)) }
    }

    fn gather(hits: Self::Answer) -> Self::Found {
        hits.into_iter().map(|hit| (hit.session_id, hit.snippet)).collect()
    }
}

impl Question for Filter {
    type Answer = Vec<String>;
    type Found = HashSet<String>;
    const LOST: &'static str = "the filter stopped; `jar sessions` says why";

    fn ask(&self, all_projects: bool, machine: &dyn Machine) -> Option<Job<Self::Answer>> {
        if self.is_empty() { None } else { Some(machine.filter_sessions(self, all_projects)) }
    }

    fn gather(ids: Self::Answer) -> Self::Found {
        ids.into_iter().collect()
    }
}

/// One question is out at a time, so fast typing skips those in between.
#[derive(Default)]
pub(super) struct Lookup<Q: Question> {
    question: Q,
    all_projects: bool,
    running: Option<Job<Q::Answer>>,
    /// The question has changed since `running` began.
    is_outdated: bool,
    pub found: Q::Found,
    pub failure: Option<String>,
}

impl<Q: Question> Lookup<Q> {
    /// True if that is another question than before.
    pub(super) fn set(&mut self, question: Q, all_projects: bool, machine: &dyn Machine) -> bool {
        if question == self.question && all_projects == self.all_projects {
            return false;
        }
        let is_outdated = self.is_running();
        let running = self.running.take().or_else(|| question.ask(all_projects, machine));
        *self = Self { question, all_projects, running, is_outdated, ..Self::default() };
        true
    }

    pub(super) fn is_running(&self) -> bool {
        self.running.is_some()
    }

    /// True when the answer has arrived.
    pub(super) fn poll(&mut self, machine: &dyn Machine) -> bool {
        let Some(answer) = self.running.as_ref().and_then(|job| outcome(job, Q::LOST)) else { return false };
        if std::mem::take(&mut self.is_outdated) {
            self.running = self.question.ask(self.all_projects, machine);
            return false;
        }
        self.running = None;
        match answer {
            Ok(answer) => self.found = Q::gather(answer),
            Err(cause) => self.failure = Some(cause),
        }
        true
    }
}

impl Lookup<Filter> {
    /// None does until the answer has come, so that Enter cannot choose a wrong one.
    pub(super) fn admits(&self, id: &str) -> bool {
        self.question.is_empty() || self.found.contains(id)
    }
}
