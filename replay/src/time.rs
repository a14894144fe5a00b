//! Recorded times as text.

use jiff::Timestamp;

/// In UTC, to the millisecond.
pub fn rfc3339(time_ms: i64) -> String {
    format!("{:.3}", timestamp(time_ms))
}

/// An import can hold any number as a time. One that RFC 3339 cannot write becomes the nearest that it can.
pub(crate) fn timestamp(time_ms: i64) -> Timestamp {
    const YEAR_ZERO_MS: i64 = -62_167_219_200_000;
    Timestamp::from_millisecond(time_ms.max(YEAR_ZERO_MS)).unwrap_or(Timestamp::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_number_is_a_valid_time() {
        assert_eq!(rfc3339(1_700_000_000_000), "2023-11-14T22:13:20.000Z");
        assert_eq!(rfc3339(i64::MIN), "0000-01-01T00:00:00.000Z");
        assert!(rfc3339(i64::MAX).starts_with("9999-12-30T"));
    }
}
