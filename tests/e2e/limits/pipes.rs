//! Standard input that does not end.

use std::io::{PipeWriter, Write, pipe};
use std::process::Command;

use jar_interop::record::{RECEIPTS_VARIABLE, Receipt};
use jar_reducers::limits::{MAX_MESSAGE_BYTES, MAX_PROMPT_BYTES};
use jar_testkit::Output;

use super::{HUGE_BYTES, MEMORY_MIB, MIB, flood, nested_arrays};
use crate::recording::Recording;

fn fed<T>(jar: &Recording, mut command: Command, feed: impl FnOnce(&mut PipeWriter) -> T) -> (Output, T) {
    let (reader, mut writer) = pipe().unwrap();
    let running = jar.start(command.stdin(reader));
    drop(command);
    let fed = feed(&mut writer);
    drop(writer);
    (running.wait(), fed)
}

#[test]
fn an_endless_prompt_or_secret_is_refused_at_the_cap() {
    let jar = Recording::with_a_session();
    let cases: [(&[&str], &str); 2] =
        [(&["run", "--resume", "1", "-"], "in a file"), (&["redact", "1", "--text", "-"], "give --text")];
    for (args, next_step) in cases {
        let (output, taken) = fed(&jar, jar.within(MEMORY_MIB, args), |input| flood(input, "word ", HUGE_BYTES));
        output.exits(2).stderr_has("standard input is longer than 16 MiB").stderr_has(next_step);
        assert!(taken < MAX_PROMPT_BYTES + MIB, "{args:?} took {taken} bytes");
    }
    jar.assert_replays_exactly();
}

#[test]
fn a_hook_leaves_word_of_a_payload_that_it_refuses_and_never_disturbs_its_agent() {
    let jar = Recording::with_a_session();
    let deep = format!(r#"{{"tool_input":{}}}"#, nested_arrays(MIB));
    for (unit, most_bytes, cause) in [("word ", HUGE_BYTES, "longer than 32 MiB"), (&deep, 1, "")] {
        let (receipts, mut hook) =
            (jar.write(jar.tmp().join("receipts"), ""), jar.within(MEMORY_MIB, &["hook", "claude"]));
        hook.env(RECEIPTS_VARIABLE, &receipts);
        let (output, taken) = fed(&jar, hook, |input| flood(input, unit, most_bytes));
        assert_eq!(output.success().stdout() + &output.stderr(), "");
        assert!(taken < MAX_MESSAGE_BYTES + MIB, "took {taken} bytes");
        let receipt = Receipt::all_in(&receipts).pop_first();
        assert!(matches!(&receipt, Some(Receipt::Failed(why)) if why.contains(cause)), "{receipt:?}");
    }
    jar.assert_intact();
}

#[test]
fn an_editor_gets_an_error_for_a_huge_or_deep_message_and_is_still_served() {
    let jar = Recording::new();
    let (output, ()) = fed(&jar, jar.within(MEMORY_MIB, &["acp"]), |input| {
        flood(input, "word ", HUGE_BYTES);
        writeln!(input, "\n{{\"id\":1,\"method\":\"initialize\",\"params\":{}}}", nested_arrays(MIB)).unwrap();
        writeln!(input, r#"{{"id":2,"method":"initialize"}}"#).unwrap();
    });
    let [huge, deep, served] = &output.success().json_lines()[..] else { panic!("{output}") };
    assert_eq!(huge["error"]["message"], "a message is longer than 32 MiB; send less at once");
    assert!(deep["error"]["message"].as_str().unwrap().contains("recursion limit"), "{deep}");
    assert_eq!(served["result"]["agentInfo"]["name"], "jar");
}
