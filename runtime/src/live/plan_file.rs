//! An editable copy of the plan, outside the checkout. Each revision has its own file, so none is ever overwritten.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use jar_reducers::limits::MAX_PLAN_BYTES;
use jar_reducers::plan::PlanAction;
use jar_reducers::{Bodies, Utterance};

use super::{Inputs, Live};
use crate::platform;

impl Live {
    /// The file of the current revision.
    pub fn plan_file(&self) -> Option<PathBuf> {
        let plan = &self.state.plan;
        plan.text.map(|_| self.host().store.plan_dir(self.session.id()).join(format!("plan-{}.md", plan.revision)))
    }

    /// The journal holds the plan, so a copy that cannot be written is no loss.
    pub(super) fn write_plan_file(&self) {
        let missing = self.plan_file().filter(|path| self.state.plan.is_planning() && !path.exists());
        if let Some((path, Ok(text))) = missing.zip(self.state.plan.text.map(|text| self.session.text(text)))
            && platform::create_private(&path).and_then(|mut file| file.write_all(text.as_bytes())).is_err()
        {
            let _ = fs::remove_file(path);
        }
    }

    /// Adds the user's edits to the file, if there are any.
    pub(super) fn observe_plan_file(&self, inputs: Inputs) -> Inputs {
        let plain = |text: &str| text.replace("\r\n", "\n").trim().to_owned();
        let edited = || {
            let path = self
                .plan_file()
                .filter(|path| fs::metadata(path).is_ok_and(|file| file.len() <= MAX_PLAN_BYTES as u64))?;
            let saved = plain(&encoding_rs::UTF_8.decode(&fs::read(path).ok()?).0);
            let recorded = plain(&self.session.text(self.state.plan.text?).ok()?);
            (!saved.is_empty() && saved != recorded).then_some(saved)
        };
        match edited() {
            Some(text) => inputs.say(&Utterance::Plan(PlanAction::Edit(text))),
            None => inputs,
        }
    }
}
