//! Wall-clock time in Unix milliseconds, which other instances can read.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub(crate) fn now() -> u64 {
    after(0, UNIX_EPOCH.elapsed().unwrap_or_default())
}

pub(crate) fn after(start: u64, duration: Duration) -> u64 {
    start.saturating_add(duration.as_millis().try_into().unwrap_or(u64::MAX))
}

pub(crate) fn until(end: u64) -> Duration {
    Duration::from_millis(end.saturating_sub(now()))
}

pub(crate) fn system_time(time: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(time)
}
