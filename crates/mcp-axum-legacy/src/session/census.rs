//! How many sessions there are over all instances, and who has the most.
//!
//! Counting takes time for each session, so an instance counts only now and then, and adds its
//! own starts in between. It lists them only when all are taken.

use std::collections::{BinaryHeap, HashMap};
use std::hash::BuildHasher;
use std::time::Duration;

use mcp_axum::Error;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::State;
use super::record::prefix_of;
use crate::server::Server;

/// An instance counts again when its starts come to this part of the limit.
const PART: u64 = 128;
/// Only a list of all sessions shows who has the most. It serves for this many counts.
const COUNTS_FOR_A_LIST: u64 = 16;
/// Sessions end and expire unseen, so an older count evicts no session.
const AGE: Duration = Duration::from_secs(10);
const PAGE: usize = 1000;

#[derive(Default)]
pub(crate) struct Census(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    all: u64,
    anonymous: u64,
    /// Each owner's sessions, a random rank among equals, and the owner.
    owners: BinaryHeap<(u64, u64, String)>,
    starts_to_count: u64,
    starts_to_list: u64,
    listed_at: Option<Instant>,
}

/// The sessions that there are, with the one that has just been stored.
pub(super) struct Totals {
    pub(super) all: u64,
    pub(super) anonymous: u64,
}

pub(super) fn anonymous() -> String {
    crate::name::owner(None)
}

impl Census {
    /// Adds a session that has just been stored.
    pub(super) async fn add(&self, server: &Server, is_anonymous: bool) -> Result<Totals, Error> {
        let (mut counts, limit) = (self.0.lock().await, server.limits.sessions);
        counts.all += 1;
        counts.anonymous += u64::from(is_anonymous);
        if counts.starts_to_count == 0 {
            // Set first, so that in an outage those who wait do not each try in turn.
            counts.starts_to_count = limit / PART;
            counts.count(server).await?;
        } else {
            counts.starts_to_count -= 1;
        }
        let is_full =
            counts.all > limit || (is_anonymous && counts.anonymous > server.anonymous_sessions());
        let is_old = counts.listed_at.is_none_or(|time| time.elapsed() > AGE);
        counts.starts_to_list = counts.starts_to_list.saturating_sub(1);
        if is_full && (is_old || counts.starts_to_list == 0) {
            counts.starts_to_list = limit / PART * COUNTS_FOR_A_LIST;
            counts.listed_at = Some(Instant::now());
            counts.list(server).await?;
        }
        Ok(Totals {
            all: counts.all,
            anonymous: counts.anonymous,
        })
    }

    /// Takes off a session of `owner` that was evicted or was refused.
    pub(super) async fn subtract(&self, owner: &str) {
        let mut counts = self.0.lock().await;
        counts.all = counts.all.saturating_sub(1);
        counts.anonymous = (counts.anonymous).saturating_sub((owner == anonymous()).into());
    }

    /// The owner who is next to have a session evicted, if one has at least `least`.
    pub(super) async fn next_to_evict(&self, least: u64) -> Option<String> {
        let mut counts = self.0.lock().await;
        let mut largest = counts.owners.peek_mut().filter(|it| it.0 >= least.max(1))?;
        largest.0 -= 1;
        Some(largest.2.clone())
    }

    /// Leaves an owner who has no idle session alone until the next list.
    pub(super) async fn pass_over(&self, owner: &str) {
        self.0.lock().await.owners.retain(|it| it.2 != owner);
    }
}

impl Counts {
    async fn count(&mut self, server: &Server) -> Result<(), Error> {
        self.all = server.sessions().count().await?;
        self.anonymous = server
            .table::<State>(&prefix_of(&anonymous()))
            .count()
            .await?;
        Ok(())
    }

    async fn list(&mut self, server: &Server) -> Result<(), Error> {
        let (mut by_owner, mut after) = (HashMap::<String, u64>::new(), String::new());
        loop {
            let keys = server.sessions().ids(&after, PAGE).await?;
            let owners = Vec::from_iter(keys.iter().filter_map(|key| Some(key.split_once(':')?.0)));
            for same in owners.chunk_by(|one, next| one == next) {
                *by_owner.entry(same[0].to_owned()).or_default() += same.len() as u64;
            }
            match keys.into_iter().nth(PAGE - 1) {
                Some(last) => after = last,
                None => break,
            }
            tokio::task::yield_now().await;
        }
        self.all = by_owner.values().sum();
        self.anonymous = by_owner.get(&anonymous()).copied().unwrap_or(0);
        let hasher = by_owner.hasher().clone();
        let ranked = |(owner, count)| (count, hasher.hash_one(&owner), owner);
        self.owners = by_owner.into_iter().map(ranked).collect();
        Ok(())
    }
}
