//! What the project's other crates build on: their seams, and the rules that all must apply alike.
//! It is not public API, and changes in any release.

use std::fmt::Display;
use std::time::Duration;

use http::StatusCode;

pub use crate::auth::principal::owner_of;
pub use crate::endpoint::{Adapter, Attached, Endpoint, HttpService, Sessions, route_path};
use crate::error::{BuildError, Error, Retry};
pub use crate::layers::{Accepted, media_refusal, unsupported_revision};
pub use crate::runtime::{Lease, Permit, SignalWatch};
pub use crate::store::format::{Format, decode};
pub use crate::telemetry::{Caller, refuse};
pub use crate::util::clock::{bounded, millis, now_ms};
pub use crate::util::digest::{of as digest, random};
pub use crate::util::response::stream_response;
pub use crate::wire::Translated;

pub fn bad_setting(name: &'static str, problem: impl Into<String>) -> BuildError {
    BuildError::setting(name, problem)
}

/// An error that goes out with `status`, and is counted under `reason`.
pub fn refusal(reason: &'static str, status: StatusCode, code: i32, message: &str) -> Error {
    Error::refusal(reason, status, code, message)
}

pub fn over_limit(status: StatusCode, limit: &'static str, value: impl Display) -> Error {
    Error::over_limit(status, limit, value)
}

pub fn over_quota(
    status: StatusCode,
    limit: &'static str,
    value: impl Display,
    wait: Duration,
) -> Error {
    Error::over_limit(status, limit, value).with_retry(Retry::after(wait))
}

pub fn shutting_down() -> Error {
    Error::shutting_down()
}

pub fn token_expired() -> Error {
    Error::token_expired()
}

/// The JSON-RPC message for an error. `id` is JSON text.
pub fn error_message(error: &Error, id: &str) -> String {
    error.to_message(Some(id))
}
pub use crate::dispatch::Granted;

pub mod events {
    pub use crate::call::CommitStep;
    pub use crate::dispatch::{FeedSlot, Notification};
    pub use crate::endpoint::{EventSource, Gate, GateSpec, Host, UnitOfWork};
    pub use crate::store::journal::{Entry, Head, Journal, Page, Query};
    pub use crate::util::digest::of_json_without_nulls as digest_of_json;

    pub fn bad_event_type(name: &str, problem: &str) -> crate::error::BuildError {
        crate::error::BuildError::entry("event type", name, problem)
    }
}
