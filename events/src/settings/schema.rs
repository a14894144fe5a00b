//! Every setting, declared once: `name: Type = default, kind, trust;` under the line that documents it.
//! The trust rule may be left out, and is then [`Trust::Never`].

use strum::VariantNames;

use super::spec::{Rule, Spec, Trust};
use super::table::{Leaf, Named, Node, choices, table};
use super::value::{Kind, Value};
use crate::models::{Dialect, ThinkingStyle};
use crate::profile::Quirk;

const MINUTE_MS: i64 = 60_000;
const MAX_PRICE_USD: f64 = 100_000.0;
const MAX_TIMEOUT_SECONDS: i64 = 2_147_483;
const EFFORTS: &[&str] = &["default", "minimal", "low", "medium", "high", "xhigh", "max"];
const MIB: u64 = 1 << 20;
pub const FOOTER_FIELDS: &[&str] =
    &["session", "project", "branch", "model", "role", "context", "cost", "changes", "pair", "plan", "goal", "tasks"];
/// Never what is on `PATH`, what a package manager reads as its settings, or what holds credentials.
pub const SCRATCH_AND_CACHES: &[&str] = &[
    "/tmp",
    "/var/tmp",
    "~/.cache",
    "~/.cargo/registry",
    "~/.cargo/git",
    "~/.cargo/.package-cache",
    "~/.cargo/.package-cache-mutate",
    "~/.cargo/.global-cache",
    "~/.npm",
    "~/.bun/install/cache",
    "~/.local/share/pnpm/store",
    "~/.local/state/pnpm",
    "~/.yarn/berry",
    "~/.local/share/uv/python",
    "~/.m2/repository",
    "~/.m2/wrapper",
    "~/.gradle/caches",
    "~/.gradle/wrapper",
    "~/.gradle/daemon",
    "~/.gradle/native",
    "~/.gradle/jdks",
    "~/.gradle/workers",
    "~/.gradle/notifications",
    "~/.gradle/kotlin-profile",
    "~/.gradle/.tmp",
    "~/.local/share/kotlin/daemon",
    "~/go/pkg",
    "~/.nuget/packages",
    "~/.local/share/NuGet",
];
/// Ollama, llama.cpp, LM Studio and vLLM.
const LOCAL_SERVERS: &[&str] =
    &["http://127.0.0.1:11434/v1", "http://127.0.0.1:8080/v1", "http://127.0.0.1:1234/v1", "http://127.0.0.1:8000/v1"];
/// A plan that is paid for already, then the makers, then the clouds, then a reseller.
const SLOT_PROVIDERS: &[&str] = &["chatgpt", "anthropic", "openai", "azure", "bedrock", "openrouter"];
const READ_ONLY_COMMANDS: &str = "ls,pwd,cat,head,tail,wc,which,whoami,basename,dirname,realpath,true,false,uname,\
    grep,egrep,fgrep,rg,git status,git log,git diff,git show,git rev-parse,git ls-files,\
    find,sed -n,sort,uniq,tree,file,date";

type Specs = Vec<String>;

choices! {
    PermissionMode { Ask, Workspace, Full }
    PairMode { Off, AgentDriver, HumanDriver }
    Palette { Dark, Light }
    Accent { Amber, Gray, Pink, Teal, Azure, Violet }
    IconSet { Unicode, Nerd, Ascii }
}

table! {
    /// All settings. Those outside `policy` concern this machine, and are never recorded.
    Settings {
        /// What rules read and sessions record. It never holds a URL, a header or a credential.
        policy: Policy {
            /// The model of a role, as `provider/model`, a slot or `@role`, with an optional `:effort`; `roles.default` is the one you talk to.
            roles: Named<String> = Named::new(), Kind::Text;
            /// The models that a role falls back on, in order.
            fallbacks: Named<Specs> = Named::new(), Kind::List;
            /// Slots and routing.
            models: ModelsPolicy {
                /// The roles that Ctrl+P goes through.
                cycle: Vec<String> = ["smol", "default", "slow"].map(String::from).into(), Kind::List;
                /// The providers that serve slots, in order of preference.
                priority: Vec<String> = SLOT_PROVIDERS.iter().map(ToString::to_string).collect(), Kind::List;
                /// How long a failing model steps aside when its provider names no time.
                aside_ms: u64 = 60_000, Kind::Integer(0..=1440 * MINUTE_MS);
                /// The version that a slot is held to, such as `"4.6"`.
                locks: Named<String> = Named::new(), Kind::Text;
                /// The `provider/model` that replaces a slot, or the whole family `claude` or `gpt`.
                overrides: Named<String> = Named::new(), Kind::Text;
                /// Corrections to what is known of a `provider/model`.
                facts: Named<FactsPolicy> {
                    /// The context window of the model `provider/model`.
                    window_tokens: Option<u64> = None, Kind::Integer(1..=100_000_000);
                    /// The most tokens that it may write in one response.
                    max_output_tokens: Option<u64> = None, Kind::Integer(1..=100_000_000);
                    /// US dollars for a million input tokens.
                    input_usd: Option<f64> = None, Kind::Float(0.0..=MAX_PRICE_USD), Trust::Always;
                    /// US dollars for a million output tokens.
                    output_usd: Option<f64> = None, Kind::Float(0.0..=MAX_PRICE_USD), Trust::Always;
                    /// US dollars for a million tokens read from the cache.
                    cache_read_usd: Option<f64> = None, Kind::Float(0.0..=MAX_PRICE_USD), Trust::Always;
                    /// US dollars for a million tokens written to the cache.
                    cache_write_usd: Option<f64> = None, Kind::Float(0.0..=MAX_PRICE_USD), Trust::Always;
                    /// US dollars for a million tokens written to the cache for an hour.
                    cache_write_1h_usd: Option<f64> = None, Kind::Float(0.0..=MAX_PRICE_USD), Trust::Always;
                    /// Whether it reads images.
                    images: Option<bool> = None, Kind::Bool;
                    /// The most images that it takes in one request.
                    max_images: Option<u32> = None, Kind::Integer(1..=100_000);
                    /// The most pixels that it takes on an image's longer side.
                    max_image_pixels: Option<u32> = None, Kind::Integer(64..=100_000);
                    /// Whether its effort is sent as a token budget or as a named level.
                    thinking: Option<ThinkingStyle> = None, Kind::Choice(&["budget", "adaptive"]);
                    /// Quirks to add for this model, or with `-` to take away.
                    quirks: Vec<String> = Vec::new(), Kind::Switches(Quirk::VARIANTS);
                };
            };
            /// The context window.
            context: ContextPolicy {
                /// The size of the context window in tokens; 0 takes the model's own.
                window_tokens: u64 = 0, Kind::Integer(0..=100_000_000);
            };
            /// Failed model requests.
            retry: RetryPolicy {
                /// How many times a failed model request is sent again. Unset, twice, and more while `retry.patience_ms` lasts.
                max_retries: Option<u32> = None, Kind::Integer(0..=100);
                /// The longest wait before a retry.
                max_wait_ms: u64 = 120_000, Kind::Integer(0..=60 * MINUTE_MS);
                /// How long an overload or a rate limit is waited out, unless `retry.max_retries` is set.
                patience_ms: u64 = 120_000, Kind::Integer(0..=1440 * MINUTE_MS);
            };
            /// Review load and pairing.
            pair: PairPolicy {
                /// Who drives. `jar run` pairs only when `--set` says so.
                mode: PairMode = PairMode::Off, Kind::Choice(&["off", "agent-driver", "human-driver"]);
                /// When the agent drives, agree on a plan before anything changes.
                plan_phase: bool = true, Kind::Bool;
                /// While pairing, offer no tool that is not jar's own.
                exclusive: bool = false, Kind::Bool;
                /// When you drive, show a line above the composer as your changes pile up.
                nudge: bool = true, Kind::Bool;
                /// Show a symbol in place of the word `pair`.
                status_icon: bool = false, Kind::Bool;
                /// How often the tree is checked where file notifications do not work.
                poll_ms: u64 = 2000, Kind::Integer(250..=MINUTE_MS);
                /// How long the tree must be quiet before your changes are priced.
                debounce_ms: u64 = 8000, Kind::Integer(500..=10 * MINUTE_MS);
                /// Failed looks at the tree, in a row, after which jar stops watching.
                max_poll_failures: u32 = 5, Kind::Integer(1..=1000);
                /// Review points allowed between checkpoints.
                review_budget: u64 = 200, Kind::Integer(40..=100_000);
                /// The share of the budget at which the load is first mentioned.
                soft_fraction: f64 = 0.5, Kind::Float(0.01..=1.0);
                /// The multiple of the budget at which further changes are refused.
                block_multiple: f64 = 2.0, Kind::Float(1.0..=100.0);
            };
            /// What the agent may change without asking.
            permissions: PermissionsPolicy {
                /// `workspace` confines changes to the project, `ask` asks before each, and `full` never asks.
                mode: PermissionMode = PermissionMode::Workspace, Kind::Choice(&["ask", "workspace", "full"]),
                    Trust::IfLoosens(asks_less);
                /// Directories that may be written besides the project and `$TMPDIR`.
                writable: Vec<String> = SCRATCH_AND_CACHES.iter().map(ToString::to_string).collect(), Kind::List,
                    Trust::IfLoosens(adds_items);
                /// Rules for calls that need no card, such as `Bash(npm test *)`. The lists of all files add up.
                allow: Vec<String> = Vec::new(), Kind::List, Trust::Always;
                /// Rules for calls that ask in every mode.
                ask: Vec<String> = Vec::new(), Kind::List;
                /// Rules for calls that never run, such as `Read(.env)`.
                deny: Vec<String> = Vec::new(), Kind::List;
                /// Files whose deny rules jar could not read. It fills this in, and asks before any change meanwhile.
                unread: Vec<String> = Vec::new(), Kind::List;
            };
            /// Goals.
            goal: GoalPolicy {
                /// Automatic rounds after each message from the user.
                max_rounds: u32 = 8, Kind::Integer(0..=1000), Trust::IfLoosens(|project, user| is_lower(user, project));
            };
            /// Second opinions.
            consult: ConsultPolicy {
                /// Consult the advisor when work is stuck, and ask before publishing.
                gates: bool = true, Kind::Bool, Trust::IfLoosens(switches_off);
                /// Ask before `git push` and `gh pr create`, and then consult.
                confirm_publish: bool = true, Kind::Bool, Trust::IfLoosens(switches_off);
                /// After work ends in prose, ask the model whether any is left. It costs a call.
                turn_check: bool = false, Kind::Bool;
                /// Offer the `advisor` tool.
                advisor: bool = true, Kind::Bool;
                /// While planning, let the `judge` role answer a question from the model's own recommendation.
                infer_answers: bool = true, Kind::Bool;
                /// Who reviews: `claude`, `codex`, `agy` or a model. Unset, it is the role `reviewer`, then `advisor`, then the model in use.
                reviewer: Option<String> = None, Kind::Text, Trust::IfLoosens(names_a_command);
                /// The model for whichever command reviews.
                model: Option<String> = None, Kind::Text;
                /// The effort for whichever command reviews; the nearest that it knows is used.
                effort: Option<String> = None, Kind::Choice(EFFORTS);
                /// Goes before every request for a review or for advice.
                preprompt: Option<String> = None, Kind::Text;
                /// Failures in a row after which the advisor is consulted.
                threshold: u32 = 3, Kind::Integer(2..=1000);
                /// The least time between two consults of the stuck gate.
                cooldown_seconds: u64 = 120, Kind::Integer(0..=MAX_TIMEOUT_SECONDS);
                /// How long advice may take. A review may take three times as long, and at least ten minutes.
                timeout_seconds: u64 = 45, Kind::Integer(5..=MAX_TIMEOUT_SECONDS);
                /// The most consults of the stuck gate after one prompt.
                max_per_prompt: u32 = 2, Kind::Integer(0..=1000);
                /// The most consults of the stuck gate in a session.
                max_per_session: u32 = 3, Kind::Integer(0..=1000);
                /// How many of the latest responses the advisor sees.
                context_turns: u32 = 4, Kind::Integer(1..=100);
                /// The most that it sees of each.
                max_turn_chars: u64 = 4000, Kind::Integer(200..=1_000_000);
                /// More programs whose failures do not count as being stuck.
                ignored_commands: Vec<String> = Vec::new(), Kind::List;
                /// The settings of `claude`, `codex` or `agy` alone.
                reviewers: Named<ReviewerPolicy> {
                    /// The program to run for this reviewer.
                    binary: Option<String> = None, Kind::Text, Trust::Always;
                    /// Its model, in place of `consult.model`.
                    model: Option<String> = None, Kind::Text;
                    /// Its effort, in place of `consult.effort`.
                    effort: Option<String> = None, Kind::Choice(EFFORTS);
                };
            };
            /// Workers.
            workers: WorkersPolicy {
                /// The size of the pool, idle workers included.
                max: u32 = 4, Kind::Integer(2..=16), Trust::IfLoosens(|project, user| is_lower(user, project));
                /// After this long without output, a worker's parent is told.
                stall_seconds: u64 = 180, Kind::Integer(1..=86_400);
                /// A worker that has not started after this long fails.
                start_seconds: u64 = 60, Kind::Integer(1..=86_400);
                /// A request that is silent for this long is sent again; the third such fails the worker.
                stale_seconds: u64 = 600, Kind::Integer(1..=86_400);
                /// How long a worker waits for its parent's answer before it decides for itself.
                question_seconds: u64 = 600, Kind::Integer(1..=86_400);
                /// How long a worker's command may run when the model gives no timeout.
                bash_seconds: u64 = 600, Kind::Integer(1..=86_400);
            };
            /// Suggestions for the next prompt.
            suggest: SuggestPolicy {
                /// After each turn in the terminal interface, ask the model for a likely next prompt.
                enabled: bool = true, Kind::Bool;
            };
            /// What counts as only reading.
            read_only: ReadOnlyPolicy {
                /// The shell commands that count as read-only, matched on their leading words.
                commands: Vec<String> = READ_ONLY_COMMANDS.split(',').map(String::from).collect(), Kind::List, Trust::IfLoosens(adds_items);
                /// Tools of MCP servers that count as read-only; `mcp__NAME__*` is all of one server.
                trusted_tools: Vec<String> = Vec::new(), Kind::List, Trust::IfLoosens(adds_items);
                /// Tools that are closed in a read-only phase, even if trusted.
                blocked_tools: Vec<String> = Vec::new(), Kind::List, Trust::IfLoosens(drops_items);
            };
            /// The tools offered to the model.
            tools: ToolsPolicy {
                /// The tools that the model may call; an empty list allows all.
                enabled: Vec<String> = Vec::new(), Kind::List, Trust::IfLoosens(allows_more_tools);
            };
        };
        /// The terminal interface.
        ui: UiSettings {
            /// The palette, for a dark or a light terminal.
            theme: Palette = Palette::Dark, Kind::Choice(&["dark", "light"]);
            /// The colour of highlights.
            accent: Accent = Accent::Amber, Kind::Choice(&["amber", "gray", "pink", "teal", "azure", "violet"]);
            /// The symbols; `nerd` needs a Nerd Font.
            icons: IconSet = IconSet::Unicode, Kind::Choice(&["unicode", "nerd", "ascii"]);
            /// Animate the flame, the mascot and spinners.
            motion: bool = true, Kind::Bool;
            /// Show the mascot on the composer.
            mascot: bool = true, Kind::Bool;
            /// Round the corners of frames.
            rounded: bool = true, Kind::Bool;
            /// Take clicks, drags and the wheel; off leaves selection to the terminal.
            mouse: bool = true, Kind::Bool;
            /// Copy text as soon as it is selected.
            copy_on_select: bool = true, Kind::Bool;
            /// Name the session in the terminal's title.
            title: bool = true, Kind::Bool;
            /// Notify the terminal when a card waits or a long run ends.
            notify: bool = true, Kind::Bool;
            /// The footer's fields, in order.
            footer: Vec<String> = FOOTER_FIELDS.iter().map(ToString::to_string).collect(), Kind::List;
        };
        /// The first run.
        setup: SetupSettings {
            /// Where to look for a local model server.
            local_urls: Vec<String> = LOCAL_SERVERS.iter().map(ToString::to_string).collect(), Kind::List, Trust::Always;
        };
        /// Signing in.
        login: LoginSettings {
            /// The server at which `jar login` signs in to ChatGPT.
            chatgpt_url: String = "https://auth.openai.com".into(), Kind::Url, Trust::Always;
        };
        /// The `bash` tool.
        bash: BashSettings {
            /// How long a command may run when the model gives no timeout.
            timeout_seconds: u64 = 600, Kind::Integer(1..=86_400);
            /// Variables with API keys that commands get, `!` commands too. Their values stay masked in output.
            pass_keys: Vec<String> = Vec::new(), Kind::List, Trust::IfLoosens(adds_items);
        };
        /// Language servers.
        lsp: LspSettings {
            /// Start language servers at all.
            enabled: bool = true, Kind::Bool, Trust::IfLoosens(switches_on);
            /// After an edit, append what a running server finds wrong with the file.
            diagnostics_after_edit: bool = true, Kind::Bool;
            /// A language server of the user's own, or changes to a built-in one.
            servers: Named<LspServerSettings> {
                /// Use this language server.
                enabled: bool = true, Kind::Bool, Trust::IfLoosens(switches_on);
                /// Its program and arguments.
                command: Vec<String> = Vec::new(), Kind::List, Trust::Always;
                /// The extensions of the files that it serves.
                extensions: Vec<String> = Vec::new(), Kind::List;
                /// The files that mark the top of one of its projects.
                root_markers: Vec<String> = Vec::new(), Kind::List;
                /// JSON that answers its requests for configuration. Some servers run commands named there.
                settings: Option<String> = None, Kind::Text, Trust::Always;
                /// JSON that it is started with.
                initialization_options: Option<String> = None, Kind::Text, Trust::Always;
                /// A variable of its environment.
                env: Named<String> = Named::new(), Kind::Secret, Trust::Always;
            };
        };
        /// The Model Context Protocol.
        mcp: McpSettings {
            /// A server whose tools the model may call.
            servers: Named<McpServerSettings> {
                /// Use this MCP server.
                enabled: bool = true, Kind::Bool, Trust::IfLoosens(switches_on);
                /// Its program and arguments, for one that jar starts.
                command: Vec<String> = Vec::new(), Kind::List, Trust::Always;
                /// Its endpoint, for one that speaks streamable HTTP.
                url: Option<String> = None, Kind::Url, Trust::Always;
                /// The endpoint speaks the older HTTP with server-sent events.
                sse: bool = false, Kind::Bool;
                /// How long one of its calls may take; unset, 120.
                timeout_seconds: Option<u64> = None, Kind::Integer(1..=86_400);
                /// A variable of the program's environment.
                env: Named<String> = Named::new(), Kind::Secret, Trust::Always;
                /// An HTTP header sent to the endpoint.
                headers: Named<String> = Named::new(), Kind::Secret, Trust::Always;
            };
        };
        /// The web tools.
        web: WebSettings {
            /// Private or loopback hosts that may be fetched, each as `HOST` or `HOST:PORT`.
            allow_private: Vec<String> = Vec::new(), Kind::List, Trust::IfLoosens(adds_items);
            /// A SearXNG instance to search with, in place of DuckDuckGo.
            searxng_url: Option<String> = None, Kind::Url, Trust::Always;
            /// DuckDuckGo's page of results.
            duckduckgo_url: String = "https://html.duckduckgo.com/html/".into(), Kind::Url, Trust::Always;
        };
        /// The commands to run at an event, such as `hooks.PreToolUse` or `hooks.Stop`.
        hooks: Named<Specs> = Named::new(), Kind::List, Trust::Always;
        /// The status hook.
        status: StatusSettings {
            /// A shell command that prints footer fields, teammates and quota windows.
            command: Option<String> = None, Kind::Text, Trust::Always;
            /// How often it runs in the terminal interface.
            interval_seconds: u64 = 30, Kind::Integer(1..=86_400);
        };
        /// The git program.
        git: GitSettings {
            /// The program that jar runs as git.
            path: String = "git".into(), Kind::Text, Trust::Always;
            /// How long a git command may run.
            timeout_seconds: u64 = 30, Kind::Integer(1..=86_400);
            /// How long `git commit` may run, with its hooks and signing.
            commit_timeout_seconds: u64 = 600, Kind::Integer(1..=86_400);
        };
        /// A place that `jar push` and `jar pull` can name.
        remotes: Named<RemoteSettings> {
            /// A directory, `git+URL` or `s3://BUCKET/PREFIX`.
            url: Option<String> = None, Kind::Text, Trust::Always;
            /// The `age` public keys for which all that is pushed is encrypted.
            recipients: Vec<String> = Vec::new(), Kind::List, Trust::Always;
            /// The file with your `age` identity, for pulling from an encrypted remote.
            identity: Option<String> = None, Kind::Text, Trust::Always;
        };
        /// Connections to providers.
        network: NetworkSettings {
            /// How long to wait for a connection to a provider.
            connect_timeout_ms: u64 = 15_000, Kind::Integer(1..=10 * MINUTE_MS);
            /// How long a response may stay silent before it counts as failed.
            idle_timeout_ms: u64 = 300_000, Kind::Integer(1..=1440 * MINUTE_MS);
        };
        /// Workspace snapshots.
        snapshots: SnapshotSettings {
            /// Larger files are not kept in snapshots, so their changes cannot be undone.
            max_file_bytes: u64 = 32 * MIB, Kind::Integer(1..=1 << 40), Trust::IfLoosens(is_lower);
            /// In a large project, a recorded agent's hooks keep a process that spares them a scan for each call.
            resident: bool = true, Kind::Bool, Trust::IfLoosens(switches_on);
        };
        /// A provider of the user's own, or changes to a built-in one.
        providers: Named<ProviderSettings> {
            /// The API that the provider speaks.
            dialect: Option<Dialect> = None, Kind::Choice(&["messages", "responses", "chat"]), Trust::Always;
            /// The base URL: without `/v1` for `messages`, with it for the others.
            url: Option<String> = None, Kind::Url, Trust::Always;
            /// The environment variable that holds the API key.
            key_env: Option<String> = None, Kind::Text, Trust::Always;
            /// A shell command that prints the API key.
            key_command: Option<String> = None, Kind::Text, Trust::Always;
            /// The header that carries the key, such as `api-key`; in `authorization` it is a Bearer token.
            key_header: Option<String> = None, Kind::Text, Trust::Always;
            /// Quirks to add for all its models, or with `-` to take away.
            quirks: Vec<String> = Vec::new(), Kind::Switches(Quirk::VARIANTS);
            /// The most tools that it takes in one request.
            max_tools: Option<u32> = None, Kind::Integer(1..=100_000);
            /// The names of the models that slots may run on here; unset, those that it is known to serve or that it lists.
            serves: Vec<String> = Vec::new(), Kind::List;
            /// An HTTP header sent with every request.
            headers: Named<String> = Named::new(), Kind::Secret, Trust::Always;
        };
    }
}

impl Leaf for Dialect {}
impl Leaf for ThinkingStyle {}

fn allows_more_tools(project: &Value, user: &Value) -> bool {
    !user.items().is_empty() && (project.items().is_empty() || adds_items(project, user))
}

fn adds_items(project: &Value, user: &Value) -> bool {
    project.items().iter().any(|item| !user.items().contains(item))
}

fn drops_items(project: &Value, user: &Value) -> bool {
    adds_items(user, project)
}

fn switches_off(project: &Value, user: &Value) -> bool {
    (project, user) == (&Value::Bool(false), &Value::Bool(true))
}

fn names_a_command(project: &Value, _: &Value) -> bool {
    matches!(project, Value::Text(name) if crate::consult::Program::named(name).is_some())
}

fn switches_on(project: &Value, user: &Value) -> bool {
    switches_off(user, project)
}

fn is_lower(project: &Value, user: &Value) -> bool {
    matches!((project, user), (Value::Integer(project), Value::Integer(user)) if project < user)
}

fn asks_less(project: &Value, user: &Value) -> bool {
    let rank =
        |mode: &Value| ["ask", "workspace", "full"].iter().position(|name| *mode == Value::Text(name.to_string()));
    rank(project) > rank(user)
}
