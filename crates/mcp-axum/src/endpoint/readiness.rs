use std::fmt;

use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use http::StatusCode;
use http::header::CACHE_CONTROL;

use super::Mcp;

/// Whether an instance should be sent requests. As a response it is a 200 or a 503.
///
/// An instance is not ready during a drain, and while the store fails, is silent for 2 s or takes no writes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Readiness {
    /// It can serve.
    Ready,
    /// A shutdown has begun.
    Draining,
    /// The store has failed, has not answered within 2 s, or is a replica that takes no writes.
    StoreUnavailable,
}

impl Mcp {
    /// Whether this instance can serve. However many ask, the store is probed at most four times
    /// a second.
    pub async fn readiness(&self) -> Readiness {
        let runtime = self.runtime();
        if runtime.quotas.is_draining() {
            Readiness::Draining
        } else if runtime.background.store_answers().await {
            Readiness::Ready
        } else {
            Readiness::StoreUnavailable
        }
    }

    /// Serves [`readiness`](Self::readiness) to a load balancer or an orchestrator. It needs no token.
    ///
    /// ```
    /// # let mcp = mcp_axum::Mcp::builder("app", "1.0.0").build(mcp_axum::McpRouter::new())?;
    /// let app: axum::Router = mcp.router().route("/ready", mcp.readiness_route());
    /// # Ok::<(), mcp_axum::BuildError>(())
    /// ```
    pub fn readiness_route<S: Clone + Send + Sync + 'static>(&self) -> MethodRouter<S> {
        let mcp = self.clone();
        get(move || async move { mcp.readiness().await })
    }
}

impl fmt::Display for Readiness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ready => "ok",
            Self::Draining => "draining",
            Self::StoreUnavailable => "the store is unavailable",
        })
    }
}

impl IntoResponse for Readiness {
    fn into_response(self) -> Response {
        let status = match self {
            Self::Ready => StatusCode::OK,
            Self::Draining | Self::StoreUnavailable => StatusCode::SERVICE_UNAVAILABLE,
        };
        (status, [(CACHE_CONTROL, "no-store")], self.to_string()).into_response()
    }
}
