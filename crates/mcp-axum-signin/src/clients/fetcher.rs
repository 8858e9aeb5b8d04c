//! Fetches clients' documents and key sets from public addresses only, and caches them.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use http::header::{ACCEPT, CACHE_CONTROL};
use http::{HeaderMap, HeaderValue, StatusCode};
use mcp_axum_outbound::{Error, Reach};
use moka::future::Cache;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};

use crate::oauth_error::OAuthError;
use crate::user::Identity;

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_BYTES: usize = 32 * 1024;
const CACHE_BYTES: u64 = 8 << 20;
const USUAL_AGE: Duration = Duration::from_secs(5 * 60);
const MAX_AGE: Duration = Duration::from_secs(3600);
const FETCHES: usize = 64;
const FETCHES_PER_USER: usize = 4;
/// Users are hashed onto this many queues, so that memory does not grow with them.
const USER_QUEUES: usize = 64;

/// The concurrency limit that a fetch counts against: its user's, or that of all who have not logged
/// in. So a slow host delays only those who named it.
#[derive(Clone, Copy)]
pub(crate) struct FetchQueue(usize);

impl FetchQueue {
    pub(crate) const STRANGERS: Self = Self(USER_QUEUES);

    pub(crate) fn of(person: &Identity) -> Self {
        Self(person.shard(USER_QUEUES))
    }
}

#[derive(Clone)]
pub(super) struct Fetched {
    pub(super) body: Bytes,
    pub(super) at: Instant,
    max_age: Duration,
}

pub(crate) struct Fetcher {
    client: mcp_axum_outbound::Client,
    cache: Cache<String, Fetched>,
    queues: Vec<Semaphore>,
}

impl Fetcher {
    pub(crate) fn new(reach: Reach) -> Self {
        let weight =
            |url: &String, fetched: &Fetched| (256 + url.len() + fetched.body.len()) as u32;
        let sizes = [FETCHES_PER_USER; USER_QUEUES].into_iter().chain([FETCHES]);
        Self {
            client: mcp_axum_outbound::Client::new(reach, TIMEOUT, MAX_BYTES),
            cache: Cache::builder()
                .max_capacity(CACHE_BYTES)
                .weigher(weight)
                .time_to_live(MAX_AGE)
                .build(),
            queues: sizes.map(Semaphore::new).collect(),
        }
    }

    pub(super) async fn get(&self, url: &str, queue: FetchQueue) -> Result<Fetched, OAuthError> {
        match self.cache.get(url).await {
            Some(kept) if kept.at.elapsed() < kept.max_age => return Ok(kept),
            Some(_) => self.forget(url).await,
            None => {}
        }
        let Ok(Ok(_turn)) = timeout(TIMEOUT, self.queues[queue.0].acquire()).await else {
            return Err(OAuthError::temporary(
                "Too many clients are being looked up. Try again in a moment.",
            ));
        };
        // Those who ask at the same time share one fetch. A failure is not kept.
        let fetched = self.cache.try_get_with_by_ref(url, self.fetch(url)).await;
        fetched.map_err(Arc::unwrap_or_clone)
    }

    pub(super) async fn forget(&self, url: &str) {
        self.cache.invalidate(url).await;
    }

    async fn fetch(&self, url: &str) -> Result<Fetched, OAuthError> {
        if let Err(problem) = self.client.reach().check(url) {
            let description = format!("The client's metadata is not fetched: {problem}.");
            return Err(OAuthError::client(description));
        }
        let accept = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/json"))]);
        let cause = match self.client.get(url, accept).await {
            Ok(reply) if reply.status() == StatusCode::OK => {
                return Ok(Fetched {
                    max_age: max_age(reply.headers()),
                    at: Instant::now(),
                    body: reply.into_body().into_boxed_slice().into(),
                });
            }
            Ok(reply) if is_redirect_or_gone(reply.status()) => {
                let status = reply.status().as_u16();
                let description = format!(
                    "The URL of the client's metadata answered {status}, and must answer 200."
                );
                // A temporary redirect often leads to a maintenance page.
                return Err(match status {
                    302 | 303 | 307 => OAuthError::temporary(description),
                    _ => OAuthError::client(description),
                });
            }
            Err(Error::TooLarge(_)) => {
                return Err(OAuthError::client(
                    "The client's metadata is longer than 32 KiB.",
                ));
            }
            Ok(reply) => reply.status().to_string(),
            Err(error) => error.to_string(),
        };
        // One answer for all of these, or it would tell which names exist on the private network.
        tracing::info!(url, cause, "could not fetch a client's metadata");
        Err(OAuthError::temporary(
            "The client's metadata could not be fetched.",
        ))
    }
}

/// A 403 is often a firewall that will relent, and must not sign the client's users out.
fn is_redirect_or_gone(status: StatusCode) -> bool {
    status.is_redirection() || matches!(status, StatusCode::NOT_FOUND | StatusCode::GONE)
}

fn max_age(headers: &HeaderMap) -> Duration {
    let values = headers.get_all(CACHE_CONTROL).iter();
    let directives = values.flat_map(|value| value.to_str().unwrap_or_default().split(','));
    let seconds =
        directives.filter_map(
            |directive| match directive.trim().to_ascii_lowercase().as_str() {
                "no-store" | "no-cache" => Some(0),
                other => other.strip_prefix("max-age=")?.parse().ok(),
            },
        );
    seconds
        .min()
        .map_or(USUAL_AGE, Duration::from_secs)
        .min(MAX_AGE)
}
