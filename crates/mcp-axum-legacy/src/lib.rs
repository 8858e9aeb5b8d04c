//! Serves clients of older Model Context Protocol revisions from an mcp-axum endpoint.
//!
//! ```
//! use mcp_axum::{Mcp, McpRouter};
//! use mcp_axum_legacy::Legacy;
//!
//! let mcp = Mcp::builder("orders", "1.0.0")
//!     .legacy(Legacy::v2025())
//!     .build(McpRouter::new())?;
//! # Ok::<(), mcp_axum::BuildError>(())
//! ```
//!
//! An older request takes the same path as one of 2026-07-28, so it meets the same scopes, quotas,
//! layers and handlers. A handler's questions become requests from the server to the client.
//! Sessions live in the endpoint's [`Store`](mcp_axum::store::Store), so instances that share
//! one need no sticky routing. With [`Legacy::sessionless`] they need share nothing. A 2026-07-28
//! request enters this crate only if it names a session, and is then given back.
#![warn(missing_docs)]

mod codec;
mod exchange;
mod http_sse;
mod incoming;
mod json;
mod limits;
mod listener;
mod name;
mod refusal;
mod replay;

mod server;
mod session;
mod settings;
mod sse;
mod streamable;
mod sunset;
mod turns;
mod window_count;

pub use limits::SessionLimits;
pub use mcp_axum_protocol::Revision;
pub use settings::Legacy;
