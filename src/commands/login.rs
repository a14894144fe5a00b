//! `jar login`

use jar_events::usage::{PLAN_PROVIDER, PLAN_USAGE_URL};
use jar_reducers::plain::one_line;
use jar_reducers::state::routing::DEFAULT_ROLE;
use jar_runtime::models::chatgpt::{Account, Progress, SignIn, Status};
use jar_runtime::platform::open_in_browser;

use crate::{Context, Exit, Failure, Outcome, launch};

const EXAMPLES: &str = "\
Examples:
  jar login               continue with ChatGPT, in the browser
  jar login --no-browser  open the address elsewhere, and paste the one at which it ends
  jar login --status      who is signed in";

/// Sign in with ChatGPT, to work on your plan with no API key
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Only chatgpt
    #[arg(default_value = PLAN_PROVIDER)]
    provider: String,
    /// Print the address, and start no browser
    #[arg(long)]
    no_browser: bool,
    /// The loopback port that the browser comes back to; otherwise 1455, or any if that is taken
    #[arg(long)]
    port: Option<u16>,
    /// Go back to an account that was used here before
    #[arg(long, value_name = "EMAIL")]
    account: Option<String>,
    /// Register jar with another account or workspace
    #[arg(long, conflicts_with = "account")]
    new_account: bool,
    /// Only say who is signed in, and exit with 1 if the plan cannot be used
    #[arg(long, conflicts_with_all = ["no_browser", "port", "account", "new_account"])]
    status: bool,
}

pub(super) fn run(context: &Context, args: Args) -> Outcome {
    require_chatgpt(&args.provider)?;
    let (output, sign_in) = (context.output, SignIn::of(&context.home));
    if args.status {
        return say_who(context, &sign_in).map(|()| Exit::Done);
    }
    let account = match args.account {
        Some(email) => Account::Named(email),
        None if args.new_account => Account::New,
        None => Account::Latest,
    };
    let host = launch::host(context, &context.cwd)?;
    let settings = &host.config.settings;
    let attempt = sign_in.begin(&settings.login.chatgpt_url, &account, args.port, std::io::stdin())?;
    output.note("Continue with ChatGPT at this address:");
    await_browser(context, attempt.url(), attempt.callback_url(), args.no_browser, || attempt.wait())?;
    say_who(context, &sign_in)?;
    match host.setup().plan_models() {
        Ok(models) => output.note(one_line(&format!("The plan offers {}.", models.join(", ")), usize::MAX)),
        Err(error) => output.warn(format!("cannot list the plan's models: {error}")),
    }
    output.note(format!("GPT slots now run on your plan first. See and limit what jar uses at {PLAN_USAGE_URL}"));
    if !settings.policy.models.priority.iter().any(|name| name == PLAN_PROVIDER) {
        output.warn(format!("no slot will use it until `{PLAN_PROVIDER}` is in your models.priority"));
    }
    if !settings.policy.roles.contains_key(DEFAULT_ROLE) {
        output.hint("run `jar` to choose one of its models");
    }
    Ok(Exit::Done)
}

pub(super) fn await_browser(
    Context { output, .. }: &Context,
    url: &str,
    end: &str,
    no_browser: bool,
    wait: impl Fn() -> jar_session::Result<Progress>,
) -> Outcome<()> {
    output.line(url)?;
    if !no_browser && open_in_browser(url) {
        output.note("It is opening in your browser.");
    }
    output.note(format!(
        "A browser on another machine ends at {end}, which does not load. Paste that whole address here."
    ));
    while let Progress::Mistake(why) = wait()? {
        output.warn(format!("{why}; paste it again"));
    }
    Ok(())
}

fn say_who(context: &Context, sign_in: &SignIn) -> Outcome<()> {
    match sign_in.status()? {
        Status::SignedIn { account } => context.output.line(format!("signed in to ChatGPT as {account}")),
        Status::WithoutPlan { account } => {
            let failure = Failure::failed(format!("{account} is signed in, but has not let jar use the plan"));
            Err(failure.hint("run `jar login` again and allow it, or use an API key"))
        }
        Status::SignedOut => Err(Failure::failed("nobody is signed in to ChatGPT").hint("run `jar login`")),
    }
}

pub(super) fn require_chatgpt(provider: &str) -> Outcome<()> {
    let (cause, hint) = match provider.to_lowercase().as_str() {
        PLAN_PROVIDER | "openai" => return Ok(()),
        "claude" | "anthropic" => (
            "Anthropic keeps sign-in with a Claude plan for its own programs".into(),
            "set ANTHROPIC_API_KEY, or work in Claude Code under `jar record`",
        ),
        "copilot" | "github" | "github-copilot" => (
            "jar knows of no terms that let it use a Copilot plan".into(),
            "use an API key, or work in an agent that has this sign-in, under `jar record`",
        ),
        _ => (
            format!("there is no sign-in for `{provider}`"),
            "only chatgpt has one, and other providers take an API key; to send these words as a prompt, quote them",
        ),
    };
    Err(Failure::usage(cause).hint(hint))
}
