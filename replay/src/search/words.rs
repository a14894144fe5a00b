//! What a word is: the same for the index, for a query and for a snippet.

use std::ops::Range;

use tantivy::tokenizer::{AsciiFoldingFilter, RawTokenizer, Stemmer, Token, TokenFilter, TokenStream, Tokenizer};

/// Longer runs are encoded data, which nobody types.
const MAX_WORD_BYTES: usize = 80;
/// Ends the term of a part, so that the index tells `retry` from the one in `retryAfter`.
pub(super) const PART: char = '^';

/// A run of letters and digits, a part of one in camel case, or one character of a script without spaces.
///
/// A part is spelt without accents, and a word that has some is its own part.
#[derive(Clone)]
pub(super) struct Word {
    pub bytes: Range<usize>,
    /// Counts whole words. A part has the position of its whole.
    pub position: u32,
    pub is_part: bool,
}

impl Word {
    /// Replaces `term` with it, in lower case.
    pub(super) fn spell(&self, text: &str, term: &mut String) {
        let word = &text[self.bytes.clone()];
        term.clear();
        if word.is_ascii() {
            term.push_str(word);
            term.make_ascii_lowercase();
        } else if self.is_part {
            term.push_str(&filtered(AsciiFoldingFilter, word).to_lowercase());
        } else {
            term.push_str(&word.to_lowercase());
        }
    }
}

/// Thai, Lao, kana, Han and Hangul. Their words are found as runs of characters.
pub(super) fn is_unspaced(character: char) -> bool {
    matches!(
        u32::from(character),
        0xe00..=0xeff | 0x3005..=0x9fff | 0xac00..=0xd7af | 0xf900..=0xfaff | 0xff66..=0xff9f | 0x20000..=0x3ffff
    )
}

/// Of Latin letters only. In other scripts a mark makes another letter.
fn has_accent(word: &str) -> bool {
    !word.is_ascii() && word.contains(|letter| matches!(letter, '\u{c0}'..='\u{24f}' | '\u{1e00}'..='\u{1eff}'))
}

/// Each whole word, followed by its parts.
pub(super) struct Words<'a> {
    text: &'a str,
    /// The last whole word.
    whole: Range<usize>,
    next_part: usize,
    position: u32,
}

impl<'a> Words<'a> {
    pub(super) fn of(text: &'a str) -> Self {
        Self { text, whole: 0..0, next_part: 0, position: 0 }
    }

    /// Moves to the next run, however long. Gives whether it may have parts.
    fn next_run(&mut self) -> Option<bool> {
        const LOWER_LETTER: u8 = 0x60;
        let (bytes, mut at) = (self.text.as_bytes(), self.whole.end);
        loop {
            while *bytes.get(at)? < 0x80 && !bytes[at].is_ascii_alphanumeric() {
                at += 1;
            }
            let (start, mut shared_bits) = (at, LOWER_LETTER);
            while let Some(&byte) = bytes.get(at) {
                if byte.is_ascii_alphanumeric() {
                    shared_bits &= byte;
                    at += 1;
                    continue;
                }
                if byte.is_ascii() {
                    break;
                }
                let character = self.text[at..].chars().next()?;
                if !character.is_alphanumeric() || (is_unspaced(character) && at > start) {
                    break;
                }
                at += character.len_utf8();
                if is_unspaced(character) {
                    break;
                }
            }
            if at > start {
                self.whole = start..at;
                return Some(shared_bits != LOWER_LETTER);
            }
            at = self.text.ceil_char_boundary(at + 1);
        }
    }

    fn end_of_part(&self, start: usize) -> usize {
        let rest = &self.text.as_bytes()[start..self.whole.end];
        start + (1..rest.len()).find(|at| begins_part(rest, *at)).unwrap_or(rest.len())
    }
}

/// As in `parse|HTTP|Header`, `utf8|Decode` and `oauth|2`, but not in `URLs`.
fn begins_part(word: &[u8], at: usize) -> bool {
    let (before, rest) = word.split_at(at);
    match rest {
        [b'A'..=b'Z', ..] if before[at - 1].is_ascii_lowercase() => true,
        [b'A'..=b'Z', b's'] | [b'A'..=b'Z', b's', b'A'..=b'Z', ..] => false,
        [b'A'..=b'Z', b'a'..=b'z', ..] => true,
        [b'0'..=b'9', ..] => {
            at >= 3 && before.iter().all(u8::is_ascii_alphabetic) && rest.iter().all(u8::is_ascii_digit)
        }
        _ => false,
    }
}

impl Iterator for Words<'_> {
    type Item = Word;

    fn next(&mut self) -> Option<Word> {
        if self.next_part < self.whole.end {
            let bytes = self.next_part..self.end_of_part(self.next_part);
            self.next_part = bytes.end;
            return Some(Word { bytes, position: self.position, is_part: true });
        }
        loop {
            let may_have_parts = self.next_run()?;
            self.next_part = self.whole.end;
            if self.whole.len() <= MAX_WORD_BYTES {
                let has_several = may_have_parts && self.end_of_part(self.whole.start) < self.whole.end;
                if has_several || has_accent(&self.text[self.whole.clone()]) {
                    self.next_part = self.whole.start;
                }
                self.position += 1;
                return Some(Word { bytes: self.whole.clone(), position: self.position, is_part: false });
            }
        }
    }
}

/// By the rules of English. Only a query and the words that may be its forms are stemmed, so indexing never is.
pub(super) fn stem(word: &str) -> String {
    filtered(Stemmer::default(), word)
}

fn filtered(filter: impl TokenFilter, word: &str) -> String {
    let mut tokenizer = filter.transform(RawTokenizer::default());
    let mut stream = tokenizer.token_stream(word);
    stream.next().map_or(word, |token| &token.text).to_owned()
}

/// [`Words`], for tantivy.
#[derive(Clone)]
pub(super) struct Terms;

pub(super) struct TermStream<'a> {
    words: Words<'a>,
    token: Token,
}

impl Tokenizer for Terms {
    type TokenStream<'a> = TermStream<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> TermStream<'a> {
        TermStream { words: Words::of(text), token: Token::default() }
    }
}

impl TokenStream for TermStream<'_> {
    fn advance(&mut self) -> bool {
        let Some(word) = self.words.next() else { return false };
        word.spell(self.words.text, &mut self.token.text);
        if word.is_part {
            self.token.text.push(PART);
        }
        self.token.position = word.position as usize;
        true
    }

    fn token(&self) -> &Token {
        &self.token
    }

    fn token_mut(&mut self) -> &mut Token {
        &mut self.token
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_split_into_words_parts_and_characters() {
        let long = format!("a {} b", "x".repeat(81));
        for (text, expected) in [
            ("src/retry_after.rs", "1src 2retry 3after 4rs"),
            ("parseHTTPHeader()", "1parsehttpheader 1parse^ 1http^ 1header^"),
            ("URLs userIDsOf", "1urls 2useridsof 2user^ 2ids^ 2of^"),
            ("oauth2 0x1F utf8Decode", "1oauth2 1oauth^ 12^ 20x1f 3utf8decode 3utf8^ 3decode^"),
            ("ÉTÉ—étéVu…", "1été 1ete^ 2étévu 2ete^ 2vu^"),
            ("Straße мой", "1straße 1strasse^ 2мой"),
            ("修db复，库", "1修 2db 3复 4库"),
            (long.as_str(), "1a 2b"),
            (" →?! ", ""),
        ] {
            let mut terms = Vec::new();
            Terms.token_stream(text).process(&mut |token| terms.push(format!("{}{}", token.position, token.text)));
            assert_eq!(terms.join(" "), expected);
        }
    }
}
