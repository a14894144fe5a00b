//! One offline page. Session text reaches it only as JSON, which its script puts into text nodes.

mod chronicle;
mod code;
mod diffs;
mod front;
mod prose;
mod text;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chronicle::Chronicle;
use front::Front;
use jar_session::{Result, Session};
use ring::digest::{SHA256, digest};
use serde::Serialize;
pub(super) use text::MAX_TEXT_BYTES;

use super::Overview;
use crate::Costing;

const BODY: &str = include_str!("body.html");
/// The colours and the type, which a review of commits shares.
pub(super) const BASE_STYLE: &str = include_str!("style/base.css");
const OWN_STYLE: &str = concat!(include_str!("style/frame.css"), include_str!("style/rows.css"));
const SCRIPT: &str = concat!(
    "\"use strict\";\n",
    include_str!("script/text.js"),
    include_str!("script/rows.js"),
    include_str!("script/lists.js"),
    include_str!("script/search.js"),
    include_str!("script/status.js"),
    include_str!("script/overview.js"),
    include_str!("script/address.js"),
    include_str!("script/main.js"),
);

/// What the script reads. Every text in here is printable.
#[derive(Serialize)]
struct Data {
    #[serde(flatten)]
    front: Front,
    #[serde(flatten)]
    chronicle: Chronicle,
}

pub fn html(session: &Session, seq: u64, costing: &Costing) -> Result<String> {
    let overview = Overview::of(session, seq, costing)?;
    let mut chronicle = Chronicle::of(session, &overview.outline, &costing.prices)?;
    let mut front = Front::of(&overview, session, chronicle.is_rebuilt)?;
    code::colour(front.code().chain(chronicle.code()).collect());
    let json = inert(&serde_json::to_string(&Data { front, chronicle }).expect("plain data always encodes"));
    let style = [BASE_STYLE, OWN_STYLE].concat();
    let policy = format!(
        "default-src 'none'; style-src {}; script-src {}; base-uri 'none'; form-action 'none'",
        allowed(&style),
        allowed(SCRIPT)
    );
    Ok(format!(
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{policy}\">\n\
         <meta http-equiv=\"x-dns-prefetch-control\" content=\"off\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>jar session {}</title>\n<style>{style}</style>\n</head>\n<body>\n{BODY}\
         <script type=\"application/json\" id=\"data\">{json}</script>\n<script>{SCRIPT}</script>\n</body>\n</html>\n",
        session.id()
    ))
}

/// The same JSON, with nothing in it that an HTML parser acts on inside a script.
fn inert(json: &str) -> String {
    json.replace('<', "\\u003c")
}

/// The policy's name for exactly this inline source. Browsers hash it after turning CRLF into LF.
pub(super) fn allowed(source: &str) -> String {
    format!("'sha256-{}'", STANDARD.encode(digest(&SHA256, source.replace("\r\n", "\n").as_bytes())))
}
