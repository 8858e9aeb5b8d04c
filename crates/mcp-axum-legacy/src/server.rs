//! What all older requests to one endpoint share.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::response::Response;
use http::StatusCode;
use mcp_axum::Error;
use mcp_axum::host::Host;
use mcp_axum::store::record::bounded;
use mcp_axum::store::{Store, Table};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

use crate::keyed_lock::KeyedLock;
use crate::refusal::over_quota;
use crate::replay::Budget;
use crate::session::{Activity, Cache, Census};
use crate::sunset::Sunset;
use crate::window_count::WindowCount;
use crate::{Revision, SessionLimits};

/// The writes that go on at once after their requests have been answered.
const MOST_BACKGROUND_WRITES: usize = 4;

pub(crate) struct Server {
    pub(crate) host: Host,
    pub(crate) limits: SessionLimits,
    pub(crate) replays: Budget,
    /// The sessions whose records were lately renewed, so that few requests have to write.
    pub(crate) renewals: WindowCount,
    pub(crate) activity: Activity,
    pub(crate) cache: Cache,
    pub(crate) census: Census,
    /// By owner.
    pub(crate) roster_locks: KeyedLock,
    background_writes: Arc<Semaphore>,
    reconnects: WindowCount,
    notifications: WindowCount,
    sunset: Option<Sunset>,
    /// By revision. Looking a metric up takes a lock that all callers share.
    requests: [OnceLock<metrics::Counter>; 4],
}

impl Server {
    pub(crate) fn new(host: Host, mut limits: SessionLimits, sunset: Option<Sunset>) -> Self {
        limits.idle_time = bounded(limits.idle_time);
        limits.replay_time = bounded(limits.replay_time);
        Self {
            cache: Cache::new(&host, limits.idle_time / 20),
            requests: Default::default(),
            replays: Budget::default(),
            renewals: WindowCount::new(limits.idle_time / 20),
            activity: Activity::new(limits.idle_time),
            census: Census::default(),
            roster_locks: KeyedLock::default(),
            background_writes: Arc::new(Semaphore::new(MOST_BACKGROUND_WRITES)),
            reconnects: WindowCount::new(Duration::from_secs(60)),
            notifications: WindowCount::new(Duration::from_secs(1)),
            host,
            limits,
            sunset,
        }
    }

    pub(crate) fn store(&self) -> &dyn Store {
        &**self.host.store()
    }

    pub(crate) fn table<'a, T: Serialize + DeserializeOwned>(
        &'a self,
        prefix: &'a str,
    ) -> Table<'a, T> {
        Table::new(self.store(), prefix)
    }

    /// Runs a write that the reply does not depend on. A request waits for it only if several
    /// others are under way.
    pub(crate) async fn write_in_background(
        &self,
        write: impl Future<Output = ()> + Send + 'static,
    ) {
        match self.background_writes.clone().try_acquire_owned() {
            Ok(permit) => drop(tokio::spawn(async move { (write.await, permit) })),
            Err(_) => write.await,
        }
    }

    /// How long a session's record lasts after a write. Not every request reads it, and not every
    /// read renews it.
    pub(crate) fn session_lifetime(&self) -> Duration {
        self.limits.idle_time + self.limits.idle_time / 10
    }

    /// The most that anonymous callers may have.
    pub(crate) fn anonymous_sessions(&self) -> u64 {
        match self.host.authenticates() {
            true => self.limits.sessions.div_ceil(2),
            false => self.limits.sessions,
        }
    }

    pub(crate) fn count_request(&self, revision: Revision) {
        let register = || metrics::counter!("mcp.server.requests", "mcp.protocol.version" => revision.as_str());
        self.requests[revision as usize]
            .get_or_init(register)
            .increment(1);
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

fn admit(counts: &WindowCount, whose: &str, name: &'static str, limit: u32) -> Result<(), Error> {
    if counts.add(whose) <= limit {
        return Ok(());
    }
    let limit = format_args!("{limit} in {:?}", counts.period());
    Err(over_quota(
        StatusCode::TOO_MANY_REQUESTS,
        name,
        limit,
        counts.time_left(),
    ))
}
