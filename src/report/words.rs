//! Figures, as people read them.

use std::time::{Duration, SystemTime};

/// A length of time, in its two largest units.
pub fn span(millis: u64) -> String {
    match millis / 1000 {
        0 => format!("{millis}ms"),
        1..10 => format!("{:.1}s", millis as f64 / 1000.0),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds @ 3600..86400 => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d {}h", seconds / 86400, seconds / 3600 % 24),
    }
}

/// A number and its noun, such as `1 retry` or `1,200 tasks`.
pub fn count(number: usize, noun: &str) -> String {
    match noun.strip_suffix("ry") {
        _ if number == 1 => format!("1 {noun}"),
        Some(stem) => format!("{} {stem}ries", grouped(number)),
        None => format!("{} {noun}s", grouped(number)),
    }
}

/// An integer with commas between its thousands.
pub fn grouped(number: impl ToString) -> String {
    let mut text = number.to_string();
    let first_digit = usize::from(text.starts_with('-'));
    for at in (first_digit + 1..=text.len()).rev().step_by(3).skip(1) {
        text.insert(at, ',');
    }
    text
}

/// `part` as a share of `whole`, from 0 to 1.
pub fn share(part: u64, whole: u64) -> f64 {
    (part as f64 / whole.max(1) as f64).min(1.0)
}

pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.0}%", 100.0 * share(part, whole))
}

/// Milliseconds since 1970, in RFC 3339.
pub fn date(millis: u64) -> String {
    let time = SystemTime::UNIX_EPOCH + Duration::from_millis(millis);
    humantime::format_rfc3339_seconds(time).to_string()
}

/// The time since `millis` after 1970.
pub fn age(millis: u64) -> u64 {
    (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64).saturating_sub(millis)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_are_short() {
        let spans = [40, 1240, 59_999, 61_000, 3_720_000, 90_000_000].map(span);
        assert_eq!(spans, ["40ms", "1.2s", "59s", "1m 01s", "1h 02m", "1d 1h"]);
        assert_eq!(
            [0, 999, -100, -1000, 1234567].map(grouped),
            ["0", "999", "-100", "-1,000", "1,234,567"]
        );
        assert_eq!([count(1, "retry"), count(2, "retry")], ["1 retry", "2 retries"]);
    }
}
