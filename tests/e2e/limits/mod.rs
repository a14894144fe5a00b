//! Input far past each cap, given to the real binary under a memory limit.
//!
//! No test reads a clock. A refusal shows that it was quick by how little of an endless input it took.

mod files;
mod manual;
mod model;
mod pipes;

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use jar_testkit::{Output, Reply};

use crate::recording::Recording;

const MIB: usize = 1 << 20;
const MEMORY_MIB: usize = 384;
/// Far more than jar may allocate.
const HUGE_BYTES: usize = 1024 * MIB;

impl Recording {
    /// jar, with at most `memory_mib` for its heap and its threads' stacks.
    fn within(&self, memory_mib: usize, args: &[&str]) -> Command {
        let mut command = self.program("sh");
        command.args(["-c", &format!("ulimit -d {} && exec \"$@\"", memory_mib << 10), "sh"]);
        // Stacks count, so the number of cores must not.
        command.arg(env!("CARGO_BIN_EXE_jar")).args(args).env("RAYON_NUM_THREADS", "2");
        command
    }

    #[track_caller]
    fn limited(&self, args: &[&str]) -> Output {
        self.start(&mut self.within(MEMORY_MIB, args)).wait()
    }

    /// `jar run` with `args`, against these replies.
    #[track_caller]
    fn play_limited(&self, args: &[&str], replies: impl IntoIterator<Item = Reply>) -> Output {
        self.server.push(replies);
        self.limited(&[&["run", "--model", self.dialect.model_spec()], args].concat())
    }

    /// Makes a file [`HUGE_BYTES`] long, with a hole that takes no space.
    fn inflate(&self, path: impl AsRef<Path>, start: &str) {
        File::options().write(true).open(self.write(path, start)).unwrap().set_len(HUGE_BYTES as u64).unwrap();
    }

    #[track_caller]
    fn assert_intact(&self) {
        self.jar(&["verify", "--all"]).success();
    }
}

/// Writes `unit` over and over, until the reader leaves or has taken `most_bytes`. Returns how much was taken.
fn flood(sink: &mut impl Write, unit: &str, most_bytes: usize) -> usize {
    let (chunk, mut taken) = (unit.repeat((64usize << 10).div_ceil(unit.len())), 0);
    while taken < most_bytes && sink.write_all(chunk.as_bytes()).is_ok() {
        taken += chunk.len();
    }
    taken
}

fn nested_arrays(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}
