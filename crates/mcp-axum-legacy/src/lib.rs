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
//!
//! An operation layer sees `initialize` as `server/discover`, and a GET stream or `resources/subscribe`
//! as `subscriptions/listen`. A client that asks for a revision that is not served is offered the newest.
//!
//! # Sessions
//!
//! A session id is 192 random bits. Another caller gets the same 404 for it as for a session that has
//! ended, and a request with no id gets a 400. The session decides the revision, so after the handshake
//! `MCP-Protocol-Version` can be left out, or name another older revision that is served.
//!
//! At a limit, a session with a running call or an open stream stays. Nobody loses a session to a
//! caller who already has as many, and anonymous callers count as one. Each instance counts all
//! sessions only now and then, so it can pass `sessions` by a 128th for a while.
//!
//! An instance keeps a copy of a session until the bus says that it has changed, and for at most 5 s,
//! or 1 s with no bus. A cancellation travels on the bus alone, so an instance that has lost the bus
//! misses it, and the call runs to its end.
//!
//! The error of a request in a session has HTTP status 200, except for challenges (401, 403) and
//! overload (429, 503). In a batch each entry is authorized by itself, and all errors have status 200.
//!
//! # Streams
//!
//! - A call's stream resumes with its latest events and its response. If nothing is left to send, the
//!   GET gets a 204. An id of another session, or of a log that has gone, gets a 400. If the instance
//!   that ran the call has died, the client gets error -32603 within about 20 s.
//! - Resuming takes the access that the call took.
//! - The GET stream carries list changes and resource updates. It has no log: on resuming, the client
//!   is told that every list and every subscribed resource may have changed.
//! - A new connection to either kind of stream closes the earlier one.
//! - A call that waits for an answer counts as in flight, for at most `input_time`.
//! - A shutdown closes GET streams and ends waiting questions at once.
//! - A 2024-11-05 client that stops reading its stream has new requests refused, and loses its session
//!   once a message has waited for a minute.
#![warn(missing_docs)]

mod codec;
mod exchange;
mod http_sse;
mod incoming;
mod json;
mod keyed_lock;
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
mod window_count;

pub use limits::SessionLimits;
pub use mcp_axum_protocol::Revision;
pub use settings::Legacy;
