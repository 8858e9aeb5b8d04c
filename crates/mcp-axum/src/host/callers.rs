use std::collections::BTreeSet;
use std::time::SystemTime;

use futures_util::FutureExt;
use serde_json::{Value, json};

use super::{Host, Permit, SignalWatch};
use crate::auth::{Principal, StoredPrincipal};
use crate::config::Work;
use crate::dispatch::check_subscription;
use crate::error::Error;
use crate::store::StoreError;
use crate::util::clock::bounded;
use crate::util::race::first;

/// Callers: their quotas, and the end of their access.
impl Host {
    /// Counts work that is not [sent](Self::send) as one of the caller's calls.
    pub async fn admit_call(&self, who: Option<&Principal>) -> Result<Permit, Error> {
        self.admit(Work::Call, who).await
    }

    /// Counts a stream that is not [sent](Self::send) as one of the caller's subscriptions.
    pub async fn admit_subscription(&self, who: Option<&Principal>) -> Result<Permit, Error> {
        self.admit(Work::Subscription, who).await
    }

    async fn admit(&self, work: Work, who: Option<&Principal>) -> Result<Permit, Error> {
        let mut permit = self.runtime.quotas.admit(work, who)?;
        permit.confirm().await.map(|()| permit)
    }

    /// Refuses more URIs, or longer ones, than one subscription may have.
    pub fn check_subscription(&self, uris: &BTreeSet<String>) -> Result<(), Error> {
        check_subscription(uris.iter(), &self.runtime.settings.limits)
    }

    /// Waits until the caller's token expires or is revoked, and gives the error that says so.
    pub async fn access_ended(&self, who: Option<&Principal>) -> Error {
        let revoked = async {
            who.and_then(|who| self.runtime.watch_revocation(who))?
                .signalled()
                .await;
            Some(Error::revoked())
        };
        let expired = async {
            let left = who?.expires_at()?.duration_since(SystemTime::now());
            tokio::time::sleep(bounded(left.unwrap_or_default())).await;
            Some(Error::token_expired())
        };
        let or_never = async |ended: Option<Error>| match ended {
            Some(error) => error,
            None => std::future::pending().await,
        };
        first(revoked.then(or_never), expired.then(or_never)).await
    }

    /// Is signalled when `who` is revoked or its grant ends. It is `None` if neither can happen.
    ///
    /// An instance checks only ten grants a second for these watches, so ask
    /// [`is_revoked`](Self::is_revoked) before you act for `who`.
    pub fn watch_revocation(&self, who: &Principal) -> Option<Box<SignalWatch>> {
        self.runtime.watch_revocation_while_idle(who)
    }

    /// Whether a revocation, or the end of its grant, ends what `who` asked for at that time.
    pub async fn is_revoked(&self, who: &Principal, asked_at_ms: u64) -> Result<bool, StoreError> {
        let runtime = &self.runtime;
        if runtime.has_grant_ended(who).await? {
            return Ok(true);
        }
        if !runtime.settings.revocable {
            return Ok(false);
        }
        runtime.follow_revocations().await?;
        Ok(runtime.is_revoked(who) || runtime.is_revoked_since(who, asked_at_ms / 1000))
    }

    /// Whether `who` has a grant that can no longer be checked once the principal has been saved.
    pub fn loses_grant_when_saved(&self, who: &Principal) -> bool {
        who.grant().is_some() && self.runtime.restored_grant(who).is_none()
    }

    /// All of a principal but its token's expiry, for work that outlives its request.
    pub fn save_principal(who: &Principal) -> Value {
        json!(StoredPrincipal::all_of(who))
    }

    /// Reads what [`save_principal`](Self::save_principal) wrote.
    pub fn restore_principal(saved: Value) -> Option<Principal> {
        let stored = serde_json::from_value(saved).ok();
        stored.map(StoredPrincipal::restore)
    }

    /// Notes the issuer of a caller who will be told of things by its tenant's name.
    pub fn note_subscriber(&self, who: Option<&Principal>) {
        self.runtime.tenant_names.note_subscriber(who);
    }

    /// Fails if callers come from several issuers, so that a name alone identifies no tenant.
    pub fn require_unambiguous_tenants(&self) -> Result<(), Error> {
        self.runtime.tenant_names.require_unambiguous()
    }
}
