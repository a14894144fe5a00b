//! Each case runs under every combination of layers that this system has.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::PathBuf;
use std::time::Duration;

use super::*;
use crate::Cancel;
use crate::platform::process::{self, Captured, End};

/// Commands run in `project`. It and `cache` are writable; `outside` and `project/store` are not.
struct Scene {
    top: PathBuf,
    layers: Layers,
    _directory: tempfile::TempDir,
}

fn scenes() -> Vec<Scene> {
    let has = |layers: &Layers| {
        let has = (!layers.mounts || mounts::is_supported()) && (!layers.landlock || landlock::is_supported());
        if !has {
            eprintln!("skipped: this system lacks {layers:?}");
        }
        has
    };
    let all = [(true, true), (true, false), (false, true)].map(|(mounts, landlock)| Layers { mounts, landlock });
    all.into_iter().filter(has).map(Scene::new).collect()
}

impl Scene {
    fn new(layers: Layers) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let top = directory.path().canonicalize().unwrap();
        for name in ["project", "project/store", "project/inner", "cache", "outside"] {
            fs::create_dir(top.join(name)).unwrap();
            fs::write(top.join(name).join("f"), "old").unwrap();
        }
        Self { top, layers, _directory: directory }
    }

    fn command(&self, script: &str) -> Command {
        let policy = Policy {
            writable: ["project", "project/inner", "cache", "missing"].map(|name| self.top.join(name)).into(),
            protected: ["project/store", "project/absent"].map(|name| self.top.join(name)).into(),
            ..Policy::default()
        };
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(self.top.join("project"));
        confine_with(&mut command, &policy, self.layers).unwrap();
        command
    }

    fn run(&self, script: &str) -> Captured {
        process::capture(self.command(script), Duration::from_secs(60), &Cancel::default()).unwrap()
    }

    #[track_caller]
    fn allows(&self, script: &str) -> String {
        let Captured { end, stdout, stderr } = self.run(script);
        assert_eq!(end, End::Exited(0), "{script} under {:?}: {}", self.layers, String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    #[track_caller]
    fn denies(&self, script: &str) {
        let said = String::from_utf8(self.run(&format!("export LC_ALL=C; {script}")).stderr).unwrap();
        assert!(said.contains("Read-only") || said.contains("denied"), "{script} under {:?}: {said}", self.layers);
    }
}

#[test]
fn ordinary_work_goes_on() {
    for scene in scenes() {
        scene.allows("echo new > f; chmod +x f; mkdir d; ln f d/link; ln f inner/link; mv f ../cache/g; rm -r d");
        assert_eq!(fs::read(scene.top.join("cache/g")).unwrap(), b"new\n");
        assert_eq!(scene.allows("echo x > /dev/null; cat ../outside/f > /dev/stdout"), "old");
    }
}

#[test]
fn nothing_outside_is_written() {
    for scene in scenes() {
        for script in ["echo > f", "echo >> f", "touch g", "rm f", "mv f g", "mkdir d", "ln -s f g"] {
            scene.denies(&format!("cd ../outside; {script}"));
        }
        scene.denies("ln -s ../outside/f link; echo > link");
        assert_eq!(fs::read(scene.top.join("outside/f")).unwrap(), b"old");
        assert_eq!(fs::read_dir(scene.top.join("outside")).unwrap().count(), 1);
    }
}

#[test]
fn mounts_also_hold_modes_times_and_protected_directories() {
    for scene in scenes().iter().filter(|scene| scene.layers.mounts) {
        for script in ["chmod 600 ../outside/f", "touch -c ../outside/f", "echo > store/f", "rm -r store"] {
            scene.denies(script);
        }
        fs::write(scene.top.join("project/store/f"), "jar itself still writes").unwrap();
    }
}

#[test]
fn files_keep_their_owners() {
    for scene in scenes() {
        let path = scene.top.join("project/f");
        if rustix::process::geteuid().is_root() {
            chown(&path, Some(1234), Some(1234)).unwrap();
        }
        let owner = fs::metadata(&path).unwrap();
        assert_eq!(scene.allows("echo >> f; stat -c %u:%g f"), format!("{}:{}\n", owner.uid(), owner.gid()));
    }
}

#[test]
fn the_whole_tree_is_still_killed() {
    for scene in scenes() {
        let (cancel, mut said) = (Cancel::default(), Vec::new());
        let command = scene.command("(setsid sh -c 'echo $$; exec sleep 600' &); sleep 600");
        let held = Some(std::sync::mpsc::channel().0);
        let end =
            process::stream(command, None, &Default::default(), Duration::from_secs(60), &cancel, held, &mut |bytes| {
                said.extend_from_slice(bytes);
                cancel.cancel();
            });
        assert_eq!(end.unwrap(), End::Cancelled);
        let pid: u32 = str::from_utf8(&said).unwrap().lines().next().unwrap().parse().unwrap();
        assert!(!fs::exists(format!("/proc/{pid}")).unwrap());
    }
}

#[test]
fn a_command_whose_sandbox_fails_does_not_run() {
    for scene in scenes().iter().filter(|scene| scene.layers.mounts) {
        let mut command = scene.command("touch ran");
        fs::remove_dir_all(scene.top.join("cache")).unwrap();
        let cause = setup_failure(&command.status().unwrap_err()).unwrap().to_string();
        assert!(cause.starts_with("making the file system read-only failed: No such file"), "{cause}");
        assert!(!scene.top.join("project/ran").exists());
    }
    assert!(setup_failure(&io::Error::from_raw_os_error(libc::ENOENT)).is_none());
}
