//! For a crate that adds to an endpoint: another revision, or an extension with state of its own.
//!
//! Implement [`Plugin`], and have the app give it to
//! [`McpBuilder::plugin`](crate::McpBuilder::plugin). The plugin gets a [`Host`], and says what it
//! adds in an [`Attachment`]. `mcp-axum-legacy` and `mcp-axum-events` are built this way.
//!
//! | To | Use |
//! |---|---|
//! | Keep records, and secrets in them | [`Host::store`], [`Host::seal`] |
//! | Tell slow work from work whose instance has died | [`Host::lease`] |
//! | Wake other instances | [`Host::signal`], [`Host::watch`] |
//! | Count work against a caller's limits | [`Host::admit_call`] |
//! | Serve another revision | A [`Transport`] for its HTTP, a [`Codec`] for its results, and [`Host::send`] |

mod handle;
mod plugin;

pub use handle::Host;
pub(crate) use plugin::OnRevoke;
pub use plugin::{Attachment, Plugin};

pub use crate::dispatch::{Chunk, Granted, Reply, ReplyStream, RequiredAccess, Response};
pub use crate::layers::{Accepted, Transport};
pub use crate::runtime::{Lease, Permit, SignalWatch};
pub use crate::telemetry::refuse;
pub use crate::util::response::stream_response;
pub use crate::wire::{Client, Codec, Malformed, Message, Notification, ResultWriter};
