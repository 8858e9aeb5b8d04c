//! The seam through which `mcp-axum-events` joins an endpoint.
#![allow(missing_docs, reason = "only `internal` exports these")]

mod gate;
mod host;
mod work;

pub use gate::{Gate, GateSpec};
pub use host::Host;
pub use work::UnitOfWork;

use crate::error::BuildError;
use crate::routing::McpRouter;

pub trait EventSource: Send + Sync + 'static {
    /// Gives the extension's methods. Each decides for itself what an anonymous caller may do.
    fn attach(self: Box<Self>, host: Host) -> Result<McpRouter, BuildError>;
}

pub(super) fn attach(source: Box<dyn EventSource>, host: Host) -> Result<McpRouter, BuildError> {
    let is_open = host.runtime.settings.policy.allows_anonymous;
    let mut methods = source.attach(host)?;
    for method in &mut methods.definitions {
        method.spec.access.public = is_open;
        // Each event type has scopes of its own.
        method.spec.access.any_signed_in_caller = true;
    }
    Ok(methods)
}
