//! Recording Gemini CLI, through an extension that holds only hooks. Its payloads have no call ids.
//!
//! No option or variable adds hooks to one run: it heeds other settings files only where an administrator owns them.
//! So `jar record` lends it an extension, which is silent in every other run.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use jar_events::models::Dialect;
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use crate::record::RecordError;
use crate::record::status::{Newest, Obstacle, Standing};
use crate::record::wiring::server::Registry;
use crate::record::wiring::{
    Hooks, Installation, Launch, Result, TIMEOUT_SECONDS, Wiring, named_or_in_home, replace, settings,
};

/// Each with its name in the common shape.
const EVENTS: [(&str, &str); 7] = [
    ("SessionStart", "SessionStart"),
    ("BeforeAgent", "UserPromptSubmit"),
    ("BeforeTool", "PreToolUse"),
    ("AfterTool", "PostToolUse"),
    ("AfterAgent", "Stop"),
    ("PreCompress", "PreCompact"),
    ("SessionEnd", "SessionEnd"),
];
const NAME: &str = "jar-record";
const LENT_PREFIX: &str = "jar-run-";
/// Names the lent extension of this run. Gemini CLI hides no variable with this prefix from hooks.
const RUN_VARIABLE: &str = "GEMINI_CLI_JAR_RUN";
const MANIFEST: &str = "gemini-extension.json";
const MAX_HEADER_BYTES: u64 = 4096;

pub(super) struct Attach;

impl Hooks for Attach {
    fn directory(&self) -> Option<PathBuf> {
        Some(named_or_in_home("GEMINI_CLI_HOME", "")?.join(".gemini"))
    }

    fn installation(&self, wiring: &Wiring) -> Installation {
        let files = extension(NAME, &wiring.command());
        Installation::Files(files.map(|(file, text)| (format!("extensions/{NAME}/{file}"), text)).into())
    }

    fn registry(&self, wiring: &Wiring) -> Registry {
        // In an extension, since its settings often have comments, which would be lost.
        let blank =
            json!({"name": "jar-history", "version": "1.0.0", "description": "Asks jar about earlier sessions"});
        let file = wiring.directory.join("extensions/jar-history").join(MANIFEST);
        Registry { extras: json!({"cwd": "${workspacePath}"}), blank, ..Registry::at(file) }
    }

    fn attach(&self, wiring: &Wiring, launch: &mut Launch) -> Result<()> {
        let extensions = wiring.directory.join("extensions");
        let lent = Lent::within(&extensions).map_err(RecordError::file(&extensions))?;
        let name = lent.folder.path().file_name().unwrap_or_default().to_string_lossy().into_owned();
        let command = format!("[ \"${RUN_VARIABLE}\" = {name} ] && {}", wiring.command());
        for (file, text) in extension(&name, &command) {
            replace(&lent.folder.path().join(file), &text)?;
        }
        select(launch, &name);
        launch.environment.push((RUN_VARIABLE, name.into()));
        launch.kept.push(Box::new(lent));
        Ok(())
    }

    fn keep_attached(&self, launch: &mut Launch) {
        select(launch, NAME);
    }

    fn translate(&self, mut payload: Value) -> Value {
        let Some((own, common)) = EVENTS.into_iter().find(|(own, _)| payload["hook_event_name"] == *own) else {
            return payload;
        };
        payload["hook_event_name"] = common.into();
        match own {
            "AfterAgent" => payload["last_assistant_message"] = payload["prompt_response"].take(),
            // It comes before nearly every request, whether or not anything is compacted.
            "PreCompress" if payload["trigger"] == "auto" => payload["hook_event_name"] = own.into(),
            "AfterTool" => translate_result(&mut payload),
            _ => {}
        }
        payload
    }

    fn usual_provider(&self) -> (&'static str, Dialect) {
        ("google", Dialect::Chat)
    }

    fn obstacle(&self, wiring: &Wiring, project: &Path) -> Option<Obstacle> {
        for file in [project.join(".gemini/settings.json"), wiring.directory.join("settings.json")] {
            let found = settings::peek(&file);
            let list = |pointer| found.pointer(pointer).and_then(Value::as_array).cloned().unwrap_or_default();
            if found["hooksConfig"]["enabled"] == false {
                return Some(Obstacle::setting("hooksConfig.enabled", &file));
            }
            if list("/hooksConfig/disabled").contains(&NAME.into()) {
                return Some(Obstacle::setting("hooksConfig.disabled", &file));
            }
            if !list("/security/allowedExtensions").is_empty() {
                return Some(Obstacle::setting("security.allowedExtensions", &file));
            }
        }
        let enablement = settings::peek(&wiring.directory.join("extensions/extension-enablement.json"));
        let covers = |rule: &&str| project.starts_with(rule.trim_start_matches('!').trim_end_matches('*'));
        let rule = enablement[NAME]["overrides"].as_array()?.iter().filter_map(Value::as_str).rfind(covers)?;
        if !rule.starts_with('!') {
            return None;
        }
        let fix = format!("run `gemini extensions enable {NAME}`");
        Some(Obstacle::new(Standing::Disabled, "jar's extension is disabled here", fix))
    }

    fn silence(&self) -> &'static str {
        "Gemini CLI runs jar's hooks neither inside its sandbox nor when --extensions leaves jar's out"
    }

    fn newest_session(&self, directory: &Path) -> Option<Newest> {
        Newest::below(&directory.join("tmp"), 2, |path| {
            let header = BufReader::new(File::open(path).ok()?.take(MAX_HEADER_BYTES)).lines().next()?.ok()?;
            Some(serde_json::from_str::<Value>(&header).ok()?["sessionId"].as_str()?.into())
        })
    }
}

fn extension(name: &str, command: &str) -> [(&'static str, String); 2] {
    let hook = json!({"name": NAME, "type": "command", "command": command, "timeout": TIMEOUT_SECONDS * 1000});
    let hooks: Map<_, _> = EVENTS.iter().map(|(event, _)| ((*event).into(), json!([{"hooks": [hook]}]))).collect();
    let manifest = json!({"name": name, "version": "1.0.0", "description": "Records sessions in jar"});
    [("hooks/hooks.json", format!("{:#}\n", json!({"hooks": hooks}))), (MANIFEST, format!("{manifest:#}\n"))]
}

/// Where the user names extensions, only those are loaded.
fn select(launch: &mut Launch, name: &str) {
    let names_some = |option: &str| ["-e", "--extensions"].contains(&option.split('=').next().unwrap_or_default());
    if let Some(at) = launch.options().iter().position(|option| option.to_str().is_some_and(names_some)) {
        launch.insert(at, [format!("--extensions={name}").into()]);
    }
}

/// The folder of an extension for one run. It is locked, so that a later run can tell when jar was killed.
struct Lent {
    folder: TempDir,
    _lock: File,
}

impl Lent {
    fn within(extensions: &Path) -> io::Result<Self> {
        fs::create_dir_all(extensions)?;
        for entry in extensions.read_dir()?.flatten() {
            let path = entry.path();
            let is_lent = entry.file_name().to_string_lossy().starts_with(LENT_PREFIX)
                && settings::peek(&path.join("hooks/hooks.json")).to_string().contains(RUN_VARIABLE);
            if is_lent && File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok()) {
                let _ = fs::remove_dir_all(path);
            }
        }
        let folder = tempfile::Builder::new().prefix(LENT_PREFIX).tempdir_in(extensions)?;
        let lock = File::open(folder.path())?;
        lock.lock()?;
        Ok(Self { folder, _lock: lock })
    }
}

fn translate_result(payload: &mut Value) {
    let response = payload["tool_response"].take();
    if !response["error"].is_null() {
        payload["hook_event_name"] = "PostToolUseFailure".into();
    }
    payload["tool_response"] = response["llmContent"].clone();
}
