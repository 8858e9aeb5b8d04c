//! The latest entries of the streams that are followed on this instance. One read of the log fills
//! them all, so an event costs the database the same however many wait for it.

use std::collections::{HashMap, VecDeque};
use std::ops::RangeInclusive;
use std::sync::Arc;

use mcp_axum::store::journal::{Entry, Page};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::audience::StreamPair;

/// What one pair of streams keeps. A reader that is further behind reads the log.
const MOST_BYTES: usize = 256 << 10;

#[derive(Default)]
pub(super) struct Tail(Mutex<Buffers>);

#[derive(Default)]
struct Buffers {
    all: HashMap<StreamPair, watch::Sender<Recent>>,
    /// The same buffers, under the name of each of their two streams.
    by_stream: HashMap<String, Vec<watch::Sender<Recent>>>,
    /// The buffers that have no `after` yet.
    new: Vec<watch::Sender<Recent>>,
}

#[derive(Default)]
pub(super) struct Recent {
    /// How often the log has been seen to go back.
    pub(super) restores: u64,
    /// `entries` has all of the streams after this position that the instance has read.
    pub(super) after: Option<u64>,
    pub(super) entries: VecDeque<Arc<Entry>>,
    /// Whether the streams are known to have had an entry lately.
    pub(super) is_woken: bool,
    /// Its readers take turns to read the log, since one's page may serve the rest.
    pub(super) catching_up: Arc<tokio::sync::Mutex<()>>,
    bytes: usize,
    /// Whether it has had no entry since the last call of `tidy`.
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

impl Tail {
    pub(super) fn watch(&self, streams: &StreamPair) -> watch::Receiver<Recent> {
        let Buffers {
            all,
            by_stream,
            new,
        } = &mut *self.0.lock();
        let buffer = all.entry(streams.clone()).or_insert_with(|| {
            let buffer = watch::Sender::default();
            for name in streams.both() {
                by_stream
                    .entry(name.to_owned())
                    .or_default()
                    .push(buffer.clone());
            }
            new.push(buffer.clone());
            buffer
        });
        buffer.subscribe()
    }

    pub(super) fn is_unwatched(&self) -> bool {
        self.0.lock().all.is_empty()
    }

    /// Takes the page that follows `position`, and gives the position to read on from.
    pub(super) fn extend(&self, mut position: u64, page: Page) -> u64 {
        let mut buffers = self.0.lock();
        for buffer in buffers.new.drain(..) {
            buffer.send_modify(|recent| recent.restart(position));
        }
        let is_restored = page.head.position < position;
        // Readers then query the log, which tells each whether its own streams lost anything.
        if is_restored || page.dropped > position {
            position = if is_restored {
                page.head.position
            } else {
                page.dropped
            };
            for buffer in buffers.all.values() {
                buffer.send_modify(|recent| {
                    recent.restart(position);
                    recent.restores += u64::from(is_restored);
                    recent.is_woken = true;
                });
            }
        }
        for entry in page.entries.into_iter().map(Arc::new) {
            if entry.position <= position {
                continue;
            }
            position = entry.position;
            for buffer in buffers.by_stream.get(&entry.stream).into_iter().flatten() {
                buffer.send_modify(|recent| {
                    recent.bytes += weight(&entry);
                    recent.entries.push_back(entry.clone());
                    (recent.is_idle, recent.is_woken) = (false, true);
                    recent.trim(MOST_BYTES);
                });
            }
        }
        position
    }

    pub(super) fn wake(&self, stream: &str) {
        for buffer in self.0.lock().by_stream.get(stream).into_iter().flatten() {
            buffer.send_if_modified(|recent| !std::mem::replace(&mut recent.is_woken, true));
        }
    }

    /// Makes a buffer start earlier. `entries` are all that its streams have in `covered`.
    pub(super) fn backfill(
        &self,
        streams: &StreamPair,
        covered: RangeInclusive<u64>,
        entries: &[Arc<Entry>],
    ) {
        let buffers = self.0.lock();
        let Some(buffer) = buffers.all.get(streams) else {
            return;
        };
        buffer.send_if_modified(|recent| {
            if let Some(after) = recent.after.filter(|after| covered.contains(after)) {
                for entry in entries.iter().rev().filter(|it| it.position <= after) {
                    recent.bytes += weight(entry);
                    recent.entries.push_front(entry.clone());
                }
                (recent.after, recent.is_idle) = (Some(*covered.start()), false);
                recent.trim(MOST_BYTES);
            }
            false
        });
    }

    /// Forgets the streams that nobody follows, and the entries of those that are quiet.
    pub(super) fn tidy(&self) {
        let mut buffers = self.0.lock();
        buffers.all.retain(|_, buffer| {
            buffer.send_if_modified(|recent| {
                if std::mem::replace(&mut recent.is_idle, true) {
                    recent.trim(0);
                }
                false
            });
            !buffer.is_closed()
        });
        buffers.by_stream.retain(|_, readers| {
            readers.retain(|buffer| !buffer.is_closed());
            !readers.is_empty()
        });
        buffers.new.retain(|buffer| !buffer.is_closed());
    }
}
