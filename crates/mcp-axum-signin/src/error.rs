use std::fmt;

use axum::response::{IntoResponse, Response};
use http::StatusCode;

/// A setting is wrong, or the store or the upstream provider did not answer. The message names
/// which.
#[derive(Clone, thiserror::Error)]
#[error("setting `{name}`: {problem}")]
pub struct SetupError {
    name: &'static str,
    problem: String,
}

impl SetupError {
    pub(crate) fn new(name: &'static str, problem: impl fmt::Display) -> Self {
        let problem = problem.to_string();
        Self { name, problem }
    }

    pub(crate) fn given_twice(name: &'static str) -> Self {
        let problem = "it is given twice, and the second call would replace the first; keep one";
        Self::new(name, problem)
    }

    pub(crate) fn unless(
        holds: bool,
        name: &'static str,
        problem: impl fmt::Display,
    ) -> Result<(), Self> {
        holds.then_some(()).ok_or_else(|| Self::new(name, problem))
    }
}

// `main` prints a returned error with `Debug`.
impl fmt::Debug for SetupError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The store failed. As a response it is a 503, and the cause goes to the log.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(String);

impl Unavailable {
    pub(crate) fn new(cause: impl fmt::Display) -> Self {
        Self(cause.to_string())
    }

    pub(crate) fn log(&self) {
        mcp_axum::host::warn_repeated("sign-in is unavailable", &self.0);
    }
}

impl IntoResponse for Unavailable {
    fn into_response(self) -> Response {
        self.log();
        StatusCode::SERVICE_UNAVAILABLE.into_response()
    }
}

impl From<Unavailable> for mcp_axum::Error {
    fn from(error: Unavailable) -> Self {
        mcp_axum::store::StoreError::new(error).into()
    }
}
