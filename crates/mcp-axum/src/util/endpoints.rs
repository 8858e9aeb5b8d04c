use std::any::Any;
use std::sync::{Arc, Weak};

use parking_lot::RwLock;

/// The endpoints of this process that were built on one store or verifier, which keeps this and
/// shares it between its clones. By it a [`TxLayer`](crate::layer::TxLayer) finds their events and their
/// queue for transactions, and sign-in finds their activity log.
#[derive(Debug, Default)]
pub struct Endpoints(RwLock<Vec<Weak<dyn Any + Send + Sync>>>);

impl Endpoints {
    pub(crate) fn add<T: Any + Send + Sync>(&self, endpoint: &Arc<T>) {
        let mut endpoints = self.0.write();
        endpoints.retain(|endpoint| endpoint.strong_count() > 0);
        endpoints.push(Arc::downgrade(endpoint) as _);
    }

    /// The one that was built last, of those that are `wanted`.
    pub(crate) fn last<T: Any + Send + Sync>(
        &self,
        wanted: impl Fn(&Arc<T>) -> bool,
    ) -> Option<Arc<T>> {
        let endpoints = self.0.read();
        let alive = endpoints
            .iter()
            .filter_map(|it| it.upgrade()?.downcast().ok());
        alive.rev().find(wanted)
    }
}
