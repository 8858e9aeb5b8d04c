//! Checks the grants that open streams and webhooks rest on, and signals when one has ended.
//!
//! One task polls each grant, however many watch it, and stops once nobody does.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};

use super::Runtime;
use crate::auth::{GrantCheck, Principal};
use crate::store::StoreError;
use crate::util::digest::{self, Digest};

/// Leaves 2 of the promised 5 seconds for the check itself.
const POLL: Duration = Duration::from_secs(3);
const CHECK_TIME: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum GrantStatus {
    Unchecked,
    Active,
    /// The last check failed.
    Unknown,
    Ended,
}

/// The latest status of each grant that is being polled, by its signal.
pub(super) type PolledGrants = Mutex<HashMap<Digest, watch::Receiver<GrantStatus>>>;

impl Runtime {
    /// The grant of a principal that was read from the store.
    pub(crate) fn restored_grant(&self, who: &Principal) -> Option<GrantCheck> {
        self.verifier.as_ref()?.grant_of(who)
    }

    /// The caller's grant, and the signal that is sent when it has ended.
    pub(super) fn grant_of(&self, who: &Principal) -> Option<(GrantCheck, Digest)> {
        let grant = who.grant().cloned().or_else(|| self.restored_grant(who))?;
        let signal = digest::of(&[b"grant", who.owner(), grant.id().as_bytes()]);
        Some((grant, signal))
    }

    /// Starts to poll the grant, unless that is under way. The first check is made at once, since
    /// the caller's token may have come from a cache.
    pub(super) fn poll_grant(
        self: &Arc<Self>,
        (grant, signal): (GrantCheck, Digest),
    ) -> watch::Receiver<GrantStatus> {
        let start = || {
            let (sender, status) = watch::channel(GrantStatus::Unchecked);
            tokio::spawn(poll(Arc::downgrade(self), grant, signal, sender));
            status
        };
        let mut grants = self.grants.lock();
        grants.entry(signal).or_insert_with(start).clone()
    }

    /// Waits for the grant's first check, and fails while the last one has failed.
    pub(crate) async fn has_grant_ended(
        self: &Arc<Self>,
        who: &Principal,
    ) -> Result<bool, StoreError> {
        let Some(grant) = self.grant_of(who) else {
            return Ok(false);
        };
        let mut status = self.poll_grant(grant);
        let checked = status.wait_for(|now| *now != GrantStatus::Unchecked).await;
        match checked.as_deref() {
            Ok(GrantStatus::Active) => Ok(false),
            Ok(GrantStatus::Ended) => Ok(true),
            _ => Err(StoreError::new("the caller's grant cannot be checked")),
        }
    }
}

async fn poll(
    runtime: Weak<Runtime>,
    grant: GrantCheck,
    signal: Digest,
    sender: watch::Sender<GrantStatus>,
) {
    let mut status = GrantStatus::Unchecked;
    loop {
        let next = Instant::now() + POLL;
        if status != GrantStatus::Ended {
            status = check(&grant).await.unwrap_or_else(|cause| {
                if status != GrantStatus::Unknown {
                    tracing::warn!(cause, "a grant cannot be checked; trying again");
                }
                GrantStatus::Unknown
            });
            sender.send_replace(status);
        }
        if let Some(runtime) = runtime.upgrade().filter(|_| status == GrantStatus::Ended) {
            runtime.hub.signal_locally(&signal);
        }
        sleep_until(next).await;
        let Some(runtime) = runtime.upgrade() else {
            return;
        };
        // A new watcher joins the hub before it takes this lock, so it is seen here or starts a task.
        let mut grants = runtime.grants.lock();
        if !runtime.hub.is_watched(&signal) {
            grants.remove(&signal);
            return;
        }
    }
}

async fn check(grant: &GrantCheck) -> Result<GrantStatus, String> {
    let answer = AssertUnwindSafe(grant.is_active()).catch_unwind();
    match timeout(CHECK_TIME, answer).await {
        Ok(Ok(Ok(true))) => Ok(GrantStatus::Active),
        Ok(Ok(Ok(false))) => Ok(GrantStatus::Ended),
        Ok(Ok(Err(error))) => Err(error.to_string()),
        Ok(Err(_)) => Err("the check panicked".to_owned()),
        Err(_) => Err("the check timed out".to_owned()),
    }
}
