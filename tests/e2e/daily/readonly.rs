//! Looking without changing: read-only phases, and the files of workers.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use jar_events::settings::Policy;
use jar_hash::Hash;
use jar_reducers::tools::read_only::{classify, inspecting_entries};
use jar_testkit::{Reply, corpus, skip, wait_until};
use serde_json::{Value, json};

use crate::recording::{Recording, bash, paths_under};
use crate::sandbox::{can_confine, sandbox};
use crate::trees::write;
use crate::workers::{PARENT, Team, delegate, tell, worker};

const INSPECTING: &str = r#"cd src && ls ¦ ls *.py ¦ grep -rn add . 2>/dev/null ¦ cat a; echo ---; cat b ¦ ls ~/a $HOME
    git branch ¦ git branch -avv ¦ git branch --show-current ¦ git branch --list 'a*' ¦ git branch -r --contains HEAD
    git tag ¦ git tag -l 'v*' --sort=-v:refname ¦ git remote -v ¦ git stash list ¦ git reflog -5 ¦ git worktree list
    git blame -L 1,5 a ¦ git grep -n add -- '*.py' ¦ git -C lib --no-pager log 2>&1 | head ¦ git show HEAD@{1}
    git config user.name ¦ git config --global --get user.name ¦ git diff $(git merge-base main HEAD)..HEAD
    jq -r '.a | keys[]' < a.json ¦ nl -ba a | sed -n 1,5p ¦ sed 's/a/b/g' *.txt ¦ rg --glob=*.rs a src/{b,c}
    awk -F, '$2 > 1 {print $1 " -> " $2}' a ¦ cut -d: -f1 a | tr a b ¦ diff <(sort -u a) <(sort b) ¦ xxd -l 16 a
    for f in *.py; do echo "== $f"; sed -n 1,5p "$f"; wc -l < "$f"; done ¦ d=src; find "$d" -name '*.rs'
    find . -name '*.rs' -exec grep -l a {} + ¦ find . -type f -exec wc -l {} \; ¦ ls | xargs -I{} cat {}
    git ls-files | xargs wc -l ¦ wc -l $(git ls-files) ¦ ls | while read -r f; do head -1 "$f"; done
    [ -f a ] && cat a || echo none ¦ if [ ! -d a ]; then ls; fi ¦ test -e a ¦ (cd a; ls) ¦ { ls; pwd; } >/dev/null
    LC_ALL=C sort a ¦ node --version ¦ command -v jq ¦ timeout 5 grep -r a . ¦ ls &>/dev/null ¦ echo a >&2
    printf '%s\n' a ¦ cd a && grep "\$(b" c ¦ set -euo pipefail; ls ¦ cd a⏎⏎# look⏎ls ¦ cd a && grep "b$" c"#;

/// Each writes, or can reach what the sandbox leaves open.
const NOT_INSPECTING: &str = r#"echo a > b ¦ ls 2>err ¦ ls >> a ¦ ls &> a ¦ ls >& a ¦ ls > $a ¦ cat <<E⏎a⏎E ¦ ls | tee a
    cd a && rm b ¦ echo $(rm a) ¦ echo `rm a` ¦ cat <(rm a) ¦ for f in *; do rm $f; done ¦ (touch a) ¦ ls & ¦ $a ¦ ./ls
    curl a ¦ kill 1 ¦ python3 a.py ¦ sh -c ls ¦ env rm a ¦ timeout 5 rm a ¦ time rm a ¦ command rm a ¦ node a --version
    cat < /dev/tcp/127.0.0.1/1 ¦ a=/dev/tcp/127.0.0.1/1; cat < $a ¦ PATH=. ls ¦ PATH=.; ls ¦ for PATH in .; do ls; done
    git branch a ¦ git branch -v a ¦ git branch -D a ¦ git branch -m a ¦ git branch --unset-upstream ¦ git branch $a
    git tag a ¦ git tag -a a ¦ git tag -d a ¦ git remote add a b ¦ git remote update ¦ git stash ¦ git stash pop
    git reflog expire --all ¦ git config a.b c ¦ git config --unset a.b ¦ git config edit ¦ git worktree add a
    git -C a push ¦ git -C {a,push} log ¦ git -C a -c b=c log ¦ for a in log push; do git $a; done ¦ git grep -Ovi a
    find . -exec rm {} + ¦ find . -exec ls {} + -delete ¦ find . -{delete,print} ¦ find . $(echo -delete) ¦ find $a
    a=-delete; find . $a ¦ a=b; read a; find $a ¦ find . 2>/dev/null -delete ¦ find . 2>&- -delete ¦ find . -exec sort -o a {} +
    ls | xargs rm ¦ ls | xargs find ¦ ls | xargs -I{} sh -c {} ¦ sed -i s/a/b/ *.py ¦ sed 'w a' b ¦ sed "$a" b ¦ uniq *.txt
    awk '{print > "a"}' ¦ awk 'BEGIN {system("a")}' ¦ awk '{print | "sh"}' ¦ awk -f a ¦ awk -i inplace 1 a ¦ xxd a b
    printf -v a b ¦ [ a > b ] ¦ [[ a -eq 1 ]] ¦ echo $((a)) ¦ echo ${a@P} ¦ ls() { rm a; }; ls ¦ cd a⏎\rm b"#;

fn lines(table: &str) -> impl Iterator<Item = String> {
    table.lines().flat_map(|row| row.trim().split(" ¦ ")).map(|case| case.replace('⏎', "\n"))
}

#[test]
fn everyday_inspection_passes_and_nothing_else() {
    let allowed = Policy::default().read_only.commands;
    let refused = lines(INSPECTING).filter_map(|line| Some((inspecting_entries(&line, &allowed).err()?, line)));
    let passed = lines(NOT_INSPECTING).filter(|line| inspecting_entries(line, &allowed).is_ok());
    assert_eq!((Vec::from_iter(refused), Vec::from_iter(passed)), (vec![], vec![]));
}

/// Adds the command of each call of a shell tool, in any agent's format.
fn collect_commands(value: &Value, found: &mut BTreeSet<String>) {
    const SHELL_TOOLS: [&str; 5] = ["bash", "shell", "shell_command", "exec_command", "run_shell_command"];
    let name = ["name", "tool", "toolName"].iter().find_map(|key| value[key].as_str());
    if name.is_some_and(|name| SHELL_TOOLS.contains(&name.to_lowercase().as_str())) {
        for given in [&value["input"], &value["arguments"], &value["args"], &value["state"]["input"]] {
            let parsed = given.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
            let arguments = parsed.as_ref().unwrap_or(given);
            let command = arguments.get("command").unwrap_or(&arguments["cmd"]);
            let line = command.as_array().and_then(|words| words.last()).unwrap_or(command);
            found.extend(line.as_str().filter(|line| !line.is_empty()).map(String::from));
        }
    }
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect_commands(item, found)),
        Value::Object(fields) => fields.values().for_each(|field| collect_commands(field, found)),
        _ => {}
    }
}

#[test]
fn the_corpus_commands_that_only_read_pass_and_no_others() {
    let Some(corpus) = corpus() else { return };
    let mut commands = BTreeSet::new();
    for path in paths_under(&corpus) {
        let extension = path.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
        if matches!(extension, "json" | "jsonl") {
            let text = fs::read_to_string(&path).unwrap();
            let records = if extension == "json" { vec![text.as_str()] } else { text.lines().collect() };
            for record in records.into_iter().filter_map(|record| serde_json::from_str(record).ok()) {
                collect_commands(&record, &mut commands);
            }
        }
    }
    let labels: BTreeMap<_, _> =
        include_str!("corpus-commands.tsv").lines().filter_map(|row| row.split_once('\t')).collect();
    assert_eq!(commands.len(), labels.len());
    let reads = |line: &&String| labels[&Hash::of(line.as_bytes()).to_string()[..12]] == "reads";
    let (reading, others): (Vec<_>, Vec<_>) = commands.iter().partition(reads);
    let allowed = Policy::default().read_only.commands;
    let passes = |line: &&String| inspecting_entries(line, &allowed).is_ok();
    assert_eq!(others.iter().copied().find(passes), None);
    let passed = reading.iter().copied().filter(passes).count();
    let strictly = reading.iter().filter(|line| classify(line, &allowed).is_ok()).count();
    let figures = format!("| Only read | {} | {passed} | {strictly} |", reading.len());
    assert!(passed * 100 >= reading.len() * 95, "{figures}");
    let manual = fs::read_to_string(crate::repository::root().join("docs/reference/rules.md")).unwrap();
    assert!(manual.contains(&figures), "the manual should say {figures}");
}

#[test]
fn without_a_sandbox_the_strict_rules_stay() {
    let mut sandbox = sandbox();
    if can_confine() {
        sandbox.jar(&["policy", "cd src && ls *.py"]).success().stdout_has("in the sandbox: matches `cd`, `ls`");
    }
    sandbox.set_env("JAR_SANDBOX", "off");
    sandbox.jar(&["policy", "cd src && ls *.py"]).exits(1).stderr_has("not available here");
}

#[test]
fn plan_mode_runs_an_inspection_only_in_the_sandbox_and_charges_nothing() {
    for is_confined in BTreeSet::from([false, can_confine()]) {
        let with_sandbox = |mut recording: Recording| {
            recording.sandbox.set_env("JAR_SANDBOX", if is_confined { "on" } else { "off" });
            Some(recording)
        };
        let team = Team::with_files(&[("src/a.py", "marmot\n")]).set_up(with_sandbox).unwrap();
        let calls = [bash("cd src && tr a-z A-Z < a.py 2>/dev/null"), bash("echo b > src/a.py")];
        team.lead(&["--plan", "Look."], calls);
        assert_eq!(team.last_request_of(PARENT).contains("MARMOT"), is_confined);
        assert_eq!(team.read("src/a.py"), "marmot\n");
        assert_eq!(team.state()["review_load"]["points"], 0);
        team.assert_sound();
    }
}

#[test]
fn a_debugger_runs_the_program_in_a_copy_that_is_thrown_away() {
    for mode in [&[][..], &["--plan"]] {
        if !mode.is_empty() && !can_confine() {
            return skip("there is no sandbox here");
        }
        let team =
            Team::with_files(&[(".gitignore", "*.log\n"), ("run.sh", "echo crash$((40 + 2)) | tee run.log out\n")]);
        team.commit_all();
        let before = team.tree();
        team.script(1, [bash("sh run.sh; echo probe >> run.sh")]);
        let debugger = Reply::calling("delegate", json!({"prompt": "Why?", "preset": "debugger"}));
        team.lead(&[mode, &["Go."]].concat(), [debugger, worker("wait", 1)]);
        team.assert_heard(1, &["crash42"]);
        assert!(team.worktrees().is_empty());

        team.script(1, [bash("cat run.log out | tr a-z A-Z")]);
        team.go_on([tell("follow_up", 1, "Again."), worker("wait", 1), worker("stop", 1)]);
        team.assert_heard(1, &["CRASH42\nCRASH42"]);
        assert_eq!(team.tree(), before);
        assert!(team.worktrees().is_empty());
        assert_eq!(team.git(&["worktree", "list"]).lines().count(), 1);
        team.assert_sound();
    }
}

#[test]
fn a_workers_tests_see_its_own_source_and_change_nothing_of_the_parents() {
    let team = Team::with_files(&[
        (".gitignore", "node_modules/\n.venv/\ntarget/\n__pycache__/\n.env\n*.db\n"),
        ("lib/index.js", "module.exports = 'old'\n"),
        ("src/calc.py", "value = 'old'\n"),
        ("node_modules/dep/index.js", "module.exports = 'dep'\n"),
        ("target/stale", ""),
        (".env", "MODE=local\n"),
        ("dev.db", "rows\n"),
    ]);
    symlink("../lib", team.path("node_modules/lib")).unwrap();
    let made = team.program("python3").args(["-m", "venv", "--without-pip", ".venv"]).output();
    if !made.is_ok_and(|made| made.status.success()) {
        return skip("there is no Python");
    }
    let packages = paths_under(&team.path(".venv/lib")).into_iter().find(|path| path.ends_with("site-packages"));
    fs::write(packages.unwrap().join("__editable__.calc.pth"), team.path("src").to_str().unwrap()).unwrap();
    let launcher = format!("#!{}\nimport calc\nprint('python', calc.value)\n", team.path(".venv/bin/python").display());
    fs::set_permissions(team.write(".venv/bin/check", launcher), fs::Permissions::from_mode(0o755)).unwrap();
    team.commit_all();
    let activated = |mut recording: Recording| {
        let path = format!("{}:{}", recording.path(".venv/bin").display(), std::env::var("PATH").unwrap());
        recording.sandbox.set_env("PATH", path);
        recording.sandbox.remove_env("TMPDIR");
        Some(recording)
    };
    let team = team.set_up(activated).unwrap();
    let before = team.tree();
    team.leave_unmerged([
        bash("echo \"module.exports = 'new'\" > lib/index.js; echo \"value = 'new'\" > src/calc.py"),
        bash("check; node -p \"['node', require('lib'), require('dep')].join(' ')\"; cat .env; ls -d target"),
        bash("echo > node_modules/dep/index.js; echo test >> dev.db; mktemp >/dev/null && echo temp$((1 + 1))"),
    ]);
    team.assert_heard(1, &["python new\nnode new dep\nMODE=local", "No such file", "temp2"]);
    assert_eq!(team.tree(), before);

    team.go_on([worker("stop", 1)]);
    team.assert_heard(PARENT, &["Applied: 2 files", "- dev.db: it differs"]);
    assert_eq!([team.read("dev.db"), team.read("src/calc.py")], ["rows\n", "value = 'new'\n"]);
    assert_eq!(team.read("node_modules/dep/index.js"), "module.exports = 'dep'\n");
    team.assert_sound();
}

#[test]
fn untouched_copies_of_ignored_files_keep_no_worktree() {
    let team = Team::with_files(&[(".gitignore", ".env\nvendor/\n"), (".env", "A=1\n"), ("vendor/a/b.php", "b\n")]);
    team.leave_unmerged([bash("cat .env vendor/a/b.php > seen")]);
    team.write(".env", "A=2\n");
    team.go_on([worker("stop", 1)]);
    assert_eq!([team.read("seen"), team.read(".env")], ["A=1\nb\n", "A=2\n"]);
    assert!(team.worktrees().is_empty());
}

#[test]
fn a_branch_has_its_workers_files_as_they_were_at_the_branch_point() {
    let team = Team::with_files(&[(".gitignore", "*.local\n")]);
    let [first, second] = ["first", "second"].map(|name| team.root().join(name));
    let until = |gate: &std::path::Path| format!("until [ -e '{}' ]; do sleep 0.05; done", gate.display());
    let waiting = bash(&format!("touch waiting.local; {}", until(&second)));
    team.script(1, [write("early.txt", "e\n"), bash("echo n > notes.local"), waiting, write("late.txt", "l\n")]);
    let mark = bash(&format!("{}; echo mark$((1 + 1))", until(&first)));
    team.script(PARENT, [delegate(&[("worktree", "Write.")]), mark, worker("wait", 1), worker("discard", 1)]);
    let running = team.begin(&["Go."], []);
    wait_until(|| team.worktrees().iter().any(|worktree| worktree.join("waiting.local").exists()));
    fs::write(first, "").unwrap();
    wait_until(|| team.server.requests().iter().any(|request| request.contains("mark2")));
    fs::write(second, "").unwrap();
    running.wait().success();
    team.worktrees().iter().for_each(|worktree| fs::remove_dir_all(worktree).unwrap());

    let is_mark = |event: &&Value| event.to_string().contains("mark2");
    let seq = team.events().iter().find(is_mark).unwrap()["seq"].clone();
    team.lead(&["--resume", &format!("1@{seq}"), "Apply it."], [worker("stop", 1)]);
    let files = ["early.txt", "notes.local", "late.txt"].map(|path| team.exists(path));
    assert_eq!(files, [true, true, false]);
    team.assert_sound();
}
