//! Assigns a subscription to one instance. Its record names that instance's lease, and any other
//! takes it over once the lease has lapsed or been released.

use std::sync::Arc;

use mcp_axum::Error;
use mcp_axum::host::{Host, Lease};
use mcp_axum::store::{Row, StoreError};

use super::Webhooks;
use super::record::{WebhookKey, WebhookRecord, table};
use super::runner::Runner;
use crate::audience::StreamPair;
use crate::subscriber::Subscriber;
use crate::telemetry;

/// Why this instance does not deliver a subscription.
pub(super) enum SkipReason {
    /// With the streams that it follows, if this instance can tell.
    HeldBy(String, Option<StreamPair>),
    /// Another release may have its event type or know its arguments, and gets some time to take it.
    UnknownEvent,
    Unreadable,
}

impl Webhooks {
    /// Starts a new subscription without waiting for a scan. If this fails, a scan starts it.
    pub(super) fn adopt_soon(self: &Arc<Self>, key: &WebhookKey) {
        let (this, key) = (self.clone(), key.clone());
        tokio::spawn(async move {
            if !matches!(this.adopt(&key, false).await, Ok(None)) {
                this.unsettled.lock().insert(key);
            }
        });
    }

    /// Starts to deliver a subscription, or says why it is skipped.
    pub(super) async fn adopt(
        self: &Arc<Self>,
        key: &WebhookKey,
        has_waited: bool,
    ) -> Result<Option<SkipReason>, Error> {
        let (host, background) = (&self.host, self.host.background());
        loop {
            let changed = host.watch(&key.digest());
            let Row {
                value: mut found,
                version,
            } = match background.run(table(host).get(&key.0)).await {
                Ok(Some(row)) => row,
                Ok(None) => return Ok(None),
                Err(outage) if outage.retry_after().is_some() => return Err(outage),
                Err(_) => return Ok(Some(SkipReason::Unreadable)),
            };
            if self.stopping.is_cancelled() || self.running.lock().get(key) == Some(&found.salt) {
                return Ok(None);
            }
            let opened = found.terms(host, key).and_then(|terms| {
                let who = Host::restore_principal(terms.principal.clone())?;
                Some((terms, who))
            });
            let kind = self.event_types.get(found.event.as_str()).cloned();
            let audience = kind
                .as_ref()
                .map(|kind| kind.rules.audience)
                .unwrap_or_default();
            let streams = |who: &_| StreamPair::new(&found.event, audience, Some(who));
            if let Some(lease) = &found.lease
                && self.is_held_elsewhere(lease).await?
            {
                let streams = opened.map(|(_, who)| streams(&who));
                return Ok(Some(SkipReason::HeldBy(lease.clone(), streams)));
            }
            let Some((terms, who)) = opened else {
                return Ok(Some(SkipReason::Unreadable));
            };
            let fits = |kind| Subscriber::new(kind, None, terms.arguments.clone()).is_ok();
            if !has_waited && !kind.is_some_and(fits) {
                return Ok(Some(SkipReason::UnknownEvent));
            }
            let (streams, lease) = (streams(&who), self.lease().await?);
            // Two attempts here can overlap. The guard is taken first, so that the loser writes nothing.
            let Some(guard) = RunningGuard::take(self, key, &found) else {
                return Ok(None);
            };
            found.lease = Some(lease.id.clone());
            if !background
                .run(found.write(host, key, Some(version)))
                .await?
            {
                continue;
            }
            let runner = Runner::new(
                self.clone(),
                key.clone(),
                found,
                terms,
                &who,
                &streams,
                changed,
            )
            .await?;
            self.runners.spawn(async move {
                runner.run().await;
                let (this, key) = (guard.webhooks.clone(), guard.key.clone());
                drop((guard, lease));
                this.unsettled.lock().insert(key);
            });
            return Ok(None);
        }
    }

    /// The store is asked once in a scan for each lease.
    pub(super) async fn is_held_elsewhere(&self, lease: &str) -> Result<bool, StoreError> {
        if let Some(is_held) = self.held_elsewhere.lock().get(lease) {
            return Ok(*is_held);
        }
        let asking = self.host.is_held_elsewhere(lease);
        let is_held = self.host.background().run_upkeep(asking).await?;
        self.held_elsewhere.lock().insert(lease.to_owned(), is_held);
        Ok(is_held)
    }

    async fn lease(&self) -> Result<Arc<Lease>, StoreError> {
        let mut held = self.lease.lock().await;
        let lease = match held.take() {
            Some(lease) => lease,
            None => {
                self.host
                    .background()
                    .run(self.host.exclusive_lease())
                    .await?
            }
        };
        Ok(held.insert(lease).clone())
    }
}

/// Keeps a subscription in `Webhooks::running` until it is dropped.
struct RunningGuard {
    webhooks: Arc<Webhooks>,
    key: WebhookKey,
    salt: String,
}

impl RunningGuard {
    fn take(webhooks: &Arc<Webhooks>, key: &WebhookKey, record: &WebhookRecord) -> Option<Self> {
        let mut running = webhooks.running.lock();
        let held = running.insert(key.clone(), record.salt.clone());
        telemetry::webhooks_running(running.len());
        (held.as_ref() != Some(&record.salt)).then(|| Self {
            webhooks: webhooks.clone(),
            key: key.clone(),
            salt: record.salt.clone(),
        })
    }
}

impl Drop for RunningGuard {
    fn drop(&mut self) {
        let mut running = self.webhooks.running.lock();
        if running.get(&self.key) == Some(&self.salt) {
            running.remove(&self.key);
        }
        telemetry::webhooks_running(running.len());
    }
}
