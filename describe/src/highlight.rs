//! Code as runs of a few classes, to which the terminal and the page each give their own colours.

use std::sync::LazyLock;

use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxReference, SyntaxSet};

/// Longer lines stay plain: a grammar can take quadratic time in the length of one.
const MAX_LINE_BYTES: usize = 1000;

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
pub enum Class {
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
    fn of(stack: &ScopeStack) -> Self {
        let class = |scope: &Scope| CLASSES.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope));
        stack.as_slice().iter().rev().find_map(class).map_or(Self::Plain, |(_, class)| *class)
    }
}

/// A run of a line, up to the byte `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token {
    pub end: usize,
    pub class: Class,
}

/// Reads consecutive lines of one text.
#[derive(Clone)]
pub struct Highlighter(Option<(ParseState, ScopeStack)>);

impl Highlighter {
    pub fn new(language_or_path: &str) -> Self {
        Self(syntax(language_or_path).map(|syntax| (ParseState::new(syntax), ScopeStack::new())))
    }

    /// Tokens that cover all of `line`, which has no line break.
    pub fn tokens(&mut self, line: &str) -> Vec<Token> {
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
