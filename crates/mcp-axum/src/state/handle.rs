//! What a handle is bound to, and the record of a stored one.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::error::Error;
use crate::runtime::{Charge, Runtime};
use crate::store::{Format, Record, SizedRow, Table, Write};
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
struct HandleRecord {
    format: Format<1>,
    resource: String,
    value: Box<RawValue>,
    /// Until when it counts in its owner's share. An older record may lack it.
    #[serde(default)]
    counted_until: Option<u64>,
}

/// A stored handle, as it was read.
pub(crate) struct StoredHandle {
    id: String,
    found: SizedRow<HandleRecord>,
}

fn handles(runtime: &Runtime) -> Table<'_, HandleRecord> {
    Table::new(&*runtime.store, "handle:")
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
    fn id<T: Handle>(&self, handle: &str) -> String {
        let parts = [&self.owner, T::PURPOSE.as_bytes(), handle.trim().as_bytes()];
        hex::encode(digest::of(&parts))
    }

    pub(crate) fn write<T: Handle>(
        &self,
        runtime: &Runtime,
        handle: &str,
        value: &T,
    ) -> Result<(Write, Charge), Error> {
        let until = runtime.usage.until(T::LIFETIME);
        let record = HandleRecord {
            format: Format,
            resource: hex::encode(self.resource),
            value: to_raw_value(value).map_err(Error::internal)?,
            counted_until: Some(until),
        };
        let write = handles(runtime).put(&self.id::<T>(handle), None, &record, T::LIFETIME)?;
        let charge = Charge::record(until, &write.key, write.value());
        Ok((write, charge))
    }

    /// `pending` gives what a key will hold, if a write of it waits for the caller's commit.
    pub(crate) async fn find<T: Handle>(
        &self,
        runtime: &Runtime,
        handle: &str,
        pending: impl FnOnce(&str) -> Option<Option<Record>>,
    ) -> Result<StoredHandle, Error> {
        let (table, id) = (handles(runtime), self.id::<T>(handle));
        let found = match pending(&table.key(&id)) {
            Some(record) => record.map(SizedRow::of).transpose()?,
            None => table.get_sized(&id).await?,
        };
        let found = found.ok_or_else(refused::<T>)?;
        Ok(StoredHandle { id, found })
    }

    pub(crate) fn value_in<T: Handle>(&self, stored: &StoredHandle) -> Result<T, Error> {
        let record = &stored.found.row.value;
        match serde_json::from_str(record.value.get()) {
            Ok(value) if record.resource == hex::encode(self.resource) => Ok(value),
            _ => Err(refused::<T>()),
        }
    }
}

impl StoredHandle {
    /// Deletes the record, and gives its owner the room back.
    pub(crate) fn delete(&self, runtime: &Runtime) -> (Write, Charge) {
        let SizedRow { row, size } = &self.found;
        let delete = handles(runtime).delete(&self.id, row.version);
        let refund = (row.value.counted_until)
            .map(|until| -Charge::record_of_size(until, &delete.key, *size));
        (delete, refund.unwrap_or_default())
    }
}
