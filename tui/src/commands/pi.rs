//! What jar calls the commands of Pi's extensions, for those who type them out of habit.

use super::ALL;

/// The line to type in place of `/name arguments`.
pub(super) fn counterpart(name: &str, arguments: &str) -> Option<String> {
    let is_ours = |words: &str| ALL.iter().any(|command| words.split(' ').next() == Some(command.name));
    let line = match (name, name.strip_prefix("pear-")) {
        ("jar", _) if is_ours(arguments) => format!("/{arguments}"),
        ("pp", _) => "/status, /settings, /activity or /doctor".into(),
        ("pear", _) => "/pair restart".into(),
        (_, Some("plan")) => "/plan show".into(),
        (_, Some("config")) if arguments.parse::<u64>().is_ok() => format!("/pair budget {arguments}"),
        (_, Some("config")) => "/settings pair".into(),
        (_, Some(verb @ ("status" | "checkpoint" | "swap" | "explain" | "mode" | "exclusive"))) => {
            format!("/pair {verb} {arguments}")
        }
        _ => return None,
    };
    Some(line.trim_end().into())
}
