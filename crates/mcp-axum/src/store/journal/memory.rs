use std::any::Any;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::future::ready;

use parking_lot::Mutex;

use super::{Entry, Head, Journal, Page, Query};
use crate::store::{StoreError, StoreFuture};
use crate::util::{digest, hex};

/// When it is full, the largest stream loses its oldest entries.
pub(crate) struct MemoryJournal {
    secret: String,
    capacity: usize,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    head: u64,
    bytes: usize,
    entries: BTreeMap<u64, Entry>,
    streams: HashMap<String, Stream>,
}

#[derive(Default)]
struct Stream {
    positions: VecDeque<u64>,
    dropped: u64,
    bytes: usize,
}

fn weight(entry: &Entry) -> usize {
    entry.id.len() + crate::store::weight(&entry.stream, entry.data.as_bytes())
}

impl Stream {
    /// Gives the bytes that this frees.
    fn drop_oldest(&mut self, entries: &mut BTreeMap<u64, Entry>) -> usize {
        let oldest = self.positions.pop_front();
        oldest.and_then(|at| entries.remove(&at)).map_or(0, |gone| {
            self.dropped = gone.position;
            self.bytes -= weight(&gone);
            weight(&gone)
        })
    }
}

impl Log {
    fn head(&self) -> Head {
        Head {
            position: self.head,
            is_behind: false,
        }
    }
}

impl MemoryJournal {
    pub(crate) fn new(capacity: usize) -> Self {
        Self {
            secret: hex::encode(digest::random::<32>()),
            capacity,
            log: Mutex::default(),
        }
    }
}

impl Journal for MemoryJournal {
    fn is_durable(&self) -> bool {
        false
    }

    fn open(&self) -> StoreFuture<'_, &str> {
        Box::pin(ready(Ok(self.secret.as_str())))
    }

    fn append<'a>(&'a self, entry: &'a Entry) -> StoreFuture<'a, ()> {
        let log = &mut *self.log.lock();
        log.head += 1;
        let (position, stream) = (log.head, entry.stream.clone());
        let stream = log.streams.entry(stream).or_default();
        stream.positions.push_back(position);
        stream.bytes += weight(entry);
        log.bytes += weight(entry);
        let entry = entry.clone();
        log.entries.insert(position, Entry { position, ..entry });
        while log.bytes > self.capacity
            && let Some(largest) = log.streams.values_mut().max_by_key(|stream| stream.bytes)
        {
            log.bytes -= largest.drop_oldest(&mut log.entries);
        }
        Box::pin(ready(Ok(())))
    }

    fn append_in<'a>(&'a self, _: &'a mut (dyn Any + Send), _: &'a Entry) -> StoreFuture<'a, ()> {
        let problem = "the endpoint's store is in memory; give the builder a database `store`";
        Box::pin(ready(Err(StoreError::new(problem))))
    }

    fn number(&self) -> StoreFuture<'_, Head> {
        Box::pin(ready(Ok(self.log.lock().head())))
    }

    fn read<'a>(&'a self, query: Query<'a>) -> StoreFuture<'a, Page> {
        let log = self.log.lock();
        let take = |entries: &mut dyn Iterator<Item = &Entry>| {
            let recent = entries.filter(|entry| entry.at_ms >= query.since_ms);
            recent.take(query.limit).cloned().collect()
        };
        let (dropped, entries) = match query.stream.map(|name| log.streams.get(name)) {
            Some(None) => (0, Vec::new()),
            Some(Some(stream)) => {
                let first = stream.positions.partition_point(|at| *at <= query.after);
                let later = stream.positions.range(first..);
                (stream.dropped, take(&mut later.map(|at| &log.entries[at])))
            }
            None => {
                let later = log.entries.range(query.after.saturating_add(1)..);
                (0, take(&mut later.map(|(_, entry)| entry)))
            }
        };
        Box::pin(ready(Ok(Page {
            head: log.head(),
            dropped,
            entries,
        })))
    }

    fn prune(&self, before_ms: u64, most: u64) -> StoreFuture<'_, ()> {
        let log = &mut *self.log.lock();
        for stream in log.streams.values_mut() {
            while stream.positions.front().is_some_and(|oldest| {
                stream.positions.len() as u64 > most || log.entries[oldest].at_ms < before_ms
            }) {
                log.bytes -= stream.drop_oldest(&mut log.entries);
            }
        }
        Box::pin(ready(Ok(())))
    }
}
