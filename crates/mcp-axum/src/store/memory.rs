use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Bound;
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};
use tokio::time::Instant;

use super::journal::{Journal, MemoryJournal};
use super::{Bus, Capacity, MemoryBus, Record, Store, StoreError, StoreFuture, Write};

/// A bounded [`Store`] in memory, for tests and development. Its clones are the same store.
///
/// When it is full it refuses writes. It never evicts a live record, since a forgotten
/// idempotency key would let a write happen twice.
#[derive(Clone)]
pub struct MemoryStore {
    records: Arc<Mutex<MemoryRecords>>,
    capacity: usize,
    bus: MemoryBus,
    journal: Arc<OnceLock<Arc<MemoryJournal>>>,
}

#[derive(Default)]
struct MemoryRecords {
    by_key: BTreeMap<String, (Record, Instant)>,
    by_expiry: BTreeSet<(Instant, String)>,
    bytes: usize,
}

fn weight(key: &str, record: &Record) -> usize {
    super::weight(key, &record.value)
}

impl MemoryRecords {
    fn remove(&mut self, key: &str) {
        if let Some((key, (record, expiry))) = self.by_key.remove_entry(key) {
            self.bytes -= weight(&key, &record);
            self.by_expiry.remove(&(expiry, key));
        }
    }
}

impl MemoryStore {
    /// A store that holds 256 MiB.
    pub fn new() -> Self {
        Self::with_capacity(256 << 20)
    }

    /// A store that holds this many bytes.
    pub fn with_capacity(bytes: usize) -> Self {
        Self {
            records: Arc::default(),
            capacity: bytes,
            bus: MemoryBus::new(),
            journal: Arc::default(),
        }
    }

    fn live_records(&self) -> MutexGuard<'_, MemoryRecords> {
        let (mut records, now) = (self.records.lock(), Instant::now());
        while let Some((_, key)) = records
            .by_expiry
            .first()
            .filter(|(expiry, _)| *expiry <= now)
            .cloned()
        {
            records.remove(&key);
        }
        records
    }
}

impl Default for MemoryStore {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore")
            .field("capacity", &self.capacity)
            .finish_non_exhaustive()
    }
}

impl Store for MemoryStore {
    fn get<'a>(&'a self, key: &'a str) -> StoreFuture<'a, Option<Record>> {
        Box::pin(async move {
            Ok(self
                .live_records()
                .by_key
                .get(key)
                .map(|(record, _)| record.clone()))
        })
    }

    fn write<'a>(&'a self, write: &'a Write) -> StoreFuture<'a, bool> {
        self.write_all(std::slice::from_ref(write))
    }

    fn write_all<'a>(&'a self, writes: &'a [Write]) -> StoreFuture<'a, bool> {
        Box::pin(async move {
            let mut records = self.live_records();
            let mut bytes = records.bytes;
            for Write { key, expected, new } in writes {
                let old = records.by_key.get(key).map(|(record, _)| record);
                if old.map(|record| record.version) != *expected {
                    return Ok(false);
                }
                bytes += new.as_ref().map_or(0, |(record, _)| weight(key, record));
                bytes -= old.map_or(0, |record| weight(key, record));
            }
            if bytes > self.capacity {
                return Err(StoreError::new(format!(
                    "the memory store is full at {} bytes",
                    self.capacity
                )));
            }
            for Write { key, new, .. } in writes {
                records.remove(key);
                if let Some((record, lifetime)) = new {
                    let expiry = Instant::now() + *lifetime;
                    records.by_key.insert(key.clone(), (record.clone(), expiry));
                    records.by_expiry.insert((expiry, key.clone()));
                    records.bytes += weight(key, record);
                }
            }
            Ok(true)
        })
    }

    fn count<'a>(&'a self, prefix: &'a str) -> StoreFuture<'a, u64> {
        Box::pin(async move {
            let records = self.live_records();
            let from_prefix = records
                .by_key
                .range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
            Ok(from_prefix
                .take_while(|(key, _)| key.starts_with(prefix))
                .count() as u64)
        })
    }

    fn keys<'a>(
        &'a self,
        prefix: &'a str,
        after: &'a str,
        limit: usize,
    ) -> StoreFuture<'a, Vec<String>> {
        Box::pin(async move {
            let start = if after < prefix {
                Bound::Included(prefix)
            } else {
                Bound::Excluded(after)
            };
            let records = self.live_records();
            let keys = records
                .by_key
                .range::<str, _>((start, Bound::Unbounded))
                .map(|(key, _)| key);
            Ok(keys
                .take_while(|key| key.starts_with(prefix))
                .take(limit)
                .cloned()
                .collect())
        })
    }

    fn bus(&self) -> Option<Arc<dyn Bus>> {
        Some(Arc::new(self.bus.clone()))
    }

    fn journal(&self) -> Option<Arc<dyn Journal>> {
        let new = || Arc::new(MemoryJournal::new(self.capacity / 4));
        Some(self.journal.get_or_init(new).clone())
    }

    fn capacity(&self) -> Capacity {
        Capacity::default().bytes(self.capacity as u64)
    }
}
