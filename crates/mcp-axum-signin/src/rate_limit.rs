//! Rate limits for each address, on requests that fail or that nobody has logged in for.
//!
//! A request that proves a code, a token or a login is never counted or refused. So a flood stops no
//! good client's refresh, even if everyone seems to have one address.

use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, Ipv6Addr};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use http::request::Parts;
use mcp_axum::layer::OriginLayer;

use crate::oauth_error::OAuthError;

/// Addresses are hashed onto this many limits, so that memory does not grow with them.
const BUCKETS: usize = 2048;

/// Each has a limit of its own, so that a flood of one leaves the others alone.
#[derive(Clone, Copy)]
pub(crate) enum Traffic {
    Failure,
    Registration,
    AnonymousPage,
}

/// A caller's address, as its place among the buckets.
#[derive(Clone, Copy)]
pub(crate) struct Source(usize);

pub(crate) struct RateLimits {
    /// Empty if the limits are off.
    buckets: Vec<DefaultDirectRateLimiter>,
    hasher: RandomState,
    proxies: OriginLayer,
}

impl RateLimits {
    pub(crate) fn new(quota: Option<Quota>, proxies: OriginLayer) -> Self {
        let quotas = quota
            .into_iter()
            .flat_map(|quota| std::iter::repeat_n(quota, BUCKETS));
        Self {
            buckets: quotas.map(RateLimiter::direct).collect(),
            hasher: RandomState::new(),
            proxies,
        }
    }

    pub(crate) fn source(&self, request: &Parts) -> Source {
        let network = self
            .proxies
            .client_address(request)
            .map(|address| match address.0 {
                // One customer usually has a whole /64.
                IpAddr::V6(address) => (address & Ipv6Addr::from(u128::MAX << 64)).into(),
                address => address,
            });
        Source(self.hasher.hash_one(network) as usize % BUCKETS)
    }

    pub(crate) fn charge(&self, traffic: Traffic, source: Source) -> Result<(), OAuthError> {
        match self.buckets.get((source.0 + traffic as usize) % BUCKETS) {
            Some(bucket) if bucket.check().is_err() => Err(OAuthError::too_many()),
            _ => Ok(()),
        }
    }

    pub(crate) fn admit(&self, traffic: Traffic, request: &Parts) -> Result<(), OAuthError> {
        self.charge(traffic, self.source(request))
    }
}
