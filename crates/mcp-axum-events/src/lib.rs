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
//! Events are kept in the endpoint's store. [`Emitter::emit_in`] emits in a transaction that the
//! app has begun itself, and [`emit_reply`] makes an event of a route's reply.
//!
//! # Delivery
//!
//! A poll gives up to 100 events. A stream counts as a subscription in the endpoint's quotas, and ends
//! when its token expires. Its heartbeat is what the client asks for, from 100 ms up to the endpoint's
//! `keep_alive`. A cursor never passes an event that commits late. One that is past the retention, or
//! belongs to another log or audience, gets `truncated`. An event that its filter can no longer read
//! is a gap.
//!
//! | Client | Gets |
//! |---|---|
//! | Revision 2026-07-28 | All three. The official TypeScript client is tested in each |
//! | Anonymous | Poll and stream |
//! | A 2025 revision, for which the extension is not defined | Poll and webhook, with the same messages |
//! | One that looks for the drafts' `capabilities.events`, as ChatGPT is reported to | That capability, and the beta's messages. It is not tested against ChatGPT |
//!
//! For [`Emitter::for_tenant`], a `login` beside `auth` counts as two issuers. So does a login, or a
//! verifier that lists no `issuers`, on an instance where tenants of two issuers have subscribed. With
//! no authentication, callers who send no credentials are one audience.
//!
//! # Webhooks
//!
//! - The receiver needs a certificate that the system trusts. Its address is checked at each
//!   connection, no redirect is followed and no proxy is used.
//! - A replaced secret signs beside the new one for 5 minutes.
//! - A subscription keeps the scopes and claims of its last refresh. With a `MemoryStore` or no
//!   `sealing_key`, a restart would lose it, so it is granted for 5 minutes.
//! - One instance delivers it. The others take over at once after a shutdown, and within about 20 s
//!   after a kill.
//! - Idle subscriptions cost the store the same however many there are. An instance checks the access
//!   of 120 a minute, and 10 of their grants a second. Any other is checked before it is next sent an
//!   event, so only its `terminated` notice can come late.
//! - It can have one request on its way, and up to 8 from the 32 more that its principal shares, within
//!   the instance's [`deliveries`](EventLimits::deliveries).
//! - Each instance sends 60 challenges a minute for a principal, and 300 unanswered ones to a host,
//!   past which each principal still has one.
//!
//! | The receiver | Then |
//! |---|---|
//! | Answers 2xx, 410 or 413 | That event is done |
//! | Answers 429 or 503 with `Retry-After` | The attempt has failed, and the subscription pauses for that long, up to 1 h |
//! | Fails one event six times | The event is given up, and the receiver is sent a `gap`. If that fails too, the next refresh says `truncated` |
//! | Does so, and has failed 20 attempts in a row | Delivery is suspended and its events are kept. A refresh resumes it |
//! | Then fails that event six times more | It is sent a `gap`. If it takes that, the event is given up; if not, delivery is suspended again |
//!
//! # The log
//!
//! An emit is one `INSERT`. On PostgreSQL a short transaction then numbers the rows that have
//! committed, so emitters do not wait for each other, and an open transaction holds up no other's
//! events. Each instance also looks once a second, which covers a kill and a bus that is down.
//!
//! Positions follow the database's clock, so none is used again after a restore or a failover, unless
//! that clock goes back by more than the outage lasted. A subscriber that finds itself past the log's
//! end gets `truncated` or a `gap`. A webhook made since the backup starts again from the cursor of its
//! next refresh.
//!
//! A `MemoryStore` keeps events in a further quarter of its size, and past that drops the oldest of
//! the type and audience that has the most.
#![warn(missing_docs)]

mod audience;
mod builder;
mod emit_reply;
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
pub use emit_reply::emit_reply;
pub use emitter::Emitter;
pub use event::{Event, EventType, NoArguments};
pub use limits::EventLimits;
