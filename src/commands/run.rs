//! `jar run`: one headless turn.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use jar_describe::effort;
use jar_events::cards::Card;
use jar_events::conversation::Timing;
use jar_events::message::Image;
use jar_events::setup::Limits;
use jar_events::turn::Proceed;
use jar_events::usage::NanoUsd;
use jar_reducers::limits::{MAX_IMAGE_FILE_BYTES, MAX_PROMPT_BYTES, MAX_PROMPT_IMAGES};
use jar_reducers::rules::routing;
use jar_reducers::rules::utterance::mentions;
use jar_reducers::{State, Utterance};
use jar_runtime::Host;
use jar_runtime::live::attach::load_image;
use jar_runtime::live::schema::AnswerSchema;
use jar_runtime::live::{Choices, Inputs, Live, Said, SayError, without_unasked_pairing};
use jar_session::library::Arrivals;

use crate::headless::{Headless, interrupt_on_signals};
use crate::piped::Piped;
use crate::shaped::Shaped;
use crate::staying::Staying;
use crate::{Context, Exit, Failure, Outcome, launch, restoring, stdin};

const EXAMPLES: &str = "\
Examples:
  jar run \"fix the failing test\"
  git diff | jar run - --tools read,grep
  jar run --resume 1 \"now add a test for it\"
  jar run --plan \"add a cache\"        stops with exit 4 at the plan's card
  jar run --resume 1 --answer approve
  jar run --resume 1 /compact         replace its context by a summary
  jar run --resume 1                  carry on after a crash, an interrupt or a limit";

const UNPAIRED: &str = "pairing is off for this run, as nobody is watching; `--set pair.mode=agent-driver` keeps it on";

/// Run one prompt without the terminal interface
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// What to do; `-` reads it from standard input
    prompt: Option<OsString>,
    /// Continue this session; an earlier SESSION@SEQ makes a branch
    #[arg(long, value_name = "REF", conflicts_with = "worktree")]
    resume: Option<String>,
    /// Answer the card that waits; the prompt is then the answer's text
    #[arg(long, value_name = "OPTION", requires = "resume", conflicts_with_all = ["plan", "goal"])]
    answer: Option<String>,
    #[command(flatten)]
    offer: restoring::Offer,
    #[command(flatten)]
    session: launch::SessionArgs,
    #[command(flatten)]
    worktree: launch::WorktreeArgs,
    /// Attach this image to the prompt; may be repeated
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    image: Vec<String>,
    /// Print only a final answer that fits this JSON Schema, or else exit with 1
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// Print every event as a line of JSON
    #[arg(long)]
    json: bool,
    /// Stop after this many model responses
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_turns: Option<u64>,
    /// Stop once this run has cost this many US dollars
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_cost: Option<NanoUsd>,
    /// Stop after this long: seconds, or a number with ms, s, m or h
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,
}

pub(crate) fn run(context: &Context, mut args: Args) -> Outcome {
    args.prompt = args.prompt.or_else(|| args.worktree.take_prompt().map(OsString::from));
    let deadline = args.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let limits = Limits { max_turns: args.max_turns, max_cost_nano_usd: args.max_cost };
    let schema = args.schema.as_deref().map(AnswerSchema::read).transpose()?;
    let images = read_images(context, &args.image)?;
    let choices =
        Choices { limits, notice: schema.as_ref().map(AnswerSchema::request), ..args.session.choices(context)? };
    let prompt = args.prompt.clone().map(|prompt| read_prompt(context, prompt)).transpose()?;
    let piped = read_piped(context, &args, prompt.as_deref(), deadline)?;
    let (mut host, start) = launch::prepare(context, args.resume.as_deref())?;
    let (seen, state) = start.look(&host.store)?;
    if let (Some(_), Some(session), Some(open)) = (&args.answer, &seen, state.card())
        && matches!(open.card, Card::Permission(_))
        && Arrivals::of(&host.store, session).awaiting_takeover(session)?.is_some()
    {
        let failure = Failure::usage("that call was asked about on another machine, and is not run here");
        return Err(failure.hint("leave --answer out: the model can make the call again"));
    }
    let (said, then) = with_images(opening(&args, prompt, piped, &state)?, images)?;
    for said in said.iter().chain(&then) {
        said.check_before_opening(&state).map_err(explained)?;
    }
    if args.worktree.is_wanted() {
        // A run that cannot start is to leave no worktree behind.
        host.model_choice(&*host.models).choose(&state, &choices)?;
        host = args.worktree.enter(context, host)?;
    }
    let _stay = Staying::with(context, &host.project);
    if let Some(unpaired) = without_unasked_pairing(&host, &context.overrides)? {
        context.output.warn(UNPAIRED);
        host = host.with_settings(unpaired);
    }
    let headless = Headless { output: context.output, json: args.json, deadline, shaped: schema.map(Shaped::new) };
    if matches!(said, Some(Said::Utterance(Utterance::ShowEffort))) {
        headless.answer(effort::with_levels(&as_if_opened(&host, state, &choices)?))?;
        return Ok(Exit::Done);
    }
    if matches!(said, Some(Said::Utterance(Utterance::ShowServers))) {
        headless.answer(jar_runtime::tools::servers::summary(&host.place, &host.servers))?;
        return Ok(Exit::Done);
    }
    let sets_effort = matches!(said, Some(Said::Utterance(Utterance::Effort(_))));
    restoring::offer(context.output, &host, &start, &args.offer)?;
    let proceed = Inputs::new(&host.secrets).with(Proceed {});
    let mut live = match said {
        Some(said) => Live::open_saying(host, start, (seen, state), &choices, said).map_err(explained)?,
        None => Live::open_after(host, start, (seen, state), &choices, proceed)?,
    };
    if let Some(said) = then {
        live.say(said).map_err(explained)?;
    }
    if sets_effort {
        headless.answer(effort::in_use(live.state()))?;
    }
    interrupt_on_signals(live.handle());
    headless.drive(live)
}

fn read_images(context: &Context, paths: &[String]) -> Outcome<Vec<Image<Vec<u8>>>> {
    if paths.len() > MAX_PROMPT_IMAGES {
        let failure = Failure::usage(format!("a prompt takes at most {MAX_PROMPT_IMAGES} images"));
        return Err(failure.hint("name the others in the prompt, and the model reads them"));
    }
    let refuse = |path: &str| {
        let why = context.cwd.join(path).metadata().map_or_else(|error| error.to_string(), |_| "it is no image".into());
        let hint =
            format!("--image takes a whole PNG, JPEG, GIF or WebP file of at most {} MiB", MAX_IMAGE_FILE_BYTES >> 20);
        Failure::usage(format!("{path} cannot be attached: {why}")).hint(hint)
    };
    paths.iter().map(|path| load_image(&context.cwd, path).ok_or_else(|| refuse(path))).collect()
}

/// What to say first and what next. A mode such as `--plan` comes before the prompt, which has the images.
fn with_images(utterance: Option<Utterance>, images: Vec<Image<Vec<u8>>>) -> Outcome<(Option<Said>, Option<Said>)> {
    if images.is_empty() {
        return Ok((utterance.map(Said::Utterance), None));
    }
    let mut parts = match utterance {
        Some(Utterance::All(parts)) => parts,
        other => Vec::from_iter(other),
    };
    let Some(Utterance::Prompt(text)) = parts.pop() else {
        let failure = Failure::usage("an image needs a prompt to go with");
        return Err(failure.hint("jar run --image shot.png \"why is the button cut off?\""));
    };
    let prompt = Some(Said::Prompt { mentions: mentions::in_prompt(&text), text, images, timing: Timing::Steer });
    Ok(if parts.is_empty() { (prompt, None) } else { (Some(Said::Utterance(Utterance::All(parts))), prompt) })
}

/// With the model that the session would go on with.
fn as_if_opened(host: &Host, mut state: State, choices: &Choices) -> Outcome<State> {
    let models = host.model_choice(&*host.models).choose(&state, choices)?;
    state.policy = host.config.settings.policy.clone().into();
    routing::preview(&mut state, &models);
    Ok(state)
}

fn explained(error: SayError) -> Failure {
    match error {
        SayError::Refused(_) => Failure::from(error).hint("`jar replay REF --state` shows how the session stands"),
        SayError::Failed(error) => error.into(),
    }
}

fn read_piped(
    context: &Context,
    args: &Args,
    prompt: Option<&str>,
    deadline: Option<Instant>,
) -> Outcome<Option<Piped>> {
    let is_bare_command = !matches!(args.session.command(prompt), None | Some(Utterance::All(_)));
    if prompt.is_some() && args.answer.is_none() && is_bare_command {
        // It sends no prompt. Reading would only take the rest of a loop's input away.
        if stdin::is_redirected() {
            context.output.warn("this command takes nothing from standard input");
        }
        return Ok(None);
    }
    if args.prompt.as_ref().is_some_and(|prompt| prompt == "-") {
        return Ok(None);
    }
    Piped::read(context.output, deadline)
}

/// What the run begins by saying. `None` carries on with unfinished work.
fn opening(args: &Args, prompt: Option<String>, piped: Option<Piped>, state: &State) -> Outcome<Option<Utterance>> {
    let refuse = |cause: &str, hint: &str| Failure::usage(cause).hint(hint);
    let utterance = match (&args.answer, prompt, piped) {
        (Some(option), text, piped) => {
            let card =
                state.card().ok_or_else(|| refuse("no card is waiting", "leave --answer out, and give a prompt"))?;
            let options = format!("answer with one of: {}", card.option_names().join(", "));
            let text = piped.map(|piped| piped.after(text.as_deref())).or(text);
            let mut answer = card.parse_answer(option, text).map_err(|why| refuse(&why, &options))?;
            let is_unheard = !card.passes_on_text(answer.choice);
            match answer.text.take_if(|_| is_unheard) {
                Some(text) => Utterance::All(vec![Utterance::Answer(answer), Utterance::Prompt(text)]),
                None => Utterance::Answer(answer),
            }
        }
        (None, Some(prompt), piped) => {
            let mut utterance = args.session.command(Some(&prompt)).unwrap_or(Utterance::Prompt(prompt));
            if let Some(piped) = piped {
                piped.add_to(&mut utterance);
            }
            utterance
        }
        (None, None, Some(piped)) => {
            let prompt = piped.after(None);
            args.session.mode(Some(&prompt)).unwrap_or(Utterance::Prompt(prompt))
        }
        (None, None, None) => match args.session.mode(None) {
            Some(utterance) => utterance,
            None if state.has_unfinished_work() => return Ok(None),
            None => {
                let cause = "there is no prompt, and no unfinished work to carry on with";
                return Err(refuse(cause, "say what to do: jar run \"fix the failing test\""));
            }
        },
    };
    Ok(Some(utterance))
}

fn read_prompt(context: &Context, argument: OsString) -> Outcome<String> {
    let mut bytes = argument.into_encoded_bytes();
    if bytes == b"-" {
        bytes = stdin::read(MAX_PROMPT_BYTES)
            .map_err(|why| Failure::usage(why).hint("save the text in a file, and name that in the prompt"))?;
    }
    let (prompt, _, had_errors) = encoding_rs::UTF_8.decode(&bytes);
    if had_errors {
        context.output.warn("the prompt is not valid UTF-8: its invalid bytes are replaced");
    }
    if prompt.trim().is_empty() {
        return Err(Failure::usage("the prompt is empty").hint("say what to do: jar run \"fix the failing test\""));
    }
    Ok(prompt.trim_end().to_owned())
}

fn positive(number: &str) -> Option<f64> {
    number.trim().parse().ok().filter(|number: &f64| number.is_finite() && *number > 0.0)
}

pub(super) fn dollars(text: &str) -> Result<NanoUsd, &'static str> {
    positive(text.trim_start_matches('$')).map(NanoUsd::from_usd).ok_or("expected an amount above zero, such as 0.50")
}

pub(super) fn duration(text: &str) -> Result<Duration, &'static str> {
    let units = [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0), ("", 1.0)];
    let seconds = units.iter().find_map(|(unit, seconds)| Some(positive(text.strip_suffix(unit)?)? * seconds));
    seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).ok_or("expected a time such as 90, 30s or 5m")
}
