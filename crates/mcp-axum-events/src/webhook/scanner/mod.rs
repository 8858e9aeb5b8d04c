//! Finds the subscriptions that no instance delivers, and releases this one's at a shutdown.
//!
//! A record is read once, and then only its lease is watched. So an idle scan is one page of keys
//! and one read for each other instance, however many subscriptions there are.

mod sweep;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use mcp_axum::Error;
use mcp_axum::host::{Lease, warn_repeated};
use mcp_axum::store::record::digest;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::Webhooks;
use super::assignment::{Adoption, SkipReason};
use super::record::{WebhookKey, table};

const SCAN: Duration = Duration::from_secs(2);
/// How long a record that this instance cannot deliver is left alone.
const PATIENCE: Duration = Duration::from_secs(30);
const PAGE: usize = 1000;
/// The adoptions in the queue of background work at once. Deliveries wait behind no more.
const BATCH: usize = 16;
/// The scans in the time that a dead instance's lease takes to lapse, and some more.
const RECENT_SCANS: usize = 15;
/// How long a shutdown waits for the runners to save their progress.
const LAST_SAVES: Duration = Duration::from_millis(1500);

/// The signal that an instance is shutting down and has released its subscriptions.
static RELEASED: LazyLock<[u8; 32]> = LazyLock::new(|| digest(&[b"webhooks released"]));

struct Scanner {
    webhooks: Arc<Webhooks>,
    skipped: BTreeMap<WebhookKey, (SkipReason, Instant)>,
    /// The subscriptions to adopt one by one.
    queue: BTreeSet<WebhookKey>,
    /// Unset while a sweep is due.
    swept_at: Option<Instant>,
    /// Where the last sweep began to look for events. The next scan looks again, for those that
    /// came while the log's tail did not follow the new runners yet.
    wake_from: Option<u64>,
    /// Where the next page of keys starts.
    after: String,
    /// The end of the log at each recent scan.
    heads: VecDeque<u64>,
}

impl Webhooks {
    pub(crate) fn start(self: &Arc<Self>) {
        let scanner = Scanner {
            webhooks: self.clone(),
            skipped: BTreeMap::new(),
            queue: BTreeSet::new(),
            swept_at: None,
            wake_from: None,
            after: String::new(),
            heads: VecDeque::new(),
        };
        let this = self.clone();
        self.host.spawn(async move {
            this.stopping.run_until_cancelled(scanner.run()).await;
            this.release().await;
        });
    }

    pub(crate) fn stop(&self) {
        self.stopping.cancel();
    }

    /// One write frees every subscription. If it fails, the lease lapses.
    async fn release(&self) {
        self.runners.close();
        let _ = timeout(LAST_SAVES, self.runners.wait()).await;
        if let Some(lease) = self.lease.lock().await.take()
            && lease.release().await.is_ok()
        {
            let _ = self.host.signal(&RELEASED).await;
        }
    }
}

impl Scanner {
    async fn run(mut self) {
        let host = self.webhooks.host.clone();
        // So that the first sweep knows which events are new.
        self.webhooks.log.wait_for_numbering().await;
        let (mut released, mut scan_at) = (host.watch(&RELEASED), Instant::now());
        loop {
            let was_released = match self.queue.is_empty() {
                true => timeout_at(scan_at, released.signalled()).await.is_ok(),
                false => released.signalled().now_or_never().is_some(),
            };
            self.swept_at.take_if(|_| was_released);
            let step = async {
                if was_released || scan_at <= Instant::now() {
                    self.scan().await?;
                    scan_at = Instant::now() + SCAN;
                }
                self.adopt_batch().await
            };
            if let Err(error) = step.await {
                warn_repeated(
                    "webhook subscriptions cannot be taken up; trying again",
                    &error,
                );
                host.background().store_is_up().await;
                sleep(Lease::GRACE).await;
            }
        }
    }

    async fn scan(&mut self) -> Result<(), Error> {
        let webhooks = self.webhooks.clone();
        self.heads.extend(*webhooks.log.head.lock());
        if self.heads.len() > RECENT_SCANS {
            self.heads.pop_front();
        }
        if let Ok(mut lease) = webhooks.lease.try_lock() {
            // With no runner, only this slot and the task that renews the lease hold it.
            lease.take_if(|lease| Arc::strong_count(lease) <= 2);
        }
        webhooks.held_elsewhere.lock().clear();
        webhooks.heirs.lock().clear();
        let mut wake_from = self.wake_from.take();
        if self.needs_sweep().await? {
            self.swept_at = None;
            self.sweep().await?;
            self.swept_at = Some(Instant::now());
            let has_inherited = (webhooks.heirs.lock().values()).any(|it| webhooks.host.holds(it));
            self.wake_from = self.heads.front().copied().filter(|_| has_inherited);
            wake_from = wake_from.or(self.wake_from);
        }
        if let Some(position) = wake_from {
            webhooks.log.wake_readers(position).await?;
        }
        if !self.skipped.is_empty() {
            webhooks.host.listen().await;
        }
        self.queue_overdue();
        while self.queue_new_in_page().await? && !self.after.is_empty() {}
        Ok(())
    }

    /// Queues what is worth another look. Unreadable records may stay so, and take turns.
    fn queue_overdue(&mut self) {
        let mut unreadable = Vec::new();
        for (key, (reason, since)) in &self.skipped {
            match reason {
                _ if since.elapsed() < PATIENCE => {}
                SkipReason::UnknownEvent => drop(self.queue.insert(key.clone())),
                SkipReason::Unreadable => unreadable.push((since, key)),
                SkipReason::HeldBy(_) | SkipReason::InheritedBy(_) => {}
            }
        }
        let oldest = unreadable.into_iter().min().map(|(_, key)| key.clone());
        let unsettled = std::mem::take(&mut *self.webhooks.unsettled.lock());
        self.queue.extend(unsettled.into_iter().chain(oldest));
    }

    /// Lists the next page of keys, and says whether any was new.
    async fn queue_new_in_page(&mut self) -> Result<bool, Error> {
        let host = &self.webhooks.host;
        let listing = table(host).ids(&self.after, PAGE);
        let ids = host.background().run_upkeep(listing).await?;
        let keys: Vec<_> = ids.into_iter().map(WebhookKey).collect();
        let last = keys.get(PAGE - 1).cloned();
        let next = last.clone().map(|key| key.0).unwrap_or_default();
        let first = WebhookKey(std::mem::replace(&mut self.after, next));
        let page = self
            .skipped
            .range((Excluded(first), last.map_or(Unbounded, Included)));
        let gone = page
            .map(|(key, _)| key)
            .filter(|key| keys.binary_search(key).is_err());
        for key in gone.cloned().collect::<Vec<_>>() {
            self.skipped.remove(&key);
        }
        let (running, before) = (self.webhooks.running.lock(), self.queue.len());
        for key in keys {
            if !running.contains_key(&key) && !self.skipped.contains_key(&key) {
                self.queue.insert(key);
            }
        }
        Ok(self.queue.len() > before)
    }

    async fn adopt_batch(&mut self) -> Result<(), Error> {
        let batch = Vec::from_iter(std::iter::from_fn(|| self.queue.pop_first()).take(BATCH));
        let adoptions = batch.iter().map(|key| {
            let has_waited = matches!(
                self.skipped.get(key),
                Some((SkipReason::UnknownEvent, since)) if since.elapsed() >= PATIENCE
            );
            self.webhooks.adopt(key, has_waited)
        });
        let (outcomes, mut result) = (join_all(adoptions).await, Ok(()));
        for (key, outcome) in batch.into_iter().zip(outcomes) {
            match outcome {
                Ok(adoption) => self.note(key, adoption),
                Err(error) => {
                    self.queue.insert(key);
                    result = Err(error);
                }
            }
        }
        result
    }

    fn note(&mut self, key: WebhookKey, adoption: Adoption) {
        match adoption {
            Adoption::Settled => drop(self.skipped.remove(&key)),
            Adoption::Skipped(reason) => self.skip(key, reason),
            Adoption::Outdated => drop(self.queue.insert(key)),
        }
    }

    fn skip(&mut self, key: WebhookKey, reason: SkipReason) {
        if matches!(reason, SkipReason::Unreadable)
            && !matches!(self.skipped.get(&key), Some((SkipReason::Unreadable, _)))
        {
            let message = "a webhook subscription does not open, and is not delivered; was a sealing key dropped?";
            warn_repeated(message, &key.id());
        }
        self.skipped.insert(key, (reason, Instant::now()));
    }
}
