//! Each principal's large bodies take turns, at the pace that its rate limit pays for.
//!
//! A body that waits unread takes no memory and no time, since TCP holds its sender back. Refusing
//! it would cost more: the refusal arrives only if the body is read and thrown away.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until, timeout};

use crate::auth::Principal;
use crate::config::Limits;
use crate::error::Error;
use crate::runtime::TOKEN_BYTES;
use crate::util::clock;
use crate::util::digest::Digest;
use crate::util::swept_map::SweptMap;

/// About how long a body waits for its turn. Those that came together give up apart.
const MAX_WAIT: Duration = Duration::from_secs(10);
/// Bodies get half of the rate, which leaves the rest for results and small calls.
const BYTES_FOR_A_TOKEN: usize = TOKEN_BYTES / 2;

/// When the principal's bodies so far will have been paid for. Those who wait queue at its lock.
type PaidAt = Arc<tokio::sync::Mutex<Instant>>;

#[derive(Debug)]
pub(super) struct Pace {
    rate: u32,
    /// How far a principal can be ahead of the pace.
    lead: Duration,
    senders: Mutex<SweptMap<Digest, PaidAt>>,
}

impl Pace {
    pub(super) fn new(limits: &Limits) -> Option<Self> {
        let rate = limits.call_rate?;
        Some(Self {
            rate,
            lead: Duration::from_secs(limits.call_burst.into()).checked_div(rate)? / 2,
            senders: Mutex::default(),
        })
    }

    /// Returns when it is the turn of a body of `size` bytes.
    pub(super) async fn wait(&self, who: &Principal, size: usize) -> Result<(), Error> {
        let paid_at = self.paid_at(who);
        let cost = Duration::from_secs((size / BYTES_FOR_A_TOKEN) as u64) / self.rate;
        let turn = async {
            let mut paid_at = paid_at.lock().await;
            let now = Instant::now();
            if *paid_at > now + self.lead {
                sleep_until(*paid_at - self.lead).await;
            }
            *paid_at = now.max(*paid_at) + cost;
        };
        timeout(clock::jittered(MAX_WAIT), turn).await.map_err(|_| {
            let bytes = u64::from(self.rate) * BYTES_FOR_A_TOKEN as u64;
            let limit = format_args!("{bytes} bytes of large requests a second");
            Error::over_quota(StatusCode::TOO_MANY_REQUESTS, "call_rate", limit)
        })
    }

    fn paid_at(&self, who: &Principal) -> PaidAt {
        let (mut senders, now) = (self.senders.lock(), Instant::now());
        let owes = |paid_at: &PaidAt| paid_at.try_lock().is_ok_and(|time| *time > now);
        senders.sweep(|_, it| Arc::strong_count(it) > 1 || owes(it));
        let paid_at = senders.entry(*who.owner());
        paid_at.or_insert_with(|| Arc::new(now.into())).clone()
    }
}
