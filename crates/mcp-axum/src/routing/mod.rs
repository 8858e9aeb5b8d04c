//! What an endpoint offers: as the user declares it, and compiled into a catalogue.

mod app;
mod catalogue;
mod completion;
mod definition;
mod extension;
mod prompt;
mod reach;
mod resource;
mod router;
mod template;
mod tool;
mod toolset;

pub use catalogue::Catalogue;
pub(crate) use catalogue::{Entries, Entry, Selection, View};
pub use completion::Completing;
pub use extension::McpExtension;
pub use prompt::Prompt;
pub(crate) use reach::Reach;
pub use resource::Resource;
pub use router::McpRouter;
pub use tool::Tool;
pub(crate) use toolset::{Lookup, Version};
pub use toolset::{Owner, Resolver, Toolsets};
