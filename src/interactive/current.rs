//! The session on screen: its lease, if it is live yet, and the ports that the views read.

use std::time::Instant;

use jar_events::shells::ShellId;
use jar_events::workers::WorkerId;
use jar_reducers::State;
use jar_reducers::rules::routing;
use jar_runtime::Host;
use jar_runtime::live::{Choices, Expanding, Inputs, Leaving, Live, Said, Start, Update};
use jar_session::{Session, now_ms};
use jar_tui::ports::{Background, Recording, WorkerProgress};
use jar_tui::{Colors, Scene, Theme};

use super::machine::ThisMachine;
use super::recording::{NoRecording, StoredRecording};
use crate::{Failure, Outcome};

pub(super) struct Current {
    pub host: Host,
    pub choices: Choices,
    stage: Stage,
    recording: Box<dyn Recording>,
    pub machine: ThisMachine,
    theme: Theme,
    pub colors: Colors,
    overrides: Vec<String>,
    /// A command whose shell lines run, and its text as it was typed.
    expanding: Option<(Expanding, String)>,
}

enum Stage {
    /// Nothing is written until there is an input, so that a look at jar leaves no empty session.
    Waiting {
        start: Start,
        session: Option<Session>,
        state: Box<State>,
    },
    Live(Box<Live>),
}

impl Background for Stage {
    fn progress(&self, worker: WorkerId) -> Option<WorkerProgress> {
        let Self::Live(live) = self else { return None };
        live.workers().progress(worker).map(super::worker_progress::for_views)
    }

    fn shell_output(&self, shell: ShellId) -> Option<String> {
        let Self::Live(live) = self else { return None };
        live.shell_output(shell)
    }
}

impl Current {
    /// `typed` is each `--set`.
    pub(super) fn new(host: Host, start: Start, choices: Choices, colors: Colors, typed: &[String]) -> Outcome<Self> {
        let (session, state) = start.look(&host.store)?;
        let mut current = Self {
            recording: Box::new(NoRecording),
            machine: ThisMachine::new(host.clone(), None, typed),
            theme: Theme::new(&host.config.settings.ui, colors),
            stage: Stage::Waiting { start, session, state: state.into() },
            host,
            choices,
            colors,
            overrides: typed.to_vec(),
            expanding: None,
        };
        current.refresh_ports();
        Ok(current)
    }

    pub(super) fn scene(&self) -> Scene<'_> {
        Scene {
            state: self.state(),
            recording: &*self.recording,
            machine: &self.machine,
            background: &self.stage,
            theme: &self.theme,
            now_ms: now_ms(),
        }
    }

    pub(super) fn state(&self) -> &State {
        match &self.stage {
            Stage::Waiting { state, .. } => state,
            Stage::Live(live) => live.state(),
        }
    }

    pub(super) fn session(&self) -> Option<&Session> {
        match &self.stage {
            Stage::Waiting { session, .. } => session.as_ref(),
            Stage::Live(live) => Some(live.session()),
        }
    }

    pub(super) fn live(&mut self) -> Option<&mut Live> {
        if let Stage::Live(live) = &mut self.stage { Some(live) } else { None }
    }

    /// The point whose files are offered: where a branch is about to begin, or where a pulled session stands.
    pub(super) fn fork_seq(&self) -> Outcome<Option<u64>> {
        let Stage::Waiting { start, .. } = &self.stage else { return Ok(None) };
        Ok(start.fork(&self.host.store)?.map(|(_, seq)| seq))
    }

    pub(super) fn check_lease(&self) -> Outcome<()> {
        if let Stage::Waiting { start: Start::Resume(id), .. } = &self.stage {
            self.host.store.check_idle(*id)?;
        }
        Ok(())
    }

    pub(super) fn inputs(&self) -> Inputs {
        Inputs::new(&self.host.secrets)
    }

    /// Journals what the user said, taking the session first if need be.
    pub(super) fn say(&mut self, said: Said) -> Outcome<()> {
        match &mut self.stage {
            Stage::Live(live) => live.say(said)?,
            Stage::Waiting { start, state, .. } => {
                said.check_before_opening(state)?;
                let live =
                    Live::open_saying(self.host.clone(), start.clone(), Default::default(), &self.choices, said)?;
                self.go_live(live);
            }
        }
        Ok(())
    }

    /// The same for a prompt, which may wait for its command's shell lines. True if it does.
    pub(super) fn prompt(&mut self, said: Said, typed: String) -> Outcome<bool> {
        if let Some((_, earlier)) = &self.expanding {
            return Err(Failure::usage(format!("{earlier} is not sent yet")).hint("wait for it, or stop it with esc"));
        }
        if !said.takes_time(&self.host.place, &self.host.servers) {
            return self.say(said).map(|()| false);
        }
        said.check_before_opening(self.state())?;
        if self.live().is_none() {
            self.submit(self.inputs())?;
        }
        let expanding = self.live().map(|live| live.expand(said)).transpose()?;
        self.expanding = expanding.map(|expanding| (expanding, typed));
        Ok(true)
    }

    /// Sends the prompt that waited, once it is ready. Gives its text, and how that went.
    pub(super) fn send_expanded(&mut self) -> Option<(String, Outcome<()>)> {
        let (Stage::Live(live), Some((expanding, _))) = (&mut self.stage, &mut self.expanding) else { return None };
        let sent = live.say_expanded(expanding)?.map_err(Failure::from);
        Some((self.stop_expanding()?, sent))
    }

    /// Gives the text of the prompt that waited.
    pub(super) fn stop_expanding(&mut self) -> Option<String> {
        self.expanding.take().map(|(_, typed)| typed)
    }

    /// The same for inputs that hold no words of the user's.
    pub(super) fn submit(&mut self, inputs: Inputs) -> Outcome<()> {
        match &mut self.stage {
            Stage::Live(live) => live.submit_from_user(inputs)?,
            Stage::Waiting { start, .. } => {
                let live = Live::open(self.host.clone(), start.clone(), &self.choices, inputs)?;
                self.go_live(live);
            }
        }
        Ok(())
    }

    fn go_live(&mut self, live: Live) {
        self.stage = Stage::Live(live.into());
        self.choices.model = None;
        self.refresh_ports();
    }

    /// Takes up `host`'s settings, and the model in `choices`. Nothing changes if that model cannot be reached.
    pub(super) fn reconfigure(&mut self, host: Host, model: Option<String>) -> Outcome<()> {
        let choices = Choices { model: model.or(self.choices.model.clone()), ..self.choices.clone() };
        match &mut self.stage {
            Stage::Live(live) => live.reconfigure(host.clone(), &choices)?,
            Stage::Waiting { state, .. } => {
                state.policy = host.config.settings.policy.clone().into();
                match host.model_choice(&*host.models).choose(&State::default(), &choices) {
                    Ok(models) => routing::preview(state, &models),
                    Err(error) if choices.model.is_some() => return Err(error.into()),
                    Err(_) => {}
                }
                self.choices = choices;
            }
        }
        self.host = host;
        self.refresh_ports();
        Ok(())
    }

    pub(super) fn refresh_ports(&mut self) {
        let session = self.session().cloned();
        if let Some(session) = &session {
            self.recording = Box::new(StoredRecording::new(self.host.store.clone(), session.clone()));
        }
        self.machine = ThisMachine::new(self.host.clone(), session, &self.overrides);
        self.theme = Theme::new(&self.host.config.settings.ui, self.colors);
    }

    /// Ends a running turn in good order, and then the lease. The session can still be read and taken again.
    /// Gives what the last hooks had to say.
    pub(super) fn release(&mut self, leaving: Leaving) -> Outcome<Vec<String>> {
        self.expanding = None;
        let Stage::Live(live) = &mut self.stage else { return Ok(Vec::new()) };
        let stopped = live.stop().and_then(|()| last_words(live, leaving));
        let (start, session) = (Start::Resume(live.session().id()), Some(live.session().clone()));
        let waiting = Stage::Waiting { start, session, state: live.state().clone().into() };
        let Stage::Live(live) = std::mem::replace(&mut self.stage, waiting) else { return Ok(Vec::new()) };
        let (closed, lines) = (live.close(), stopped?);
        Ok(closed.map(|()| lines)?)
    }
}

fn last_words(live: &mut Live, leaving: Leaving) -> jar_session::Result<Vec<String>> {
    let mut lines = Vec::new();
    if live.end_hooks(leaving)? {
        while let Some(update) = live.next(Some(Instant::now()))? {
            if let Update::Recorded(recorded, _) = update {
                lines.extend(jar_describe::hooks::lines(&recorded.event, live.session())?);
            }
        }
    }
    Ok(lines)
}
