//! Wire types and header rules of the Model Context Protocol. There is no I/O here.
//!
//! Servers use these through `mcp-axum`, which re-exports the ones that handlers need.
#![warn(missing_docs)]

pub mod code;
mod content;
mod depth;
pub mod header;
mod json_fault;
mod line_breaks;
mod log_level;
mod message;
pub mod meta;
mod mirrored;
mod pattern;
pub mod portability;
mod results;
mod revision;
mod string;
pub mod tool_list;
mod weight;

pub use content::{Annotations, Content, Icon, ResourceContents, Role};
pub use depth::nests_deeper_than;
pub use json_fault::JsonFault;
pub use line_breaks::{escape_line_breaks, on_one_line};
pub use log_level::LogLevel;
pub use message::{Malformed, Message, Params, RawMeta};
pub use mirrored::MirroredParam;
pub use results::{PromptMessage, PromptResult, ToolResult};
pub use revision::Revision;
pub use string::{room_for_text, write_string};
pub use weight::{outweighs, weigh};

/// The identifier of the Tasks extension.
pub const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";

/// Keeps a JSON `null` apart from an absent member.
fn present<'de, D, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    D: serde::Deserializer<'de>,
    T: serde::Deserialize<'de>,
{
    T::deserialize(deserializer).map(Some)
}
