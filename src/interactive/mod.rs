//! Connects the terminal, the views and a live session.

mod actions;
mod burst;
mod current;
mod external;
mod layouts;
mod machine;
mod recording;
mod review;
mod terminal;
mod worker_progress;

use std::collections::VecDeque;
use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use current::Current;
use jar_reducers::Utterance;
use jar_reducers::limits::MAX_FRAMES_PER_SECOND;
use jar_runtime::Host;
use jar_runtime::live::{Choices, Leaving, Start, Streamed, Update};
use jar_session::now_ms;
use jar_tui::{Action, Input, LiveScreen, Viewer};
use terminal::{Terminal, Wake};

use crate::commands::resume::elsewhere;
use crate::output::{self, Diverted};
use crate::restoring::Offer;
use crate::staying::Staying;
use crate::{Context, Exit, Failure, Outcome};

/// However fast text streams in.
const MIN_FRAME_GAP: Duration = Duration::from_millis(1000 / MAX_FRAMES_PER_SECOND);
const REDRAW: KeyEvent = KeyEvent::new(KeyCode::Char('l'), KeyModifiers::CONTROL);

/// What the interface starts with.
pub(crate) enum Opening {
    /// The session, with a first prompt or without.
    Session(Option<Utterance>),
    Picker,
    /// The replay viewer at this event.
    Viewer(u64),
    /// These prompts, one turn after another, and then the viewer.
    Script(Vec<Utterance>),
}

struct App<'a> {
    context: &'a Context,
    terminal: Terminal,
    current: Current,
    screen: LiveScreen,
    viewer: Option<Viewer>,
    /// Leaving the viewer leaves jar.
    ends_with_viewer: bool,
    /// Prompts to send, each once the session is idle.
    script: VecDeque<Utterance>,
    seed: u64,
    is_done: bool,
    /// Reported once the terminal is given back.
    farewell: Option<Failure>,
    /// The point to go on from once the terminal is given back, and the agent to do it in.
    handoff: Option<(String, &'static str)>,
    /// In the worktrees of the sessions that it has shown.
    stays: Vec<Staying>,
}

pub(crate) fn has_screen() -> bool {
    io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

pub(crate) fn is_available() -> bool {
    io::stdin().is_terminal() && has_screen()
}

pub(crate) fn require_terminal(instead: &str) -> Outcome<()> {
    is_available().then_some(()).ok_or_else(|| Failure::usage("the interface needs a terminal").hint(instead))
}

fn terminal_failed(error: io::Error) -> Failure {
    Failure::failed(format!("the terminal failed: {error}")).hint("all that was shown is recorded: `jar resume 1`")
}

pub(crate) fn run(context: &Context, mut host: Host, start: Start, choices: Choices, opening: Opening) -> Outcome {
    let (sender, wakes) = mpsc::channel();
    let wake_for_session = sender.clone();
    host.waker = Some(Arc::new(move || drop(wake_for_session.send(Wake::Session))));
    let stays = vec![Staying::with(context, &host.project)];
    let colors = terminal::colors(context.output.stdout.has_color);
    let mut current = Current::new(host, start, Choices { attended: true, ..choices }, colors, &context.overrides)?;
    if !matches!(opening, Opening::Viewer(_)) {
        // What is wrong with the model or the lease is best read on the plain terminal.
        current.reconfigure(current.host.clone(), None)?;
        current.check_lease()?;
    }
    let (seed, diverted) = (now_ms() as u64, output::divert_notes());
    let mut app = App {
        screen: LiveScreen::new(seed, &current.scene()),
        terminal: Terminal::take(&sender).map_err(terminal_failed)?,
        ends_with_viewer: matches!(opening, Opening::Viewer(_) | Opening::Script(_)),
        context,
        current,
        viewer: None,
        script: VecDeque::new(),
        seed,
        is_done: false,
        farewell: None,
        handoff: None,
        stays,
    };
    let ran = app.open(opening).and_then(|()| app.run(&wakes, &diverted));
    let App { terminal, mut current, farewell, handoff, ends_with_viewer, stays, .. } = app;
    drop((terminal, diverted));
    let was_live = current.live().is_some();
    current.live().into_iter().for_each(|live| crate::headless::report_worktrees(context.output, live));
    let released = current.release(Leaving::PromptInputExit);
    released.iter().flatten().for_each(|line| context.output.note(line));
    if let (Some((reference, agent)), Ok(()), Ok(_)) = (handoff, &ran, &released) {
        return elsewhere::run(context, &reference, agent, &Offer::default(), &[]);
    }
    drop(stays);
    if let Some(session) = current.session().filter(|_| was_live && !ends_with_viewer) {
        context.output.note(format!("resume with `jar resume {}`", session.id()));
    }
    ran.and(released).and(farewell.map_or(Ok(Exit::Done), Err))
}

impl App<'_> {
    fn open(&mut self, opening: Opening) -> Outcome<()> {
        if let Opening::Session(_) = opening {
            // The screen hides what was printed before it.
            for warning in crate::launch::warnings(&self.current.host.config) {
                self.screen.report(warning);
            }
        }
        match opening {
            Opening::Viewer(seq) => return self.view(seq),
            Opening::Picker => self.screen.run_command("resume", "", &self.current.scene()),
            Opening::Script(prompts) => {
                // The demo has a home of its own, but `--set` holds there too.
                self.reload(None)?;
                self.script = prompts.into();
            }
            Opening::Session(prompt) => {
                self.script.extend(prompt);
                self.begin().unwrap_or_else(|failure| self.report_failure(&failure));
            }
        }
        Ok(())
    }

    fn run(&mut self, wakes: &Receiver<Wake>, notes: &Diverted) -> Outcome<()> {
        while !self.is_done {
            self.send_expanded()?;
            self.drive_until(Instant::now())?;
            self.follow_script()?;
            notes.take().into_iter().for_each(|note| self.screen.report(note));
            let drawn = self.draw()?;
            let first = match self.next_wake() {
                Some(wait) => wakes.recv_timeout(wait).ok(),
                None => wakes.recv().ok(),
            };
            if let Some(Wake::Session) = first {
                self.drive_until(drawn + MIN_FRAME_GAP)?;
            }
            for wake in first.into_iter().chain(wakes.try_iter()) {
                self.wake(wake)?;
            }
            self.tick()?;
        }
        Ok(())
    }

    fn wake(&mut self, wake: Wake) -> Outcome<()> {
        match wake {
            _ if self.is_done => {}
            Wake::Input(Input::Key(key)) if key == REDRAW => self.wake(Wake::Redraw)?,
            Wake::Input(Input::Key(key)) if key.code == KeyCode::Esc => {
                if !self.stop_expanding() {
                    self.input(&Input::Key(key))?;
                }
            }
            Wake::Redraw => self.terminal.invalidate().map_err(terminal_failed)?,
            Wake::Input(input) => self.input(&input)?,
            Wake::Session => {}
            Wake::Suspend => self.perform_all(vec![Action::Suspend])?,
            Wake::Quit => self.is_done = true,
        }
        Ok(())
    }

    fn input(&mut self, input: &Input) -> Outcome<()> {
        let scene = self.current.scene();
        let actions = match &mut self.viewer {
            Some(viewer) => viewer.handle(input, &scene).into_iter().collect(),
            None => self.screen.handle(input, &scene),
        };
        self.perform_all(actions)
    }

    fn tick(&mut self) -> Outcome<()> {
        let scene = self.current.scene();
        match &mut self.viewer {
            Some(viewer) => viewer.tick(&scene),
            None => {
                let actions = self.screen.tick(&scene);
                self.perform_all(actions)?;
            }
        }
        Ok(())
    }

    fn next_wake(&mut self) -> Option<Duration> {
        let scene = self.current.scene();
        let at_ms =
            self.viewer.as_ref().map_or_else(|| self.screen.wake_at_ms(&scene), |viewer| viewer.wake_at_ms(&scene));
        let for_view = at_ms.map(|at_ms| Duration::from_millis((at_ms - scene.now_ms).max(0) as u64));
        let for_timer = self.current.live().and_then(|live| live.next_timer());
        for_view.into_iter().chain(for_timer.map(|due| due.saturating_duration_since(Instant::now()))).min()
    }

    fn drive_until(&mut self, deadline: Instant) -> Outcome<()> {
        while let Some(update) = self.current.live().map(|live| live.next(Some(deadline))).transpose()?.flatten() {
            let streaming = &mut self.screen.streaming;
            match update {
                Update::Streamed(Streamed::Text(text)) => streaming.push_text(&text),
                Update::Streamed(Streamed::Thinking(text)) => streaming.push_thinking(&text),
                Update::Streamed(Streamed::Call { name, arguments }) => streaming.push_call(&name, &arguments),
                Update::Streamed(Streamed::Output { call, text }) => streaming.push_output(&call, &text),
                Update::Warning(warning) => self.screen.report(warning),
                Update::Recorded(recorded, _) => {
                    let actions = self.screen.observe(&recorded, &self.current.scene());
                    self.perform_all(actions)?;
                }
            }
        }
        Ok(())
    }

    fn follow_script(&mut self) -> Outcome<()> {
        let state = self.current.state();
        if state.is_busy() || state.route.is_none() || self.viewer.is_some() {
            return Ok(());
        }
        match self.script.pop_front() {
            Some(utterance) => self.perform_all(vec![Action::Say(utterance)])?,
            None if self.ends_with_viewer && state.seq > 0 => self.view(state.seq)?,
            None => {}
        }
        self.drive_until(Instant::now())
    }

    /// Returns when it began.
    fn draw(&mut self) -> Outcome<Instant> {
        let (began, scene) = (Instant::now(), self.current.scene());
        self.terminal.set_title(jar_tui::window_title(&scene)).map_err(terminal_failed)?;
        let drawn = self.terminal.draw(scene.machine.settings().ui.mouse, |area, buffer| match &mut self.viewer {
            Some(viewer) => viewer.draw(area, buffer, &scene),
            None => self.screen.draw(area, buffer, &scene),
        });
        self.screen.stats.record(began.elapsed().as_micros() as u64);
        drawn.map(|()| began).map_err(terminal_failed)
    }
}
