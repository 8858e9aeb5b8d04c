//! Assigns each subscription to one instance. Its record names that instance's
//! lease, and any other takes it over once the lease has lapsed.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use mcp_axum::Error;
use mcp_axum::store::record::{decode, digest};
use tokio::time::{Instant, timeout};

use super::Webhooks;
use super::record::{PREFIX, WebhookKey, WebhookRecord};
use super::runner::Runner;
use crate::subscriber::Subscriber;
use crate::telemetry;

const SCAN: Duration = Duration::from_secs(2);
/// How long the reason for skipping a record is cached, while its lease lives.
const MEMORY: Duration = Duration::from_secs(30);
const PAGE: usize = 1000;

/// The signal that an instance is shutting down and has released its subscriptions.
static RELEASED: LazyLock<[u8; 32]> = LazyLock::new(|| digest(&[b"webhooks released"]));

/// Why this instance does not deliver a subscription.
enum SkipReason {
    HeldBy(String),
    /// Another release may have its event type or know its arguments, and gets some time to take it.
    UnknownEvent,
    Unreadable,
}

type Skipped = HashMap<WebhookKey, (SkipReason, Instant)>;

impl Webhooks {
    pub(crate) fn start(self: &Arc<Self>) {
        let scanning = self.clone().keep_scanning();
        tokio::spawn(self.stopping.clone().run_until_cancelled_owned(scanning));
    }

    pub(crate) fn stop(&self) {
        self.stopping.cancel();
    }

    /// Starts a new subscription without waiting for the next scan. If this fails, that scan starts
    /// it.
    pub(super) fn adopt_soon(self: &Arc<Self>, key: &WebhookKey) {
        let (this, key) = (self.clone(), key.clone());
        tokio::spawn(async move { this.adopt(&key, false).await.ok() });
    }

    async fn keep_scanning(self: Arc<Self>) {
        let (mut seen, mut released) = (Skipped::new(), self.host.watch(&RELEASED));
        loop {
            if let Err(error) = self.scan(&mut seen).await {
                tracing::warn!(?error, "webhook subscriptions cannot be read; trying again");
            }
            if !seen.is_empty() {
                self.host.listen().await;
            }
            if timeout(SCAN, released.signalled()).await.is_ok() {
                seen.retain(|_, (left, _)| !matches!(left, SkipReason::HeldBy(_)));
            }
        }
    }

    async fn scan(self: &Arc<Self>, seen: &mut Skipped) -> Result<(), Error> {
        let (mut earlier, mut after) = (std::mem::take(seen), String::new());
        let mut leases = HashMap::new();
        loop {
            let keys = self.host.store().keys(PREFIX, &after, PAGE).await?;
            for key in keys.iter().cloned().map(WebhookKey) {
                if self.running.lock().contains_key(&key) {
                    continue;
                }
                let known = earlier.remove(&key);
                let stands = match &known {
                    Some((_, since)) if since.elapsed() >= MEMORY => false,
                    Some((SkipReason::HeldBy(lease), _)) => match leases.get(lease) {
                        Some(is_held) => *is_held,
                        None => {
                            let is_held = self.host.is_held_elsewhere(lease).await?;
                            *leases.entry(lease.clone()).or_insert(is_held)
                        }
                    },
                    other => other.is_some(),
                };
                let has_waited = matches!(known, Some((SkipReason::UnknownEvent, _)));
                let was_unreadable = matches!(known, Some((SkipReason::Unreadable, _)));
                let left = match stands {
                    true => known,
                    false => (self.adopt(&key, has_waited).await?).map(|it| (it, Instant::now())),
                };
                if matches!(left, Some((SkipReason::Unreadable, _))) && !was_unreadable {
                    let subscription = key.id();
                    tracing::warn!(
                        subscription,
                        "a webhook subscription does not open, and is not delivered; was a sealing key dropped?"
                    );
                }
                seen.extend(left.map(|left| (key, left)));
            }
            match keys.into_iter().nth(PAGE - 1) {
                Some(last) => after = last,
                None => return Ok(()),
            }
        }
    }

    /// Starts to deliver a subscription, or says why it is skipped.
    async fn adopt(
        self: &Arc<Self>,
        key: &WebhookKey,
        has_waited: bool,
    ) -> Result<Option<SkipReason>, Error> {
        let host = &self.host;
        let Some(record) = host.store().get(&key.0).await? else {
            return Ok(None);
        };
        let Ok(mut found) = decode::<WebhookRecord>(&record) else {
            return Ok(Some(SkipReason::Unreadable));
        };
        if self.stopping.is_cancelled() || self.running.lock().get(key) == Some(&found.salt) {
            return Ok(None);
        }
        if let Some(lease) = &found.lease
            && host.is_held_elsewhere(lease).await?
        {
            return Ok(Some(SkipReason::HeldBy(lease.clone())));
        }
        let Some(terms) = found.terms(host, key) else {
            return Ok(Some(SkipReason::Unreadable));
        };
        let kind = self.event_types.get(found.event.as_str()).cloned();
        let fits = |kind| Subscriber::new(kind, None, terms.arguments.clone()).is_ok();
        if !has_waited && !kind.is_some_and(fits) {
            return Ok(Some(SkipReason::UnknownEvent));
        }
        let lease = host.lease().await?;
        // Two attempts here can overlap. The guard is taken first, so that the loser writes nothing.
        let Some(guard) = RunningGuard::take(self, key, &found.salt) else {
            return Ok(None);
        };
        found.lease = Some(lease.id.clone());
        if found.write(host, key, Some(record.version)).await? {
            let runner = Runner::new(self.clone(), key.clone(), found, terms).await?;
            let this = self.clone();
            host.spawn(async move {
                runner.run().await;
                drop((guard, lease));
                if this.stopping.is_cancelled() && this.running.lock().is_empty() {
                    // Without this, the others wait for the lease to lapse.
                    let _ = this.host.signal(&RELEASED).await;
                }
            });
        }
        Ok(None)
    }
}

/// Keeps a subscription in `Webhooks::running` until it is dropped.
struct RunningGuard {
    webhooks: Arc<Webhooks>,
    key: WebhookKey,
    salt: String,
}

impl RunningGuard {
    fn take(webhooks: &Arc<Webhooks>, key: &WebhookKey, salt: &str) -> Option<Self> {
        let mut running = webhooks.running.lock();
        let held = running.insert(key.clone(), salt.to_owned());
        telemetry::webhooks_running(running.len());
        (held.as_deref() != Some(salt)).then(|| Self {
            webhooks: webhooks.clone(),
            key: key.clone(),
            salt: salt.to_owned(),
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
