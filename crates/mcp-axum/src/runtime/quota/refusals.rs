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

/// The tokens for reading `size` bytes in vain. The highest cost leaves half of the default burst.
pub(super) fn cost(size: usize) -> u32 {
    1 + (size >> 10).min(500) as u32
}

impl Quotas {
    /// Ends when the reply to a request of `size` bytes may be sent. A 429 takes no token, so a
    /// client that ignores `Retry-After` could otherwise keep every worker busy with them.
    pub(crate) fn hold_back(
        &self,
        who: Option<&Principal>,
        status: StatusCode,
        size: usize,
    ) -> impl Future<Output = ()> + use<> {
        let is_flooding = who.is_some() && status == StatusCode::TOO_MANY_REQUESTS && {
            let (caller, cost) = (self.caller(who), REFUSAL_TOKENS * cost(size));
            let taken = caller.refusals.take(cost, Refill::OF_REFUSALS, self.now());
            taken.is_err()
        };
        async move {
            if is_flooding {
                Box::pin(tokio::time::sleep(jittered(HOLD_TIME))).await;
            }
        }
    }
}
