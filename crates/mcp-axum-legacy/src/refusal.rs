//! The errors that only older requests get.

use std::time::Duration;

use axum::response::Response;
use http::header::ALLOW;
use http::{HeaderValue, StatusCode};
use mcp_axum::Error;
use mcp_axum::host::refuse;

use mcp_axum_protocol::code;

/// The older revisions' own code. The newest has -32602 in its place.
pub(crate) const RESOURCE_NOT_FOUND: i32 = -32002;

pub(crate) fn malformed(code: i32, message: &str) -> Error {
    Error::refusal("malformed", StatusCode::BAD_REQUEST, code, message)
}

pub(crate) fn invalid(message: &str) -> Error {
    malformed(code::INVALID_REQUEST, message)
}

pub(crate) fn bad_params(message: &str) -> Error {
    malformed(code::INVALID_PARAMS, message)
}

/// The same for a session that has ended, was never issued, or is someone else's.
pub(crate) fn no_session() -> Error {
    let message = "the session has ended or does not exist; start a new one with `initialize`";
    Error::refusal(
        "unknown_session",
        StatusCode::NOT_FOUND,
        code::INVALID_REQUEST,
        message,
    )
}

pub(crate) fn over_quota(
    status: StatusCode,
    limit: &'static str,
    value: impl std::fmt::Display,
    wait: Duration,
) -> Error {
    Error::over_limit(status, limit, value).with_retry_after(wait)
}

pub(crate) fn needs_stream() -> Error {
    let message = "this is a stream, so the Accept header must allow text/event-stream";
    Error::refusal(
        "not_acceptable",
        StatusCode::NOT_ACCEPTABLE,
        code::INVALID_REQUEST,
        message,
    )
}

pub(crate) fn wrong_method(allowed: &'static str, message: &str) -> Response {
    let status = StatusCode::METHOD_NOT_ALLOWED;
    let mut response = refuse(
        &Error::refusal("malformed", status, code::INVALID_REQUEST, message),
        None,
    );
    response
        .headers_mut()
        .insert(ALLOW, HeaderValue::from_static(allowed));
    response
}

/// A reply that ends a request early. It is boxed to keep results small.
pub(crate) struct Refused(pub(crate) Box<Response>);

impl From<Error> for Refused {
    fn from(error: Error) -> Self {
        refuse(&error, None).into()
    }
}

impl From<Response> for Refused {
    fn from(response: Response) -> Self {
        Self(Box::new(response))
    }
}

pub(crate) fn into_response(result: Result<Response, Refused>) -> Response {
    result.unwrap_or_else(|refused| *refused.0)
}
