//! Background shells in a live session: their effects, their last snapshot, and their end with the session.

use std::time::Instant;

use jar_events::message::CallId;
use jar_events::shells::{ShellEnded, ShellId, ShellMatched, ShellRead, ShellStopped, Stopper};
use jar_events::tools::Status;
use jar_reducers::State;
use jar_reducers::rules::shells::ShellEffect;
use jar_reducers::tools::args::BashArgs;
use jar_session::Result;

use super::effects::Effects;
use super::{Live, STOP_GRACE};
use crate::tools::shells::{Report, Shells};
use crate::tools::{Context, Outcome};

/// Ends the shells of a session that is dropped, however that comes about.
pub(super) struct ShellGuard(pub Shells);

impl Drop for ShellGuard {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl Effects {
    pub(super) fn start_shell(&self, state: &State, call: &CallId, args: &BashArgs, context: Context) -> Outcome {
        let id = state.shells.started_by(call).expect("a shell is listed with its call").id();
        let handle = self.handle.clone();
        let report = move |report| {
            let mut inputs = handle.inputs();
            match report {
                Report::Matched(line) => {
                    let line = inputs.text(&line);
                    inputs.push(ShellMatched { id, line });
                }
                Report::Ended(end, output) => {
                    let output = inputs.text(&output);
                    inputs.push(ShellEnded { id, end, output });
                }
            }
            handle.send(inputs);
        };
        match self.shells.start(id, args, context, &self.place.secrets, report) {
            Ok(()) => Outcome::ok(format!("Started shell {id}.")),
            Err(why) => Outcome::new(Status::Error, why),
        }
    }

    pub(super) fn shell_effect(&self, effect: ShellEffect) {
        match effect {
            ShellEffect::Watch(id) => self.shells.watch(id),
            ShellEffect::Stop(id) => self.shells.stop(id),
            ShellEffect::Read(id, window) => {
                let (shown, earlier_lines) = window.of(&self.shells.output(id).unwrap_or_default());
                let mut inputs = self.handle.inputs();
                let output = inputs.text(&shown);
                self.handle.send(inputs.with(ShellRead { id, output, earlier_lines }));
            }
        }
    }
}

impl Live {
    /// The tail of a shell's output: live while it runs, and from the journal afterwards. It is plain text.
    pub fn shell_output(&self, id: ShellId) -> Option<String> {
        match self.state.shells.get(id)?.output {
            Some(output) => jar_events::Bodies::text(&self.session, output).ok(),
            None => self.effects.shells.output(id),
        }
    }

    /// Tells every shell to stop because the session is ending. True if one is running: go on until it is idle again.
    pub fn stop_shells(&mut self) -> Result<bool> {
        let untold = self.state.shells.running().filter(|shell| shell.stopped_by.is_none());
        let stops = untold.map(|shell| ShellStopped { id: shell.id(), by: Stopper::SessionEnd });
        let inputs = stops.fold(self.handle().inputs(), super::Inputs::with);
        if !inputs.events.is_empty() {
            self.submit(inputs)?;
        }
        Ok(self.state.shells.is_stopping())
    }

    /// Waits a little for the ends of the shells, and their last changes, to be recorded.
    pub(super) fn outlive_shells(&mut self) -> Result<()> {
        // Driving a turn that is still under way would carry it on. The next resume finds those shells lost.
        if !self.state.is_busy() && self.stop_shells()? {
            let deadline = Instant::now() + STOP_GRACE;
            while self.state.shells.is_stopping() && self.next(Some(deadline))?.is_some() {}
        }
        Ok(())
    }
}
