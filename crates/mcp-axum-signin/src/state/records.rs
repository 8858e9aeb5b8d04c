//! JSON records with a format version, under one server's keys.

use std::sync::Arc;
use std::time::Duration;

use mcp_axum::store::{Store, Write};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::site::PublicSite;
use crate::{Unavailable, secret};

const FORMAT: u32 = 1;
/// How often a compare-and-set is tried. Each round has a winner, so this many writers can race.
pub(crate) const ATTEMPTS: usize = 256;

pub(crate) fn contended() -> Unavailable {
    Unavailable::new("too many writes to one record at once")
}

#[derive(Clone)]
pub(crate) struct RecordStore {
    store: Arc<dyn Store>,
    prefix: Arc<str>,
}

pub(crate) struct Versioned<T> {
    pub(crate) value: T,
    pub(crate) version: i64,
}

#[derive(Serialize, Deserialize)]
struct FormattedValue<T> {
    format: u32,
    value: T,
}

impl RecordStore {
    /// Servers for different resources can share a store, and see nothing of each other.
    pub(crate) fn new(store: Arc<dyn Store>, site: &PublicSite) -> Self {
        let server = secret::short_digest(&[&site.issuer, &site.resource]);
        let prefix = format!("signin:{server}:").into();
        Self { store, prefix }
    }

    pub(crate) async fn get<T: DeserializeOwned>(
        &self,
        key: &str,
    ) -> Result<Option<Versioned<T>>, Unavailable> {
        let key = self.key(key);
        let Some(record) = self.store.get(&key).await.map_err(Unavailable::new)? else {
            return Ok(None);
        };
        let unreadable = |_| Unavailable::new(format_args!("{key} is unreadable"));
        let FormattedValue::<&RawValue> { format, value } =
            serde_json::from_slice(&record.value).map_err(unreadable)?;
        if format != FORMAT {
            return Err(Unavailable::new(format_args!(
                "{key} has format {format}, and this release reads format {FORMAT}"
            )));
        }
        Ok(Some(Versioned {
            value: serde_json::from_str(value.get()).map_err(unreadable)?,
            version: record.version,
        }))
    }

    /// A list, which is empty if its record is absent, and the version to expect.
    pub(crate) async fn list<T: DeserializeOwned>(
        &self,
        key: &str,
    ) -> Result<(Vec<T>, Option<i64>), Unavailable> {
        let stored = self.get(key).await?;
        Ok(stored.map_or((Vec::new(), None), |list| (list.value, Some(list.version))))
    }

    pub(crate) async fn put(
        &self,
        key: &str,
        expected: Option<i64>,
        value: &(impl Serialize + Sync),
        lifetime: Duration,
    ) -> Result<bool, Unavailable> {
        let format = FORMAT;
        let bytes =
            serde_json::to_vec(&FormattedValue { format, value }).map_err(Unavailable::new)?;
        let write = Write::put(self.key(key), expected, bytes, lifetime);
        self.store.write(&write).await.map_err(Unavailable::new)
    }

    pub(crate) async fn delete(&self, key: &str, expected: i64) -> Result<bool, Unavailable> {
        let write = Write::delete(self.key(key), expected);
        self.store.write(&write).await.map_err(Unavailable::new)
    }

    /// Deletes a record, whatever its version.
    pub(crate) async fn delete_if<T: DeserializeOwned>(
        &self,
        key: &str,
        is_chosen: impl Fn(&T) -> bool,
    ) -> Result<(), Unavailable> {
        for _ in 0..ATTEMPTS {
            let found = self
                .get(key)
                .await?
                .filter(|stored| is_chosen(&stored.value));
            let Some(version) = found.map(|stored| stored.version) else {
                return Ok(());
            };
            if self.delete(key, version).await? {
                return Ok(());
            }
        }
        Err(contended())
    }

    pub(crate) async fn count(&self, prefix: &str) -> Result<u64, Unavailable> {
        let prefix = self.key(prefix);
        self.store.count(&prefix).await.map_err(Unavailable::new)
    }

    fn key(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }
}
