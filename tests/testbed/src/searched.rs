//! With `TESTBED_TOOLS`: tools that are only a name and a description, behind search.

use std::collections::BTreeMap;

use mcp_axum::search::Search;
use mcp_axum::{Mcp, McpBuilder, McpRouter, Tool};

use crate::Failure;

pub(crate) fn endpoint(builder: McpBuilder, path: &str) -> Result<Mcp, Failure> {
    let read = || -> Result<BTreeMap<String, String>, Failure> {
        Ok(serde_json::from_slice(&std::fs::read(path)?)?)
    };
    let described = read().map_err(|error| format!("TESTBED_TOOLS: {error}"))?;
    let tools = described.into_iter().map(|(name, description)| {
        // A file that was made for something else may have names that no tool can have.
        let name = name.replace(
            |c: char| !c.is_ascii_alphanumeric() && !"-.".contains(c),
            "_",
        );
        Tool::new(name.clone(), description, move || async { name })
    });
    let router = tools.fold(McpRouter::new(), McpRouter::tool);
    Ok(builder
        .search(Search::new())
        .build(router.any_signed_in_caller())?)
}
