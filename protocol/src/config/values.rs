//! Hadoop's ways to write sizes and times.

use std::time::Duration;

use crate::{Error, Result};

/// The leading number of `text`, and the rest in lower case.
fn number_and_suffix(text: &str) -> Option<(u64, String)> {
    let (digits, suffix) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    Some((digits.parse().ok()?, suffix.to_ascii_lowercase()))
}

/// Parses a number of bytes, with an optional binary suffix: `k`, `m`, `g`, `t`, `p` or `e`.
pub fn parse_size(text: &str) -> Result<u64> {
    let size = number_and_suffix(text).and_then(|(number, suffix)| {
        let power = ["", "k", "m", "g", "t", "p", "e"].iter().position(|known| *known == suffix)?;
        number.checked_mul(1 << (10 * power))
    });
    size.ok_or_else(|| Error::illegal("expected a size, such as 4096, 512k or 128m"))
}

/// Parses a time with a suffix (`ns`, `us`, `ms`, `s`, `m`, `h` or `d`), or a bare number of `bare_unit`s.
pub fn parse_duration(text: &str, bare_unit: Duration) -> Result<Duration> {
    let duration = number_and_suffix(text).and_then(|(number, suffix)| {
        let unit = match suffix.as_str() {
            "" => bare_unit,
            "ns" => Duration::from_nanos(1),
            "us" => Duration::from_micros(1),
            "ms" => Duration::from_millis(1),
            "s" => Duration::from_secs(1),
            "m" => Duration::from_mins(1),
            "h" => Duration::from_hours(1),
            "d" => Duration::from_hours(24),
            _ => return None,
        };
        Some(Duration::from_nanos(u64::try_from(unit.as_nanos()).ok()?.checked_mul(number)?))
    });
    duration.ok_or_else(|| Error::illegal("expected a time, such as 500ms, 30s or 5m"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suffixes_scale_the_number() {
        assert_eq!(["7", "1K", "128m"].map(parse_size), [Ok(7), Ok(1024), Ok(128 << 20)]);
        let times = ["7", "5m", "20ms"].map(|text| parse_duration(text, Duration::from_secs(1)).unwrap().as_millis());
        assert_eq!(times, [7000, 300_000, 20]);
    }

    #[test]
    fn malformed_and_overflowing_values_are_refused() {
        for text in ["", "m", "-1", "1.5g", "12 m", "1mb", "99e", "99999999999999d"] {
            assert!(parse_size(text).is_err() && parse_duration(text, Duration::ZERO).is_err(), "{text}");
        }
    }
}
