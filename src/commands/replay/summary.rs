//! `jar replay --summary`

use jar_replay::report::Overview;
use jar_runtime::Located;

use crate::failure::Outcome;
use crate::output::Output;

pub(super) fn print(output: Output, Located { session, seq, .. }: &Located, as_json: bool) -> Outcome<()> {
    let overview = Overview::of(session, *seq)?;
    if as_json { output.json(&overview) } else { output.line(overview.to_text()) }
}
