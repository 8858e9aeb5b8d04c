//! The principals whose earlier tokens are refused.
//!
//! A revocation is an empty record under `revoked:SECOND:OWNER`. Each instance keeps them all in
//! memory, so a request makes no round trip.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::RwLock;
use tokio::sync::OnceCell;
use tokio::time::timeout;

use super::grants::GrantStatus;
use super::{Runtime, SignalWatch, Topic, Watch};
use crate::auth::Principal;
use crate::store::{StoreError, Write};
use crate::util::digest::{self, Digest};
use crate::util::{clock, hex};

const PREFIX: &str = "revoked:";
/// The store is also read this often, in case a message on the bus was lost.
const POLL: Duration = Duration::from_secs(3);
/// How far the instances' clocks may differ, in seconds.
const SKEW: u64 = 120;
const PAGE: usize = 1000;

#[derive(Default)]
pub(crate) struct Revocations {
    /// The second of each owner's latest revocation.
    latest: RwLock<HashMap<Digest, u64>>,
    following: OnceCell<()>,
}

fn now() -> u64 {
    clock::now_ms() / 1000
}

fn signal(owner: &Digest) -> Digest {
    digest::of(&[b"revoked", owner])
}

impl Runtime {
    /// Reads the revocations at first use, and from then on keeps up with them.
    pub(crate) async fn follow_revocations(self: &Arc<Self>) -> Result<(), StoreError> {
        let start = async || {
            let (watch, started) = (self.hub.watch(vec![Topic::revocations()]).await, now());
            self.read_revocations(0).await?;
            tokio::spawn(follow(Arc::downgrade(self), watch, started));
            Ok(())
        };
        self.revocations
            .following
            .get_or_try_init(start)
            .await
            .copied()
    }

    pub(crate) fn follows_revocations(&self) -> bool {
        self.revocations.following.initialized()
    }

    /// Whether the token was issued before its owner's revocation. One with an expiry and no `iat`
    /// counts as issued before. With neither it is an API key or a login, which the app itself ends.
    pub(crate) fn is_revoked(&self, who: &Principal) -> bool {
        let latest = self.revocations.latest.read();
        latest
            .get(who.owner())
            .is_some_and(|second| match who.issued_at() {
                Some(issued) => issued <= *second,
                None => who.expires_at().is_some(),
            })
    }

    pub(crate) fn is_revoked_since(&self, who: &Principal, second: u64) -> bool {
        let latest = self.revocations.latest.read();
        latest.get(who.owner()).is_some_and(|at| *at >= second)
    }

    /// Asks the store, which may know of a revocation that this instance has yet to hear of.
    pub(crate) async fn is_revoked_by_now(&self, who: &Principal) -> Result<bool, StoreError> {
        if !self.settings.revocable {
            return Ok(false);
        }
        self.read_revocations(now().saturating_sub(SKEW)).await?;
        Ok(self.is_revoked(who))
    }

    /// Is signalled when `who` is revoked or its grant ends. It is `None` if neither can happen.
    pub(crate) fn watch_revocation(self: &Arc<Self>, who: &Principal) -> Option<Box<SignalWatch>> {
        let grant = self.grant_of(who);
        let of_owner = self.settings.revocable.then(|| signal(who.owner()));
        let signals = [of_owner, grant.as_ref().map(|(_, signal)| *signal)];
        if signals == [None, None] {
            return None;
        }
        let watch = self.hub.watch_signals(signals.into_iter().flatten());
        let has_ended = grant.is_some_and(|it| *self.poll_grant(it).borrow() == GrantStatus::Ended);
        if has_ended || self.is_revoked(who) {
            watch.raise();
        }
        Some(Box::new(watch))
    }

    /// Gives the second that it was revoked in.
    pub(crate) async fn revoke(&self, who: &Principal) -> Result<u64, StoreError> {
        let (second, lifetime) = (now(), self.settings.limits.revocation_retention);
        let key = format!("{PREFIX}{second:016x}:{}", hex::encode(who.owner()));
        self.store
            .write(&Write::put(key, None, Vec::new(), lifetime))
            .await?;
        self.note_revocation(*who.owner(), second);
        self.hub.publish(Topic::revocations());
        Ok(second)
    }

    fn note_revocation(&self, owner: Digest, second: u64) {
        let mut latest = self.revocations.latest.write();
        if latest.get(&owner).is_none_or(|known| *known < second) {
            latest.insert(owner, second);
            self.hub.signal_locally(&signal(&owner));
        }
    }

    async fn read_revocations(&self, since: u64) -> Result<(), StoreError> {
        let mut after = format!("{PREFIX}{since:016x}");
        loop {
            let mut keys = self.store.keys(PREFIX, &after, PAGE).await?;
            for (second, owner) in keys
                .iter()
                .filter_map(|key| key[PREFIX.len()..].split_once(':'))
            {
                if let (Ok(second), Some(owner)) =
                    (u64::from_str_radix(second, 16), hex::decode(owner))
                {
                    self.note_revocation(owner, second);
                }
            }
            if keys.len() < PAGE {
                return Ok(());
            }
            after = keys.swap_remove(PAGE - 1);
        }
    }
}

async fn follow(runtime: Weak<Runtime>, watch: Watch, mut read_at: u64) {
    let mut pruned_at = read_at;
    loop {
        let _ = timeout(POLL, watch.changed()).await;
        let Some(runtime) = runtime.upgrade() else {
            return;
        };
        let started = now();
        match runtime.read_revocations(read_at.saturating_sub(SKEW)).await {
            Ok(()) => read_at = started,
            Err(error) => tracing::warn!(%error, "new revocations cannot be read; trying again"),
        }
        if started > pruned_at + 3600 {
            let oldest =
                started.saturating_sub(runtime.settings.limits.revocation_retention.as_secs());
            runtime
                .revocations
                .latest
                .write()
                .retain(|_, second| *second >= oldest);
            pruned_at = started;
        }
    }
}
