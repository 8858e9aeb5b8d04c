//! Keys that are fetched from a URL and kept fresh.

use std::sync::{Arc, Once, Weak};
use std::time::Duration;

use arc_swap::ArcSwap;
use mcp_axum::auth::VerifyError;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::{Algorithm, Key, Mismatch, Signer, USABLE, find_signer, parse_set};
use crate::cache::from_now;
use crate::jwt::Jwt;
use crate::outbound::{Failure, Location};

/// The longest wait of the background task after a failed fetch.
const RETRY: Duration = Duration::from_secs(30);

/// A key that had signed this long before a fetch was surely in it, whatever the clocks and caches.
const PUBLISHING_TIME: Duration = Duration::from_secs(10 * 60);

#[derive(Debug, Clone, Copy)]
pub(crate) struct Timing {
    pub(crate) interval: Duration,
    pub(crate) cooldown: Duration,
    pub(crate) outage_grace: Duration,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            interval: Duration::from_secs(5 * 60),
            cooldown: Duration::from_secs(5),
            outage_grace: Duration::from_secs(60 * 60),
        }
    }
}

pub(crate) struct RemoteKeys {
    location: Location,
    timing: Timing,
    known: ArcSwap<Known>,
    /// Held during a fetch. Holds the time before which no token can cause another.
    quiet_until: Arc<Mutex<Instant>>,
    /// The signature of the last token whose key a fetch did not find. Its verdict stands.
    looked_for: ArcSwap<Vec<u8>>,
    background: Once,
}

/// The outcome of the latest fetch, with the keys of the latest good one.
struct Known {
    keys: Vec<Arc<Key>>,
    trusted_until: Instant,
    failure: Option<Failure>,
}

impl Known {
    fn is_stale(&self) -> bool {
        Instant::now() >= self.trusted_until
    }

    fn signer_of(&self, jwt: &Jwt<'_>, algorithm: Algorithm) -> Result<Signer, Mismatch> {
        if self.is_stale() {
            return Err(Mismatch::UnknownKey);
        }
        Ok(Signer {
            key: find_signer(&self.keys, jwt, algorithm)?,
            trusted_until: Some(self.trusted_until),
        })
    }
}

impl RemoteKeys {
    pub(crate) fn new(location: Location, timing: Timing) -> Arc<Self> {
        let failure = Some(Failure(
            "the issuer's keys have not been fetched".to_owned(),
        ));
        let known = Known {
            keys: Vec::new(),
            trusted_until: Instant::now(),
            failure,
        };
        Arc::new(Self {
            location,
            timing,
            known: ArcSwap::from_pointee(known),
            quiet_until: Arc::new(Mutex::new(Instant::now())),
            looked_for: ArcSwap::default(),
            background: Once::new(),
        })
    }

    pub(super) async fn signer_of(
        self: &Arc<Self>,
        jwt: &Jwt<'_>,
        algorithm: Algorithm,
    ) -> Result<Signer, VerifyError> {
        let before = self.known.load_full();
        match before.signer_of(jwt, algorithm) {
            Err(Mismatch::UnknownKey) => self.refresh_on_demand(&before).await,
            decided => return Ok(decided?),
        }
        let after = self.known.load_full();
        let is_unchecked = Arc::ptr_eq(&before, &after);
        let age = self.timing.cooldown.saturating_add(PUBLISHING_TIME);
        let could_be_new = !jwt.is_older_than(age) && **self.looked_for.load() != jwt.signature;
        let found = if is_unchecked {
            Err(Mismatch::UnknownKey)
        } else {
            after.signer_of(jwt, algorithm)
        };
        match (found, &after.failure) {
            // The key may be a new one that could not be fetched, so the client keeps its token.
            (Err(Mismatch::UnknownKey), Some(failure)) => Err(VerifyError::unavailable(failure)),
            (Err(Mismatch::UnknownKey), None) if after.is_stale() => Err(VerifyError::unavailable(
                "the issuer's keys are overdue for a refresh",
            )),
            // Any stranger can cause this during a cooldown, so there is nothing to log.
            (Err(Mismatch::UnknownKey), None) if is_unchecked && could_be_new => {
                Err(VerifyError::unavailable(""))
            }
            (Err(Mismatch::UnknownKey), None) if !is_unchecked => {
                self.looked_for.store(Arc::new(jwt.signature.clone()));
                Err(Mismatch::UnknownKey.into())
            }
            (found, _) => Ok(found?),
        }
    }

    /// Fetches now, without starting the cooldown: a key can be new right after any fetch.
    pub(crate) async fn refresh(self: &Arc<Self>) -> Result<(), Failure> {
        let _fetching = self.quiet_until.lock().await;
        self.update().await
    }

    async fn refresh_on_demand(self: &Arc<Self>, seen: &Arc<Known>) {
        let mut quiet_until = self.quiet_until.clone().lock_owned().await;
        if Instant::now() < *quiet_until || !Arc::ptr_eq(seen, &self.known.load()) {
            return;
        }
        let this = self.clone();
        // In a task, so that a caller who disconnects cannot end the fetch that others wait for.
        let fetch = tokio::spawn(async move {
            this.update().await.ok();
            *quiet_until = from_now(this.timing.cooldown);
        });
        fetch.await.ok();
    }

    async fn update(self: &Arc<Self>) -> Result<(), Failure> {
        let old = self.known.load_full();
        let new = match self.fetch().await {
            Ok(fetched) => {
                let keep = |key: Arc<Key>| {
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
                    .then(|| Failure(format!("no key in the issuer's key set is {USABLE}")));
                Known {
                    keys,
                    trusted_until: from_now(
                        self.timing
                            .interval
                            .saturating_add(self.timing.outage_grace),
                    ),
                    failure,
                }
            }
            Err(failure) => Known {
                keys: old.keys.clone(),
                trusted_until: old.trusted_until,
                failure: Some(failure),
            },
        };
        let failure = new.failure.clone();
        self.known.store(Arc::new(new));
        self.start_background();
        failure.map_or(Ok(()), |failure| {
            tracing::warn!(%failure, "could not fetch an issuer's signing keys");
            Err(failure)
        })
    }

    async fn fetch(&self) -> Result<Vec<Arc<Key>>, Failure> {
        let set = self.location.endpoint().await?.get().await?.success()?;
        parse_set(&set)
            .ok_or_else(|| Failure("the issuer's key set has no list named `keys`".to_owned()))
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
