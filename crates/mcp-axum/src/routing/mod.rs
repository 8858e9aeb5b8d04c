//! What an endpoint offers: as the user declares it, and compiled into a catalogue.

mod app;
mod budget;
mod caller_catalogue;
mod catalogue;
mod completion;
mod definition;
mod extension;
mod logged_arguments;
mod oversight;
mod prompt;
mod resource;
mod router;
mod template;
mod tool;
mod toolset;

pub(crate) use budget::{FoundPart, LEAST_BUDGET, MORE, READ_MORE, ReadMore};
pub(crate) use caller_catalogue::CallerCatalogue;
pub use catalogue::Catalogue;
pub(crate) use catalogue::{Entries, Entry, UrlFilter, VisibleEntries};
pub use completion::Completing;
pub use extension::McpExtension;
pub use prompt::Prompt;
pub use resource::Resource;
pub use router::McpRouter;
pub use tool::Tool;
pub(crate) use toolset::{LoadedToolset, Lookup};
pub use toolset::{Owner, Resolver, Toolsets};
