//! Values as a person reads them. The templates escape what these return.

use std::borrow::Borrow;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
pub(crate) use mcp_axum_pages::ago;
use mcp_axum_pages::visible;
use serde_json::Value;

const LONGEST_TEXT: usize = 2000;

/// A stranger's text.
pub(crate) fn text(text: impl AsRef<str>) -> String {
    let text = text.as_ref();
    match text.char_indices().nth(LONGEST_TEXT) {
        Some((end, _)) => visible(&text[..end]) + "…",
        None => visible(text),
    }
}

pub(crate) fn json(value: &Value) -> String {
    visible(&format!("{value:#}"))
}

/// The value of an optional field, for a link.
pub(crate) fn or_empty(value: &Option<String>) -> &str {
    value.as_deref().unwrap_or_default()
}

/// `tool_error` as `Tool error`.
pub(crate) fn words(name: impl AsRef<str>) -> String {
    let mut words = name.as_ref().replace('_', " ");
    words.get_mut(..1).map(str::make_ascii_uppercase);
    words
}

pub(crate) fn count(count: impl Borrow<u64>) -> String {
    let mut digits = count.borrow().to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

pub(crate) fn percent(part: impl Borrow<u64>, whole: impl Borrow<u64>) -> String {
    match 100.0 * *part.borrow() as f64 / (*whole.borrow()).max(1) as f64 {
        0.0 => "0%".to_owned(),
        ..0.1 => "under 0.1%".to_owned(),
        share => format!("{}%", (share * 10.0).round() / 10.0),
    }
}

pub(crate) fn duration(time: impl Borrow<Duration>) -> String {
    let seconds = time.borrow().as_secs_f64();
    let (amount, unit) = match seconds {
        ..0.001 => (seconds * 1e6, "µs"),
        ..1.0 => (seconds * 1e3, "ms"),
        ..60.0 => (seconds, "s"),
        ..3600.0 => (seconds / 60.0, "min"),
        ..86400.0 => (seconds / 3600.0, "h"),
        _ => (seconds / 86400.0, "d"),
    };
    let precision = if amount < 10.0 { 10.0 } else { 1.0 };
    format!("{} {unit}", (amount * precision).round() / precision)
}

pub(crate) fn latency(time: Option<Duration>) -> String {
    time.map_or_else(|| "–".to_owned(), duration)
}

/// It displays in RFC 3339.
pub(crate) fn timestamp(at: impl Borrow<SystemTime>) -> Timestamp {
    Timestamp::try_from(*at.borrow()).unwrap_or_default()
}

/// In UTC.
pub(crate) fn time(at: impl Borrow<SystemTime>) -> String {
    timestamp(at).strftime("%-d %b %H:%M:%S").to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_grouped_and_rounded() {
        assert_eq!(
            [0, 999, 1000, 1_234_567].map(count),
            ["0", "999", "1,000", "1,234,567"]
        );
        let shares =
            [(0, 0), (1, 10_000), (1, 3), (5, 5)].map(|(part, whole)| percent(part, whole));
        assert_eq!(shares, ["0%", "under 0.1%", "33.3%", "100%"]);
        let times = [250, 1240, 38_400, 90_000_000].map(Duration::from_micros);
        assert_eq!(
            times.map(duration),
            ["250 µs", "1.2 ms", "38 ms", "1.5 min"]
        );
    }
}
