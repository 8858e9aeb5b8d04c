//! Checks the grants that open streams and webhooks rest on, and signals when one has ended.
//!
//! One task polls each grant, however many watch it, and stops once nobody does. Grants that only
//! idle work watches take turns, so their cost does not grow with their number.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{Background, Runtime};
use crate::auth::{GrantCheck, Principal};
use crate::store::StoreError;
use crate::util::digest::{self, Digest};
use crate::util::race::first;
use crate::util::repeats::warn_repeated;

/// Leaves 2 of the promised 5 seconds for the check itself.
const POLL: Duration = Duration::from_secs(3);
const CHECK_TIME: Duration = Duration::from_secs(30);
/// The time between two checks of idle grants.
const IDLE_PACE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum GrantStatus {
    /// There has been no check, or the last is too old to act on.
    Unchecked,
    Active,
    /// The last check failed.
    Unknown,
    Ended,
}

#[derive(Default)]
pub(super) struct PolledGrants {
    by_digest: Mutex<HashMap<Digest, Arc<Poller>>>,
    idle_turns: Arc<tokio::sync::Mutex<()>>,
}

pub(super) struct Grant {
    check: GrantCheck,
    digest: Digest,
}

impl Grant {
    /// What its watchers are sent when it has ended.
    pub(super) fn signal(&self, is_idle: bool) -> Digest {
        let mut signal = self.digest;
        signal[0] ^= u8::from(is_idle);
        signal
    }
}

struct Poller {
    grant: Grant,
    status: watch::Sender<GrantStatus>,
    /// Ends the wait for an idle turn.
    wanted: Notify,
}

impl Runtime {
    /// The grant of a principal that was read from the store.
    pub(crate) fn restored_grant(&self, who: &Principal) -> Option<GrantCheck> {
        self.verifier.as_ref()?.grant_of(who)
    }

    pub(super) fn grant_of(&self, who: &Principal) -> Option<Grant> {
        let check = who.grant().cloned().or_else(|| self.restored_grant(who))?;
        let digest = digest::of(&[b"grant", who.owner(), check.id().as_bytes()]);
        Some(Grant { check, digest })
    }

    /// Starts to poll the grant, unless that is under way. The first check is made at once, since
    /// the caller's token may have come from a cache.
    pub(super) fn poll_grant(
        self: &Arc<Self>,
        grant: Grant,
        is_idle: bool,
    ) -> watch::Receiver<GrantStatus> {
        let mut pollers = self.grants.by_digest.lock();
        let poller = pollers.entry(grant.digest).or_insert_with(|| {
            let poller = Arc::new(Poller {
                grant,
                status: watch::Sender::new(GrantStatus::Unchecked),
                wanted: Notify::new(),
            });
            tokio::spawn(
                poller
                    .clone()
                    .run(Arc::downgrade(self), self.background.clone()),
            );
            poller
        });
        if !is_idle {
            poller.wanted.notify_one();
        }
        poller.status.subscribe()
    }

    /// Waits for a check unless there is a recent one, and fails while the last one has failed.
    pub(crate) async fn has_grant_ended(
        self: &Arc<Self>,
        who: &Principal,
    ) -> Result<bool, StoreError> {
        let Some(grant) = self.grant_of(who) else {
            return Ok(false);
        };
        let mut status = self.poll_grant(grant, false);
        let checked = status.wait_for(|now| *now != GrantStatus::Unchecked).await;
        match checked.as_deref() {
            Ok(GrantStatus::Active) => Ok(false),
            Ok(GrantStatus::Ended) => Ok(true),
            _ => Err(StoreError::new("the caller's grant cannot be checked")),
        }
    }
}

impl Poller {
    async fn run(self: Arc<Self>, runtime: Weak<Runtime>, background: Background) {
        let signals = [false, true].map(|is_idle| self.grant.signal(is_idle));
        let mut status = GrantStatus::Unchecked;
        loop {
            let next = Instant::now() + POLL;
            if status != GrantStatus::Ended {
                status = background.run_grant_check(self.check()).await;
                // This check answers whoever has asked so far.
                self.wanted.notified().now_or_never();
                self.status.send_replace(status);
            }
            if let Some(runtime) = runtime.upgrade().filter(|_| status == GrantStatus::Ended) {
                signals
                    .iter()
                    .for_each(|signal| runtime.hub.signal_locally(signal));
            }
            if status == GrantStatus::Unknown {
                background.store_is_up().await;
            }
            sleep_until(next).await;
            let idle_turns = {
                let Some(runtime) = runtime.upgrade() else {
                    return;
                };
                // A new watcher joins the hub before it takes this lock, so it is seen here or
                // starts a task.
                let mut pollers = runtime.grants.by_digest.lock();
                match signals.map(|signal| runtime.hub.is_watched(&signal)) {
                    [false, false] => return drop(pollers.remove(&self.grant.digest)),
                    [false, true] if status != GrantStatus::Ended => {
                        self.status.send_replace(GrantStatus::Unchecked);
                        runtime.grants.idle_turns.clone()
                    }
                    _ => continue,
                }
            };
            let turn = async {
                let _turn = idle_turns.lock().await;
                sleep(IDLE_PACE).await;
            };
            first(self.wanted.notified(), turn).await;
        }
    }

    async fn check(&self) -> GrantStatus {
        let answer = AssertUnwindSafe(self.grant.check.is_active()).catch_unwind();
        let cause = match timeout(CHECK_TIME, answer).await {
            Ok(Ok(Ok(true))) => return GrantStatus::Active,
            Ok(Ok(Ok(false))) => return GrantStatus::Ended,
            Ok(Ok(Err(error))) => error.to_string(),
            Ok(Err(_)) => "the check panicked".to_owned(),
            Err(_) => "the check timed out".to_owned(),
        };
        warn_repeated("a grant cannot be checked; trying again", &cause);
        GrantStatus::Unknown
    }
}
