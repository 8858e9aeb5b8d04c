//! An idempotency key, and the record that it has in the store.

use std::time::Duration;

use http::StatusCode;
use mcp_axum_protocol::code;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::auth::{Principal, owner_of, require_all, required_scopes};
use crate::error::{Delivery, Error, Retry};
use crate::runtime::{Charge, Runtime};
use crate::store::{Format, Row, Table, Write};
use crate::util::digest::{self, Digest};
use crate::util::hex;

pub(crate) const LONGEST_KEY: usize = 255;
const PREFIX: &str = "idempotency:";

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

/// A resumable job's record holds one, so its fields are a stored format.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Key {
    /// The client's key, within its owner and operation.
    pub(crate) id: String,
    /// The fingerprint of the arguments.
    pub(crate) request: String,
    /// The fingerprint from before a repair, which a record from an earlier deploy may have.
    pub(crate) request_as_sent: Option<String>,
    /// The fingerprint without the endpoint's URL, which a record of release 0.1 has.
    #[serde(skip)]
    pub(crate) request_without_url: Option<String>,
    sealed_arguments: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum KeyState {
    Running {
        lease: String,
        /// Whether the work will all be in a transaction, which deletes this claim before it starts.
        /// If the lease lapses first, nothing was done.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_provisional: bool,
    },
    Done(Box<RawValue>),
    /// It was started, and how it ended is not known.
    Unknown,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct KeyRecord {
    format: Format<1>,
    request: String,
    pub(crate) standing: KeyState,
    /// Those that the call required as it ran, which reading its result also takes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) scopes: Vec<String>,
    /// Sealed, for the tool's layers to judge a look-up by.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    arguments: Option<String>,
}

fn records(runtime: &Runtime) -> Table<'_, KeyRecord> {
    Table::new(&*runtime.store, PREFIX)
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
            request_without_url: None,
            sealed_arguments: None,
        })
    }

    pub(crate) fn store_key(&self) -> String {
        [PREFIX, &self.id].concat()
    }

    /// Has the arguments kept with the result.
    pub(crate) fn keep_arguments(
        &mut self,
        runtime: &Runtime,
        arguments: &Value,
    ) -> Result<(), Error> {
        let json = super::arguments_to_keep(arguments).to_string();
        let sealed = runtime
            .sealer
            .seal(&self.context(), Duration::MAX, json.as_bytes())?;
        self.sealed_arguments = Some(sealed);
        Ok(())
    }

    /// The arguments of the recorded call, if they were kept and still open.
    pub(crate) fn arguments_in(&self, runtime: &Runtime, stored: &KeyRecord) -> Option<Value> {
        let json = runtime
            .sealer
            .open(&self.context(), stored.arguments.as_ref()?)?;
        serde_json::from_slice(&json).ok()
    }

    fn context(&self) -> Digest {
        digest::of(&[b"arguments", self.id.as_bytes()])
    }

    /// The key's record, if `who` still has the scopes that it was made under.
    pub(crate) async fn read(
        &self,
        runtime: &Runtime,
        who: Option<&Principal>,
    ) -> Result<Option<KeyRecord>, Error> {
        let Some(Row {
            value: mut stored,
            version,
        }) = records(runtime).get(&self.id).await?
        else {
            return Ok(None);
        };
        require_all(who, &stored.scopes)?;
        if let KeyState::Running {
            lease,
            is_provisional,
        } = &stored.standing
            && !runtime.leases.is_alive(&*runtime.store, lease).await?
        {
            if *is_provisional {
                let delete = records(runtime).delete(&self.id, version);
                runtime.store.write(&delete).await?;
                return Ok(None);
            }
            stored.standing = KeyState::Unknown;
        }
        Ok(Some(stored))
    }

    /// How the key stands for this request.
    pub(crate) async fn look_up(
        &self,
        runtime: &Runtime,
        who: Option<&Principal>,
    ) -> Result<Option<KeyState>, Error> {
        let Some(stored) = self.read(runtime, who).await? else {
            return Ok(None);
        };
        self.check_request(&stored.request)?;
        Ok(Some(stored.standing))
    }

    pub(crate) fn check_request(&self, first_request: &str) -> Result<(), Error> {
        if self.request == first_request
            || self.request_as_sent.as_deref() == Some(first_request)
            || self.request_without_url.as_deref() == Some(first_request)
        {
            return Ok(());
        }
        let message = "This idempotency key was already used with other arguments. Use a new key for a new request.";
        Err(Error::invalid(message).with_reason("idempotency_mismatch"))
    }

    /// Records a result over whatever the key holds.
    pub(crate) async fn record_result(
        &self,
        runtime: &Runtime,
        who: Option<&Principal>,
        result: &RawValue,
    ) -> Result<(), Error> {
        let found = records(runtime).get_sized(&self.id).await?;
        let (version, size) = found.map(|it| (it.row.version, it.size)).unzip();
        let write = self.write(runtime, who, version, KeyState::Done(result.to_owned()));
        let until = runtime
            .usage
            .until(runtime.settings.limits.idempotency_retention);
        let growth = Charge::change(until, size.unwrap_or(0), write.value());
        runtime
            .usage
            .write(runtime.usage.account_of(who), &write, growth)
            .await?;
        Ok(())
    }

    pub(crate) fn write(
        &self,
        runtime: &Runtime,
        who: Option<&Principal>,
        expected: Option<i64>,
        standing: KeyState,
    ) -> Write {
        let (is_done, size) = match &standing {
            KeyState::Done(result) => (true, result.get().len()),
            KeyState::Running { .. } | KeyState::Unknown => (false, 0),
        };
        let record = KeyRecord {
            format: Format,
            request: self.request.clone(),
            standing,
            scopes: required_scopes(who.filter(|_| is_done)),
            arguments: self.sealed_arguments.clone().filter(|_| is_done),
        };
        let lifetime = runtime.settings.limits.idempotency_retention;
        let put = move || records(runtime).put(&self.id, expected, &record, lifetime);
        let write = runtime.quotas.writing(size, who, put);
        write.expect("a record of strings serializes")
    }
}

impl KeyState {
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
