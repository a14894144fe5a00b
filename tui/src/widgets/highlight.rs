//! Syntax colours. Scopes map onto the theme's own few styles, so code suits every palette and colour depth.

use std::sync::LazyLock;

use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxReference, SyntaxSet};

use super::text::clean;
use crate::{Colors, Theme};

/// Longer lines stay plain: a grammar can take quadratic time in the length of one.
const MAX_LINE_BYTES: usize = 1000;
/// What follows this much of one text stays plain.
const MAX_TEXT_BYTES: usize = 32 * 1024;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);

/// The first prefix that fits a scope decides.
static CLASSES: LazyLock<Vec<(Scope, Class)>> = LazyLock::new(|| {
    let prefixes = [
        ("comment", Class::Comment),
        ("meta.mapping.key", Class::Type),
        ("string", Class::String),
        ("markup.inserted", Class::String),
        ("markup.raw", Class::String),
        ("markup.deleted", Class::Removed),
        ("constant", Class::Constant),
        ("keyword.operator.word", Class::Keyword),
        ("keyword.operator", Class::Plain),
        ("keyword", Class::Keyword),
        ("storage", Class::Keyword),
        ("markup.heading", Class::Keyword),
        ("entity.name.function", Class::Function),
        ("support.function", Class::Function),
        ("support.macro", Class::Function),
        ("variable.function", Class::Function),
        ("entity", Class::Type),
        ("support", Class::Type),
        ("meta.diff", Class::Type),
    ];
    prefixes.into_iter().filter_map(|(prefix, class)| Some((Scope::new(prefix).ok()?, class))).collect()
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Plain,
    Comment,
    String,
    Constant,
    Keyword,
    Function,
    Type,
    Removed,
}

impl Class {
    pub(crate) fn style(self, theme: &Theme) -> Style {
        let ink = |dark, light, basic| Style::new().fg(theme.color(if theme.is_dark { dark } else { light }, basic));
        match self {
            Self::Plain => Style::new(),
            Self::Comment => theme.dim,
            Self::String => theme.good,
            Self::Constant => theme.warning,
            Self::Keyword if theme.colors == Colors::None => Style::new().bold(),
            Self::Keyword => ink(0xd49bf0, 0x8a35b8, Color::Magenta),
            Self::Function => ink(0x82b8ff, 0x1f55c0, if theme.is_dark { Color::LightBlue } else { Color::Blue }),
            Self::Type => theme.code,
            Self::Removed => theme.bad,
        }
    }

    fn of(stack: &ScopeStack) -> Self {
        let class = |scope: &Scope| CLASSES.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope));
        stack.as_slice().iter().rev().find_map(class).map_or(Self::Plain, |(_, class)| *class)
    }
}

/// A run of a line, up to the byte `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Token {
    pub end: usize,
    pub class: Class,
}

/// Reads consecutive lines of one text.
pub(crate) struct Highlighter(Option<(ParseState, ScopeStack)>);

impl Highlighter {
    pub(crate) fn new(language_or_path: &str) -> Self {
        Self(syntax(language_or_path).map(|syntax| (ParseState::new(syntax), ScopeStack::new())))
    }

    /// Tokens that cover all of `line`, which has no line break.
    pub(crate) fn tokens(&mut self, line: &str) -> Vec<Token> {
        self.parse(line).unwrap_or_else(|| vec![Token { end: line.len(), class: Class::Plain }])
    }

    fn parse(&mut self, line: &str) -> Option<Vec<Token>> {
        let (parser, stack) = self.0.as_mut().filter(|_| line.len() <= MAX_LINE_BYTES)?;
        let mut tokens = Vec::<Token>::new();
        let mut close = |end: usize, stack: &ScopeStack| {
            let (end, class) = (end.min(line.len()), Class::of(stack));
            match tokens.last_mut() {
                Some(last) if last.class == class || last.end == end => last.end = end,
                None if end == 0 => {}
                _ => tokens.push(Token { end, class }),
            }
        };
        for (at, operation) in parser.parse_line(&format!("{line}\n"), &SYNTAXES).ok()? {
            close(at, stack);
            stack.apply(&operation).ok()?;
        }
        close(line.len(), stack);
        Some(tokens)
    }
}

/// By a file's name or extension, or by the first word of a code fence.
fn syntax(language_or_path: &str) -> Option<&'static SyntaxReference> {
    let name = language_or_path.rsplit('/').next()?;
    let language = match name.split([' ', ',', '{']).next()? {
        "" | "text" | "txt" => return None,
        "shell" | "console" => "bash",
        "jsonl" | "jsonc" => "json",
        "golang" => "go",
        "csharp" => "cs",
        language => language,
    };
    SYNTAXES.find_syntax_by_token(language).or_else(|| SYNTAXES.find_syntax_by_extension(name.rsplit('.').next()?))
}

/// Outside text as cleaned, unwrapped lines. An unknown language gives plain ones.
pub(crate) fn lines(code: &str, language_or_path: &str, theme: &Theme) -> Vec<Line<'static>> {
    let (mut highlighter, mut read_bytes) = (Highlighter::new(language_or_path), 0);
    let styled = |line: &str| {
        read_bytes += line.len() + 1;
        if read_bytes > MAX_TEXT_BYTES {
            return Line::raw(line.to_owned());
        }
        let mut start = 0;
        let span = |Token { end, class }| {
            Span::styled(line[std::mem::replace(&mut start, end)..end].to_owned(), class.style(theme))
        };
        highlighter.tokens(line).into_iter().map(span).collect()
    };
    clean(code.trim_start_matches('\u{feff}')).lines().map(styled).collect()
}
