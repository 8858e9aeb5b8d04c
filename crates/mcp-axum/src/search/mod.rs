//! Keeps a large catalogue out of the model's context. It needs the cargo feature `search`.
//!
//! ```
//! use mcp_axum::search::Search;
//! use mcp_axum::{Mcp, McpRouter, Tool};
//!
//! let tools = McpRouter::new()
//!     .tool(Tool::new("whoami", "Name the caller.", async || "you").read_only().pinned())
//!     .tool(Tool::new("close_books", "End the financial year.", async || "closed"));
//! let mcp = Mcp::builder("app", "1.0.0").search(Search::new()).build(tools)?;
//! # Ok::<(), mcp_axum::BuildError>(())
//! ```
//!
//! The list then has the [`pinned`](crate::Tool::pinned) tools, `search_tools`, `call_read_tool`
//! and `call_write_tool`. A call through either of the last two becomes a call of its target
//! before any check, so it meets that tool's scopes, layers, idempotency and audit.
//!
//! A tool that is not listed can also be called directly. Tools with mirrored headers or a view work
//! only that way, so they are always listed. A search gives 5 tools by default and at most 100, each
//! with its `callWith`. A query has up to 4,000 characters, of which the first 128 different words count.
//!
//! # Ranking
//!
//! The score is BM25 over names and titles, descriptions, and argument names, weighted 2, 1 and 0.4.
//! Each version of the catalogue, and of a toolset, is indexed at its first search. Hidden tools have
//! no effect on the order.
//!
//! | Step | Example |
//! |---|---|
//! | Names are split | `listOpenInvoices`, `list_open_invoices` |
//! | English stems (Snowball) and stop words (NLTK) | "billing" finds "bills" |
//! | Words of asking count for a quarter | "please", "help", "need" |
//! | A word with the same start, or inside another, counts for less | "finances" finds "financial", and "sheet" finds `timesheets` |
//! | So does another verb for the same action | "remove" finds `delete_invoice` |
//! | A tool's exact name comes first | `close_books` |
//!
//! It knows no other synonyms, and other languages match by their spelling alone. A tool that shares
//! no word with the request is not given.

mod find;
mod query;
mod tools;

use std::fmt;
use std::sync::Arc;

use query::Ranker;
pub use query::{Candidate, Query};

use crate::config::{Kind, Settings};
use crate::error::{BuildError, Error};
use crate::routing::McpRouter;

/// The settings of search, for [`McpBuilder::search`](crate::McpBuilder::search).
#[derive(Default)]
#[must_use]
pub struct Search {
    ranker: Option<Ranker>,
    pins_all: bool,
}

impl Search {
    /// Ranks with BM25 over names, descriptions and argument names, with English stems.
    pub fn new() -> Self {
        Self::default()
    }

    /// Ranks with `rank`, which gives places in [`Query::tools`], the best first. Repeats, places
    /// past the end and more than the limit are dropped.
    pub fn ranker<F, Fut>(mut self, rank: F) -> Self
    where
        F: Fn(Query) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Vec<usize>, Error>> + Send + 'static,
    {
        self.ranker = Some(Arc::new(move |query| Box::pin(rank(query))));
        self
    }

    /// Lists every tool, as without search.
    pub fn pin_all(mut self) -> Self {
        self.pins_all = true;
        self
    }

    pub(crate) fn install(
        self,
        settings: &mut Settings,
        router: McpRouter,
    ) -> Result<McpRouter, BuildError> {
        (settings.calls_by_name, settings.lists_only_pinned) = (true, !self.pins_all);
        let own = tools::router(self.ranker, settings.policy.allows_anonymous);
        for spec in router.definitions.iter().map(|it| &it.spec) {
            if spec.kind == Kind::Tool && own.definitions.iter().any(|it| it.spec.name == spec.name)
            {
                let problem = "`search` adds a tool of that name; rename yours";
                return Err(BuildError::entry("tool", &spec.name, problem));
            }
        }
        Ok(router.merge(own))
    }
}

impl fmt::Debug for Search {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Search").finish_non_exhaustive()
    }
}
