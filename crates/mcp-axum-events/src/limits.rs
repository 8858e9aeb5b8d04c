use std::time::Duration;

use mcp_axum::BuildError;
use mcp_axum::store::record::bounded;

/// With this much payload, a webhook's body stays within the 256 KiB that receivers take.
const LARGEST_PAYLOAD: usize = 254 << 10;

mcp_axum::host::limits! {
    /// The limits of events, on top of the endpoint's own [`Limits`](mcp_axum::Limits).
    ///
    /// ```
    /// # use mcp_axum_events::{EventLimits, Events};
    /// let events = Events::new().limits(EventLimits::default().webhooks_per_principal(100));
    /// ```
    pub struct EventLimits;

    /// The bytes of one event's JSON. 64 KiB, and at most 254 KiB.
    payload_size: usize = 64 << 10,
    /// The bytes of a subscriber's arguments. 4 KiB.
    arguments_size: usize = 4 << 10,
    /// How long an event is kept. 7 days.
    retention: Duration = Duration::from_hours(7 * 24),
    /// The events of one type that are kept for one audience, and so how far a subscriber can fall
    /// behind. 100,000.
    backlog: u64 = 100_000,
    /// The webhook subscriptions of one principal, over all instances. 32.
    webhooks_per_principal: u64 = 32,
    /// The longest that a webhook subscription lasts without a refresh. 24 h.
    webhook_time: Duration = Duration::from_hours(24),
    /// The webhook requests that an instance has on their way at once. 512. Half are kept for each
    /// principal's first, unless its receiver is failing.
    deliveries: usize = 512,
    /// How long a receiver has to answer. 10 s.
    delivery_time: Duration = Duration::from_secs(10),
    /// The time over which the six attempts at one delivery are spread. 10 min.
    retry_time: Duration = Duration::from_mins(10),
    /// How often the access of an open stream or a webhook subscription is checked again. 1 min.
    /// Of its idle webhooks an instance checks 120 in that time, and the rest before their next event.
    recheck_time: Duration = Duration::from_mins(1),
}

impl EventLimits {
    pub(crate) fn checked(mut self) -> Result<Self, BuildError> {
        if let Some(name) = self.first_zero() {
            return Err(BuildError::setting(name, "it must be more than zero"));
        }
        if self.payload_size > LARGEST_PAYLOAD {
            let problem = "receivers may refuse more than 254 KiB; emit an id, and let clients fetch the rest";
            return Err(BuildError::setting("payload_size", problem));
        }
        for time in [
            &mut self.webhook_time,
            &mut self.delivery_time,
            &mut self.retry_time,
            &mut self.recheck_time,
        ] {
            *time = bounded(*time);
        }
        Ok(self)
    }
}
