//! Lets a bound token in with a proof by its key, and each proof only once.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::OriginalUri;
use http::StatusCode;
use http::request::Parts;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::auth::{Dpop, Principal, ProtectedResource};
use crate::config::Limits;
use crate::error::Error;
use crate::store::{Index, Store};

const PREFIX: &str = "dpop:";

pub(super) struct Proofs {
    pub(super) dpop: Dpop,
    resource: ProtectedResource,
    store: Arc<dyn Store>,
    /// How many proofs a second one principal can have remembered, and how many at once.
    rate: Option<(u32, u32)>,
    /// When each principal's allowance is whole again.
    allowances: Mutex<HashMap<u64, Instant>>,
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
            rate: rate.map(|rate| (rate, burst)),
            allowances: Mutex::default(),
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
        // Whoever overheard a request must not be able to use up its sender's allowance.
        self.refund(who);
        Err(Error::invalid_proof("the DPoP proof was used before"))
    }

    fn charge(&self, who: &Principal) -> Result<(), Error> {
        let Some((rate, burst)) = self.rate else {
            return Ok(());
        };
        let (now, cost) = (Instant::now(), Duration::from_secs(1) / rate);
        let mut allowances = self.allowances.lock();
        // Only when the map would grow, so that this costs each call a constant.
        if allowances.len() == allowances.capacity() {
            allowances.retain(|_, whole_at| *whole_at > now);
            let kept = allowances.len();
            allowances.reserve(kept);
        }
        let whole_at = allowances.entry(who.identity_hash()).or_insert(now);
        if *whole_at > now + cost * burst {
            let limit = format_args!("{rate} DPoP proofs a second");
            return Err(Error::over_quota(
                StatusCode::TOO_MANY_REQUESTS,
                "call_rate",
                limit,
            ));
        }
        *whole_at = now.max(*whole_at) + cost;
        Ok(())
    }

    fn refund(&self, who: &Principal) {
        let mut allowances = self.allowances.lock();
        if let Some(((rate, _), whole_at)) = self.rate.zip(allowances.get_mut(&who.identity_hash()))
        {
            *whole_at -= Duration::from_secs(1) / rate;
        }
    }
}
