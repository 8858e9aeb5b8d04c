//! The settings by which callers get different tools.

use super::McpBuilder;
use crate::routing::Resolver;

impl McpBuilder {
    /// Gives each tenant further tools, resources and prompts. See [`toolset`](crate::toolset).
    pub fn toolsets(mut self, resolver: Resolver) -> Self {
        self.called.push("toolsets");
        self.resolver = Some(resolver);
        self
    }

    /// Lets a client ask for fewer tools in the URL: `?toolsets=tickets,billing` for those of
    /// these [groups](crate::Tool::toolset), and `?read_only=true` for those that are
    /// [`read_only`](crate::Tool::read_only). To that client the others do not exist.
    ///
    /// That holds for lists, calls, replays, search and tasks, on every revision. Resources, prompts
    /// and extension methods are not narrowed. A tenant's tools can be in groups too. An unknown group
    /// gets a 400 that lists those which the caller sees.
    pub fn narrow_by_url(mut self) -> Self {
        self.settings.narrows_by_url = true;
        self
    }

    /// Puts the tools that are not [`pinned`](crate::Tool::pinned) behind
    /// [`search`](crate::search).
    #[cfg(feature = "search")]
    pub fn search(mut self, search: crate::search::Search) -> Self {
        self.called.push("search");
        self.search = Some(search);
        self
    }
}
