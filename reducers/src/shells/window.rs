//! The part of a shell's output that one call shows.

const MAX_LINES: u64 = 2000;
const MAX_BYTES: usize = 48_000;

/// Whole lines, counted back from the newest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub lines: u64,
    /// The newest lines that are passed over.
    pub skip: u64,
}

impl Window {
    pub(super) const GLANCE: Self = Self { lines: 20, skip: 0 };

    /// Its part of `output`, and the number of lines before that.
    pub fn of(self, output: &str) -> (String, u64) {
        let mut newest_first = output.lines().rev().skip(self.skip.try_into().unwrap_or(usize::MAX)).peekable();
        let (mut shown, mut bytes) = (Vec::new(), 0);
        while (shown.len() as u64) < self.lines.min(MAX_LINES)
            && let Some(line) = newest_first.next_if(|line| shown.is_empty() || bytes + line.len() <= MAX_BYTES)
        {
            bytes += line.len() + 1;
            shown.push(&line[line.ceil_char_boundary(line.len().saturating_sub(MAX_BYTES))..]);
        }
        shown.reverse();
        (shown.join("\n"), newest_first.count() as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_counts_back_from_the_end_and_is_bounded() {
        assert_eq!(Window { lines: 2, skip: 1 }.of("a\nb\nc\nd\n"), ("b\nc".into(), 1));
        assert_eq!(Window { lines: 2, skip: u64::MAX }.of("a\nb"), (String::new(), 0));
        let all = Window { lines: u64::MAX, skip: 0 };
        assert_eq!(all.of(&"x\n".repeat(2500)).1, 500);
        assert_eq!(all.of(&format!("a\n{}.", "é".repeat(MAX_BYTES))), (format!("{}.", "é".repeat(23_999)), 1));
    }
}
