//! Delivers one subscription. It has a queue and connections of its own, so a slow receiver delays
//! only itself.

mod record_sync;
mod sending;

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use mcp_axum::host::{Backoff, Lease, SignalWatch, warn_repeated};
use mcp_axum::{Error, Principal};

use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::client::AttemptResult;
use super::failing::FailingMark;
use super::record::{SealedFields, WebhookKey, WebhookRecord};
use super::retry_queue::RetryQueue;
use super::slots::{PrincipalSlots, Slot};
use super::{LONGEST_PAUSE, Webhooks};
use crate::audience::StreamPair;
use crate::log::{Cursors, LogReader};
use crate::subscriber::Subscriber;
use crate::wire::EventsError;

/// The most concurrent attempts of one subscription.
const MOST_CONCURRENT: usize = 8;

/// Before a send, the record is read again if the copy in memory is older than this.
const RECORD_MAX_AGE: Duration = Duration::from_secs(2);
/// The idle subscriptions that an instance checks in one `recheck_time`. Any other is checked when
/// its turn comes, or before it is next sent something.
const IDLE_RECHECKS: u32 = 120;
/// How long a shutdown waits for the attempts that are on their way.
const LAST_ATTEMPTS: Duration = Duration::from_secs(1);

/// A subscription that this instance has claimed or inherited.
pub(super) struct Assigned {
    pub(super) key: WebhookKey,
    pub(super) stored: WebhookRecord,
    pub(super) terms: SealedFields,
    pub(super) lease: Arc<Lease>,
    /// A watch on the record from before it was read, if there is one.
    pub(super) changed: Option<SignalWatch>,
}

/// Whether a request is on its way already, and whether the receiver is failing.
type SlotKind = (bool, bool);
type SlotFuture = Pin<Box<dyn Future<Output = Slot> + Send + Sync>>;

pub(super) struct Runner {
    webhooks: Arc<Webhooks>,
    key: WebhookKey,
    /// As it was last read or written.
    stored: WebhookRecord,
    terms: Arc<SealedFields>,
    /// This instance's. The record of an inherited subscription names another, until it is saved.
    lease: Arc<Lease>,
    /// An inherited subscription leaves the store alone until its streams have an event, or its
    /// turn comes to be saved. So the idle ones delay no delivery.
    is_dormant: bool,
    /// Unset until its access has been checked under the present terms.
    subscriber: Option<Subscriber>,
    cursors: Cursors,
    log_reader: LogReader,
    retry_queue: RetryQueue,
    attempts: JoinSet<(u64, AttemptResult)>,
    slots: Arc<PrincipalSlots>,
    host_slots: Arc<Semaphore>,
    /// The slot that it has waited for.
    reserved: Option<Slot>,
    /// The wait for a slot of some kind, which keeps its place in the queue between wakes.
    queued: Option<(SlotKind, SlotFuture)>,
    /// What has happened since the record was written.
    unsaved: record_sync::Unsaved,
    failing: FailingMark,
    changed: SignalWatch,
    revoked: Option<Box<SignalWatch>>,
    /// Unset when there is reason to think that the record has changed.
    read_at: Option<Instant>,
    saved_at: Option<Instant>,
    recheck_at: Instant,
}

/// Why a step of the delivery loop stopped early.
enum Interruption {
    /// The subscription is gone, or is another instance's.
    Lost,
    Terminated(EventsError),
    Failed(Error),
}

impl<E: Into<Error>> From<E> for Interruption {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl Runner {
    pub(super) async fn new(
        webhooks: Arc<Webhooks>,
        Assigned {
            key,
            stored,
            terms,
            lease,
            changed,
        }: Assigned,
        who: &Principal,
        streams: &StreamPair,
    ) -> Result<Self, Error> {
        // With no watch it may have changed unseen, and is read again before a send.
        let age = changed
            .as_ref()
            .map_or(2 * RECORD_MAX_AGE, |_| Duration::ZERO);
        Ok(Self {
            slots: webhooks.slots.of(who).await,
            host_slots: webhooks.slots.of_host(&terms.url).await,
            is_dormant: stored.lease.as_ref() != Some(&lease.id) && stored.status.failure.is_none(),
            lease,
            cursors: webhooks.log.cursors(streams).await?,
            log_reader: LogReader::new(&webhooks.log, streams, stored.position),
            retry_queue: RetryQueue::new(webhooks.limits.retry_time),
            attempts: JoinSet::new(),
            reserved: None,
            queued: None,
            unsaved: record_sync::Unsaved::after(&stored.status),
            failing: FailingMark::new(&key, &stored, who),
            changed: changed.unwrap_or_else(|| webhooks.host.watch(&key.digest())),
            revoked: None,
            subscriber: None,
            read_at: Instant::now().checked_sub(age),
            saved_at: None,
            recheck_at: Instant::now(),
            terms: Arc::new(terms),
            stored,
            key,
            webhooks,
        })
    }

    pub(super) async fn run(mut self) {
        let stopping = self.webhooks.stopping.clone();
        if stopping.run_until_cancelled(self.deliver()).await.is_none() {
            let _ = timeout(LAST_ATTEMPTS, async {
                while let Some(Ok((position, outcome))) = self.attempts.join_next().await {
                    self.settle(position, outcome);
                }
            })
            .await;
            self.attempts.abort_all();
            if self.save_at(Instant::now()).is_some() {
                let _ = self.save(false).await;
            }
        } else {
            self.attempts.abort_all();
            self.failing.release(&self.webhooks).await;
        }
    }

    async fn deliver(&mut self) {
        let mut backoff = Backoff::up_to(LONGEST_PAUSE);
        loop {
            let error = match self.step().await {
                Ok(()) => {
                    backoff.reset();
                    continue;
                }
                Err(Interruption::Lost) => return,
                Err(Interruption::Failed(error)) => error,
                Err(Interruption::Terminated(why)) => match self.terminate(&why).await {
                    Err(Interruption::Failed(error)) => error,
                    _ => return,
                },
            };
            warn_repeated(
                "a webhook is held up; trying again",
                &(self.key.id(), error),
            );
            (self.read_at, self.reserved, self.queued) = (None, None, None);
            backoff.wait().await;
            self.webhooks.host.background().store_is_up().await;
        }
    }

    fn is_suspended(&self) -> bool {
        self.stored.status.is_suspended || self.unsaved.suspends
    }

    /// When the next attempt is due, if one waits and there is room for it.
    fn send_at(&self) -> Option<Instant> {
        let has_room = !self.is_suspended() && self.attempts.len() < MOST_CONCURRENT;
        self.retry_queue.next_due().filter(|_| has_room)
    }

    fn slot_kind(&self) -> SlotKind {
        (!self.attempts.is_empty(), self.unsaved.failure.is_some())
    }

    fn next_slot(&self) -> impl Future<Output = Slot> + use<> {
        let (is_spare, is_failing) = self.slot_kind();
        let (slots, host) = (self.slots.clone(), self.host_slots.clone());
        async move { slots.acquire(&host, is_spare, is_failing).await }
    }

    async fn step(&mut self) -> Result<(), Interruption> {
        // A save reads the record too, and must not hide the signal of a revocation.
        let (now, was_signalled) = (Instant::now(), self.read_at.is_none());
        if self.save_at(now).is_some_and(|at| at <= now) {
            self.save(false).await?;
        }
        let is_sending = self.reserved.is_some();
        let is_outdated = |at: Instant| at.elapsed() > RECORD_MAX_AGE || self.recheck_at <= now;
        let must_reload = self.read_at.is_none_or(|at| is_sending && is_outdated(at))
            || self.stored.time_left().is_zero();
        if must_reload {
            self.reload().await?;
        }
        let is_unchecked = self.subscriber.is_none() && !self.is_dormant;
        if was_signalled || must_reload || is_sending || is_unchecked {
            self.check_access().await?;
        }
        if is_sending {
            // The check can wait long for its turn, and the subscription can end meanwhile.
            if self.read_at.is_some_and(|at| at.elapsed() > RECORD_MAX_AGE) {
                self.reload().await?;
                self.check_access().await?;
            }
            if let Some(Subscriber { kind, who, .. }) = &self.subscriber {
                kind.checks.require_switched_on(who.as_ref()).await?;
            }
            self.send_due();
        }
        self.reserved = None;
        self.failing.follow(&self.webhooks, &self.stored).await;
        self.wait().await
    }

    /// Waits for the next thing to do.
    async fn wait(&mut self) -> Result<(), Interruption> {
        let now = Instant::now();
        let expires_at = now + self.stored.time_left();
        let wake_at = self
            .save_at(now)
            .map_or(expires_at, |at| at.min(expires_at));
        let (is_suspended, is_dormant) = (self.is_suspended(), self.is_dormant);
        let is_inherited = self.stored.lease.as_ref() != Some(&self.lease.id);
        let may_read = self.retry_queue.has_room() && !is_suspended;
        let (due, kind, slot) = (self.send_at(), self.slot_kind(), self.next_slot());
        let queued = &mut self.queued;
        queued.take_if(|(wanted, _)| *wanted != kind || due.is_none_or(|due| due > now));
        let slot = async {
            let due = due?;
            if due > now {
                sleep_until(due).await;
            }
            let slot = (&mut queued.get_or_insert_with(|| (kind, Box::pin(slot))).1).await;
            *queued = None;
            Some(slot)
        };
        let events = async {
            if is_dormant {
                self.log_reader.wait_until_woken().await;
                return None;
            }
            Some(self.log_reader.peek().await)
        };
        let (webhooks, recheck_at) = (self.webhooks.clone(), self.recheck_at);
        let idle_turn = async {
            sleep_until(recheck_at).await;
            let _turn = webhooks.idle_turns.lock().await;
            sleep(webhooks.limits.recheck_time / IDLE_RECHECKS).await;
        };
        // A gap on the bus reaches every runner. Only a suspended one has no other way to notice
        // a refresh.
        let changed = async {
            match is_suspended {
                true => self.changed.stale(Duration::MAX).await,
                false => self.changed.signalled().await,
            }
        };
        let revoked = async {
            match &mut self.revoked {
                Some(watch) => watch.signalled().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            () = revoked => self.read_at = None,
            () = changed => self.read_at = None,
            Some(ended) = self.attempts.join_next() => {
                // Another runner starts from the saved position.
                let (position, outcome) = ended.map_err(|_| Interruption::Lost)?;
                self.settle(position, outcome);
            }
            batch = events, if may_read => match batch {
                Some(batch) => self.take(batch?).await?,
                None => self.is_dormant = false,
            },
            Some(slot) = slot => self.reserved = Some(slot),
            _turn = webhooks.claim_turns.lock(), if is_inherited => {
                self.is_dormant = false;
                self.save(false).await?;
            }
            () = sleep_until(wake_at) => {}
            () = idle_turn => self.read_at = None,
        }
        Ok(())
    }
}
