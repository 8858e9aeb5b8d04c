use std::sync::Arc;
use std::time::Duration;

use super::{Background, Host, Lease, SignalWatch};
use crate::error::Error;
use crate::store::{Store, StoreError};

/// What instances share: the store, sealing, leases and the bus.
impl Host {
    /// The endpoint's store. Give your keys a prefix of their own.
    pub fn store(&self) -> &Arc<dyn Store> {
        &self.runtime.store
    }

    /// The way to the store for work that no caller waits for.
    pub fn background(&self) -> &Background {
        &self.runtime.background
    }

    /// Encrypts `text`, so that it opens only with the same `context`, and within `lifetime`.
    pub fn seal(
        &self,
        context: &[u8; 32],
        lifetime: Duration,
        text: &[u8],
    ) -> Result<String, Error> {
        self.runtime.sealer.seal(context, lifetime, text)
    }

    /// Opens what any instance has sealed.
    pub fn unseal(&self, context: &[u8; 32], sealed: &str) -> Option<Vec<u8>> {
        self.runtime.sealer.open(context, sealed)
    }

    /// Whether what is sealed still opens after a restart.
    pub fn has_lasting_key(&self) -> bool {
        self.runtime.settings.has_lasting_key
    }

    /// Tells every instance that this one is alive, until the lease is dropped.
    pub async fn lease(&self) -> Result<Arc<Lease>, StoreError> {
        self.runtime.leases.lease(self.store()).await
    }

    /// A lease that no other work shares, so that it can be [released](Lease::release).
    pub async fn exclusive_lease(&self) -> Result<Arc<Lease>, StoreError> {
        self.runtime.leases.make_lease(self.store(), false).await
    }

    /// Whether the lease with this id is this instance's own.
    pub fn holds(&self, lease: &str) -> bool {
        self.runtime.leases.holds(lease)
    }

    /// Whether some instance still holds the lease with this id.
    pub async fn is_alive(&self, lease: &str) -> Result<bool, StoreError> {
        self.runtime.leases.is_alive(&**self.store(), lease).await
    }

    /// Whether another instance holds it.
    pub async fn is_held_elsewhere(&self, lease: &str) -> Result<bool, StoreError> {
        Ok(!self.holds(lease) && self.is_alive(lease).await?)
    }

    /// Whether signals reach other instances.
    pub fn has_bus(&self) -> bool {
        self.runtime.hub.has_bus()
    }

    /// Starts to hear the signals of other instances. Only the first call waits.
    pub async fn listen(&self) {
        self.runtime.hub.listen().await;
    }

    /// Wakes the watchers of `signal` on every instance. A signal is only a name, which anyone who
    /// reads the bus sees. Its last 16 bytes must not all be zero.
    pub async fn signal(&self, signal: &[u8; 32]) -> Result<(), StoreError> {
        self.runtime.hub.signal(signal).await
    }

    /// Wakes those on this instance alone.
    pub fn signal_locally(&self, signal: &[u8; 32]) {
        self.runtime.hub.signal_locally(signal);
    }

    /// Sees `signal` from now on: from other instances too, after [`listen`](Self::listen).
    pub fn watch(&self, signal: &[u8; 32]) -> SignalWatch {
        self.runtime.hub.watch_signal(signal)
    }
}
