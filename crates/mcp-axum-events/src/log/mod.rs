//! Reads and maintains the store's log of events.

mod background;
mod cursor;
mod reader;
mod tail;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use mcp_axum::Error;
use mcp_axum::host::Host;
use mcp_axum::store::StoreError;
use mcp_axum::store::journal::{Journal, Page, Query};
use mcp_axum::store::record::{millis, now_ms};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

pub(crate) use self::cursor::Cursors;
pub(crate) use self::reader::{Batch, LogReader};
use self::tail::Tail;
use crate::audience::StreamPair;

/// The entries in one read of all streams.
const PAGE: usize = 200;

pub(crate) struct EventLog {
    host: Host,
    pub(crate) journal: Arc<dyn Journal>,
    /// Wakes the task that gives positions to committed events.
    numbering_wanted: Notify,
    /// Set when a transaction that the library does not own is about to commit an event.
    expects_commit: AtomicBool,
    /// Goes up by one at the start and at the end of each round of numbering.
    rounds: watch::Sender<u64>,
    tail: Tail,
    /// The end of the log, at the last round of numbering.
    pub(crate) head: Mutex<Option<u64>>,
}

/// Where a subscriber starts.
pub(crate) struct Start {
    pub(crate) cursors: Cursors,
    pub(crate) position: u64,
    /// Whether that is later than it asked for, so that it may have missed events.
    pub(crate) truncated: bool,
    /// Whether events already lie beyond it.
    pub(crate) has_more: bool,
}

impl EventLog {
    pub(crate) fn new(host: Host, journal: Arc<dyn Journal>) -> Self {
        Self {
            host,
            journal,
            numbering_wanted: Notify::new(),
            expects_commit: AtomicBool::new(false),
            rounds: watch::Sender::new(0),
            tail: Tail::default(),
            head: Mutex::default(),
        }
    }

    pub(crate) async fn cursors(&self, streams: &StreamPair) -> Result<Cursors, StoreError> {
        Ok(Cursors::new(self.journal.open().await?, &streams.own))
    }

    pub(crate) async fn read(
        &self,
        streams: &StreamPair,
        after: u64,
        limit: usize,
    ) -> Result<Page, StoreError> {
        let query = Query {
            streams: Some(streams.both()),
            after,
            since_ms: 0,
            limit,
        };
        self.journal.read(query).await
    }

    /// A page of all streams, for a background loop.
    async fn read_all(&self, after: u64) -> Result<Page, StoreError> {
        let query = Query {
            streams: None,
            after,
            since_ms: 0,
            limit: PAGE,
        };
        self.host
            .background()
            .run_upkeep(self.journal.read(query))
            .await
    }

    /// Wakes the readers of each stream that has an entry after `position`.
    pub(crate) async fn wake_readers(&self, mut position: u64) -> Result<(), StoreError> {
        loop {
            let entries = self.read_all(position).await?.entries;
            entries.iter().for_each(|it| self.tail.wake(&it.stream));
            match entries.get(PAGE - 1) {
                Some(last) => position = last.position,
                None => return Ok(()),
            }
        }
    }

    /// With no cursor it starts from now, which is after everything that has committed.
    pub(crate) async fn start(
        &self,
        streams: &StreamPair,
        cursor: Option<&str>,
        max_age: Option<Duration>,
    ) -> Result<Start, Error> {
        let cursors = self.cursors(streams).await?;
        let mut asked = cursor.map(|it| cursors.position(it)).transpose()?.flatten();
        if let (Some(cursor), None) = (cursor, asked) {
            // Release 0.1 gave out the cursors of this stream.
            asked = Cursors::new(self.journal.open().await?, &streams.by_name).position(cursor)?;
        }
        let look = || self.read(streams, asked.unwrap_or(u64::MAX), 1);
        let mut page = look().await?;
        if page.head.is_behind && page.entries.is_empty() {
            self.wait_for_numbering().await;
            page = look().await?;
        }
        // A position past the head is from before the database was restored.
        let Some(asked) = asked.filter(|asked| *asked <= page.head.position) else {
            return Ok(Start {
                cursors,
                position: page.head.position,
                truncated: cursor.is_some(),
                has_more: false,
            });
        };
        let since_ms = max_age.map_or(0, |age| now_ms().saturating_sub(millis(age)));
        let too_old = page.entries.first().is_some_and(|it| it.at_ms < since_ms);
        let truncated = too_old || asked < page.dropped;
        if truncated {
            let query = Query {
                streams: Some(streams.both()),
                after: asked.max(page.dropped),
                since_ms,
                limit: 1,
            };
            page = self.journal.read(query).await?;
        }
        Ok(Start {
            cursors,
            position: match page.entries.first() {
                Some(first) if truncated => first.position - 1,
                Some(_) => asked,
                None => page.head.position,
            },
            truncated,
            has_more: !page.entries.is_empty(),
        })
    }
}
