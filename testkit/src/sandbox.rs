//! A throwaway home, store and project in which to run the built binary.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::{API_KEY, ClosedPort, Dialect, ModelServer, Output, Running};

const FIXED_ENVIRONMENT: [(&str, &str); 10] = [
    ("PATH", "/usr/local/bin:/usr/bin:/bin"),
    ("LANG", "C.UTF-8"),
    ("TZ", "UTC"),
    ("ANTHROPIC_API_KEY", API_KEY),
    ("OPENAI_API_KEY", API_KEY),
    ("GIT_CONFIG_NOSYSTEM", "1"),
    ("GIT_AUTHOR_NAME", "test"),
    ("GIT_AUTHOR_EMAIL", "test@example.invalid"),
    ("GIT_COMMITTER_NAME", "test"),
    ("GIT_COMMITTER_EMAIL", "test@example.invalid"),
];

/// Programs run in the project directory and inherit no variable. Every model URL is on loopback.
pub struct Sandbox {
    binary: PathBuf,
    root: PathBuf,
    environment: BTreeMap<String, OsString>,
    closed_port: ClosedPort,
    _directory: TempDir,
}

impl Sandbox {
    /// A sandbox for `binary`, whose model URLs refuse connections until `connect`.
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        let directory = tempfile::Builder::new().prefix("jar-test-").tempdir().expect("create a temporary directory");
        let mut sandbox = Self {
            binary: binary.into(),
            root: directory.path().canonicalize().expect("resolve the temporary directory"),
            environment: FIXED_ENVIRONMENT.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
            closed_port: ClosedPort::reserve(),
            _directory: directory,
        };
        for path in [sandbox.home(), sandbox.tmp(), sandbox.project()] {
            fs::create_dir(path).expect("create a directory of the sandbox");
        }
        for (name, path) in [("HOME", sandbox.home()), ("JAR_HOME", sandbox.jar_home()), ("TMPDIR", sandbox.tmp())] {
            sandbox.set_env(name, path);
        }
        sandbox.disconnect();
        sandbox
    }

    /// Points every provider at `server`.
    pub fn connect(&mut self, server: &ModelServer) {
        self.set_model_url(&server.url());
    }

    /// Points every provider at a closed port.
    pub fn disconnect(&mut self) {
        self.set_model_url(&self.closed_port.url());
    }

    fn set_model_url(&mut self, url: &str) {
        self.set_env("ANTHROPIC_BASE_URL", url);
        self.set_env("OPENAI_BASE_URL", format!("{url}/v1"));
    }

    pub fn set_env(&mut self, name: &str, value: impl Into<OsString>) {
        self.environment.insert(name.to_owned(), value.into());
    }

    pub fn remove_env(&mut self, name: &str) {
        self.environment.remove(name);
    }

    /// The parent of all the other directories.
    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    /// Absent at first, as for a new user.
    pub fn jar_home(&self) -> PathBuf {
        self.root.join("jar-home")
    }

    pub fn tmp(&self) -> PathBuf {
        self.root.join("tmp")
    }

    pub fn project(&self) -> PathBuf {
        self.root.join("project")
    }

    /// `path` within the project. Here and in the other file helpers, an absolute path stands as it is.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.project().join(path)
    }

    /// Writes a file, creating its directories, and returns its absolute path.
    #[track_caller]
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, content));
        assert!(written.is_ok(), "cannot write {}: {written:?}", path.display());
        path
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.path(path);
        match fs::read_to_string(&path) {
            Ok(text) => text,
            Err(error) => panic!("cannot read {}: {error}", path.display()),
        }
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.path(path).exists()
    }

    /// Any program, set up to run in the sandbox. Start it with `start`.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        // Some tests move or delete the project.
        let directory = Some(self.project()).filter(|project| project.is_dir()).unwrap_or_else(|| self.home());
        let mut command = Command::new(program);
        command.env_clear().envs(&self.environment).current_dir(directory).stdin(Stdio::null());
        command
    }

    /// jar with `args`, for a test that needs to adjust the command.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(&self.binary);
        command.args(args);
        command
    }

    /// Starts `command` with its output captured.
    #[track_caller]
    pub fn start(&self, command: &mut Command) -> Running {
        Running::start(command, &self.root)
    }

    /// Starts jar.
    #[track_caller]
    pub fn spawn(&self, args: &[&str]) -> Running {
        self.start(&mut self.command(args))
    }

    /// Runs jar to its end.
    #[track_caller]
    pub fn jar(&self, args: &[&str]) -> Output {
        self.spawn(args).wait()
    }

    #[track_caller]
    pub fn jar_with_stdin(&self, args: &[&str], input: impl AsRef<[u8]>) -> Output {
        let mut file = tempfile::tempfile_in(&self.root).expect("create a file for input");
        file.write_all(input.as_ref()).and_then(|()| file.rewind()).expect("write the input");
        self.start(self.command(args).stdin(file)).wait()
    }

    /// `jar run` with a model of `dialect`, then `args`.
    #[track_caller]
    pub fn run(&self, dialect: Dialect, args: &[&str]) -> Output {
        self.jar(&[&["run", "--model", dialect.model_spec()], args].concat())
    }

    /// Runs git, which must succeed, and returns its trimmed output.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        let mut git = self.program("git");
        git.args(["-c", "init.defaultBranch=main"]).args(args);
        self.start(&mut git).wait().success().stdout().trim_end().to_owned()
    }
}

/// Copies the store into the directory that `JAR_KEEP_STORES` names, under the test's name.
impl Drop for Sandbox {
    fn drop(&mut self) {
        let Some(kept) = std::env::var_os("JAR_KEEP_STORES").filter(|_| self.jar_home().is_dir()) else { return };
        let (thread, unique) = (std::thread::current(), self.root.file_name().unwrap_or_default());
        let copy = Path::new(&kept).join(format!("{}.{}", thread.name().unwrap_or("unnamed"), unique.display()));
        if let Err(error) = Command::new("cp").arg("-R").args([self.jar_home(), copy]).status() {
            eprintln!("cannot keep the store: {error}");
        }
    }
}
