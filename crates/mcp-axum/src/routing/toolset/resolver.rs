use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use crate::auth::Principal;
use crate::error::Error;
use crate::routing::McpRouter;
use crate::runtime::Topic;

/// Whose toolset it is: a tenant of an issuer, unless [`Resolver::owner`] says otherwise.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Owner {
    issuer: Arc<str>,
    id: Arc<str>,
}

impl Owner {
    /// The owner that `issuer` knows as `id`. Two issuers' tenants of one name are two owners.
    pub fn new(issuer: &str, id: &str) -> Self {
        Self {
            issuer: issuer.into(),
            id: id.into(),
        }
    }

    /// The [`issuer`](Principal::issuer) of its principals.
    pub fn issuer(&self) -> &str {
        &self.issuer
    }

    /// The tenant, or what [`Resolver::owner`] gave.
    pub fn id(&self) -> &str {
        &self.id
    }

    pub(crate) fn topic(&self) -> Topic {
        Topic::toolset(&self.issuer, &self.id)
    }
}

type Resolve = dyn Fn(Owner) -> BoxFuture<'static, Result<McpRouter, Error>> + Send + Sync;
type Identify = dyn Fn(&Principal) -> Option<Cow<'_, str>> + Send + Sync;

/// Gives each owner's further tools, resources and prompts. See [`toolset`](crate::toolset).
#[must_use]
pub struct Resolver {
    pub(super) resolve: Box<Resolve>,
    pub(super) identify: Box<Identify>,
    pub(crate) has_tasks: bool,
}

impl Resolver {
    /// `resolve` gives all of an owner's entries. It sees no principal, because its answer is
    /// kept for all who have that owner. Its error is logged, and callers are told to retry.
    pub fn new<F, Fut>(resolve: F) -> Self
    where
        F: Fn(Owner) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<McpRouter, Error>> + Send + 'static,
    {
        Self {
            resolve: Box::new(move |owner| Box::pin(resolve(owner))),
            identify: Box::new(|who| who.tenant().map(Cow::Borrowed)),
            has_tasks: false,
        }
    }

    /// Gives the [`id`](Owner::id) of a principal's owner, in place of its tenant. A principal
    /// that gets `None` has no toolset.
    pub fn owner<F>(mut self, identify: F) -> Self
    where
        F: Fn(&Principal) -> Option<Cow<'_, str>> + Send + Sync + 'static,
    {
        self.identify = Box::new(identify);
        self
    }

    /// Lets toolsets have tools that run as tasks. The endpoint then declares the Tasks extension,
    /// and looks for tasks to resume, from its start.
    pub fn with_tasks(mut self) -> Self {
        self.has_tasks = true;
        self
    }
}

impl fmt::Debug for Resolver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Resolver").finish_non_exhaustive()
    }
}
