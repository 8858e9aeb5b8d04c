//! What a handle is bound to, and the record of a stored one.

use std::time::Duration;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::runtime::{Charge, Runtime};
use crate::store::{Format, Record, Store, Write};
use crate::util::digest::{self, Digest};
use crate::util::hex;

/// A type that [`Handles`](crate::Handles) can turn into an opaque string.
pub trait Handle: Serialize + DeserializeOwned {
    /// What it is for, such as `quote`. A handle made for one purpose opens for no other, so
    /// change this when old handles must stop working.
    const PURPOSE: &'static str;

    /// How long a handle lasts.
    const LIFETIME: Duration;
}

#[derive(Serialize, Deserialize)]
struct HandleRecord<T> {
    format: Format<1>,
    resource: String,
    value: T,
    /// Until when it counts in its owner's share. An older record may lack it.
    #[serde(default)]
    counted_until: Option<u64>,
}

pub(crate) fn refused<T: Handle>() -> Error {
    Error::refused_input(format!(
        "This {} handle is not valid, or is no longer valid. Get a new one.",
        T::PURPOSE
    ))
}

#[derive(Clone, Copy)]
pub(crate) struct Binding {
    pub(crate) owner: Digest,
    /// All zeros for a handle that is bound to no resource.
    pub(crate) resource: Digest,
}

impl Binding {
    /// What a sealed handle opens under.
    pub(crate) fn context<T: Handle>(&self) -> Digest {
        digest::of(&[
            b"handle",
            &self.owner,
            T::PURPOSE.as_bytes(),
            &self.resource,
        ])
    }

    /// A digest, so that reading the store gives away no usable handle.
    pub(crate) fn key<T: Handle>(&self, handle: &str) -> String {
        let parts = [&self.owner, T::PURPOSE.as_bytes(), handle.trim().as_bytes()];
        format!("handle:{}", hex::encode(digest::of(&parts)))
    }

    pub(crate) fn write<T: Handle>(
        &self,
        runtime: &Runtime,
        handle: &str,
        value: &T,
    ) -> Result<(Write, Charge), Error> {
        let (key, until) = (self.key::<T>(handle), runtime.usage.until(T::LIFETIME));
        let json = serde_json::to_vec(&HandleRecord {
            format: Format,
            resource: hex::encode(self.resource),
            value,
            counted_until: Some(until),
        })
        .map_err(Error::internal)?;
        let charge = Charge::record(until, &key, &json);
        Ok((Write::put(key, None, json, T::LIFETIME), charge))
    }

    pub(crate) async fn find<T: Handle>(
        &self,
        store: &dyn Store,
        handle: &str,
    ) -> Result<Record, Error> {
        let record = store.get(&self.key::<T>(handle)).await?;
        record.ok_or_else(refused::<T>)
    }

    pub(crate) fn value_in<T: Handle>(&self, record: &Record) -> Result<T, Error> {
        match serde_json::from_slice::<HandleRecord<T>>(&record.value) {
            Ok(stored) if stored.resource == hex::encode(self.resource) => Ok(stored.value),
            _ => Err(refused::<T>()),
        }
    }

    /// Deletes the record, and gives its owner the room back.
    pub(crate) fn delete<T: Handle>(&self, handle: &str, record: &Record) -> (Write, Charge) {
        let key = self.key::<T>(handle);
        let stored = serde_json::from_slice::<HandleRecord<IgnoredAny>>(&record.value);
        let until = stored.ok().and_then(|stored| stored.counted_until);
        let refund = until.map(|until| -Charge::record(until, &key, &record.value));
        (
            Write::delete(key, record.version),
            refund.unwrap_or_default(),
        )
    }
}
