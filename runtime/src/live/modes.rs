//! The settings that decide what runs unasked, and warnings about settings that a run may not have meant.

use jar_events::settings::{Key, PairMode, Settings};
use jar_reducers::State;
use jar_reducers::tools::catalog::{self, NAMES};

use crate::Workplace;
use crate::platform::config::{self, ConfigError, Loaded, Origin};

const PAIR_MODE: &str = "pair.mode";
const MODES: [&str; 2] = [PAIR_MODE, "permissions.mode"];

/// The settings with pairing off, if it is on and no `--set` of `overrides` asks for that. A setting committed to a
/// repository must never stop CI at a card.
pub fn without_unasked_pairing(place: &Workplace, overrides: &[String]) -> Result<Option<Loaded>, ConfigError> {
    let was_asked = overrides.iter().any(|typed| typed.split('=').next().map(str::trim) == Some(PAIR_MODE));
    if was_asked || place.config.settings.policy.pair.mode == PairMode::Off {
        return Ok(None);
    }
    let overrides = [overrides, &[format!("{PAIR_MODE}=off")]].concat();
    config::load_for_session(&place.home, place.root(), &overrides).map(Some)
}

/// The `--set` options that the next run needs, to keep this run's modes.
pub fn mode_options(config: &Loaded) -> Vec<String> {
    let given = MODES.map(Key::parse).into_iter().filter(|key| config.origin(key) == Origin::CommandLine);
    given.filter_map(|key| Some(format!("--set {key}={}", config.settings.get(&key)?))).collect()
}

/// `--set` lasts for one run, which is easy to forget after a crash.
pub(super) fn changed_modes(config: &Loaded, state: &State) -> Vec<String> {
    // Reading a setting by its key lists them all, which most starts need not pay for.
    if state.route.is_none() || *state.policy == config.settings.policy {
        return Vec::new();
    }
    let recorded = Settings { policy: (*state.policy).clone(), ..Settings::default() };
    let warning = |key: Key| {
        let (was, is) = (recorded.get(&key)?, config.settings.get(&key)?);
        let is_news = was != is && config.origin(&key) != Origin::CommandLine;
        is_news.then(|| format!("{key} was {was} in this session, and is now {is}; `--set {key}={was}` keeps it"))
    };
    MODES.map(Key::parse).into_iter().filter_map(warning).collect()
}

pub(super) fn unknown_tools(config: &Loaded) -> Vec<String> {
    let unknown = config.settings.policy.tools.enabled.iter().filter(|entry| !catalog::names_a_tool(entry));
    let warning = |entry| format!("tools.enabled: there is no tool named `{entry}`; choose from {}", NAMES.join(", "));
    unknown.map(warning).collect()
}
