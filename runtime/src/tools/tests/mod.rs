//! Each test makes calls in a scratch project, with arguments as a model would send them.

mod changing;
mod commands;
mod confined;
mod encodings;
mod hiding;
mod reading;
mod searching;

use std::{fs, io};

use serde_json::{Value, from_value, json};

use super::*;

struct Project {
    context: Context,
    _directory: tempfile::TempDir,
}

impl Project {
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let context = Context {
            first_on_path: None,
            own_env: Default::default(),
            cwd: directory.path().canonicalize().unwrap(),
            home: None,
            hidden_env: Vec::new(),
            default_timeout: Duration::from_secs(60),
            access: Access::Anywhere,
            cancel: Cancel::default(),
            secrets: Secrets::default(),
            masks_in_use: Vec::new(),
            closed: Default::default(),
            write_lock: Default::default(),
            launchers: Default::default(),
        };
        Self { context, _directory: directory }
    }

    /// A project with one file, `f`.
    fn with(contents: impl AsRef<[u8]>) -> Self {
        let project = Self::new();
        project.put("f", contents);
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.context.cwd.join(name)
    }

    fn put(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    fn get(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn watch(&self, tool: &str, args: Value, on_output: &mut dyn FnMut(&str)) -> Outcome {
        let call = match tool {
            "read" => from_value(args).map(HostCall::Read),
            "write" => from_value(args).map(HostCall::Write),
            "edit" => from_value(args).map(HostCall::Edit),
            "bash" => from_value(args).map(HostCall::Bash),
            "grep" => from_value(args).map(HostCall::Grep),
            "find" => from_value(args).map(HostCall::Find),
            _ => from_value(args).map(HostCall::Ls),
        };
        let outcome = run(&call.unwrap(), &self.context, on_output);
        assert!(!outcome.text.trim().is_empty());
        outcome
    }

    fn call(&self, tool: &str, args: Value) -> Outcome {
        self.watch(tool, args, &mut |_| {})
    }

    #[track_caller]
    fn text(&self, tool: &str, args: Value) -> String {
        let outcome = self.call(tool, args);
        assert_eq!(outcome.status, Status::Ok, "{}", outcome.text);
        outcome.text
    }

    #[track_caller]
    fn refuses(&self, tool: &str, args: Value, reason: &str) {
        let outcome = self.call(tool, args);
        assert!(outcome.status == Status::Error && outcome.text.contains(reason), "{outcome:?}");
    }
}

fn utf16(text: &str, unit_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit_bytes).collect()
}

/// `text`, which must fit Latin-1, in each form that people save.
fn saved_forms(text: &str) -> Vec<Vec<u8>> {
    let encoded = |text: String| {
        let marked = format!("\u{feff}{text}");
        let latin1 = text.chars().map(|c| c as u8).collect();
        [utf16(&marked, u16::to_le_bytes), utf16(&marked, u16::to_be_bytes), latin1, marked.into(), text.into()]
    };
    [text.to_owned(), text.replace('\n', "\r\n")].into_iter().flat_map(encoded).collect()
}

#[test]
fn paths_resolve_like_a_user_means_them() {
    let mut project = Project::new();
    project.context.home = Some("/home/u".into());
    project.put("@types/a", "");
    let cases = [
        ("./a", "a"),
        ("@a/b", "a/b"),
        ("@types/b", "@types/b"),
        ("~a", "~a"),
        ("/a", "/a"),
        ("~", "/home/u"),
        ("@~/a", "/home/u/a"),
    ];
    for (given, meant) in cases {
        assert_eq!(resolve(&project.context, given), project.path(meant));
    }
}

#[test]
fn a_cancelled_call_does_not_start() {
    let project = Project::with("old");
    project.context.cancel.cancel();
    assert_eq!(project.call("write", json!({"path": "f", "content": "new"})).status, Status::NotRun);
    assert_eq!(project.get("f"), b"old");
}

#[test]
fn output_is_cut_only_past_a_limit_and_between_characters() {
    for fitting in ["x\n".repeat(2000), "x".repeat(50_000)] {
        assert_eq!(cut_output(&fitting), fitting);
    }
    for long in ["x\n".repeat(2001), "€".repeat(20_001), format!("a{}b", "🦀".repeat(20_000))] {
        let cut = cut_output(&long);
        assert!(cut.len() <= 50_000 && cut.lines().count() <= 2000 && !cut.contains('\u{fffd}'));
        assert!(cut.contains("left out") && cut.chars().last() == long.chars().last());
    }
    assert!(cut_output([0xFF; 40_000]).len() <= 50_000);
}
