//! Delivers one subscription. It shares no queue and no connection with another, so a slow
//! receiver delays only itself.

mod sending;
mod standing;

use std::sync::Arc;
use std::time::Duration;

use mcp_axum::Error;
use mcp_axum::internal::events::Host;
use mcp_axum::internal::{SignalWatch, owner_of};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::Webhooks;
use super::courier::Outcome;
use super::outbox::Outbox;
use super::record::{Key, Subscription, Terms};
use crate::audience::Streams;
use crate::kind::Subscriber;
use crate::log::{Cursors, Follower};
use crate::wire::Refusal;

/// The attempts that are on their way at once.
const AT_ONCE: usize = 8;
/// A subscription can always have one. Those of one principal share this many more.
const SPARE: usize = 32;
/// Nothing is sent on the word of a record that was read longer ago than this.
const FRESH: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_secs(1);
/// How long a shutdown waits for the attempts that are on their way.
const LAST_ATTEMPTS: Duration = Duration::from_secs(1);

pub(super) struct Runner {
    webhooks: Arc<Webhooks>,
    key: Key,
    /// As it was last read or written.
    stored: Subscription,
    terms: Arc<Terms>,
    /// Unset until its access has been checked under the present terms.
    subscriber: Option<Subscriber>,
    cursors: Cursors,
    follower: Follower,
    outbox: Outbox,
    attempts: JoinSet<(u64, Outcome)>,
    spare: Arc<Semaphore>,
    /// What has happened since the record was written.
    news: standing::News,
    changed: SignalWatch,
    revoked: Option<Box<SignalWatch>>,
    /// Unset when there is reason to think that the record has changed.
    read_at: Option<Instant>,
    saved_at: Option<Instant>,
    recheck_at: Instant,
}

/// Why a step did not end as usual.
enum Halt {
    /// The subscription is gone, or is another instance's.
    Lost,
    Terminated(Refusal),
    Failed(Error),
}

impl<E: Into<Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl Runner {
    pub(super) async fn new(
        webhooks: Arc<Webhooks>,
        key: Key,
        stored: Subscription,
        terms: Terms,
    ) -> Result<Self, Error> {
        let who = Host::restore_principal(terms.principal.clone());
        let who = who.ok_or_else(|| Error::internal("a webhook's principal is unreadable"))?;
        let (host, kind) = (&webhooks.host, webhooks.kinds.get(stored.event.as_str()));
        let audience = kind.map(|kind| kind.rules.audience).unwrap_or_default();
        let streams = Streams::new(&stored.event, audience, Some(&who));
        let spare = async { Arc::new(Semaphore::new(SPARE)) };
        Ok(Self {
            spare: webhooks.spare.get_with(*owner_of(Some(&who)), spare).await,
            cursors: webhooks.log.cursors(&streams).await?,
            follower: Follower::new(&webhooks.log, &streams, stored.position),
            outbox: Outbox::new(webhooks.limits.retry_time),
            attempts: JoinSet::new(),
            news: standing::News::after(&stored.status),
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
                Err(Halt::Lost) => return,
                Err(Halt::Failed(error)) => error,
                Err(Halt::Terminated(why)) => match self.terminate(&why).await {
                    Err(Halt::Failed(error)) => error,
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
        self.stored.status.is_suspended || self.news.suspends
    }

    fn may_send(&self) -> bool {
        let has_spare = || self.attempts.len() < AT_ONCE && self.spare.available_permits() > 0;
        !self.is_suspended() && (self.attempts.is_empty() || has_spare())
    }

    /// When the next attempt can start, if one waits.
    fn send_at(&self) -> Option<Instant> {
        self.outbox.next_due().filter(|_| self.may_send())
    }

    async fn step(&mut self) -> Result<(), Halt> {
        let now = Instant::now();
        if self.save_at(now).is_some_and(|at| at <= now) {
            self.save(false).await?;
        }
        let is_sending = self.send_at().is_some_and(|at| at <= Instant::now());
        if self
            .read_at
            .is_none_or(|at| is_sending && at.elapsed() > FRESH)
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
        let may_read = self.outbox.has_room() && !self.is_suspended();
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
                let (position, outcome) = ended.map_err(|_| Halt::Lost)?;
                self.settle(position, outcome);
            }
            batch = self.follower.peek(), if may_read => self.take(batch?).await?,
            () = sleep_until(wake_at) => {}
        }
        Ok(())
    }
}
