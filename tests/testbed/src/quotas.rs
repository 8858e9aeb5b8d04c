//! The limits that a setting changes, and the Redis server that shares them.

use mcp_axum::{Limits, McpBuilder};
use mcp_axum_redis::Redis;

use crate::Failure;
use crate::settings::{Settings, variable};

pub(crate) async fn configure(
    builder: McpBuilder,
    settings: &Settings,
) -> Result<McpBuilder, Failure> {
    let mut limits = Limits::default();
    if settings.no_quotas {
        limits = limits.without_quotas();
    }
    if let Some((rate, burst)) = rate("CALL_RATE")? {
        limits = limits.call_rate(Some(rate)).call_burst(burst);
    }
    if let Some(bytes) = variable("STORED_BYTES") {
        limits = limits.stored_bytes(bytes.parse()?);
    }
    if let Some(attempts) = variable("TASK_ATTEMPTS") {
        limits = limits.task_attempts(attempts.parse()?);
    }
    if let Some(time) = settings.retention {
        limits = (limits.idempotency_retention(time).task_time(time)).task_retention(time);
    }
    if settings.tickets || variable("FILLERS").is_some() {
        limits = crate::bench::limits();
    }
    let builder = builder.limits(limits);
    let Some(url) = variable("REDIS") else {
        return Ok(builder);
    };
    let redis = Redis::connect(&url, "testbed").await;
    let redis = redis.map_err(|error| format!("TESTBED_REDIS: {error}"))?;
    Ok(builder.shared_quotas(redis.clone()).bus(redis))
}

/// Reads a variable of the form `RATE,BURST`.
pub(crate) fn rate(name: &str) -> Result<Option<(u32, u32)>, String> {
    let number = |part: &str| part.trim().parse().ok();
    let read = |text: String| {
        let parts = text.split_once(',');
        let rate = parts.and_then(|(rate, burst)| number(rate).zip(number(burst)));
        rate.ok_or_else(|| format!("TESTBED_{name}: it must be `RATE,BURST`"))
    };
    variable(name).map(read).transpose()
}
