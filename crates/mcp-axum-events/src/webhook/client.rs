//! Sends signed webhook requests, through the HTTP client that refuses private addresses.

use std::time::{Duration, SystemTime};

use aws_lc_rs::constant_time::verify_slices_are_equal;
use data_encoding::HEXLOWER;
use http::header::{CONTENT_TYPE, DATE, RETRY_AFTER};
use http::{HeaderMap, HeaderValue, StatusCode};
use mcp_axum::store::record::{now_ms, random};
use mcp_axum_outbound::{Client, Error, Reach};
use serde_json::{Value, json};

use super::record::{FailureKind, SealedFields, WebhookKey};
use crate::telemetry;

const LONGEST_ECHO: usize = 16 << 10;
const LONGEST_RETRY_AFTER: Duration = Duration::from_hours(1);

pub(super) struct WebhookClient(Client);

pub(super) enum AttemptResult {
    Accepted,
    /// The receiver does not want this one message, now or later.
    Declined,
    /// With how long the receiver has asked to be left alone, which is usually zero.
    Failed(FailureKind, Duration),
}

/// A new id for a message that is not an event.
pub(super) fn control_id(kind: &str) -> String {
    format!("msg_{kind}_{}", HEXLOWER.encode(&random::<16>()))
}

impl WebhookClient {
    pub(super) fn new(reach: Reach, timeout: Duration) -> Self {
        Self(Client::new(reach, timeout, LONGEST_ECHO))
    }

    pub(super) fn reach(&self) -> Reach {
        self.0.reach()
    }

    pub(super) async fn post(
        &self,
        key: &WebhookKey,
        terms: &SealedFields,
        id: &str,
        body: &Value,
    ) -> AttemptResult {
        let body = body.to_string();
        let headers = headers(key, terms, id, &body);
        let reply = self.0.deliver(&terms.url, headers, body.into()).await;
        let wait = match &reply {
            Ok((StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE, headers)) => {
                retry_after(headers).unwrap_or_default()
            }
            _ => Duration::ZERO,
        };
        let failure = match reply.map(|(status, _)| status) {
            Ok(status) if status.is_success() => return AttemptResult::Accepted,
            Ok(StatusCode::GONE | StatusCode::PAYLOAD_TOO_LARGE) => {
                telemetry::webhook_failed(FailureKind::Refused.name());
                return AttemptResult::Declined;
            }
            Ok(status) if status.is_server_error() => FailureKind::Broken,
            Ok(_) => FailureKind::Refused,
            Err(error) => failure_of(key, &error),
        };
        telemetry::webhook_failed(failure.name());
        AttemptResult::Failed(failure, wait)
    }

    /// Has the receiver show that it wants deliveries, by repeating a nonce.
    pub(super) async fn challenge(
        &self,
        key: &WebhookKey,
        terms: &SealedFields,
    ) -> Result<(), FailureKind> {
        let nonce = HEXLOWER.encode(&random::<24>());
        let body = json!({"type": "verification", "challenge": nonce}).to_string();
        let headers = headers(key, terms, &control_id("verification"), &body);
        let is_echo = |body: &[u8]| {
            let reply: Value = serde_json::from_slice(body).unwrap_or_default();
            let echo = reply["challenge"].as_str().unwrap_or_default();
            verify_slices_are_equal(echo.as_bytes(), nonce.as_bytes()).is_ok()
        };
        let failure = match self.0.post(&terms.url, headers, body.into()).await {
            Ok(reply) if reply.status().is_success() && is_echo(reply.body()) => return Ok(()),
            Ok(_) => FailureKind::Challenge,
            Err(error) => failure_of(key, &error),
        };
        telemetry::webhook_failed(failure.name());
        Err(failure)
    }
}

fn headers(key: &WebhookKey, terms: &SealedFields, id: &str, body: &str) -> HeaderMap {
    let now = now_ms();
    let previous = terms.previous.iter().filter(|(_, until)| now < *until);
    let secrets = [&terms.secret].into_iter().chain(previous.map(|it| &it.0));
    let signatures: Vec<_> = secrets.map(|it| it.sign(id, now / 1000, body)).collect();
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert("webhook-timestamp", (now / 1000).into());
    for (name, text) in [
        ("webhook-id", id),
        ("webhook-signature", &signatures.join(" ")),
        ("x-mcp-subscription-id", key.id()),
    ] {
        if let Ok(value) = HeaderValue::from_str(text) {
            headers.insert(name, value);
        }
    }
    headers
}

/// Reads seconds or a date. A date counts from the reply's own `Date`, since clocks differ.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let date = |name| httpdate::parse_http_date(text(name)?).ok();
    let seconds = text(RETRY_AFTER)?.parse::<f64>().ok().or_else(|| {
        let now = date(DATE).unwrap_or_else(SystemTime::now);
        Some(date(RETRY_AFTER)?.duration_since(now).ok()?.as_secs_f64())
    })?;
    Duration::try_from_secs_f64(seconds.clamp(0.0, LONGEST_RETRY_AFTER.as_secs_f64())).ok()
}

fn failure_of(key: &WebhookKey, error: &Error) -> FailureKind {
    tracing::debug!(subscription = key.id(), %error, "a webhook got no reply");
    match error {
        Error::TimedOut => FailureKind::Timeout,
        Error::Tls(_) => FailureKind::Tls,
        Error::TooLarge(_) => FailureKind::Challenge,
        Error::Refused(_) | Error::Failed(_) => FailureKind::Connection,
    }
}
