//! From settings to a running endpoint.

mod builder;
mod card;

mod idempotency;
mod mcp;
mod readiness;
mod revoke;

pub use builder::McpBuilder;
pub use card::ServerCard;

pub use idempotency::{Idempotency, IdempotencyLayer};
pub use mcp::Mcp;
pub use readiness::Readiness;
