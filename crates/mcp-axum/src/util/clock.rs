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
