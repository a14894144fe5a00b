//! `jar demo`: jar as the agent, as the recorder of another, and between two people. Only the agents are scripts.

mod script;
mod stage;

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::{env, fs};

use jar_events::conversation::Timing;
use jar_journal::SessionId;
use jar_runtime::Host;
use jar_runtime::live::{Choices, Inputs, Live, Start};
use jar_runtime::platform::config::{self, Home};
use jar_runtime::platform::sandbox;
use jar_workspace::Project;
use script::ScriptedModel;
use stage::{Desk, Stage, cannot_set_up};

use crate::headless::Headless;
use crate::interactive::{self, Opening};
use crate::output::{BOLD, Output, shell_word};
use crate::{Context, Exit, Failure, Outcome};

const EXAMPLES: &str = "\
jar's agent fixes a bug and adds another, a recorded agent mends that, and a teammate pulls both sessions. The model and
the other agent are scripts. Your own files, settings and sessions are not touched.

Examples:
  jar demo          in the terminal interface
  jar demo | less   as plain text
  jar demo ../try   in a directory of your choice";

/// Those that say where programs are, and how to draw.
const KEPT_VARIABLES: [&str; 10] =
    ["PATH", "TMPDIR", "TERM", "COLORTERM", "NO_COLOR", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "JAR_SANDBOX"];

/// See jar work on a scratch project, with no key and no network
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A new or empty directory for the project and its store [default: a temporary one]
    #[arg(value_name = "DIR")]
    place: Option<PathBuf>,
    /// DIR is set up, and this process has its home
    #[arg(long, hide = true, requires = "place")]
    staged: bool,
}

struct Demo {
    output: Output,
    stage: Stage,
    host: Host,
}

pub(crate) fn run(context: &Context, Args { place, staged }: Args) -> Outcome {
    match place {
        Some(top) if staged => Demo::on(Stage { top }, context)?.play(context),
        _ => Err(start_anew(context, &Stage::create(place)?)),
    }
}

/// A session runs the hooks and servers that it finds in the home directory, so the demo gets a home of its own.
/// This returns only if it fails.
fn start_anew(context: &Context, stage: &Stage) -> Failure {
    let mut command = match env::current_exe() {
        Ok(program) => Command::new(program),
        Err(error) => return cannot_set_up(error),
    };
    let kept = KEPT_VARIABLES.iter().filter_map(|name| Some((name, env::var_os(name)?)));
    command.env_clear().envs(kept).env("HOME", stage.home()).current_dir(stage.own().project);
    command.arg0(typed_name()).args(["demo", "--staged"]).arg(&stage.top);
    command.args(["--color", color(context.output)]);
    if !sandbox::is_available() {
        // Otherwise each of the script's commands would wait at a card.
        command.args(["--set", "permissions.mode=full"]);
    }
    command.args(context.overrides.iter().flat_map(|assignment| ["--set", assignment.as_str()]));
    cannot_set_up(command.exec())
}

/// As it was typed, since a bare `jar` may be the JDK's.
fn typed_name() -> PathBuf {
    env::args_os().next().map_or_else(|| "jar".into(), PathBuf::from)
}

fn color(output: Output) -> &'static str {
    if output.stdout.has_color { "always" } else { "never" }
}

fn choices() -> Choices {
    Choices { model: Some(script::MODEL.into()), ..Choices::default() }
}

impl Demo {
    fn on(stage: Stage, context: &Context) -> Outcome<Self> {
        let Desk { project, store } = stage.own();
        let home = Home::at(store);
        let settings = config::load(&home, &project, &context.overrides)?;
        let mut host = Host::new(home, Project::discover(&project)?, project, settings);
        host.models = Arc::new(ScriptedModel::new(interactive::is_available()));
        Ok(Self { output: context.output, stage, host })
    }

    fn play(&self, context: &Context) -> Outcome {
        self.part("1. jar as your agent", "The model is a script. The tools, the files and the recording are real.")?;
        self.work(context)?;
        // Whoever left early has no bug to look for.
        if !self.has_the_bug() {
            self.output.line("The demo was left before its end. `jar demo` plays it again.")?;
            return Ok(Exit::Done);
        }
        let own = self.stage.own();
        self.quietly(&own, &["rename", "1", "tidy"])?;
        self.show("The test fails again. Which call broke it?", &own, &["bisect", "tidy", "--", "sh", "test.sh"])?;

        self.part(
            "2. jar as the recorder of another agent",
            "This is not Claude Code, but a shell script that calls the same hooks. The recording is real.",
        )?;
        self.show("Record it", &own, &["record", "--", script::STAND_IN_PATH])?;
        self.quietly(&own, &["rename", "1", "mend"])?;
        self.show("What did it do?", &own, &["replay", "mend", "--timeline"])?;

        self.part(
            "3. Sharing both sessions",
            "The remote is a directory. The teammate has the files and an empty store.",
        )?;
        self.show("You push", &own, &["push", "../remote", "--yes"])?;
        self.stage.hand_the_files_over().map_err(cannot_set_up)?;
        let teammates = self.stage.teammates();
        self.show("Your teammate pulls", &teammates, &["pull", "../../remote"])?;
        self.show("They see which prompt is behind each line", &teammates, &["blame", "stats.sh"])?;
        self.suggest()?;
        Ok(Exit::Done)
    }

    fn work(&self, context: &Context) -> Outcome<()> {
        if interactive::is_available() {
            let prompts = script::PROMPTS.map(|text| jar_reducers::Utterance::Prompt(text.into()));
            interactive::run(context, self.host.clone(), Start::New, choices(), Opening::Script(prompts.into()))?;
            return Ok(());
        }
        let [first, later @ ..] = script::PROMPTS;
        let id = self.turn(Start::New, first)?;
        later.into_iter().try_for_each(|prompt| self.turn(Start::Resume(id), prompt).map(drop))
    }

    fn turn(&self, start: Start, prompt: &str) -> Outcome<SessionId> {
        self.heading(&format!("You: {prompt}"))?;
        let first = Inputs::new(&self.host.secrets).prompt(prompt, Vec::new(), Timing::Steer);
        let live = Live::open(self.host.clone(), start, &choices(), first)?;
        let id = live.session().id();
        Headless { output: self.output, json: false, deadline: None, shaped: None }.drive(live)?;
        Ok(id)
    }

    fn has_the_bug(&self) -> bool {
        fs::read_to_string(self.host.cwd.join("stats.sh")).is_ok_and(|text| text.contains(script::BUG))
    }

    fn heading(&self, text: &str) -> Outcome<()> {
        self.output.results(|out| writeln!(out, "\n{}", self.output.stdout.paint(BOLD, text)))
    }

    fn part(&self, title: &str, what_is_real: &str) -> Outcome<()> {
        self.heading(&format!("== {title}"))?;
        self.output.line(what_is_real)
    }

    fn show(&self, purpose: &str, desk: &Desk, args: &[&str]) -> Outcome<()> {
        self.heading(&format!("# {purpose}"))?;
        self.output.line(format!("$ jar {}", args.join(" ")))?;
        let printed = self.quietly(desk, args)?;
        self.output.results(|out| out.write_all(&printed))
    }

    /// Runs the real command, and gives its standard output.
    fn quietly(&self, desk: &Desk, args: &[&str]) -> Outcome<Vec<u8>> {
        let mut command = Command::new(env::current_exe().map_err(cannot_set_up)?);
        command.args(["--color", color(self.output)]).args(args).stdin(Stdio::null());
        let ran = command.env("JAR_HOME", &desk.store).current_dir(&desk.project).output().map_err(cannot_set_up)?;
        if ran.status.success() {
            return Ok(ran.stdout);
        }
        Err(Failure::failed(format!(
            "`jar {}` failed: {}",
            args.join(" "),
            String::from_utf8_lossy(&ran.stderr).trim()
        )))
    }

    fn suggest(&self) -> Outcome<()> {
        let quoted = |path: &Path| shell_word(&path.to_string_lossy());
        let Desk { project, store } = self.stage.own();
        let (jar, project, store) = (quoted(&typed_name()), quoted(&project), quoted(&store));
        self.part("Try next", "On these sessions, which stay until you delete the demo's directory:")?;
        for args in ["replay tidy", "search why is the mean wrong", "restore mend@1"] {
            self.output.line(format!("  JAR_HOME={store} {jar} -C {project} {args}"))?;
        }
        self.output.line("In your own project:")?;
        self.output.line(format!("  {jar}                     # jar as your agent; the first run sets a model up"))?;
        self.output.line(format!("  {jar} record -- claude    # or codex, pi, opencode, gemini or copilot"))?;
        self.output.line(format!("  {jar} import              # the sessions that you already have"))
    }
}
