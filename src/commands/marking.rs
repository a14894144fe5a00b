//! What the commands that mark a session share.

use jar_journal::CatalogRow;
use jar_reducers::plain::one_line;
use jar_runtime::Library;
use jar_runtime::library::Target;

use crate::context::Context;
use crate::failure::{Exit, Failure, Outcome};
use crate::launch;

const TITLE_COLUMNS: usize = 60;

/// A whole stored session. Marks lie outside the log, so it may be one whose log does not open.
pub(super) fn session_to_mark(context: &Context, library: &Library, reference: &str) -> Outcome<CatalogRow> {
    let found = library.find(reference)?;
    if found.seq.is_some() {
        let cause = format!("`{reference}` is one event, and this command takes a whole session");
        return Err(Failure::new(Exit::Usage, cause).hint(format!("give `{}`", found.target)));
    }
    if let Target::Stored(id) = found.target
        && let Some(row) = library.store.catalog_row(id).filter(|row| row.damage.is_some())
    {
        context.output.note(format!("session {} (damaged)", describe(&row)));
        return Ok(row);
    }
    let id = launch::locate_to_change(context, reference)?.session.id();
    Ok(library.store.catalog_row(id).ok_or_else(|| jar_journal::Error::NotFound { what: format!("session {id}") })?)
}

/// The id, name and title.
pub(super) fn describe(row: &CatalogRow) -> String {
    format!("{} {}", row.id, caption(row))
}

/// The name and title.
pub(super) fn caption(row: &CatalogRow) -> String {
    let name = row.name.as_ref().map(|name| format!("[{name}] ")).unwrap_or_default();
    name + &one_line(row.title.as_deref().unwrap_or("(no prompt)"), TITLE_COLUMNS)
}
