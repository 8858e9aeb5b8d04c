//! Method by method, from an envelope to a reply: scopes, quotas, arguments, layers, handler.

mod listing;
mod methods;
mod prepare;
mod reply;
mod resolve;
mod service;
mod status;
mod subscription;

use std::sync::Arc;

use methods::Methods;
pub use service::McpService;

use crate::call::Call;
use crate::error::BuildError;
use crate::routing::{Catalogue, McpRouter};
use crate::runtime::Runtime;

/// A runtime, and all that it serves.
pub(crate) struct Server {
    pub(crate) runtime: Arc<Runtime>,
    pub(crate) catalogue: Catalogue,
    methods: Methods,
}

/// The request extension from which a handler's extractors are made.
#[derive(Clone)]
pub(crate) struct Serving {
    pub(crate) call: Arc<Call>,
    pub(crate) server: Arc<Server>,
}

impl Server {
    pub(crate) fn new(runtime: Arc<Runtime>, router: McpRouter) -> Result<Arc<Self>, BuildError> {
        let catalogue = Catalogue::new(runtime.clone(), router)?;
        Ok(Arc::new(Self {
            methods: Methods::new(&catalogue),
            runtime,
            catalogue,
        }))
    }
}

impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.runtime.fmt(f)
    }
}
