//! Everything that depends on the operating system. Linux has the full behaviour; other Unix systems have the rest.

mod browser;
pub(crate) mod callback;
pub(crate) mod cancel;
pub mod config;
pub mod descriptors;
mod files;
mod foreground;
mod input;
pub(crate) mod network;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "other_unix.rs")]
mod os;
pub mod process;
mod programs;
pub mod resident;
pub mod sandbox;
mod server;
mod supervisor;
mod syncing;
pub mod watch;
mod zone;

pub use browser::open_in_browser;
pub use files::{Readers, cached, open_regular, read_cache, read_setup, read_setup_text, replace_whole, write_cache};
pub(crate) use files::{create_private, entries, is_executable, name_for, publish, read_regular, replace_file};
pub(crate) use foreground::Foreground;
pub use foreground::{forward_signal, is_in_foreground};
pub use input::{discard_typed_ahead, producers_ticks, take_terminal_as_input};
pub(crate) use jar_workspace::real_path;
pub(crate) use programs::program_path;
pub use programs::{Programs, git_program};
pub(crate) use server::ServerProcess;
pub(crate) use syncing::WHOLE_SYNC;
pub(crate) use zone::local_zone;

/// Where an organisation puts its settings for Claude Code.
pub(crate) const CLAUDE_MANAGED_DIR: &str =
    if cfg!(target_os = "macos") { "/Library/Application Support/ClaudeCode" } else { "/etc/claude-code" };
