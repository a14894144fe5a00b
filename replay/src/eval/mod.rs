//! Recorded sessions as tasks: what makes one a task, and how another try at it is judged.
//! docs/reference/replays.md has the rules.

mod candidates;
pub mod harbor;
mod instructions;
pub(crate) mod line;
pub(crate) mod runners;
mod task;
mod test_files;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub use candidates::Check;
pub use instructions::Instructions;
use jar_session::{Error, Result};
pub use task::{Finding, Task};

use crate::scratch::{Ended, Grants, Program, Scratch};

/// Tries are filed under this key, which no project owns. So they have no number, and blame does not see them.
pub const TRIES_PROJECT: &str = "eval";

const INTERRUPT_INTERVAL: Duration = Duration::from_millis(100);

/// All of it comes from the person who evaluates, and none from the recording.
pub struct Options {
    /// Today's project, which lends its dependencies.
    pub project: PathBuf,
    pub grants: Grants,
    /// Commands to judge by, in place of those that the session ran.
    pub expect: Vec<String>,
    pub check_timeout: Duration,
    pub interrupted: Arc<AtomicBool>,
}

impl Options {
    pub fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::SeqCst)
    }

    /// [`Scratch::run`], which an interrupt ends with an error.
    pub fn run(&self, scratch: &mut Scratch, program: &Program, timeout: Duration) -> Result<Ended> {
        let (running, started) = (scratch.start(program)?, std::time::Instant::now());
        while !self.is_interrupted() {
            let Some(left) = timeout.checked_sub(started.elapsed()) else {
                return Ok(Ended { timed_out: true, exit_code: None, ..scratch.stop(running)? });
            };
            if let Some(ended) = scratch.wait(running, left.min(INTERRUPT_INTERVAL))? {
                return Ok(ended);
            }
        }
        scratch.stop(running)?;
        Err(Error::failed("interrupted", "run the same command again to go on"))
    }
}

/// Wilson's 95% interval for the share of tries that pass. Unlike the usual one, it is honest about 0 or all of a few.
pub fn interval(passed: u64, runs: u64) -> [f64; 2] {
    const Z: f64 = 1.96;
    if runs == 0 {
        return [0.0, 1.0];
    }
    let (passed, runs) = (passed as f64, runs as f64);
    let middle = passed + Z * Z / 2.0;
    let spread = Z * (passed * (runs - passed) / runs + Z * Z / 4.0).sqrt();
    [middle - spread, middle + spread].map(|bound| (bound / (runs + Z * Z) * 1000.0).round().abs() / 1000.0)
}
