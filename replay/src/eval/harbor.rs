//! A task as a directory for Harbor, which runs it in a container and judges it as `jar eval` does.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use jar_journal::{EntryKind, Objects};
use jar_reducers::plain::one_line;
use jar_session::text::shell_quoted;
use jar_session::{Error, Result};
use jar_workspace::{FileState, RelPath, checkout, each_file, lookup};
use serde_json::json;

use super::Task;
use super::test_files::{CONFIGURATION, TEST_DIRECTORIES, TEST_NAMES};

const AGENT_SECONDS: u64 = 1800;
const DESCRIPTION_COLUMNS: usize = 120;
/// What the image installs there has tests of its own.
const DEPENDENCIES: &str = ".git node_modules .venv venv target";

/// By a file at the project's top: the base image, and how dependencies are installed. The first that fits gives the image.
const STACKS: [(&str, &str, &str); 7] = [
    ("Cargo.toml", "rust:1-bookworm", "cargo fetch"),
    ("go.mod", "golang:1-bookworm", "go mod download"),
    ("package.json", "node:22-bookworm", "npm install --no-package-lock"),
    ("requirements.txt", PYTHON, "pip install -r requirements.txt"),
    ("requirements-dev.txt", PYTHON, "pip install -r requirements-dev.txt"),
    ("setup.py", PYTHON, "pip install -e ."),
    // It may hold no more than the settings of tools.
    ("pyproject.toml", PYTHON, "! grep -q '^.project' pyproject.toml || pip install -e ."),
];
/// It has git, make and a C compiler too.
const PYTHON: &str = "python:3.12-bookworm";
const PYTHON_TOOLS: [&str; 6] = ["pytest", "ruff", "mypy", "tox", "uv", "flake8"];

/// Fills the empty `directory`.
pub fn write(task: &Task, check_timeout: Duration, directory: &Path) -> Result<()> {
    let root = &task.end.root;
    if root.contains(|c: char| c.is_control() || "\"'\\$".contains(c)) {
        let cause = format!("a Dockerfile cannot name the recorded project path {root:?}");
        return Err(Error::failed(cause, "record the session in a directory with a plainer name"));
    }
    let out = Writer { task, directory };
    out.file("task.toml", manifest(task, check_timeout))?;
    out.file("environment/Dockerfile", dockerfile(task)?)?;
    checkout::write_tree(task.session.history(), task.start.tree.0, &directory.join("environment/project"))?;
    // Each prompt is a step. Only the last is judged, so the agent never finds the recorded tests.
    let mut step = String::new();
    for (index, prompt) in task.prompts.iter().enumerate() {
        if task.prompts.len() > 1 {
            step = format!("steps/{}/", step_name(index));
        }
        out.file(format!("{step}instruction.md"), format!("{prompt}\n"))?;
        if index + 1 < task.prompts.len() {
            out.script(&format!("{step}tests/test.sh"), &format!("{REWARD}echo 0 > \"$logs/reward.txt\"\n"))?;
            out.script(&format!("{step}solution/solve.sh"), "# The last step has the whole solution.\n")?;
        }
    }
    out.tests(&format!("{step}tests"))?;
    out.solution(&format!("{step}solution"))
}

const REWARD: &str = "logs=${1:-/logs/verifier}\nmkdir -p \"$logs\"\n";

fn step_name(index: usize) -> String {
    format!("prompt-{}", index + 1)
}

/// JSON's strings and lists are TOML's too.
fn manifest(task: &Task, check_timeout: Duration) -> String {
    let id = task.session.id();
    let has_steps = task.prompts.len() > 1;
    let mut text = String::from("schema_version = \"1.4\"\n");
    if has_steps {
        text += "multi_step_reward_strategy = \"final\"\n";
    }
    let description = json!(one_line(&task.prompts[0], DESCRIPTION_COLUMNS));
    text += &format!("\n[task]\nname = \"jar/{id}\"\ndescription = {description}\n");
    text += &format!("\n[metadata]\njar_session = \"{id}\"\n");
    text += &format!("\n[agent]\ntimeout_sec = {AGENT_SECONDS}\n");
    text += &format!("\n[verifier]\ntimeout_sec = {}\n", check_timeout.as_secs() * task.checks.len() as u64);
    text += "\n[environment]\nbuild_timeout_sec = 1200\n";
    if has_steps {
        text.extend((0..task.prompts.len()).map(|index| format!("\n[[steps]]\nname = \"{}\"\n", step_name(index))));
    }
    text
}

fn dockerfile(task: &Task) -> Result<String> {
    let mut stacks = Vec::new();
    for stack @ (marker, ..) in STACKS {
        if lookup(task.session.history(), task.start.tree.0, &marker.parse()?)?.is_some() {
            stacks.push(stack);
        }
    }
    let (image, root) = (stacks.first().map_or(PYTHON, |(_, image, _)| image), &task.end.root);
    let mut text = format!("FROM {image}\nCOPY {}\nWORKDIR {root}\n", json!(["project/", format!("{root}/")]));
    text += "RUN git init -q && git add -A \\\n";
    text += " && git -c user.name=jar -c user.email=jar@example.invalid commit -q --allow-empty -m Start\n";
    text += "# Guessed from the project's files: add whatever else its checks need.\n";
    text.extend(stacks.iter().filter(|stack| stack.1 == image).map(|(.., install)| format!("RUN {install}\n")));
    if image == PYTHON {
        let words = || task.checks.iter().flat_map(|check| check.command.split([' ', '/']));
        let tools: Vec<_> = PYTHON_TOOLS.into_iter().filter(|tool| words().any(|word| word == *tool)).collect();
        if !tools.is_empty() {
            text += &format!("RUN pip install {}\n", tools.join(" "));
        }
        // A snapshot holds no virtual environment, and a check may name one.
        for name in [".venv", "venv"] {
            if words().any(|word| word == name) {
                text += &format!("RUN ln -s /usr/local {name} && touch /usr/local/bin/activate\n");
            }
        }
    }
    if !task.cwd.is_root() && !task.cwd.to_string().contains(['"', '\'', '$']) {
        text += &format!("WORKDIR {}\n", task.cwd);
    }
    Ok(text)
}

fn word(path: &RelPath) -> String {
    shell_quoted(&format!("./{}", path.as_path().display()))
}

struct Writer<'a> {
    task: &'a Task,
    directory: &'a Path,
}

impl Writer<'_> {
    fn tests(&self, folder: &str) -> Result<()> {
        let Task { session, end, tests, work, checks, .. } = self.task;
        let mut recorded = Vec::new();
        each_file(session.history(), [end.tree.0], |path, file| {
            if tests.holds(&path) {
                recorded.push((path, file));
            }
        })?;
        let any = |test: &str, patterns: Vec<String>| {
            patterns.iter().map(|pattern| format!("{test} {}", shell_quoted(pattern))).collect::<Vec<_>>().join(" -o ")
        };
        let each = |list: &str| list.split_whitespace().map(String::from).collect::<Vec<_>>();
        let below = each(TEST_DIRECTORIES).iter().map(|name| format!("*/{name}/*")).collect();
        let names = [each(TEST_NAMES), each(CONFIGURATION)].concat();
        let spared: String = tests.left_to_the_try.iter().map(|path| format!(" ! -path {}", word(path))).collect();
        let mut script = format!("{REWARD}echo 0 > \"$logs/reward.txt\"\n{}", self.entrance());
        script += "# The tests and their configuration become the recorded ones.\n";
        script += &format!("find . \\( {} \\) -prune -o ! -type d \\\n", any("-name", each(DEPENDENCIES)));
        script += &format!("  \\( {} -o {} \\) \\\n", any("-path", below), any("-name", names));
        script += &format!(" {spared} -exec rm -f {{}} +\n");
        for gone in work.iter().filter(|change| change.new.is_none() && tests.holds(&change.path)) {
            script += &format!("rm -f {}\n", word(&gone.path));
        }
        script += &self.copies(folder, recorded)?;
        script.extend(checks.iter().map(|check| format!("bash -c {} || exit 0\n", shell_quoted(&check.line()))));
        script += "echo 1 > \"$logs/reward.txt\"\n";
        self.script(&format!("{folder}/test.sh"), &script)
    }

    fn solution(&self, folder: &str) -> Result<()> {
        let work = &self.task.work;
        let mut script = format!("set -e\n{}", self.entrance());
        let deleted = work.iter().filter(|change| change.new.is_none());
        script.extend(deleted.map(|change| format!("rm -f {}\n", word(&change.path))));
        let written = work.iter().filter_map(|change| Some((change.path.clone(), change.new?)));
        script += &self.copies(folder, written.collect())?;
        self.script(&format!("{folder}/solve.sh"), &script)
    }

    fn entrance(&self) -> String {
        let put = r#"put() { rm -rf "$1" && mkdir -p "$(dirname "$1")" && cp "$files/$1" "$1"; }"#;
        format!(
            "files=$(cd \"$(dirname \"$0\")\" && pwd)/files\n{put}\ncd {} || exit\n",
            shell_quoted(&self.task.end.root)
        )
    }

    /// Stores `files` beside a script, and gives its lines that put them in place. Harbor takes no links.
    fn copies(&self, folder: &str, files: Vec<(RelPath, FileState)>) -> Result<String> {
        let (objects, mut lines) = (self.task.session.history(), String::new());
        for (path, file) in files.iter().filter(|(_, file)| !Objects::is_redacted(objects, &file.hash)) {
            let (content, name) = (objects.object(&file.hash)?, word(path));
            if file.kind == EntryKind::Symlink {
                let target = shell_quoted(&String::from_utf8_lossy(&content));
                lines += &format!("rm -rf {name} && mkdir -p \"$(dirname {name})\" && ln -s -- {target} {name}\n");
                continue;
            }
            self.file(Path::new(folder).join("files").join(path.as_path()), content)?;
            lines += &format!("put {name}\n");
            if file.mode & 0o100 != 0 {
                lines += &format!("chmod +x {name}\n");
            }
        }
        Ok(lines)
    }

    fn script(&self, path: &str, text: &str) -> Result<()> {
        self.file(path, format!("#!/bin/bash\n{text}"))?;
        let place = self.directory.join(path);
        fs::set_permissions(&place, fs::Permissions::from_mode(0o755)).map_err(cannot_write(&place))
    }

    fn file(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Result<()> {
        let place = self.directory.join(path);
        let made = place.parent().map_or(Ok(()), fs::create_dir_all);
        made.and_then(|()| fs::write(&place, content)).map_err(cannot_write(&place))
    }
}

fn cannot_write(path: &Path) -> impl FnOnce(std::io::Error) -> Error {
    move |cause| Error::failed(format!("cannot write {}: {cause}", path.display()), "name a place with free space")
}
