//! Who may start work: limits on rate and concurrency, and the drain at shutdown.

mod bucket;
mod drain;
mod shared;
mod shares;

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

use bucket::Refill;
use http::StatusCode;
use shares::{Counts, Share, Shares};
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::auth::{Policy, Principal};
use crate::config::{Limits, Work};
use crate::error::{Error, Retry};
use crate::store::SharedQuotas;
use crate::telemetry::Meters;

/// The bytes of a large request that are worth one token.
pub(crate) const TOKEN_BYTES: usize = 64 << 10;
/// The same for one that is refused unserved, which may have been parsed twice.
const WASTED_TOKEN_BYTES: usize = 8 << 10;

pub(crate) struct Quotas {
    limits: Limits,
    refill: Option<Refill>,
    shared: Option<Arc<dyn SharedQuotas>>,
    /// Anonymous callers share an endpoint with principals, whom they must not crowd out.
    mixed: bool,
    running: Counts,
    shares: Shares,
    pub(crate) meters: Arc<Meters>,
    epoch: Instant,
    draining: AtomicBool,
    /// Fires when the drain starts.
    pub(crate) closing: CancellationToken,
    idle: Notify,
    /// Fires when the drain time is up.
    pub(crate) abort: CancellationToken,
}

/// One running piece of work, counted until this is dropped.
pub struct Permit {
    quotas: Arc<Quotas>,
    share: Option<Arc<Share>>,
    work: Work,
    /// The tokens that it took.
    cost: u32,
    shared_place: Option<Box<dyn Any + Send + Sync>>,
}

impl Quotas {
    pub(crate) fn new(
        limits: &Limits,
        policy: Policy,
        shared: Option<Arc<dyn SharedQuotas>>,
    ) -> Self {
        Self {
            limits: limits.clone(),
            refill: Refill::new(limits),
            shared,
            mixed: policy.authenticates && policy.allows_anonymous,
            running: Counts::default(),
            shares: Shares::default(),
            meters: Arc::default(),
            epoch: Instant::now(),
            draining: AtomicBool::new(false),
            closing: CancellationToken::new(),
            idle: Notify::new(),
            abort: CancellationToken::new(),
        }
    }

    /// A task costs no token, since the call that starts it has paid.
    pub(crate) fn admit(
        self: &Arc<Self>,
        work: Work,
        who: Option<&Principal>,
    ) -> Result<Permit, Error> {
        self.admit_at(u32::from(work != Work::Task), work, who)
    }

    pub(crate) fn admit_at(
        self: &Arc<Self>,
        cost: u32,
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
            cost,
            shared_place: None,
        };
        self.meters.in_flight(work).increment(1);
        // Checked after the count, so that a drain cannot miss this work. A task comes from a
        // call that was already accepted.
        if work != Work::Task && self.is_draining() {
            return Err(Error::shutting_down());
        }
        self.check_room(work, who, all, owned)?;
        if let Some(share) = permit.share.as_ref().filter(|_| cost > 0) {
            self.take_tokens(share, cost)?;
        }
        Ok(permit)
    }

    /// Refuses a request that would be refused once it had been parsed, and takes nothing.
    pub(crate) fn foresee(&self, work: Option<Work>, who: Option<&Principal>) -> Result<(), Error> {
        let share = (who.is_some() || self.mixed).then(|| self.share(who));
        if let Some(work) = work {
            let count = |counts: &Counts| counts[work as usize].load(Relaxed);
            let owned = share.as_ref().map_or(0, |share| count(&share.running));
            self.check_room(work, who, count(&self.running), owned)?;
        }
        share.map_or(Ok(()), |share| self.take_tokens(&share, 0))
    }

    /// Charges for a request of `size` bytes that was read and will not be admitted.
    pub(crate) fn pay_for_nothing(
        &self,
        who: Option<&Principal>,
        size: usize,
    ) -> Result<(), Error> {
        let Some(who) = who.filter(|_| self.refill.is_some()) else {
            return Ok(());
        };
        let cost = u32::try_from(1 + size / WASTED_TOKEN_BYTES).unwrap_or(u32::MAX);
        self.take_tokens(&self.share(Some(who)), cost)?;
        self.pay_shared(who.owner(), cost);
        Ok(())
    }

    /// `all` and `owned` are the work that is running, of everyone and of this caller.
    fn check_room(
        &self,
        work: Work,
        who: Option<&Principal>,
        all: usize,
        owned: usize,
    ) -> Result<(), Error> {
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
        Ok(())
    }

    fn take_tokens(&self, share: &Share, cost: u32) -> Result<(), Error> {
        let Some(refill) = self.refill.filter(|_| share.principal.is_some()) else {
            return Ok(());
        };
        let taken = share.bucket.take(cost, refill, self.now());
        taken.map_err(|wait| self.too_fast(wait))
    }

    fn too_fast(&self, wait: Duration) -> Error {
        let rate = self.limits.call_rate.unwrap_or_default();
        let limit = format_args!("{rate} requests a second");
        Error::over_limit(StatusCode::TOO_MANY_REQUESTS, "call_rate", limit)
            .with_retry(Retry::after(wait))
    }

    /// In nanoseconds. It follows tokio's clock, so that a test can pause it.
    fn now(&self) -> u64 {
        self.epoch.elapsed().as_nanos() as u64
    }

    fn share(&self, who: Option<&Principal>) -> Arc<Share> {
        self.shares.of(who, || self.now())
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
