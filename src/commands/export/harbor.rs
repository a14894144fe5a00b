//! `jar export --format harbor`

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use jar_replay::eval::{Finding, Task, harbor};
use jar_session::Located;
use jar_session::redact::{Contents, Local, Removed};

use super::{Destination, cannot_write, say_removed};
use crate::commands::eval::judging;
use crate::{Context, Failure, Outcome};

/// Redacts unless `local` is `None`, and confirms the checks on what is left. The directory appears whole or not at all.
pub(super) fn write(
    context: &Context,
    typed: &Path,
    located: &Located,
    local: Option<&Local>,
    judging: &judging::Args,
) -> Outcome<()> {
    let is_free = fs::read_dir(typed).map_or(typed.symlink_metadata().is_err(), |mut names| names.next().is_none());
    if typed == Path::new("-") || !is_free {
        let cause = format!("a Harbor task is a directory, and {} is no new or empty one", typed.display());
        return Err(Failure::usage(cause).hint("name another, as in `-o tasks/login-bug`"));
    }
    let (session, removed) = match local {
        Some(local) => Contents::of(&located.session, located.seq, &[], true)?.redacted(local)?,
        None => (located.session.clone(), Removed::default()),
    };
    if removed.is_value_stuck {
        let cause = "a value of an env or key file is part of a name in the session, and a task cannot lack it";
        return Err(Failure::failed(cause).hint("end the session at an earlier event, with REF@SEQ"));
    }
    let (label, options) = (format!("session {}", session.id()), judging.options(context)?);
    // Only this session is redacted, so no other may give the task a command.
    let task = match Task::find(&Located { session, ..located.clone() }, &[], &options)? {
        Finding::Task(task) => task,
        Finding::NoTask(why) => {
            return Err(Failure::failed(format!("{label} is no task: {why}"))
                .hint("a task has a check that fails on its starting tree and passes on its last"));
        }
    };
    judging::introduce(context.output, &label, &task);
    let to = Destination::prepare(context.output, typed, false)?;
    let whole = jar_workspace::real_or_given(&context.cwd.join(typed));
    let mut builder = tempfile::Builder::new();
    builder.prefix(".jar-export-").permissions(fs::Permissions::from_mode(0o700));
    let staging = builder.tempdir_in(whole.parent().unwrap_or(&whole)).map_err(|error| cannot_write(typed, &error))?;
    harbor::write(&task, options.check_timeout, staging.path())?;
    fs::rename(staging.path(), &whole).map_err(|error| cannot_write(typed, &error))?;
    to.say(format!("wrote {to}: a Harbor task of {label}; check that environment/Dockerfile has its dependencies"))?;
    say_removed(&to, &removed)
}
