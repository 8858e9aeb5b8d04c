//! Delivers one subscription. It shares no queue and no connection with another, so a slow
//! receiver delays only itself.

mod record_sync;
mod sending;

use std::sync::Arc;
use std::time::Duration;

use mcp_axum::host::{Backoff, SignalWatch, warn_repeated};
use mcp_axum::store::record::owner_of;
use mcp_axum::{Error, Principal};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::client::AttemptResult;
use super::failing::FailingMark;
use super::record::{SealedFields, WebhookKey, WebhookRecord};
use super::retry_queue::RetryQueue;
use super::{LONGEST_PAUSE, Webhooks};
use crate::audience::StreamPair;
use crate::log::{Cursors, LogReader};
use crate::subscriber::Subscriber;
use crate::wire::EventsError;

/// The most concurrent attempts of one subscription.
const MOST_CONCURRENT: usize = 8;
/// A subscription can always have one. Those of one principal share this many more.
const SPARE: usize = 32;
/// Before a send, the record is read again if the copy in memory is older than this.
const RECORD_MAX_AGE: Duration = Duration::from_secs(2);
/// The idle subscriptions that an instance checks in one `recheck_time`. Any other is checked when
/// its turn comes, or before it is next sent something.
const IDLE_RECHECKS: u32 = 120;
/// How long a shutdown waits for the attempts that are on their way.
const LAST_ATTEMPTS: Duration = Duration::from_secs(1);

pub(super) struct Runner {
    webhooks: Arc<Webhooks>,
    key: WebhookKey,
    /// As it was last read or written.
    stored: WebhookRecord,
    terms: Arc<SealedFields>,
    /// Unset until its access has been checked under the present terms.
    subscriber: Option<Subscriber>,
    cursors: Cursors,
    log_reader: LogReader,
    retry_queue: RetryQueue,
    attempts: JoinSet<(u64, AttemptResult)>,
    spare: Arc<Semaphore>,
    /// A spare permit that it has waited for.
    reserved: Option<OwnedSemaphorePermit>,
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
    /// `changed` has watched the record since before it was read.
    pub(super) async fn new(
        webhooks: Arc<Webhooks>,
        key: WebhookKey,
        stored: WebhookRecord,
        terms: SealedFields,
        who: &Principal,
        streams: &StreamPair,
        changed: SignalWatch,
    ) -> Result<Self, Error> {
        let spare = async { Arc::new(Semaphore::new(SPARE)) };
        Ok(Self {
            spare: webhooks.spare.get_with(*owner_of(Some(who)), spare).await,
            cursors: webhooks.log.cursors(streams).await?,
            log_reader: LogReader::new(&webhooks.log, streams, stored.position),
            retry_queue: RetryQueue::new(webhooks.limits.retry_time),
            attempts: JoinSet::new(),
            reserved: None,
            unsaved: record_sync::Unsaved::after(&stored.status),
            failing: FailingMark::new(&key, &stored, who),
            changed,
            revoked: None,
            subscriber: None,
            read_at: Some(Instant::now()),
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
            self.read_at = None;
            backoff.wait().await;
            self.webhooks.host.background().store_is_up().await;
        }
    }

    fn is_suspended(&self) -> bool {
        self.stored.status.is_suspended || self.unsaved.suspends
    }

    fn has_room_to_send(&self) -> bool {
        !self.is_suspended() && self.attempts.len() < MOST_CONCURRENT
    }

    fn may_send(&self) -> bool {
        let has_spare = self.reserved.is_some() || self.spare.available_permits() > 0;
        self.has_room_to_send() && (self.attempts.is_empty() || has_spare)
    }

    /// When the next attempt can start, if one waits.
    fn send_at(&self) -> Option<Instant> {
        self.retry_queue.next_due().filter(|_| self.may_send())
    }

    async fn step(&mut self) -> Result<(), Interruption> {
        // A save reads the record too, and must not hide the signal of a revocation.
        let (now, was_signalled) = (Instant::now(), self.read_at.is_none());
        if self.save_at(now).is_some_and(|at| at <= now) {
            self.save(false).await?;
        }
        let is_sending = self.send_at().is_some_and(|at| at <= Instant::now());
        let is_outdated = |at: Instant| at.elapsed() > RECORD_MAX_AGE || self.recheck_at <= now;
        let must_reload = self.read_at.is_none_or(|at| is_sending && is_outdated(at))
            || self.stored.time_left().is_zero();
        if must_reload {
            self.reload().await?;
        }
        if was_signalled || must_reload || is_sending || self.subscriber.is_none() {
            self.check_access().await?;
        }
        if is_sending {
            // The check can wait long for its turn, and the subscription can end meanwhile.
            if self.read_at.is_some_and(|at| at.elapsed() > RECORD_MAX_AGE) {
                self.reload().await?;
                self.check_access().await?;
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
        let times = [self.send_at(), self.save_at(now)];
        let wake_at =
            (times.into_iter().flatten()).fold(now + self.stored.time_left(), Instant::min);
        let is_suspended = self.is_suspended();
        let may_read = self.retry_queue.has_room() && !is_suspended;
        let lacks_spare = self.has_room_to_send() && !self.may_send();
        let (due, spare) = (self.retry_queue.next_due(), self.spare.clone());
        let spare = async {
            sleep_until(due.filter(|_| lacks_spare)?).await;
            spare.acquire_owned().await.ok()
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
            batch = self.log_reader.peek(), if may_read => self.take(batch?).await?,
            Some(permit) = spare => self.reserved = Some(permit),
            () = sleep_until(wake_at) => {}
            () = idle_turn => self.read_at = None,
        }
        Ok(())
    }
}
