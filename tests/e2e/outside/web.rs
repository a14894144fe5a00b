use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use jar_testkit::{Reply, Signal, wait_until};
use serde_json::json;

use crate::recording::{Recording, done, question};

const PAGE: &str = "<title>Tea &amp; cake</title><nav>Menu</nav><main><h1>Brewing</h1><script>track()</script>\
                    <p>See <a href=/more>more</a>.</p></main>";
const DUCKDUCKGO: &str = "<div class=result><a class=result__a href='/l/?uddg=https%3A%2F%2Ftea.example%2F'>Tea</a>\
                          <a class=result__snippet>All about tea</a></div>";

/// A web server on a loopback port.
struct Site {
    authority: String,
    asked: Arc<Mutex<Vec<String>>>,
}

fn response(target: &str) -> Option<String> {
    let ok = |kind: &str, body: &str| format!("200 OK\r\nContent-Type: {kind}\r\n\r\n{body}");
    let hit = |number| json!({"url": format!("https://hit.example/{number}"), "title": "Hit", "content": "Words"});
    Some(match target.split_once('?').unwrap_or((target, "")) {
        ("/page", _) => ok("text/html", PAGE),
        ("/app", plain) => {
            ok("text/html", &format!("<link rel=alternate type=text/markdown href='{plain}'><p>Turn scripts on"))
        }
        ("/app.md", _) => ok("text/markdown", "# The manual"),
        ("/long", _) => ok("text/plain", &"é".repeat(50_000)),
        ("/search", _) => {
            ok("application/json", &json!({"results": (1..=30).map(hit).collect::<Vec<_>>()}).to_string())
        }
        ("/html", _) => ok("text/html", DUCKDUCKGO),
        ("/to", next) => format!("302 Found\r\nLocation: {next}\r\n\r\n"),
        ("/circle", _) => "302 Found\r\nLocation: /circle\r\n\r\n".into(),
        ("/never", _) => return None,
        _ => "404 Not Found\r\n\r\n".into(),
    })
}

impl Site {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self { authority: listener.local_addr().unwrap().to_string(), asked: Arc::default() };
        let asked = site.asked.clone();
        std::thread::spawn(move || {
            let mut unanswered = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let target = head[0].split(' ').nth(1).unwrap();
                asked.lock().unwrap().push(target.into());
                match response(target) {
                    Some(response) => drop(write!(stream, "HTTP/1.0 {response}")),
                    None => unanswered.push(stream),
                }
            }
        });
        site
    }

    fn url(&self, target: &str) -> String {
        format!("http://{}{target}", self.authority)
    }

    fn fetch(&self, target: &str) -> Reply {
        Reply::calling("web_fetch", json!({"url": self.url(target)}))
    }

    fn asked(&self) -> Vec<String> {
        self.asked.lock().unwrap().clone()
    }

    fn allowed(&self) -> Recording {
        let jar = Recording::new();
        jar.configure(&format!("[web]\nallow_private = [{:?}]\nsearxng_url = {:?}", self.authority, self.url("")));
        jar
    }
}

#[test]
fn a_page_comes_as_markdown_through_redirects_and_within_its_limit() {
    let site = Site::start();
    let (jar, calls) = (site.allowed(), ["/to?/page", "/long", "/circle", "/gone"].map(|target| site.fetch(target)));
    jar.play(&["go"], calls.into_iter().chain([done()])).success();
    let page =
        format!("Title: Tea & cake\nURL: {}\n\n# Brewing\n\nSee [more]({}).", site.url("/page"), site.url("/more"));
    jar.assert_results(&[&page, "Cut at 40,000", "redirects more than 10 times", "404"]);
    let request = jar.server.last_request();
    assert!((39_900..40_000).contains(&request.results()[1].text.matches('é').count()));
    assert!(!request.contains("track()"));
    jar.assert_replays_exactly();
}

#[test]
fn a_page_without_content_is_read_from_its_plain_version_where_that_is_allowed() {
    let (site, other) = (Site::start(), Site::start());
    let targets = ["/app.md", "/gone", &other.url("/app.md")].map(|plain| site.fetch(&format!("/app?{plain}")));
    let jar = site.allowed();
    jar.play(&["go"], targets.into_iter().chain([done()])).success();
    jar.assert_results(&["# The manual", "Turn scripts on", "Turn scripts on"]);
    assert!(other.asked().is_empty());
}

#[test]
fn loopback_is_refused_unless_allowed_and_on_a_redirect_too() {
    let (site, other) = (Site::start(), Site::start());
    let jar = site.allowed();
    jar.play(&["go"], [other.fetch("/page"), site.fetch(&format!("/to?{}", other.url("/page"))), done()]).success();
    jar.assert_results(&["web.allow_private", "web.allow_private"]);
    assert_eq!((site.asked().len(), other.asked().len()), (1, 0));
}

#[test]
fn plan_mode_fetches_and_searches_for_ten_results() {
    let site = Site::start();
    let (jar, calls) = (site.allowed(), site.fetch("/page").call("web_search", json!({"query": "a&b", "limit": 99})));
    jar.play(&["--plan", "go"], [calls, question()]).exits(4);
    jar.assert_results(&["Brewing", "10. Hit\n   https://hit.example/10\n   Words"]);
    assert!(!jar.server.last_request().contains("hit.example/11"));
    assert!(site.asked().contains(&"/search?format=json&q=a%26b".into()));
}

#[test]
fn a_page_of_results_in_duckduckgos_form_gives_the_links_behind_its_redirect() {
    let (site, jar) = (Site::start(), Recording::new());
    jar.configure(&format!("[web]\nduckduckgo_url = {:?}", site.url("/html")));
    jar.play(&["go"], [Reply::calling("web_search", json!({"query": "tea"})), done()]).success();
    jar.assert_results(&["1. Tea\n   https://tea.example/\n   All about tea"]);
}

#[test]
fn an_interrupt_ends_a_fetch() {
    let site = Site::start();
    let jar = site.allowed();
    let mut running = jar.begin(&["go"], [site.fetch("/never")]);
    wait_until(|| !site.asked().is_empty());
    running.signal(Signal::INT);
    running.wait().exits(1);
    assert_eq!(jar.fields("tool_result", "status"), ["interrupted"]);
}
