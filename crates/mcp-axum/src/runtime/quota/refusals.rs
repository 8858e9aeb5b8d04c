//! What a request that is not served costs its caller.

use std::time::Duration;

use http::StatusCode;

use super::Quotas;
use super::bucket::Refill;
use crate::auth::Principal;
use crate::util::clock::jittered;

/// About the shortest `Retry-After`.
const HOLD_TIME: Duration = Duration::from_secs(1);
/// So a principal gets 200 small refusals at once, and then 20 a second.
const REFUSAL_TOKENS: u32 = 50;

/// The tokens for reading `size` bytes in vain. The dearest leaves half of the default burst.
pub(super) fn cost(size: usize) -> u32 {
    1 + (size >> 10).min(500) as u32
}

impl Quotas {
    /// How long to hold back the reply to a request of `size` bytes. A 429 takes no token, so a
    /// client that ignores `Retry-After` could otherwise keep every worker busy with them.
    pub(crate) fn hold_time(
        &self,
        who: Option<&Principal>,
        status: StatusCode,
        size: usize,
    ) -> Option<Duration> {
        let who = who.filter(|_| status == StatusCode::TOO_MANY_REQUESTS)?;
        let (caller, cost) = (self.caller(Some(who)), REFUSAL_TOKENS * cost(size));
        let taken = caller.refusals.take(cost, Refill::OF_REFUSALS, self.now());
        taken.err().map(|_| jittered(HOLD_TIME))
    }
}
