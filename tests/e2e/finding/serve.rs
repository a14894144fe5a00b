//! `jar mcp serve`, as a client sees it.

mod agents;
mod recall;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use jar_testkit::Reply;
use serde_json::{Value, json};

use crate::recording::{Recording, bash, done, read};
use crate::trees::{edit, write};

const PAGE_BYTES: usize = 16_000;

/// A jar that speaks JSON-RPC, a line at a time.
struct Client {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl Client {
    fn start(jar: &Recording, args: &[&str]) -> Self {
        let mut child = jar.command(args).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { replies: BufReader::new(child.stdout.take().unwrap()), child }
    }

    fn of(jar: &Recording) -> Self {
        Self::start(jar, &["mcp", "serve"])
    }

    /// The next response. Notifications are passed over.
    fn send(&mut self, line: &[u8]) -> Value {
        self.child.stdin.as_mut().unwrap().write_all(&[line, b"\n"].concat()).unwrap();
        let mut messages = (&mut self.replies).lines().map(|line| line.unwrap().parse::<Value>().unwrap());
        messages.find(|message| message.get("method").is_none()).unwrap()
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": params}).to_string().as_bytes())
    }

    #[track_caller]
    fn call(&mut self, tool: &str, arguments: Value, is_error: bool) -> String {
        let reply = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        assert_eq!(reply["result"]["isError"], is_error, "{tool} {arguments}: {reply}");
        let text = reply["result"]["content"][0]["text"].as_str().unwrap();
        assert!(text.len() <= PAGE_BYTES, "{} bytes", text.len());
        text.into()
    }

    #[track_caller]
    fn ask(&mut self, tool: &str, arguments: Value) -> String {
        self.call(tool, arguments, false)
    }

    #[track_caller]
    fn refusal(&mut self, tool: &str, arguments: Value) -> String {
        self.call(tool, arguments, true)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        assert!(self.child.wait().unwrap().success() || std::thread::panicking());
    }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{parts:?} in:\n{text}");
}

/// The session that a note in `text` says to go on with.
fn reference_in(text: &str) -> Option<&str> {
    text.split("session=\"").nth(1)?.split('"').next()
}

#[test]
fn each_question_is_answered_from_the_recording() {
    let jar = Recording::with_files(&[("rate", "by hand\nslow\n"), ("test.sh", "echo >> ran; grep -q slow rate\n")]);
    let check = || bash("sh test.sh");
    let answer = Reply::text("The migrations failed on a locked table.");
    jar.play(&["speed it up"], [check(), edit("rate", "slow", "fast"), bash("sh test.sh 2>&1"), answer]).success();
    let (first, edit_seq) = (jar.id(), jar.fields("tool_call", "seq")[1].clone());
    jar.play(&["mend it"], [write("rate", "by hand\nfast\nslow\n"), write("other", "x\n"), check(), done()]).success();
    let (second, edited, mut client) = (jar.id(), format!("{first}@{edit_seq}"), Client::of(&jar));

    let found = client.ask("search", json!({"query": "what went wrong with the migration"}));
    assert_has(&found, &[&format!("{first}@"), "speed it up", "locked table"]);
    assert_has(&client.ask("search", json!({"query": "migration", "session": second})), &["Nothing was found"]);

    let stretch = client.ask("read", json!({"session": edited}));
    assert_has(&stretch, &["-slow\n+fast", "bash result, exit 1", "locked table", "ends here"]);
    assert!(!client.ask("read", json!({"session": 2, "to": edit_seq})).contains("locked table"));

    let blamed = client.ask("blame", json!({"path": "rate"}));
    assert_has(&blamed, &["1-1: no recorded call", &format!("2-2: {edited} edit rate\nPrompt: speed it up\n2| fast")]);
    assert!(!blamed.contains("by hand"), "{blamed}");
    let one = client.ask("blame", json!({"path": jar.path("rate"), "line": "3"}));
    assert!(one.contains("mend it") && !one.contains("speed it up"), "{one}");

    let patch = client.ask("diff", json!({"session": edited}));
    assert!(patch.contains("-slow\n+fast") && !patch.contains("ran"), "{patch}");
    let patch = client.ask("diff", json!({"session": second, "path": "other"}));
    assert!(patch.contains("+x") && !patch.contains("rate"), "{patch}");

    let story = client.ask("checks", json!({"command": "test.sh"}));
    let broke = format!("most likely made it fail:\n  {edited} edit rate\n    changed: rate (+1 -1)");
    assert_has(&story, &["3 runs; the last passed", &broke, "2 changes lie between", "write other"]);
    assert_has(&client.ask("checks", json!({"session": second})), &["1 run; the last passed"]);
    assert_eq!(jar.read("ran"), "\n\n\n");
}

#[test]
fn bad_messages_get_errors_and_the_server_goes_on() {
    let jar = Recording::with_a_session();
    let mut client = Client::of(&jar);
    let long = json!({"id": 1, "method": "ping", "params": "x".repeat(2 << 20)}).to_string();
    let after_a_notification = b"{\"method\":\"notifications/initialized\"}\n\n{\"id\":1,\"method\":\"fly\"}";
    let lines: [(&[u8], i64); 7] = [
        (b"{oops", -32700),
        (b"\xff\xfe", -32700),
        (&[b'['; 5000], -32700),
        (long.as_bytes(), -32600),
        (b"[1]", -32600),
        (after_a_notification, -32601),
        (br#"{"id":1,"method":"tools/call","params":{"name":"rm"}}"#, -32602),
    ];
    for (line, code) in lines {
        assert_eq!(client.send(line)["error"]["code"], code);
    }
    for (tool, arguments, why) in [
        ("search", json!({}), "`query` is missing"),
        ("search", json!([1]), "must be an object"),
        ("search", json!({"query": "a", "project": "/"}), "no argument `project`"),
        ("search", json!({"query": "a ".repeat(5000)}), "longer than"),
        ("search", json!({"query": "first", "page": u64::MAX}), "no page"),
        ("blame", json!({"path": "a", "line": -1}), "whole number"),
        ("read", json!({"session": "1@x"}), "names no event"),
        ("read", json!({"session": "1", "from": u64::MAX}), "no events"),
        ("diff", json!({"session": "1@1"}), "neither a call nor a change"),
    ] {
        assert_has(&client.refusal(tool, arguments), &[why]);
    }
    for (asked, agreed) in [("2024-11-05", "2024-11-05"), ("1999-01-01", "2025-11-25")] {
        assert_eq!(
            client.request("initialize", json!({"protocolVersion": asked}))["result"]["protocolVersion"],
            agreed
        );
    }
    assert!(client.request("server/discover", json!({}))["result"]["capabilities"]["tools"].is_object());
    let tools = client.request("tools/list", Value::Null)["result"]["tools"].take();
    let only_read = tools.as_array().unwrap().iter().filter(|tool| tool["annotations"]["readOnlyHint"] == true);
    assert_eq!(Vec::from_iter(only_read.map(|tool| &tool["name"])), ["search", "read", "blame", "diff", "checks"]);
}

#[test]
fn another_project_is_out_of_reach_unless_the_user_says_so() {
    let jar = Recording::new();
    let file = jar.write(jar.root().join("other/file"), "theirs\n");
    let there = file.parent().unwrap().to_str().unwrap();
    jar.play(&["-C", there, "feed the aardvark"], [bash("echo more >> file"), done()]).success();
    let theirs = jar.jar(&["-C", there, "sessions", "--json"]).success().json()[0]["id"].take();
    let theirs = theirs.as_str().unwrap();
    jar.jar(&["rename", theirs, "pets"]).success();
    jar.jar(&["export", theirs, "-o", "a.replay"]).success();
    jar.play(&["ours"], [done()]).success();
    std::os::unix::fs::symlink(&file, jar.path("link")).unwrap();

    let mut client = Client::of(&jar);
    assert_has(&client.ask("search", json!({"query": "aardvark"})), &["Nothing was found"]);
    for name in [theirs, &theirs[..theirs.len() - 1], "pets", "a.replay", "2"] {
        for tool in ["read", "diff", "checks"] {
            assert_has(&client.refusal(tool, json!({"session": name})), &["this project has no session"]);
        }
    }
    let absent = client.refusal("blame", json!({"path": "../other/absent"}));
    for path in ["../other/file", file.to_str().unwrap(), "link"] {
        assert_eq!(client.refusal("blame", json!({"path": path})), absent);
    }
    let mut client = Client::start(&jar, &["mcp", "serve", "--all"]);
    assert_has(&client.ask("search", json!({"query": "aardvark"})), &[theirs]);
    assert_has(&client.ask("diff", json!({"session": "pets"})), &["+more"]);
}

#[test]
fn what_an_export_or_a_rule_hides_is_neither_shown_nor_confirmed() {
    let (password, token) = ("zq7Xkumquat91Lp", format!("ghp_{}", "a1B2".repeat(9)));
    let jar = Recording::with_files(&[(".env", &format!("DB_PASSWORD={password}\n")), ("a.vault", "tamarind\n")]);
    let calls = [
        read(".env"),
        write("conf", &format!("login {password}\nlogin {token}\nplain\n")),
        bash("cat a.vault; echo loquat | tee b.vault"),
        write("c.vault", "persimmon\n"),
    ];
    let answers = [Reply::text(format!("The login is {password}."))];
    jar.play(&["look at the login"], calls.into_iter().chain(answers)).success();
    let mut client = Client::of(&jar);
    assert_has(&client.ask("search", json!({"query": "persimmon"})), &["c.vault"]);
    jar.write("c.vault", "");
    jar.jar(&["config", "set", "--global", "permissions.deny", r#"["Read(*.vault)"]"#]).success();

    let mut search = |query: &str| client.ask("search", json!({"query": query}));
    let (nothing, login) = (search("zzzunheard"), search("login zzzunheard"));
    for guess in [password, "zq7X*", "kumquat", &token, "ghp_a1B*", "tamarind", "loquat", "persimmon"] {
        assert_eq!(search(guess), nothing, "{guess}");
        assert_eq!(search(&format!("login {guess}")), login, "{guess}");
    }
    let [stretch, patch] = ["read", "diff"].map(|tool| client.ask(tool, json!({"session": "1"})));
    let blamed = client.ask("blame", json!({"path": "conf"}));
    assert_has(&blamed, &["1| login [redacted]", "3| plain"]);
    assert_has(&patch, &["+login [redacted]", "c.vault"]);
    for text in [login, stretch, patch, blamed] {
        let hidden = ["kumquat", "a1B2", "tamarind", "loquat", "persimmon"];
        assert!(!hidden.iter().any(|word| text.contains(word)), "{text}");
    }
    assert_has(&client.refusal("blame", json!({"path": ".env"})), &["env or key file"]);
    assert_has(&client.refusal("blame", json!({"path": "b.vault"})), &["rules close it"]);
}

#[test]
fn what_was_erased_is_not_quoted_from_the_working_file() {
    let jar = Recording::new();
    jar.play(&["go"], [write("conf.py", "PHRASE = \"correct horse staple\"\nplain = 1\n"), done()]).success();
    let mut client = Client::of(&jar);
    assert_has(&client.ask("blame", json!({"path": "conf.py"})), &["1| PHRASE = \"correct horse staple\""]);
    jar.jar(&["redact", "--all", "--text", "correct horse staple", "--yes"]).success();
    let blamed = client.ask("blame", json!({"path": "conf.py"}));
    assert_has(&blamed, &["2| plain = 1"]);
    let [stretch, patch] = ["read", "diff"].map(|tool| client.ask(tool, json!({"session": "1"})));
    for text in [blamed, stretch, patch, client.ask("search", json!({"query": "phrase"}))] {
        assert!(!text.contains("horse"), "{text}");
    }
}

#[test]
fn lines_are_quoted_after_calls_in_one_response_and_after_a_move() {
    let jar = Recording::new();
    let second = json!({"command": "echo the second line of it >> old"});
    let calls = [bash("echo the first line of it > old").call("bash", second), bash("mv old new"), done()];
    jar.play(&["go"], calls).success();
    let blamed = Client::of(&jar).ask("blame", json!({"path": "new"}));
    assert_has(&blamed, &["1| the first line of it", "2| the second line of it"]);
}

#[test]
fn a_secret_that_a_colour_parts_is_neither_read_nor_found() {
    let jar = Recording::with_files(&[(".env", "DB_PASSWORD=zq7Xkumquat91Lp\n")]);
    jar.play(&["log in with zq7X\x1b[31mkumquat\x1b[0m91Lp\nand go on"], [done()]).success();
    let mut client = Client::of(&jar);
    let stretch = client.ask("read", json!({"session": "1"}));
    assert!(stretch.contains("and go on") && !stretch.contains("zq7Xkumquat91Lp"), "{stretch}");
    assert_has(&client.ask("search", json!({"query": "zq7X*"})), &["Nothing was found"]);
}

#[test]
fn a_command_of_the_users_that_names_a_closed_file_is_withheld() {
    let jar = Recording::with_files(&[("a.vault", "tamarind\n")]);
    let mut terminal = jar.live(&[]);
    terminal.submit("!tr a-z A-Z < a.vault").wait_for("TAMARIND").wait_for_no("esc interrupts");
    jar.quit(terminal);
    let mut client = Client::of(&jar);
    let mut stretch = || client.ask("read", json!({"session": "1", "from": "00"}));
    assert_has(&stretch(), &["TAMARIND"]);
    jar.jar(&["config", "set", "--global", "permissions.deny", r#"["Read(*.vault)"]"#]).success();
    assert!(!stretch().contains("TAMARIND"));
}

#[test]
fn a_closed_file_is_noticed_at_the_end_of_a_long_command() {
    let jar = Recording::with_files(&[("a.vault", "tamarind\n")]);
    jar.play(&["go"], [bash(&format!(": {}; tr a-z A-Z < a.vault", "word ".repeat(250))), done()]).success();
    let mut client = Client::of(&jar);
    let mut stretch = || client.ask("read", json!({"session": "1"}));
    assert_has(&stretch(), &["TAMARIND"]);
    jar.jar(&["config", "set", "--global", "permissions.deny", r#"["Read(*.vault)"]"#]).success();
    assert!(!stretch().contains("TAMARIND"));
}

#[test]
fn a_long_answer_says_how_to_get_the_rest() {
    let jar = Recording::new();
    let long = (1..12).fold(bash("seq 9000 | tee numbers"), |calls, n| {
        calls.call("bash", json!({"command": format!("yes heron {n} | head -300")}))
    });
    jar.play(&["count"], [long, Reply::text("All counted.")]).success();
    let mut client = Client::of(&jar);

    let start = client.ask("read", json!({"session": "1"}));
    let rest = reference_in(start.lines().last().unwrap()).unwrap();
    assert!(!start.contains("All counted.") && client.ask("read", json!({"session": rest})).contains("All counted."));
    let whole = reference_in(&start).unwrap();
    let pages = [1, 2, 3].map(|page| client.ask("read", json!({"session": whole, "page": page})));
    assert_has(&pages[0], &["Page 1 of 3. Call again with page=2"]);
    let numbers = pages.iter().flat_map(|page| page.lines()).filter_map(|line| line.parse::<u32>().ok());
    assert!(numbers.eq(1..=9000));

    assert_has(&client.ask("diff", json!({"session": "1"})), &["numbers (new, +9000)", "page=2"]);
    assert_has(&client.ask("blame", json!({"path": "numbers"})), &["400| 400", "numbers:401-9000"]);
    assert_has(&client.ask("blame", json!({"path": "numbers:401-9000"})), &["401| 401"]);
    let hits = [1, 2].map(|page| client.ask("search", json!({"query": "heron", "session": "1", "page": page})));
    assert!(hits[0].contains("page=2") && !hits[0].contains(hits[1].lines().next().unwrap()), "{hits:#?}");
}

#[test]
fn a_running_server_follows_new_events_new_secrets_and_erasures() {
    let (jar, token) = (Recording::new(), |part: &str| format!("ghp_{}", part.repeat(9)));
    jar.play(&["go"], [Reply::text(format!("{} zq7Xkumquat91Lp medlar", token("a1B2")))]).success();
    let mut client = Client::of(&jar);
    let mut whole = || client.ask("read", json!({"session": "1"}));
    assert_has(&whole(), &["[redacted] zq7Xkumquat91Lp medlar"]);
    jar.jar(&["redact", "1", "--text", "medlar", "--yes"]).success();
    assert_has(&whole(), &["[redacted] zq7Xkumquat91Lp [redacted]"]);
    jar.write(".env", "DB_PASSWORD=zq7Xkumquat91Lp\n");
    assert_has(&whole(), &["[redacted] [redacted] [redacted]"]);
    jar.play(&["--resume", "1", "more"], [Reply::text(format!("Also {}", token("c3D4")))]).success();
    assert_has(&whole(), &["Also [redacted]"]);
}

#[test]
fn of_codexs_tools_named_search_only_jars_own_is_left_out() {
    let jar = Recording::new();
    let own = "abcdefghijkl@6 (prompt, jar, 2026-06-01) in \"Go\"\nan egret echo";
    let calls = [
        ("search", json!({"query": "egret wiki"}), "An egret wades."),
        ("search", json!({"query": "egret echo"}), own),
    ];
    super::glance::import_codex(&jar, &calls);
    let found = Client::of(&jar).ask("search", json!({"query": "egret", "session": "1"}));
    assert_has(&found, &["egret wiki", "An egret wades."]);
    assert!(!found.contains("echo"), "{found}");
}
