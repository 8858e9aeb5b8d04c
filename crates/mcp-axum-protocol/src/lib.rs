//! Wire types and header rules of the Model Context Protocol. There is no I/O here.
//!
//! Servers use these through `mcp-axum`, which re-exports the ones that handlers need. What
//! these docs do not show is for the other `mcp-axum` crates, and changes in any release.
#![warn(missing_docs)]

pub mod code;
mod content;
mod depth;
pub mod header;
mod line_breaks;
mod log_level;
mod message;
pub mod meta;
mod mirrored;
#[doc(hidden)]
pub mod portability;
mod results;
mod revision;
mod weight;

pub use content::{Annotations, Content, Icon, ResourceContents, Role};
#[doc(hidden)]
pub use depth::{end_of_string, nests_deeper_than};
#[doc(hidden)]
pub use line_breaks::{escape_line_breaks, on_one_line};
pub use log_level::LogLevel;
#[doc(hidden)]
pub use message::{Malformed, Message, Params, RawMeta};
#[doc(hidden)]
pub use mirrored::MirroredParam;
pub use results::{PromptMessage, PromptResult, ToolResult};
pub use revision::Revision;

#[doc(hidden)]
pub const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";

/// Keeps a JSON `null` apart from an absent member.
fn present<'de, D, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    D: serde::Deserializer<'de>,
    T: serde::Deserialize<'de>,
{
    T::deserialize(deserializer).map(Some)
}
#[doc(hidden)]
pub use weight::{outweighs, weigh};
