//! Sizes and durations as flags spell them. Use these as clap's `value_parser`.

use std::time::Duration;

use bytesize::ByteSize;

/// Reads a size in bytes, such as `4096`, `64k`, `256M` or `1.5GiB`. Units are powers of 1024.
pub fn size(text: &str) -> Result<usize, String> {
    let lower = text.trim().to_ascii_lowercase();
    let stem = lower.strip_suffix("ib").or(lower.strip_suffix('b')).unwrap_or(&lower);
    let suffix = if stem.ends_with(['k', 'm', 'g', 't', 'p']) { "ib" } else { "" };
    let size = format!("{stem}{suffix}").parse::<ByteSize>().ok();
    match size.and_then(|size| isize::try_from(size.as_u64()).ok()) {
        Some(bytes @ 1..) => Ok(bytes as usize),
        _ => Err("expected a size above 0, such as 4096, 64K, 256M or 1.5G".to_owned()),
    }
}

/// Reads a duration, such as `500ms`, `10m` or `1h 30m`. A bare number is seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    let parsed = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    parsed.ok_or_else(|| "expected a duration, such as 90, 500ms, 10m or 2h".to_owned())
}

/// Reads a [`duration`] that is not zero.
pub fn period(text: &str) -> Result<Duration, String> {
    Some(duration(text)?).filter(|time| !time.is_zero()).ok_or_else(|| "it must be above 0".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_binary() {
        for text in ["256M", "256m", "256MB", "256 MiB", "262144k", "0.25G", "268435456B"] {
            assert_eq!(size(text), Ok(256 << 20), "{text}");
        }
        for text in ["", "0", "-1", "M", "12x", "1,5G", "99999999P"] {
            assert!(size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_bare_duration_is_seconds() {
        for text in ["90", "90.0", "90s", "1m 30s", "90000ms"] {
            assert_eq!(duration(text), Ok(Duration::from_secs(90)), "{text}");
        }
        assert_eq!(duration("0"), Ok(Duration::ZERO));
        assert!(duration("-1").is_err() && duration("soon").is_err() && duration("inf").is_err());
    }
}
