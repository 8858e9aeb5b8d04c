//! A subscription as the store holds it, under `webhook:OWNER:ID`.

use std::time::Duration;

use data_encoding::HEXLOWER;
use mcp_axum::host::Host;
use mcp_axum::store::Table;
use mcp_axum::store::record::{Format, digest, digest_of_json, now_ms, owner_of};
use mcp_axum::{Error, Principal};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::secret::Secret;
use crate::subscriber::Subscriber;

pub(super) const PREFIX: &str = "webhook:";

pub(super) fn table(host: &Host) -> Table<'_, WebhookRecord> {
    Table::new(&**host.store(), PREFIX)
}

/// A subscription's id in the [`table`].
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct WebhookKey(pub(super) String);

impl WebhookKey {
    /// What one principal's keys in the store start with.
    pub(super) fn prefix(who: &Principal) -> String {
        format!("{PREFIX}{}:", HEXLOWER.encode(owner_of(Some(who))))
    }

    pub(super) fn new(subscriber: &Subscriber, url: &str) -> Self {
        let who = subscriber.who.as_ref();
        let id = digest(&[
            owner_of(who),
            url.as_bytes(),
            subscriber.name().as_bytes(),
            &digest_of_json(&subscriber.arguments),
        ]);
        let (owner, id) = (HEXLOWER.encode(owner_of(who)), HEXLOWER.encode(&id[..16]));
        Self(format!("{owner}:sub_{id}"))
    }

    pub(crate) fn id(&self) -> &str {
        self.0.rsplit(':').next().unwrap_or_default()
    }

    /// The context for sealing the record's secrets. Also the signal that the record has changed.
    pub(super) fn digest(&self) -> [u8; 32] {
        digest(&[[PREFIX, &self.0].concat().as_bytes()])
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct WebhookRecord {
    pub(super) format: Format<1>,
    pub(super) event: String,
    /// Tells it from an earlier one under the same key, and makes its messages' ids.
    pub(super) salt: String,
    /// Its [`SealedFields`].
    pub(super) sealed: String,
    pub(super) asked_at_ms: u64,
    pub(super) expires_at_ms: u64,
    /// Everything up to here has been accepted or given up.
    pub(super) position: u64,
    /// The lease of the instance that delivers it.
    pub(super) lease: Option<String>,
    pub(super) status: DeliveryStatus,
}

/// The fields that are sealed, so that access to the database can neither reveal nor forge them.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SealedFields {
    pub(super) url: String,
    pub(super) principal: Value,
    pub(super) arguments: Value,
    pub(super) secret: Secret,
    /// The secret before it, and until when that signs too.
    pub(super) previous: Option<(Secret, u64)>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct DeliveryStatus {
    pub(crate) is_suspended: bool,
    /// Whether there was a gap that the receiver could not be told of.
    pub(crate) has_missed: bool,
    pub(crate) delivered_at_ms: Option<u64>,
    /// How the last attempt failed, and since when all have.
    pub(crate) failure: Option<(FailureKind, u64)>,
}

/// All that a client is told of a failure, so that it learns nothing of a URL that is not its own.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum FailureKind {
    Connection,
    Timeout,
    Tls,
    Refused,
    Broken,
    Challenge,
}

impl FailureKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Connection => "connection_refused",
            Self::Timeout => "timeout",
            Self::Tls => "tls_error",
            Self::Refused => "http_4xx",
            Self::Broken => "http_5xx",
            Self::Challenge => "challenge_failed",
        }
    }
}

impl WebhookRecord {
    pub(super) fn time_left(&self) -> Duration {
        Duration::from_millis(self.expires_at_ms.saturating_sub(now_ms()))
    }

    /// Says whether the record still had that version.
    pub(super) async fn write(
        &self,
        host: &Host,
        key: &WebhookKey,
        version: Option<i64>,
    ) -> Result<bool, Error> {
        let write = table(host).put(&key.0, version, self, self.time_left())?;
        Ok(host.store().write(&write).await?)
    }

    /// Gives `None` if it has expired, or this instance lacks the key that sealed it.
    pub(super) fn terms(&self, host: &Host, key: &WebhookKey) -> Option<SealedFields> {
        serde_json::from_slice(&host.unseal(&key.digest(), &self.sealed)?).ok()
    }
}

impl SealedFields {
    pub(super) fn seal(
        &self,
        host: &Host,
        key: &WebhookKey,
        lifetime: Duration,
    ) -> Result<String, Error> {
        let text = serde_json::to_vec(self).map_err(Error::internal)?;
        host.seal(&key.digest(), lifetime, &text)
    }
}
