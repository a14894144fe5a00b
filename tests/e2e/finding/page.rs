//! The HTML page in a real browser. One session and one browser serve every job, at both widths.

use std::path::PathBuf;

use jar_testkit::{Browser, Reply, Usage, skip};
use serde_json::json;

use crate::import::{active, import, jsonl};
use crate::recording::{Recording, bash, done};
use crate::workflow::{PLAN, complete, finish_task, one_task, submit, write};

const WIDTHS: [u32; 2] = [1280, 390];
const LOOKS: &str = include_str!("page_looks.js");
const MARKUP: &str = "</script><img src=x onerror=\"document.title='ran'\"> \u{202e}\x1b[2J";
const ANSWER: &str = "## Result\n\nIt **greets** now, as [the guide](http://127.0.0.1:9/guide) asks.\n\n\
    - [a trap](javascript:document.title='ran')\n- ![a picture](http://127.0.0.1:9/a.png)\n\n\
    | File | State |\n|---|---|\n| `greet.py` | new |\n\n```python\nimport greet\n```\n\n";
const PROGRAM: &str = "class Greeter:\n    def greet(self):  # quince\n        return \"quince\" * 2\n";
const LONG_SESSION_TURNS: usize = 340;

struct Pages {
    /// First, so that it ends before its directory is removed.
    browser: Browser,
    jar: Recording,
    /// Of the whole session, which ends with a change that nothing checked.
    whole: PathBuf,
    /// Cut where the test had passed, and where it had failed.
    passed: PathBuf,
    failed: PathBuf,
    /// Of more rows than the page draws at once, and with neither prices nor counts of tokens.
    long: PathBuf,
    passed_seq: u64,
    failed_seq: u64,
    /// The result whose output is cut.
    cut_seq: u64,
    head_seq: u64,
}

#[test]
fn the_page_does_its_jobs_at_both_widths() {
    let Some(mut pages) = Pages::new() else { return skip("chromium is not on PATH") };
    for width in WIDTHS {
        pages.browser.resize(width, 800).theme("light");
        pages.opens_on_the_overview();
        pages.renders_markdown_and_keeps_session_text_inert();
        pages.unfolds_turns_and_hides_bookkeeping();
        pages.leads_from_a_failure_and_a_file_to_the_call_and_its_prompt();
        pages.searches_diffs_and_wraps();
        pages.links_keep_what_is_open();
        pages.shows_the_status_at_any_event();
        pages.reaches_anything_within_five_keys();
        pages.looks_right_in_both_themes();
    }
    pages.says_how_to_get_what_is_cut();
    assert_eq!(pages.browser.complaints, [] as [String; 0]);
}

/// An approved plan, a test that fails and then passes, and a goal whose change nothing checked.
pub(super) fn record(jar: &Recording) {
    jar.write("test.sh", "grep hello hello.txt\n");
    jar.write("greet.py", "class Greeter:\n    pass\n");
    jar.play(&["--plan", "Greet the visitor"], [submit(PLAN)]).exits(4);
    let work = [
        bash("sh test.sh").call("read", json!({"path": "greet.py"})),
        write("hello.txt").call("write", json!({"path": "greet.py", "content": PROGRAM})),
        finish_task("1").call("todo", json!({"action": "done", "id": "2"})),
        bash("sh test.sh").call("bash", json!({"command": "seq 100000 101500"})),
        Reply::text(format!("{ANSWER}{MARKUP}")),
    ];
    jar.answer(&["approve"], work).success();
    let counted = complete().usage(Usage { input: 4200, output: 10, ..Usage::default() });
    let uncounted = done().usage(Usage::default());
    jar.server.push([one_task(), write("late.txt"), finish_task("3"), done(), counted, uncounted]);
    jar.jar(&["run", "--resume", "1", "/goal Leave a late word"]).success();
    jar.jar(&["note", "1@2", MARKUP]).success();
}

fn long_session() -> String {
    let row = |index: usize| {
        let message = match index % 2 {
            0 => json!({"content": format!("Question {}.", index / 2)}),
            _ => json!({"model": "homemade", "content": [{"type": "text", "text": format!("Reply {}.", index / 2)}]}),
        };
        let parent = index.checked_sub(1).map(|before| format!("row{before}"));
        let kind = ["user", "assistant"][index % 2];
        json!({"type": kind, "sessionId": "long", "uuid": format!("row{index}"), "parentUuid": parent, "message": message})
    };
    jsonl(&Vec::from_iter((0..2 * LONG_SESSION_TURNS).map(row)))
}

fn export(jar: &Recording, reference: &str) -> PathBuf {
    let path = jar.tmp().join(format!("{reference}.html"));
    jar.jar(&["export", reference, "-o", path.to_str().unwrap()]).success();
    path
}

#[track_caller]
fn assert_shows(browser: &mut Browser, selector: &str, parts: &[&str]) {
    let text = browser.texts(selector).join("\n");
    for part in parts {
        assert!(text.contains(part), "no {part:?} in {selector}: {text}");
    }
}

/// It begins below the bar, and within the window.
#[track_caller]
fn assert_in_view(browser: &mut Browser, selector: &str) {
    let script = format!(
        "{{ const {{ top }} = document.querySelector('section:not([hidden]) {selector}').getBoundingClientRect();
            top >= document.getElementById('bar').getBoundingClientRect().bottom && top < innerHeight - 10 }}"
    );
    assert_eq!(browser.evaluate(&script), true, "{selector} is out of view");
}

#[track_caller]
fn assert_looks_right(browser: &mut Browser) {
    for theme in ["dark", "light"] {
        assert_eq!(browser.theme(theme).evaluate(LOOKS), json!([]), "in the {theme} theme");
    }
}

impl Pages {
    fn new() -> Option<Self> {
        let jar = Recording::new();
        let browser = Browser::start(&jar)?;
        for (key, usd) in [("input_usd", "3"), ("output_usd", "15")] {
            jar.jar(&["config", "set", &format!("models.facts.anthropic/scripted.{key}"), usd]).success();
        }
        record(&jar);
        let events = jar.events();
        let commands = events.iter().filter(|event| event["kind"] == "tool_result" && event["name"] == "bash");
        let seqs = Vec::from_iter(commands.map(|event| event["seq"].as_u64().unwrap()));
        let [failed_seq, passed_seq, cut_seq] = seqs[..] else { panic!("three commands ran, not {seqs:?}") };
        let [whole, passed, failed] =
            ["1".into(), format!("1@{passed_seq}"), format!("1@{failed_seq}")].map(|at: String| export(&jar, &at));
        let long = export(&jar, active(&import(&jar, long_session())));
        let head_seq = events.len() as u64;
        Some(Self { jar, browser, whole, passed, failed, long, passed_seq, failed_seq, cut_seq, head_seq })
    }

    fn open(&mut self, fragment: &str) -> &mut Browser {
        self.browser.open(&self.whole, fragment)
    }

    fn opens_on_the_overview(&mut self) {
        let stale = format!("not tested since event {}", self.passed_seq);
        let page = self.open("");
        assert_eq!(page.texts("nav [aria-current]"), ["Overview"]);
        assert_eq!(page.texts("#verdict strong"), [stale]);
        assert_in_view(page, "#verdict");
        let asked = ["Greet the visitor", "Leave a late word"];
        assert_shows(page, "#overview", &asked);
        assert_shows(
            page,
            "#overview",
            &["3 files changed", "greet.py", "1 failure", "Goal complete", "Plan approved"],
        );
        assert_shows(page, ".totals", &["Cost$0.", "Context4.2k tokens"]);
        assert_eq!(page.texts("#overview .badge"), ["stale"]);
        assert_shows(page.click("summary", "Read it"), "details .prose li", &["Write hello.txt"]);

        let mut colours = Vec::new();
        for (file, words) in [(&self.whole, "not tested"), (&self.passed, "passed"), (&self.failed, "failed")] {
            let page = self.browser.open(file, "");
            assert_shows(page, "#verdict strong", &[words]);
            let colour = page.evaluate("getComputedStyle(document.querySelector('#verdict strong')).color");
            assert!(!colours.contains(&colour), "`{words}` looks like another verdict");
            colours.push(colour);
            assert_looks_right(page);
        }
    }

    fn renders_markdown_and_keeps_session_text_inert(&mut self) {
        let page = self.open("").type_text("u");
        for (selector, text) in [("h3", "Result"), ("strong", "greets"), ("th", "State"), ("pre .ink-k", "import")] {
            assert_shows(page, &format!("#timeline .prose {selector}"), &[text]);
        }
        let levels =
            "[...document.querySelectorAll('h1, #timeline :is(h2, h3)')].slice(0, 3).map((h) => h.tagName).join()";
        assert_eq!(page.evaluate(levels), "H1,H2,H3");
        let as_text = ["</script><img src=x", r"\u{202e}\x1b[2J"];
        assert_shows(page, ".answer", &as_text);
        assert_shows(page, ".note", &as_text);
        assert_shows(page, ".answer", &["a trap (javascript:", "[image: a picture] (http"]);
        let live =
            "[...document.querySelectorAll('img, iframe, [onerror], a:not([href^=\"#\"])')].map((node) => node.href)";
        assert_eq!(page.evaluate(live), json!(["http://127.0.0.1:9/guide"]));
        assert_eq!(page.evaluate("document.title"), "Greet the visitor");
    }

    fn unfolds_turns_and_hides_bookkeeping(&mut self) {
        let page = self.open("").click("nav a", "Timeline");
        assert_eq!(page.texts("#timeline .row:not(.turn)"), [] as [String; 0]);
        assert_shows(page.click(".turn .label", "Greet the visitor"), ".call", &["plan_submit"]);
        page.click("#unfold", "Unfold all");
        assert_shows(page, ".call", &["bash sh test.shfailed with exit 2", "write greet.py+2 −1", "write late.txt"]);
        assert_eq!(page.texts(".bookkeeping, .body"), [] as [String; 0]);
        assert_shows(page.click("label", "Bookkeeping"), ".bookkeeping", &["model request"]);
        assert_eq!(page.type_text("b").texts(".bookkeeping"), [] as [String; 0]);
        assert_eq!(page.type_text("u").texts(".call"), [] as [String; 0]);
    }

    fn leads_from_a_failure_and_a_file_to_the_call_and_its_prompt(&mut self) {
        let page = self.open("").click(".totals a", "1 failure");
        assert_eq!(page.texts(".row .label"), ["bash sh test.sh"]);
        assert_shows(page.click(".label", "test.sh"), ".output", &["hello.txt: No such file"]);
        assert_shows(page.click(".origin a", "timeline"), "#timeline .current.open", &["No such file"]);

        page.click("nav a", "Overview").click(".items a", "greet.py");
        assert_shows(page, "#files .line.added .ink-k", &["def", "return"]);
        assert_eq!(page.texts("#files .line.removed"), ["-    pass\n"]);
        assert_eq!(page.texts("#files .touches a"), ["write greet.py"]);
        assert_shows(page.click(".touches a", "write"), "#timeline .current", &["write greet.py", "+    def greet"]);
        assert_in_view(page, ".current");
        page.click("nav a", "Files").click(".label", "late.txt").click(".touches a", "late.txt");
        assert_shows(page.click(".current .origin a", ""), ".turn.current", &["Leave a late word"]);
        assert_in_view(page, ".current");
        page.evaluate("new Promise((resolve) => { addEventListener('hashchange', () => resolve()); history.back(); })");
        assert_shows(page, ".call.current", &["write late.txt"]);
    }

    fn searches_diffs_and_wraps(&mut self) {
        // Twice in the call's diff, and twice in the session's.
        let page = self.open("").type_text("/QUINCE");
        let (forward, back) = ("Enter", "Shift+Enter");
        for (hit, panel, key) in [
            (1, "Timeline", forward),
            (2, "Timeline", forward),
            (3, "Files", forward),
            (4, "Files", forward),
            (1, "Timeline", back),
            (4, "Files", back),
        ] {
            assert_eq!(page.texts("#matches"), [format!("{hit} of 4")]);
            assert_shows(page, "nav [aria-current]", &[panel]);
            assert_eq!(page.texts(".line.added mark.now"), ["quince"]);
            assert_in_view(page, "mark.now");
            page.press(key);
        }
        assert_eq!(page.type_text("s").texts("#matches"), ["no hits"]);
        // Over colours, over emphasis, and at the end of a long output.
        for words in ["def greet(", "It greets", "101499"] {
            assert_eq!(page.press("Escape").type_text("/").type_text(words).texts("mark.now").concat(), words);
            assert_in_view(page, "mark.now");
        }
    }

    fn links_keep_what_is_open(&mut self) {
        const VIEW: &str = "[...document.querySelectorAll('.open, .current, .bookkeeping, mark.now, [aria-current], #position')]\
            .filter((node) => node.checkVisibility()).map((node) => node.className + node.textContent)";
        let (failed_seq, passed_seq) = (self.failed_seq, self.passed_seq);
        let page = self.open("").click("summary", "Read it").type_text("f1").press("Enter");
        page.type_text(&format!("b{failed_seq}")).press("Enter").type_text("/quince");
        let (before, address) = (page.press("Enter").evaluate(VIEW), page.evaluate("location.hash"));
        let page = self.open(address.as_str().unwrap());
        assert_eq!(page.evaluate(VIEW), before);
        assert_eq!(page.texts("#matches"), ["2 of 4"]);
        assert_in_view(page, "mark.now");
        assert_eq!(page.type_text("f").texts(".open .label"), ["greet.py"]);
        assert_shows(page.type_text("o"), "details[open]", &["Nothing greets."]);

        // As earlier pages wrote them.
        let page = self.open(&format!("#at={passed_seq}&find=LATE.txt"));
        assert_shows(page, ".current.open", &["bash sh test.sh", "hello"]);
        assert_in_view(page, ".current");
        assert_shows(page, "#matches", &[" hits"]);
        assert_eq!(self.open("#find=quince").texts("mark.now"), ["quince"]);
        assert_eq!(self.open("#view=nowhere&at=x&row=none&open=none&hit=9").texts("nav [aria-current]"), ["Overview"]);
    }

    fn shows_the_status_at_any_event(&mut self) {
        let failed_seq = self.failed_seq;
        let page = self.open("").type_text("s");
        // The last response had no count.
        assert_eq!(page.texts("#context b"), ["4.2k tokens"]);
        assert_shows(page, "#stages", &["Goal complete", "Leave a late word", "Plan approved", "[x] Write hello.txt"]);
        let last_cost = page.texts("#cost b");
        assert_eq!(page.texts("svg").len(), 2);
        page.type_text(&format!("{failed_seq}s"));
        assert_shows(page, "#stages", &["Goal none yet", "Tasks 0 of 2 done", "[ ] Check it"]);
        let cost = page.texts("#cost b");
        assert!(cost[0].starts_with("$0.") && cost != last_cost, "{cost:?} and {last_cost:?}");
        assert_eq!(page.press("Home").texts("figcaption b"), ["none yet", "unknown"]);

        let page = self.browser.open(&self.long, "#view=status");
        assert_eq!(page.texts("#context b"), ["unknown"]);
        assert_eq!(page.texts("svg"), [] as [String; 0]);
    }

    fn reaches_anything_within_five_keys(&mut self) {
        let (cut_seq, head_seq) = (self.cut_seq, self.head_seq);
        let page = self.open("");
        for (key, panel) in [("t", "Timeline"), ("f", "Files"), ("e", "Failures"), ("s", "Status"), ("o", "Overview")] {
            assert_shows(page.press(key), "nav [aria-current]", &[panel]);
        }
        assert_shows(page.type_text("f2").press("Enter"), ".open:has(> :focus)", &["hello.txt", "+hello"]);
        assert_shows(page.type_text("ej").press("Enter"), ".output", &["No such file"]);
        assert_shows(page.type_text(&cut_seq.to_string()).press("Enter"), ".open:has(> :focus) .output", &["101500"]);
        assert_in_view(page, ".current");
        assert_eq!(page.press("ArrowLeft").texts(".current .output"), [] as [String; 0]);
        assert_shows(page.press("ArrowUp").press("ArrowRight"), ".current .output", &["hello"]);
        assert_shows(page.press("Tab"), ".origin a:focus", &["Greet the visitor"]);
        assert_shows(page.type_text("p"), ".turn > :focus", &["Greet the visitor"]);
        assert_eq!(page.evaluate("document.querySelectorAll('#timeline .head[tabindex=\"0\"]').length"), 1);
        assert_shows(page.type_text("1").press("Enter"), ".bookkeeping > :focus", &["opened by jar"]);
        assert_shows(page.type_text("99999s"), "#position", &[&format!("{head_seq} of {head_seq}")]);

        let last = LONG_SESSION_TURNS - 1;
        let page = self.browser.open(&self.long, "").type_text("t");
        assert!(page.texts(".row").len() < LONG_SESSION_TURNS);
        assert_shows(page.type_text("G"), ".head:focus", &[&format!("Question {last}.")]);
        assert_in_view(page, ".current");
        let seq = page.press("Enter").type_text("j").texts(".current .number").concat();
        assert_shows(page.type_text("g").type_text(&seq), ".current", &[&format!("Reply {last}.")]);
        assert_in_view(page, ".current");
        assert_shows(page.click(".earlier", "earlier row"), "#timeline .label", &["Question 0."]);
    }

    fn looks_right_in_both_themes(&mut self) {
        let everything = Vec::from_iter((1..=self.head_seq).map(|seq| format!("{seq},t{seq},f{seq},e{seq}"))).join(",");
        let page = self.open(&format!("#open={everything},plans&all=1&find=greet&hit=3"));
        for key in ["o", "f", "e", "s", "t", "j", "u", "?"] {
            assert_looks_right(page.press(key));
        }
        assert_shows(page, "dialog", &["Show or hide bookkeeping"]);
        let ground = "getComputedStyle(document.body).backgroundColor";
        assert_ne!(page.theme("dark").evaluate(ground), page.theme("light").evaluate(ground));
    }

    fn says_how_to_get_what_is_cut(&mut self) {
        let page = self.open(&format!("#at={}", self.cut_seq));
        let (shown, command) = (page.texts(".current .output").concat(), page.texts(".current .cut code").concat());
        assert!(shown.contains("left out]") && !shown.contains("101000"), "{shown}");
        let arguments = command.strip_prefix("jar ").unwrap().strip_suffix(" | tail -n 1").unwrap();
        let printed = self.jar.jar(&Vec::from_iter(arguments.split(' '))).success().stdout();
        assert!(printed.lines().last().unwrap().contains("101000"), "{printed}");
    }
}
