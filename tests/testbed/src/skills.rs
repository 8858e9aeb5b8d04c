//! The skills that the conformance suite reads. They are embedded, so the binary runs anywhere.

use mcp_axum::McpRouter;
use mcp_axum_skills::{Error, Skills};

macro_rules! embed {
    ($($path:literal),+) => {
        Skills::new()$(.file($path, include_bytes!(concat!("../skills/", $path))))+
    };
}

pub(crate) fn router() -> Result<McpRouter, Error> {
    embed!(
        "billing/refunds/SKILL.md",
        "billing/refunds/templates/reply.md",
        "deposits/SKILL.md"
    )
    .build()
}
