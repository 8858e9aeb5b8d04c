//! An OAuth error. It becomes JSON for a client, or a page for a person.

use std::borrow::Cow;

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderName, StatusCode};
use serde_json::json;

use crate::Unavailable;

#[derive(Debug, Clone)]
pub(crate) struct OAuthError {
    pub(crate) status: StatusCode,
    pub(crate) code: &'static str,
    /// Never quotes the request, so that nobody can put words on our page.
    pub(crate) description: Cow<'static, str>,
}

impl OAuthError {
    pub(crate) fn new(code: &'static str, description: impl Into<Cow<'static, str>>) -> Self {
        Self {
            status: StatusCode::BAD_REQUEST,
            code,
            description: description.into(),
        }
    }

    pub(crate) fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    pub(crate) fn request(description: impl Into<Cow<'static, str>>) -> Self {
        Self::new("invalid_request", description)
    }

    pub(crate) fn grant(description: &'static str) -> Self {
        Self::new("invalid_grant", description)
    }

    pub(crate) fn client(description: impl Into<Cow<'static, str>>) -> Self {
        Self::new("invalid_client", description).with_status(StatusCode::UNAUTHORIZED)
    }

    pub(crate) fn denied(description: &'static str) -> Self {
        Self::new("access_denied", description).with_status(StatusCode::FORBIDDEN)
    }

    /// A 503, after which a client keeps its tokens and tries again.
    pub(crate) fn temporary(description: impl Into<Cow<'static, str>>) -> Self {
        Self::new("temporarily_unavailable", description)
            .with_status(StatusCode::SERVICE_UNAVAILABLE)
    }

    /// Each rate limit gives another request within a second.
    pub(crate) fn too_many() -> Self {
        Self::temporary("Too many requests have come from your network. Try again in a moment.")
            .with_status(StatusCode::TOO_MANY_REQUESTS)
    }

    pub(crate) fn retry_after(&self) -> Option<[(HeaderName, &'static str); 1]> {
        (self.code == "temporarily_unavailable").then_some([(RETRY_AFTER, "1")])
    }

    pub(crate) fn is_temporary(&self) -> bool {
        self.status == StatusCode::SERVICE_UNAVAILABLE
    }
}

impl From<Unavailable> for OAuthError {
    fn from(cause: Unavailable) -> Self {
        cause.log();
        Self::temporary("Signing in is not possible now. Try again in a moment.")
    }
}

impl IntoResponse for OAuthError {
    fn into_response(self) -> Response {
        tracing::debug!(self.code, %self.description, "refused a client");
        let body = json!({"error": self.code, "error_description": self.description});
        let challenge = (self.status == StatusCode::UNAUTHORIZED)
            .then_some([(WWW_AUTHENTICATE, r#"Basic realm="clients""#)]);
        (self.status, challenge, self.retry_after(), Json(body)).into_response()
    }
}
