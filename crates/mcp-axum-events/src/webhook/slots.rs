//! Bounds the requests on their way to receivers, for each principal and for the instance.
//!
//! Half of the instance's slots go only to a principal's first request, and never to a receiver
//! that is failing. So receivers that hang fill the other half, and delay few others.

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
}

pub(super) struct PrincipalSlots {
    common: Arc<Semaphore>,
    kept: Arc<Semaphore>,
    first: Arc<Semaphore>,
    spare: Arc<Semaphore>,
}

/// The right to one request, until it is dropped.
pub(super) type Slot = [Option<OwnedSemaphorePermit>; 3];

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
        }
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
    pub(super) async fn acquire(&self, is_spare: bool, is_failing: bool) -> Slot {
        let spare = match is_spare {
            true => take(&self.spare).await,
            false => None,
        };
        let kept = async { (take(&self.first).await, take(&self.kept).await) };
        tokio::select! {
            biased;
            common = take(&self.common) => [spare, None, common],
            (first, kept) = kept, if !is_failing => [spare, first, kept],
        }
    }
}
