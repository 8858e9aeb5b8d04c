//! The older revisions.

use mcp_axum::McpBuilder;
use mcp_axum_legacy::{Legacy, SessionLimits};

use crate::settings::{Settings, variable};

pub(crate) fn serve(builder: McpBuilder, settings: &Settings) -> McpBuilder {
    let mut legacy = Legacy::v2025().http_sse();
    if variable("SESSIONLESS").is_some_and(|flag| flag == "1") {
        legacy = legacy.sessionless();
    }
    let mut limits = SessionLimits::default();
    if settings.no_quotas {
        limits = limits.without_quotas();
    }
    if let Some(most) = settings.sessions {
        limits = limits.sessions(most);
    }
    if let Some(time) = settings.retention {
        limits = limits.idle_time(time).replay_time(time);
    }
    builder.legacy(legacy.limits(limits))
}
