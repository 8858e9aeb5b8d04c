//! The extension's names, errors and shapes. It is in beta, so none of them is public.

use std::time::{Duration, UNIX_EPOCH};

use mcp_axum::Error;
use mcp_axum::store::journal::Entry;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(crate) const EXTENSION: &str = "io.modelcontextprotocol/events";

const NOT_FOUND: i32 = -32023;
pub(crate) const FORBIDDEN: i32 = -32024;
const EXHAUSTED: i32 = -32025;
const UNSUPPORTED: i32 = -32026;
const CALLBACK: i32 = -32027;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Poll,
    Push,
    Webhook,
}

impl Mode {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Poll => "poll",
            Self::Push => "push",
            Self::Webhook => "webhook",
        }
    }
}

/// An error of the extension, as a reply or inside the message that ends a subscription.
pub(crate) struct EventsError {
    code: i32,
    message: String,
    data: Value,
}

impl EventsError {
    fn new(code: i32, message: impl Into<String>, data: Value) -> Self {
        Self {
            code,
            message: message.into(),
            data,
        }
    }

    pub(crate) fn unknown_event(name: &str) -> Self {
        let message = format!("unknown event type: {name:.128}");
        Self::new(NOT_FOUND, message, json!({"kind": "event"}))
    }

    pub(crate) fn unknown_subscription() -> Self {
        let message = "this caller has no subscription with that name, arguments and URL";
        Self::new(NOT_FOUND, message, json!({"kind": "subscription"}))
    }

    pub(crate) fn forbidden(reason: &str) -> Self {
        Self::new(FORBIDDEN, reason, json!({"reason": reason}))
    }

    pub(crate) fn revoked() -> Self {
        Self::forbidden("the subscriber's access has been revoked")
    }

    pub(crate) fn over_limit(limit: &str, max: u64, advice: &str) -> Self {
        let message = format!("the limit `{limit}` of {max} has been reached; {advice}");
        Self::new(EXHAUSTED, message, json!({"limit": limit, "max": max}))
    }

    pub(crate) fn retry_after(mut self, wait: Duration) -> Self {
        self.data["retryAfterMs"] = json!(wait.as_millis());
        self
    }

    pub(crate) fn unsupported_mode(mode: &str) -> Self {
        let message = format!("delivery by `{mode:.64}` is not offered; see `events/list`");
        let data = json!({"feature": "deliveryMode", "value": format!("{mode:.64}")});
        Self::new(UNSUPPORTED, message, data)
    }

    pub(crate) fn arguments_changed() -> Self {
        let data = json!({"feature": "inputSchema", "reason": "schema_changed"});
        Self::new(UNSUPPORTED, "the event type's arguments have changed", data)
    }

    pub(crate) fn callback(reason: &str) -> Self {
        let message = format!("the callback URL could not be verified: {reason}");
        Self::new(CALLBACK, message, json!({"reason": reason}))
    }

    pub(crate) fn to_json(&self) -> Value {
        json!({"code": self.code, "message": self.message, "data": self.data})
    }
}

impl From<EventsError> for Error {
    fn from(refusal: EventsError) -> Self {
        Self::rpc(refusal.code, refusal.message).with_data(refusal.data)
    }
}

pub(crate) fn parse<T: DeserializeOwned>(params: &Value) -> Result<T, Error> {
    serde_path_to_error::deserialize(params)
        .map_err(|error| Error::invalid(format!("`params` is malformed: {error}")))
}

/// A number of milliseconds as JavaScript writes it, with or without a fraction.
pub(crate) fn milliseconds(number: f64) -> Duration {
    Duration::from_millis(number as u64)
}

pub(crate) fn timestamp(ms: u64) -> String {
    // humantime cannot write a later year.
    const END_OF_9999_MS: u64 = 253_402_300_799_999;
    let time = UNIX_EPOCH + Duration::from_millis(ms.min(END_OF_9999_MS));
    humantime::format_rfc3339_millis(time).to_string()
}

pub(crate) fn occurrence(name: &str, entry: &Entry, cursor: Option<String>) -> Value {
    let mut event = json!({"eventId": entry.id, "name": name, "timestamp": timestamp(entry.at_ms)});
    event["data"] = serde_json::from_str(&entry.data).unwrap_or_else(|_| json!({}));
    if let Some(cursor) = cursor {
        event["cursor"] = cursor.into();
    }
    event
}
