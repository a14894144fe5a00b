//! What a project brings: rules, settings, commands, and what its hooks print. The first line says which it is.

use std::fs;
use std::time::Duration;

use jar_events::hooks::{HookEvent, Verdict};
use jar_events::settings::Policy;
use jar_hash::Hash;
use jar_reducers::limits::MAX_HOOK_TEXT_BYTES;
use jar_reducers::rules::hooks::Matcher;
use jar_reducers::rules::permissions::listed::{Anchors, List, Rule, Use, rule_against};
use jar_runtime::live::{HookOutput, instructions};
use jar_runtime::platform::config::hooks::OwnHook;
use jar_runtime::platform::config::{self, Home};
use jar_runtime::platform::process::{Captured, End};
use jar_runtime::tools::skills::placeholders::{Syntax, Values};
use jar_session::Secrets;
use tempfile::tempdir;

const FILES: [&str; 10] = [
    ".claude/settings.json",
    ".mcp.json",
    ".jar/config.toml",
    "CLAUDE.md",
    ".claude/rules/rule.md",
    ".claude/commands/command.md",
    ".claude/skills/skill/SKILL.md",
    ".claude/agents/agent.md",
    ".codex/prompts/prompt.md",
    ".pi/prompts/prompt.md",
];

pub(super) fn check(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let Some((kind, rest)) = text.split_once('\n') else { return false };
    let (first, more) = rest.split_once('\n').unwrap_or((rest, ""));
    match kind {
        "rule" => rule(first, more.trim_end()),
        "template" => template(first, more),
        "output" => hook_output(rest),
        path => FILES.contains(&path) && project_file(path, rest),
    }
}

/// A rule reads alike from its own text, and a deny rule covers all that the same allow rule would.
fn rule(text: &str, subject: &str) -> bool {
    _ = Matcher::parse(text);
    let anchors = Anchors { root: "/project".into(), cwd: "/project/src".into(), home: Some("/home/user".into()) };
    let Ok(deny) = Rule::parse(text, List::Deny) else { return false };
    assert_eq!(Rule::parse(&deny.text, List::Deny).as_ref(), Ok(&deny));
    let mut permissions = Policy::default().permissions;
    permissions.deny = vec![text.to_owned()];
    _ = rule_against(&permissions, &anchors, subject);
    for wanted in [Use::Read, Use::Edit] {
        for glob in deny.globs(wanted, &anchors) {
            _ = (glob.matches(subject), glob.reaches_into(subject));
        }
    }
    if let Ok(allow) = Rule::parse(text, List::Allow) {
        assert!(deny.covers_tool(subject) || !allow.covers_tool(subject));
        _ = (allow.covers_host(subject), allow.covers_skill(subject), allow.globs(Use::Read, &anchors));
    }
    true
}

/// Text without a placeholder stays as it is, in each maker's syntax.
fn template(typed: &str, body: &str) -> bool {
    let (names, variables) = (["issue".to_owned()], [("CLAUDE_SESSION_ID", "s")]);
    let fills = [Syntax::Claude, Syntax::Codex, Syntax::Pi].map(|syntax| {
        let filled = Values::new(syntax, body, typed, &names, &variables).fill(body, |_| Ok(()));
        assert!(body.contains('$') || filled.as_deref() == Ok(body), "{filled:?}");
        filled.is_ok()
    });
    fills.contains(&true)
}

/// A refusal has a reason, only a hook before a call can allow it, and no text is long or acts on a terminal.
fn hook_output(printed: &str) -> bool {
    let mut is_understood = false;
    for event in [HookEvent::SessionStart, HookEvent::UserPromptSubmit, HookEvent::PreToolUse, HookEvent::Stop] {
        let hook = OwnHook {
            id: Hash::default(),
            event,
            matcher: String::new(),
            condition: None,
            command: "true".into(),
            args: None,
            timeout: Duration::from_secs(1),
            is_async: false,
            post: None,
            scripts: None,
        };
        for code in [0, 1, 2] {
            let ran = Captured { end: End::Exited(code), stdout: printed.into(), stderr: Vec::new() };
            let said = HookOutput::of(&hook, event, Ok(ran), &Secrets::default());
            assert!(said.verdict < Verdict::Block || said.reason.is_some());
            assert!(said.verdict != Verdict::Allow || (code == 0 && event == HookEvent::PreToolUse));
            for text in [said.reason, said.context, said.message].into_iter().flatten() {
                assert!(text.len() < MAX_HOOK_TEXT_BYTES + 100 && !text.contains('\u{1b}'), "{text:?}");
            }
            is_understood |= code == 0 && said.verdict != Verdict::Failed;
        }
    }
    is_understood
}

/// Whatever a project says, none of its hooks and servers is in force before it is trusted.
fn project_file(path: &str, text: &str) -> bool {
    let directory = tempdir().unwrap();
    let (home, root) = (Home::at(directory.path().join("home")), directory.path().join("project"));
    fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
    fs::write(root.join(path), text).unwrap();
    let Ok(mut loaded) = config::load_for_session(&home, &root, &[]) else { return false };
    assert!(loaded.hooks.in_force.is_empty(), "{:?}", loaded.hooks.in_force);
    assert!(loaded.servers.in_use.is_empty(), "a server would be started");
    instructions::ask_for_trust(&home, &root, &mut loaded.consent);
    _ = instructions::of_project(&root, &[], &Secrets::default());
    true
}
