//! Errors that say whether and when to try again.

use std::time::{Duration, SystemTime};

use http::header::RETRY_AFTER;
use http::{HeaderMap, StatusCode};
use mcp_axum_protocol::code;
use serde_json::{Value, json};

use super::{Delivery, Error};

#[derive(Debug, Clone, Copy)]
pub(crate) struct Retry {
    pub(crate) effect: Effect,
    pub(crate) after: Option<Duration>,
}

/// What is known of the work that an error interrupted.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Effect {
    /// Nothing was done, so a retry is safe.
    None,
    /// It may have been done.
    Unknown,
}

impl Retry {
    pub(crate) const UNSAFE: Self = Self {
        effect: Effect::Unknown,
        after: None,
    };

    pub(crate) fn after(delay: Duration) -> Self {
        Self {
            effect: Effect::None,
            after: Some(delay),
        }
    }

    pub(super) fn to_json(self) -> Value {
        match (self.effect, self.after) {
            (Effect::Unknown, _) => json!({"safe": false, "outcome": "unknown"}),
            (Effect::None, None) => json!({"safe": true}),
            (Effect::None, Some(delay)) => {
                json!({"safe": true, "afterMs": crate::util::clock::millis(delay)})
            }
        }
    }
}

impl Error {
    /// A service that the handler depends on refused for its rate limit, and nothing was done.
    /// The model is told to retry, and an idempotency key stays unused.
    pub fn rate_limited(service: &str, retry_after: Option<Duration>) -> Self {
        Self::try_later(
            StatusCode::TOO_MANY_REQUESTS,
            &format!("{service} is rate limited"),
            retry_after,
        )
    }

    /// A service that the handler depends on could not be reached, and nothing was done. The
    /// model is told to retry, and an idempotency key stays unused.
    pub fn unavailable(service: &str, retry_after: Option<Duration>) -> Self {
        Self::try_later(
            StatusCode::SERVICE_UNAVAILABLE,
            &format!("{service} is unavailable"),
            retry_after,
        )
    }

    /// A service that the handler depends on did not answer in time, so it may have done the
    /// work. The model is told to check before it repeats a write.
    pub fn timed_out(service: &str) -> Self {
        let cause = format!("{service} did not answer in time");
        Self::maybe_done(StatusCode::GATEWAY_TIMEOUT, &cause, None)
    }

    /// Maps a failed reply from another HTTP service: 429 to [`rate_limited`](Self::rate_limited)
    /// with its `Retry-After`, and 408 and 504 to [`timed_out`](Self::timed_out). A 503 leaves the
    /// outcome unknown too, since a gateway also gives it when the service broke off. Any other
    /// status is [`internal`](Self::internal): that service's 401 is no challenge for this caller.
    pub fn from_downstream(service: &str, status: StatusCode, headers: &HeaderMap) -> Self {
        match status {
            StatusCode::TOO_MANY_REQUESTS => Self::rate_limited(service, retry_after(headers)),
            StatusCode::SERVICE_UNAVAILABLE => {
                let cause = format!("{service} is unavailable");
                Self::maybe_done(status, &cause, retry_after(headers))
            }
            StatusCode::REQUEST_TIMEOUT | StatusCode::GATEWAY_TIMEOUT => Self::timed_out(service),
            _ => Self::internal(format_args!("{service} answered {status}")),
        }
    }

    pub(crate) fn maybe_done(status: StatusCode, cause: &str, after: Option<Duration>) -> Self {
        let when = after.map(|delay| format!(" in {} s", whole_seconds(delay)));
        let message = format!(
            "{cause}, and may or may not have done the work. \
             A read is safe to retry{}. Check the outcome of a write before you repeat it.",
            when.unwrap_or_default()
        );
        Self::new(Delivery::ToolError, status, code::UNAVAILABLE, message).with_retry(Retry {
            effect: Effect::Unknown,
            after,
        })
    }

    pub(crate) fn try_later(status: StatusCode, cause: &str, after: Option<Duration>) -> Self {
        let when = after.map_or_else(
            || "later".to_owned(),
            |delay| format!("in {} s", whole_seconds(delay)),
        );
        Self::new(
            Delivery::ToolError,
            status,
            code::UNAVAILABLE,
            format!("{cause}. Retry {when}."),
        )
        .with_retry(Retry {
            effect: Effect::None,
            after,
        })
    }
}

/// Rounds up, so that a client that waits this long is not early.
pub(super) fn whole_seconds(delay: Duration) -> u64 {
    delay
        .as_secs()
        .saturating_add(u64::from(delay.subsec_nanos() > 0))
        .max(1)
}

pub(super) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    if let Ok(seconds) = text.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = httpdate::parse_http_date(text).ok()?;
    Some(date.duration_since(SystemTime::now()).unwrap_or_default())
}
