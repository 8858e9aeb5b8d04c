//! The latest entries of the streams that are followed on this instance. One read of the log fills
//! them all, so an event costs the database the same however many wait for it.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use mcp_axum::internal::events::Entry;
use parking_lot::Mutex;
use tokio::sync::watch;

/// What one stream keeps. A follower that is further behind reads the log.
const MOST_BYTES: usize = 256 << 10;

#[derive(Default)]
pub(super) struct Tail(Mutex<Streams>);

#[derive(Default)]
struct Streams {
    by_name: HashMap<String, watch::Sender<Recent>>,
    /// Those that have no `after` yet.
    new: Vec<watch::Sender<Recent>>,
}

#[derive(Default)]
pub(super) struct Recent {
    /// `entries` has all of the stream after this position that the instance has read.
    pub(super) after: Option<u64>,
    pub(super) entries: VecDeque<Arc<Entry>>,
    bytes: usize,
    /// Whether it has had no entry since the last tidying.
    is_idle: bool,
}

fn weight(entry: &Entry) -> usize {
    entry.data.len() + entry.id.len() + 128
}

impl Recent {
    fn trim(&mut self, most_bytes: usize) {
        while self.bytes > most_bytes
            && let Some(oldest) = self.entries.pop_front()
        {
            self.bytes -= weight(&oldest);
            self.after = Some(oldest.position);
        }
    }

    fn restart(&mut self, after: u64) {
        self.trim(0);
        self.after = Some(after);
    }
}

impl Streams {
    /// Positions have no holes, so one means that entries were dropped before they were read.
    fn move_to(&self, read_to: u64, position: u64) {
        if position != read_to {
            for stream in self.by_name.values() {
                stream.send_modify(|recent| recent.restart(position));
            }
        }
    }
}

impl Tail {
    pub(super) fn watch(&self, name: &str) -> watch::Receiver<Recent> {
        let Streams { by_name, new } = &mut *self.0.lock();
        let stream = by_name.entry(name.to_owned()).or_insert_with(|| {
            let stream = watch::Sender::default();
            new.push(stream.clone());
            stream
        });
        stream.subscribe()
    }

    pub(super) fn is_unwatched(&self) -> bool {
        self.0.lock().by_name.is_empty()
    }

    /// Takes the entries that follow `position`, and the head if they reach it. Gives the position
    /// to read on from.
    pub(super) fn extend(&self, mut position: u64, entries: Vec<Entry>, head: Option<u64>) -> u64 {
        let mut streams = self.0.lock();
        for stream in streams.new.drain(..) {
            stream.send_modify(|recent| recent.restart(position));
        }
        for entry in entries {
            streams.move_to(position, entry.position - 1);
            position = entry.position;
            if let Some(stream) = streams.by_name.get(&entry.stream) {
                stream.send_modify(|recent| {
                    recent.bytes += weight(&entry);
                    recent.entries.push_back(Arc::new(entry));
                    recent.is_idle = false;
                    recent.trim(MOST_BYTES);
                });
            }
        }
        let end = head.unwrap_or(position);
        streams.move_to(position, end);
        end
    }

    /// Forgets the streams that nobody follows, and the entries of those that are quiet.
    pub(super) fn tidy(&self) {
        let mut streams = self.0.lock();
        streams.by_name.retain(|_, stream| {
            stream.send_if_modified(|recent| {
                if std::mem::replace(&mut recent.is_idle, true) {
                    recent.trim(0);
                }
                false
            });
            !stream.is_closed()
        });
        streams.new.retain(|stream| !stream.is_closed());
    }
}
