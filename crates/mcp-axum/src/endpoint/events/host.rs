use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::auth::{Principal, StoredPrincipal};
use crate::error::Error;
use crate::runtime::{Lease, Runtime, SignalWatch};
use crate::store::{Store, StoreError};
use crate::util::digest::Digest;

/// The endpoint, as its events see it. It holds no handler, so a handler can hold it.
#[derive(Debug, Clone)]
pub struct Host {
    pub(in crate::endpoint) runtime: Arc<Runtime>,
    /// Whether what it seals still opens after a restart.
    pub has_lasting_key: bool,
}

impl Host {
    /// Lets [`UnitOfWork::events`](super::UnitOfWork::events) find it, for as long as it lives.
    pub fn register(&self, events: &Arc<impl Any + Send + Sync>) {
        let events = Arc::downgrade(events);
        self.runtime.events.get_or_init(|| events);
    }

    pub fn store(&self) -> &Arc<dyn Store> {
        &self.runtime.store
    }

    pub fn authenticates(&self) -> bool {
        self.runtime.settings.policy.authenticates
    }

    pub fn note_subscriber(&self, who: Option<&Principal>) {
        self.runtime.tenant_names.note_subscriber(who);
    }

    /// Fails if a tenant's name needs its issuer to identify it.
    pub fn require_unambiguous_tenants(&self) -> Result<(), Error> {
        self.runtime.tenant_names.require_unambiguous()
    }

    pub fn keep_alive(&self) -> Duration {
        self.runtime.settings.keep_alive
    }

    /// Fires when a shutdown starts.
    pub fn closing(&self) -> &CancellationToken {
        &self.runtime.quotas.closing
    }

    /// Starts a task that a shutdown waits a moment for.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let awaited = self.runtime.winding_up.subscribe();
        tokio::spawn(async move {
            task.await;
            drop(awaited);
        });
    }

    pub fn seal(&self, context: &Digest, lifetime: Duration, text: &[u8]) -> Result<String, Error> {
        self.runtime.sealer.seal(context, lifetime, text)
    }

    pub fn unseal(&self, context: &Digest, sealed: &str) -> Option<Vec<u8>> {
        self.runtime.sealer.open(context, sealed)
    }

    /// All of a principal but its token's expiry.
    pub fn save_principal(who: &Principal) -> Value {
        json!(StoredPrincipal::all_of(who))
    }

    pub fn restore_principal(saved: Value) -> Option<Principal> {
        serde_json::from_value(saved)
            .ok()
            .map(StoredPrincipal::restore)
    }

    /// Tells every instance that this one is alive, until it is dropped.
    pub async fn lease(&self) -> Result<Arc<Lease>, StoreError> {
        self.runtime.presence.lease(self.store()).await
    }

    /// Whether the lease is that of another instance, which is alive.
    pub async fn is_held_elsewhere(&self, lease: &str) -> Result<bool, StoreError> {
        let presence = &self.runtime.presence;
        Ok(!presence.holds(lease) && presence.is_alive(&**self.store(), lease).await?)
    }

    /// Starts to hear the signals of other instances, at first use.
    pub async fn listen(&self) {
        self.runtime.hub.listen().await;
    }

    pub async fn signal(&self, signal: &Digest) -> Result<(), StoreError> {
        self.runtime.hub.signal(signal).await
    }

    pub fn signal_locally(&self, signal: &Digest) {
        self.runtime.hub.signal_locally(signal);
    }

    pub fn watch(&self, signal: &Digest) -> SignalWatch {
        self.runtime.hub.watch_signal(signal)
    }

    /// Is signalled when `who` is revoked or its grant ends.
    pub fn watch_revocation(&self, who: &Principal) -> Option<Box<SignalWatch>> {
        self.runtime.watch_revocation(who)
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
}
