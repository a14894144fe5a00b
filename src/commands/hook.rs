//! `jar hook AGENT`, which agents call. Its output and its exit code would steer the agent, so it has neither.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use jar_interop::Agent;
use jar_interop::record::{self, FollowUp, HOOK_ARGUMENT, RECEIPTS_VARIABLE, Receipt, agent_named, resident};
use jar_reducers::limits::MAX_MESSAGE_BYTES;
use jar_runtime::platform::config::Home;

use crate::Fallible;

/// A hook gives these to a process of its own, which goes on after it.
const IMPORT: &str = "--import";
const SWEEP: &str = "--sweep";
/// Claude Code gives the hooks of a session's end a second and a half.
const MAX_WAIT: Duration = Duration::from_secs(1);

pub(crate) fn run(args: &[OsString]) {
    if let [agent, task, arguments @ ..] = args
        && task == resident::ARGUMENT
    {
        // Its failure leaves no gap, so it leaves no receipt.
        if let (Ok(home), Some(agent)) = (Home::locate(), agent.to_str().and_then(agent_named)) {
            _ = resident::serve(home, agent, arguments);
        }
        return;
    }
    std::panic::set_hook(Box::new(|panic| leave(&Receipt::Failed(panic.to_string()))));
    let _ = std::panic::catch_unwind(|| {
        if let Err(error) = serve(args) {
            leave(&Receipt::Failed(error.to_string()));
        }
    });
}

fn serve(args: &[OsString]) -> Fallible<()> {
    let agent = args.first().and_then(|name| agent_named(name.to_str()?)).ok_or("the hook names no known agent")?;
    let home = Home::locate()?;
    match args.get(1).and_then(|task| task.to_str()) {
        Some(IMPORT) => record::import_due(&home)?,
        Some(SWEEP) => record::sweep(&home, agent, &std::env::current_dir()?)?,
        _ => {
            let receipt = journal_payload(&home, agent).unwrap_or_else(|error| Receipt::Failed(error.to_string()));
            record::note_hook(&home, agent, &receipt);
            leave(&receipt);
        }
    }
    Ok(())
}

fn journal_payload(home: &Home, agent: Agent) -> Fallible<Receipt> {
    let hooked = record::record(home, agent, &crate::stdin::read(MAX_MESSAGE_BYTES)?)?;
    // If no process can be started, the next command that lists sessions does the import.
    _ = match hooked.follow_up {
        FollowUp::Nothing => Ok(()),
        FollowUp::Sweep => start(agent, SWEEP, Duration::ZERO),
        FollowUp::Import => start(agent, IMPORT, Duration::ZERO),
        FollowUp::ImportNow => start(agent, IMPORT, MAX_WAIT),
        FollowUp::Resident => hooked.session.map_or(Ok(()), |id| resident::start(home, agent, id)),
    };
    Ok(hooked.session.map_or(Receipt::NothingToRecord, Receipt::Recorded))
}

/// The process holds none of the agent's pipes, and gets none of its terminal's signals.
fn start(agent: Agent, task: &str, patience: Duration) -> std::io::Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args([HOOK_ARGUMENT, agent.name(), task]).env_remove(RECEIPTS_VARIABLE).process_group(0);
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let (ended, end) = mpsc::channel();
    std::thread::spawn(move || ended.send(child.wait().is_ok()));
    _ = end.recv_timeout(patience);
    Ok(())
}

fn leave(receipt: &Receipt) {
    if let Some(path) = std::env::var_os(RECEIPTS_VARIABLE) {
        let _ = receipt.append_to(Path::new(&path));
    }
}
