//! Starts a session, within the limits on their number.

use std::time::Duration;

use http::StatusCode;
use mcp_axum::Error;
use mcp_axum::internal::over_quota;

use super::{PREFIX, Session};

impl Session {
    pub(crate) async fn start(&self) -> Result<(), Error> {
        // Counting first keeps a flood of refused sessions from writing. Counting again keeps
        // those that race from passing the limit together.
        self.check_counts(1).await?;
        self.write(None, &self.state).await?;
        if let Err(error) = self.check_counts(0).await {
            self.delete(&self.key()).await?;
            return Err(error);
        }
        let revision = self.revision().as_str();
        metrics::counter!("mcp.server.sessions", "mcp.protocol.version" => revision).increment(1);
        self.server.renewals.add(&self.name);
        self.count_request();
        Ok(())
    }

    async fn check_counts(&self, coming: u64) -> Result<(), Error> {
        let (limits, store) = (&self.server.limits, self.server.store());
        let (full, busy) = (
            StatusCode::SERVICE_UNAVAILABLE,
            StatusCode::TOO_MANY_REQUESTS,
        );
        let own = match self.who() {
            Some(_) => Some((
                busy,
                "sessions_per_principal",
                limits.sessions_per_principal,
            )),
            None if self.server.endpoint.authenticates() => {
                Some((full, "sessions", limits.sessions.div_ceil(2)))
            }
            None => None,
        };
        let own = own.map(|limit| (self.owner_prefix(), limit));
        let all = (PREFIX.to_owned(), (full, "sessions", limits.sessions));
        for (prefix, (status, name, limit)) in own.into_iter().chain([all]) {
            if limit < u64::MAX && store.count(&prefix).await? + coming > limit {
                let wait = limits.idle_time.min(Duration::from_secs(60));
                return Err(over_quota(status, name, limit, wait));
            }
        }
        Ok(())
    }
}
