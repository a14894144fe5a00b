//! From a page to the Markdown of its content.

use std::collections::HashMap;

use dom_query::Document;
use encoding_rs::{Encoding, UTF_8};
use jar_reducers::limits::{MAX_PAGE_BYTES, MAX_PAGE_DEPTH};
use jar_reducers::plain::one_line;
use jar_session::Secrets;
use reqwest::Url;

use super::Page;

const CLUTTER: &str = "script, style, noscript, template, svg, iframe, nav, aside, footer, button, dialog, body > header, \
    [hidden], [aria-hidden=true], [role=navigation], [role=banner], img[src^='data:']";
/// Elements that pages do not leave open by the hundred.
const CONTAINERS: &str = "address article aside blockquote center details dialog dir div dl fieldset figcaption figure \
    footer header hgroup listing main menu nav ol pre search section summary ul";
/// Where a page declares its encoding, if it does.
const HEAD_BYTES: usize = 2048;
const TITLE_COLUMNS: usize = 300;
/// With less content than this, a page is probably a shell for scripts to fill.
const THIN_BYTES: usize = 500;
const PLAIN_VERSIONS: &str = "link[rel~=alternate][type='text/markdown'], link[rel~=alternate][type='text/plain']";

#[derive(Debug)]
pub(super) struct Readable {
    pub text: String,
    /// Where a page with next to no content says that it is to be had as text.
    pub alternate: Option<Url>,
}

pub(in crate::tools) fn text(page: &Page) -> String {
    let head = String::from_utf8_lossy(&page.body[..page.body.len().min(HEAD_BYTES)]).to_lowercase();
    let declared = [&page.content_type, &head].into_iter().find_map(|text| {
        let label = text.split_once("charset=")?.1.trim_start_matches(['"', '\'']);
        Encoding::for_label(label.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c)).next()?.as_bytes())
    });
    declared.unwrap_or(UTF_8).decode(&page.body).0.into_owned()
}

pub(super) fn of(page: &Page, secrets: &Secrets) -> Result<Readable, String> {
    // Markdown would put backslashes into a key.
    let mut text = secrets.scrub(&text(page)).into_owned();
    if page.body.len() >= MAX_PAGE_BYTES {
        // The download may have stopped inside one.
        text = secrets.release(&mut text);
    }
    let is_html =
        page.content_type.contains("html") || page.content_type.is_empty() && text.trim_start().starts_with('<');
    let is_media =
        ["image/", "audio/", "video/", "application/pdf"].iter().any(|kind| page.content_type.starts_with(kind));
    if is_media || text.contains('\0') {
        return Err(format!("it is not text ({})", one_line(&page.content_type, TITLE_COLUMNS)));
    } else if !is_html {
        return Ok(Readable { text: format!("URL: {}\n\n{text}", page.url), alternate: None });
    }
    let document = parse(&text)?;
    let title = one_line(&document.select("title").first().text(), TITLE_COLUMNS);
    document.select(CLUTTER).remove();
    for link in &document.select("a[href]") {
        if let Some(absolute) = link.attr("href").and_then(|href| page.url.join(&href).ok()) {
            link.set_attr("href", absolute.as_str());
        }
    }
    let places = ["main, [role=main]", "article", "body"].map(|selector| document.select(selector));
    let content = places.iter().find_map(|found| if let [only] = found.nodes() { Some(only.md(None)) } else { None });
    let content = without_needless_escapes(content.as_deref().unwrap_or_default());
    let alternate = document.select(PLAIN_VERSIONS).attr("href").filter(|_| content.len() < THIN_BYTES);
    Ok(Readable {
        text: format!("Title: {title}\nURL: {}\n\n{content}", page.url),
        alternate: alternate.and_then(|href| page.url.join(&href).ok()),
    })
}

pub(in crate::tools) fn parse(html: &str) -> Result<Document, String> {
    let too_deep = || Err("its markup is nested too deeply".to_owned());
    if has_runaway_container(html) {
        return too_deep();
    }
    let document = Document::from(html);
    let is_deep = document.root().descendants_it().any(|node| node.ancestors_it(None).nth(MAX_PAGE_DEPTH).is_some());
    if is_deep { too_deep() } else { Ok(document) }
}

/// The parser takes quadratic time over deep markup, so that is found before it runs.
fn has_runaway_container(html: &str) -> bool {
    let mut open: HashMap<_, usize> = CONTAINERS.split_whitespace().map(|name| (name.to_owned(), 0)).collect();
    html.to_ascii_lowercase().split('<').skip(1).any(|tag| {
        let name = tag.trim_start_matches('/').split(|c: char| c == '>' || c == '/' || c.is_whitespace()).next();
        open.get_mut(name.unwrap_or_default()).is_some_and(|count| {
            *count = if tag.starts_with('/') { count.saturating_sub(1) } else { *count + 1 };
            *count > MAX_PAGE_DEPTH
        })
    })
}

/// The converter escapes all punctuation, which would cost a token for each full stop.
fn without_needless_escapes(markdown: &str) -> String {
    let unescape = |(number, part): (usize, &str)| match number % 2 {
        0 => ".!()-+_#{}\""
            .chars()
            .fold(part.to_owned(), |text, mark| text.replace(&format!("\\{mark}"), &mark.to_string())),
        _ => part.to_owned(),
    };
    // Between backticks is code, where a backslash is the page's own.
    markdown.trim().split('`').enumerate().map(unescape).collect::<Vec<_>>().join("`")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn readable(content_type: &str, body: &[u8]) -> Result<String, String> {
        of(
            &Page {
                url: "https://example.test/a/b".parse().unwrap(),
                content_type: content_type.into(),
                body: body.into(),
            },
            &Secrets::default(),
        )
        .map(|readable| readable.text)
    }

    #[test]
    fn a_page_becomes_its_title_its_url_and_its_content() {
        let html = b"<meta charset=latin1><title> Caf\xe9 </title><nav>menu</nav><main><h1>Hi</h1><script>x()</script>\
            <p>See <a href='../c'>this</a>. (Really!)</p><pre><code>a\\.b</code></pre></main><p>footer</p>";
        let expected =
            "Title: Café\nURL: https://example.test/a/b\n\n# Hi\n\nSee [this](https://example.test/c). (Really!)";
        let text = readable("text/html", html).unwrap();
        assert!(text.starts_with(expected) && text.contains("a\\.b") && !text.contains("footer"), "{text}");
    }

    #[test]
    fn other_text_stays_and_what_is_no_text_is_refused() {
        assert!(readable("application/json", b"{\"a\":\"<b>\"}").unwrap().ends_with("{\"a\":\"<b>\"}"));
        assert!(readable("image/png", b"\x89PNG").is_err());
        assert!(readable("text/html", "<span>".repeat(2000).as_bytes()).unwrap_err().contains("nested"));
    }
}
