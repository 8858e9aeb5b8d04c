//! What a handle is bound to, and the record of a stored one.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::store::{Format, Store, Write};
use crate::util::digest::{self, Digest};

/// A type that [`Handles`](crate::Handles) can turn into an opaque string.
pub trait Handle: Serialize + DeserializeOwned {
    /// What it is for, such as `quote`. A handle made for one purpose opens for no other, so
    /// change this when old handles must stop working.
    const PURPOSE: &'static str;

    /// How long a handle lasts.
    const LIFETIME: Duration;
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format: Format<1>,
    resource: String,
    value: T,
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

    pub(crate) fn write<T: Handle>(&self, handle: &str, value: &T) -> Result<Write, Error> {
        let json = serde_json::to_vec(&Stored {
            format: Format,
            resource: hex::encode(self.resource),
            value,
        })
        .map_err(Error::internal)?;
        Ok(Write::put(self.key::<T>(handle), None, json, T::LIFETIME))
    }

    /// The value, and the version of its record.
    pub(crate) async fn read<T: Handle>(
        &self,
        store: &dyn Store,
        handle: &str,
    ) -> Result<(T, i64), Error> {
        let record = store.get(&self.key::<T>(handle)).await?;
        let record = record.ok_or_else(refused::<T>)?;
        match serde_json::from_slice::<Stored<T>>(&record.value) {
            Ok(stored) if stored.resource == hex::encode(self.resource) => {
                Ok((stored.value, record.version))
            }
            _ => Err(refused::<T>()),
        }
    }
}
