//! Drops old entries. The cost depends on how many were added, and not on the size of the log.

use std::collections::HashMap;

use mcp_axum::store::StoreError;

use super::SqlJournal;
use super::statements::{JournalStatements, PRUNE_BATCH};
use crate::deadline::Deadline;
use crate::records::RecordStatements;

/// Past this many streams, what is known of their sizes is forgotten.
const REMEMBERED: usize = 100_000;

#[derive(Default)]
pub(super) struct StreamSizes {
    counted_to: Option<i64>,
    /// No stream has more entries than this says. It is counted only once it may have too many.
    at_most: HashMap<String, i64>,
}

impl<DB: RecordStatements + JournalStatements> SqlJournal<DB> {
    /// Drops one stream's entries up to a position, or any from before a time.
    pub(super) async fn drop_all(
        &self,
        stream: Option<&str>,
        bound: i64,
    ) -> Result<(), StoreError> {
        loop {
            let deadline = Deadline::after(self.store.timeout);
            let (_permit, mut transaction) = self.store.start_write(deadline).await?;
            let dropping = DB::drop_entries(&mut transaction, stream, bound);
            let dropped = deadline.bound("old events to go", dropping).await?;
            deadline.bound("the commit", transaction.commit()).await?;
            if dropped < PRUNE_BATCH {
                return Ok(());
            }
        }
    }

    pub(super) async fn trim_streams(&self, most: i64) -> Result<(), StoreError> {
        let sizes = &mut *self.sizes.lock().await;
        if sizes.at_most.len() > REMEMBERED {
            sizes.at_most.clear();
        }
        let (mut connection, deadline) = self.store.connect().await?;
        let growth = DB::growth(&mut connection, sizes.counted_to);
        let growth = deadline.bound("a count of events", growth).await?;
        drop(connection);
        let last = growth.iter().map(|(_, _, last)| *last).max();
        for (stream, added, _) in growth {
            let size = match sizes.at_most.get(&stream).map(|size| size + added) {
                Some(size) if size <= most => size,
                _ => self.trim(&stream, most).await?,
            };
            sizes.at_most.insert(stream, size);
        }
        sizes.counted_to = last.or(sizes.counted_to);
        Ok(())
    }

    /// Gives the number of entries that are left.
    async fn trim(&self, stream: &str, most: i64) -> Result<i64, StoreError> {
        let (mut connection, deadline) = self.store.connect().await?;
        let latest = DB::latest(&mut connection, stream, most.saturating_add(1));
        let (count, first) = deadline.bound("a count of events", latest).await?;
        drop(connection);
        if count > most {
            self.drop_all(Some(stream), first).await?;
        }
        Ok(count.min(most))
    }
}
