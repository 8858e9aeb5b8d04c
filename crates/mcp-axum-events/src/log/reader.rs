use std::sync::Arc;

use mcp_axum::store::StoreError;
use mcp_axum::store::journal::Entry;
use tokio::sync::watch;

use super::EventLog;
use super::background::NEW_EVENTS;
use super::tail::Recent;
use crate::audience::StreamPair;

const BATCH: usize = 50;

/// Reads one subscriber's streams from a position on, and waits at their end.
pub(crate) struct LogReader {
    log: Arc<EventLog>,
    streams: StreamPair,
    recent: watch::Receiver<Recent>,
    position: u64,
    /// The tail's count of restores, when the position was last checked against the log.
    restores: u64,
}

pub(crate) struct Batch {
    /// Set if entries were dropped before they could be read, or the log was restored to an earlier
    /// state. It is the position to go on from.
    pub(crate) gap: Option<u64>,
    pub(crate) entries: Vec<Arc<Entry>>,
}

impl LogReader {
    pub(crate) fn new(log: &Arc<EventLog>, streams: &StreamPair, position: u64) -> Self {
        let recent = log.tail.watch(streams);
        let restores = recent.borrow().restores;
        if recent.borrow().after.is_none() {
            log.host.signal_locally(&NEW_EVENTS);
        }
        Self {
            log: log.clone(),
            streams: streams.clone(),
            restores,
            recent,
            position,
        }
    }

    pub(crate) fn position(&self) -> u64 {
        self.position
    }

    /// Marks everything up to `position` as dealt with.
    pub(crate) fn advance(&mut self, position: u64) {
        self.position = position;
    }

    /// Waits until its streams have a new entry, or [had one lately](EventLog::wake_readers).
    pub(crate) async fn wait_until_woken(&mut self) {
        // The tail keeps the sender for as long as there is a receiver.
        let _ = self.recent.wait_for(|recent| recent.is_woken).await;
    }

    /// Waits for what lies beyond the position. It gives the same batch until `advance` is called.
    pub(crate) async fn peek(&mut self) -> Result<Batch, StoreError> {
        loop {
            let batch = match self.in_memory() {
                Some(entries) => Batch { gap: None, entries },
                None => self.catch_up().await?,
            };
            if batch.gap.is_some() || !batch.entries.is_empty() {
                return Ok(batch);
            }
            self.recent.changed().await.map_err(StoreError::new)?;
        }
    }

    /// Gives `None` if the tail starts too late for this reader, or the log has been restored.
    fn in_memory(&mut self) -> Option<Vec<Arc<Entry>>> {
        let Recent {
            after,
            entries,
            restores,
            ..
        } = &*self.recent.borrow_and_update();
        let first = entries.partition_point(|entry| entry.position <= self.position);
        let is_covered =
            after.is_none_or(|after| after <= self.position) && *restores == self.restores;
        is_covered.then(|| entries.range(first..).take(BATCH).cloned().collect())
    }

    async fn catch_up(&mut self) -> Result<Batch, StoreError> {
        let turns = self.recent.borrow().catching_up.clone();
        let _turn = turns.lock().await;
        if let Some(entries) = self.in_memory() {
            return Ok(Batch { gap: None, entries });
        }
        let restores = self.recent.borrow().restores;
        let reading = self.log.read(&self.streams, self.position, BATCH);
        let page = self.log.host.background().run(reading).await?;
        if page.head.position < self.position {
            return Ok(Batch {
                gap: Some(page.head.position),
                entries: Vec::new(),
            });
        }
        self.restores = restores;
        if page.dropped > self.position {
            return Ok(Batch {
                gap: Some(page.dropped),
                entries: Vec::new(),
            });
        }
        let entries = Vec::from_iter(page.entries.into_iter().map(Arc::new));
        if entries.len() < BATCH && restores == self.recent.borrow().restores {
            (self.log.tail).backfill(&self.streams, self.position..=page.head.position, &entries);
        }
        if entries.is_empty() {
            self.position = self.position.max(page.head.position);
        }
        Ok(Batch { gap: None, entries })
    }
}
