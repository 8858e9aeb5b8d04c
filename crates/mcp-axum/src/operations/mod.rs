//! For whoever runs the endpoint: see what agents did, and stop them.
//! For layers around a call, see [`operation`](crate::operation).
//!
//! | On the builder | Gives |
//! |---|---|
//! | [`activity`](crate::McpBuilder::activity) | A log of calls to [query](Operations::activity), and [sums](Operations::summary) for charts |
//! | [`switches`](crate::McpBuilder::switches) | A way to [turn off](Operations::turn_off) a tool, all writes, a client or a tenant |
//! | [`tenant_limits`](crate::McpBuilder::tenant_limits) | Bounds on all of a tenant's callers together |
//!
//! ```
//! use mcp_axum::operations::{ActivityLog, LogFilter, Switch};
//! use mcp_axum::{Mcp, McpRouter, store::MemoryStore};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let mcp = Mcp::builder("app", "1.0.0")
//!     .store(MemoryStore::new())
//!     .activity(ActivityLog::default())
//!     .switches()
//!     .build(McpRouter::new())?;
//!
//! let operations = mcp.operations().by("ada");
//! operations.turn_off(Switch::writes().for_tenant("acme"), "A restore is running.").await?;
//! let page = operations.activity(&LogFilter::default().tenant("acme")).await?;
//! assert_eq!(page.entries[0].subject.as_deref(), Some("ada"));
//! # Ok(()) }
//! ```
//!
//! `mcp-axum-console` shows all of it in a browser.

pub(crate) mod activity;
mod handle;
pub(crate) mod switches;
mod switching;
pub(crate) mod tenant_scope;
mod tools;
pub(crate) mod webhooks;

pub use activity::{
    ActivityLog, ArgumentError, CallOutcome, CallerCount, Counts, EntryKind, LogEntry, LogFilter,
    LogPage, Point, Span, Summary, ToolCounts,
};
pub use handle::Operations;
pub use switches::{Switch, SwitchInfo, Target};
pub use tools::ToolInfo;
pub use webhooks::FailingWebhook;

pub use crate::runtime::{Tenant, TenantLimits};
