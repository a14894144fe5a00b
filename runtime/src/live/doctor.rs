//! What works on this machine and what does not, each fault with its fix. It asks no model, and changes no setting.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::time::Duration;

use jar_describe::count;
use jar_describe::health::{Finding, Health, ProviderOffer};
use jar_describe::inventory::Entry;
use jar_events::settings::Policy;
use jar_events::skills::Source;
use jar_journal::{Store, Verifier};
use jar_reducers::rules::routing::resolve::Resolver;
use jar_reducers::state::routing::DEFAULT_ROLE;
use jar_workspace::Project;

use crate::live::inventory;
use crate::models::chatgpt::{SignIn, Status};
use crate::models::setup::Setup;
use crate::platform::config::Home;
use crate::platform::{self, process, sandbox};
use crate::tools::lsp::{self, install};
use crate::tools::mcp;
use crate::tools::servers::oauth;
use crate::tools::skills::Skills;
use crate::{Cancel, ModelClient, Servers, Workplace};

/// `jar verify --all` reads the rest.
const SESSIONS_VERIFIED: usize = 10;
const MCP_TIMEOUT: Duration = Duration::from_secs(15);
const GIT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
struct Findings {
    area: &'static str,
    all: Vec<Finding>,
}

impl Findings {
    fn on(&mut self, area: &'static str) -> &mut Self {
        self.area = area;
        self
    }

    fn ok(&mut self, text: impl Into<String>) {
        self.all.push(Finding { area: self.area, verdict: Health::Ok, text: text.into(), fix: None });
    }

    fn warn(&mut self, text: impl Into<String>, fix: impl Into<String>) {
        self.add(Health::Warning, text, fix);
    }

    fn add(&mut self, verdict: Health, text: impl Into<String>, fix: impl Into<String>) {
        self.all.push(Finding { area: self.area, verdict, text: text.into(), fix: Some(fix.into()) });
    }
}

pub fn examine(place: &Workplace, models: &dyn ModelClient, servers: &Servers) -> Vec<Finding> {
    let mut findings = Findings::default();
    store(&place.store, findings.on("store"));
    providers(&place.setup(), models, findings.on("providers"));
    sign_in(&place.home, findings.on("ChatGPT"));
    routing(&place.config.settings.policy, models, findings.on("routing"));
    confinement(findings.on("sandbox"));
    git(&place.project, findings.on("git"));
    language_servers(place, findings.on("language servers"));
    mcp_servers(&servers.mcp(place), findings.on("MCP servers"));
    skills(place.search().skills(), findings.on("skills"));
    settings(place, findings.on("settings"));
    set_up(inventory::take(place, models, servers), findings.on("set-up"));
    first_on_path(findings.on("PATH"));
    for finding in &mut findings.all {
        finding.text = place.secrets.scrub(&finding.text).into();
    }
    findings.all
}

fn store(store: &Store, findings: &mut Findings) {
    let place = store.root().display();
    if let Some(Err(error)) = store.root().ancestors().find(|directory| directory.exists()).map(tempfile::tempfile_in) {
        let fix = "free space, check its permissions, or set JAR_HOME";
        findings.add(Health::Failure, format!("{place} cannot be written: {error}"), fix);
    }
    let mut ids = match store.session_ids() {
        Ok(ids) => ids,
        Err(error) => {
            return findings.add(Health::Failure, error.to_string(), "check the directory, or set JAR_HOME to another");
        }
    };
    let total = count(ids.len() as u64, "session");
    ids.sort_by_cached_key(|id| Reverse(store.log_path(*id).metadata().and_then(|file| file.modified()).ok()));
    ids.truncate(SESSIONS_VERIFIED);
    let (mut verifier, mut intact) = (Verifier::default(), 0);
    for id in ids {
        match verifier.session(store, id).problems.first() {
            Some(problem) => findings.add(
                Health::Failure,
                format!("session {id} is damaged: {}", problem.error),
                format!("`jar verify {id}` says more, and `jar repair {id}` saves what is readable"),
            ),
            None => intact += 1,
        }
    }
    findings.ok(format!("{total} in {place}; the newest were read, and {intact} verified"));
}

fn providers(setup: &Setup<'_>, models: &dyn ModelClient, findings: &mut Findings) {
    let (configured, catalog) = (setup.configured(), models.catalog(&[]));
    if configured.is_empty() {
        let fix = "set a provider's key, such as ANTHROPIC_API_KEY, or run `jar` to find a local server";
        findings.add(Health::Note, "none has a key or is declared", fix);
    }
    for ProviderOffer { name, .. } in configured {
        match catalog.providers.get(&name).map(|provider| (&provider.missing_key, &provider.missing_url)) {
            Some((Some(variable), _)) => {
                findings.add(Health::Note, format!("{name} has no key"), format!("to use it, set {variable}"));
            }
            Some((_, Some(variable))) => {
                findings.add(Health::Note, format!("{name} has no address"), format!("to use it, set {variable}"));
            }
            _ => findings.ok(format!("{name} is set up; no model was asked, as `jar doctor --models` would")),
        }
    }
}

fn sign_in(home: &Home, findings: &mut Findings) {
    match SignIn::of(home).status() {
        Ok(Status::SignedIn { account }) => findings.ok(format!("signed in as {account}")),
        Ok(Status::WithoutPlan { account }) => {
            findings.warn(format!("{account} has not let jar use the plan"), "run `jar login` again and allow it");
        }
        Ok(Status::SignedOut) => findings.add(Health::Note, "nobody is signed in", "to use a plan, run `jar login`"),
        Err(error) => findings.warn(error.to_string(), error.hint()),
    }
}

fn routing(policy: &Policy, models: &dyn ModelClient, findings: &mut Findings) {
    let catalog = models.catalog_with_slots(None);
    if !policy.roles.contains_key(DEFAULT_ROLE) {
        findings.warn("no default model is set", "run `jar`, or `jar config set roles.default PROVIDER/MODEL`");
    }
    for role in policy.roles.keys() {
        match (Resolver { policy, catalog: &catalog }).resolve_role(role).first() {
            Ok(candidate) => findings.ok(format!("{role} runs on {}", candidate.route)),
            Err(problem) => findings.warn(format!("{role}: {problem}"), problem.hint()),
        }
    }
}

fn confinement(findings: &mut Findings) {
    if sandbox::is_available() {
        findings.ok("commands can be confined");
    } else {
        let fix = "unset JAR_SANDBOX, or use a Linux kernel with Landlock or user namespaces";
        findings.warn("there is none, so each command that may write asks first", fix);
    }
    if !sandbox::can_isolate() {
        let text = "user namespaces are refused, so `replay --rerun` and `eval` have no sandbox";
        findings.warn(text, sandbox::namespace_advice());
    }
}

fn git(project: &Project, findings: &mut Findings) {
    let mut command = project.git.command();
    command.arg("--version");
    let project = if project.is_repository() { "a repository" } else { "no repository, which snapshots do not need" };
    match process::capture(command, GIT_TIMEOUT, &Cancel::default()) {
        Ok(ran) if ran.end == process::End::Exited(0) => {
            findings.ok(format!("{}; this project is {project}", String::from_utf8_lossy(&ran.stdout).trim()));
        }
        _ => findings.warn("git cannot be run, so `/commit` will not work", "install git, or set git.path"),
    }
}

fn language_servers(place: &Workplace, findings: &mut Findings) {
    let programs = place.programs();
    let mut missing = Vec::new();
    for language in lsp::languages(&place.config.settings.lsp) {
        let (name, program) = (&language.name, language.command.first().cloned().unwrap_or_default());
        match (&language.problem, programs.find(&program)) {
            (Some(problem), _) => findings.warn(problem, "correct it with `jar config set`"),
            (None, Some(path)) => {
                let verified = install::verification(&programs, name).filter(|_| path.starts_with(&programs.tools_dir));
                let verified = verified.as_deref().unwrap_or("jar did not download or verify it");
                findings.ok(format!("{name}: {} ({verified})", path.display()));
            }
            (None, None) if install::recipe(name).is_some() => {
                let fix = format!("jar doctor --install {name}");
                findings.add(Health::Note, format!("{name}: `{program}` is not installed"), fix);
            }
            (None, None) => missing.push(format!("{program} ({name})")),
        }
    }
    if !missing.is_empty() {
        let fix = "install those that you want, and jar uses them";
        findings.add(Health::Note, format!("not on PATH: {}", missing.join(", ")), fix);
    }
}

fn mcp_servers(servers: &[mcp::Server], findings: &mut Findings) {
    if servers.is_empty() {
        return findings.ok("none is configured");
    }
    std::thread::scope(|scope| {
        let asked: Vec<_> =
            servers.iter().map(|server| (&server.name, scope.spawn(|| server.list(MCP_TIMEOUT)))).collect();
        for (name, answer) in asked {
            match answer.join().unwrap_or_else(|_| Err("asking it failed unexpectedly".into())) {
                Ok(tools) => findings.ok(format!("{name} offers {}", count(tools.len() as u64, "tool"))),
                Err(why) if why.contains(&oauth::command(name)) => {
                    findings.warn(format!("{name}: {why}"), format!("run {}", oauth::command(name)));
                }
                Err(why) => findings
                    .warn(format!("{name}: {why}"), format!("check mcp.servers.{name}, or set its `enabled` to false")),
            }
        }
    });
}

fn skills(Skills { skills, problems }: Skills, findings: &mut Findings) {
    for source in [Source::Project, Source::User, Source::Bundled] {
        let names: Vec<_> = skills.iter().filter(|skill| skill.source == source).map(|skill| &*skill.name).collect();
        if !names.is_empty() {
            findings.ok(format!("{}: {}", source.name(), names.join(", ")));
        }
    }
    let fix = "begin it with front matter that has a `name` and a `description`, or remove it";
    for problem in problems {
        findings.warn(problem, fix);
    }
}

fn settings(place: &Workplace, findings: &mut Findings) {
    let config = &place.config;
    for key in &config.untrusted {
        findings.warn(format!("the project's {key} is ignored"), "read .jar/config.toml, then run `jar trust`");
    }
    for file in &config.untrusted_rule_files {
        findings.warn(format!("ignoring what {file} allows"), "read it, then run `jar trust`");
    }
    for warning in &config.warnings {
        findings.warn(warning, "correct that line, or remove it");
    }
    if config.untrusted.is_empty() && config.untrusted_rule_files.is_empty() && config.warnings.is_empty() {
        findings.ok("none of jar's own is ignored");
    }
    if let Some(hook) = place.status_hook()
        && let Err(why) = hook.run("", &Cancel::default())
    {
        findings.warn(format!("status.command: {why}"), "run it yourself to see why, or unset it");
    }
}

fn set_up(entries: Vec<Entry>, findings: &mut Findings) {
    for Entry { kind, name, from, left_out } in entries {
        let what = if name == from { format!("{kind} {name}") } else { format!("{kind} {name}, from {from}") };
        match left_out {
            None => findings.ok(what),
            Some(why) => {
                let text = format!("{what}, is left out: {why}");
                findings.all.push(Finding { area: findings.area, verdict: Health::Warning, text, fix: None });
            }
        }
    }
}

fn first_on_path(findings: &mut Findings) {
    let own = std::env::current_exe().and_then(std::fs::canonicalize).unwrap_or_default();
    let directories: Vec<PathBuf> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let first = directories.iter().map(|directory| directory.join("jar")).find(|path| platform::is_executable(path));
    let directory = own.parent().unwrap_or(&own).display();
    let fix = format!("put {directory} first in PATH; Java's arguments are still handed to the JDK's jar");
    match first {
        Some(path) if path.canonicalize().is_ok_and(|real| real == own) => {
            findings.ok(format!("`jar` is this program, {}", path.display()));
        }
        Some(path) => {
            findings.warn(format!("`jar` is another program, such as the JDK's archiver: {}", path.display()), fix);
        }
        None => findings.add(Health::Note, "no `jar` is on PATH", fix),
    }
}
