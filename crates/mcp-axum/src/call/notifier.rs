use std::fmt;
use std::sync::Arc;

use super::Unit;
use crate::auth::Principal;
use crate::runtime::{Audience, Topic};

/// Tells subscribers, on every instance, that a resource has changed. It is an extractor, and
/// [`Mcp::notifier`](crate::Mcp::notifier) gives one for background work.
///
/// An update stays within one tenant, even where two tenants use one URI. The extractor reaches
/// the caller's tenant. One with no tenant reaches the subscribers that have none.
#[derive(Clone)]
pub struct Notifier {
    unit: Arc<Unit>,
    audience: Audience,
}

impl Notifier {
    pub(crate) fn new(unit: Arc<Unit>, who: Option<&Principal>) -> Self {
        Self {
            unit,
            audience: Audience::of(who.and_then(Principal::tenant)),
        }
    }

    /// A notifier that reaches the subscribers of `tenant`.
    #[must_use]
    pub fn for_tenant(&self, tenant: &str) -> Self {
        Self {
            unit: self.unit.clone(),
            audience: Audience::of(Some(tenant)),
        }
    }

    /// A notifier that reaches every subscriber, for a resource that all tenants share.
    #[must_use]
    pub fn for_all_tenants(&self) -> Self {
        Self {
            unit: self.unit.clone(),
            audience: Audience::ALL,
        }
    }

    /// Tells the subscribers of exactly this URI to read it again. It never waits. In a call with
    /// a transaction they are told with the commit, and not at all after a rollback.
    pub fn resource_updated(&self, uri: &str) {
        self.unit.publish(Topic::resource(uri, self.audience));
    }
}

impl fmt::Debug for Notifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Notifier").finish_non_exhaustive()
    }
}
