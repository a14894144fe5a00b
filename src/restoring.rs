//! Showing a restore, asking about it, and carrying it out.

use std::io::IsTerminal;

use jar_reducers::describe::count;
use jar_runtime::files::restore::{self, Action, Plan, Request};
use jar_runtime::live::{Choices, Inputs, Live, Start};
use jar_runtime::{Host, Session};

use crate::confirm::confirm;
use crate::failure::{Exit, Failure, Outcome};
use crate::output::Output;

/// One line for each file.
pub(crate) fn describe(plan: &Plan) -> Vec<String> {
    let verb = |action: &Action| match (action.before, action.after) {
        (_, None) => "delete",
        (None, _) => "recreate",
        _ if action.merged => "merge",
        _ => "revert",
    };
    let actions = plan.actions.iter().map(|action| format!("{:9} {}", verb(action), action.path));
    let conflicts = plan.conflicts.iter().map(|conflict| format!("conflict  {}: {}", conflict.path, conflict.reason));
    let untouched = plan.untouched.iter().map(|(path, reason)| format!("leave     {path}: {reason}"));
    actions.chain(conflicts).chain(untouched).collect()
}

pub(crate) fn refuse_conflicts(plan: &Plan) -> Outcome<()> {
    let conflicts: Vec<_> = plan.conflicts.iter().map(|conflict| conflict.path.to_string()).collect();
    if conflicts.is_empty() {
        return Ok(());
    }
    let cause = format!(
        "nothing was restored, because of {}: {}",
        count(conflicts.len() as u64, "conflict"),
        conflicts.join(", ")
    );
    Err(Failure::new(Exit::Failed, cause)
        .hint("`jar restore` with --force takes the recorded side, and `jar restore --undo` can take that back")
        .hint("or restore only the other files, by naming them after `--`"))
}

pub(crate) fn done(plan: &Plan) -> String {
    match plan.actions.len() as u64 {
        0 => "no file needed restoring".into(),
        files => format!("restored {}; `jar restore --undo` takes it back", count(files, "file")),
    }
}

/// Takes the session's lease, and journals the restore in it.
pub(crate) fn carry_out(output: Output, host: &Host, session: &Session, request: &Request) -> Outcome<()> {
    let choices = Choices { files_only: true, ..Choices::default() };
    let mut live = Live::open(host.clone(), Start::Resume(session.id()), &choices, Inputs::new(&host.secrets))?;
    let plan = live.restore(request)?;
    live.close()?;
    refuse_conflicts(&plan)?;
    output.note(done(&plan));
    Ok(())
}

/// When a branch begins, the files may be those of a later point. `accepted` restores them without asking.
pub(crate) fn offer(output: Output, host: &Host, start: &Start, accepted: bool) -> Outcome<()> {
    let Some((session, seq)) = start.fork(&host.store)? else { return Ok(()) };
    let request = Request::to(seq);
    let plan = match restore::preview(host, &session, &request) {
        Err(error) if !accepted => {
            output
                .warn(format!("the files on disk stay as they are, and cannot be compared with event {seq}: {error}"));
            return Ok(());
        }
        plan => plan?,
    };
    if plan.actions.is_empty() && plan.conflicts.is_empty() {
        return Ok(());
    }
    output.warn(format!("the files on disk differ from event {seq}; a restore would:"));
    describe(&plan).iter().for_each(|line| output.note(format!("  {line}")));
    let can_ask = std::io::stdin().is_terminal() && plan.conflicts.is_empty();
    if accepted || (can_ask && confirm("Restore them first?")) {
        refuse_conflicts(&plan)?;
        return carry_out(output, host, &session, &request);
    }
    output.hint(format!(
        "they stay, and the model is told; --restore or `jar restore {}@{seq}` puts them back",
        session.id()
    ));
    Ok(())
}
