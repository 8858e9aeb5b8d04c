//! Tower layers over MCP operations, for a whole router or for one entry.
//! For the activity log and switches, see [`operations`](crate::operations).
//!
//! An operation layer runs after scopes, quotas and argument validation, and spans the whole
//! call, streaming included. Each is built once, so its state is shared by all calls. Any layer
//! works whose service takes an [`Operation`] and gives an [`Outcome`], such as tower's
//! `TimeoutLayer` and `ConcurrencyLimitLayer`.
//!
//! ```
//! use mcp_axum::operation::{Next, Operation, Outcome, from_fn};
//! use mcp_axum::{Error, McpRouter};
//!
//! async fn read_only_mode(operation: Operation, next: Next) -> Result<Outcome, Error> {
//!     if operation.name().is_some_and(|name| name.starts_with("delete_")) {
//!         return Err(Error::invalid("Deleting is switched off during maintenance."));
//!     }
//!     next.run(operation).await
//! }
//!
//! let router: McpRouter = McpRouter::new().layer(from_fn(read_only_mode));
//! ```
//!
//! `subscriptions/listen` passes through the layers before its stream opens, and then once more
//! as a `resources/read` for each URI. The open stream is outside them.
//!
//! A tool's layers also see its call again whenever its task or its stored result is used. See
//! [`Operation::is_recheck`].

mod asking;
mod chain;
mod from_fn;
mod recheck;

use std::fmt;
use std::sync::Arc;

pub(crate) use asking::asking;
pub(crate) use chain::{Chain, Layered, layered};
pub use chain::{Next, OperationLayer};
pub use from_fn::{FromFn, FromFnLayer, from_fn};
use http::request::Parts;
use http::{Extensions, HeaderMap};
use serde_json::Value;

use crate::auth::Principal;
use crate::call::Call;
use crate::handler::Invocation;
use crate::wire::Envelope;
pub use crate::wire::Outcome;

/// One request on its way to its handler. What it names cannot be changed, so every layer sees
/// the operation that runs.
pub struct Operation {
    pub(crate) call: Arc<Call>,
    pub(crate) parts: Box<Parts>,
    pub(crate) arguments: Value,
    pub(crate) chain: Arc<Chain>,
    /// How many layers it has entered.
    pub(crate) depth: usize,
}

impl Operation {
    /// An invocation that has yet to pass the layers of `chain`.
    pub(crate) fn before(
        chain: Arc<Chain>,
        Invocation {
            call,
            parts,
            arguments,
        }: Invocation,
    ) -> Self {
        Self {
            call,
            parts,
            arguments,
            chain,
            depth: 0,
        }
    }

    /// The method, such as `tools/call`.
    pub fn method(&self) -> &str {
        self.call.envelope.method()
    }

    /// The tool name, prompt name, resource URI or task id, for the methods that have one.
    pub fn name(&self) -> Option<&str> {
        self.call.envelope.name()
    }

    /// The caller, unless anonymous.
    pub fn principal(&self) -> Option<&Principal> {
        self.call.principal.as_ref()
    }

    /// The arguments or URI variables that the handler will get, already repaired and validated.
    pub fn arguments(&self) -> &Value {
        &self.arguments
    }

    /// Whether this repeats an earlier call, for a caller who reads its stored result, or reads,
    /// answers or cancels its task. No handler runs. A layer that refuses or redacts should do so
    /// as in any call, and one that counts or queues calls should let this pass.
    pub fn is_recheck(&self) -> bool {
        self.chain.is_recheck
    }

    /// Whether all that it writes is rolled back, since it is a [preview](crate::Tool::with_preview).
    pub fn is_preview(&self) -> bool {
        self.call.unit.get().is_some_and(|unit| unit.is_preview())
    }

    /// Whether it runs inside another call, such as a [plan](crate::Tool::plan), whose failure undoes it.
    pub fn is_step(&self) -> bool {
        self.call.is_step
    }

    /// The whole request, with its raw arguments and `_meta`.
    pub fn envelope(&self) -> &Envelope {
        &self.call.envelope
    }

    /// The HTTP headers.
    pub fn headers(&self) -> &HeaderMap {
        &self.parts.headers
    }

    /// The request's extensions.
    pub fn extensions(&self) -> &Extensions {
        &self.parts.extensions
    }

    /// The request's extensions, where a layer can leave values for the handler's extractors.
    pub fn extensions_mut(&mut self) -> &mut Extensions {
        &mut self.parts.extensions
    }
}

impl fmt::Debug for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Operation")
            .field("method", &self.method())
            .field("name", &self.name())
            .finish_non_exhaustive()
    }
}
