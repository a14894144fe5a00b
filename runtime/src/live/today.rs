//! What the project offers a model now, in the form in which a session records it. No hook or shell line runs.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use jar_events::NewBodies;
use jar_events::Text;
use jar_events::environment::Environment;
use jar_events::external::ToolsListed;
use jar_events::skills::{Skill, Source};
use jar_events::workers::OwnPreset;
use jar_journal::locked;
use jar_reducers::rules::utterance::commands::split_own;

use super::outside::listed;
use crate::tools::mcp::{self, Offer, Server};
use crate::tools::skills::search::Notes;
use crate::tools::skills::templates::Piece;
use crate::tools::skills::{Found, Skills};
use crate::{Cancel, Servers, Workplace};

pub struct Offered {
    pub place: Workplace,
    skills: Skills,
    commands: Vec<Found>,
    presets: Vec<OwnPreset<String>>,
    servers: Vec<Server>,
    /// A server is started once, and only if it is asked for.
    offers: Mutex<BTreeMap<String, Result<Arc<Offer>, String>>>,
}

impl Offered {
    pub fn read(place: Workplace, servers: &Servers) -> Self {
        let (search, mut notes) = (place.search(), Notes::default());
        let mut commands = search.skills_and_commands(&mut notes);
        commands.retain(|found| found.source != Source::User);
        let mut presets: Vec<_> = search.presets(&mut notes).into_iter().map(|found| found.preset).collect();
        presets.retain(|preset| preset.source == Source::Project);
        let (skills, servers) = (place.search().skills(), servers.mcp(&place));
        Self { place, skills, commands, presets, servers, offers: Mutex::default() }
    }

    /// `text` as it would be in a checkout at `root`.
    fn moved(&self, text: &str, root: &str) -> String {
        self.place.secrets.scrub(&text.replace(&*self.place.root().to_string_lossy(), root)).into_owned()
    }

    /// The user's own skills and presets stay as recorded.
    pub fn refresh(&self, environment: &mut Environment, is_worker: bool, root: &str, bodies: &mut NewBodies) {
        let mut record = |found: &Found| Skill {
            name: found.name.clone(),
            description: bodies.add_text(&found.description),
            source: found.source,
            suits_workers: found.suits_workers,
            guidance: if is_worker { Some(bodies.add_text(&self.moved(&found.guidance(), root))) } else { None },
        };
        let from = |source: Source| self.skills.skills.iter().filter(move |found| found.source == source);
        let mut recorded = std::mem::take(&mut environment.skills);
        for skill in recorded.iter_mut().filter(|skill| skill.source != Source::User) {
            if let Some(found) = from(skill.source).find(|found| found.name == skill.name) {
                *skill = record(found);
            }
        }
        if is_worker {
            environment.skills = recorded;
            return;
        }
        let mut all: Vec<_> = from(Source::Project).map(&mut record).collect();
        all.extend(recorded.into_iter().filter(|skill| skill.source != Source::Project));
        all.extend(from(Source::Bundled).map(&mut record));
        for skill in all {
            if environment.skills.iter().all(|known| known.name != skill.name) {
                environment.skills.push(skill);
            }
        }
        let is_shadowed = |preset: &OwnPreset<Text>| self.presets.iter().any(|own| own.name == preset.name);
        environment.presets.retain(|preset| preset.source != Source::Project && !is_shadowed(preset));
        let own = self.presets.iter().map(|preset| preset.clone().map(|text| bodies.add_text(&text)));
        environment.presets.splice(..0, own);
    }

    /// What `load_skill` gives, unless that skill is the user's own.
    pub fn loaded_skill(&self, name: &str, root: &str) -> Option<String> {
        let is_it = |found: &Found| found.source != Source::User && found.name.eq_ignore_ascii_case(name.trim());
        if !self.skills.skills.iter().any(is_it) {
            return None;
        }
        Some(self.moved(&self.skills.load(name).text, root))
    }

    /// The words of the command that `prompt` calls, split where the output of a shell line goes.
    pub fn command(&self, prompt: &str, root: &str, session_id: &str) -> Option<Vec<String>> {
        let (name, arguments) = split_own(prompt)?;
        let exact = self.commands.iter().find(|found| found.as_command().is_some_and(|it| it.name == name));
        let answers = |found: &&Found| found.as_command().is_some_and(|it| it.answers_to(name));
        let found = exact.or_else(|| self.commands.iter().find(answers))?;
        let mut parts = vec![String::new()];
        for piece in found.fill(arguments, self.place.root(), session_id).ok()? {
            match piece {
                Piece::Words(words) => *parts.last_mut()? += &self.moved(&words, root),
                Piece::Shell(_) => parts.push(String::new()),
            }
        }
        Some(parts)
    }

    /// The servers that a session here would use.
    pub fn server_names(&self) -> impl Iterator<Item = &str> {
        self.servers.iter().map(|server| server.name.as_str())
    }

    /// `None` if that server is not in use here.
    pub fn listing(&self, name: &str, bodies: &mut NewBodies) -> Option<Result<ToolsListed, String>> {
        let server = self.servers.iter().find(|server| server.name == name)?;
        let ask = || server.offer(mcp::START_TIMEOUT, &Cancel::default());
        let offer = locked(&self.offers).entry(name.into()).or_insert_with(ask).clone();
        Some(offer.map(|offer| listed(name, &offer, |text| bodies.add_text(&self.place.secrets.scrub(text)))))
    }
}
