//! Wall-clock time in Unix milliseconds, which other instances can read.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use mcp_axum::store::record::millis;
pub(crate) use mcp_axum::store::record::now_ms as now;

pub(crate) fn after(start: u64, duration: Duration) -> u64 {
    start.saturating_add(millis(duration))
}

pub(crate) fn until(end: u64) -> Duration {
    Duration::from_millis(end.saturating_sub(now()))
}

pub(crate) fn system_time(time: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(time)
}

/// How long a principal's token still lasts, unless it has expired or has no expiry.
pub(crate) fn time_left(who: &mcp_axum::Principal) -> Option<Duration> {
    who.expires_at()?.duration_since(SystemTime::now()).ok()
}
