//! A hook that is a URL. It is sent the input, and its answer counts as what a command prints.

use std::sync::LazyLock;

use jar_reducers::limits::MAX_CAPTURED_BYTES;
use regex::{Captures, Regex};
use reqwest::header::CONTENT_TYPE;

use crate::Cancel;
use crate::models::providers::is_this_machine;
use crate::platform::config::Loaded;
use crate::platform::config::hooks::{OwnHook, Post};
use crate::platform::network::{self, Network};
use crate::platform::process::{Captured, End};

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$(?:\{(\w+)\}|(\w+))").expect("the pattern is fixed"));

pub(super) fn post(
    hook: &OwnHook,
    post: &Post,
    json: &str,
    config: &Loaded,
    cancel: &Cancel,
) -> Result<Captured, String> {
    let url: reqwest::Url = hook.command.parse().map_err(|error| format!("its `url` cannot be used: {error}"))?;
    let builder = network::client_builder(url.scheme() == "https");
    let builder = if is_this_machine(&url) { builder.no_proxy() } else { builder };
    Network::default().within(hook.timeout, cancel, async {
        let client = builder.build().map_err(network::root_cause)?;
        let mut request = client.post(url).header(CONTENT_TYPE, "application/json").body(json.to_owned());
        for (name, value) in &post.headers {
            request = request.header(name, expanded(value, post, config));
        }
        let unreached = |error| format!("it cannot be reached: {}", network::root_cause(error));
        let mut response = request.send().await.map_err(unreached)?;
        if !response.status().is_success() {
            return Err(format!("it answered with HTTP {}", response.status()));
        }
        let mut stdout = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreached)? {
            stdout.extend_from_slice(&chunk);
            if stdout.len() > MAX_CAPTURED_BYTES {
                return Err("its answer is too large".into());
            }
        }
        Ok(Captured { end: End::Exited(0), stdout, stderr: Vec::new() })
    })
}

/// A variable that the hook does not list is empty, and so is a provider's key.
fn expanded(value: &str, post: &Post, config: &Loaded) -> String {
    let keys = config.key_variables();
    let value_of = |found: &Captures| {
        let name = found[0].trim_matches(['$', '{', '}']).to_owned();
        if !post.allowed_env_vars.contains(&name) || keys.contains(&name) {
            return String::new();
        }
        config.command_env.get(&name).cloned().or_else(|| std::env::var(&name).ok()).unwrap_or_default()
    };
    VARIABLE.replace_all(value, value_of).into_owned()
}
