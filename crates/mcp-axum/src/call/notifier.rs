use std::fmt;
use std::sync::Arc;

use super::Unit;
use crate::auth::Principal;
use crate::error::Error;
use crate::runtime::{Audience, Topic};

/// Tells subscribers, on every instance, that a resource has changed. It is an extractor, and
/// [`Mcp::notifier`](crate::Mcp::notifier) gives one for background work.
///
/// The extractor reaches the caller's tenant, or the caller alone if it has none. Where there is
/// no caller, name an audience first.
///
/// A REST route gets the extractor from a `TxLayer`, the idempotency layer or `Extension(mcp)`.
///
/// # Delivery
///
/// A URI that a subscriber cannot read when it subscribes, for any reason, is left out of the
/// acknowledgement and never delivered. Every notification repeats the request's `id`, so one over
/// 1 KiB is refused.
///
/// | Question | Answer |
/// |---|---|
/// | Retention | None. A subscriber hears of changes made after its acknowledgement, so it should read once after that, and again after each reconnection |
/// | Overflow | A subscriber has one flag for each URI, and no queue. Changes that it has not read yet become one notification, sent after the last of them |
/// | A bus that is down | The publisher keeps up to 10,000 distinct updates and sends them when it is back. Past that, every subscriber on the other instances is told that all its URIs changed |
/// | A gap in the bus | When an instance reconnects, each of its subscribers is told that all its URIs and lists changed |
/// | Redelivery | A notification can come when nothing changed. It means "read again" |
/// | Ordering | None between URIs |
/// | Transactions | In a call with `Tx`, an update goes out with the commit, and not after a rollback |
/// | Shutdown | Pending notifications are sent, then the subscription's result |
///
/// On PostgreSQL's own bus the commit itself sends a transaction's updates, so a kill cannot lose
/// them. Such commits take turns, as all with a `NOTIFY` do. Any other update, and any on the Redis
/// bus, is lost if its instance is killed between the change and the publication.
#[derive(Clone)]
pub struct Notifier {
    unit: Arc<Unit>,
    audience: Result<Audience, Error>,
}

impl Notifier {
    /// `is_unnamed` says that the request has credentials, though it has no principal.
    pub(crate) fn new(unit: Arc<Unit>, who: Option<&Principal>, is_unnamed: bool) -> Self {
        let tells_users_apart = is_unnamed || unit.runtime().settings.policy.authenticates;
        let audience = match who.is_none() && tells_users_apart {
            false => Ok(Audience::of(who)),
            true => Err(Error::internal(
                "a resource update has no audience, since there is no principal here; \
                 name one with the builder's `login`, `about(&principal)`, `for_tenant(…)` or `for_all_tenants()`",
            )),
        };
        Self { unit, audience }
    }

    fn to(&self, audience: Result<Audience, Error>) -> Self {
        let unit = self.unit.clone();
        Self { unit, audience }
    }

    /// A notifier that reaches the tenant of `who`, or `who` alone if it has none.
    #[must_use]
    pub fn about(&self, who: &Principal) -> Self {
        self.to(Ok(Audience::of(Some(who))))
    }

    /// A notifier that reaches `tenant`, on an endpoint with one issuer. With several, its updates
    /// fail: use [`for_tenant_of`](Self::for_tenant_of).
    #[must_use]
    pub fn for_tenant(&self, tenant: &str) -> Self {
        let checked = self.unit.runtime().tenant_names.require_unambiguous();
        self.to(checked.map(|()| Audience::tenant_named(tenant)))
    }

    /// A notifier that reaches the tenant which `issuer` knows as `tenant`.
    #[must_use]
    pub fn for_tenant_of(&self, issuer: &str, tenant: &str) -> Self {
        self.to(Ok(Audience::tenant(issuer, tenant)))
    }

    /// A notifier that reaches every subscriber, for a resource that all callers share.
    #[must_use]
    pub fn for_all_tenants(&self) -> Self {
        self.to(Ok(Audience::ALL))
    }

    /// Tells the subscribers of exactly this URI to read it again. It never waits. In a call with
    /// a transaction they are told with the commit, and not at all after a rollback.
    ///
    /// It fails only if the notifier has no audience, or an ambiguous one.
    pub fn resource_updated(&self, uri: &str) -> Result<(), Error> {
        // Logged here too, for a caller that drops the result.
        let report = |error: &Error| tracing::error!(?error, "a resource update was not sent");
        let audience = self.audience.clone().inspect_err(report)?;
        self.unit.publish(Topic::resource(uri, audience));
        Ok(())
    }
}

impl fmt::Debug for Notifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Notifier").finish_non_exhaustive()
    }
}
