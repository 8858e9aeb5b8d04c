//! The MCP Events extension for [`mcp_axum`]: events that commit with the write, and reach clients
//! by poll, stream or webhook.
//!
//! ```
//! use mcp_axum::{Error, Mcp, McpRouter, Tool};
//! use mcp_axum_events::{Emitter, Event, EventType, Events};
//!
//! #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
//! struct Shipped {
//!     order: i64,
//! }
//!
//! impl Event for Shipped {
//!     const NAME: &'static str = "order.shipped";
//! }
//!
//! async fn ship(emitter: Emitter) -> Result<(), Error> {
//!     emitter.emit(&Shipped { order: 42 }).await
//! }
//!
//! let mcp = Mcp::builder("orders", "1.0.0")
//!     .events(Events::new().event(EventType::<Shipped>::new("An order has left.")))
//!     .build(McpRouter::new().tool(Tool::new("ship", "Ship the order.", ship)))?;
//! # Ok::<(), mcp_axum::BuildError>(())
//! ```
//!
//! Events are kept in the endpoint's store. The feature `sqlx` adds `Emitter::emit_in`, for a
//! transaction that the app has begun itself.
#![warn(missing_docs)]

mod audience;
mod builder;
mod emitter;
mod event;
mod limits;
mod log;
mod methods;
mod service;
mod subscriber;
mod telemetry;
mod webhook;
mod wire;

pub use builder::Events;
pub use emitter::Emitter;
pub use event::{Event, EventType, NoArguments};
pub use limits::EventLimits;
