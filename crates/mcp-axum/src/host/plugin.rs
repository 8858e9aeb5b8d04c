use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use mcp_axum_protocol::Revision;

use super::{Host, Transport};
use crate::auth::Principal;
use crate::error::{BuildError, Error};
use crate::operations::webhooks::{FailingWebhook, WebhookSource};
use crate::routing::McpRouter;

/// Something that joins an endpoint when it is built.
pub trait Plugin: Send + Sync + 'static {
    /// The revisions that it serves at the endpoint's own `path`, newest first.
    fn revisions_at(&self, path: &str) -> Vec<Revision> {
        let _ = path;
        Vec::new()
    }

    /// Checks its settings, and says what it adds.
    fn attach(self: Box<Self>, host: Host) -> Result<Attachment, BuildError>;
}

pub(crate) type OnRevoke =
    Box<dyn Fn(Principal) -> BoxFuture<'static, Result<(), Error>> + Send + Sync>;

/// What a [`Plugin`] adds to an endpoint.
#[derive(Default)]
#[must_use]
pub struct Attachment {
    pub(crate) router: McpRouter,
    pub(crate) transports: Vec<(String, Arc<dyn Transport>)>,
    pub(crate) on_revoke: Vec<OnRevoke>,
    pub(crate) webhook_sources: Vec<WebhookSource>,
}

impl Attachment {
    /// One that adds nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the entries and extension methods of a router.
    pub fn router(mut self, router: McpRouter) -> Self {
        self.router = self.router.merge(router);
        self
    }

    /// Serves `path` with a transport. At the endpoint's own path, the transport gets the requests
    /// whose headers do not show that they are of revision 2026-07-28.
    pub fn transport(mut self, path: impl Into<String>, transport: impl Transport) -> Self {
        self.transports.push((path.into(), Arc::new(transport)));
        self
    }

    /// Has [`Mcp::revoke`](crate::Mcp::revoke) end what the plugin keeps for a principal.
    pub fn on_revoke<F>(mut self, end: impl Fn(Principal) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(), Error>> + Send + 'static,
    {
        self.on_revoke.push(Box::new(move |who| Box::pin(end(who))));
        self
    }

    /// Has [`Operations::failing_webhooks`](crate::operations::Operations::failing_webhooks) list the
    /// plugin's. `list` is given the name of the tenant that is asked for, if there is one.
    pub fn failing_webhooks<F>(
        mut self,
        list: impl Fn(Option<String>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Vec<FailingWebhook>, Error>> + Send + 'static,
    {
        self.webhook_sources
            .push(Box::new(move |tenant| Box::pin(list(tenant))));
        self
    }
}

impl fmt::Debug for Attachment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Attachment").finish_non_exhaustive()
    }
}
