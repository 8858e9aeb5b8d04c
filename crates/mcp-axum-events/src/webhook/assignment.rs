//! Assigns a subscription to one instance. Its record names that instance's lease, and any other
//! takes it over once the lease has lapsed or been released.

use std::sync::Arc;

use mcp_axum::host::{Host, Lease, SignalWatch};
use mcp_axum::store::{Row, StoreError};
use mcp_axum::{Error, Principal};

use super::Webhooks;
use super::record::{SealedFields, WebhookKey, WebhookRecord, table};
use super::runner::{Assigned, Runner};
use crate::audience::StreamPair;
use crate::subscriber::Subscriber;
use crate::telemetry;

/// Why this instance does not deliver a subscription.
pub(super) enum SkipReason {
    /// With the lease that its record names.
    HeldBy(String),
    /// With the lease of an heir, which may turn out to be unable to deliver it.
    InheritedBy(String),
    /// Another release may have its event type or know its arguments, and gets some time to take it.
    UnknownEvent,
    Unreadable,
}

pub(super) enum Adoption {
    /// It is delivered here, or is gone.
    Settled,
    Skipped(SkipReason),
    /// Its record has changed since it was read.
    Outdated,
}

impl Webhooks {
    /// Starts a new subscription without waiting for a scan. If this fails, a scan starts it.
    pub(super) fn adopt_soon(self: &Arc<Self>, key: &WebhookKey) {
        let (this, key) = (self.clone(), key.clone());
        tokio::spawn(async move {
            if !matches!(this.adopt(&key, false).await, Ok(Adoption::Settled)) {
                this.unsettled.lock().insert(key);
            }
        });
    }

    /// Reads a subscription's record and starts to deliver it, or says why not.
    pub(super) async fn adopt(
        self: &Arc<Self>,
        key: &WebhookKey,
        has_waited: bool,
    ) -> Result<Adoption, Error> {
        loop {
            let changed = self.host.watch(&key.digest());
            let adoption = match self
                .host
                .background()
                .run(table(&self.host).get(&key.0))
                .await
            {
                Ok(Some(row)) => self.adopt_row(key, row, Some(changed), has_waited).await?,
                Ok(None) => Adoption::Settled,
                Err(outage) if outage.retry_after().is_some() => return Err(outage),
                Err(_) => Adoption::Skipped(SkipReason::Unreadable),
            };
            if !matches!(adoption, Adoption::Outdated) {
                return Ok(adoption);
            }
        }
    }

    /// `changed` has watched the record since before it was read.
    pub(super) async fn adopt_row(
        self: &Arc<Self>,
        key: &WebhookKey,
        Row {
            value: mut found,
            version,
        }: Row<WebhookRecord>,
        changed: Option<SignalWatch>,
        has_waited: bool,
    ) -> Result<Adoption, Error> {
        let (host, background) = (&self.host, self.host.background());
        if self.stopping.is_cancelled() || self.running.lock().get(key) == Some(&found.salt) {
            return Ok(Adoption::Settled);
        }
        let other = found.lease.as_ref().filter(|lease| !host.holds(lease));
        let is_inherited = other.is_some();
        if let Some(lease) = other {
            if self.is_held_elsewhere(lease).await? {
                return Ok(Adoption::Skipped(SkipReason::HeldBy(lease.clone())));
            }
            let heir = self.heir(lease, key).await?;
            if !host.holds(&heir) {
                return Ok(Adoption::Skipped(SkipReason::InheritedBy(heir)));
            }
        }
        let (terms, who, streams) = match self.open(key, &found, has_waited) {
            Ok(opened) => opened,
            Err(reason) => {
                // It is left to whichever instance can deliver it.
                if found.lease.take_if(|_| is_inherited).is_some()
                    && !background
                        .run(found.write(host, key, Some(version)))
                        .await?
                {
                    return Ok(Adoption::Outdated);
                }
                return Ok(Adoption::Skipped(reason));
            }
        };
        let lease = self.lease().await?;
        // Two attempts here can overlap. The guard is taken first, so that the loser writes nothing.
        let Some(guard) = RunningGuard::take(self, key, &found) else {
            return Ok(Adoption::Settled);
        };
        if !is_inherited {
            found.lease = Some(lease.id.clone());
            if !background
                .run(found.write(host, key, Some(version)))
                .await?
            {
                return Ok(Adoption::Outdated);
            }
        }
        let assigned = Assigned {
            key: key.clone(),
            stored: found,
            terms,
            lease,
            changed,
        };
        let runner = Runner::new(self.clone(), assigned, &who, &streams).await?;
        self.runners.spawn(async move {
            runner.run().await;
            let (this, key) = (guard.webhooks.clone(), guard.key.clone());
            drop(guard);
            this.unsettled.lock().insert(key);
        });
        Ok(Adoption::Settled)
    }

    fn open(
        &self,
        key: &WebhookKey,
        record: &WebhookRecord,
        has_waited: bool,
    ) -> Result<(SealedFields, Principal, StreamPair), SkipReason> {
        let terms = record
            .terms(&self.host, key)
            .ok_or(SkipReason::Unreadable)?;
        let who = Host::restore_principal(terms.principal.clone()).ok_or(SkipReason::Unreadable)?;
        let kind = self.event_types.get(record.event.as_str()).cloned();
        let audience = kind.as_ref().map(|kind| kind.rules.audience);
        let fits = |kind| Subscriber::new(kind, None, terms.arguments.clone()).is_ok();
        if !has_waited && !kind.is_some_and(fits) {
            return Err(SkipReason::UnknownEvent);
        }
        let streams = StreamPair::new(&record.event, audience.unwrap_or_default(), Some(&who));
        Ok((terms, who, streams))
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

    pub(super) async fn lease(&self) -> Result<Arc<Lease>, StoreError> {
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
