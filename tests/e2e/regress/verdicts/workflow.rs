//! The workflow in docs/ci.md.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use jar_testkit::{Output, skip};
use serde_json::json;

use super::Hooked;
use crate::recording::Recording;
use crate::sandbox::can_confine;
use crate::shipping::actionlint;

const NOBODY: &str = "65534";
/// Builds an editable wheel with no other package, so that pip needs no index.
const BACKEND: &str = r#"import os, zipfile
def build_editable(directory, config_settings=None, metadata_directory=None):
    name = "lib-1-py3-none-any.whl"
    with zipfile.ZipFile(os.path.join(directory, name), "w") as wheel:
        wheel.writestr("lib.pth", os.path.abspath("src") + "\n")
        wheel.writestr("lib-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: lib\nVersion: 1\n")
        wheel.writestr("lib-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("lib-1.dist-info/RECORD", "")
    return name
"#;

fn workflow() -> &'static str {
    let page = include_str!("../../../../docs/ci.md");
    page.split_once("```yaml\n").unwrap().1.split_once("```").unwrap().0
}

fn run_steps() -> Vec<String> {
    let script = |rest: &str| match rest.strip_prefix("|\n") {
        Some(block) => block.lines().take_while(|line| line.starts_with("          ")).collect::<Vec<_>>().join("\n"),
        None => rest.lines().next().unwrap().to_owned(),
    };
    workflow().split("- run: ").skip(1).map(|rest| script(rest).replace("${{ vars.JAR_REPOSITORY }}", "URL")).collect()
}

#[test]
fn actionlint_finds_no_fault() {
    let Some(program) = actionlint() else { return };
    let jar = Recording::new();
    let lint = |text: &str| jar.start(jar.program(&program).arg(jar.write("replays.yml", text))).wait();
    lint(workflow()).success();
    lint(&workflow().replace("always()", "ever()")).exits(1);
}

/// As a runner does: in the checkout, and with what earlier steps have added to `PATH`.
fn run_step(jar: &Recording, script: &str) -> Output {
    let is_root = fs::metadata("/proc/self").unwrap().uid() == 0;
    let mut command = jar.program(if is_root { "setpriv" } else { "env" });
    if is_root {
        jar.start(jar.program("chown").args(["-R", NOBODY]).arg(jar.root())).wait().success();
        command.args(["--reuid", NOBODY, "--regid", NOBODY, "--clear-groups"]);
    }
    let added = jar.root().join("github-path");
    let path = format!("{}/usr/bin:/bin", jar.read(&added).replace('\n', ":"));
    command.args(["bash", "-ec", script]).current_dir(jar.root().join("checkout"));
    jar.start(command.env("PATH", path).env("GITHUB_PATH", added).env("PIP_NO_INDEX", "1")).wait()
}

#[test]
fn its_steps_pass_on_a_healthy_project_and_fail_once_the_bug_is_back() {
    let jar = Recording::new();
    let has_venv =
        jar.program("python3").args(["-c", "import ensurepip"]).output().is_ok_and(|ran| ran.status.success());
    if !can_confine() || !has_venv {
        return skip("it needs the sandbox, and Python with venv");
    }
    jar.write(".gitignore", ".venv/\n__pycache__/\n");
    jar.write("pyproject.toml", "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n");
    jar.write("backend.py", BACKEND);
    jar.write("src/lib.py", "def add(a, b): return a - b\n");
    jar.write("test_add.py", "import lib\nassert lib.add(2, 3) == 5\n");
    for args in [&["init"][..], &["add", "."], &["commit", "-m", "First"]] {
        jar.git(args);
    }
    let install = "python3 -m venv --without-pip .venv && cd .venv/lib/*/site-packages && echo $OLDPWD/src > lib.pth";
    jar.start(jar.program("sh").args(["-c", install])).wait().success();
    let agent = Hooked::begin(&jar, "claude");
    agent.shell(".venv/bin/python -B test_add.py");
    let fix = json!({"file_path": jar.path("src/lib.py"), "old_string": "a - b", "new_string": "a + b"});
    agent.call("Edit", &fix, "sed -i 's/a - b/a + b/' src/lib.py");
    agent.shell(".venv/bin/python -B test_add.py");
    // Under an activated environment.
    agent.call("Bash", &json!({"command": "python3 -B test_add.py"}), "true");
    agent.export("fixtures/add.replay");
    for args in [&["add", "."][..], &["commit", "-m", "Mend"], &["clone", ".", "../checkout"]] {
        jar.git(args);
    }
    fs::remove_dir_all(jar.project()).and_then(|()| fs::create_dir(jar.project())).unwrap();
    fs::remove_dir_all(jar.jar_home()).unwrap();

    let (bin, built) = (jar.root().join("bin"), Path::new(env!("CARGO_BIN_EXE_jar")));
    for (name, script) in [("sudo", "echo \"$*\""), ("cargo", "mkdir -p ~/.cargo/bin && mv ~/built ~/.cargo/bin/jar")] {
        let file = jar.write(bin.join(name), format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
    }
    fs::copy(built, jar.home().join("built")).unwrap();
    jar.write(jar.root().join("github-path"), format!("{}\n", bin.display()));
    let steps = run_steps();
    let said: String = steps.iter().map(|step| run_step(&jar, step).success().stdout()).collect();
    for expected in ["apparmor_restrict_unprivileged_userns=0", "2 final checks passed", "4 calls rerun"] {
        assert!(said.contains(expected), "{said}");
    }
    assert!(jar.read("../checkout/reports/final-checks.xml").contains(r#"tests="1" failures="0""#));

    jar.write("../checkout/src/lib.py", "def add(a, b): return a - b\n");
    let final_checks = steps.iter().find(|step| step.contains("--final-checks")).unwrap();
    run_step(&jar, final_checks).exits(1).stdout_has("regression");
}
