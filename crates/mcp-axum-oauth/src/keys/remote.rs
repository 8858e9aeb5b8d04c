//! Keys that are fetched from a URL and kept fresh.

use std::sync::{Arc, Once, Weak};
use std::time::Duration;

use arc_swap::ArcSwap;
use mcp_axum::auth::VerifyError;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::{
    Algorithm, KeyMismatch, MatchedKey, USABLE, VerifyingKey, find_signing_key, parse_set,
};
use crate::cache::from_now;
use crate::issuer_http::{EndpointSource, IssuerError};
use crate::jwt::Jwt;

/// The longest wait of the background task after a failed fetch.
const RETRY: Duration = Duration::from_secs(30);

/// How long an issuer may take to publish a new key, with clock skew and HTTP caches. An older
/// token's unknown key cannot be a new one.
const PUBLISHING_TIME: Duration = Duration::from_secs(10 * 60);

/// A token with no `kid` is tried with every key, so a customer could make each cost seconds.
const CUSTOMER_KEYS: usize = 32;

#[derive(Debug, Clone, Copy)]
pub(crate) struct RefreshTiming {
    pub(crate) interval: Duration,
    pub(crate) cooldown: Duration,
    /// Whether a token with an unknown key waits for the end of the cooldown.
    pub(crate) waits: bool,
    pub(crate) outage_grace: Duration,
}

impl Default for RefreshTiming {
    fn default() -> Self {
        Self {
            interval: Duration::from_secs(5 * 60),
            cooldown: Duration::from_secs(5),
            waits: false,
            outage_grace: Duration::from_secs(60 * 60),
        }
    }
}

pub(crate) struct RemoteKeys {
    location: EndpointSource,
    timing: RefreshTiming,
    known: ArcSwap<KeySnapshot>,
    /// Held during a fetch. Holds the time before which no token can cause another.
    cooldown_until: Arc<Mutex<Instant>>,
    /// The signature of the last token whose key a fetch did not find. During the cooldown it gets
    /// 401 again, and not 503.
    last_unmatched: ArcSwap<Vec<u8>>,
    background: Once,
}

/// The outcome of the latest fetch, with the keys of the latest good one.
struct KeySnapshot {
    keys: Vec<Arc<VerifyingKey>>,
    trusted_until: Instant,
    failure: Option<IssuerError>,
}

impl KeySnapshot {
    fn is_stale(&self) -> bool {
        Instant::now() >= self.trusted_until
    }

    fn signing_key_of(
        &self,
        jwt: &Jwt<'_>,
        algorithm: Algorithm,
    ) -> Result<MatchedKey, KeyMismatch> {
        if self.is_stale() {
            return Err(KeyMismatch::UnknownKey);
        }
        Ok(MatchedKey {
            key: find_signing_key(&self.keys, jwt, algorithm)?,
            trusted_until: Some(self.trusted_until),
        })
    }
}

impl RemoteKeys {
    pub(crate) fn new(location: EndpointSource, timing: RefreshTiming) -> Arc<Self> {
        let failure = Some(IssuerError(
            "the issuer's keys have not been fetched".to_owned(),
        ));
        let known = KeySnapshot {
            keys: Vec::new(),
            trusted_until: Instant::now(),
            failure,
        };
        Arc::new(Self {
            location,
            timing,
            known: ArcSwap::from_pointee(known),
            cooldown_until: Arc::new(Mutex::new(Instant::now())),
            last_unmatched: ArcSwap::default(),
            background: Once::new(),
        })
    }

    pub(super) async fn signing_key_of(
        self: &Arc<Self>,
        jwt: &Jwt<'_>,
        algorithm: Algorithm,
    ) -> Result<MatchedKey, VerifyError> {
        let before = self.known.load_full();
        match before.signing_key_of(jwt, algorithm) {
            Err(KeyMismatch::UnknownKey) => self.refresh_on_demand(&before).await,
            decided => return Ok(decided?),
        }
        let after = self.known.load_full();
        let is_unchecked = Arc::ptr_eq(&before, &after);
        let age = self.timing.cooldown.saturating_add(PUBLISHING_TIME);
        let could_be_new = !jwt.is_older_than(age) && **self.last_unmatched.load() != jwt.signature;
        let found = if is_unchecked {
            Err(KeyMismatch::UnknownKey)
        } else {
            after.signing_key_of(jwt, algorithm)
        };
        match (found, &after.failure) {
            // The key may be a new one that could not be fetched, so the client keeps its token.
            (Err(KeyMismatch::UnknownKey), Some(failure)) => Err(VerifyError::unavailable(failure)),
            (Err(KeyMismatch::UnknownKey), None) if after.is_stale() => Err(
                VerifyError::unavailable("the issuer's keys are overdue for a refresh"),
            ),
            // Any stranger can cause this during a cooldown, so there is nothing to log.
            (Err(KeyMismatch::UnknownKey), None) if is_unchecked && could_be_new => {
                Err(VerifyError::unavailable(""))
            }
            (Err(KeyMismatch::UnknownKey), None) if !is_unchecked => {
                self.last_unmatched.store(Arc::new(jwt.signature.clone()));
                Err(KeyMismatch::UnknownKey.into())
            }
            (found, _) => Ok(found?),
        }
    }

    /// Fetches now, without starting the cooldown: a key can be new right after any fetch.
    pub(crate) async fn refresh(self: &Arc<Self>) -> Result<(), IssuerError> {
        let _fetching = self.cooldown_until.lock().await;
        self.update().await
    }

    async fn refresh_on_demand(self: &Arc<Self>, seen: &Arc<KeySnapshot>) {
        let mut cooldown_until = self.cooldown_until.clone().lock_owned().await;
        if !Arc::ptr_eq(seen, &self.known.load()) {
            return;
        }
        if Instant::now() < *cooldown_until {
            if !self.timing.waits || seen.failure.is_some() {
                return;
            }
            tokio::time::sleep_until(*cooldown_until).await;
        }
        let this = self.clone();
        // In a task, so that a caller who disconnects cannot end the fetch that others wait for.
        let fetch = tokio::spawn(async move {
            this.update().await.ok();
            *cooldown_until = from_now(this.timing.cooldown);
        });
        fetch.await.ok();
    }

    async fn update(self: &Arc<Self>) -> Result<(), IssuerError> {
        let old = self.known.load_full();
        let new = match self.fetch().await {
            Ok(fetched) => {
                let keep = |key: Arc<VerifyingKey>| {
                    old.keys
                        .iter()
                        .find(|known| known.is_same(&key))
                        .cloned()
                        .unwrap_or(key)
                };
                let keys: Vec<_> = fetched.into_iter().map(keep).collect();
                old.keys
                    .iter()
                    .filter(|known| !keys.iter().any(|key| Arc::ptr_eq(key, known)))
                    .for_each(|gone| gone.withdraw());
                let failure = keys
                    .is_empty()
                    .then(|| IssuerError(format!("no key in the issuer's key set is {USABLE}")));
                KeySnapshot {
                    keys,
                    trusted_until: from_now(
                        self.timing
                            .interval
                            .saturating_add(self.timing.outage_grace),
                    ),
                    failure,
                }
            }
            Err(failure) => KeySnapshot {
                keys: old.keys.clone(),
                trusted_until: old.trusted_until,
                failure: Some(failure),
            },
        };
        let failure = new.failure.clone();
        self.known.store(Arc::new(new));
        self.start_background();
        failure.map_or(Ok(()), |failure| {
            mcp_axum::host::warn_repeated(
                "could not fetch an issuer's signing keys",
                &format_args!("{failure}"),
            );
            Err(failure)
        })
    }

    async fn fetch(&self) -> Result<Vec<Arc<VerifyingKey>>, IssuerError> {
        let set = self.location.get().await?.success()?;
        let mut keys = parse_set(&set).ok_or_else(|| {
            IssuerError("the issuer's key set has no list named `keys`".to_owned())
        })?;
        if self.location.is_guarded() {
            keys.truncate(CUSTOMER_KEYS);
        }
        Ok(keys)
    }

    fn start_background(self: &Arc<Self>) {
        self.background.call_once(|| {
            tokio::spawn(keep_fresh(Arc::downgrade(self), self.next_fetch()));
        });
    }

    fn next_fetch(&self) -> Instant {
        let failed = self.known.load().failure.is_some();
        from_now(if failed {
            self.timing.interval.min(RETRY)
        } else {
            self.timing.interval
        })
    }
}

/// Runs until the verifier is dropped.
async fn keep_fresh(keys: Weak<RemoteKeys>, mut next: Instant) {
    loop {
        tokio::time::sleep_until(next).await;
        let Some(keys) = keys.upgrade() else { return };
        keys.refresh().await.ok();
        next = keys.next_fetch();
    }
}
