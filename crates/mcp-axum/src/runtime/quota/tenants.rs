//! The limits that all callers of a tenant share.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::{Mutex, RwLock};
use tokio::time::{Instant, timeout};

use super::bucket::Bucket;
use crate::auth::Principal;
use crate::error::Error;
use crate::util::digest::Digest;
use crate::util::repeats::warn_repeated;
use crate::util::swept_map::SweptMap;

const FRESH_FOR: Duration = Duration::from_secs(30);
const RETRY_AFTER: Duration = Duration::from_secs(1);
const LOOKUP_TIME: Duration = Duration::from_secs(10);

/// Bounds on all callers of one tenant together, beside each principal's own [`Limits`](crate::Limits).
/// The default sets none.
///
/// ```
/// # use mcp_axum::operations::TenantLimits;
/// let free_plan = TenantLimits::default().call_rate(20, 100).calls(16).stored_bytes(1 << 30);
/// ```
///
/// A request past one gets a 429 that names `tenant_call_rate`, `tenant_calls` or `tenant_stored_bytes`.
/// Rate and calls count for each instance, or with [shared quotas](crate::McpBuilder::shared_quotas) over all.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[must_use]
pub struct TenantLimits {
    pub(super) rate: Option<(u32, u32)>,
    pub(super) calls: Option<usize>,
    pub(crate) stored_bytes: Option<u64>,
}

impl TenantLimits {
    /// Requests a second, and how many can come at once after a pause.
    pub fn call_rate(mut self, per_second: u32, burst: u32) -> Self {
        self.rate = Some((per_second, burst));
        self
    }

    /// Calls in flight.
    pub fn calls(mut self, most: usize) -> Self {
        self.calls = Some(most);
        self
    }

    /// The tenant's share of the store, counted as a principal's [`stored_bytes`](crate::Limits::stored_bytes) is.
    pub fn stored_bytes(mut self, most: u64) -> Self {
        self.stored_bytes = Some(most);
        self
    }

    pub(crate) fn check(self) -> Result<Self, &'static str> {
        match (self.rate, self.calls) {
            (Some((0, _) | (_, 0)), _) | (_, Some(0)) => Err(
                "a rate, a burst and `calls` must be at least 1; to stop a tenant, use a switch",
            ),
            _ => Ok(self),
        }
    }
}

/// A tenant whose limits are looked up.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Tenant {
    /// The [issuer](Principal::issuer) of its callers. Two issuers' tenants of one name are two tenants.
    pub issuer: String,
    /// Its [name](Principal::tenant).
    pub name: String,
}

pub(crate) type LimitLookup =
    Arc<dyn Fn(Tenant) -> BoxFuture<'static, Result<TenantLimits, Error>> + Send + Sync>;

pub(crate) struct Tenants {
    lookup: LimitLookup,
    known: RwLock<SweptMap<Digest, Arc<TenantUsage>>>,
}

pub(super) struct TenantUsage {
    pub(super) digest: Digest,
    pub(super) bucket: Bucket,
    calls: AtomicUsize,
    tenant: Tenant,
    lookup: LimitLookup,
    /// The last that were found, and when to look again.
    limits: Mutex<(Option<TenantLimits>, Instant)>,
    looking: Arc<tokio::sync::Mutex<()>>,
}

impl Tenants {
    pub(crate) fn new(lookup: LimitLookup) -> Arc<Self> {
        let known = RwLock::default();
        Arc::new(Self { lookup, known })
    }

    /// `now` is on the buckets' clock.
    pub(super) fn of(&self, who: &Principal, now: u64) -> Option<Arc<TenantUsage>> {
        let (name, digest) = who.tenant().zip(who.tenant_digest())?;
        let mut known = self.known.write();
        known.sweep(|_, it| Arc::strong_count(it) > 1 || !it.bucket.is_full(now));
        let new = || TenantUsage {
            digest: *digest,
            bucket: Bucket::default(),
            calls: AtomicUsize::new(0),
            tenant: Tenant {
                issuer: who.issuer().to_owned(),
                name: name.to_owned(),
            },
            lookup: self.lookup.clone(),
            limits: Mutex::new((None, Instant::now())),
            looking: Arc::default(),
        };
        let usage = known.entry(*digest);
        Some(usage.or_insert_with(|| Arc::new(new())).clone())
    }

    /// A tenant's share of the store. It is known once one of its requests has been admitted.
    pub(crate) fn stored_bytes(&self, tenant: &Digest) -> Option<u64> {
        let (limits, _) = *self.known.read().get(tenant)?.limits.lock();
        limits?.stored_bytes
    }
}

impl TenantUsage {
    /// Waits only for the first lookup. Later ones run beside the requests.
    pub(super) async fn limits(self: &Arc<Self>) -> Result<TenantLimits, Error> {
        let (known, stale_at) = *self.limits.lock();
        if let Some(limits) = known {
            if stale_at <= Instant::now()
                && let Ok(alone) = self.looking.clone().try_lock_owned()
            {
                let this = self.clone();
                tokio::spawn(async move { this.look_up().map(|()| drop(alone)).await });
            }
            return Ok(limits);
        }
        let _alone = self.looking.lock().await;
        if self.limits.lock().1 <= Instant::now() {
            Box::pin(self.look_up()).await;
        }
        let unknown = || Error::not_now("tenant_limits", "the tenant's limits cannot be looked up");
        self.limits.lock().0.ok_or_else(unknown)
    }

    async fn look_up(&self) {
        let looking = AssertUnwindSafe(async { (self.lookup)(self.tenant.clone()).await });
        let found = match timeout(LOOKUP_TIME, looking.catch_unwind()).await {
            Ok(Ok(found)) => found.and_then(|limits| limits.check().map_err(Error::internal)),
            Ok(Err(_)) => Err(Error::panicked()),
            Err(late) => Err(Error::internal(late)),
        };
        let mut limits = self.limits.lock();
        match found {
            Ok(found) => *limits = (Some(found), Instant::now() + FRESH_FOR),
            Err(error) => {
                warn_repeated("a tenant's limits cannot be looked up", &error);
                limits.1 = Instant::now() + RETRY_AFTER;
            }
        }
    }

    /// Counts a call, unless `most` are in flight.
    pub(super) fn start_call(self: &Arc<Self>, most: usize) -> Option<TenantCall> {
        let add = |calls| (calls < most).then_some(calls + 1);
        self.calls.fetch_update(Relaxed, Relaxed, add).ok()?;
        Some(TenantCall(self.clone()))
    }
}

/// One of a tenant's calls in flight, until this is dropped.
pub(super) struct TenantCall(Arc<TenantUsage>);

impl Drop for TenantCall {
    fn drop(&mut self) {
        self.0.calls.fetch_sub(1, Relaxed);
    }
}
