//! The issuers that a revocable endpoint knows, so that revoking under a wrong one is an error.
//!
//! A login, or a verifier that lists no issuers, shows its issuer only in its principals. So the
//! first caller of each leaves an empty record under `issuer:DIGEST`, for the other instances.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;

use super::Runtime;
use crate::store::{StoreError, Write};
use crate::util::{digest, hex};

const LIFETIME: Duration = Duration::from_hours(10 * 365 * 24);

pub(super) type Issuers = RwLock<BTreeSet<String>>;

fn key(issuer: &str) -> String {
    format!("issuer:{}", hex::encode(digest::of(&[issuer.as_bytes()])))
}

impl Runtime {
    /// Remembers the issuer of a caller who was let in. The request does not wait for the store.
    pub(crate) fn note_issuer(self: &Arc<Self>, issuer: &str) {
        if self.issuers.read().contains(issuer) || !self.issuers.write().insert(issuer.to_owned()) {
            return;
        }
        let write = Write::put(key(issuer), None, Vec::new(), LIFETIME);
        let (store, runtime) = (self.store.clone(), Arc::downgrade(self));
        tokio::spawn(async move {
            while store.write(&write).await.is_err() && runtime.strong_count() > 0 {
                tokio::time::sleep(Duration::from_secs(5)).await;
            }
        });
    }

    pub(crate) async fn knows_issuer(&self, issuer: &str) -> Result<bool, StoreError> {
        let is_known_here = self.issuers.read().contains(issuer);
        Ok(is_known_here || self.store.get(&key(issuer)).await?.is_some())
    }
}
