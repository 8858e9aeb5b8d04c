//! Who may start work: limits on rate and concurrency, and the drain at shutdown.

mod bucket;
mod callers;
mod drain;
mod heavy;
mod refusals;
mod shared;
mod tenants;

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Duration;

pub(crate) use bucket::{Bucket, Refill};
use callers::{CallerUsage, Callers, Counts};
use http::StatusCode;
use tenants::TenantCall;
pub(crate) use tenants::{LimitLookup, Tenants};
pub use tenants::{Tenant, TenantLimits};
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::auth::{Policy, Principal};
use crate::config::{Limits, Work};
use crate::error::{Error, Retry};
use crate::store::SharedQuotas;
use crate::telemetry::Meters;

/// The bytes of a request or a reply that cost one more token of the rate limit. From this size a
/// request counts as large.
pub(crate) const TOKEN_BYTES: usize = 64 << 10;

pub(crate) struct Quotas {
    limits: Limits,
    refill: Option<Refill>,
    shared: Option<Arc<dyn SharedQuotas>>,
    /// Anonymous callers share an endpoint with principals, whom they must not crowd out.
    limits_anonymous: bool,
    running: Counts,
    callers: Callers,
    tenants: Option<Arc<Tenants>>,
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
    caller: Option<Arc<CallerUsage>>,
    work: Work,
    /// The tokens that it took.
    cost: u32,
    /// A step runs in the place that its plan holds among the tenant's calls.
    pub(crate) is_step: bool,
    /// What it holds of the shared quotas, and of its tenant's.
    held: Option<Box<Held>>,
}

#[derive(Default)]
struct Held {
    shared_places: Vec<Box<dyn Any + Send + Sync>>,
    tenant_call: Option<TenantCall>,
}

impl Quotas {
    pub(crate) fn new(
        limits: &Limits,
        policy: Policy,
        shared: Option<Arc<dyn SharedQuotas>>,
        tenants: Option<Arc<Tenants>>,
    ) -> Self {
        Self {
            limits: limits.clone(),
            refill: Refill::new(limits.call_rate, limits.call_burst),
            shared,
            limits_anonymous: policy.authenticates && policy.allows_anonymous,
            running: Counts::default(),
            callers: Callers::default(),
            tenants,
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
        let caller = (who.is_some() || self.limits_anonymous).then(|| self.caller(who));
        let owned = caller.as_ref().map_or(0, |caller| {
            caller.running[work as usize].fetch_add(1, Relaxed)
        });
        let all = self.running[work as usize].fetch_add(1, SeqCst);
        let permit = Permit {
            quotas: self.clone(),
            caller,
            work,
            cost,
            is_step: false,
            held: None,
        };
        self.meters.in_flight(work).increment(1);
        // Checked after the count, so that a drain cannot miss this work. A task comes from a
        // call that was already accepted.
        if work != Work::Task && self.is_draining() {
            return Err(Error::shutting_down());
        }
        self.check_room(work, who, all, owned)?;
        if let Some(caller) = permit.caller.as_ref().filter(|_| cost > 0) {
            self.take_tokens(caller, cost)?;
        }
        Ok(permit)
    }

    /// Refuses a caller who is already over a quota. It charges nothing.
    pub(crate) fn check_before_parsing(
        &self,
        work: Option<Work>,
        who: Option<&Principal>,
    ) -> Result<(), Error> {
        let caller = (who.is_some() || self.limits_anonymous).then(|| self.caller(who));
        if let Some(work) = work {
            let count = |counts: &Counts| counts[work as usize].load(Relaxed);
            let owned = caller.as_ref().map_or(0, |caller| count(&caller.running));
            self.check_room(work, who, count(&self.running), owned)?;
        }
        caller.map_or(Ok(()), |caller| self.take_tokens(&caller, 0))
    }

    /// Charges the rate limit for a request of `size` bytes that was read and then refused.
    pub(crate) fn charge_refused(&self, who: Option<&Principal>, size: usize) -> Result<(), Error> {
        let Some(who) = who.filter(|_| self.refill.is_some()) else {
            return Ok(());
        };
        let cost = refusals::cost(size);
        self.take_tokens(&self.caller(Some(who)), cost)?;
        self.charge_shared(who.owner(), cost);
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

    fn take_tokens(&self, caller: &CallerUsage, cost: u32) -> Result<(), Error> {
        let Some(refill) = self.refill.filter(|_| caller.principal.is_some()) else {
            return Ok(());
        };
        let taken = caller.bucket.take(cost, refill, self.now());
        taken.map_err(|wait| too_fast("call_rate", self.limits.call_rate, wait))
    }

    /// In nanoseconds. It follows tokio's clock, so that a test can pause it.
    fn now(&self) -> u64 {
        self.epoch.elapsed().as_nanos() as u64
    }

    fn caller(&self, who: Option<&Principal>) -> Arc<CallerUsage> {
        self.callers.of(who, self.tenants.as_deref(), || self.now())
    }
}

fn too_fast(name: &'static str, rate: Option<u32>, wait: Duration) -> Error {
    let limit = format_args!("{} requests a second", rate.unwrap_or_default());
    Error::over_limit(StatusCode::TOO_MANY_REQUESTS, name, limit).with_retry(Retry::after(wait))
}

impl Drop for Permit {
    fn drop(&mut self) {
        if let Some(caller) = &self.caller {
            caller.running[self.work as usize].fetch_sub(1, Relaxed);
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
