//! Slots: a family and a tier, which run on the newest version that a provider serves.

use std::fmt;

use jar_events::settings::ModelsPolicy;

const CLAUDE_TIERS: [&str; 4] = ["haiku", "sonnet", "opus", "fable"];
const GPT_TIERS: [&str; 4] = ["luna", "terra", "sol", "astra"];
const PRO: &str = "pro";
/// A longer number in a model's name begins a date.
const MAX_VERSION_DIGITS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    family: &'static str,
    tier: &'static str,
    pub(crate) is_pro: bool,
}

impl Slot {
    pub fn all() -> impl Iterator<Item = Self> {
        let claude = CLAUDE_TIERS.map(|tier| Self { family: "claude", tier, is_pro: false });
        let gpt = |is_pro| GPT_TIERS.map(|tier| Self { family: "gpt", tier, is_pro });
        claude.into_iter().chain(gpt(false)).chain(gpt(true))
    }

    /// No two families share a tier, so the family may be left out.
    pub(super) fn named(name: &str) -> Option<Self> {
        let (family, rest) = name.split_once('/').map_or((None, name), |(family, rest)| (Some(family), rest));
        let (tier, is_pro) = match rest.split_once(':') {
            Some((tier, PRO)) => (tier, true),
            _ => (rest, false),
        };
        Self::all().find(|slot| slot.tier == tier && slot.is_pro == is_pro && family.is_none_or(|it| it == slot.family))
    }

    /// The version that the user holds it to.
    pub fn lock(self, models: &ModelsPolicy) -> Option<&str> {
        models.locks.get(&self.to_string()).map(String::as_str)
    }

    /// What the user put in place of this slot, or of its whole family.
    pub fn replacement(self, models: &ModelsPolicy) -> Option<&str> {
        models.overrides.get(&self.to_string()).or_else(|| models.overrides.get(self.family)).map(String::as_str)
    }

    /// The model that it runs on, among those of one provider: the locked version, or else the newest.
    pub fn pick<'a>(self, served: impl Iterator<Item = &'a str>, models: &ModelsPolicy) -> Option<&'a str> {
        let is_allowed = |name: &str, version: &[u32]| {
            self.lock(models).is_none_or(|lock| lock == name || numbers(lock).is_some_and(|locked| locked == version))
        };
        let versions = served.filter_map(|name| Some((self.version_of(name)?, name)));
        versions.filter(|(version, name)| is_allowed(name, version)).max().map(|(_, name)| name)
    }

    /// Reads `claude-opus-4-5`, `anthropic/claude-opus-4.5-20251101` and `gpt-6.1-sol-pro` alike.
    fn version_of(self, model: &str) -> Option<Vec<u32>> {
        let mut parts = model.split(['/', '-', '.']).skip_while(|part| *part != self.family);
        parts.next()?;
        let (digits, words): (Vec<_>, Vec<_>) = parts.partition(|part| part.parse::<u32>().is_ok());
        let expected = [self.tier].into_iter().chain(self.is_pro.then_some(PRO));
        let version: Vec<_> = digits.into_iter().take_while(|part| part.len() <= MAX_VERSION_DIGITS).collect();
        if expected.eq(words) { numbers(&version.join(".")) } else { None }
    }
}

/// `5.0` and `5` are the same version.
fn numbers(version: &str) -> Option<Vec<u32>> {
    let mut numbers: Vec<u32> = version.split(['.', '-']).map(|part| part.parse().ok()).collect::<Option<_>>()?;
    while numbers.pop_if(|number| *number == 0).is_some() {}
    Some(numbers)
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.family, self.tier)?;
        if self.is_pro { write!(f, ":{PRO}") } else { Ok(()) }
    }
}
