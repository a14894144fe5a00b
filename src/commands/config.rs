//! `jar config`

use jar_events::settings::{Assignment, Key, Settings, Spec, Value};
use jar_runtime::platform::config::{self, ConfigError, Edit, Origin, Scope};

use crate::output::{BOLD, DIM, PLAIN};
use crate::{Context, Exit, Failure, Outcome};

const EXAMPLES: &str = "\
Changes go to your global file, or with --project to .jar/config.toml.

Examples:
  jar config                                         every setting, its value and where that came from
  jar config keys                                    what each setting means and allows
  jar config get pair.review_budget
  jar config set --project pair.review_budget 300
  jar config add tools.enabled read grep
  jar config reset pair.review_budget";

/// Show and change settings
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Use only the project's .jar/config.toml
    #[arg(long, global = true)]
    project: bool,
    /// Use only your own config.toml
    #[arg(long, global = true)]
    global: bool,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List the settings with their origins (the default)
    #[command(after_help = "Examples:\n  jar config list\n  jar config list --project --json")]
    List,
    /// Describe every setting
    #[command(after_help = "Examples:\n  jar config keys | grep pair")]
    Keys,
    /// Print a setting's value, or list a table
    #[command(after_help = "Examples:\n  jar config get pair.review_budget\n  jar config get roles")]
    Get { key: String },
    /// Change a setting; a list is written a,b,c
    #[command(
        after_help = "Examples:\n  jar config set roles.default claude/sonnet\n  jar config set --project pair.mode agent-driver"
    )]
    Set {
        key: String,
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Remove a setting or a table from the file, so that it is inherited again
    #[command(visible_alias = "unset")]
    #[command(after_help = "Examples:\n  jar config reset pair.review_budget\n  jar config reset --project --all")]
    Reset {
        #[arg(required_unless_present = "all")]
        key: Option<String>,
        /// Remove every setting from the file
        #[arg(long, conflicts_with = "key")]
        all: bool,
    },
    /// Add items to a list
    #[command(after_help = "Examples:\n  jar config add read_only.commands jq 'git blame'")]
    Add(Items),
    /// Remove items from a list
    #[command(after_help = "Examples:\n  jar config remove read_only.commands 'git show'")]
    Remove(Items),
    /// Print the path of the settings file
    #[command(after_help = "Examples:\n  jar config path\n  jar config path --project")]
    Path,
}

#[derive(Debug, clap::Args)]
struct Items {
    key: String,
    #[arg(required = true)]
    items: Vec<String>,
}

pub(super) fn run(context: &Context, args: Args) -> Outcome {
    let only = match (args.project, args.global) {
        (true, true) => {
            return Err(Failure::usage("--project and --global name different files").hint("give one of them"));
        }
        (true, false) => Some(Scope::Project),
        (false, global) => global.then_some(Scope::Global),
    };
    let scope = only.unwrap_or(Scope::Global);
    match args.action.unwrap_or(Action::List) {
        Action::List => list(context, &values(context, only)?, args.json),
        Action::Keys => keys(context, args.json),
        Action::Get { key } => get(context, &Key::parse(&key), only, args.json),
        Action::Set { key, value } => {
            change(context, scope, Edit::Set(Assignment::typed(&key, &value).map_err(ConfigError::from)?))
        }
        Action::Reset { key: Some(key), .. } => change(context, scope, Edit::Reset(Key::parse(&key))),
        Action::Reset { key: None, .. } => change(context, scope, Edit::ResetAll),
        Action::Add(items) => change(context, scope, items.into_edit(Edit::Add)?),
        Action::Remove(items) => change(context, scope, items.into_edit(Edit::Remove)?),
        Action::Path => {
            let path = scope.file(&context.home, context.project_root()).display().to_string();
            if args.json { context.output.json(&path) } else { context.output.line(path) }
        }
    }?;
    Ok(Exit::Done)
}

/// A value for a listing: on one line, with its credentials hidden.
pub(super) fn cell(setting: &Assignment) -> String {
    setting.shown().to_string().replace('\n', "\\n").replace('\t', "\\t")
}

impl Items {
    fn into_edit(self, edit: fn(Key, Vec<String>) -> Edit) -> Result<Edit, ConfigError> {
        let key = Key::parse(&self.key);
        let spec = Spec::of(&key)?;
        if !spec.kind.is_list() {
            return Err(ConfigError::NotList(key));
        }
        let lists = self.items.iter().map(|typed| spec.parse(&key, typed)).collect::<Result<Vec<_>, _>>()?;
        Ok(edit(key, lists.iter().flat_map(Value::items).cloned().collect()))
    }
}

/// The values in force, or those of one file.
fn values(context: &Context, only: Option<Scope>) -> Outcome<Vec<(Assignment, Origin)>> {
    if let Some(scope) = only {
        let in_file = scope.assignments(&context.home, context.project_root())?;
        return Ok(in_file.into_iter().map(|setting| (setting, Origin::File(scope))).collect());
    }
    let loaded = context.settings()?;
    let with_origin = |setting: Assignment| {
        let origin = loaded.origin(setting.key());
        (setting, origin)
    };
    Ok(loaded.settings.assignments().into_iter().map(with_origin).collect())
}

fn list(context: &Context, values: &[(Assignment, Origin)], json: bool) -> Outcome<()> {
    if json {
        let entry = |(setting, origin): &(Assignment, Origin)| {
            let (key, origin) = (setting.key().to_string(), origin.to_string());
            serde_json::json!({ "key": key, "value": setting.shown(), "origin": origin })
        };
        return context.output.json(&values.iter().map(entry).collect::<Vec<_>>());
    }
    let row = |(setting, origin): &(Assignment, Origin)| [setting.key().to_string(), cell(setting), origin.to_string()];
    context.output.table([BOLD, PLAIN, DIM], &values.iter().map(row).collect::<Vec<_>>())
}

fn keys(context: &Context, json: bool) -> Outcome<()> {
    let (output, defaults) = (context.output, Settings::default());
    if json {
        let entry = |spec: &Spec| {
            let (key, default, allowed) = (spec.pattern().to_string(), defaults.get(&spec.pattern()), &spec.kind);
            serde_json::json!({ "key": key, "default": default, "allowed": allowed.to_string(), "about": spec.doc })
        };
        return output.json(&Spec::all().iter().map(entry).collect::<Vec<_>>());
    }
    output.results(|out| {
        Spec::all().iter().try_for_each(|spec| {
            let default = defaults.get(&spec.pattern()).map(|value| format!("; default {value}")).unwrap_or_default();
            let key = output.stdout.paint(BOLD, &spec.pattern().to_string());
            let allowed = output.stdout.paint(DIM, &format!("({}{default})", spec.kind));
            writeln!(out, "{key} {allowed}\n    {}", spec.doc)
        })
    })
}

fn get(context: &Context, key: &Key, only: Option<Scope>, json: bool) -> Outcome<()> {
    let mut values = values(context, only)?;
    values.retain(|(setting, _)| setting.key().is_within(key));
    if Spec::within(key).next().is_some() {
        return list(context, &values, json);
    }
    Spec::of(key).map_err(ConfigError::from)?;
    let Some((setting, _)) = values.first() else {
        let place = only.map(|scope| format!(" in the {scope} file")).unwrap_or_default();
        let failure = Failure::failed(format!("`{key}` is not set{place}"));
        return Err(failure.hint(format!("set it with `jar config set {key} VALUE`")));
    };
    if json { context.output.json(setting.value()) } else { context.output.line(setting.value()) }
}

fn change(context: &Context, scope: Scope, edit: Edit) -> Outcome<()> {
    let output = context.output;
    let edited = config::edit(&context.home, context.project_root(), scope, &edit)?;
    if let Some((damage, backup)) = &edited.backup {
        output.warn(damage);
        output.warn(format!("started a new file; the old one is kept as {}", backup.display()));
    }
    let path = edited.path.display();
    output.note(match (&edited.written, &edit) {
        (Some(setting), _) => format!("{} = {} in {path}", setting.key(), cell(setting)),
        _ if !edited.changed => format!("nothing to reset in {path}"),
        (None, Edit::Reset(key)) => format!("reset {key} in {path}"),
        (None, _) => format!("reset every setting in {path}"),
    });
    if let Some(note) = edited.copy_note() {
        output.note(note);
    }
    let key = match &edit {
        Edit::Reset(key) => Some(key),
        _ => edited.written.as_ref().map(Assignment::key),
    };
    // The change is made, so a fault elsewhere in the settings is only worth a warning.
    match (context.settings(), key) {
        (Err(failure), _) => output.warn(failure.cause),
        (Ok(loaded), Some(key)) if scope == Scope::Global && loaded.origin(key) == Origin::File(Scope::Project) => {
            output.warn(format!("this project's own `{key}` still applies here; add --project to change that one"));
        }
        _ => {}
    }
    Ok(())
}
