//! Other programs that the interface calls on: the user's editor, and the clipboard's tools.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use jar_runtime::Cancel;
use jar_runtime::platform::process::{self, End};

const CLIPBOARD_DEADLINE: Duration = Duration::from_secs(2);
const IMAGE_READERS: [&[&str]; 3] = [
    &["wl-paste", "--type", "image/png"],
    &["xclip", "-selection", "clipboard", "-target", "image/png", "-out"],
    &["pngpaste", "-"],
];

/// The caller has given up the terminal.
pub(super) fn edit(text: &str) -> io::Result<String> {
    let mut file = tempfile::Builder::new().prefix("jar-").suffix(".md").tempfile()?;
    file.write_all(text.as_bytes())?;
    let editor = ["VISUAL", "EDITOR"].iter().find_map(|name| std::env::var(name).ok().filter(|set| !set.is_empty()));
    let editor = editor.unwrap_or_else(|| "vi".into());
    // The variable may hold arguments, as in `code --wait`.
    let status = Command::new("/bin/sh").args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(file.path()).status()?;
    if !status.success() {
        return Err(io::Error::other(format!("`{editor}` ended with {status}")));
    }
    let saved = std::fs::read(file.path())?;
    Ok(encoding_rs::UTF_8.decode(&saved).0.replace("\r\n", "\n").trim_end().to_owned())
}

/// Saves the clipboard's image to a temporary file.
pub(super) fn clipboard_image() -> io::Result<Option<PathBuf>> {
    let read = |words: &&[&str]| {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]);
        let ran = process::capture(command, CLIPBOARD_DEADLINE, &Cancel::default()).ok()?;
        (ran.end == End::Exited(0) && ran.stdout.starts_with(b"\x89PNG")).then_some(ran.stdout)
    };
    let Some(image) = IMAGE_READERS.iter().find_map(read) else { return Ok(None) };
    let (mut file, path) = tempfile::Builder::new().prefix("pasted-").suffix(".png").tempfile()?.keep()?;
    file.write_all(&image).map(|()| Some(path))
}
