//! A principal's rate, as a bucket of tokens that can go into debt.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// In nanoseconds, as are all times here.
#[derive(Clone, Copy)]
pub(crate) struct Refill {
    per_token: u64,
    /// How far from full a bucket can be and still have a token.
    slack: u64,
}

impl Refill {
    /// A thousand tokens a second, after a first 10,000.
    pub(super) const OF_REFUSALS: Self = Self {
        per_token: 1_000_000,
        slack: 10_000_000_000,
    };

    pub(crate) fn new(per_second: Option<u32>, burst: u32) -> Option<Self> {
        let per_token = 1_000_000_000_u64.checked_div(per_second?.into())?;
        let slack = per_token * u64::from(burst.saturating_sub(1));
        Some(Self { per_token, slack })
    }
}

/// A token bucket, kept as the time at which it will be full again.
#[derive(Default)]
pub(crate) struct Bucket(AtomicU64);

impl Bucket {
    /// Takes all of `cost` if there is one token, or else gives the wait for one. So no request
    /// costs too much ever to be served.
    pub(crate) fn take(&self, cost: u32, refill: Refill, now: u64) -> Result<(), Duration> {
        let (latest, cost) = (now + refill.slack, refill.per_token * u64::from(cost));
        let taken = self.0.fetch_update(Relaxed, Relaxed, |full_at| {
            (full_at <= latest).then(|| full_at.max(now) + cost)
        });
        taken
            .map(drop)
            .map_err(|full_at| Duration::from_nanos(full_at - latest))
    }

    /// Takes `cost` for work that is already done, however few tokens there are.
    pub(super) fn charge(&self, cost: u32, refill: Refill, now: u64) {
        let cost = refill.per_token * u64::from(cost);
        self.0.fetch_max(now, Relaxed);
        self.0.fetch_add(cost, Relaxed);
    }

    /// Puts back `cost` that was taken.
    pub(crate) fn refund(&self, cost: u32, refill: Refill) {
        let cost = refill.per_token * u64::from(cost);
        let earlier = |full_at: u64| full_at.checked_sub(cost);
        let _ = self.0.fetch_update(Relaxed, Relaxed, earlier);
    }

    pub(crate) fn is_full(&self, now: u64) -> bool {
        self.0.load(Relaxed) <= now
    }
}
