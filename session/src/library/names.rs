//! Naming sessions, and finding removed ones.

use jar_journal::{CatalogRow, SessionId};

use super::Listed;
use super::reference::{ambiguous, has_bundle_extension, is_number};
use crate::{Error, Library, Result};

const MAX_NAME_CHARS: usize = 200;

impl Library {
    /// Fails unless `name` is valid and free. `holder` may have it already.
    pub fn check_name(&self, name: &str, holder: Option<SessionId>) -> Result<()> {
        if let Some(flaw) = flaw(name) {
            return Err(Error::usage(format!("{name:?} cannot be a name: {flaw}"), "choose one like `fix-login`"));
        }
        for row in self.store.catalog()?.with_removed() {
            let row = row?;
            if row.id.as_str() == name {
                return Err(Error::usage(format!("`{name}` is the id of a session"), "choose another name"));
            }
            if !row.removed && Some(row.id) != holder && row.name.as_deref() == Some(name) {
                let hint = format!("choose another, or free it with `jar rename {} --clear`", row.id);
                return Err(Error::usage(format!("session {} already has the name `{name}`", row.id), hint));
            }
        }
        Ok(())
    }

    /// A name that [`Self::check_name`] refuses is an [`Error::Usage`].
    pub fn set_name(&self, id: SessionId, name: &str) -> Result<()> {
        let (id, mut checked) = (self.store.whole_of(id), Ok(()));
        // Checked under the lock on marks, so that two sessions cannot take one name at once.
        self.store.update_marks(id, |marks| {
            checked = self.check_name(name, Some(id));
            if checked.is_ok() {
                marks.name = Some(name.to_owned());
            }
        })?;
        checked
    }

    /// The removed session with this name, id or start of an id.
    pub fn find_removed(&self, reference: &str) -> Result<SessionId> {
        self.removed_among(&self.removed_rows()?, reference)
    }

    /// [`Self::find_removed`] for each, with one reading of the catalog.
    pub fn find_all_removed(&self, references: &[String]) -> Result<Vec<SessionId>> {
        let removed = self.removed_rows()?;
        references.iter().map(|reference| self.removed_among(&removed, reference)).collect()
    }

    fn removed_rows(&self) -> Result<Vec<CatalogRow>> {
        let rows = self.store.catalog()?.with_removed();
        Ok(rows.filter(|row| row.as_ref().map_or(true, |row| row.removed)).collect::<Result<_, _>>()?)
    }

    fn removed_among(&self, removed: &[CatalogRow], reference: &str) -> Result<SessionId> {
        let (mut named, mut prefixed) = (Vec::new(), Vec::new());
        for row in removed {
            let matches = match row.name.as_deref() {
                _ if reference.is_empty() => continue,
                Some(name) if name == reference => &mut named,
                _ if row.id.as_str().starts_with(reference) => &mut prefixed,
                _ => continue,
            };
            matches.push(Listed { in_project: self.project.owns(&row.project), row: row.clone(), number: None });
        }
        match if named.is_empty() { &prefixed[..] } else { &named[..] } {
            [] => Err(Error::usage(
                format!("no removed session has the id or name `{reference}`"),
                "`jar gc --dry-run` lists the removed sessions that are still stored",
            )),
            [only] => Ok(self.store.whole_of(only.row.id)),
            candidates => Err(ambiguous(reference, candidates)),
        }
    }
}

/// Why `name` could not be typed, or told from another form of reference.
fn flaw(name: &str) -> Option<String> {
    let flaw = match name {
        "" => "it is empty",
        _ if is_number(name) => "digits alone are a session's number",
        _ if name.contains('@') => "`@` introduces an event's number",
        _ if name.contains('/') || has_bundle_extension(name) => "it reads as the path of a bundle",
        _ if name.starts_with('-') => "it reads as an option",
        _ if name.contains(char::is_control) => "it has a control character",
        _ if name.trim() != name => "it starts or ends with a space",
        _ if name.chars().count() > MAX_NAME_CHARS => return Some(format!("it is over {MAX_NAME_CHARS} characters")),
        _ => return None,
    };
    Some(flaw.to_owned())
}
