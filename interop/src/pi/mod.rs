//! Pi's session files, versions 1 to 3.

mod records;
mod survey;
mod transcribe;

pub(crate) use survey::{Survey, recognizes, survey};
pub(crate) use transcribe::transcribe;
