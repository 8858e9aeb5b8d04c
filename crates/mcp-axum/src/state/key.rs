//! An idempotency key, and the record that it has in the store.

use std::time::Duration;

use http::StatusCode;
use mcp_axum_protocol::code;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::auth::{Principal, owner_of};
use crate::error::{Delivery, Error, Retry};
use crate::runtime::Runtime;
use crate::store::{self, Format, Write};
use crate::util::digest::{self, Digest};

pub(crate) const LONGEST_KEY: usize = 255;

/// The idempotency key of this call, to pass on to a downstream service that takes one. It is an
/// extractor.
///
/// It is a digest of the client's key, the principal, the tenant and the tool, so the keys of
/// different callers cannot collide downstream.
#[derive(Debug, Clone)]
pub struct IdempotencyKey(pub(crate) String);

impl IdempotencyKey {
    /// The key, as 64 hex digits.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

pub(crate) struct Key {
    /// The client's key, within its owner and operation.
    pub(crate) id: String,
    /// The fingerprint of the arguments.
    pub(crate) request: String,
    /// That from before a repair, which is what release 0.1.0 recorded.
    pub(crate) request_as_sent: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Standing {
    Running {
        lease: String,
    },
    Done(Box<RawValue>),
    /// It was started, and how it ended is not known.
    Unknown,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: Format<1>,
    request: String,
    standing: Standing,
}

impl Key {
    pub(crate) fn new(
        who: Option<&Principal>,
        operation: &str,
        key: &str,
        request: Digest,
    ) -> Result<Self, Error> {
        let key = key.trim();
        if !(1..=LONGEST_KEY).contains(&key.chars().count()) {
            return Err(Error::refused_input(format!(
                "The idempotency key must be 1 to {LONGEST_KEY} characters long, such as a UUID."
            )));
        }
        Ok(Self {
            id: hex::encode(digest::of(&[
                owner_of(who),
                operation.as_bytes(),
                key.as_bytes(),
            ])),
            request: hex::encode(request),
            request_as_sent: None,
        })
    }

    pub(crate) fn store_key(&self) -> String {
        format!("idempotency:{}", self.id)
    }

    /// How the key stands, and the fingerprint that it was used with.
    pub(crate) async fn read(
        &self,
        runtime: &Runtime,
    ) -> Result<Option<(Standing, String)>, Error> {
        let Some(record) = runtime.store.get(&self.store_key()).await? else {
            return Ok(None);
        };
        let Stored {
            request,
            mut standing,
            ..
        } = store::decode(&record)?;
        if let Standing::Running { lease } = &standing
            && !runtime.presence.is_alive(&*runtime.store, lease).await?
        {
            standing = Standing::Unknown;
        }
        Ok(Some((standing, request)))
    }

    /// How the key stands for this request.
    pub(crate) async fn look_up(&self, runtime: &Runtime) -> Result<Option<Standing>, Error> {
        let Some((standing, request)) = self.read(runtime).await? else {
            return Ok(None);
        };
        self.check_request(&request)?;
        Ok(Some(standing))
    }

    pub(crate) fn check_request(&self, first_request: &str) -> Result<(), Error> {
        if self.request == first_request || self.request_as_sent.as_deref() == Some(first_request) {
            return Ok(());
        }
        let message = "This idempotency key was already used with other arguments. Use a new key for a new request.";
        Err(Error::invalid(message).with_reason("idempotency_mismatch"))
    }

    pub(crate) fn write(
        &self,
        runtime: &Runtime,
        expected: Option<i64>,
        standing: Standing,
    ) -> Write {
        let json = serde_json::to_vec(&Stored {
            format: Format,
            request: self.request.clone(),
            standing,
        });
        Write::put(
            self.store_key(),
            expected,
            json.expect("a record of strings serializes"),
            runtime.settings.limits.idempotency_retention,
        )
    }
}

impl Standing {
    /// What a duplicate gets: the first result, or the reason why it has none.
    pub(crate) fn into_recorded(self) -> Result<Box<RawValue>, Error> {
        match self {
            Self::Done(result) => Ok(result),
            Self::Running { .. } => Err(in_progress()),
            Self::Unknown => {
                let message = "The outcome is unknown: a request with this idempotency key was interrupted, and may or may not have taken effect. \
                               It will not run again under this key. Check whether it took effect before you repeat it with a new key.";
                Err(Error::new(
                    Delivery::ToolError,
                    StatusCode::CONFLICT,
                    code::UNAVAILABLE,
                    message,
                )
                .with_retry(Retry::UNSAFE)
                .with_reason("idempotency_unknown"))
            }
        }
    }
}

pub(crate) fn in_progress() -> Error {
    let cause = "A request with this idempotency key is still running, and the same key will give its result";
    Error::try_later(StatusCode::CONFLICT, cause, Some(Duration::from_secs(1)))
        .with_reason("idempotency_in_progress")
}
