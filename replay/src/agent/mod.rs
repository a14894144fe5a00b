//! Runs the real agent that was recorded, against its recorded responses.
//! docs/reference/replays.md describes the rules.
//!
//! `recording` reads the session, and `player` answers from it. `files`, `player` and `told` each give one verdict.

mod files;
mod http;
mod names;
mod player;
mod recording;
mod request;
mod response;
mod setup;
mod told;
mod verdict;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use files::Files;
use http::{Exchange, Server};
use jar_events::Event;
use jar_events::message::{Block, Stop};
use jar_events::models::Dialect;
use jar_runtime::models::starter::{Run, Starter};
use jar_session::session::WorkerPart;
use jar_session::{Error, Located, Result};
use names::Names;
use player::{Answer, Player, WINDOW_TOKENS};
use recording::Recording;
pub use request::Request;
pub use verdict::Report;
use verdict::{Finding, Halt, Verdict};

use crate::rerun;
use crate::scratch::{Ended, Lacking, Plan, Program, Scratch, Start, git_facts, installation, shorten};

/// The server asks for none, and the agents do not start without one.
const KEY: &str = "no-key-in-a-replay";
/// How long an agent may neither ask nor end, on top of twice its longest recorded call.
const PATIENCE: Duration = Duration::from_secs(120);
/// A recording cannot buy more.
const MAX_PATIENCE: Duration = Duration::from_secs(3600);
const POLL: Duration = Duration::from_millis(3);
const SHOWN_LINES: usize = 20;

/// From a copy of the directory that holds an agent's store to each command's call and exit code.
type ReadExitCodes = fn(&Path) -> Vec<(String, i32)>;

pub struct Options<'a> {
    pub rerun: &'a rerun::Options,
    pub agent: &'a str,
    pub starter: &'a dyn Starter,
    pub program: &'a Path,
    /// For an agent that does not tell them to its model.
    pub exit_codes: Option<ReadExitCodes>,
    /// The project whose hooks, MCP servers and instructions replace the recorded ones.
    pub setup_from: Option<&'a Path>,
    pub patience: Option<Duration>,
    pub baseline: &'a Path,
    /// Save the baseline, and do not compare with it.
    pub update: bool,
}

pub enum Replayed {
    Judged(Box<Report>),
    /// With the reason.
    Skipped(&'static str),
}

/// The other agent that last worked in the session.
pub fn recorded_agent(Located { session, seq, .. }: &Located) -> Result<Option<String>> {
    session.find_back(*seq, |recorded| if let Event::Imported(it) = recorded.event { Some(it.agent) } else { None })
}

pub fn replay(located: &Located, subagents: &[WorkerPart], options: &Options<'_>) -> Result<Replayed> {
    let (history, ways) = (located.session.history(), options.starter.ways());
    let recording = Recording::read(located, subagents, ways)?;
    if recording.threads[0].replies.iter().all(|reply| reply.seq == 0) {
        return Ok(Replayed::Skipped("it has no response to replay"));
    }
    let start = match (&options.rerun.onto, &recording.start) {
        (Some(directory), _) => Start::Copy(directory),
        (None, Some(snapshot)) => Start::Tree(history, snapshot.tree.0),
        (None, None) => return Ok(Replayed::Skipped("it has no snapshot; give it files with `--onto DIR`")),
    };
    let root = recording.start.as_ref().map_or_else(|| recording.cwd.clone(), |start| PathBuf::from(&start.root));
    let (mut grants, installed) = (options.rerun.grants.clone(), installation(options.program));
    grants.readable.extend(installed.iter().cloned());
    let project = options.rerun.project.as_deref();
    let git = recording.start.as_ref().map(|snapshot| git_facts(history, snapshot));
    let mut scratch = Scratch::new(&Plan { root: &root, start, git, project, grants: &grants })?;

    let mut files = Files::new(history, &recording);
    if options.rerun.onto.is_some() {
        files.rewind(&mut scratch)?;
    }
    if let Some(today) = options.setup_from {
        setup::lay_over(&mut scratch, today, ways.setup)?;
    }
    if options.rerun.onto.is_some() || options.setup_from.is_some() {
        files.set_apart(&mut scratch)?;
    }
    let places = [(scratch.seen_root(), "<project>"), (root.clone(), "<project>"), (scratch.seen_home(), "<home>")];
    let places = places.into_iter().chain(installed.into_iter().map(|path| (path, "<agent>")));
    let names = Names::new(ways, places.map(|(path, word)| (path.to_string_lossy().into(), word)).collect());
    let server = Server::new(scratch.listen()?)
        .map_err(|cause| Error::failed(format!("cannot serve the recording: {cause}"), "try again"))?;
    let cwd = jar_workspace::RelPath::within(&root, &recording.cwd).map(|cwd| cwd.as_path().to_owned());
    let mut player = Player::new(&recording, ways, names);
    player.lacking = Lacking::of(&scratch, history, recording.start.as_ref().map(|start| start.capture()));
    let stage =
        Stage { options, recording: &recording, scratch, server, player, files, cwd: cwd.unwrap_or_default(), sent: 0 };
    stage.play().map(|report| Replayed::Judged(Box::new(report)))
}

struct Stage<'a> {
    options: &'a Options<'a>,
    recording: &'a Recording,
    scratch: Scratch,
    server: Server,
    player: Player<'a>,
    files: Files<'a>,
    /// Relative to the project's top.
    cwd: PathBuf,
    sent: u64,
}

/// What came of one request.
enum Served {
    Step,
    Other,
    Miss(Finding),
}

impl Stage<'_> {
    fn play(mut self) -> Result<Report> {
        let (mut halt, mut unmet) = (None, None);
        for turn in 0..self.recording.threads[0].turns.len() {
            halt = self.play_turn(turn)?;
            if halt.is_some() {
                break;
            }
        }
        if halt.is_none() {
            if let Some(end) = self.recording.stations.len().checked_sub(1) {
                self.files.visit(&mut self.scratch, end, true, self.player.place())?;
            }
            unmet = self.unmet_expectation()?;
        }
        if let Some(read) = self.options.exit_codes {
            let copy = tempfile::tempdir()
                .map_err(|cause| Error::failed(format!("cannot make a directory: {cause}"), "check TMPDIR"))?;
            let store = self.options.starter.store();
            self.scratch.take_home(store.rsplit_once('/').map_or(store, |(directory, _)| directory), copy.path())?;
            self.player.compare_exit_codes(&read(copy.path()));
        }
        let (results, reached, baseline) = (self.player.results(), self.player.reached(), self.options.baseline);
        let Player { told, tally, .. } = self.player;
        let files = self.files.verdict();
        let has_failed = unmet.is_some() || files.finding().is_some() || results.finding().is_some();
        let told = match (self.options.update, &halt) {
            _ if tally.responses == 0 => Verdict::Unjudged("the agent asked nothing".into()),
            (true, None) if has_failed => Verdict::Unjudged("only a replay that passes is saved".into()),
            (true, None) => told.save(baseline)?,
            (true, Some(_)) => Verdict::Unjudged("only a replay that reaches its end is saved".into()),
            (false, _) => told.judge(baseline, self.recording, &reached)?,
        };
        Ok(Report { agent: self.options.agent.into(), halt, tally, files, results, told, unmet })
    }

    fn play_turn(&mut self, turn: usize) -> Result<Option<(Halt, Finding)>> {
        let mut before = if turn > 0 { Some(self.player.place()) } else { None };
        self.player.begin_turn(turn);
        // The agent reads these as it starts. Other files wait for its first request, by when its hooks have run.
        if let Some(station) = self.player.unasked().first().and_then(|reply| reply.station) {
            let names = self.options.starter.ways().setup;
            self.files.bring(&mut self.scratch, station, |path| setup::is_setup(names, path))?;
        }
        let program = self.prepare(turn)?;
        let running = self.scratch.start(&program)?;
        let usual = MAX_PATIENCE.min(PATIENCE + self.recording.longest_call.saturating_mul(2));
        let (patience, mut heard) = (self.options.patience.unwrap_or(usual), Instant::now());
        loop {
            if let Some(exchange) = self.server.next(POLL) {
                match self.serve(exchange, &mut before)? {
                    Served::Step => heard = Instant::now(),
                    Served::Other => {}
                    Served::Miss(finding) => {
                        self.scratch.stop(running)?;
                        return Ok(Some((Halt::Unanswerable, finding)));
                    }
                }
            }
            if let Some(ended) = self.scratch.wait(running, Duration::ZERO)? {
                return Ok(self.judge_end(turn, &ended));
            }
            if heard.elapsed() > patience {
                let said = last_words(&self.scratch.stop(running)?);
                let seconds = patience.as_secs();
                let details =
                    format!("it neither asked nor ended for {seconds} s; --agent-timeout allows more\n{said}");
                return Ok(Some((Halt::Hung, Finding { place: self.player.place(), details })));
            }
        }
    }

    fn prepare(&mut self, turn: usize) -> Result<Program> {
        let (thread, starter) = (&self.recording.threads[0], self.options.starter);
        // Agents choose their tools by the model's name.
        let mut replies = self.player.unasked().iter().chain(&thread.replies);
        let model = replies.find(|reply| !reply.model.is_empty()).map_or("unknown", |reply| &reply.model);
        let prompt = self.scratch.relocate(&self.player.names.rename(&thread.turns[turn].prompt));
        let launch = starter.launch(&Run {
            url: &format!("http://127.0.0.1:{}/v1", self.server.port),
            key: KEY,
            model,
            dialect: starter.dialect(Dialect::Messages),
            window_tokens: Some(WINDOW_TOKENS),
            root: &self.scratch.seen_root(),
            prompt: if prompt.trim().is_empty() { "(an image)" } else { &prompt },
            goes_on: turn > 0,
        });
        for (path, text) in &launch.files {
            self.scratch.put_home(&path.to_string_lossy(), text.as_bytes())?;
        }
        let mut words = vec![OsString::from(self.options.program)];
        words.extend(launch.arguments.into_iter().map(OsString::from));
        let env = launch.variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        Ok(Program { words, cwd: self.cwd.clone(), env, input: launch.input.into() })
    }

    /// `before` is where the turn before this one ended, until this one's files have first been compared.
    fn serve(&mut self, exchange: Exchange, before: &mut Option<verdict::Place>) -> Result<Served> {
        if exchange.header("upgrade").is_some() {
            response::refuse(exchange, 426, "a replay is served over HTTP");
            return Ok(Served::Other);
        }
        if exchange.path.ends_with("/count_tokens") {
            exchange.answer(200, response::JSON, r#"{"input_tokens":1}"#);
            return Ok(Served::Other);
        }
        if !["/messages", "/responses"].iter().any(|path| exchange.path.ends_with(path)) {
            response::refuse(exchange, 404, "a replay has only its recorded responses");
            return Ok(Served::Other);
        }
        let (request, place) = (Request::of(&exchange.body), self.player.place());
        let answer = if exchange.body.is_object() {
            self.player.answer(&exchange, &request)
        } else {
            Answer::None(Finding { place: place.clone(), details: "its request is no JSON, or too large".into() })
        };
        let (mut reply, served) = match answer {
            Answer::Recorded(reply) => (reply, Served::Step),
            Answer::Extra(reply) => (reply, Served::Other),
            Answer::None(finding) => {
                response::refuse(exchange, 400, "the recording has no response to this request");
                return Ok(Served::Miss(finding));
            }
        };
        if let Some(station) = reply.station {
            let is_at_rest = before.is_some() || station == 0;
            self.files.visit(&mut self.scratch, station, is_at_rest, before.take().unwrap_or(place))?;
        }
        let relocate = |block: &Block<String>| block.map(|text| self.scratch.relocate(text));
        reply.blocks = reply.blocks.iter().map(relocate).collect();
        self.sent += 1;
        response::send(exchange, &request, &reply, self.sent);
        Ok(served)
    }

    fn judge_end(&self, turn: usize, ended: &Ended) -> Option<(Halt, Finding)> {
        let how = ended.exit_code.map_or("was killed".into(), |code| format!("exited with {code}"));
        let finding = |what: String| Finding {
            place: self.player.place(),
            details: format!("it {how}{what}\n{}", last_words(ended)),
        };
        // The model is asked once less if work in the background ends sooner.
        let missed = self.player.unasked().iter().find(|reply| reply.wakeups == 0 || !reply.calls.is_empty());
        if let Some(reply) = missed {
            let what =
                if reply.seq > 0 { format!(" before the response at event {}", reply.seq) } else { String::new() };
            return Some((Halt::StoppedEarly, finding(what)));
        }
        let last = self.recording.threads[0].replies.iter().rfind(|reply| reply.turn == turn);
        if !ended.passed() && last.is_some_and(|reply| reply.stop == Stop::Done) {
            return Some((Halt::Failed, finding(String::new())));
        }
        None
    }

    fn unmet_expectation(&mut self) -> Result<Option<String>> {
        for command in &self.options.rerun.expect {
            let program = Program { cwd: self.cwd.clone(), ..Program::shell(command) };
            let ended = self.scratch.run(&program, self.options.rerun.timeout)?;
            if !ended.passed() {
                return Ok(Some(format!("{command}\n{}", last_words(&ended))));
            }
        }
        Ok(None)
    }
}

fn last_words(ended: &Ended) -> String {
    let lines: Vec<_> = ended.stdout.lines().chain(ended.stderr.lines()).collect();
    shorten(&jar_reducers::plain::printable(&lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n")))
}
