//! The caps on what comes from outside. Those of the store are in the journal's `limits`.
//!
//! docs/reference/limits.md is generated from both files. So each cap has a line for what it bounds, one for what happens past
//! it, and perhaps one for the most that real sessions brought.

/// A prompt, or other text on standard input
/// Past it: refused, with exit 2.
/// Seen: 14.2 KiB
pub const MAX_PROMPT_BYTES: usize = 16 << 20;
/// The file of `--schema`
/// Past it: refused unread, with exit 2.
pub const MAX_ANSWER_SCHEMA_BYTES: u64 = 256 << 10;
/// Times that an answer is sent back for not fitting `--schema`
/// Past it: the run ends with exit 1.
pub const MAX_ANSWER_CORRECTIONS: u32 = 3;
/// Images given with `--image`
/// Past it: refused, with exit 2.
pub const MAX_PROMPT_IMAGES: usize = 20;
/// An image file
/// Past it: not attached; `read` says why.
/// Seen: 4.5 KiB
pub const MAX_IMAGE_FILE_BYTES: u64 = 64 << 20;
/// An image in a request
/// Past it: scaled down.
pub const MAX_IMAGE_BYTES: u64 = 3_750_000;
/// Pixels along a side of an image in a request
/// Past it: scaled down.
pub const MAX_IMAGE_SIDE_PIXELS: u32 = 2000;
/// Repairs of one refused request
/// Past it: the turn fails, with the server's last cause.
pub const MAX_REPAIRS: usize = 8;
/// File names offered after `@`
/// Past it: the rest are not offered.
pub const MAX_FILE_NAMES: usize = 200_000;
/// Words with an `@` in one prompt that are looked up as files
/// Past it: the rest stay text.
pub const MAX_MENTIONS: usize = 1000;
/// Files and directories attached to one prompt
/// Past it: the rest stay text, with a warning.
pub const MAX_ATTACHMENTS: usize = 32;
/// Their text in all, which also takes at most a quarter of the model's window
/// Past it: cut or left out, with a note for the model and a warning.
pub const MAX_ATTACHED_BYTES: usize = 200_000;
/// A settings file
/// Past it: refused unread, with exit 2.
pub const MAX_SETTINGS_BYTES: u64 = 1 << 20;
/// A file that sets up another agent, a hook or an installed package
/// Past it: it counts as unreadable.
pub const MAX_SETUP_FILE_BYTES: u64 = 64 << 20;
/// Roles that name each other in a row
/// Past it: the role is refused.
pub(crate) const MAX_ALIASES: usize = 5;
/// An instruction file; a skill may be twice as long
/// Past it: cut, with a warning for an instruction file.
pub const MAX_INSTRUCTION_BYTES: usize = 64 << 10;
/// Instruction files that are read at once, with their imports and rules
/// Past it: the rest are left out, with a warning.
pub const MAX_INSTRUCTION_FILES: usize = 200;
/// Their text in all
/// Past it: the rest are left out, with a warning.
pub const MAX_ALL_INSTRUCTION_BYTES: usize = 512 << 10;
/// Instruction files that import each other in a row
/// Past it: the import is left out, with a warning.
pub const MAX_IMPORT_HOPS: usize = 5;
/// Entries looked at below one folder of rules, commands, skills or presets
/// Past it: the rest are left out, with a warning.
pub const MAX_FOLDER_ENTRIES: usize = 2000;
/// Seconds for all the shell lines of one command of yours
/// Past it: the line is ended, and nothing is sent.
pub const MAX_TEMPLATE_SHELL_SECONDS: u64 = 30;
/// Commands of your own
/// Past it: the rest are left out, with a warning.
pub const MAX_COMMANDS: usize = 500;
/// Skills, and likewise worker presets
/// Past it: the rest are left out, with a warning.
pub const MAX_SKILLS: usize = 100;

/// A model's response, as streamed
/// Past it: the request fails and is not retried.
/// Seen: 55.8 KiB of content
pub const MAX_RESPONSE_BYTES: usize = 64 << 20;
/// One event of a stream, or a response that is not streamed
/// Past it: the request fails and is not retried.
pub const MAX_STREAM_EVENT_BYTES: usize = 16 << 20;
/// Calls, texts and thoughts in one response
/// Past it: the request fails, and none of its calls runs.
/// Seen: 17
pub const MAX_RESPONSE_BLOCKS: usize = 1000;
/// Calls that run at once
/// Past it: the rest wait their turn.
/// Seen: 16
pub const MAX_PARALLEL_CALLS: usize = 32;
/// A provider's error body
/// Past it: the rest is not read.
pub const MAX_ERROR_BYTES: usize = 64 << 10;
/// A provider's list of models
/// Past it: the listing fails.
pub const MAX_MODEL_LIST_BYTES: usize = 16 << 20;

/// Nesting of JSON that is parsed into values, as `serde_json` fixes it
/// Past it: the call or message counts as malformed.
/// Seen: 9
pub const MAX_JSON_DEPTH: usize = 127;
/// Nesting of a call's arguments that are sent back to a model as JSON
/// Past it: they are sent as malformed arguments are.
/// Seen: 3
pub const MAX_ECHOED_DEPTH: usize = 100;
/// A tool's result, as the model sees it
/// Past it: cut, with a note on how to get the rest.
/// Seen: 76.4 KiB
pub const MAX_RESULT_BYTES: usize = 50_000;
/// Lines of a tool's result, as the model sees it
/// Past it: cut, with a note on how to get the rest.
pub const MAX_RESULT_LINES: usize = 2000;
/// A command's output, as recorded
/// Past it: the middle is dropped, with a note.
/// Seen: 76.4 KiB
pub const MAX_OUTPUT_BYTES: usize = 16 << 20;
/// A file for `edit` or `jar blame`, and a line for `grep`
/// Past it: refused.
pub const MAX_TEXT_FILE_BYTES: u64 = 64 << 20;
/// Replacements in one `edit`, each of which searches the file
/// Past it: the call is refused.
/// Seen: 5
pub const MAX_EDITS: usize = 1000;
/// Places that one replacement with `replaceAll` changes
/// Past it: the call is refused.
pub const MAX_REPLACED_PLACES: usize = 10_000;
/// Names in a directory that are compared with a name that is not there
/// Past it: only the exact name counts.
pub const MAX_COMPARED_NAMES: usize = 20_000;
/// One output of a notebook's cell, as the model sees it
/// Past it: the middle is left out.
pub const MAX_CELL_OUTPUT_BYTES: usize = 2000;
/// Images in one page of a notebook
/// Past it: the rest are only named.
pub const MAX_NOTEBOOK_IMAGES: usize = 8;
/// An interrupted answer, as the model is reminded of it
/// Past it: the middle is left out.
pub(crate) const MAX_INTERRUPTED_BYTES: usize = 16_000;
/// A shell line that can count as read-only
/// Past it: it counts as writing.
/// Seen: 3.0 KiB
pub const MAX_SHELL_LINE_BYTES: usize = 16 << 10;
/// Shells within each other in a shell line
/// Past it: the gates take every separator and quote for the start of a command.
pub(crate) const MAX_SHELL_NESTING: usize = 8;
/// Names looked at before a command, to find the paths that deny rules close
/// Past it: the sandbox closes those found so far, and the result says so.
pub const MAX_NAMES_FOR_RULES: usize = 100_000;
/// Paths that the sandbox closes to one command
/// Past it: the command is refused.
pub const MAX_CLOSED_PATHS: usize = 2000;
/// A query of `jar search`
/// Past it: refused, with exit 2.
pub const MAX_QUERY_BYTES: usize = 2 << 10;
/// A file whose changed lines a search finds
/// Past it: only its name is found.
pub const MAX_SEARCHED_FILE_BYTES: u64 = 1 << 20;
/// The changed lines of one command that a search finds
/// Past it: of further files, only the names are found.
pub const MAX_SEARCHED_DIFF_BYTES: usize = 4 << 20;
/// Commits searched for the lines of closed files
/// Past it: older lines are withheld only where a diff names their file.
pub const MAX_COMMITS_FOR_RULES: usize = 1000;
/// Lines of closed files that are sought in output
/// Past it: the rest are withheld only where a diff names their file.
pub const MAX_WITHHELD_LINES: usize = 20_000;
/// Faults passed over in one of jar's settings files
/// Past it: no session starts.
pub const MAX_SETTINGS_FAULTS: usize = 50;
/// Background shells at once
/// Past it: the call is refused.
pub(crate) const MAX_RUNNING_SHELLS: usize = 16;
/// Kept output of a background shell
/// Past it: the oldest is dropped, with a note.
pub const MAX_SHELL_LOG_BYTES: usize = 256 << 10;

/// A plan
/// Past it: the call is refused; an edited plan file is not read.
/// Seen: 2.5 KiB
pub const MAX_PLAN_BYTES: usize = 1 << 20;
/// Tasks
/// Past it: the call is refused.
/// Seen: 12
pub const MAX_TASKS: usize = 200;
/// Questions in one call
/// Past it: the call is refused.
pub const MAX_QUESTIONS: usize = 12;
/// Options of a question
/// Past it: the call is refused.
pub(crate) const MAX_OPTIONS: usize = 12;
/// Reminders to go on, after one prompt
/// Past it: the turn ends.
pub(crate) const MAX_NUDGES: u32 = 5;
/// Workers' worktrees at once
/// Past it: the call is refused.
pub(crate) const MAX_WORKTREES: usize = 4;
/// A worker's report or question, as its parent sees it
/// Past it: cut.
pub(crate) const MAX_REPORT_BYTES: usize = 24_000;
/// Messages kept between workers
/// Past it: the call is refused.
pub(crate) const MAX_MAIL_MESSAGES: usize = 128;
/// Their text, in all
/// Past it: the call is refused.
pub(crate) const MAX_MAIL_BYTES: usize = 128 << 10;
/// Characters in one of them
/// Past it: the call is refused.
pub(crate) const MAX_MAIL_CHARS: usize = 1600;
/// A patch for a reviewer
/// Past it: cut.
pub(crate) const MAX_REVIEWED_BYTES: usize = 200_000;
/// Responses in which a reviewing model reads files
/// Past it: it is told to answer.
pub const MAX_READING_ROUNDS: usize = 8;
/// Its calls, in all
/// Past it: they are refused, and it is told to answer.
pub const MAX_READING_CALLS: usize = 40;
/// What they give it, in all; less in a small window
/// Past it: cut, and it is told to answer.
pub const MAX_READING_BYTES: usize = 200_000;
/// Each output stream of a reviewer, a key command or the status hook
/// Past it: the rest is dropped.
pub const MAX_CAPTURED_BYTES: usize = 16 << 20;

/// A message from an editor, a hook, a language server or an MCP server
/// Past it: an editor gets an error, a hook records nothing, and a server's call fails.
pub const MAX_MESSAGE_BYTES: usize = 32 << 20;
/// A message between a hook and its resident process
/// Past it: the hook does the work itself.
pub const MAX_RESIDENT_MESSAGE_BYTES: usize = 128 << 20;
/// Resident processes of one store, each for a recorded session in a large project
/// Past it: the one that was used longest ago ends.
pub const MAX_RESIDENTS: usize = 8;
/// A file for a language server
/// Past it: it is not sent.
pub const MAX_LSP_FILE_BYTES: u64 = 4 << 20;
/// Tools of an MCP server
/// Past it: the rest are left out.
pub const MAX_MCP_TOOLS: usize = 1000;
/// Pages, prompts or resources in one list of an MCP server
/// Past it: the rest are left out.
pub const MAX_MCP_LISTED: usize = 2000;
/// The instructions of an MCP server
/// Past it: the rest is left out.
pub const MAX_MCP_INSTRUCTIONS_BYTES: usize = 4000;
/// The schema of an MCP tool
/// Past it: the tool is left out.
pub const MAX_MCP_SCHEMA_BYTES: usize = 32_000;
/// Images in the result of an MCP tool
/// Past it: the rest are left out.
pub const MAX_MCP_IMAGES: usize = 8;
/// MCP servers, counted when one is taken from Claude Code's files or an editor
/// Past it: the rest are left out, with a warning.
pub const MAX_MCP_SERVERS: usize = 100;
/// Claude Code's `.claude.json`
/// Past it: its servers are left out, with a warning.
pub const MAX_CLAUDE_STATE_BYTES: u64 = 32 << 20;
/// The file of a sign-in, an answer of its server, or what is pasted for it
/// Past it: refused.
pub const MAX_SIGN_IN_BYTES: usize = 1 << 20;
/// A web page, as downloaded
/// Past it: the rest is not read.
pub const MAX_PAGE_BYTES: usize = 4 << 20;
/// Characters of a web page, as the model sees it
/// Past it: cut; `recall` has the rest.
pub const MAX_PAGE_CHARS: usize = 40_000;
/// Nesting of a web page
/// Past it: the fetch fails.
pub const MAX_PAGE_DEPTH: usize = 400;
/// Redirects
/// Past it: the fetch fails.
pub const MAX_REDIRECTS: usize = 10;

/// Files of installed dependencies that a worker gets copies of
/// Past it: under the sandbox, packages are linked instead.
pub const MAX_DEPENDENCY_FILES: u64 = 50_000;
/// The size of those
/// Past it: under the sandbox, packages are linked instead.
pub const MAX_DEPENDENCY_BYTES: u64 = 1 << 30;
/// Other ignored files that a worker gets copies of
/// Past it: the largest files and directories are left out.
pub const MAX_LENT_FILES: u64 = 5000;
/// The size of those
/// Past it: the largest files and directories are left out.
pub const MAX_LENT_BYTES: u64 = 256 << 20;

/// Hooks
/// Past it: the later ones are left out, and listed.
pub const MAX_HOOKS: usize = 200;
/// `async` hooks that run at once
/// Past it: the next are waited for.
pub const MAX_ASYNC_HOOKS: usize = 32;
/// The wait for `async` hooks as a session ends
/// Past it: they are stopped, and reported.
pub const MAX_ASYNC_HOOK_GRACE_SECONDS: u64 = 3;
/// A hook's reason, or the context that it adds
/// Past it: the rest is cut, with a mark.
pub const MAX_HOOK_TEXT_BYTES: usize = 10_000;
/// Times that `Stop` hooks send the model back after one prompt
/// Past it: the turn ends, and jar says so.
pub const MAX_STOP_HOOK_ROUNDS: u32 = 8;

/// The headers of a request of an agent that is replayed or tried
/// Past it: the rest are not read as headers.
pub const MAX_AGENT_HEADER_BYTES: u64 = 64 << 10;
/// A request of an agent that is replayed, or the baseline of what it told its model
/// Past it: the replay fails, with exit 1.
pub const MAX_AGENT_REQUEST_BYTES: u64 = 64 << 20;
/// Connections of a replayed agent that have yet to bring their request
/// Past it: the next waits.
pub const MAX_AGENT_CONNECTIONS: usize = 64;
/// Requests of a replayed agent for a summary or the like, between two recorded responses
/// Past it: the replay ends as an unanswerable request.
pub const MAX_AGENT_EXTRA_REQUESTS: usize = 16;

/// A line of another agent's session
/// Past it: skipped and reported.
/// Seen: 113.5 KiB
pub const MAX_IMPORT_LINE_BYTES: u64 = 32 << 20;
/// A session that is piped, compressed or in UTF-16, and so is copied first
/// Past it: refused, with exit 1.
/// Seen: 2.6 MiB
pub const MAX_IMPORT_COPY_BYTES: u64 = 4 << 30;
/// One conversation of opencode, Gemini CLI or Copilot CLI, one ATIF file, or the images that it names
/// Past it: refused, with exit 1.
/// Seen: 934 KiB
pub const MAX_IMPORT_DOCUMENT_BYTES: u64 = 512 << 20;
/// JSON values in one such conversation
/// Past it: refused, with exit 1.
pub const MAX_IMPORT_VALUES: u64 = 10_000_000;
/// Calls, texts and thoughts in one of its responses, or results in one step of ATIF
/// Past it: refused, with exit 1.
pub const MAX_IMPORT_BLOCKS: usize = 2000;
/// Times that a compressed session may grow, beyond one longest line
/// Past it: refused, with exit 1.
pub const MAX_IMPORT_EXPANSION: u64 = 1000;
/// Files that one Codex session continues
/// Past it: the older ones count as missing.
pub const MAX_CODEX_BASES: usize = 256;
/// Nesting of an expression in a Codex script
/// Past it: its value counts as unknown.
pub const MAX_SCRIPT_DEPTH: usize = 32;

/// Prompts of a session that `jar eval` tries
/// Past it: the session is no task.
pub const MAX_EVAL_PROMPTS: usize = 100;
/// Commands of a session that are tested as its checks
/// Past it: the earliest are left out.
pub const MAX_EVAL_CHECKS: usize = 12;
/// Tries of one task by one arm
/// Past it: refused, with exit 2.
pub const MAX_EVAL_RUNS: u64 = 1000;
/// A request from a try to its model
/// Past it: answered with HTTP 413.
pub const MAX_GATEWAY_REQUEST_BYTES: u64 = 64 << 20;
/// Connections from a try to its model
/// Past it: the next one waits.
pub const MAX_GATEWAY_CONNECTIONS: usize = 32;

/// Frames a second in the terminal
/// Past it: changes share the next frame.
pub const MAX_FRAMES_PER_SECOND: u64 = 60;
/// Runs of a check that ends otherwise than expected, in a rerun or a bisection
/// Past it: it counts as a regression.
pub const MAX_CHECK_RUNS: usize = 3;
/// Runs on one snapshot of a bisection's command that has proved flaky
/// Past it: the snapshot counts as bad.
pub const MAX_FLAKY_RUNS: usize = 6;
/// Files in a directory of dependencies that is copied into a scratch project
/// Past it: shown through an overlay, where the sandbox has them.
pub const MAX_COPIED_LOAN_FILES: usize = 500;
/// Their size in all
/// Past it: shown through an overlay, where the sandbox has them.
pub const MAX_COPIED_LOAN_BYTES: u64 = 32 << 20;
/// A script or path file among lent dependencies, in which the project's path is rewritten
/// Past it: lent as it is.
pub const MAX_RELOCATED_FILE_BYTES: u64 = 1 << 20;
/// The packs of a repository that lends its whole history to a scratch project
/// Past it: only the last 50 commits are lent.
pub const MAX_LENT_HISTORY_BYTES: u64 = 64 << 20;
/// A file that is read back from a scratch home
/// Past it: left out.
pub const MAX_SCRATCH_HOME_FILE_BYTES: u64 = 1 << 30;
/// Lines of a difference that a rerun shows
/// Past it: the rest are counted.
pub const MAX_DIFFERENCE_LINES: usize = 200;
/// Characters in one of those lines
/// Past it: cut.
pub const MAX_DIFFERENCE_LINE_CHARS: usize = 1000;
/// Commits in a range
/// Past it: `jar log` shows the newest, and other commands refuse the range.
pub const MAX_RANGE_COMMITS: usize = 10_000;
/// Commits that `jar log` shows without a range or `-n`
/// Past it: the newest are shown, with a note.
pub const MAX_LOGGED_COMMITS: usize = 1000;
/// A file of a commit whose sessions are looked for
/// Past it: its author is unknown.
pub const MAX_COMMITTED_FILE_BYTES: u64 = 16 << 20;
/// Lines between the first and the last difference of a committed file, on both sides together
/// Past it: they are paired in one pass, and more of them count as changed.
pub const MAX_ALIGNED_LINES: usize = 40_000;
/// A message to `jar mcp serve`
/// Past it: an error, and the server goes on.
pub const MAX_SERVED_LINE_BYTES: u64 = 1 << 20;
/// An argument of a question to the history
/// Past it: refused, with the limit.
pub const MAX_HISTORY_ARGUMENT_BYTES: usize = 2000;
/// An answer from the history
/// Past it: given in pages.
pub const MAX_HISTORY_PAGE_BYTES: usize = 16_000;
/// Hits of an agent's search of the history, over all pages
/// Past it: the agent is told to narrow it.
pub const MAX_HISTORY_HITS: usize = 100;
/// Lines that an agent blames at once
/// Past it: it is told where to go on.
pub const MAX_HISTORY_BLAMED_LINES: u64 = 400;
/// Sessions whose checks an agent follows together
/// Past it: the older ones are counted, and can be named one by one.
pub const MAX_HISTORY_CHECKED_SESSIONS: usize = 20;
