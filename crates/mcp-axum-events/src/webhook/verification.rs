//! Verifies by a challenge that a URL wants a principal's webhooks. Any caller can trigger that
//! request, so it is rate limited.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use mcp_axum::store::record::{digest, owner_of};
use mcp_axum::{Error, Principal};
use moka::future::Cache;

use super::Address;
use super::client::WebhookClient;
use super::record::SealedFields;
use crate::wire::EventsError;

const REMEMBERED: u64 = 100_000;
const MEMORY: Duration = Duration::from_hours(1);
const WINDOW: Duration = Duration::from_mins(1);
/// The challenges of one principal in a window.
const PER_PRINCIPAL: u64 = 60;
/// The unanswered challenges to one host in a window. Past them each principal still has one, so
/// that others cannot keep it from a host that many share.
const PER_HOST: u64 = 300;

type Digest = [u8; 32];

pub(super) struct Verifications {
    given: Cache<Digest, ()>,
    counts: Cache<Digest, Arc<AtomicU64>>,
}

impl Verifications {
    pub(super) fn new() -> Self {
        Self {
            given: Cache::builder()
                .max_capacity(REMEMBERED)
                .time_to_live(MEMORY)
                .build(),
            counts: Cache::builder()
                .max_capacity(REMEMBERED)
                .time_to_live(WINDOW)
                .build(),
        }
    }

    pub(super) async fn obtain(
        &self,
        client: &WebhookClient,
        who: &Principal,
        address: &Address,
        terms: &SealedFields,
    ) -> Result<(), Error> {
        let owner = owner_of(Some(who));
        let asking = async {
            self.count(*owner, PER_PRINCIPAL).await?;
            let host = address.host.as_bytes();
            let unanswered = match self.count(digest(&[host]), PER_HOST).await {
                Ok(count) => count,
                Err(_) => self.count(digest(&[owner, host]), 1).await?,
            };
            let answer = client.challenge(&address.key, terms).await;
            answer.map_err(|failure| EventsError::callback(failure.name()))?;
            unanswered.fetch_sub(1, Relaxed);
            Ok::<_, Error>(())
        };
        let pair = digest(&[owner, address.url.as_bytes()]);
        let given = self.given.try_get_with(pair, asking).await;
        given.map_err(Arc::unwrap_or_clone)
    }

    async fn count(&self, key: Digest, most: u64) -> Result<Arc<AtomicU64>, EventsError> {
        let count = self.counts.get_with(key, async { Arc::default() }).await;
        if count.fetch_add(1, Relaxed) < most {
            return Ok(count);
        }
        count.fetch_sub(1, Relaxed);
        Err(
            EventsError::over_limit("verification", most, "try again in a minute")
                .retry_after(WINDOW),
        )
    }
}
