//! The issuers that a revocable endpoint knows, so that revoking under a wrong one is an error.
//!
//! A login, or a verifier that lists no issuers, shows its issuer only in its principals. So the
//! first caller of each leaves an empty record under `issuer:DIGEST`, for the other instances.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;

use super::{Backoff, Runtime};
use crate::store::{Index, StoreError};
use crate::util::{digest, hex};

const LIFETIME: Duration = Duration::from_hours(10 * 365 * 24);

pub(super) type Issuers = RwLock<BTreeSet<String>>;

fn id(issuer: &str) -> String {
    hex::encode(digest::of(&[issuer.as_bytes()]))
}

impl Runtime {
    fn known_issuers(&self) -> Index<'_> {
        Index::new(&*self.store, "issuer:")
    }

    /// Remembers the issuer of a caller who was let in. The request does not wait for the store.
    pub(crate) fn note_issuer(self: &Arc<Self>, issuer: &str) {
        if self.issuers.read().contains(issuer) || !self.issuers.write().insert(issuer.to_owned()) {
            return;
        }
        let (id, runtime) = (id(issuer), Arc::downgrade(self));
        tokio::spawn(async move {
            let mut backoff = Backoff::up_to(Duration::from_secs(30));
            while let Some(runtime) = runtime.upgrade()
                && (runtime
                    .background
                    .run(runtime.known_issuers().insert(&id, LIFETIME))
                    .await)
                    .is_err()
            {
                drop(runtime);
                backoff.wait().await;
            }
        });
    }

    pub(crate) async fn knows_issuer(&self, issuer: &str) -> Result<bool, StoreError> {
        let is_known_here = self.issuers.read().contains(issuer);
        Ok(is_known_here || self.known_issuers().contains(&id(issuer)).await?)
    }
}
