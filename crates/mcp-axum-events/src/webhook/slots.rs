//! Bounds the requests on their way to receivers, for each principal and for the instance.
//!
//! Half of the instance's slots go only to a principal's first request, and never to a receiver
//! that is failing. One host can have only half of those. So receivers that hang fill the other
//! half, and delay few others.

use std::sync::Arc;

use mcp_axum::Principal;
use mcp_axum::store::record::owner_of;
use moka::future::Cache;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const PRINCIPALS: u64 = 100_000;
/// Beyond one request for each subscription, those of one principal share this many.
const SPARE: usize = 32;

pub(super) struct Slots {
    common: Arc<Semaphore>,
    kept: Arc<Semaphore>,
    by_owner: Cache<[u8; 32], Arc<PrincipalSlots>>,
    by_host: Cache<String, Arc<Semaphore>>,
    for_one_host: usize,
}

pub(super) struct PrincipalSlots {
    common: Arc<Semaphore>,
    kept: Arc<Semaphore>,
    first: Arc<Semaphore>,
    spare: Arc<Semaphore>,
}

/// The right to one request, until it is dropped.
pub(super) type Slot = [Option<OwnedSemaphorePermit>; 4];

fn permits(count: usize) -> Arc<Semaphore> {
    Arc::new(Semaphore::new(count.min(Semaphore::MAX_PERMITS)))
}

async fn take(permits: &Arc<Semaphore>) -> Option<OwnedSemaphorePermit> {
    permits.clone().acquire_owned().await.ok()
}

impl Slots {
    pub(super) fn new(most: usize) -> Self {
        Self {
            common: permits(most.div_ceil(2)),
            kept: permits(most / 2),
            by_owner: Cache::new(PRINCIPALS),
            by_host: Cache::new(PRINCIPALS),
            for_one_host: most.div_ceil(4),
        }
    }

    pub(super) async fn of_host(&self, url: &str) -> Arc<Semaphore> {
        let host = url
            .split(['/', '?'])
            .nth(2)
            .unwrap_or_default()
            .to_ascii_lowercase();
        self.by_host
            .get_with(host, async { permits(self.for_one_host) })
            .await
    }

    pub(super) async fn of(&self, who: &Principal) -> Arc<PrincipalSlots> {
        let new = async {
            Arc::new(PrincipalSlots {
                common: self.common.clone(),
                kept: self.kept.clone(),
                first: permits(1),
                spare: permits(SPARE),
            })
        };
        self.by_owner.get_with(*owner_of(Some(who)), new).await
    }
}

impl PrincipalSlots {
    /// `is_spare` says that the subscription already has a request on its way.
    pub(super) async fn acquire(
        &self,
        host: &Arc<Semaphore>,
        is_spare: bool,
        is_failing: bool,
    ) -> Slot {
        let spare = match is_spare {
            true => take(&self.spare).await,
            false => None,
        };
        let kept = async {
            (
                take(&self.first).await,
                take(host).await,
                take(&self.kept).await,
            )
        };
        tokio::select! {
            biased;
            common = take(&self.common) => [spare, None, None, common],
            (first, host, kept) = kept, if !is_failing => [spare, first, host, kept],
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn one_host_that_hangs_leaves_slots_for_another() {
        let (slots, mut held) = (Slots::new(8), Vec::new());
        let mut try_for = async |user: usize, url| {
            let who = Principal::builder("app", user.to_string()).build();
            let (own, host) = (slots.of(&who).await, slots.of_host(url).await);
            let slot = own.acquire(&host, false, false).now_or_never();
            slot.map(|slot| held.push(slot)).is_some()
        };
        for user in 0..10 {
            assert_eq!(try_for(user, "https://hangs.example/hook").await, user < 6);
        }
        assert!(try_for(10, "https://fine.example/hook").await);
    }
}
