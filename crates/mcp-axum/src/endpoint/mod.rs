//! From settings to a running endpoint.

mod builder;
mod card;
mod events;

mod idempotency;
mod mcp;
mod revoke;

pub use builder::McpBuilder;
pub use card::ServerCard;
pub use events::{EventSource, Gate, GateSpec, Host, UnitOfWork};
pub use idempotency::{Idempotency, IdempotencyLayer};
pub use mcp::Mcp;
