//! Headless Chromium, driven as a person would drive it: with real keys and clicks.

use std::io::{BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{PATIENCE, comes_true};
use crate::{Running, Sandbox};

/// Chromium speaks its debugging protocol on descriptors 3 and 4, which only a shell can hand it portably.
const LAUNCH: &str = r#"exec chromium "$@" 3<&0 4<&0 </dev/null"#;
const FLAGS: [&str; 10] = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-startup-window",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
];
/// The keys that have a name, with their codes.
const NAMED_KEYS: [(&str, u8); 8] = [
    ("Tab", 9),
    ("Enter", 13),
    ("Escape", 27),
    ("Home", 36),
    ("ArrowLeft", 37),
    ("ArrowUp", 38),
    ("ArrowRight", 39),
    ("ArrowDown", 40),
];

/// One tab. The browser ends when this is dropped.
pub struct Browser {
    process: Running,
    pipe: BufReader<UnixStream>,
    tab: Option<Value>,
    last_id: u64,
    last_loaded: Value,
    /// What pages threw, what their policy refused, and what they requested beside themselves.
    pub complaints: Vec<String>,
}

impl Browser {
    /// `None` if `chromium` is not on the sandbox's `PATH`.
    pub fn start(sandbox: &Sandbox) -> Option<Self> {
        let found = sandbox.program("sh").args(["-c", "command -v chromium"]).output().expect("start a shell");
        if !found.status.success() {
            return None;
        }
        let (ours, theirs) = UnixStream::pair().expect("make a pair of sockets");
        ours.set_read_timeout(Some(PATIENCE)).expect("set a time limit");
        let mut command = sandbox.program("sh");
        command.args(["-c", LAUNCH, "sh"]).args(FLAGS).stdin(OwnedFd::from(theirs));
        command.arg(format!("--user-data-dir={}", sandbox.tmp().join("profile").display()));
        if rustix::process::geteuid().is_root() {
            command.arg("--no-sandbox");
        }
        let process = sandbox.start(&mut command);
        // With its copy of their end, we would not notice that the browser has died.
        drop(command);
        let pipe = BufReader::new(ours);
        let mut browser =
            Self { process, pipe, tab: None, last_id: 0, last_loaded: Value::Null, complaints: Vec::new() };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let mut tab = browser.call("Target.attachToTarget", json!({"targetId": target["targetId"], "flatten": true}));
        browser.tab = Some(tab["sessionId"].take());
        for method in ["Page.enable", "Runtime.enable", "Log.enable", "Network.enable"] {
            browser.call(method, json!({}));
        }
        for method in ["Page.setLifecycleEventsEnabled", "Emulation.setFocusEmulationEnabled"] {
            browser.call(method, json!({"enabled": true}));
        }
        Some(browser)
    }

    /// Loads the file afresh. `fragment` is empty, or begins with `#`.
    pub fn open(&mut self, file: &Path, fragment: &str) -> &mut Self {
        // Without a new query, a new fragment alone would load nothing.
        let url = format!("file://{}?{}{fragment}", file.display(), self.last_id);
        let begun = self.call("Page.navigate", json!({"url": url}));
        assert!(begun["errorText"].is_null(), "cannot open {url}: {begun}");
        while self.last_loaded != begun["loaderId"] {
            self.receive();
        }
        self
    }

    pub fn resize(&mut self, width: u32, height: u32) -> &mut Self {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", metrics);
        self
    }

    /// `light` or `dark`.
    pub fn theme(&mut self, theme: &str) -> &mut Self {
        self.call(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": theme}]}),
        );
        self
    }

    /// One character, or a key by its name, such as `Enter`. It may follow `Shift+`.
    pub fn press(&mut self, key: &str) -> &mut Self {
        const SHIFT: u8 = 8;
        let (key, modifiers) = key.strip_prefix("Shift+").map_or((key, 0), |key| (key, SHIFT));
        let (code, text) = match NAMED_KEYS.iter().find(|(name, _)| *name == key) {
            Some(("Enter", code)) => (*code, "\r"),
            Some((_, code)) => (*code, ""),
            None => (0, key),
        };
        for (kind, text) in [("keyDown", text), ("keyUp", "")] {
            let event =
                json!({"type": kind, "key": key, "text": text, "windowsVirtualKeyCode": code, "modifiers": modifiers});
            self.call("Input.dispatchKeyEvent", event);
        }
        self
    }

    pub fn type_text(&mut self, text: &str) -> &mut Self {
        for character in text.chars() {
            self.press(&character.to_string());
        }
        self
    }

    /// Scrolls to the first visible element that fits `selector` and holds `text`, and clicks it.
    #[track_caller]
    pub fn click(&mut self, selector: &str, text: &str) -> &mut Self {
        let point = self.evaluate(&format!(
            "{{ const node = {}.find((node) => node.textContent.includes({}));
                node.scrollIntoView({{ block: 'center' }});
                const box = node.getClientRects()[0];
                [box.left + Math.min(box.width / 2, 20), box.top + box.height / 2] }}",
            visible(selector),
            json!(text)
        ));
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({"type": kind, "x": point[0], "y": point[1], "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
        self
    }

    /// The text of each visible element that fits `selector`.
    #[track_caller]
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let texts = self.evaluate(&format!("{}.map((node) => node.textContent)", visible(selector)));
        serde_json::from_value(texts).expect("a list of texts")
    }

    /// The value of a script's last expression, which is waited for if it is a promise.
    #[track_caller]
    pub fn evaluate(&mut self, script: &str) -> Value {
        let mut outcome =
            self.call("Runtime.evaluate", json!({"expression": script, "returnByValue": true, "awaitPromise": true}));
        assert!(outcome["exceptionDetails"].is_null(), "{script}\nthrew {}", outcome["exceptionDetails"]);
        outcome["result"]["value"].take()
    }

    fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.last_id += 1;
        let mut message = json!({"id": self.last_id, "method": method, "params": parameters});
        if let Some(tab) = &self.tab {
            message["sessionId"] = tab.clone();
        }
        self.pipe.get_mut().write_all(format!("{message}\0").as_bytes()).expect("write to the browser");
        loop {
            let mut answer = self.receive();
            if answer["id"] == self.last_id {
                assert!(answer["error"].is_null(), "{message}\ngot {answer}");
                return answer["result"].take();
            }
        }
    }

    fn receive(&mut self) -> Value {
        let mut bytes = Vec::new();
        let read = self.pipe.read_until(0, &mut bytes);
        assert!(bytes.pop() == Some(0), "the browser fell silent ({read:?}): {}", self.process.stderr_so_far());
        let message: Value = serde_json::from_slice(&bytes).expect("the browser speaks JSON");
        let details = &message["params"];
        let is_complaint = match message["method"].as_str() {
            Some("Runtime.exceptionThrown") => true,
            Some("Log.entryAdded") => details["entry"]["level"] == "error",
            Some("Network.requestWillBeSent") => details["type"] != "Document",
            _ => false,
        };
        if is_complaint {
            self.complaints.push(details.to_string());
        }
        if message["method"] == "Page.lifecycleEvent" && details["name"] == "load" {
            self.last_loaded = details["loaderId"].clone();
        }
        message
    }
}

/// Chromium ends by itself once its pipe closes, and takes its other processes along.
impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.pipe.get_ref().shutdown(Shutdown::Both);
        comes_true(|| self.process.has_exited());
    }
}

fn visible(selector: &str) -> String {
    format!("[...document.querySelectorAll({})].filter((node) => node.checkVisibility())", json!(selector))
}
