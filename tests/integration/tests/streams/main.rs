//! Limits, streams, shutdown, `serve` and telemetry.

mod bodies;
mod call_limits;
mod connections;
mod costs;
mod crowding;
mod defaults;
mod formats;
mod keep_alive;
mod large_requests;
mod logs;
mod metrics;
mod quotas;
mod readers;
mod shutdown;
mod slow_readers;
mod support;
mod trusted_logs;
