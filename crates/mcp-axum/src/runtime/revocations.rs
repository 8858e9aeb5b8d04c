//! The principals whose earlier tokens are refused.
//!
//! A revocation is an empty record under `revoked:SECOND:OWNER`. Each instance keeps them all in
//! memory, so a request makes no round trip.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, WeakShared};
use parking_lot::{Mutex, RwLock};
use tokio::time::timeout;

use super::grants::GrantStatus;
use super::{Runtime, SignalWatch, Topic, Watch};
use crate::auth::Principal;
use crate::store::{Index, StoreError};
use crate::util::digest::{self, Digest};
use crate::util::repeats::warn_repeated;
use crate::util::{clock, hex};

/// The store is also read this often, in case a message on the bus was lost.
const POLL: Duration = Duration::from_secs(3);
/// How far the instances' clocks may differ, in seconds.
const SKEW: u64 = 120;
const PAGE: usize = 1000;

type FirstRead = BoxFuture<'static, Result<(), String>>;

#[derive(Default)]
pub(crate) struct Revocations {
    /// The second of each owner's latest revocation.
    latest: RwLock<HashMap<Digest, u64>>,
    is_following: AtomicBool,
    /// The first read, while any caller waits for it. They all share its outcome.
    first_read: Mutex<Option<WeakShared<FirstRead>>>,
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
        if self.follows_revocations() {
            return Ok(());
        }
        let read = {
            let mut first_read = self.revocations.first_read.lock();
            let under_way = first_read.as_ref().and_then(WeakShared::upgrade);
            let under_way = under_way.filter(|read| read.peek().is_none());
            let read = under_way.unwrap_or_else(|| self.clone().start_following().boxed().shared());
            *first_read = read.downgrade();
            read
        };
        read.await.map_err(StoreError::new)
    }

    async fn start_following(self: Arc<Self>) -> Result<(), String> {
        let (watch, started) = (self.hub.watch_for_cache(Topic::revocations()), now());
        self.read_revocations(0)
            .await
            .map_err(|error| error.to_string())?;
        if !self.revocations.is_following.swap(true, SeqCst) {
            tokio::spawn(follow(Arc::downgrade(&self), watch, started));
            // The poll covers the time until the bus is heard, so no caller waits for that.
            tokio::spawn(async move { self.hub.listen().await });
        }
        Ok(())
    }

    pub(crate) fn follows_revocations(&self) -> bool {
        self.revocations.is_following.load(SeqCst)
    }

    fn revoked(&self) -> Index<'_> {
        Index::new(&*self.store, "revoked:")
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
        self.watch_access(who, false)
    }

    /// The same for work that does nothing for `who` until [`has_grant_ended`](Self::has_grant_ended)
    /// has answered. Its grant is checked as time allows.
    pub(crate) fn watch_revocation_while_idle(
        self: &Arc<Self>,
        who: &Principal,
    ) -> Option<Box<SignalWatch>> {
        self.watch_access(who, true)
    }

    fn watch_access(self: &Arc<Self>, who: &Principal, is_idle: bool) -> Option<Box<SignalWatch>> {
        let grant = self.grant_of(who);
        let of_owner = self.settings.revocable.then(|| signal(who.owner()));
        let signals = [of_owner, grant.as_ref().map(|grant| grant.signal(is_idle))];
        if signals == [None, None] {
            return None;
        }
        let watch = self.hub.watch_signals(signals.into_iter().flatten());
        let has_ended =
            grant.is_some_and(|it| *self.poll_grant(it, is_idle).borrow() == GrantStatus::Ended);
        if has_ended || self.is_revoked(who) {
            watch.raise();
        }
        Some(Box::new(watch))
    }

    /// Gives the second that it was revoked in.
    pub(crate) async fn revoke(&self, who: &Principal) -> Result<u64, StoreError> {
        let (second, lifetime) = (now(), self.settings.limits.revocation_retention);
        let id = format!("{second:016x}:{}", hex::encode(who.owner()));
        self.revoked().insert(&id, lifetime).await?;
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
        let mut after = format!("{since:016x}");
        loop {
            let mut ids = self.revoked().ids(&after, PAGE).await?;
            for (second, owner) in ids.iter().filter_map(|id| id.split_once(':')) {
                if let (Ok(second), Some(owner)) =
                    (u64::from_str_radix(second, 16), hex::decode(owner))
                {
                    self.note_revocation(owner, second);
                }
            }
            if ids.len() < PAGE {
                return Ok(());
            }
            after = ids.swap_remove(PAGE - 1);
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
        let reading = runtime.read_revocations(read_at.saturating_sub(SKEW));
        match runtime.background.run_upkeep(reading).await {
            Ok(()) => read_at = started,
            Err(error) => warn_repeated("new revocations cannot be read; trying again", &error),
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
