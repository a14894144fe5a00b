//! Why a line was refused.

use crate::limits::MAX_SHELL_LINE_BYTES;
use crate::plain::one_line;
use crate::wording::{self, Phrase};

const MAX_EXCERPT_COLUMNS: usize = 60;

/// Its text finishes the sentence "it is not known to be read-only: ...".
#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
#[display("{}", self.explain(wording::own))]
pub enum Reason {
    Empty,
    TooLong,
    OddCharacter(char),
    Unparsed,
    Expansion,
    Redirection,
    Pattern(char),
    Compound,
    Background,
    Assignment,
    ProgramPath(String),
    NotListed(String),
    Writes {
        program: String,
        argument: String,
    },
    Runs {
        program: String,
        argument: String,
    },
    SedNotQuiet,
    SedUnproven(String),
    /// To anything but the null device or another stream, or from a socket.
    Redirected(String),
    Computed {
        program: String,
        argument: String,
    },
    /// A form of a listed program that may do more than print.
    Unproven {
        program: String,
        argument: String,
    },
}

impl Reason {
    /// `say` gives a phrase's text.
    pub(crate) fn explain(&self, say: impl FnOnce(Phrase<'_>) -> String) -> String {
        let phrase = match self {
            Self::Empty => Phrase::UnprovenEmpty,
            Self::TooLong => Phrase::UnprovenTooLong { max: &MAX_SHELL_LINE_BYTES.to_string() },
            Self::OddCharacter(odd) => Phrase::UnprovenOddCharacter { code: &format!("{:04X}", u32::from(*odd)) },
            Self::Unparsed => Phrase::UnprovenUnparsed,
            Self::Expansion => Phrase::UnprovenExpansion,
            Self::Redirection => Phrase::UnprovenRedirection,
            Self::Pattern(character) => Phrase::UnprovenPattern { character: &character.to_string() },
            Self::Compound => Phrase::UnprovenCompound,
            Self::Background => Phrase::UnprovenBackground,
            Self::Assignment => Phrase::UnprovenAssignment,
            Self::ProgramPath(program) => Phrase::UnprovenProgramPath { program: &excerpt(program) },
            Self::NotListed(command) => Phrase::UnprovenNotListed { command: &excerpt(command) },
            Self::Writes { program, argument } => {
                Phrase::UnprovenWrites { program: &excerpt(program), argument: &excerpt(argument) }
            }
            Self::Runs { program, argument } => {
                Phrase::UnprovenRuns { program: &excerpt(program), argument: &excerpt(argument) }
            }
            Self::SedNotQuiet => Phrase::UnprovenSedNotQuiet,
            Self::SedUnproven(script) => Phrase::UnprovenSedScript { script: &excerpt(script) },
            Self::Redirected(redirection) => Phrase::UnprovenRedirected { redirection: &excerpt(redirection) },
            Self::Computed { program, argument } => {
                Phrase::UnprovenComputed { program: &excerpt(program), argument: &excerpt(argument) }
            }
            Self::Unproven { program, argument } => {
                Phrase::UnprovenForm { program: &excerpt(program), argument: &excerpt(argument) }
            }
        };
        say(phrase)
    }
}

fn excerpt(text: &str) -> String {
    one_line(text, MAX_EXCERPT_COLUMNS)
}
