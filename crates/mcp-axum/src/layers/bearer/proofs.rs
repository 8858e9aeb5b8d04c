//! Lets a bound token in with a proof by its key, and each proof only once.

use std::sync::Arc;

use axum::extract::OriginalUri;
use http::StatusCode;
use http::request::Parts;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::auth::{Dpop, Principal, ProtectedResource};
use crate::config::Limits;
use crate::error::Error;
use crate::runtime::{Bucket, Refill};
use crate::store::{Index, Store};
use crate::util::swept_map::SweptMap;

const PREFIX: &str = "dpop:";

pub(super) struct Proofs {
    pub(super) dpop: Dpop,
    resource: ProtectedResource,
    store: Arc<dyn Store>,
    /// How many proofs a second one principal can have remembered.
    rate: Option<(u32, Refill)>,
    /// By `Principal::identity_hash`.
    buckets: Mutex<SweptMap<u64, Bucket>>,
    /// The start of the buckets' clock.
    epoch: Instant,
}

impl Proofs {
    /// `None` for a resource that takes no proofs.
    pub(super) fn new(
        resource: &ProtectedResource,
        store: Arc<dyn Store>,
        limits: &Limits,
    ) -> Option<Self> {
        // Never below the defaults, since requests that are not calls have proofs too.
        let usual = Limits::default();
        let rate = limits.call_rate.and(limits.call_rate.max(usual.call_rate));
        let burst = limits.call_burst.max(usual.call_burst).saturating_mul(2);
        Some(Self {
            dpop: resource.dpop?,
            resource: resource.clone(),
            store,
            rate: rate.zip(Refill::new(rate, burst)),
            buckets: Mutex::default(),
            epoch: Instant::now(),
        })
    }

    /// `who` is the principal of `token`.
    pub(super) async fn check(
        &self,
        who: &Principal,
        token: &str,
        head: &Parts,
        mount: Option<&str>,
    ) -> Result<(), Error> {
        let key = who.bound_key().ok_or_else(|| {
            Error::invalid_token("the token is bound to no key, so it is not a DPoP token")
        })?;
        // An outer layer has spent this request's proof, or that of the call which led to this route.
        if head.extensions.get().and_then(Principal::bound_key) == Some(key) {
            return Ok(());
        }
        let original = head
            .extensions
            .get()
            .map_or(&head.uri, |OriginalUri(uri)| uri);
        let urls = self
            .resource
            .public_urls(mount, original.path(), head.uri.path());
        let proof = self
            .dpop
            .proof(&head.headers, &head.method, &urls, Some(token))
            .map_err(|problem| Error::invalid_proof(&problem.to_string()))?
            .ok_or_else(|| Error::invalid_proof("the request has no DPoP proof"))?;
        // As in RFC 9449, section 7.1. A client that has lost its key then gets a new token.
        if proof.key() != key {
            return Err(Error::invalid_token(
                "the token is bound to another key than that of the DPoP proof",
            ));
        }
        self.charge(who)?;
        let used = Index::new(&*self.store, PREFIX);
        if used.insert(proof.id(), proof.lifetime()).await? {
            return Ok(());
        }
        // Whoever overheard a request must not be able to use up its sender's rate limit.
        self.refund(who);
        Err(Error::invalid_proof("the DPoP proof was used before"))
    }

    fn charge(&self, who: &Principal) -> Result<(), Error> {
        let Some((rate, refill)) = self.rate else {
            return Ok(());
        };
        let (mut buckets, now) = (self.buckets.lock(), self.epoch.elapsed().as_nanos() as u64);
        buckets.sweep(|_, bucket| !bucket.is_full(now));
        let bucket = buckets.entry(who.identity_hash()).or_default();
        bucket.take(1, refill, now).map_err(|_| {
            let limit = format_args!("{rate} DPoP proofs a second");
            Error::over_quota(StatusCode::TOO_MANY_REQUESTS, "call_rate", limit)
        })
    }

    fn refund(&self, who: &Principal) {
        if let Some((_, refill)) = self.rate
            && let Some(bucket) = self.buckets.lock().get(&who.identity_hash())
        {
            bucket.refund(1, refill);
        }
    }
}
