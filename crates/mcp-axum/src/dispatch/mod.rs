//! The path of a request, from its envelope to its reply. `path.rs` has the steps in order.

mod activity;
mod admit;
mod arguments;
mod by_name;
mod listing;
mod methods;
mod oversight;
mod path;
mod prepare;
mod reply;
mod request_catalogue;
mod required_access;
mod resolve;
mod service;
mod status;
mod subscription;

use std::sync::{Arc, Once};

#[cfg(feature = "search")]
pub(crate) use by_name::caller;

use methods::Methods;
pub(crate) use path::dispatch;
pub use reply::{Chunk, Reply, ReplyStream, Response};
pub use required_access::RequiredAccess;
pub use service::McpService;
pub(crate) use subscription::check_size as check_subscription;
pub use subscription::{Granted, SubscriptionSlot};

use crate::call::Call;
use crate::error::BuildError;
use crate::operations::webhooks::WebhookSource;
use crate::routing::{Catalogue, Entries, McpRouter, Resolver};
use crate::runtime::Runtime;
use crate::task::resume;

/// A runtime, and all that it serves.
pub(crate) struct Server {
    pub(crate) runtime: Arc<Runtime>,
    pub(crate) catalogue: Catalogue,
    pub(crate) webhook_sources: Vec<WebhookSource>,
    methods: Methods,
    resuming: Once,
}

/// The request extension from which a handler's extractors are made.
#[derive(Clone)]
pub(crate) struct Serving {
    pub(crate) call: Arc<Call>,
    pub(crate) server: Arc<Server>,
}

impl Server {
    pub(crate) fn new(
        runtime: Arc<Runtime>,
        router: McpRouter,
        resolver: Option<Resolver>,
        webhook_sources: Vec<WebhookSource>,
    ) -> Result<Arc<Self>, BuildError> {
        let catalogue = Catalogue::new(runtime.clone(), router, resolver)?;
        Ok(Arc::new(Self {
            methods: Methods::new(&catalogue),
            runtime,
            catalogue,
            webhook_sources,
            resuming: Once::new(),
        }))
    }

    /// Starts to look for resumable tasks, if it has such tools and a runtime to do so on.
    pub(crate) fn resume(self: &Arc<Self>, entries: &Entries) {
        if entries.has_resumable
            && !self.resuming.is_completed()
            && let Ok(tokio) = tokio::runtime::Handle::try_current()
        {
            self.resuming
                .call_once(|| drop(tokio.spawn(resume::keep_resuming(Arc::downgrade(self)))));
        }
    }
}

impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.runtime.fmt(f)
    }
}
