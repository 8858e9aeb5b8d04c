//! The older revisions.

use mcp_axum::McpBuilder;
use mcp_axum_legacy::{Legacy, SessionLimits};

use crate::settings::{Settings, variable};

pub(crate) fn serve(builder: McpBuilder, settings: &Settings) -> McpBuilder {
    let mut legacy = Legacy::v2025().http_sse();
    if variable("SESSIONLESS").is_some_and(|flag| flag == "1") {
        legacy = legacy.sessionless();
    }
    builder.legacy(if settings.no_quotas {
        legacy.limits(SessionLimits::default().without_quotas())
    } else {
        legacy
    })
}
