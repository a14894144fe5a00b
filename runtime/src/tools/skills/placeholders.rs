//! A template's placeholders, as each maker has them. What is filled in is never read again.

use std::sync::LazyLock;

use regex::{Captures, Regex};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Claude,
    Codex,
    /// Also jar's own.
    Pi,
    Verbatim,
}

static CLAUDE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(\\)?\$(?:ARGUMENTS\[([0-9]+)\]|([0-9]+)(?-u:\b)|\{(CLAUDE_[A-Z_]+)\}|([A-Za-z_][A-Za-z0-9_]*))")
});
static CODEX: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$(\$|[1-9]|[A-Z][A-Z0-9_]*)"));
static PI: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\$\{([0-9]+|ARGUMENTS|@):-([^}]*)\}|\$\{@:([0-9]+)(?::([0-9]+))?\}|\$(ARGUMENTS|@|[0-9]+)")
});

pub(super) fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

pub struct Values<'a> {
    syntax: Syntax,
    typed: &'a str,
    words: Vec<String>,
    /// What the front matter calls the words, in their order.
    names: &'a [String],
    variables: &'a [(&'a str, &'a str)],
    /// The number by which a template of Claude Code's means the first word.
    first: usize,
}

impl<'a> Values<'a> {
    pub fn new(
        syntax: Syntax,
        body: &str,
        typed: &'a str,
        names: &'a [String],
        variables: &'a [(&'a str, &'a str)],
    ) -> Self {
        let words = words(typed, syntax == Syntax::Codex);
        // Claude Code once counted from 1. Counted from 0, such a template would skip the first word and lack the last.
        let has = |number: usize| body.contains(&format!("${number}"));
        let is_from_one = !has(0) && !body.contains("$ARGUMENTS[") && has(1) && has(words.len());
        Self { syntax, typed, words, names, variables, first: usize::from(is_from_one) }
    }

    /// `accept` sees each value that came from the user, and may refuse it.
    pub fn fill(&self, text: &str, accept: fn(&str) -> Result<(), String>) -> Result<String, String> {
        let placeholder: &Regex = match self.syntax {
            Syntax::Claude => &CLAUDE,
            Syntax::Codex => &CODEX,
            Syntax::Pi => &PI,
            Syntax::Verbatim => return Ok(text.into()),
        };
        let (mut filled, mut end) = (String::new(), 0);
        for found in placeholder.captures_iter(text) {
            let whole = found.get(0).expect("a match has a whole");
            let value = match self.syntax {
                Syntax::Claude => self.of_claude(&found),
                Syntax::Codex => Some(self.of_codex(&found[1])?),
                _ => Some(self.of_pi(&found)),
            };
            filled += &text[end..whole.start()];
            match value {
                Some(_) if whole.as_str().starts_with('\\') => filled += &whole.as_str()[1..],
                Some(value) => {
                    accept(&value)?;
                    filled += &value;
                }
                None => filled += whole.as_str(),
            }
            end = whole.end();
            if filled.len() > jar_reducers::limits::MAX_PROMPT_BYTES {
                return Err("with these arguments it is longer than a prompt may be".into());
            }
        }
        Ok(filled + &text[end..])
    }

    /// `None` leaves it as it is written.
    fn of_claude(&self, found: &Captures) -> Option<String> {
        if let Some(number) = found.get(2).or(found.get(3)) {
            let index = number.as_str().parse::<usize>().ok()?.checked_sub(self.first)?;
            let is_escaped = found.get(1).is_some();
            return if is_escaped { Some(String::new()) } else { self.words.get(index).cloned() };
        }
        if let Some(variable) = found.get(4) {
            return Some(self.variables.iter().find(|(name, _)| *name == variable.as_str())?.1.into());
        }
        match &found[5] {
            "ARGUMENTS" => Some(self.typed.into()),
            name => Some(self.word(self.names.iter().position(|known| known == name)? + 1)),
        }
    }

    fn of_codex(&self, name: &str) -> Result<String, String> {
        match (name, name.parse()) {
            ("$", _) => Ok("$".into()),
            ("ARGUMENTS", _) => Ok(self.words.join(" ")),
            (_, Ok(number)) => Ok(self.word(number)),
            (_, Err(_)) => {
                let given = self.words.iter().find_map(|word| word.strip_prefix(name)?.strip_prefix('='));
                given.map(Into::into).ok_or_else(|| format!("it needs {name}=VALUE"))
            }
        }
    }

    fn of_pi(&self, found: &Captures) -> String {
        let number = |group| found.get(group).map(|digits| digits.as_str().parse().unwrap_or(usize::MAX));
        if let Some(start) = number(3) {
            let words = self.words.iter().skip(start.saturating_sub(1)).take(number(4).unwrap_or(usize::MAX));
            return words.cloned().collect::<Vec<_>>().join(" ");
        }
        let value = match found.get(1).or(found.get(5)).map_or("", |name| name.as_str()) {
            "@" | "ARGUMENTS" => self.words.join(" "),
            digits => self.word(digits.parse().unwrap_or(0)),
        };
        match found.get(2) {
            Some(default) if value.is_empty() => default.as_str().into(),
            _ => value,
        }
    }

    /// Counted from 1.
    fn word(&self, number: usize) -> String {
        number.checked_sub(1).and_then(|index| self.words.get(index)).cloned().unwrap_or_default()
    }
}

/// A quote opens only where a word or a pair's value begins, and only if it closes: `doesn't` is one plain word.
fn words(typed: &str, has_pairs: bool) -> Vec<String> {
    let (mut words, mut rest) = (Vec::new(), typed.trim_start());
    while !rest.is_empty() {
        let end_of_word = |text: &str| text.find(char::is_whitespace).unwrap_or(text.len());
        let equals = if has_pairs { rest[..end_of_word(rest)].find('=') } else { None };
        let (key, value) = rest.split_at(equals.map_or(0, |at| at + 1));
        let (inside, after) = quoted(value).unwrap_or((String::new(), value));
        let (tail, after) = after.split_at(end_of_word(after));
        words.push(format!("{key}{inside}{tail}"));
        rest = after.trim_start();
    }
    words
}

/// What is inside the quotes that `text` begins with, and what follows them.
fn quoted(text: &str) -> Option<(String, &str)> {
    let quote = text.chars().next().filter(|first| matches!(first, '"' | '\''))?;
    let rest = &text[1..];
    let (end, _) = rest.match_indices(quote).find(|(at, _)| !rest[..*at].ends_with('\\'))?;
    Some((rest[..end].replace(&format!("\\{quote}"), &text[..1]), &rest[end + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_maker_has_its_own_placeholders() {
        let names = ["file".to_owned()];
        for (syntax, body, typed, filled) in [
            (Syntax::Claude, "$0|$ARGUMENTS[1]|$2|$ARGUMENTS", "'a b' $0", "a b|$0|$2|'a b' $0"),
            (Syntax::Claude, "$1 then $2", "a b", "a then b"),
            (Syntax::Claude, r"$file $HOME \$0", "a", "a $HOME $0"),
            (Syntax::Codex, "$FILE costs $$5", "FILE=\"a b\"", "a b costs $5"),
            (Syntax::Pi, "$1|${3:-c}|${@:2}|${@:1:1}|$@|$9", "doesn't \"b\"", "doesn't|c|b|doesn't|doesn't b|"),
        ] {
            assert_eq!(Values::new(syntax, body, typed, &names, &[]).fill(body, |_| Ok(())).unwrap(), filled);
        }
    }
}
