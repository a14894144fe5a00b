//! Markdown as a tree of the few tags that the page allows. HTML in it is text, and an image is its address.

use jar_reducers::plain::printable;
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag};
use serde::Serialize;

use super::code::Code;

/// Deeper tags are dropped, and their text is kept.
const MAX_DEPTH: usize = 24;

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Node {
    Text(String),
    Code(Code),
    Element(Element),
}

#[derive(Serialize)]
pub(super) struct Element {
    tag: &'static str,
    children: Vec<Node>,
    #[serde(skip_serializing_if = "Option::is_none")]
    href: Option<String>,
    /// The first number of a list.
    #[serde(skip_serializing_if = "Option::is_none")]
    start: Option<u64>,
}

pub(super) fn parse(markdown: &str) -> Vec<Node> {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    let mut nodes = children(&mut Parser::new_ext(markdown, options), 0);
    raise_headings(&mut nodes);
    nodes
}

/// No level is skipped: what comes before the first `h3` becomes one. True once that is found.
fn raise_headings(nodes: &mut [Node]) -> bool {
    for node in nodes {
        let Node::Element(element) = node else { continue };
        if element.tag == "h4" {
            element.tag = "h3";
        } else if element.tag == "h3" || raise_headings(&mut element.children) {
            return true;
        }
    }
    false
}

/// Adds the code blocks among `nodes` to `found`.
pub(super) fn code_in<'a>(nodes: &'a mut [Node], found: &mut Vec<&'a mut Code>) {
    for node in nodes {
        match node {
            Node::Text(_) => {}
            Node::Code(code) => found.push(code),
            Node::Element(element) => code_in(&mut element.children, found),
        }
    }
}

/// Up to the end of the tag that is open.
fn children(events: &mut Parser<'_>, depth: usize) -> Vec<Node> {
    let (mut nodes, mut dropped_tags) = (Vec::new(), 0_usize);
    while let Some(event) = events.next() {
        match event {
            Event::Start(_) if depth == MAX_DEPTH => dropped_tags += 1,
            Event::Start(tag) => nodes.push(tagged(tag, children(events, depth + 1))),
            Event::End(_) if dropped_tags == 0 => break,
            Event::End(_) => dropped_tags -= 1,
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => add_text(&mut nodes, &text),
            Event::Code(text) => nodes.push(element("code", vec![Node::Text(text.into_string())]).into()),
            Event::SoftBreak | Event::HardBreak => {
                nodes.push(element("br", Vec::new()).into());
                add_text(&mut nodes, "\n");
            }
            Event::Rule => nodes.push(element("hr", Vec::new()).into()),
            // The options leave the rest as text.
            _ => {}
        }
    }
    nodes
}

/// An entity, such as `&#x202e;`, can spell what printable text does not hold.
fn add_text(nodes: &mut Vec<Node>, text: &str) {
    match nodes.last_mut() {
        Some(Node::Text(last)) => last.push_str(&printable(text)),
        _ => nodes.push(Node::Text(printable(text).into_owned())),
    }
}

fn tagged(tag: Tag<'_>, mut children: Vec<Node>) -> Node {
    let made = match tag {
        Tag::CodeBlock(CodeBlockKind::Fenced(language)) => return code_block(&children, &language),
        Tag::CodeBlock(CodeBlockKind::Indented) | Tag::HtmlBlock => return code_block(&children, ""),
        Tag::Paragraph => block("p", children),
        // The page's own headings are the first two levels.
        Tag::Heading { level: HeadingLevel::H1 | HeadingLevel::H2, .. } => block("h3", children),
        Tag::Heading { .. } => block("h4", children),
        Tag::BlockQuote(_) => element("blockquote", children),
        Tag::List(None) => element("ul", children),
        Tag::List(start) => Element { start, ..element("ol", children) },
        Tag::Item => block("li", children),
        Tag::Table(_) => element("table", children),
        Tag::TableHead => {
            for cell in &mut children {
                if let Node::Element(cell) = cell {
                    cell.tag = "th";
                }
            }
            element("tr", children)
        }
        Tag::TableRow => element("tr", children),
        Tag::TableCell => block("td", children),
        Tag::Emphasis => element("em", children),
        Tag::Strong => element("strong", children),
        Tag::Strikethrough => element("del", children),
        Tag::Link { dest_url, .. } => link(&printable(&dest_url), children),
        Tag::Image { dest_url, .. } => {
            children.insert(0, Node::Text("[image: ".into()));
            add_text(&mut children, &format!("] ({dest_url})"));
            element("span", children)
        }
        _ => element("span", children),
    };
    made.into()
}

/// Where a link leads is always written out, and only a web address can be followed.
fn link(address: &str, mut words: Vec<Node>) -> Element {
    let mut target = Node::Text(address.into());
    if address.starts_with("https://") || address.starts_with("http://") {
        target = Element { href: Some(address.into()), ..element("a", vec![target]) }.into();
    }
    if matches!(&words[..], [Node::Text(text)] if text == address) {
        return element("span", vec![target]);
    }
    words.extend([Node::Text(" (".into()), target, Node::Text(")".into())]);
    element("span", words)
}

fn code_block(children: &[Node], language: &str) -> Node {
    let text = if let [Node::Text(text)] = children { text.trim_end() } else { "" };
    Node::Code(Code::block(text.into(), language))
}

/// It ends in a line break, so that no search runs on into the next.
fn block(tag: &'static str, mut children: Vec<Node>) -> Element {
    add_text(&mut children, "\n");
    element(tag, children)
}

fn element(tag: &'static str, children: Vec<Node>) -> Element {
    Element { tag, children, href: None, start: None }
}

impl From<Element> for Node {
    fn from(element: Element) -> Self {
        Self::Element(element)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn json(markdown: &str) -> String {
        serde_json::to_string(&parse(markdown)).unwrap()
    }

    #[test]
    fn only_a_web_address_becomes_a_link() {
        assert!(json("[docs](https://example.invalid/a)").contains(r#""href":"https://example.invalid/a""#));
        for other in ["[a](javascript:go())", "<data:text/html,a>", "[a](//host/a)", "![a](https://host/a.png)"] {
            assert!(!json(other).contains("href"), "{other}");
        }
    }

    #[test]
    fn no_heading_skips_a_level() {
        let tree = json("> ### a\n\n### b\n\n## c\n\n#### d");
        assert_eq!(Vec::from_iter(tree.split(r#""tag":"h"#).skip(1).map(|rest| &rest[..1])), ["3", "3", "3", "4"]);
    }

    #[test]
    fn an_entity_spells_no_control_character() {
        assert!(json("a&#x202e;b").contains(r"a\\u{202e}b"));
    }

    #[test]
    fn deep_nesting_keeps_its_text() {
        let tree = json(&format!("{} deep\n\nafter", ">".repeat(10_000)));
        assert_eq!(tree.matches("blockquote").count(), MAX_DEPTH);
        assert!(tree.contains("deep") && tree.ends_with(r#"{"tag":"p","children":["after\n"]}]"#), "{tree}");
    }
}
