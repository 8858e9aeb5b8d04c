//! Logs what the list of tools costs a model.

use mcp_axum_protocol::tool_list::ListSize;

use super::Entries;
use crate::config::{Kind, Settings};

/// Of the list that a caller with every right gets, less any toolset.
pub(super) fn log(entries: &Entries, settings: &Settings) {
    if !tracing::enabled!(tracing::Level::WARN) {
        return;
    }
    let tools = entries.listing(Kind::Tool).sorted.iter();
    let listed = tools.filter(|it| !it.app_only && (!settings.lists_only_pinned || it.is_pinned()));
    let mut size = ListSize::default();
    for tool in listed.flat_map(|it| serde_json::from_str(&it.listed.current)) {
        size.add(&tool);
    }
    tracing::info!(size.tools, size.tokens, "the tool list takes {size}");
    for limit in &size.passed_limits {
        tracing::warn!(
            %size,
            "the tool list passes a limit: {limit}"
        );
    }
}
