//! Does what the views ask for.

use std::path::Path;

use jar_describe::count;
use jar_events::conversation::Timing;
use jar_events::models::Effort;
use jar_events::settings::{Assignment, PairMode};
use jar_interop::handoff::Receiver;
use jar_reducers::Utterance;
use jar_reducers::rules::utterance::{effort, mentions};
use jar_runtime::Host;
use jar_runtime::live::files::restore::{OnConflict, Request};
use jar_runtime::live::{Choices, Leaving, Said, Start, attach};
use jar_runtime::platform::config::{self, ConfigError, Edit, Scope};
use jar_session::{Library, Located, Session};
use jar_tui::{Action, Input, LiveScreen, Rewind, Viewer};

use super::current::Current;
use super::{App, external, terminal_failed};
use crate::commands::export;
use crate::staying::Staying;
use crate::{Exit, Failure, Outcome, launch, restoring};

const EXPORT_CAVEAT: &str = "an export leaves out credentials, env and key files and !! commands; patterns can miss, so read it before you share it";
const EXPANDING: &str = "preparing the command; esc stops it";

impl App<'_> {
    /// A failure is shown and the interface goes on, unless the session could not be recorded.
    pub(super) fn perform_all(&mut self, actions: Vec<Action>) -> Outcome<()> {
        for action in actions {
            let unsent = if let Action::Prompt { text, .. } = &action { Some(text.clone()) } else { None };
            let is_input = matches!(action, Action::Prompt { .. } | Action::Say(_) | Action::Input(_));
            match self.perform(action) {
                Err(failure) if failure.exit == Exit::Store && is_input && self.current.live().is_some() => {
                    return Err(unsent.iter().fold(failure, |failure, text| failure.hint(format!("not sent: {text}"))));
                }
                Err(failure) => {
                    if let Some(text) = &unsent {
                        self.screen.put_back(text);
                    }
                    self.report_failure(&failure);
                }
                Ok(()) => {}
            }
        }
        Ok(())
    }

    pub(super) fn report_failure(&mut self, failure: &Failure) {
        self.viewer = None;
        self.screen.report_error(failure.in_one_line());
    }

    fn perform(&mut self, action: Action) -> Outcome<()> {
        match action {
            Action::Prompt { text, images, timing } => self.prompt(text, &images, timing)?,
            Action::Say(Utterance::Effort(level)) => self.set_effort(level)?,
            Action::Say(Utterance::ShowServers) => self.screen.run_command("mcp", "", &self.current.scene()),
            Action::Say(Utterance::ShowEffort) => self.screen.run_command("effort", "", &self.current.scene()),
            Action::Say(utterance) => match utterance.prompt().map(str::to_owned) {
                Some(typed) => self.send(Said::Utterance(utterance), typed)?,
                None => self.current.say(Said::Utterance(utterance))?,
            },
            Action::Input(event) => self.current.submit(self.current.inputs().with(*event))?,
            Action::ChooseModel(spec) => {
                self.reload(Some(spec))?;
                self.take_unless_new()?;
            }
            Action::Set { key, value: None, in_project } => self.save(&Edit::Reset(key), in_project)?,
            Action::Set { key, value: Some(value), in_project } => {
                let assignment = Assignment::typed(&key.to_string(), &value).map_err(ConfigError::from)?;
                self.save(&Edit::Set(assignment), in_project)?;
            }
            Action::EditList { key, items, adds, in_project } => {
                self.save(&if adds { Edit::Add(key, items) } else { Edit::Remove(key, items) }, in_project)?;
            }
            Action::Reload => {
                self.reload(None)?;
                self.screen.report("the settings are read again; /mcp shows how the servers stand".to_owned());
            }
            Action::Report(text) => self.screen.report(text),
            Action::Refresh => self.current.machine.refresh_project(),
            Action::Each(actions) => actions.into_iter().try_for_each(|action| self.perform(action))?,
            Action::Name(name) => {
                self.context.library()?.set_name(self.recorded()?.id(), &name)?;
                self.current.refresh_ports();
                self.screen.report(format!("this session is now named {name}"));
            }
            Action::NewSession => self.switch_to(self.current.host.clone(), Start::New)?,
            Action::Resume(reference) => {
                let (host, start) = launch::prepare(self.context, Some(&reference))?;
                self.switch_to(host, start)?;
            }
            Action::Branch { seq } => self.branch(seq)?,
            Action::HandOff { from, agent } => self.hand_off(from, agent)?,
            Action::Rewind(rewind) => self.rewind(&rewind)?,
            Action::Review(review) => self.review(&review)?,
            Action::View => self.view(self.current.state().seq)?,
            Action::EditExternally(text) => {
                let edited = self.terminal.lend(|| external::edit(&text)).map_err(terminal_failed)?;
                let unedited = |error| Failure::failed(format!("nothing was edited: {error}")).hint("check $EDITOR");
                self.input(&Input::Edited(edited.map_err(unedited)?))?;
            }
            Action::PasteImage => match external::clipboard_image().map_err(terminal_failed)? {
                Some(path) => self.input(&Input::Paste(format!("{} ", path.display())))?,
                None => self.screen.report("no image on the clipboard (this needs wl-paste, xclip or pngpaste)".into()),
            },
            Action::Copy(text) => {
                self.terminal.copy(&text).map_err(terminal_failed)?;
                self.screen.report(format!("copied {}", count(text.chars().count() as u64, "character")));
            }
            Action::Export(file) => self.export(file.as_deref())?,
            Action::Notify(text) if self.current.host.config.settings.ui.notify => {
                self.terminal.notify(&text).map_err(terminal_failed)?;
            }
            Action::Notify(_) => {}
            Action::Suspend => self.terminal.suspend().map_err(terminal_failed)?,
            Action::Quit if self.viewer.is_some() && !self.ends_with_viewer => self.viewer = None,
            Action::Quit => self.is_done = true,
        }
        Ok(())
    }

    fn prompt(&mut self, text: String, images: &[String], timing: Timing) -> Outcome<()> {
        let load = |path: &String| {
            let gone = || Failure::failed(format!("{path} is no longer an image that can be sent"));
            attach::load_image(&self.current.host.cwd, path).ok_or_else(gone)
        };
        let images = images.iter().map(load).collect::<Outcome<_>>()?;
        self.send(Said::Prompt { mentions: mentions::in_prompt(&text), text: text.clone(), images, timing }, text)
    }

    fn send(&mut self, said: Said, typed: String) -> Outcome<()> {
        if self.current.prompt(said, typed)? {
            self.screen.report(EXPANDING.into());
        }
        Ok(())
    }

    pub(super) fn send_expanded(&mut self) -> Outcome<()> {
        let Some((typed, sent)) = self.current.send_expanded() else { return Ok(()) };
        self.screen.withdraw(EXPANDING);
        match sent {
            Err(failure) if failure.exit == Exit::Store => return Err(failure.hint(format!("not sent: {typed}"))),
            Err(failure) => {
                self.screen.put_back(&typed);
                self.report_failure(&failure);
            }
            Ok(()) => {}
        }
        Ok(())
    }

    /// True if a command was being prepared.
    pub(super) fn stop_expanding(&mut self) -> bool {
        let Some(typed) = self.current.stop_expanding() else { return false };
        self.screen.withdraw(EXPANDING);
        self.screen.put_back(&typed);
        true
    }

    fn export(&mut self, file: Option<&str>) -> Outcome<()> {
        let (host, id) = (&self.current.host, self.recorded()?.id());
        let unnamed = format!("jar-{:.8}-{}.html", id.to_string(), self.current.state().seq);
        let typed = Path::new(file.unwrap_or(&unnamed));
        let path = match (typed.strip_prefix("~"), std::env::home_dir()) {
            (Ok(below), Some(home)) => home.join(below),
            _ => host.cwd.join(typed),
        };
        let library = Library::new(host.store.clone(), host.project.clone(), host.cwd.clone());
        let prices = jar_runtime::models::Prices::new(&host.config.settings);
        let report = export::from_screen(self.context.output, &library, id, host.config.secrets(), &path, prices)?;
        self.screen.report(report);
        self.screen.report(EXPORT_CAVEAT.into());
        Ok(())
    }

    fn set_effort(&mut self, level: Option<Effort>) -> Outcome<()> {
        if self.current.session().is_some() {
            self.current.say(Said::Utterance(Utterance::Effort(level)))?;
        } else if let Some(models) = effort::set(self.current.state(), level) {
            // Nothing is stored before the first prompt.
            self.current.reconfigure(self.current.host.clone(), Some(models.choice))?;
        }
        self.screen.report(jar_describe::effort::in_use(self.current.state()));
        Ok(())
    }

    fn recorded(&self) -> Outcome<Session> {
        self.current.session().cloned().ok_or_else(|| Failure::usage("nothing is recorded yet"))
    }

    fn save(&mut self, edit: &Edit, in_project: bool) -> Outcome<()> {
        let (host, scope) = (&self.current.host, if in_project { Scope::Project } else { Scope::Global });
        // An edit would replace a file that does not parse, and with it the user's rules.
        scope.check_syntax(&host.home, host.root())?;
        if let Some(note) = config::edit(&host.home, host.root(), scope, edit)?.copy_note() {
            self.screen.report(note);
        }
        self.reload(None)?;
        if self.must_watch() { self.take_unless_new() } else { Ok(()) }
    }

    pub(super) fn reload(&mut self, model: Option<String>) -> Outcome<()> {
        let host = &self.current.host;
        let settings = config::load_for_session(&host.home, host.root(), &self.context.overrides)?;
        settings.trust_warnings().into_iter().for_each(|warning| self.screen.report(warning));
        self.current.reconfigure(host.with_settings(settings), model)
    }

    pub(super) fn view(&mut self, seq: u64) -> Outcome<()> {
        self.viewer =
            Some(Viewer::new(self.current.scene().recording, seq).map_err(|cause| Failure::new(Exit::Store, cause))?);
        Ok(())
    }

    fn branch(&mut self, seq: u64) -> Outcome<()> {
        let from = self.recorded()?;
        if from.history().manifest().is_some() {
            let failure = Failure::usage("a bundle cannot be continued where it is");
            self.is_done = true;
            self.farewell = Some(failure.hint("take it into the store with `jar import`, and branch there"));
            return Ok(());
        }
        // The viewer may show a session of another directory. The demo's is in a store of its own.
        let host = if self.current.host.store.root() == self.context.home.store_dir() {
            let located = Located { session: from.clone(), seq, at_head: false, by_number: false, is_bundle: false };
            launch::host_of(self.context, &located)?
        } else {
            self.current.host.clone()
        };
        self.switch_to(host, Start::Branch { from, seq })?;
        self.ends_with_viewer = false;
        Ok(())
    }

    /// The interface stays if the agent is missing.
    fn hand_off(&mut self, from: String, agent: &'static str) -> Outcome<()> {
        let session = self.current.session().filter(|session| from.starts_with(session.id().as_str()));
        let checked = if session.is_some_and(|session| session.history().manifest().is_some()) {
            Err(launch::unchangeable_bundle("this"))
        } else {
            Receiver::named(agent).and_then(|receiver| receiver.program()).map_err(Failure::from)
        };
        match (checked, &mut self.viewer) {
            (Ok(_), _) => (self.handoff, self.is_done) = (Some((from, agent)), true),
            (Err(failure), Some(viewer)) => viewer.report(failure.in_one_line()),
            (Err(failure), None) => return Err(failure),
        }
        Ok(())
    }

    /// The files first: if they cannot be restored, the conversation stays too.
    fn rewind(&mut self, rewind: &Rewind) -> Outcome<()> {
        let mut restored = None;
        if rewind.files {
            self.take_unless_new()?;
            let on_conflict = if rewind.force { OnConflict::Force } else { OnConflict::Keep };
            let ticked = rewind.ticked.iter().filter_map(|path| path.parse().ok()).collect();
            let request = Request { on_conflict, ticked, ..Request::to(rewind.prompt_seq) };
            if let Some(live) = self.current.live() {
                let plan = live.restore(&request)?;
                restored = Some(restoring::done(&plan));
            }
        }
        if rewind.conversation {
            let start = Start::Branch { from: self.recorded()?, seq: rewind.prompt_seq.saturating_sub(1).max(1) };
            self.replace_current(self.current.host.clone(), start)?;
            self.screen.put_back(&rewind.prompt);
            self.take_unless_new()?;
        }
        if let Some(report) = restored {
            self.screen.report(report);
        }
        Ok(())
    }

    pub(super) fn switch_to(&mut self, host: Host, start: Start) -> Outcome<()> {
        if let Start::Resume(id) = start
            && self.current.session().is_none_or(|session| session.id() != id)
        {
            host.store.check_idle(id)?;
        }
        self.replace_current(host, start)?;
        self.begin()
    }

    fn replace_current(&mut self, mut host: Host, start: Start) -> Outcome<()> {
        let leaving = if matches!(start, Start::New) { Leaving::Clear } else { Leaving::Resume };
        let last_words = self.current.release(leaving)?;
        self.stays.push(Staying::with(self.context, &host.project));
        host.waker = self.current.host.waker.clone();
        // A new session goes on with the model in use, and any other with its own.
        let in_use = self.current.state().routing.choice().filter(|_| matches!(start, Start::New)).map(str::to_owned);
        let choices = Choices { model: in_use.or(self.context.model.clone()), ..self.current.choices.clone() };
        self.current = Current::new(host, start, choices, self.current.colors, &self.context.overrides)?;
        (self.screen, self.viewer) = (LiveScreen::new(self.seed, &self.current.scene()), None);
        for line in last_words {
            self.screen.report(line);
        }
        Ok(())
    }

    /// Takes the session, or asks for a model; and offers a restore where a branch begins.
    pub(super) fn begin(&mut self) -> Outcome<()> {
        self.current.reconfigure(self.current.host.clone(), None)?;
        if self.current.state().route.is_none() {
            self.screen.run_command("setup", "", &self.current.scene());
            return Ok(());
        }
        let fork_seq = self.current.fork_seq()?;
        self.take_unless_new()?;
        if let Some(seq) = fork_seq {
            let preview = self.current.scene().machine.preview_restore(seq).map_err(Failure::failed)?;
            if preview.changes + preview.conflicts.len() > 0 {
                self.screen.offer_restore(seq, &preview);
            }
        }
        Ok(())
    }

    /// Only a live session watches the files, so it cannot wait for a first prompt.
    fn must_watch(&self) -> bool {
        self.current.state().pair_mode() == PairMode::HumanDriver && self.current.state().route.is_some()
    }

    pub(super) fn take_unless_new(&mut self) -> Outcome<()> {
        let is_waiting = self.current.live().is_none() && (self.current.session().is_some() || self.must_watch());
        if is_waiting { self.current.submit(self.current.inputs()) } else { Ok(()) }
    }
}
