use ratatui::text::{Line, Text};
use ratatui::widgets::Widget;

use super::render;
use crate::testing::{Fixture, assert_widths};

const EVERYTHING: &str = "\
# Plan
Some *soft*, **strong** and ~~old~~ words, `code`, [a link](https://example.com/a) and <b>HTML</b>.

1. A first step that is long enough to wrap in a narrow window
   - [x] done
   - [ ] 日本語 e\u{301}
2. Second

> Quoted
>
> twice

---

| File | Lines | Note |
|---|--:|---|
| src/price.rs | 12 | rounds the discount toward the customer |

```rust
fn main() {}
```
<script>
alert(1)
</script>
";

fn lines(text: &str, columns: usize) -> Vec<String> {
    render(text, columns, &Fixture::empty().theme).iter().map(Line::to_string).collect()
}

#[test]
fn every_construct() {
    let theme = Fixture::empty().theme;
    assert_widths("markdown", 32, |area, buffer| {
        Text::from(render(EVERYTHING, area.width.into(), &theme)).render(area, buffer);
    });
}

#[test]
fn every_prefix_of_a_streamed_answer_fits() {
    let theme = Fixture::empty().theme;
    for (end, _) in EVERYTHING.char_indices() {
        let rendered = render(&EVERYTHING[..end], 20, &theme);
        assert!(rendered.iter().all(|line| line.width() <= 20), "{:?}", &EVERYTHING[..end]);
    }
    assert_eq!(lines("```sh\nls *", 20), ["  ls *"]);
}

#[test]
fn escapes_stay_text_however_they_are_spelt() {
    assert_eq!(lines("\x1b[2J &#27;c", 40), [r"\x1b[2J \x1bc"]);
}

#[test]
fn a_table_without_room_becomes_records() {
    assert_eq!(lines("|first|second|\n|-|-|\n|1|2|", 10), ["first: 1", "second: 2"]);
}
