//! What an endpoint offers: as the user declares it, and compiled into a catalogue.

mod app;
mod catalogue;
mod completion;
mod definition;
mod extension;
mod prompt;
mod resource;
mod router;
mod template;
mod tool;

pub use catalogue::Catalogue;
pub(crate) use catalogue::{Entries, Entry};
pub use completion::Completing;
pub use extension::McpExtension;
pub use prompt::Prompt;
pub use resource::Resource;
pub use router::McpRouter;
pub use tool::Tool;
