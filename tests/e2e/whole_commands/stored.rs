//! The main commands on a store that never changes, each with its exit code and both streams as one text.

use insta_cmd::assert_cmd_snapshot;
use jar_testkit::Sandbox;

use crate::frozen_format::copy_store;
use crate::sandbox::sandbox;

fn with_the_store() -> Sandbox {
    let sandbox = sandbox();
    copy_store("format-1", &sandbox);
    sandbox
}

#[test]
fn the_files_of_a_session_are_listed_with_their_author() {
    let sandbox = with_the_store();
    assert_cmd_snapshot!(sandbox.command(&["replay", "xjbpnipdcit2", "--diff", "--stat"]), @r"
    success: true
    exit_code: 0
    ----- stdout -----
    a dir/näme.txt (new, +20000)  agent
    link (new, +1)  agent

    ----- stderr -----
    ");
}

#[test]
fn a_timeline_has_a_line_for_each_step() {
    let sandbox = with_the_store();
    assert_cmd_snapshot!(sandbox.command(&["replay", "lkcdkuskvky0"]), @r"
    success: true
    exit_code: 0
    ----- stdout -----
    session lkcdkuskvky0 in /tmp/jar-frozen/project: 18 events

    2026-12-31 (UTC)
     1  09:48:22  opened by jar 0.1.0
     4  09:48:22  using openai-chat/scripted
     6  09:48:22  user: Run: echo torn
    10  09:48:22  model: (1 tool call)
    13  09:48:22  call: bash echo torn
    15  09:48:22  bash ok: torn
    17  09:48:22  model: The commands printed ['torn\n']
    18  09:48:22  turn ended: done

    ----- stderr -----
    warning: the log of session lkcdkuskvky0 has a torn tail: 60 bytes of a write that is under way or was cut short; the events before it are unaffected, and resuming sets it aside
    ");
}

#[test]
fn a_diff_is_a_patch() {
    let sandbox = with_the_store();
    assert_cmd_snapshot!(sandbox.command(&["replay", "xjbpnipdcit2", "--diff", "--since", "20"]), @r"
    success: true
    exit_code: 0
    ----- stdout -----
    diff --git a/raw.bin b/raw.bin
    deleted file mode 100755
    index 5d983463ed9b1bcb008a040949025e83abf576d1..0000000000000000000000000000000000000000
    GIT binary patch
    literal 0
    Hc$@<O00001

    literal 2
    Jc%1vs000620RR91


    ----- stderr -----
    ");
}

#[test]
fn a_check_says_what_it_derived() {
    let sandbox = with_the_store();
    assert_cmd_snapshot!(sandbox.command(&["replay", "xjbpnipdcit2", "--check"]), @r"
    success: true
    exit_code: 0
    ----- stdout -----
    xjbpnipdcit2: ok, 32 events: 14 decisions derived again from 18 inputs; request 30 rebuilt as sent

    ----- stderr -----
    ");
}

#[test]
fn verify_counts_what_it_read() {
    let sandbox = with_the_store();
    assert_cmd_snapshot!(sandbox.command(&["verify", "xjbpnipdcit2"]), @r"
    success: true
    exit_code: 0
    ----- stdout -----
    xjbpnipdcit2: ok, 32 events, 20 bodies, 3 snapshot files

    ----- stderr -----
    ");
}

#[test]
fn usage_says_what_is_unknown() {
    let sandbox = with_the_store();
    assert_cmd_snapshot!(sandbox.command(&["usage", "h27a4uinjnrp"]), @r#"
    success: true
    exit_code: 0
    ----- stdout -----
    calls  input  output  cache read  cache write  time   cost
    2      0      0       0           0            11 ms  unknown  total

    2      0      0       0           0            11 ms  unknown  model openai-chat/scripted

    2      0      0       0           0            11 ms  unknown  role default

    2      0      0       0           0            11 ms  unknown  session h27a4uinjnrp [archived] Run: echo archived

    ----- stderr -----
    no price is known for openai-chat/scripted: set `models.facts."openai-chat/scripted".input_usd` and `.output_usd`
    "#);
}

#[test]
fn sessions_are_listed_with_their_marks() {
    let sandbox = with_the_store();
    assert_cmd_snapshot!(sandbox.command(&["sessions", "--all", "-n", "2"]), @r"
    success: true
    exit_code: 0
    ----- stdout -----
    -  lkcdkuskvky0  2026-12-31 09:48  18 events  $?  [torn-tail] Run: echo torn (in /tmp/jar-frozen/project)
    -  h27a4uinjnrp  2026-12-31 09:48  18 events  $?  [archived] Run: echo archived (archived) (in /tmp/jar-frozen/project)

    ----- stderr -----
    ");
}

#[test]
fn an_empty_project_says_how_to_begin() {
    let sandbox = with_the_store();
    assert_cmd_snapshot!(sandbox.command(&["sessions"]), @r"
    success: true
    exit_code: 0
    ----- stdout -----

    ----- stderr -----
    no sessions in this project: `jar run PROMPT` starts one, `--all` lists others
    ");
}

#[test]
fn a_search_shows_where_it_found_the_words() {
    let sandbox = with_the_store();
    assert_cmd_snapshot!(sandbox.command(&["search", "--exact", "archived"]), @r"
    success: true
    exit_code: 0
    ----- stdout -----
    h27a4uinjnrp@17  2026-12-31  model_response  The commands printed ['archived\n']
    h27a4uinjnrp@15  2026-12-31  bash            archived
    h27a4uinjnrp@13  2026-12-31  bash            echo archived
    h27a4uinjnrp@6   2026-12-31  prompt          Run: echo archived

    ----- stderr -----
    ");
}

#[test]
fn two_sessions_are_compared() {
    let sandbox = with_the_store();
    assert_cmd_snapshot!(sandbox.command(&["compare", "h27a4uinjnrp", "lkcdkuskvky0"]), @r"
    success: true
    exit_code: 0
    ----- stdout -----
                A                     B
    session     h27a4uinjnrp          lkcdkuskvky0
    model       openai-chat/scripted  openai-chat/scripted
    prompts     1                     1
    steps       2                     2
    tool calls  1                     1
    tokens in   0                     0
    tokens out  0                     0
    cost        unknown               unknown
    tasks done  0 of 0                0 of 0

    They share no history.
    After 0 calls alike:
      A  bash echo archived (event 13)
      B  bash echo torn (event 13)

    Their files are the same.

    ----- stderr -----
    ");
}

#[test]
fn an_unknown_session_says_where_to_look() {
    let sandbox = with_the_store();
    assert_cmd_snapshot!(sandbox.command(&["replay", "nobody"]), @r"
    success: false
    exit_code: 2
    ----- stdout -----

    ----- stderr -----
    error: no session has the number, id or name `nobody`, and no file that path
    hint: `jar sessions` lists this project's sessions, and `jar sessions --all` every project's
    ");
}

#[test]
fn a_point_past_the_end_gives_the_range() {
    let sandbox = with_the_store();
    assert_cmd_snapshot!(sandbox.command(&["replay", "xjbpnipdcit2@999"]), @r"
    success: false
    exit_code: 2
    ----- stdout -----

    ----- stderr -----
    error: session xjbpnipdcit2 has no event 999: its events are 1 to 32
    hint: leave `@999` out for the latest event, or pick one from `jar replay xjbpnipdcit2`
    ");
}

#[test]
fn an_unknown_format_lists_the_known() {
    let sandbox = with_the_store();
    assert_cmd_snapshot!(sandbox.command(&["export", "xjbpnipdcit2", "--format", "md"]), @r"
    success: false
    exit_code: 2
    ----- stdout -----

    ----- stderr -----
    error: invalid value 'md' for '--format <FORMAT>'
      [possible values: replay, html, markdown, pi, claude, codex, opencode, atif, harbor]

      tip: a similar value exists: 'markdown'

    For more information, try '--help'.
    ");
}

#[test]
fn the_first_help_groups_the_commands() {
    let sandbox = with_the_store();
    assert_cmd_snapshot!(sandbox.command(&["-h"]), @r#"
    success: true
    exit_code: 0
    ----- stdout -----
    A terminal coding agent with a flight recorder

    Usage: jar [OPTIONS] [PROMPT]...
           jar [OPTIONS] <COMMAND>

    Without a command, jar starts a live session. `jar COMMAND --help` has each one's options and examples.

    Start here:
      demo         See jar work on a scratch project, with no key and no network
      run          Run one prompt without the terminal interface
      resume       Continue a session in the terminal interface, or in another agent
      sessions     List recent sessions, the last used first
      replay       Show what happened in a session, or check it against this build

    Go back:
      restore      Undo what a session changed in the files after a point
      branch       Start a new session from any point of another

    Investigate:
      bisect       Find the first change of a session after which a command fails
      log          List commits with the sessions behind them
      blame        Show the session, call and prompt that wrote each line of a file
      search       Find words and phrases in every session
      compare      Show two sessions side by side: where they part, what they spent, and how their files differ
      eval         Try recorded tasks afresh, to compare models, agents and instruction files
      review       Have a second model, or another agent, review a session's changes
      usage        Total tokens, cost and time by model, role and session

    Share:
      export       Write a session to one self-contained file
      push         Send sessions to a directory, a git repository or a bucket
      pull         Take in this project's sessions from a remote
      note         Attach a comment to a point of a session
      redact       Erase secrets from recorded sessions

    Other agents and editors:
      import       Bring in sessions of other agents, ATIF trajectories and .replay bundles
      record       Run another coding agent, and record what it does
      hooks        Record other agents always, stop, or see whether it works
      acp          Let an editor drive jar, over the Agent Client Protocol on standard input and output

    Set up:
      config       Show and change settings
      models       Show what each role and slot runs on
      login        Sign in with ChatGPT, to work on your plan with no API key
      logout       Revoke the ChatGPT sign-in, and erase its tokens
      mcp          Manage the MCP servers that jar uses, or serve its history to other agents
      doctor       Check the store, providers, sandbox, servers, skills, settings and recording
      trust        Let this project's guarded settings apply
      policy       Say whether a shell line or a tool counts as read-only, and why
      completions  Print a shell's completion script
      manual       Print the reference of all commands, or write it as man pages

    Look after the store:
      rename       Give a session a name that other commands accept
      archive      Hide a session from the list, and keep it
      rm           Remove sessions
      gc           Delete removed sessions for good, and compact the store
      verify       Check that recorded events, bodies and snapshots are intact
      repair       Save what is readable of a damaged session into a new one

    Options:
          --worktree [<NAME>]  Work in a git worktree beside the project, on the branch jar/NAME
          --tools <A,B>        Offer only these tools for the rest of the session, or `all`
          --system <TEXT>      Add this to the system prompt for the rest of the session
          --plan               Plan first: nothing changes until you approve a plan
          --goal               Take the prompt as a goal, and go on until an audit finds it met; with no prompt, resume the goal
      -C <DIR>                 Run as if started in DIR
          --model <SPEC>       The model for this run: provider/model[:effort], a slot such as claude/opus, or @role[:effort]
          --color <WHEN>       When to use colour; auto means on a terminal, unless NO_COLOR is set [default: auto] [possible values: auto, always, never]
          --set <KEY=VALUE>    Change a setting for this run; may be repeated
      -h, --help               Print help
      -V, --version            Print version

    Examples:
      jar demo                                      see it work, with no key and no network
      jar                                           a live session; the first run sets a model up
      jar resume 1                                  continue the newest session
      jar run "fix the failing test"                one headless run
      jar replay 1                                  what happened in the newest session
      jar restore 1@12                              undo its changes after event 12

    A session is named by its number in `jar sessions`, where 1 is the newest, or by its id or name.
    SESSION@SEQ is one of its events, as `jar replay` numbers them.

    Exit codes: 0 done, 1 failed, 2 wrong usage or settings, 3 the store is damaged or cannot be written,
    4 a card is waiting for a person.

    ----- stderr -----
    "#);
}
