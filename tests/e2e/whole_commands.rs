//! The exit code and both streams of a command, as one text. Each starts from an empty home.

mod stored;

use insta_cmd::assert_cmd_snapshot;

use crate::sandbox::sandbox;

#[test]
fn help_gives_the_options_and_examples() {
    let sandbox = sandbox();
    assert_cmd_snapshot!(sandbox.command(&["archive", "--help"]), @r"
    success: true
    exit_code: 0
    ----- stdout -----
    Hide a session from the list, and keep it

    Usage: jar archive [OPTIONS] <REF>

    Arguments:
      <REF>  The session's number, id or name

    Options:
          --undo  List the session again
      -h, --help  Print help

    Options for every command:
          --set <KEY=VALUE>  Change a setting for this run; may be repeated
      -C <DIR>               Run as if started in DIR
          --model <SPEC>     The model for this run: provider/model[:effort], a slot such as claude/opus, or @role[:effort]
          --color <WHEN>     When to use colour; auto means on a terminal, unless NO_COLOR is set [default: auto] [possible values: auto, always, never]

    An archived session has no number. Its id and its name still work, and `jar sessions --all` lists it.

    Examples:
      jar archive 3                   hide the third newest session
      jar archive fix-login --undo    list it again

    ----- stderr -----
    ");
}

#[test]
fn a_mistyped_command_is_not_sent_as_a_prompt() {
    let sandbox = sandbox();
    assert_cmd_snapshot!(sandbox.command(&["reply", "1"]), @r"
    success: false
    exit_code: 2
    ----- stdout -----

    ----- stderr -----
    error: there is no command `reply`
    hint: did you mean `jar replay`? To send it as a prompt, put all of it in quotes
    ");
}

#[test]
fn a_bad_value_names_what_is_expected() {
    let sandbox = sandbox();
    assert_cmd_snapshot!(sandbox.command(&["run", "--timeout", "soon", "go"]), @r"
    success: false
    exit_code: 2
    ----- stdout -----

    ----- stderr -----
    error: invalid value 'soon' for '--timeout <TIME>': expected a time such as 90, 30s or 5m

    For more information, try '--help'.
    ");
}

#[test]
fn a_run_needs_something_to_do() {
    let sandbox = sandbox();
    assert_cmd_snapshot!(sandbox.command(&["run"]), @r#"
    success: false
    exit_code: 2
    ----- stdout -----

    ----- stderr -----
    error: there is no prompt, and no unfinished work to carry on with
    hint: say what to do: jar run "fix the failing test"
    "#);
}

#[test]
fn a_command_that_needs_the_screen_says_what_to_use() {
    let sandbox = sandbox();
    assert_cmd_snapshot!(sandbox.command(&["run", "/plan status"]), @r"
    success: false
    exit_code: 2
    ----- stdout -----

    ----- stderr -----
    error: only the terminal interface has that command; `jar replay REF --state` shows the same
    hint: `jar replay REF --state` shows how the session stands
    ");
}
