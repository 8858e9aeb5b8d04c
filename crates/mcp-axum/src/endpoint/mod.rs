//! From settings to a running endpoint.

mod app_request;
mod builder;
mod card;

mod idempotency;
mod mcp;
mod readiness;
mod revoke;
mod tx_layer;

pub use builder::McpBuilder;
pub use card::ServerCard;

pub(crate) use app_request::AppRequest;
pub use idempotency::{Idempotency, IdempotencyLayer};
pub use mcp::Mcp;
pub use readiness::Readiness;
pub use tx_layer::{TxLayer, TxService};
