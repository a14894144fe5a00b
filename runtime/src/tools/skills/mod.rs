//! Skills, commands and worker presets: Markdown with front matter, which one search finds.

pub(crate) mod front_matter;
pub mod placeholders;
pub(crate) mod presets;
pub(crate) mod search;
pub(crate) mod templates;

use std::path::{Path, PathBuf};

use front_matter::Document;
use jar_describe::inventory::Kind;
use jar_events::skills::Source;
use jar_events::tools::Status;
use jar_reducers::plain::one_line;
use search::{File, Maker, Named, Notes, Search, checked_name};
use templates::Template;

use crate::tools::Outcome;

const BUNDLED: [&str; 8] = [
    include_str!("bundled/feature-work.md"),
    include_str!("bundled/bugs.md"),
    include_str!("bundled/investigation.md"),
    include_str!("bundled/git.md"),
    include_str!("bundled/operations.md"),
    include_str!("bundled/review.md"),
    include_str!("bundled/pairing.md"),
    include_str!("bundled/writing-skills.md"),
];
const DESCRIPTION_COLUMNS: usize = 300;

/// A skill, or a command that the model may use as one.
pub(crate) struct Found {
    pub name: String,
    pub description: String,
    pub source: Source,
    pub suits_workers: bool,
    /// The model may load it.
    is_for_model: bool,
    /// The user may call it as `/name`.
    is_for_user: bool,
    template: Template,
    /// `None` for a bundled one.
    pub path: Option<PathBuf>,
}

#[derive(Default)]
pub(crate) struct Skills {
    /// Those that the model may load, by precedence, with one of each name.
    pub skills: Vec<Found>,
    /// A line for each file that is left out.
    pub problems: Vec<String>,
}

struct Skill(Found);

impl Named for Skill {
    fn read(file: &File) -> Result<Self, String> {
        Document::optional(&file.text)?;
        let document =
            Document::parse(&file.text).ok_or("it does not begin with front matter between two `---` lines")?;
        let name = checked_name(document.field("name").unwrap_or_else(|| file.name.clone()))?;
        let description = document.field("description").ok_or("its front matter has no `description`")?;
        Ok(Self(Found::new(file, &document, name, &description, Kind::Skill)))
    }

    fn name(&self) -> &str {
        &self.0.name
    }
}

struct Command(Found);

impl Named for Command {
    fn read(file: &File) -> Result<Self, String> {
        let document = Document::optional(&file.text)?;
        let first_line = document.body.lines().next().ok_or("it holds no prompt")?.trim_start_matches(['#', ' ']);
        let (name, description) = (checked_name(file.name.clone())?, document.field("description"));
        let mut found = Found::new(file, &document, name, description.as_deref().unwrap_or(first_line), Kind::Command);
        // Claude Code alone shows its commands to the model.
        found.is_for_model &= file.maker == Maker::Claude && description.is_some();
        Ok(Self(found))
    }

    fn name(&self) -> &str {
        &self.0.name
    }
}

impl Found {
    fn new(file: &File, document: &Document, name: String, description: &str, kind: Kind) -> Self {
        Self {
            name,
            description: one_line(description, DESCRIPTION_COLUMNS),
            source: file.source,
            suits_workers: document.is("audience", "any"),
            is_for_model: !document.is("disable-model-invocation", "true"),
            is_for_user: !document.is("user-invocable", "false"),
            template: Template::read(document, file.maker, kind),
            path: if file.source == Source::Bundled { None } else { Some(file.path.clone()) },
        }
    }

    /// With where its other files are.
    pub(crate) fn guidance(&self) -> String {
        let body = &self.template.body;
        let Some(directory) = self.path.as_deref().and_then(Path::parent) else { return body.clone() };
        let body = body.replace("${CLAUDE_SKILL_DIR}", &directory.to_string_lossy());
        format!("{body}\n\nIts relative paths start at {}.", directory.display())
    }
}

impl Search<'_> {
    pub(crate) fn skills(self) -> Skills {
        let mut notes = Notes::default();
        let mut skills = self.skills_and_commands(&mut notes);
        skills.retain(|skill| skill.is_for_model);
        Skills { skills, problems: notes.problems }
    }

    /// By precedence: the project's, the user's, and jar's own. Within each, a skill comes before a command.
    pub(crate) fn skills_and_commands(self, notes: &mut Notes) -> Vec<Found> {
        let mut all: Vec<_> = self.find::<Skill>(Kind::Skill, notes).into_iter().map(|skill| skill.0).collect();
        all.extend(self.find::<Command>(Kind::Command, notes).into_iter().map(|command| command.0));
        all.sort_by_key(|found| found.source != Source::Project);
        all.extend(BUNDLED.iter().filter_map(|text| Some(Skill::read(&bundled("", text)).ok()?.0)));
        all.extend(Command::read(&bundled("init", include_str!("bundled/init.md"))).map(|command| command.0));
        let mut kept = Vec::<Found>::new();
        for found in all {
            if kept.iter().all(|known| known.name != found.name) {
                kept.push(found);
            } else if let Some(entry) = notes.entries.iter_mut().find(|entry| entry.from == found.origin()) {
                entry.left_out = Some("an earlier skill or command has that name".into());
            }
        }
        kept
    }
}

fn bundled(name: &str, text: &str) -> File {
    File { path: PathBuf::new(), name: name.into(), source: Source::Bundled, maker: Maker::Jar, text: text.into() }
}

impl Skills {
    pub(crate) fn load(&self, name: &str) -> Outcome {
        match self.skills.iter().find(|skill| skill.name.eq_ignore_ascii_case(name.trim())) {
            Some(skill) => {
                let (name, guidance) = (&skill.name, skill.guidance());
                Outcome::ok(format!("<instructions from=\"skill {name}\">\n{guidance}\n</instructions>"))
            }
            None => {
                let names: Vec<_> = self.skills.iter().map(|skill| &*skill.name).collect();
                let why = format!("There is no skill named `{name}`. The skills: {}.", names.join(", "));
                Outcome::new(Status::Error, why)
            }
        }
    }
}
