//! Where Pi keeps its sessions.

use std::path::{Path, PathBuf};

use jar_runtime::platform::read_setup_text;

use super::{survey, transcribe};
use crate::import::Reader;
use crate::lines::Lines;
use crate::queue::Turn;
use crate::stores::{below, named_by};
use crate::{Importer, Report, Result};

pub(super) struct Files;

impl Reader for Files {
    fn stores(&self) -> Vec<PathBuf> {
        let own = |name| below("PI_CODING_AGENT_DIR", ".pi/agent", name);
        let usual = named_by("PI_CODING_AGENT_SESSION_DIR").or_else(|| own("sessions"));
        usual.into_iter().chain(own("settings.json").and_then(|settings| session_setting(&settings))).collect()
    }

    fn recognizes(&self, line: &str) -> bool {
        survey::recognizes(line)
    }

    fn import(&self, importer: &Importer, turn: &Turn<'_>, lines: &mut Lines, report: &mut Report) -> Result<()> {
        lines.expect_conversation(&[r#""message""#, r#""summary""#, r#""content""#])?;
        let (outline, filing) = survey::survey(lines, report)?;
        importer.store(turn, filing, &outline, lines, report, |out, text| transcribe::transcribe(out, &outline, text))
    }
}

/// Pi's `sessionDir`. A relative one lies in each project, where it cannot be found from here.
fn session_setting(settings: &Path) -> Option<PathBuf> {
    let text = read_setup_text(settings).ok()?;
    let settings: serde_json::Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
    let directory = Path::new(settings["sessionDir"].as_str()?);
    match directory.strip_prefix("~") {
        Ok(below_home) => Some(std::env::home_dir()?.join(below_home)),
        Err(_) => directory.is_absolute().then(|| directory.to_owned()),
    }
}
