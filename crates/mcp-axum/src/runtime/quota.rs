//! Who may start work: limits on rate and concurrency, and the drain at shutdown.

use std::fmt;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::Duration;

use dashmap::DashMap;
use governor::clock::Clock;
use governor::middleware::NoOpMiddleware;
use governor::state::{InMemoryState, NotKeyed};
use governor::{Quota, RateLimiter};
use http::StatusCode;
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::auth::{Policy, Principal, owner_of};
use crate::config::{Limits, Work};
use crate::error::{Error, Retry};
use crate::telemetry::Meters;
use crate::util::clock;
use crate::util::digest::Digest;

/// Indexed by `Work`.
type Counts = [AtomicUsize; 3];

pub(crate) struct Quotas {
    limits: Limits,
    rate: Option<Quota>,
    /// Anonymous callers share an endpoint with principals, whom they must not crowd out.
    mixed: bool,
    running: Counts,
    /// The keys are digests, so a caller cannot choose ones that collide.
    shares: DashMap<Digest, Arc<Share>, foldhash::fast::RandomState>,
    pub(crate) meters: Arc<Meters>,
    /// The number of shares at which the idle ones are dropped.
    sweep_at: AtomicUsize,
    epoch: Instant,
    draining: AtomicBool,
    /// Fires when the drain starts.
    pub(crate) closing: CancellationToken,
    idle: Notify,
    /// Fires when the drain time is up.
    pub(crate) abort: CancellationToken,
}

struct Share {
    running: Counts,
    rate: Option<
        RateLimiter<NotKeyed, InMemoryState, TokioClock, NoOpMiddleware<std::time::Instant>>,
    >,
    /// In milliseconds since the epoch of `Quotas`.
    last_used: AtomicU64,
}

/// Follows tokio's clock, so that a test can pause it.
struct TokioClock;

impl Clock for TokioClock {
    type Instant = std::time::Instant;

    fn now(&self) -> Self::Instant {
        Instant::now().into_std()
    }
}

/// One running piece of work, counted until this is dropped.
pub struct Permit {
    quotas: Arc<Quotas>,
    share: Option<Arc<Share>>,
    work: Work,
}

const FIRST_SWEEP: usize = 4096;

impl Quotas {
    pub(crate) fn new(limits: &Limits, policy: Policy) -> Self {
        let rate = limits
            .call_rate
            .and_then(NonZeroU32::new)
            .zip(NonZeroU32::new(limits.call_burst));
        Self {
            limits: limits.clone(),
            rate: rate.map(|(rate, burst)| Quota::per_second(rate).allow_burst(burst)),
            mixed: policy.authenticates && policy.allows_anonymous,
            running: Counts::default(),
            shares: DashMap::default(),
            meters: Arc::default(),
            sweep_at: AtomicUsize::new(FIRST_SWEEP),
            epoch: Instant::now(),
            draining: AtomicBool::new(false),
            closing: CancellationToken::new(),
            idle: Notify::new(),
            abort: CancellationToken::new(),
        }
    }

    pub(crate) fn admit(
        self: &Arc<Self>,
        work: Work,
        who: Option<&Principal>,
    ) -> Result<Permit, Error> {
        let share = (who.is_some() || self.mixed).then(|| self.share(who));
        let owned = share.as_ref().map_or(0, |share| {
            share.running[work as usize].fetch_add(1, Relaxed)
        });
        let all = self.running[work as usize].fetch_add(1, SeqCst);
        let permit = Permit {
            quotas: self.clone(),
            share,
            work,
        };
        self.meters.in_flight(work).increment(1);
        // Checked after the count, so that a drain cannot miss this work. A task comes from a
        // call that was already accepted.
        if work != Work::Task && self.is_draining() {
            return Err(Error::shutting_down());
        }
        let [(name, limit), (own_name, own_limit)] = work.limits(&self.limits);
        if who.is_some() && owned >= own_limit {
            return Err(Error::over_quota(
                StatusCode::TOO_MANY_REQUESTS,
                own_name,
                own_limit,
            ));
        }
        if all >= limit || (who.is_none() && owned >= limit.div_ceil(2)) {
            return Err(Error::over_quota(
                StatusCode::SERVICE_UNAVAILABLE,
                name,
                limit,
            ));
        }
        if work != Work::Task
            && let Some(rate) = permit.share.as_ref().and_then(|share| share.rate.as_ref())
            && let Err(refusal) = rate.check()
        {
            let limit = format_args!(
                "{} requests a second",
                self.limits.call_rate.unwrap_or_default()
            );
            return Err(
                Error::over_limit(StatusCode::TOO_MANY_REQUESTS, "call_rate", limit)
                    .with_retry(Retry::after(refusal.wait_time_from(TokioClock.now()))),
            );
        }
        Ok(permit)
    }

    fn share(&self, who: Option<&Principal>) -> Arc<Share> {
        let (owner, now) = (owner_of(who), clock::millis(self.epoch.elapsed()));
        let known = self.shares.get(owner).map(|share| share.clone());
        let share = known.unwrap_or_else(|| {
            self.sweep(now);
            let rate = self
                .rate
                .filter(|_| who.is_some())
                .map(|quota| RateLimiter::direct_with_clock(quota, TokioClock));
            self.shares
                .entry(*owner)
                .or_insert_with(|| {
                    Arc::new(Share {
                        running: Counts::default(),
                        rate,
                        last_used: now.into(),
                    })
                })
                .clone()
        });
        share.last_used.store(now, Relaxed);
        share
    }

    /// Drops the shares that a new one would equal. It runs when their number has doubled, so
    /// its cost for each new principal is constant.
    fn sweep(&self, now: u64) {
        if self.shares.len() < self.sweep_at.load(Relaxed) {
            return;
        }
        let rested = clock::millis(
            self.rate
                .map_or(Duration::ZERO, |quota| quota.burst_size_replenished_in()),
        );
        self.shares.retain(|_, share| {
            Arc::strong_count(share) > 1
                || now.saturating_sub(share.last_used.load(Relaxed)) < rested
        });
        self.sweep_at
            .store(FIRST_SWEEP.max(2 * self.shares.len()), Relaxed);
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.draining.load(SeqCst)
    }

    pub(crate) fn refuse_new_work(&self) {
        self.draining.store(true, SeqCst);
        self.closing.cancel();
    }

    /// Waits until work has passed the time limit `name`, or the drain time is up.
    pub(crate) async fn out_of_time(&self, name: &'static str, limit: Duration) -> Error {
        match crate::util::race::unless(self.abort.cancelled(), tokio::time::sleep(limit)).await {
            Ok(()) => Error::stopped_by_shutdown(),
            Err(()) => Error::cut_off(name, format_args!("{limit:?}")),
        }
    }

    /// Waits, once draining, until no permit is left.
    pub(crate) async fn drained(&self) {
        loop {
            let released = self.idle.notified();
            if self.running.iter().all(|count| count.load(SeqCst) == 0) {
                return;
            }
            released.await;
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if let Some(share) = &self.share {
            share.running[self.work as usize].fetch_sub(1, Relaxed);
        }
        self.quotas.meters.in_flight(self.work).decrement(1);
        if self.quotas.running[self.work as usize].fetch_sub(1, SeqCst) == 1
            && self.quotas.is_draining()
        {
            self.quotas.idle.notify_waiters();
        }
    }
}

impl fmt::Debug for Permit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Permit").field(&self.work).finish()
    }
}
