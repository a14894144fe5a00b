//! What an import itself says to a model.
//!
//! These words are part of each event's address, by which a later import knows what it has already stored. Changing
//! them turns every such import into a new branch.

pub(crate) const NO_RESULT: &str = "Outcome unknown: the imported session holds no result for this call. \
    It may have done all, part or none of its work. Check before you repeat it.";
pub(crate) const NOT_RUN: &str = "Not run: the response that held this call was cut off.";
pub(crate) const IMAGE_LEFT_OUT: &str = "[An image that cannot be sent to a model is left out here.]";

pub(crate) fn compaction(summary: &str) -> String {
    format!("This summary stands in for the earlier part of the conversation.\n<summary>\n{summary}\n</summary>")
}

pub(crate) fn abandoned_branch(summary: &str) -> String {
    format!("The user tried another path from here and came back. In short:\n<summary>\n{summary}\n</summary>")
}

pub(crate) fn user_command(command: &str, output: &str, exit_code: Option<i32>) -> String {
    let ending = exit_code.map_or("It gave no exit code.".into(), |code| format!("Its exit code was {code}."));
    format!("The user ran a command. {ending}\n<command>\n{command}\n</command>\n<output>\n{output}\n</output>")
}

pub(crate) const HOSTED_RESULT: &str = "The provider ran this call, and the imported session does not hold its output.";
pub(crate) const GENERATED_IMAGE: &str = "The provider generated an image.";
pub(crate) const SEALED_SUMMARY: &str =
    "The summary is encrypted and cannot be shown. The messages kept with it follow.";
