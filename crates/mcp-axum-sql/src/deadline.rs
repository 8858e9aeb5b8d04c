//! One time limit over all the steps of an operation.

use std::time::Duration;

use mcp_axum::store::StoreError;
use tokio::time::Instant;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Deadline {
    start: Instant,
    limit: Duration,
}

impl Deadline {
    pub(crate) fn after(limit: Duration) -> Self {
        Self {
            start: Instant::now(),
            limit,
        }
    }

    /// Runs a step. `what` completes "timed out waiting for".
    pub(crate) async fn bound<T, E>(
        self,
        what: &str,
        step: impl Future<Output = Result<T, E>>,
    ) -> Result<T, StoreError>
    where
        E: Into<axum::BoxError>,
    {
        self.wait(what, step).await?.map_err(StoreError::new)
    }

    /// As [`bound`](Self::bound), but leaves the step's own error as it is.
    pub(crate) async fn wait<T>(
        self,
        what: &str,
        step: impl Future<Output = T>,
    ) -> Result<T, StoreError> {
        let limit = self.limit;
        tokio::time::timeout(limit.saturating_sub(self.start.elapsed()), step)
            .await
            .map_err(|_| StoreError::new(format!("timed out after {limit:?} waiting for {what}")))
    }
}
