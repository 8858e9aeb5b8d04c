//! An index of the subscriptions whose receivers fail, so that a list of them reads no others.
//!
//! Its keys are `failing-webhook:TENANT/SALT/OWNER:ID`. A runner adds and removes its own. The
//! subscription's record says what is true, so a key that a kill leaves behind only costs a read.

use std::time::{Duration, UNIX_EPOCH};

use data_encoding::HEXLOWER;
use futures_util::{StreamExt, TryStreamExt, stream};
use mcp_axum::host::{Host, warn_repeated};
use mcp_axum::operations::FailingWebhook;
use mcp_axum::store::record::digest;
use mcp_axum::store::{Change, Index, Table};
use mcp_axum::{Error, Principal};

use super::Webhooks;
use super::record::{WebhookKey, WebhookRecord, table};

const PREFIX: &str = "failing-webhook:";
/// The most pages of keys that a list picks from.
const MOST_PAGES: usize = 50;
const READS_AT_ONCE: usize = 4;

/// A runner's key in the index.
pub(super) struct FailingMark {
    id: String,
    /// When the key expires, if this runner has written it.
    written_until_ms: Option<u64>,
}

fn tenant_prefix(tenant: Option<&str>) -> String {
    let tenant = digest(&[tenant.unwrap_or_default().as_bytes()]);
    format!("{}/", HEXLOWER.encode(&tenant[..12]))
}

impl FailingMark {
    pub(super) fn new(key: &WebhookKey, record: &WebhookRecord, who: &Principal) -> Self {
        Self {
            id: format!("{}{}/{}", tenant_prefix(who.tenant()), record.salt, key.0),
            written_until_ms: None,
        }
    }

    /// Makes the index agree with the record. If that fails, delivery goes on and the next call
    /// tries again.
    pub(super) async fn follow(&mut self, webhooks: &Webhooks, record: &WebhookRecord) {
        let wanted = record.status.failure.map(|_| record.expires_at_ms);
        if wanted == self.written_until_ms {
            return;
        }
        let (store, lifetime) = (&**webhooks.host.store(), record.time_left());
        let writing = async {
            let put = |_| Ok((Change::Put((), lifetime), ()));
            match wanted {
                Some(_) => {
                    Table::new(store, PREFIX)
                        .update_from(&self.id, None, put)
                        .await
                }
                None => remove(&webhooks.host, &self.id).await,
            }
        };
        let _turn = webhooks.failing_turns.lock().await;
        match webhooks.host.background().run(Box::pin(writing)).await {
            Ok(()) => self.written_until_ms = wanted,
            Err(error) => warn_repeated("the list of failing webhooks is behind", &error),
        }
    }

    /// For a runner that stops. The key stays if the subscription has only moved to another.
    pub(super) async fn release(&self, webhooks: &Webhooks) {
        if self.written_until_ms.is_some() {
            let _turn = webhooks.failing_turns.lock().await;
            let reading = Box::pin(subscription_of(&webhooks.host, &self.id));
            let _ = webhooks.host.background().run(reading).await;
        }
    }
}

async fn remove(host: &Host, id: &str) -> Result<(), Error> {
    Index::new(&**host.store(), PREFIX).remove(id).await?;
    Ok(())
}

/// Reads the subscription that a key names, and removes the key if that has ended.
async fn subscription_of(
    host: &Host,
    id: &str,
) -> Result<Option<(WebhookKey, WebhookRecord)>, Error> {
    let mut parts = id.splitn(3, '/').skip(1);
    let (salt, key) = (parts.next(), parts.next().unwrap_or_default());
    let found = match table(host).get(key).await {
        Ok(found) => found.map(|row| row.value),
        Err(outage) if outage.retry_after().is_some() => return Err(outage),
        // A later release wrote it.
        Err(_) => return Ok(None),
    };
    match found.filter(|record| Some(&*record.salt) == salt) {
        Some(record) => Ok(Some((WebhookKey(key.to_owned()), record))),
        None => remove(host, id).await.map(|()| None),
    }
}

impl Webhooks {
    /// At most [`FailingWebhook::MOST`], of one tenant or of all.
    pub(crate) async fn failing(&self, tenant: Option<&str>) -> Result<Vec<FailingWebhook>, Error> {
        let ids = self.failing_ids(tenant).await?;
        // Tenants take turns, so that one with many does not hide the others.
        let tenants = ids.chunk_by(|one, other| one.split('/').next() == other.split('/').next());
        let mut ranked: Vec<_> = tenants.flat_map(|ids| ids.iter().enumerate()).collect();
        ranked.sort_unstable();
        ranked.truncate(FailingWebhook::MOST);
        let reads = Vec::from_iter(ranked.iter().map(|(_, id)| subscription_of(&self.host, id)));
        let found: Vec<_> = stream::iter(reads)
            .buffered(READS_AT_ONCE)
            .try_collect()
            .await?;
        let found = found.iter().flatten();
        Ok(found
            .filter_map(|(key, record)| self.describe(key, record))
            .collect())
    }

    async fn failing_ids(&self, tenant: Option<&str>) -> Result<Vec<String>, Error> {
        let start = tenant.map(|_| tenant_prefix(tenant)).unwrap_or_default();
        let (prefix, mut ids) = (format!("{PREFIX}{start}"), Vec::<String>::new());
        let index = Index::new(&**self.host.store(), &prefix);
        for _ in 0..MOST_PAGES {
            // Each page starts at the next tenant.
            let last = ids.last().and_then(|id| id.split('/').next());
            let after = last.map(|tenant| format!("{tenant}/~")).unwrap_or_default();
            let page = index.ids(&after, FailingWebhook::MOST).await?;
            ids.extend(page.iter().map(|rest| format!("{start}{rest}")));
            if page.len() < FailingWebhook::MOST || tenant.is_some() {
                break;
            }
        }
        Ok(ids)
    }

    fn describe(&self, key: &WebhookKey, record: &WebhookRecord) -> Option<FailingWebhook> {
        let (failure, since_ms) = record.status.failure?;
        let terms = record.terms(&self.host, key)?;
        let who = Host::restore_principal(terms.principal)?;
        let time = |ms| UNIX_EPOCH + Duration::from_millis(ms);
        let mut webhook = FailingWebhook::new(key.id(), &who, failure.name(), time(since_ms));
        webhook.event.clone_from(&record.event);
        if let Ok(url) = self.client.reach().check(&terms.url) {
            let port = url.port().map(|port| format!(":{port}"));
            webhook.host = [
                url.host_str().unwrap_or_default(),
                &port.unwrap_or_default(),
            ]
            .concat();
        }
        webhook.is_suspended = record.status.is_suspended;
        webhook.delivered_at = record.status.delivered_at_ms.map(time);
        Some(webhook)
    }
}
