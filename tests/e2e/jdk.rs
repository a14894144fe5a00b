//! Calls that are meant for the JDK's archiver.

use std::path::{Path, PathBuf};

use jar_testkit::Sandbox;

use crate::sandbox::sandbox;

const JAR: &str = env!("CARGO_BIN_EXE_jar");
const ARCHIVER: &str = "printf 'archiver:'; printf ' [%s]' \"$@\"; exit 7";

/// Copies `program` to `dir/jar` from a child process: a file that this one had open could be busy when run.
fn install(sandbox: &Sandbox, program: &Path, dir: &str) -> PathBuf {
    let dir = sandbox.root().join(dir);
    std::fs::create_dir(&dir).unwrap();
    sandbox.start(sandbox.program("install").arg(program).arg(dir.join("jar"))).wait().success();
    dir
}

fn script(sandbox: &Sandbox, dir: &str, body: &str) -> PathBuf {
    install(sandbox, &sandbox.write("script", format!("#!/bin/sh\n{body}\n")), dir)
}

fn set_path(sandbox: &mut Sandbox, after_our_own: &[PathBuf]) {
    let own = Path::new(JAR).parent().unwrap().to_owned();
    sandbox.set_env("PATH", std::env::join_paths([&[own], after_our_own].concat()).unwrap());
}

#[test]
fn the_next_jar_gets_the_arguments_and_decides_the_exit_code() {
    let mut sandbox = sandbox();
    let jdk = script(&sandbox, "jdk", ARCHIVER);
    set_path(&mut sandbox, &[jdk]);
    sandbox.write("args", "--create --file a.jar");
    let output = sandbox.jar(&["cf", "my app.jar", "-C", "classes", "."]);
    assert_eq!(output.exits(7).stdout(), "archiver: [cf] [my app.jar] [-C] [classes] [.]");
    sandbox.jar(&["--list", "--file", "a.jar"]).exits(7);
    sandbox.jar(&["@args"]).exits(7).stdout_has("[@args]");
    for prompt in ["fix", "cut"] {
        assert!(!sandbox.jar(&[prompt]).stdout().contains("archiver:"));
    }
}

#[test]
fn copies_and_wrappers_of_this_jar_do_not_loop() {
    let mut sandbox = sandbox();
    let copy = install(&sandbox, Path::new(JAR), "copy");
    let wrapper = script(&sandbox, "wrapper", &format!("exec '{JAR}' \"$@\""));
    let dirs = [copy, wrapper, script(&sandbox, "jdk", ARCHIVER)];
    set_path(&mut sandbox, &dirs);
    sandbox.jar(&["xf", "a.jar"]).exits(7);
    set_path(&mut sandbox, &dirs[..2]);
    sandbox.jar(&["xf", "a.jar"]).exits(2).stderr_has("JDK's archiver").stderr_has("hint:");
}
