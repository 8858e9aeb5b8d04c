use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::future::ready;

use parking_lot::Mutex;

use super::{AppTransaction, Entry, Head, Journal, Page, Query};
use crate::store::{StoreError, StoreFuture};
use crate::util::{digest, hex};

/// Past this many streams with no entries, they are all forgotten.
const MOST_EMPTY: usize = 100_000;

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
    /// The streams that have entries, smallest first.
    by_size: BTreeSet<(usize, String)>,
    /// The last position that any stream has lost.
    dropped: u64,
    /// The last position that a forgotten stream may have lost.
    forgotten: u64,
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

impl Log {
    fn resize(&mut self, name: &str, change: impl FnOnce(&mut Stream)) {
        let stream = self.streams.entry(name.to_owned()).or_insert(Stream {
            dropped: self.forgotten,
            ..Stream::default()
        });
        let mut key = (stream.bytes, name.to_owned());
        self.by_size.remove(&key);
        change(stream);
        self.bytes = self.bytes - key.0 + stream.bytes;
        key.0 = stream.bytes;
        if stream.bytes > 0 {
            self.by_size.insert(key);
        }
    }

    fn oldest(&self, name: &str) -> Option<&Entry> {
        self.entries.get(self.streams.get(name)?.positions.front()?)
    }

    fn drop_oldest(&mut self, name: &str) {
        let oldest = self.oldest(name).map(|entry| entry.position);
        if let Some(gone) = oldest.and_then(|at| self.entries.remove(&at)) {
            self.dropped = self.dropped.max(gone.position);
            self.resize(name, |stream| {
                stream.positions.pop_front();
                stream.dropped = gone.position;
                stream.bytes -= weight(&gone);
            });
        }
    }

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
        let position = log.head;
        log.resize(&entry.stream, |stream| {
            stream.positions.push_back(position);
            stream.bytes += weight(entry);
        });
        let entry = entry.clone();
        log.entries.insert(position, Entry { position, ..entry });
        while log.bytes > self.capacity
            && let Some((_, largest)) = log.by_size.last().cloned()
        {
            log.drop_oldest(&largest);
        }
        Box::pin(ready(Ok(())))
    }

    fn append_in<'a>(&'a self, _: AppTransaction<'a>, _: &'a Entry) -> StoreFuture<'a, ()> {
        let problem = "the endpoint's store is in memory; give the builder a database `store`";
        Box::pin(ready(Err(StoreError::new(problem))))
    }

    fn number(&self) -> StoreFuture<'_, Head> {
        Box::pin(ready(Ok(self.log.lock().head())))
    }

    fn read<'a>(&'a self, query: Query<'a>) -> StoreFuture<'a, Page> {
        let log = self.log.lock();
        let is_recent = |entry: &&Entry| entry.at_ms >= query.since_ms;
        let (mut dropped, mut found) = (0, Vec::new());
        for name in query.streams.into_iter().flatten() {
            let Some(stream) = log.streams.get(name) else {
                dropped = dropped.max(log.forgotten);
                continue;
            };
            let first = stream.positions.partition_point(|at| *at <= query.after);
            let later = stream.positions.range(first..).map(|at| &log.entries[at]);
            found.extend(later.filter(is_recent).take(query.limit));
            dropped = dropped.max(stream.dropped);
        }
        if query.streams.is_none() {
            let later = log.entries.range(query.after.saturating_add(1)..);
            found.extend(later.map(|(_, it)| it).filter(is_recent).take(query.limit));
            dropped = log.dropped;
        }
        found.sort_by_key(|entry| entry.position);
        let entries = found.into_iter().take(query.limit).cloned().collect();
        Box::pin(ready(Ok(Page {
            head: log.head(),
            dropped,
            entries,
        })))
    }

    fn prune(&self, before_ms: u64, most: u64) -> StoreFuture<'_, ()> {
        let log = &mut *self.log.lock();
        let is_over = |log: &Log, name: &str| {
            let is_long = log.streams[name].positions.len() as u64 > most;
            is_long || log.oldest(name).is_some_and(|it| it.at_ms < before_ms)
        };
        let over = log.streams.keys().filter(|name| is_over(log, name));
        for name in Vec::from_iter(over.cloned()) {
            while is_over(log, &name) {
                log.drop_oldest(&name);
            }
        }
        if log.streams.len() - log.by_size.len() > MOST_EMPTY {
            log.streams.retain(|_, stream| stream.bytes > 0);
            log.forgotten = log.dropped;
        }
        Box::pin(ready(Ok(())))
    }
}
