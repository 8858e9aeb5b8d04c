//! A request as it arrives, and a result as it leaves.

mod address;
mod codec;
pub(crate) mod envelope;
pub(crate) mod frame;
mod json;
mod message;
mod notification;
mod outcome;

pub use address::ClientAddress;
pub(crate) use address::{addresses_only, peer};
pub use codec::Codec;
pub use envelope::Envelope;
pub(crate) use frame::Frame;
pub use frame::ResultWriter;
pub(crate) use json::write_event;
use mcp_axum_protocol::Revision;
pub use message::{Client, Malformed, Message};
pub use notification::Notification;
pub use outcome::Outcome;
pub(crate) use outcome::{CacheHint, on_one_line, readable_errors};

pub(crate) const SERVED: Revision = Revision::V2026_07_28;
