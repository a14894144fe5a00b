//! What can go wrong. A single file that cannot be read is no error: it is skipped and reported.

use std::io;
use std::path::{Path, PathBuf};

use jar_journal::Hash;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] jar_journal::Error),
    #[error("cannot read the directory {}: {source}; check that it exists and that you may read it", path.display())]
    Directory { path: PathBuf, source: io::Error },
    #[error("{0:?} is not a path inside the project; give it relative to the project's top, without `..`")]
    Path(String),
    #[error("snapshot object {0} is malformed; run `jar verify` to check the store")]
    Malformed(Hash),
}

impl Error {
    pub(crate) fn directory(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Directory { path: path.to_owned(), source }
    }
}
