//! An editable copy of the plan, outside the checkout. Each revision has its own file, so none is ever overwritten.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use jar_events::plan::PlanAction;
use jar_events::{Bodies, Text};
use jar_reducers::Utterance;
use jar_reducers::limits::MAX_PLAN_BYTES;

use super::{Inputs, Live, Update};
use crate::platform;

impl Live {
    /// The file of the current revision.
    pub fn plan_file(&self) -> Option<PathBuf> {
        let plan = &self.state.plan;
        plan.text.map(|_| self.place().store.plan_file(self.session.id(), plan.revision))
    }

    /// The journal holds the plan, so a copy that cannot be written is no loss.
    pub(super) fn copy_plan(&self, text: Text) {
        if let Some(path) = self.plan_file()
            && !path.exists()
            && let Ok(text) = self.session.text(text)
            && platform::create_private(&path).and_then(|mut file| file.write_all(text.as_bytes())).is_err()
        {
            let _ = fs::remove_file(path);
        }
    }

    /// Adds the user's edits to the file, if there are any.
    pub(super) fn observe_plan_file(&mut self, inputs: Inputs) -> Inputs {
        let Some(path) = self.plan_file() else { return inputs };
        let saved = saved_plan(&path).unwrap_or_else(|why| {
            self.updates.push_back(Update::Warning(format!("your edits to {} are ignored: {why}", path.display())));
            String::new()
        });
        let recorded = self.state.plan.text.and_then(|text| self.session.text(text).ok());
        let is_edited = !saved.is_empty() && recorded.is_some_and(|recorded| plain(&recorded) != saved);
        if is_edited { inputs.say(&Utterance::Plan(PlanAction::Edit(saved))) } else { inputs }
    }
}

fn plain(text: &str) -> String {
    text.replace("\r\n", "\n").trim().to_owned()
}

/// Empty if there is no such file. The error is a cause and a next step.
fn saved_plan(path: &Path) -> Result<String, String> {
    let unreadable =
        |error| format!("it cannot be read ({error}); mend or delete it, and jar reads it with your next message");
    match fs::metadata(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(String::new()),
        Err(error) => Err(unreadable(error.to_string())),
        Ok(file) if !file.is_file() => Err(unreadable("it is not a regular file".into())),
        Ok(file) if file.len() > MAX_PLAN_BYTES as u64 => Err(format!(
            "it is larger than {} MiB, the most that a plan may be; shorten it, and jar reads it with your next message",
            MAX_PLAN_BYTES >> 20
        )),
        Ok(_) => {
            let bytes = fs::read(path).map_err(|error| unreadable(error.to_string()))?;
            Ok(plain(&encoding_rs::UTF_8.decode(&bytes).0))
        }
    }
}
