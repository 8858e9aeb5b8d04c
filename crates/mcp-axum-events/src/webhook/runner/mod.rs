//! Delivers one subscription. It shares no queue and no connection with another, so a slow
//! receiver delays only itself.

mod record_sync;
mod sending;

use std::sync::Arc;
use std::time::Duration;

use mcp_axum::Error;
use mcp_axum::host::Host;
use mcp_axum::host::SignalWatch;
use mcp_axum::store::record::owner_of;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::Webhooks;
use super::client::AttemptResult;
use super::record::{SealedFields, WebhookKey, WebhookRecord};
use super::retry_queue::RetryQueue;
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
const RETRY: Duration = Duration::from_secs(1);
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
    /// What has happened since the record was written.
    unsaved: record_sync::Unsaved,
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
        key: WebhookKey,
        stored: WebhookRecord,
        terms: SealedFields,
    ) -> Result<Self, Error> {
        let who = Host::restore_principal(terms.principal.clone());
        let who = who.ok_or_else(|| Error::internal("a webhook's principal is unreadable"))?;
        let (host, kind) = (
            &webhooks.host,
            webhooks.event_types.get(stored.event.as_str()),
        );
        let audience = kind.map(|kind| kind.rules.audience).unwrap_or_default();
        let streams = StreamPair::new(&stored.event, audience, Some(&who));
        let spare = async { Arc::new(Semaphore::new(SPARE)) };
        Ok(Self {
            spare: webhooks.spare.get_with(*owner_of(Some(&who)), spare).await,
            cursors: webhooks.log.cursors(&streams).await?,
            log_reader: LogReader::new(&webhooks.log, &streams, stored.position),
            retry_queue: RetryQueue::new(webhooks.limits.retry_time),
            attempts: JoinSet::new(),
            unsaved: record_sync::Unsaved::after(&stored.status),
            changed: host.watch(&key.digest()),
            revoked: host.watch_revocation(&who),
            subscriber: None,
            read_at: None,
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
            let _ = self.save(true).await;
        }
    }

    async fn deliver(&mut self) {
        loop {
            let error = match self.step().await {
                Ok(()) => continue,
                Err(Interruption::Lost) => return,
                Err(Interruption::Failed(error)) => error,
                Err(Interruption::Terminated(why)) => match self.terminate(&why).await {
                    Err(Interruption::Failed(error)) => error,
                    _ => return,
                },
            };
            let subscription = self.key.id();
            tracing::warn!(subscription, ?error, "a webhook is held up; trying again");
            self.read_at = None;
            sleep(RETRY).await;
        }
    }

    fn is_suspended(&self) -> bool {
        self.stored.status.is_suspended || self.unsaved.suspends
    }

    fn may_send(&self) -> bool {
        let has_spare =
            || self.attempts.len() < MOST_CONCURRENT && self.spare.available_permits() > 0;
        !self.is_suspended() && (self.attempts.is_empty() || has_spare())
    }

    /// When the next attempt can start, if one waits.
    fn send_at(&self) -> Option<Instant> {
        self.retry_queue.next_due().filter(|_| self.may_send())
    }

    async fn step(&mut self) -> Result<(), Interruption> {
        let now = Instant::now();
        if self.save_at(now).is_some_and(|at| at <= now) {
            self.save(false).await?;
        }
        let is_sending = self.send_at().is_some_and(|at| at <= Instant::now());
        if self
            .read_at
            .is_none_or(|at| is_sending && at.elapsed() > RECORD_MAX_AGE)
            || self.recheck_at <= now
            || self.stored.time_left().is_zero()
        {
            self.reload().await?;
        }
        self.check_access().await?;
        if is_sending {
            self.send_due();
        }
        let now = Instant::now();
        let times = [self.send_at(), self.save_at(now), Some(self.recheck_at)];
        let wake_at =
            (times.into_iter().flatten()).fold(now + self.stored.time_left(), Instant::min);
        let may_read = self.retry_queue.has_room() && !self.is_suspended();
        let revoked = async {
            match &mut self.revoked {
                Some(watch) => watch.signalled().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            () = revoked => self.read_at = None,
            () = self.changed.stale(Duration::MAX) => self.read_at = None,
            Some(ended) = self.attempts.join_next() => {
                // Another runner starts from the saved position.
                let (position, outcome) = ended.map_err(|_| Interruption::Lost)?;
                self.settle(position, outcome);
            }
            batch = self.log_reader.peek(), if may_read => self.take(batch?).await?,
            () = sleep_until(wake_at) => {}
        }
        Ok(())
    }
}
