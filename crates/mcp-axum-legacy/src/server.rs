//! What all older requests to one endpoint share.

use std::time::Duration;

use axum::response::Response;
use http::StatusCode;
use mcp_axum::Error;
use mcp_axum::internal::{Endpoint, HttpService, bounded, over_quota};
use mcp_axum::store::Store;

use crate::SessionLimits;
use crate::replay::Budget;
use crate::session::{Activity, Turns};
use crate::sunset::Sunset;
use crate::tally::Tally;

pub(crate) struct Server {
    pub(crate) endpoint: Endpoint,
    pub(crate) core: HttpService,
    pub(crate) limits: SessionLimits,
    pub(crate) replays: Budget,
    /// The sessions whose records were lately renewed, so that few requests have to write.
    pub(crate) renewals: Tally,
    pub(crate) activity: Activity,
    pub(crate) rosters: Turns,
    reconnects: Tally,
    notifications: Tally,
    sunset: Option<Sunset>,
}

impl Server {
    pub(crate) fn new(
        endpoint: Endpoint,
        mut limits: SessionLimits,
        sunset: Option<Sunset>,
    ) -> Self {
        limits.idle_time = bounded(limits.idle_time);
        limits.replay_time = bounded(limits.replay_time);
        Self {
            core: endpoint.inner(),
            replays: Budget::default(),
            renewals: Tally::new(limits.idle_time / 10),
            activity: Activity::new(limits.idle_time),
            rosters: Turns::new(),
            reconnects: Tally::new(Duration::from_secs(60)),
            notifications: Tally::new(Duration::from_secs(1)),
            endpoint,
            limits,
            sunset,
        }
    }

    pub(crate) fn store(&self) -> &dyn Store {
        &**self.endpoint.store()
    }

    /// How long a session's record lasts after a write, as not every request renews it.
    pub(crate) fn session_lifetime(&self) -> Duration {
        self.limits.idle_time + self.renewals.period()
    }

    pub(crate) fn announce_sunset(&self, mut response: Response) -> Response {
        if let Some(sunset) = &self.sunset {
            sunset.announce(response.headers_mut());
        }
        response
    }

    pub(crate) fn admit_reconnect(&self, whose: &str) -> Result<(), Error> {
        admit(
            &self.reconnects,
            whose,
            "reconnects",
            self.limits.reconnects,
        )
    }

    /// The quotas of calls would not do: a cancellation or an answer is how a caller at its
    /// limit gets back under it.
    pub(crate) fn admit_notification(&self, whose: &str) -> Result<(), Error> {
        let limit = self.limits.notification_rate;
        admit(&self.notifications, whose, "notification_rate", limit)
    }
}

fn admit(tally: &Tally, whose: &str, name: &'static str, limit: u32) -> Result<(), Error> {
    if tally.add(whose) <= limit {
        return Ok(());
    }
    let limit = format_args!("{limit} in {:?}", tally.period());
    Err(over_quota(
        StatusCode::TOO_MANY_REQUESTS,
        name,
        limit,
        tally.time_left(),
    ))
}
