use std::time::Duration;

use mcp_axum::BuildError;

mcp_axum::host::limits! {
    /// The limits of sessions, on top of the endpoint's own [`Limits`](mcp_axum::Limits).
    ///
    /// An error for passing a limit has its setter's name in `data.limit`.
    ///
    /// ```
    /// # use mcp_axum_legacy::{Legacy, SessionLimits};
    /// let legacy = Legacy::v2025().limits(SessionLimits::default().sessions_per_principal(32));
    /// ```
    pub struct SessionLimits;

    /// The sessions over all instances. 10,000. Where there are principals too, anonymous callers
    /// get half. At the limit an idle session gives way: an anonymous one, or else one of the
    /// principal who has the most. No principal loses one to an anonymous caller.
    sessions: u64 = 10_000,
    /// The sessions of one principal, over all instances. 256. At the limit, a new session
    /// takes the place of its caller's own that has been idle the longest.
    sessions_per_principal: u64 = 256,
    /// How long a session lasts with no request and no open GET stream. 30 min.
    idle_time: Duration = Duration::from_secs(30 * 60),
    /// The bytes that a session keeps: its client's capabilities and subscribed URIs. 64 KiB.
    session_size: usize = 64 << 10,
    /// The messages in one batch. 32.
    batch_size: usize = 32,
    /// The GET streams that one session opens or resumes in a minute on one instance, or that one
    /// principal opens on 2024-11-05. 120.
    reconnects: u32 = 120,
    /// The notifications and answers that one session sends in a second to one instance. 1,000.
    notification_rate: u32 = 1000,
    /// The rounds of questions in one call. 32.
    input_rounds: u32 = 32,
    /// The bytes of a stream's latest events that are kept to resume it, besides its responses.
    /// 256 KiB.
    replay_size: usize = 256 << 10,
    /// How long after its end a stream can be resumed. 5 min.
    replay_time: Duration = Duration::from_secs(5 * 60),
    /// The bytes of ended streams that one instance keeps. 64 MiB.
    replay_budget: usize = 64 << 20,
    /// The bytes waiting for a 2024-11-05 stream, past which its calls wait. 256 KiB.
    queue_size: usize = 256 << 10,
}

impl SessionLimits {
    pub(crate) fn check(&self) -> Result<(), BuildError> {
        let refuse = |name| {
            Err(BuildError::setting(
                name,
                "a limit of zero would refuse everything",
            ))
        };
        self.first_zero().map_or(Ok(()), refuse)
    }

    pub(crate) fn counts_sessions(&self) -> bool {
        self.sessions.min(self.sessions_per_principal) < u64::MAX
    }

    /// Lifts the limits on the number of sessions and on rates, for load tests.
    #[must_use]
    pub fn without_quotas(self) -> Self {
        self.sessions(u64::MAX)
            .sessions_per_principal(u64::MAX)
            .reconnects(u32::MAX)
            .notification_rate(u32::MAX)
    }
}
