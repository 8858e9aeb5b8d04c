//! A request as it arrives, and a result as it leaves.

mod address;
#[cfg(test)]
mod edits;
pub(crate) mod envelope;
pub(crate) mod frame;
mod json_reply;
mod members;
mod outcome;
mod plain;
mod reader;
mod skim;
mod tool_result;
mod unescape;

pub use address::ClientAddress;
pub(crate) use address::{addresses_only, peer};
pub use envelope::Envelope;
pub(crate) use json_reply::JsonReply;
use mcp_axum_protocol::Revision;
pub(crate) use members::Members;
pub use outcome::Outcome;
pub(crate) use outcome::{CacheHint, Payload, on_one_line, readable_errors};
pub(crate) use skim::skim;
pub(crate) use tool_result::write_string;

pub(crate) const SERVED: Revision = Revision::V2026_07_28;

/// A request extension: an adapter translated this request from an older revision, which has no
/// `Mcp-Param-*` headers.
#[derive(Debug, Clone, Copy)]
pub struct Translated(pub Revision);
