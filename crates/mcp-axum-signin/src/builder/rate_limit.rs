//! The settings of the rate limits.

use std::num::NonZeroU32;

use governor::Quota;
use mcp_axum::layer::OriginLayer;

use super::SignInBuilder;
use crate::SetupError;
use crate::rate_limit::RateLimits;

pub(super) struct RateSettings {
    /// Requests a second, and at once.
    rate: Option<(u32, u32)>,
    proxies: Vec<String>,
}

impl Default for RateSettings {
    fn default() -> Self {
        Self {
            rate: Some((10, 100)),
            proxies: Vec::new(),
        }
    }
}

impl SignInBuilder {
    /// Sets how many failed requests one address may send to an instance before it gets 429, and
    /// as many registrations, and as many requests for pages before a login. The default is 10 a
    /// second, and 100 at once. A request with a good code, token or login is never limited.
    pub fn rate_limit(mut self, per_second: u32, burst: u32) -> Self {
        self.rates.rate = Some((per_second, burst));
        self
    }

    /// Turns the [rate limits](Self::rate_limit) off.
    pub fn without_rate_limit(mut self) -> Self {
        self.rates.rate = None;
        self
    }

    /// Believes `X-Forwarded-For` from peers at an address, or in a network such as `10.0.0.0/8`.
    /// Without it, all who come through a proxy share one [rate limit](Self::rate_limit).
    pub fn trust_proxy(mut self, network: impl Into<String>) -> Self {
        self.rates.proxies.push(network.into());
        self
    }
}

impl RateSettings {
    pub(super) fn build(&self) -> Result<RateLimits, SetupError> {
        let quota = |(rate, burst)| match (NonZeroU32::new(rate), NonZeroU32::new(burst)) {
            (Some(rate), Some(burst)) => Ok(Quota::per_second(rate).allow_burst(burst)),
            _ => Err(SetupError::new(
                "rate_limit",
                "both must be more than zero; or say `without_rate_limit`",
            )),
        };
        let mut proxies = OriginLayer::new();
        for network in &self.proxies {
            proxies = proxies.trust_proxy(network).map_err(|_| {
                let problem =
                    format!("{network:?} must be an IP address, or a network such as 10.0.0.0/8");
                SetupError::new("trust_proxy", problem)
            })?;
        }
        Ok(RateLimits::new(self.rate.map(quota).transpose()?, proxies))
    }
}
