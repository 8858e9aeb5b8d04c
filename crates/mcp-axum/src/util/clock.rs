//! Wall-clock time, for deadlines that other instances must be able to read.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Whole milliseconds, or as many as fit.
pub fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

/// Milliseconds since 1970.
pub fn now_ms() -> u64 {
    millis(
        SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default(),
    )
}

/// A time in milliseconds since 1970, as RFC 3339 text.
pub(crate) fn rfc_3339(ms: u64) -> String {
    const END_OF_9999: u64 = 253_402_300_799_999;
    let time = UNIX_EPOCH + Duration::from_millis(ms.min(END_OF_9999));
    humantime::format_rfc3339_millis(time).to_string()
}

/// For serde's `serialize_with`.
pub(crate) fn in_rfc_3339<S: serde::Serializer>(at: &SystemTime, to: S) -> Result<S::Ok, S::Error> {
    let since_1970 = at.duration_since(UNIX_EPOCH).unwrap_or_default();
    to.serialize_str(&rfc_3339(millis(since_1970)))
}

pub(crate) fn ms_from_now(duration: Duration) -> u64 {
    now_ms().saturating_add(millis(duration))
}

const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

/// A lifetime that any store can add to its clock, where one such as `Duration::MAX` means never.
pub fn bounded(duration: Duration) -> Duration {
    duration.min(100 * YEAR)
}

/// `start + duration`. A century would overflow the monotonic clock of some systems.
pub(crate) fn deadline(start: tokio::time::Instant, duration: Duration) -> tokio::time::Instant {
    start + duration.min(10 * YEAR)
}

/// From half to one and a half times `pause`, so that those who failed together retry apart.
pub(crate) fn jittered(pause: Duration) -> Duration {
    let [byte] = super::digest::random();
    pause / 2 + pause * u32::from(byte) / 256
}
