//! When a server is asked for its models, and where its answer is kept. A list that fails is no error.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use jar_events::message::Failure;
use jar_hash::Hash;
use jar_journal::{Store, locked};
use serde::{Deserialize, Serialize};

use super::listing::{self, Listing};
use super::local::{self, Survey};
use super::provider::Provider;
use crate::Cancel;
use crate::models::providers::{self, Endpoint};
use crate::platform::config::Home;
use crate::platform::{Readers, read_cache, replace_whole};

const NEAR_TIMEOUT: Duration = Duration::from_secs(1);
const HOSTED_TIMEOUT: Duration = Duration::from_secs(2);
/// One screen asks for the catalog several times.
const SURVEY_LIFETIME: Duration = Duration::from_secs(5);
const STALE_SECONDS: i64 = 24 * 3600;
/// How soon a list is asked for again when it lacks a model that the user named.
const LACKING_SECONDS: i64 = 3600;

pub(crate) struct Lists {
    directory: PathBuf,
    /// By the provider and the models that were asked about.
    surveys: Mutex<HashMap<String, (Instant, Survey)>>,
    /// The providers whose stored list this process has looked after.
    refreshed: Mutex<HashSet<String>>,
}

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    asked_at_seconds: i64,
    models: Listing,
    /// The list was that of a program for local models.
    is_local: bool,
}

impl Stored {
    fn is_within(&self, seconds: i64) -> bool {
        (0..seconds).contains(&jiff::Timestamp::now().as_second().saturating_sub(self.asked_at_seconds))
    }
}

impl Lists {
    pub(crate) fn new(home: &Home) -> Self {
        let directory = Store::open(home.store_dir()).cache_dir().join("models");
        Self { directory, surveys: Mutex::default(), refreshed: Mutex::default() }
    }

    /// `unknown` are the wanted models that the catalogue lacks. Only they are worth a wait for another machine.
    pub(super) fn of(&self, provider: &Provider, endpoint: &Endpoint, unknown: &[&str], has_slots: bool) -> Survey {
        let mut stored = self.read(endpoint);
        if provider.is_near() && (has_slots || !unknown.is_empty()) {
            // A server of which nothing is known may have no list at all, so its first request is the real one.
            let is_vendors = has_slots || unknown.iter().any(|name| super::has_kin(provider, name));
            let is_asked = !provider.is_stranger || is_vendors || stored.is_local;
            let survey = if is_asked { self.survey(provider, endpoint, unknown) } else { Survey::default() };
            return if survey.listing.is_empty() { Survey { listing: stored.models, ..survey } } else { survey };
        }
        let lacks_one = unknown.iter().any(|name| !stored.models.contains_key(*name));
        let awaits_key = provider.declared.key_command.is_some() && endpoint.key.is_none();
        if lacks_one && !awaits_key && !stored.is_within(LACKING_SECONDS) {
            stored = self.fetch(provider, endpoint, stored, &Cancel::default());
        }
        Survey { program: None, listing: stored.models }
    }

    /// Renews a stale list for the sessions to come.
    pub(crate) fn refresh(&self, provider: &Provider, endpoint: &Endpoint, cancel: &Cancel) {
        let stored = self.read(endpoint);
        if !stored.is_within(STALE_SECONDS) {
            self.fetch(provider, endpoint, stored, cancel);
        }
    }

    /// Whether the list is one that is stored, and this process has not looked after it yet.
    pub(crate) fn is_due(&self, provider: &Provider) -> bool {
        let is_stored = provider.has_list() && !provider.is_local();
        is_stored && locked(&self.refreshed).insert(provider.name.clone())
    }

    fn survey(&self, provider: &Provider, endpoint: &Endpoint, models: &[&str]) -> Survey {
        let question = format!("{} {}", provider.name, models.join(" "));
        if let Some((at, survey)) = locked(&self.surveys).get(&question)
            && at.elapsed() < SURVEY_LIFETIME
        {
            return survey.clone();
        }
        let expected = provider.server.and_then(|row| row.local);
        let survey = local::survey(&endpoint.within(NEAR_TIMEOUT), provider.dialect, expected, models);
        let survey = survey.unwrap_or_default();
        locked(&self.surveys).insert(question, (Instant::now(), survey.clone()));
        survey
    }

    /// An attempt that fails counts too, so that a server without a list is not asked at every start.
    fn fetch(&self, provider: &Provider, endpoint: &Endpoint, old: Stored, cancel: &Cancel) -> Stored {
        let endpoint = &endpoint.within(if provider.is_near() { NEAR_TIMEOUT } else { HOSTED_TIMEOUT });
        let asked_at_seconds = jiff::Timestamp::now().as_second();
        let stored = match providers::model_list(endpoint, provider.dialect, cancel) {
            Ok(list) => {
                Stored { asked_at_seconds, models: listing::read(&list), is_local: local::owner(&list).is_some() }
            }
            Err(error) if error.failure == Failure::Interrupted => return old,
            Err(_) => Stored { asked_at_seconds, ..old },
        };
        // What cannot be kept is asked for again.
        _ = self.write(endpoint, &stored);
        stored
    }

    fn read(&self, endpoint: &Endpoint) -> Stored {
        read_cache(&self.path(endpoint)).unwrap_or_default()
    }

    fn write(&self, endpoint: &Endpoint, stored: &Stored) -> std::io::Result<()> {
        jar_journal::create_private_dir(&self.directory)?;
        replace_whole(&self.path(endpoint), &serde_json::to_vec(stored)?, Readers::Owner)
    }

    /// Named by a hash, since an address may hold a password.
    fn path(&self, endpoint: &Endpoint) -> PathBuf {
        self.directory.join(format!("{}.json", Hash::of(endpoint.base_url.as_bytes())))
    }
}

#[cfg(test)]
mod tests {
    use jar_events::settings::Settings;
    use jar_testkit::{API_KEY, ModelServer};

    use super::*;

    #[test]
    fn a_start_waits_for_a_hosted_list_only_for_an_unknown_model_and_only_once() {
        let (directory, server) = (tempfile::tempdir().unwrap(), ModelServer::start([]));
        let lists = Lists::new(&Home::at(directory.path().join("home")));
        // The provider only says that the server is hosted. Requests go to the endpoint.
        let provider = Provider::named("groq", &Settings::default()).unwrap();
        let endpoint =
            Endpoint { key: Some(API_KEY.into()), ..Endpoint::anonymous(&server.openai_url(), HOSTED_TIMEOUT) };
        let listed =
            |unknown: &[&str]| lists.of(&provider, &endpoint, unknown, true).listing.into_keys().collect::<Vec<_>>();
        assert!(listed(&[]).is_empty());
        assert_eq!(listed(&["new"]), ["scripted"]);

        let just_asked = Stored { models: Listing::new(), ..lists.read(&endpoint) };
        lists.write(&endpoint, &just_asked).unwrap();
        assert!(listed(&["new"]).is_empty());
        lists.write(&endpoint, &Stored::default()).unwrap();
        assert_eq!(listed(&["new"]), ["scripted"]);
    }
}
