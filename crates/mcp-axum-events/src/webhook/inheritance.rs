//! Takes over all the subscriptions of an instance that is gone, with a few writes.
//!
//! Their records go on naming the lease that has ended. For each sixteenth of them, a record
//! `webhook-heir:LEASE:DIGIT` names the lease of the instance that delivers them now, which then
//! puts its own lease in each record, one at a time.

use std::time::Duration;

use mcp_axum::Error;
use mcp_axum::store::Table;
use mcp_axum::store::record::Format;
use serde::{Deserialize, Serialize};

use super::Webhooks;
use super::record::WebhookKey;

/// After it, another instance can inherit the records that still name the old lease.
const LIFETIME: Duration = Duration::from_mins(2);

#[derive(Serialize, Deserialize)]
struct Heir {
    format: Format<1>,
    lease: String,
}

impl Webhooks {
    /// The lease of the instance that inherits `key` from the lease `ended`. It is this one's,
    /// unless another came first and is alive. The store is asked once in a scan.
    pub(super) async fn heir(&self, ended: &str, key: &WebhookKey) -> Result<String, Error> {
        let id = format!("{ended}:{}", key.0.get(..1).unwrap_or_default());
        if let Some(heir) = self.heirs.lock().get(&id) {
            return Ok(heir.clone());
        }
        let (store, background) = (&**self.host.store(), self.host.background());
        let heirs = Table::<Heir>::new(store, "webhook-heir:");
        let heir = loop {
            let found = background.run_upkeep(heirs.get(&id)).await?;
            let (found, version) = found.map(|row| (row.value, row.version)).unzip();
            if let Some(Heir { lease, .. }) = found
                && self.is_held_elsewhere(&lease).await?
            {
                break lease;
            }
            let own = Heir {
                format: Format,
                lease: self.lease().await?.id.clone(),
            };
            let write = heirs.put(&id, version, &own, LIFETIME)?;
            if background.run_upkeep(store.write(&write)).await? {
                break own.lease;
            }
        };
        self.heirs.lock().insert(id, heir.clone());
        Ok(heir)
    }
}
