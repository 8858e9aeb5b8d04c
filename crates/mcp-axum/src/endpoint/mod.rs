//! From settings to a running endpoint.

mod adapter;
mod builder;
mod card;
mod events;
mod fork;
mod fused;
mod idempotency;
mod mcp;
mod revoke;
mod toll;

pub use adapter::{Adapter, Attached, Endpoint, HttpService, Sessions};
pub use builder::{McpBuilder, route_path};
pub use card::ServerCard;
pub use events::{EventSource, Gate, GateSpec, Host, UnitOfWork};
pub use idempotency::{Idempotency, IdempotencyLayer};
pub use mcp::Mcp;
