//! A review's rows, as Markdown or as a page. Only jar's own words stand outside code.

use jar_reducers::plain::one_line;

use crate::report::excerpt;
use crate::report::markdown::{block, bounded, span};
use crate::report::page::{BASE_STYLE, MAX_TEXT_BYTES, allowed};

const OWN_STYLE: &str = include_str!("style.css");
const MAX_CODE_COLUMNS: usize = 400;
const MAX_QUOTE_BYTES: usize = 2000;
/// The prompts and six other sections stay under the 65,536 characters that GitHub takes for a pull request's body.
const MAX_QUOTING_SECTION_BYTES: usize = 26_000;
const MAX_SECTION_BYTES: usize = 6000;

pub(super) struct Document {
    pub title: Row,
    pub facts: Vec<String>,
    pub sections: Vec<Section>,
}

pub(super) struct Section {
    heading: &'static str,
    rows: Vec<Row>,
    /// Without this, an empty section is left out.
    if_empty: Option<&'static str>,
}

#[derive(Default)]
pub(super) struct Row {
    pub pieces: Vec<Piece>,
    pub quote: Option<String>,
    pub tone: Tone,
}

pub(super) enum Piece {
    Words(String),
    /// From a session or the repository.
    Code(String),
}

#[derive(Clone, Copy, Default)]
pub(super) enum Tone {
    #[default]
    Plain,
    Good,
    Bad,
}

impl Section {
    pub(super) fn new(
        heading: &'static str,
        rows: impl IntoIterator<Item = Row>,
        if_empty: Option<&'static str>,
    ) -> Self {
        Self { heading, rows: rows.into_iter().collect(), if_empty }
    }

    fn markdown(&self) -> Option<String> {
        let quotes = self.rows.iter().any(|row| row.quote.is_some());
        let row = |row: &Row| match &row.quote {
            Some(quote) => format!("{}:\n{}\n", row.markdown(), block("text", &excerpt(quote, MAX_QUOTE_BYTES))),
            None => format!("- {}\n", row.markdown()),
        };
        let rows =
            bounded(self.rows.iter().map(row), if quotes { MAX_QUOTING_SECTION_BYTES } else { MAX_SECTION_BYTES });
        Some(format!("\n### {}\n\n{}\n", self.heading, rows.as_deref().or(self.if_empty)?.trim_end()))
    }

    fn html(&self) -> Option<String> {
        let row = |row: &Row| match (&row.quote, row.tone) {
            (Some(quote), _) => {
                let quote = escaped(&excerpt(quote, MAX_TEXT_BYTES));
                format!("<li class=\"user\"><div class=\"speech\"><b>{}</b>{quote}</div></li>\n", row.html())
            }
            (None, Tone::Plain) => format!("<li>{}</li>\n", row.html()),
            (None, Tone::Good) => format!("<li class=\"passed\">{}</li>\n", row.html()),
            (None, Tone::Bad) => format!("<li class=\"failed\">{}</li>\n", row.html()),
        };
        let rows = match &self.rows[..] {
            [] => format!("<li class=\"quiet\">{}</li>\n", self.if_empty?),
            rows => rows.iter().map(row).collect(),
        };
        Some(format!("<section>\n<h2>{}</h2>\n<ul>\n{rows}</ul>\n</section>\n", self.heading))
    }
}

impl Row {
    pub(super) fn words(mut self, words: impl Into<String>) -> Self {
        self.pieces.push(Piece::Words(words.into()));
        self
    }

    pub(super) fn code(mut self, text: impl std::fmt::Display) -> Self {
        self.pieces.push(Piece::Code(text.to_string()));
        self
    }

    fn markdown(&self) -> String {
        let piece = |piece: &Piece| match piece {
            Piece::Words(words) => words.clone(),
            Piece::Code(text) => span(text),
        };
        self.pieces.iter().map(piece).collect()
    }

    fn html(&self) -> String {
        let piece = |piece: &Piece| match piece {
            Piece::Words(words) => escaped(words),
            Piece::Code(text) => format!("<code>{}</code>", escaped(&one_line(text, MAX_CODE_COLUMNS))),
        };
        self.pieces.iter().map(piece).collect()
    }
}

impl Document {
    /// All that is not in jar's own words, whole.
    pub(super) fn texts(&mut self) -> Vec<&mut String> {
        let mut texts = Vec::new();
        for row in self.sections.iter_mut().flat_map(|section| &mut section.rows).chain([&mut self.title]) {
            texts.extend(&mut row.quote);
            for piece in &mut row.pieces {
                if let Piece::Code(text) = piece {
                    texts.push(text);
                }
            }
        }
        texts
    }

    pub(super) fn markdown(&self) -> String {
        let mut text = format!("## {}\n\n", self.title.markdown());
        text.extend(self.facts.iter().map(|fact| format!("- {fact}\n")));
        text.extend(self.sections.iter().filter_map(Section::markdown));
        text
    }

    pub(super) fn html(&self) -> String {
        let style = [BASE_STYLE, OWN_STYLE].concat();
        let policy = format!("default-src 'none'; style-src {}; base-uri 'none'; form-action 'none'", allowed(&style));
        let mut page = format!(
            "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"{policy}\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>jar review</title>\n<style>{style}</style>\n</head>\n<body>\n<h1>{}</h1>\n<ul id=\"facts\">\n",
            self.title.html()
        );
        page.extend(self.facts.iter().map(|fact| format!("<li>{}</li>\n", escaped(fact))));
        page += "</ul>\n";
        page.extend(self.sections.iter().filter_map(Section::html));
        page + "</body>\n</html>\n"
    }
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
