//! Toolsets: each tenant's own tools, resources and prompts, compiled once and cached.

mod cache;
mod compile;
mod loader;
mod resolver;

use std::fmt;
use std::sync::Arc;

pub(crate) use cache::LoadedToolset;
pub(crate) use loader::{Loader, Lookup};
pub use resolver::{Owner, Resolver};

use super::{Catalogue, McpRouter};
use crate::call::Unit;
use crate::error::BuildError;

/// Checks toolsets, and says when one has changed. It is an extractor, and
/// [`Mcp::toolsets`](crate::Mcp::toolsets) gives one for background work.
#[derive(Clone)]
pub struct Toolsets {
    pub(crate) catalogue: Catalogue,
    pub(crate) unit: Arc<Unit>,
}

impl Toolsets {
    /// Gives the first mistake in a toolset, in words for its author. Call it before you save,
    /// with all that the resolver will then give, so that it sees duplicates and the size too.
    pub fn check(&self, toolset: McpRouter) -> Result<(), BuildError> {
        let compiled = compile::compile(&self.catalogue, toolset).map_err(|limit| {
            let problem = format!(
                "the toolset would take more than {limit} bytes of memory; remove some of it"
            );
            BuildError::setting("toolset_size", problem)
        })?;
        compiled.mistakes.into_iter().next().map_or(Ok(()), Err)
    }

    /// Has every instance ask the resolver again, and tells the owner's subscribers that their
    /// lists changed. It never waits. In a call with a transaction it takes effect after the
    /// commit, and not at all after a rollback.
    pub fn invalidate(&self, owner: &Owner) {
        self.unit.publish(owner.topic());
    }
}

impl fmt::Debug for Toolsets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Toolsets").finish_non_exhaustive()
    }
}
