//! Typed records under one prefix, with the retry that compare-and-set needs.

use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::prefixed::{Prefixed, retry};
use super::{Record, Store, StoreError, Write, decode};
use crate::error::Error;

/// Records of type `T`, kept as JSON under keys that start with one prefix.
///
/// Give `T` a [`Format`](super::record::Format) field, so that a later release can change it.
///
/// ```
/// # use std::time::Duration;
/// use mcp_axum::store::{Change, MemoryStore, Table};
///
/// # #[tokio::main] async fn main() -> Result<(), mcp_axum::Error> {
/// let store = MemoryStore::new();
/// let visits = Table::<u64>::new(&store, "visits:");
/// let count = visits.update("ada", |count| {
///     let count = count.unwrap_or(0) + 1;
///     Ok((Change::Put(count, Duration::from_secs(60)), count))
/// });
/// assert_eq!(count.await?, 1);
/// # Ok(()) }
/// ```
pub struct Table<'a, T> {
    records: Prefixed<'a>,
    kind: PhantomData<fn() -> T>,
}

/// A value of a [`Table`], as it was read.
#[derive(Debug, Clone)]
pub struct Row<T> {
    /// The value.
    pub value: T,
    /// The version that a write must expect, to replace this very value.
    pub version: i64,
}

/// A [`Row`] and the size of its JSON, which counts in its owner's share of the store.
pub(crate) struct SizedRow<T> {
    pub(crate) row: Row<T>,
    pub(crate) size: usize,
}

impl<T: DeserializeOwned> SizedRow<T> {
    pub(crate) fn of(record: Record) -> Result<Self, Error> {
        let (value, version) = (decode(&record)?, record.version);
        Ok(Self {
            row: Row { value, version },
            size: record.value.len(),
        })
    }
}

/// What [`Table::update`] does to a record.
#[derive(Debug)]
pub enum Change<T> {
    /// Writes nothing.
    Keep,
    /// Stores a value, which lasts this long from now.
    Put(T, Duration),
    /// Deletes the record, if there is one.
    Delete,
}

impl<'a, T: DeserializeOwned> Table<'a, T> {
    /// The table whose keys are `prefix` and an id.
    pub fn new(store: &'a dyn Store, prefix: &'a str) -> Self {
        Self {
            records: Prefixed { store, prefix },
            kind: PhantomData,
        }
    }

    /// Reads a record. One that is not a `T` is an error, and never taken as absent.
    pub async fn get(self, id: &str) -> Result<Option<Row<T>>, Error> {
        Ok(self.get_sized(id).await?.map(|found| found.row))
    }

    pub(crate) async fn get_sized(self, id: &str) -> Result<Option<SizedRow<T>>, Error> {
        self.records.get(id).await?.map(SizedRow::of).transpose()
    }

    /// As [`update`](Self::update), for a change that has to wait for something, or that does more
    /// than write. `attempt` makes its own write, from [`put`](Self::put), and gives `None` if
    /// another writer came first.
    pub async fn update_with<R, F>(
        self,
        id: &str,
        attempt: impl FnMut(Option<Row<T>>) -> F,
    ) -> Result<R, Error>
    where
        F: Future<Output = Result<Option<R>, Error>>,
    {
        retry(self.get(id).await?, || self.get(id), attempt).await
    }

    pub(crate) async fn update_sized<R, F>(
        self,
        id: &str,
        attempt: impl FnMut(Option<SizedRow<T>>) -> F,
    ) -> Result<R, Error>
    where
        F: Future<Output = Result<Option<R>, Error>>,
    {
        retry(self.get_sized(id).await?, || self.get_sized(id), attempt).await
    }

    /// Stores `json`, which must be a `T`, over whatever is there, and gives its version. It is for
    /// a record's only writer, who saves a read by giving the version of its `last` write.
    pub async fn overwrite(
        self,
        id: &str,
        last: Option<i64>,
        json: Vec<u8>,
        lifetime: Duration,
    ) -> Result<i64, StoreError> {
        self.records.overwrite(id, last, json, lifetime).await
    }

    /// Deletes a record, even one that is not a `T`, and gives its size and its value.
    pub(crate) async fn discard(self, id: &str) -> Result<Option<(usize, Option<T>)>, StoreError> {
        let removed = self.records.remove(id).await?;
        Ok(removed.map(|record| (record.value.len(), decode(&record).ok())))
    }

    pub(crate) fn key(self, id: &str) -> String {
        self.records.key(id)
    }

    /// The first `limit` ids, in byte order, that sort after `after`.
    pub async fn ids(self, after: &str, limit: usize) -> Result<Vec<String>, StoreError> {
        self.records.ids(after, limit).await
    }

    /// As [`ids`](Self::ids), each with its row.
    pub async fn rows(self, after: &str, limit: usize) -> Result<Vec<(String, Row<T>)>, Error> {
        let Prefixed { store, prefix } = self.records;
        let found = store
            .records(prefix, &self.records.key(after), limit)
            .await?;
        let row = |(mut key, record): (String, Record)| {
            Ok((key.split_off(prefix.len()), SizedRow::of(record)?.row))
        };
        found.into_iter().map(row).collect()
    }

    /// How many records there are.
    pub async fn count(self) -> Result<u64, StoreError> {
        self.records.store.count(self.records.prefix).await
    }

    /// The write that deletes the version `expected`, for a transaction.
    pub fn delete(self, id: &str, expected: i64) -> Write {
        Write::delete(self.records.key(id), expected)
    }
}

impl<T: Serialize + DeserializeOwned> Table<'_, T> {
    /// Stores a record unless there is one, and says whether it did.
    pub async fn insert(self, id: &str, value: &T, lifetime: Duration) -> Result<bool, Error> {
        let write = self.put(id, None, value, lifetime)?;
        Ok(self.records.store.write(&write).await?)
    }

    /// Changes a record atomically, and gives what `change` returned beside the change.
    ///
    /// `change` runs again whenever another writer came first, so it must have no other effect.
    pub async fn update<R>(
        self,
        id: &str,
        change: impl FnMut(Option<T>) -> Result<(Change<T>, R), Error>,
    ) -> Result<R, Error> {
        self.update_from(id, self.get(id).await?, change).await
    }

    /// As [`update`](Self::update), for a caller who has just read the record.
    pub async fn update_from<R>(
        self,
        id: &str,
        found: Option<Row<T>>,
        mut change: impl FnMut(Option<T>) -> Result<(Change<T>, R), Error>,
    ) -> Result<R, Error> {
        let attempt = |found: Option<Row<T>>| {
            let expected = found.as_ref().map(|row| row.version);
            let planned = change(found.map(|row| row.value)).and_then(|(change, result)| {
                let write = match (change, expected) {
                    (Change::Put(value, lifetime), _) => {
                        Some(self.put(id, expected, &value, lifetime)?)
                    }
                    (Change::Delete, Some(version)) => Some(self.delete(id, version)),
                    (Change::Keep | Change::Delete, _) => None,
                };
                Ok((write, result))
            });
            async move {
                match planned? {
                    (Some(write), _) if !self.records.store.write(&write).await? => Ok(None),
                    (_, result) => Ok(Some(result)),
                }
            }
        };
        retry(found, || self.get(id), attempt).await
    }

    /// Deletes a record, and gives its value. Of callers who race, only one gets it.
    pub async fn remove(self, id: &str) -> Result<Option<T>, Error> {
        self.update(id, |value| Ok((Change::Delete, value))).await
    }

    /// The write that stores `value` over the version `expected`, for a transaction.
    pub fn put(
        self,
        id: &str,
        expected: Option<i64>,
        value: &T,
        lifetime: Duration,
    ) -> Result<Write, Error> {
        let json = serde_json::to_vec(value).map_err(Error::internal)?;
        Ok(Write::put(self.records.key(id), expected, json, lifetime))
    }
}

impl<T> Clone for Table<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Table<'_, T> {}

impl<T> fmt::Debug for Table<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Table").field(&self.records).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::{Index, MemoryStore};

    const HOUR: Duration = Duration::from_secs(3600);

    #[tokio::test]
    async fn an_update_that_lost_a_race_starts_from_the_winners_value() {
        let store = MemoryStore::new();
        let table = Table::<u32>::new(&store, "n:");
        assert!(table.insert("a", &1, HOUR).await.unwrap());
        let stale = table.get("a").await.unwrap();
        let add = |n: Option<u32>| Ok((Change::Put(n.unwrap() + 1, HOUR), n));
        assert_eq!(table.update("a", add).await.unwrap(), Some(1));
        assert_eq!(table.update_from("a", stale, add).await.unwrap(), Some(2));
        assert_eq!(table.ids("", 9).await.unwrap(), ["a"]);
        assert_eq!(table.remove("a").await.unwrap(), Some(3));
        assert_eq!(table.remove("a").await.unwrap(), None);
    }

    #[tokio::test]
    async fn a_record_of_another_type_is_not_taken_as_absent() {
        let store = MemoryStore::new();
        assert!(Index::new(&store, "n:").insert("a", HOUR).await.unwrap());
        assert!(Table::<u32>::new(&store, "n:").get("a").await.is_err());
    }
}
