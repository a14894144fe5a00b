//! Paths inside a project.

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use gix::quote::ansi_c;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The kernel's own limit on links followed in one lookup.
const MAX_LINK_HOPS: usize = 40;

/// A path below a project's top, as bytes. It cannot leave the project: no component is empty, `.` or `..`.
///
/// `to_string` and `parse` are lossless. Ordinary names read as they are; a path with control characters, invalid
/// UTF-8 or a leading quote is quoted the way git does it. The top itself, which is the default, reads as `.`.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct RelPath(Vec<u8>);

impl RelPath {
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        if bytes.is_empty() || bytes.split(|&byte| byte == b'/').all(is_name) {
            Ok(Self(bytes.to_vec()))
        } else {
            Err(Error::Path(String::from_utf8_lossy(bytes).into_owned()))
        }
    }

    /// Where `path` lies below `root`, going by the names alone: `..` cancels the name before it.
    pub fn within(root: &Path, path: &Path) -> Option<Self> {
        let mut plain = PathBuf::new();
        for component in path.components() {
            match component {
                Component::ParentDir if plain.file_name().is_some() => _ = plain.pop(),
                _ => plain.push(component),
            }
        }
        Self::from_bytes(plain.strip_prefix(root).ok()?.as_os_str().as_bytes()).ok()
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn as_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether this is `dir` or lies below it.
    pub fn starts_with(&self, dir: &Self) -> bool {
        dir.is_root() || matches!(self.0.strip_prefix(dir.as_bytes()), Some([] | [b'/', ..]))
    }

    /// Whether some file system would take one of the names for `.git`.
    pub(crate) fn is_inside_git(&self) -> bool {
        // HFS+ passes over these marks. FAT and NTFS drop trailing dots and spaces, and have short names.
        let is_invisible =
            |c| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
        self.names().any(|name| {
            let name = String::from_utf8_lossy(name).replace(is_invisible, "").to_ascii_lowercase();
            matches!(name.trim_end_matches(['.', ' ']), ".git" | "git~1")
        })
    }

    /// [`Self::join`], for a name that comes from outside.
    pub fn child(&self, name: &[u8]) -> Result<Self> {
        Self::from_bytes(self.join(name).as_bytes())
    }

    pub(crate) fn join(&self, name: &[u8]) -> Self {
        Self(if self.is_root() { name.to_vec() } else { [&self.0[..], b"/", name].concat() })
    }

    pub(crate) fn names(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.0.split(|&byte| byte == b'/').filter(|name| !name.is_empty())
    }

    /// This path, then each directory above it, ending with the top.
    pub(crate) fn ancestors(&self) -> impl Iterator<Item = Self> {
        self.as_path().ancestors().map(|path| Self(path.as_os_str().as_bytes().to_vec()))
    }

    /// The bytes that follow `dir` and its slash. `dir` must be one of the ancestors.
    pub(crate) fn below(&self, dir: &Self) -> &[u8] {
        if dir.is_root() { &self.0 } else { self.0.get(dir.0.len() + 1..).unwrap_or_default() }
    }
}

impl fmt::Display for RelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&if self.is_root() { ".".to_owned() } else { quote(&self.0) })
    }
}

impl fmt::Debug for RelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for RelPath {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "." => Ok(Self::default()),
            _ => Self::from_bytes(&unquote(text).ok_or_else(|| Error::Path(text.to_owned()))?),
        }
    }
}

impl From<RelPath> for String {
    fn from(path: RelPath) -> Self {
        path.to_string()
    }
}

impl TryFrom<String> for RelPath {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

fn is_name(name: &[u8]) -> bool {
    !matches!(name, b"" | b"." | b"..") && !name.contains(&0)
}

pub(crate) fn quote(bytes: &[u8]) -> String {
    match str::from_utf8(bytes) {
        Ok(text) if !text.starts_with('"') && !text.contains(char::is_control) => text.to_owned(),
        _ => ansi_c::quote(bytes.into()).to_string(),
    }
}

pub(crate) fn unquote(text: &str) -> Option<Vec<u8>> {
    let (bytes, used) = ansi_c::undo(text.into()).ok()?;
    (used == text.len()).then(|| bytes.to_vec())
}

/// Where `path` leads, with every symlink and `..` followed, even if parts of it do not exist yet.
pub fn real_path(path: &Path) -> std::io::Result<PathBuf> {
    let (mut real, mut rest, mut hops) = (PathBuf::new(), std::path::absolute(path)?, 0);
    loop {
        let mut parts = rest.components();
        match parts.next() {
            None => return Ok(real),
            Some(Component::CurDir) => {}
            Some(Component::ParentDir) => _ = real.pop(),
            Some(part) => real.push(part),
        }
        rest = parts.as_path().to_owned();
        if let Ok(target) = real.read_link() {
            hops += 1;
            if hops > MAX_LINK_HOPS {
                return Err(std::io::Error::other("Too many levels of symbolic links"));
            }
            real.pop();
            rest = target.join(rest);
        }
    }
}

/// [`real_path`], or `path` itself where links go round in a circle.
pub fn real_or_given(path: &Path) -> PathBuf {
    real_path(path).unwrap_or_else(|_| path.to_owned())
}
