//! Settings in plain words. One that is not listed here gets its words from its key.

use jar_events::settings::{Key, Spec};

/// What `Spec::pattern` has where the user chooses.
pub(super) const ANY_NAME: &str = "NAME";

/// In the panel's order, each with its tables. Any other table follows as a group of its own.
const GROUPS: &[(&str, &[&str])] = &[
    ("Interface", &["ui", "suggest", "status"]),
    ("Models", &["roles", "fallbacks", "models", "context"]),
    ("Permissions", &["permissions", "read_only"]),
    ("Tools", &["tools", "bash", "web"]),
    ("Pairing and goals", &["pair", "goal"]),
    ("Second opinions", &["consult"]),
    ("Workers", &["workers"]),
    ("Language servers", &["lsp"]),
    ("MCP servers", &["mcp"]),
    ("Git and snapshots", &["git", "snapshots"]),
    ("Providers and network", &["providers", "retry", "network", "setup", "login"]),
];

/// By pattern. That of an open table labels the row that adds to it.
const LABELS: &[(&str, &str)] = &[
    ("roles", "Add a role"),
    ("roles.NAME", "Role NAME"),
    ("fallbacks", "Add a role's fallbacks"),
    ("fallbacks.NAME", "Fallbacks of NAME"),
    ("models.cycle", "Roles that Ctrl+P goes through"),
    ("models.priority", "Preferred providers"),
    ("models.aside_ms", "Rest for a failing model (ms)"),
    ("models.locks", "Add a version lock"),
    ("models.locks.NAME", "Version lock of NAME"),
    ("models.overrides", "Add a replacement for a slot"),
    ("models.overrides.NAME", "Replacement for NAME"),
    ("models.facts", "Add a correction to a model's facts"),
    ("context.window_tokens", "Context window (tokens)"),
    ("retry.max_retries", "Retries"),
    ("retry.max_wait_ms", "Longest wait for a retry (ms)"),
    ("retry.patience_ms", "Wait out an overload (ms)"),
    ("pair.mode", "Who drives"),
    ("pair.plan_phase", "Agree on a plan first"),
    ("pair.exclusive", "Only jar's own tools"),
    ("pair.nudge", "Nudge me to explain"),
    ("pair.status_icon", "Symbol in the footer"),
    ("pair.poll_ms", "Check the files every (ms)"),
    ("pair.debounce_ms", "Quiet time before pricing (ms)"),
    ("pair.max_poll_failures", "Failed checks before giving up"),
    ("pair.review_budget", "Review budget (points)"),
    ("pair.soft_fraction", "Load is growing from (budgets)"),
    ("pair.block_multiple", "Load is full from (budgets)"),
    ("permissions.mode", "Permission mode"),
    ("permissions.writable", "Other writable directories"),
    ("goal.max_rounds", "Automatic rounds of a goal"),
    ("consult.gates", "Consult when stuck or publishing"),
    ("consult.confirm_publish", "Ask before publishing"),
    ("consult.turn_check", "Check for unfinished work"),
    ("consult.advisor", "Offer the advisor"),
    ("consult.infer_answers", "Infer answers while planning"),
    ("consult.model", "Reviewer's model"),
    ("consult.effort", "Reviewer's effort"),
    ("consult.preprompt", "Standing instructions"),
    ("consult.threshold", "Failures that count as stuck"),
    ("consult.cooldown_seconds", "Pause between consults (s)"),
    ("consult.timeout_seconds", "Time limit for advice (s)"),
    ("consult.max_per_prompt", "Most consults for a prompt"),
    ("consult.max_per_session", "Most consults in a session"),
    ("consult.context_turns", "Responses that the advisor sees"),
    ("consult.max_turn_chars", "Characters of each response"),
    ("consult.ignored_commands", "Programs that may fail freely"),
    ("consult.reviewers", "Add a reviewer"),
    ("workers.max", "Most workers at once"),
    ("workers.stall_seconds", "Report silence after (s)"),
    ("workers.start_seconds", "Time limit to start (s)"),
    ("workers.stale_seconds", "Resend a silent request after (s)"),
    ("workers.question_seconds", "Wait for an answer (s)"),
    ("workers.bash_seconds", "Time limit for a command (s)"),
    ("suggest.enabled", "Suggest the next prompt"),
    ("read_only.commands", "Commands that only read"),
    ("read_only.trusted_tools", "MCP tools that only read"),
    ("read_only.blocked_tools", "Tools closed while read-only"),
    ("tools.enabled", "Allowed tools"),
    ("ui.accent", "Accent colour"),
    ("ui.icons", "Symbols"),
    ("ui.motion", "Animation"),
    ("ui.rounded", "Rounded corners"),
    ("ui.notify", "Notifications"),
    ("ui.footer", "Footer fields"),
    ("setup.local_urls", "Local servers to look for"),
    ("login.chatgpt_url", "ChatGPT sign-in server"),
    ("bash.timeout_seconds", "Time limit for a command (s)"),
    ("lsp.enabled", "Use language servers"),
    ("lsp.diagnostics_after_edit", "Report problems after an edit"),
    ("lsp.servers", "Add a language server"),
    ("mcp.servers", "Add a server"),
    ("web.allow_private", "Private hosts that may be fetched"),
    ("web.searxng_url", "SearXNG address"),
    ("web.duckduckgo_url", "DuckDuckGo address"),
    ("status.command", "Status command"),
    ("status.interval_seconds", "Run the status command every (s)"),
    ("git.path", "Git program"),
    ("git.timeout_seconds", "Time limit for git (s)"),
    ("git.commit_timeout_seconds", "Time limit for a commit (s)"),
    ("network.connect_timeout_ms", "Time limit to connect (ms)"),
    ("network.idle_timeout_ms", "Longest silence in a response (ms)"),
    ("snapshots.max_file_bytes", "Largest file in a snapshot (bytes)"),
    ("snapshots.resident", "Keep a process for a recorded agent's hooks"),
    ("providers", "Add a provider"),
];

/// The words of a key that are not plain as they stand.
const WORDS: &[(&str, &str)] =
    &[("url", "address"), ("urls", "addresses"), ("env", "variable"), ("max", "most"), ("binary", "program")];
const UNITS: &[(&str, &str)] = &[("_ms", "ms"), ("_seconds", "s"), ("_bytes", "bytes"), ("_usd", "USD")];

/// Where a key's group comes in the panel, and its table in the group.
pub(super) fn place(key: &Key) -> (usize, usize) {
    let within = |tables: &[&str]| tables.iter().position(|listed| *listed == table(key));
    let listed = GROUPS.iter().enumerate().find_map(|(group, (_, tables))| Some((group, within(tables)?)));
    listed.unwrap_or((GROUPS.len(), 0))
}

pub(super) fn group(key: &Key) -> String {
    GROUPS.get(place(key).0).map_or_else(|| capitalised(&plain(table(key))), |(heading, _)| (*heading).into())
}

fn table(key: &Key) -> &str {
    key.segments().first().map_or("", String::as_str)
}

/// For a setting, or for adding to an open table. It is not yet clean.
pub(super) fn label(key: &Key) -> String {
    let (spec, segments) = (Spec::of(key).ok(), key.segments());
    let pattern = spec.or_else(|| Spec::within(key).next()).map_or_else(|| key.clone(), Spec::pattern);
    let pattern = &pattern.segments()[..segments.len()];
    let last_name = pattern.iter().rposition(|segment| segment == ANY_NAME).map_or("", |at| &segments[at]);
    if let Some((_, label)) = LABELS.iter().find(|(listed, _)| *listed == pattern.join(".")) {
        return label.replace(ANY_NAME, last_name);
    }
    // The heading names the table, and an entry's own name tells more than that of the table that holds it.
    let first_name = pattern.iter().position(|segment| segment == ANY_NAME).filter(|at| at + 1 < pattern.len());
    let start = first_name.unwrap_or(usize::from(pattern.len() > 1));
    let word = |(own, given): (&String, &String)| if own == ANY_NAME { given.clone() } else { plain(given) };
    let words = pattern.iter().zip(segments).skip(start).map(word).collect::<Vec<_>>().join(": ");
    match (spec.is_none() && Spec::within(key).next().is_some(), first_name) {
        (true, _) => format!("Add to {words}"),
        (false, Some(_)) => words,
        (false, None) => capitalised(&words),
    }
}

/// `idle_timeout_ms` is `idle timeout (ms)`.
fn plain(segment: &str) -> String {
    let with_unit = UNITS.iter().find_map(|(suffix, unit)| Some((segment.strip_suffix(suffix)?, format!(" ({unit})"))));
    let (name, unit) = with_unit.unwrap_or((segment, String::new()));
    let word = |word| WORDS.iter().find(|(short, _)| *short == word).map_or(word, |(_, plain)| *plain);
    name.split('_').map(word).collect::<Vec<_>>().join(" ") + &unit
}

fn capitalised(words: &str) -> String {
    let mut characters = words.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_setting_has_plain_words_and_every_label_its_setting() {
        for key in Spec::all().iter().map(Spec::pattern) {
            assert!(!label(&key).contains(['_', '.']), "{key}: {}", label(&key));
        }
        for key in LABELS.iter().map(|(listed, _)| Key::parse(listed)) {
            assert!(Spec::of(&key).is_ok() || Spec::within(&key).next().is_some(), "{key}");
        }
    }

    #[test]
    fn a_key_that_is_not_listed_gives_its_own_words() {
        let later = Key::parse("cold_storage.idle_timeout_ms");
        assert_eq!((group(&later).as_str(), label(&later).as_str()), ("Cold storage", "Idle timeout (ms)"));
        assert_eq!(label(&Key::parse("providers.my_own.key_env")), "my_own: key variable");
        assert_eq!(label(&Key::parse("providers.own.headers")), "Add to own: headers");
    }
}
