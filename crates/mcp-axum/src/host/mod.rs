//! For a crate that adds to an endpoint: another revision, or an extension with state of its own.
//!
//! Implement [`Plugin`], and have the app give it to
//! [`McpBuilder::plugin`](crate::McpBuilder::plugin). The plugin gets a [`Host`], and says what it
//! adds in an [`Attachment`]. `mcp-axum-legacy` and `mcp-axum-events` are built this way.
//!
//! | To | Use |
//! |---|---|
//! | Keep records, and secrets in them | [`Host::store`], [`store::record`](crate::store::record), [`Host::seal`] |
//! | Use the store from work that no caller waits for | [`Host::background`], [`warn_repeated`] |
//! | Write in several steps, whoever hangs up | [`Host::finish`], or for a whole request [`detach_on_drop`] |
//! | Tell slow work from work whose instance has died | [`Host::lease`] |
//! | Wake other instances | [`Host::signal`], [`Host::watch`] |
//! | Count work against a caller's limits | [`Host::admit_call`] |
//! | Write with a call's transaction | [`UnitOfWork`] |
//! | Offer entries of a new kind, checked as tools are | [`Checks`] |
//! | Serve another revision | A [`Transport`] for its HTTP, a [`Codec`] for its results, and [`Host::send`] |
//!
//! ```
//! use axum::Json;
//! use mcp_axum::host::{Attachment, Host, Plugin};
//! use mcp_axum::{BuildError, Error, Mcp, McpExtension, McpRouter};
//! use serde_json::json;
//!
//! /// Tells how many records the store has under `note:`.
//! struct NoteCount;
//!
//! impl Plugin for NoteCount {
//!     fn attach(self: Box<Self>, host: Host) -> Result<Attachment, BuildError> {
//!         let count = move || async move {
//!             let notes = host.store().count("note:").await?;
//!             Ok::<_, Error>(Json(json!({"notes": notes})))
//!         };
//!         let extension = McpExtension::new("com.example/notes").method("notes/count", count);
//!         Ok(Attachment::new().router(McpRouter::new().extension(extension)))
//!     }
//! }
//!
//! let mcp = Mcp::builder("app", "1.0.0").plugin(NoteCount).build(McpRouter::new())?;
//! # Ok::<(), BuildError>(())
//! ```

mod callers;
mod checks;
mod handle;
mod messages;
mod plugin;
mod state;
mod unit_of_work;

pub use checks::{Checks, ChecksBuilder};
pub use handle::Host;
pub(crate) use plugin::OnRevoke;
pub use plugin::{Attachment, Plugin};
pub use unit_of_work::{Share, UnitOfWork};

pub use crate::call::CommitStep;
#[doc(inline)]
pub use crate::config::define_limits as limits;
pub use crate::dispatch::{
    Chunk, Granted, Reply, ReplyStream, RequiredAccess, Response, SubscriptionSlot,
};
pub use crate::layers::{Accepted, Transport};
pub use crate::runtime::{Background, Backoff, Lease, Permit, SignalWatch};
pub use crate::telemetry::refuse;
pub use crate::util::detach::detach_on_drop;
pub use crate::util::repeats::warn_repeated;
pub use crate::util::response::stream_response;
pub use crate::wire::{Client, Codec, Malformed, Message, Notification, ResultWriter};
