//! Reads the directory, date, branch and instruction files that the model is told about.

use std::path::Path;

use jar_reducers::environment::{Environment, Instructions};
use jar_reducers::permissions::Bounds;

use super::Inputs;
use crate::Host;
use crate::host::user_home;
use crate::instructions::{self, InstructionFile};
use crate::platform::sandbox;

/// The environment as it is now. Nested instruction files that `known` holds are read again.
pub(super) fn observe(
    host: &Host,
    known: &Environment,
    inputs: &mut Inputs,
    warnings: &mut Vec<String>,
) -> Environment {
    let mut found = instructions::discover(host.home.config_dir(), host.root(), &host.cwd);
    for file in known.instructions.iter().filter(|file| Path::new(&file.path).is_relative()) {
        found.extend(instructions::nested(host.root(), &host.root().join(&file.path)));
    }
    warnings.extend(found.iter().filter_map(|file| file.problem.clone()));
    let mut environment = Environment {
        cwd: host.cwd.to_string_lossy().into_owned(),
        os: std::env::consts::OS.into(),
        date: jiff::ZonedDateTime::now().date().to_string(),
        git_branch: host.project.git_facts().branch,
        instructions: Vec::new(),
    };
    add_instructions(host, &mut environment, found, inputs);
    environment
}

/// Adds the files that `environment` does not hold yet.
pub(super) fn add_instructions(
    host: &Host,
    environment: &mut Environment,
    files: Vec<InstructionFile>,
    inputs: &mut Inputs,
) {
    for file in files {
        let path = file.path.strip_prefix(host.root()).unwrap_or(&file.path).to_string_lossy().into_owned();
        if !environment.instructions.iter().any(|known| known.path == path) {
            environment.instructions.push(Instructions { path, text: inputs.text(&file.text) });
        }
    }
}

pub(super) fn bounds(host: &Host) -> Bounds {
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let temporary = vec![text(&std::env::temp_dir())];
    Bounds {
        root: text(host.root()),
        home: user_home().as_deref().map(text),
        temporary,
        sandbox: sandbox::is_available(),
    }
}
