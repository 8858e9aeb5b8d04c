use std::fmt;
use std::time::Duration;

use axum::BoxError;
use http::StatusCode;

use crate::error::{Error, Retry};

/// The store or the bus failed. The cause goes to the log, and never to a client.
#[derive(Debug)]
pub struct StoreError(BoxError, Failure);

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Failure {
    Outage,
    Conflict,
    Rejected,
}

impl StoreError {
    /// The store is down, or full. Clients get a 503, and are told to retry.
    pub fn new(cause: impl Into<BoxError>) -> Self {
        Self::of_kind(Failure::Outage, cause)
    }

    /// A transaction was rolled back because of another one, as on a serialization failure.
    /// Clients are told to retry at once.
    pub fn conflict(cause: impl Into<BoxError>) -> Self {
        Self::of_kind(Failure::Conflict, cause)
    }

    /// A transaction was rolled back because its writes break a rule, such as a deferred
    /// constraint. Clients get a tool error, or a 422.
    pub fn rejected(cause: impl Into<BoxError>) -> Self {
        Self::of_kind(Failure::Rejected, cause)
    }

    fn of_kind(kind: Failure, cause: impl Into<BoxError>) -> Self {
        Self(cause.into(), kind)
    }

    pub(crate) fn kind(&self) -> Failure {
        self.1
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for StoreError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source()
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        match error.kind() {
            Failure::Outage => {
                Self::not_now("store_unavailable", "the server's store is unavailable")
                    .with_detail(error)
            }
            Failure::Conflict => {
                tracing::debug!(%error, "a transaction lost to another");
                let message =
                    "Nothing was written, because another call changed the same data. Retry now.";
                Self::readable(StatusCode::CONFLICT, message)
                    .with_reason("store_conflict")
                    .with_retry(Retry::after(Duration::ZERO))
            }
            Failure::Rejected => {
                tracing::warn!(%error, "the store rejected a commit");
                Self::invalid("Nothing was written, because the changes break a rule of the database. The same call will fail again.")
                    .with_reason("store_rejected")
            }
        }
    }
}
