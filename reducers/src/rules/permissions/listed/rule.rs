//! One rule in Claude Code's syntax: `Tool` or `Tool(specifier)`.

use super::glob::{PathGlob, text_matches};
use super::parameter::Parameter;
use crate::tools::read_only::ToolVerdict;
use crate::tools::{TOOLS, catalog};

const MCP: &str = "mcp__";
/// How much of a long name is left before the hash that ends it.
const KEPT_NAME_BYTES: usize = 56;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum List {
    Allow,
    Ask,
    Deny,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Read,
    Edit,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unusable {
    #[error("it is not of the form Tool or Tool(specifier)")]
    Malformed,
    #[error("jar has no such tool")]
    UnknownTool,
    #[error("jar knows no such specifier for this tool")]
    Specifier,
    #[error("jar makes no exceptions with `!`; narrow the other rule")]
    Negated,
    #[error("only the tools of one MCP server can be allowed by a wildcard")]
    TooWide,
    #[error("only deny and ask rules can name a parameter")]
    AllowsByParameter,
    #[error("jar's tool has no such parameter, so no call matches")]
    UnknownParameter,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Target {
    /// Every call of the tools whose names match.
    Tools(String),
    Command(String),
    /// A command, also when it asks to leave the sandbox.
    Unsandboxed(String),
    Path(Use, String),
    Host(String),
    Agent(String),
    Skill(String),
    /// Of the tools whose names match.
    Parameter(String, Parameter),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub text: String,
    pub(super) list: List,
    pub(super) target: Target,
}

/// What the paths of rules start from. All are absolute.
#[derive(Clone, Debug, Default)]
pub struct Anchors {
    pub root: String,
    pub cwd: String,
    pub home: Option<String>,
}

impl Rule {
    pub fn parse(text: &str, list: List) -> Result<Self, Unusable> {
        let text = text.trim();
        let (tool, specifier) = match text.split_once('(') {
            Some((tool, rest)) => (tool.trim_end(), rest.strip_suffix(')').ok_or(Unusable::Malformed)?.trim()),
            None => (text, ""),
        };
        if tool.is_empty() || tool.contains([' ', ')', ',']) {
            return Err(Unusable::Malformed);
        }
        let specifier = specifier.replace("\\(", "(").replace("\\)", ")");
        let specifier = if specifier.is_empty() { "*" } else { &specifier };
        let kind = tool.to_ascii_lowercase().replace('_', "");
        if let Some(parameter) = Parameter::parse(&kind, specifier) {
            let target = match list {
                List::Allow => return Err(Unusable::AllowsByParameter),
                _ if parameter.is_absent_from(&kind) => return Err(Unusable::UnknownParameter),
                _ => Target::Parameter(tool_pattern(tool, list)?, parameter),
            };
            return Ok(Self { text: text.to_owned(), list, target });
        }
        let specifier = if list == List::Allow { specifier } else { without_main_field(&kind, specifier) };
        let declared = TOOLS.iter().find(|tool| tool.names().any(|name| name.eq_ignore_ascii_case(&kind)));
        // A path says all about a call whose outcome depends on the files alone.
        let on_files = declared.and_then(|tool| if tool.is_repeatable { Some(tool.class) } else { None });
        let target = match kind.as_str() {
            "unsandboxed" => Target::Unsandboxed(with_arguments(specifier)),
            "notebookedit" if specifier == "*" => Target::Path(Use::Edit, "*.ipynb".into()),
            _ if specifier == "*" => Target::Tools(tool_pattern(tool, list)?),
            "bash" | "shell" => Target::Command(with_arguments(specifier)),
            _ if on_files == Some(ToolVerdict::Reads) => path(Use::Read, specifier)?,
            _ if on_files == Some(ToolVerdict::Changes) || kind == "notebookedit" => path(Use::Edit, specifier)?,
            "webfetch" => {
                let host = specifier.strip_prefix("domain:").ok_or(Unusable::Specifier)?;
                Target::Host(host.trim().trim_end_matches('.').to_lowercase())
            }
            "agent" | "task" | "delegate" => Target::Agent(specifier.to_lowercase()),
            "skill" | "loadskill" => Target::Skill(with_arguments(specifier.trim_start_matches('/'))),
            _ => return Err(tool_pattern(tool, list).err().unwrap_or(Unusable::Specifier)),
        };
        Ok(Self { text: text.to_owned(), list, target })
    }

    /// Whether it holds for every call of this tool of jar's.
    pub fn covers_tool(&self, name: &str) -> bool {
        matches!(&self.target, Target::Tools(pattern) if names_tool(pattern, name))
    }

    /// The paths for which it holds. What may not be read may not be edited, since an edit shows what is there.
    pub fn globs(&self, wanted: Use, anchors: &Anchors) -> Vec<PathGlob> {
        let Target::Path(own, pattern) = &self.target else { return Vec::new() };
        let restricts = self.list != List::Allow;
        if *own != wanted && !(*own == Use::Read && restricts) {
            return Vec::new();
        }
        let below = |anchor: &str, pattern: &str| PathGlob::new(anchor, pattern, restricts);
        if let Some(rest) = pattern.strip_prefix("//") {
            return vec![below("/", rest)];
        }
        if let Some(rest) = pattern.strip_prefix("~/") {
            return anchors.home.iter().map(|home| below(home, rest)).collect();
        }
        if let Some(rest) = pattern.strip_prefix('/') {
            return vec![below(&anchors.root, rest)];
        }
        let bare = pattern.trim_start_matches("./");
        let name = if restricts { bare.trim_end_matches("/**") } else { pattern.as_str() };
        let is_at_any_depth = !name.trim_end_matches('/').contains('/') && !matches!(name, "." | "..");
        let pattern = if is_at_any_depth { format!("**/{bare}") } else { bare.to_owned() };
        // A project's rule means the same in a session that starts further down.
        let mut globs = vec![below(&anchors.root, &pattern), below(&anchors.cwd, &pattern)];
        globs.dedup();
        globs
    }

    pub fn covers_host(&self, host: &str) -> bool {
        let host = host.trim_end_matches('.').to_lowercase();
        matches!(&self.target, Target::Host(pattern) if text_matches(pattern, &host))
    }

    /// Whether a skill may be meant by it.
    pub fn covers_skill(&self, name: &str) -> bool {
        matches!(&self.target, Target::Skill(pattern) if words_match(pattern, name.trim().trim_start_matches('/')))
    }
}

pub(super) fn names_tool(pattern: &str, name: &str) -> bool {
    let does_the_same = catalog::named(name).is_some_and(|tool| tool.names().any(|it| text_matches(pattern, it)));
    text_matches(pattern, name) || does_the_same || is_hashed_form(name, pattern)
}

/// `Bash(command:rm *)` can only mean `Bash(rm *)`.
fn without_main_field<'a>(kind: &str, specifier: &'a str) -> &'a str {
    let Some((field, value)) = specifier.split_once(':') else { return specifier };
    match (kind, field.trim(), value.trim()) {
        // The older spelling of `command *`.
        ("bash" | "shell", "command", "*") => specifier,
        ("bash" | "shell", "command", value) | ("skill" | "loadskill", "skill", value) => value,
        ("bash" | "shell" | "unsandboxed", ..) => specifier,
        (_, "file_path" | "path" | "notebook_path", value) => value,
        _ => specifier,
    }
}

fn tool_pattern(name: &str, list: List) -> Result<String, Unusable> {
    let server = name.strip_prefix(MCP).map(|rest| rest.split_once("__").map_or(rest, |(server, _)| server));
    if list == List::Allow && server.unwrap_or(name).contains('*') {
        return Err(Unusable::TooWide);
    }
    let is_known = name.contains('*') || TOOLS.iter().any(|tool| tool.names().any(|known| known == name));
    let Some(server) = server else {
        return if is_known { Ok(name.to_owned()) } else { Err(Unusable::UnknownTool) };
    };
    let plain = name.replace(|next: char| !next.is_ascii_alphanumeric() && !"-*".contains(next), "_");
    Ok(if name.len() == MCP.len() + server.len() { plain + "__*" } else { plain })
}

/// The name of an MCP server's tool ends in a hash if it had to be changed or cut.
fn is_hashed_form(name: &str, full: &str) -> bool {
    let Some((start, hash)) = name.rsplit_once('_') else { return false };
    let is_hash = hash.len() == 7 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_hash && name.starts_with(MCP) && start == full.get(..KEPT_NAME_BYTES).unwrap_or(full)
}

fn path(wanted: Use, pattern: &str) -> Result<Target, Unusable> {
    if pattern.starts_with('!') { Err(Unusable::Negated) } else { Ok(Target::Path(wanted, pattern.to_owned())) }
}

/// A last `:*` is the older spelling of ` *`.
fn with_arguments(pattern: &str) -> String {
    let pattern = pattern.strip_suffix(":*").map_or(pattern.to_owned(), |start| format!("{start} *"));
    pattern.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A last ` *` also stands for no arguments at all.
pub(super) fn words_match(pattern: &str, text: &str) -> bool {
    text_matches(pattern, text) || pattern.strip_suffix(" *").is_some_and(|start| text_matches(start, text))
}
