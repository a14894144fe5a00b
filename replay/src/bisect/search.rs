//! The binary search over a session's points. Point 0 is the start, and each later one follows a change.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

/// What the command said of one point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Good,
    Bad,
    Skip,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Conclusion {
    /// The first bad point is one of these: several, if some were skipped.
    FirstBad(RangeInclusive<usize>),
    /// The last point that could be tested.
    EndIsGood(usize),
    StartIsBad,
    AllSkipped,
}

/// The start is tested only if no later point is good, which keeps the runs within log2(`last`) + 2.
pub(super) fn search<E>(last: usize, mut test: impl FnMut(usize) -> Result<Mark, E>) -> Result<Conclusion, E> {
    let mut bad = last;
    loop {
        match test(bad)? {
            Mark::Good => return Ok(Conclusion::EndIsGood(bad)),
            Mark::Bad if bad == 0 => return Ok(Conclusion::StartIsBad),
            Mark::Bad => break,
            Mark::Skip if bad == 0 => return Ok(Conclusion::AllSkipped),
            Mark::Skip => bad -= 1,
        }
    }
    let (mut good, mut skipped) = (0, BTreeSet::new());
    loop {
        let untested = (good + 1..bad).filter(|point| !skipped.contains(point));
        let Some(point) = untested.min_by_key(|point| point.abs_diff(good.midpoint(bad))) else { break };
        match test(point)? {
            Mark::Good => good = point,
            Mark::Bad => bad = point,
            Mark::Skip => _ = skipped.insert(point),
        }
    }
    Ok(match if good == 0 { test(0)? } else { Mark::Good } {
        Mark::Good => Conclusion::FirstBad(good + 1..=bad),
        Mark::Skip => Conclusion::FirstBad(0..=bad),
        Mark::Bad => Conclusion::StartIsBad,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(last: usize, first_bad: usize, skipped: &[usize]) -> (Conclusion, u32) {
        let mut runs = 0;
        let found = search(last, |point| {
            runs += 1;
            let mark = if point < first_bad { Mark::Good } else { Mark::Bad };
            Ok::<_, ()>(if skipped.contains(&point) { Mark::Skip } else { mark })
        });
        (found.unwrap(), runs)
    }

    #[test]
    fn every_culprit_is_found_within_the_bound() {
        for (last, culprit) in (1..=70).flat_map(|last| (1..=last).map(move |culprit| (last, culprit))) {
            let (found, runs) = run(last, culprit, &[]);
            assert_eq!(found, Conclusion::FirstBad(culprit..=culprit));
            assert!(runs <= last.ilog2() + 2, "{runs} runs for {culprit} of {last}");
        }
    }

    #[test]
    fn skips_widen_the_answer_only_beside_the_culprit() {
        assert_eq!(run(9, 7, &[4, 9]).0, Conclusion::FirstBad(7..=7));
        assert_eq!(run(9, 5, &[4, 5]).0, Conclusion::FirstBad(4..=6));
        assert_eq!(run(9, 1, &[0]).0, Conclusion::FirstBad(0..=1));
        assert_eq!(run(2, 1, &[0, 1, 2]).0, Conclusion::AllSkipped);
    }
}
