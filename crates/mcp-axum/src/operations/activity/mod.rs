//! The activity log. A call adds its entry to a queue, and one task writes that out in batches.

mod counts;
mod entry;
mod filing;
mod fixed_size;
mod pending;
mod query;
mod queue;
mod stored;
mod summary;
mod sums;

use std::sync::{Arc, Once, Weak};
use std::time::Duration;

pub use counts::Counts;
pub use entry::{CallOutcome, EntryKind, LogEntry};
use fixed_size::Written;
pub(crate) use pending::{PendingEntry, keep_arguments};
pub(crate) use query::page;
pub use query::{LogFilter, LogPage};
use queue::Queue;
pub(crate) use stored::{EntryFields, StoredEntry};
pub(crate) use summary::summary;
pub use summary::{ArgumentError, CallerCount, Point, Span, Summary, ToolCounts};
use sums::UnwrittenSums;
use tokio::runtime::Handle;
use tokio::sync::{Mutex, Notify};
use tokio::time::{Instant, timeout};

use crate::auth::Principal;
use crate::error::Error;
use crate::runtime::Background;
use crate::store::{Store, StoreError, Write};
use crate::telemetry::Ending;
use crate::util::repeats::warn_repeated;

const TICK: Duration = Duration::from_secs(1);
/// This many entries are written without waiting for the next tick.
const FULL_BATCH: usize = 1000;
const FILING_PERIOD: Duration = Duration::from_secs(60);
/// After these the queue has its turn again.
const FILING_ROUNDS: usize = 8;
/// How long a reader waits for the latest entries to be written.
const PATIENCE: Duration = Duration::from_secs(2);

/// The settings of the activity log, for [`McpBuilder::activity`](crate::McpBuilder::activity).
///
/// The entry of a write in `Tx` commits with it. Others are written within a second, so a kill can
/// lose the last of those. While the store is down an instance holds 50,000 more entries, of which one
/// tenant can have half, and counts the rest in [gaps](LogEntry::gap). Only their age removes entries, except in a
/// [`MemoryStore`](crate::store::MemoryStore), where the log keeps to a quarter by dropping its oldest.
#[derive(Debug, Clone)]
#[must_use]
pub struct ActivityLog {
    pub(crate) retention: Duration,
    calls_per_hour: u32,
}

impl Default for ActivityLog {
    fn default() -> Self {
        Self {
            retention: Duration::from_hours(30 * 24),
            calls_per_hour: 50_000,
        }
    }
}

impl ActivityLog {
    /// How long an entry is kept. The default is 30 days.
    pub fn retention(mut self, retention: Duration) -> Self {
        self.retention = retention;
        self
    }

    /// How many of one principal's writes get an entry of their own in an hour, on each instance, and how many
    /// of its other calls. Further ones are counted in [gaps](LogEntry::gap), by tool and outcome. A write in
    /// `Tx` always gets one. The default is 50,000.
    pub fn calls_per_hour(mut self, calls: u32) -> Self {
        self.calls_per_hour = calls;
        self
    }
}

pub(crate) struct Recorder {
    store: Arc<dyn Store>,
    background: Background,
    settings: ActivityLog,
    queue: parking_lot::Mutex<Queue>,
    writer: Mutex<Writer>,
    has_full_batch: Arc<Notify>,
    started: Once,
    /// Set for a store of a fixed size.
    written: Option<parking_lot::Mutex<Written>>,
}

/// What is written besides the entries that wait.
enum Due {
    /// Some of the sums that have waited longest.
    Oldest,
    /// For a reader of entries: the chunks of those that are unfiled.
    Entries,
    /// For a reader of a chart: the sums with this prefix.
    Series(String),
    /// For a shutdown: all sums.
    All,
}

#[derive(Default)]
struct Writer {
    /// A batch stays as it is until it is stored, so that trying again cannot double it.
    batch: Vec<Write>,
    sums: UnwrittenSums,
    /// How many entries this instance has left unfiled.
    unfiled: usize,
    filed_at: Option<Instant>,
}

impl Recorder {
    pub(crate) fn new(
        settings: ActivityLog,
        store: Arc<dyn Store>,
        background: Background,
    ) -> Self {
        Self {
            written: store
                .capacity()
                .bytes
                .map(|size| Written::up_to(size / 4).into()),
            store,
            background,
            settings,
            queue: parking_lot::Mutex::default(),
            writer: Mutex::default(),
            has_full_batch: Arc::default(),
            started: Once::new(),
        }
    }

    pub(crate) fn add(self: &Arc<Self>, entry: StoredEntry) {
        if self.queue.lock().add(entry, self.settings.calls_per_hour) == FULL_BATCH {
            self.has_full_batch.notify_one();
        }
        if !self.started.is_completed()
            && let Ok(tokio) = Handle::try_current()
        {
            let writing = keep_writing(Arc::downgrade(self), self.has_full_batch.clone());
            self.started.call_once(|| drop(tokio.spawn(writing)));
        }
    }

    /// Logs a request that was turned away before dispatch.
    pub(crate) fn refused(self: &Arc<Self>, who: Option<&Principal>, reason: &'static str) {
        let fields = EntryFields {
            outcome: CallOutcome::Refused,
            reason: Some(reason.into()),
            ..EntryFields::new(EntryKind::Request, None)
        };
        let who = who.cloned();
        self.add(StoredEntry { who, fields });
    }

    pub(crate) fn task_ended(
        self: &Arc<Self>,
        who: Option<&Principal>,
        tool: Option<&str>,
        ending: Ending,
    ) {
        let fields = EntryFields {
            outcome: CallOutcome::named(ending.outcome).unwrap_or(CallOutcome::Task),
            reason: ending.reason.map(Into::into),
            may_write: true,
            ..EntryFields::new(EntryKind::TaskEnd, tool.map(Arc::from))
        };
        let who = who.cloned();
        self.add(StoredEntry { who, fields });
    }

    /// Writes all that waits, for a shutdown.
    pub(crate) async fn flush(&self) {
        self.write_out(Due::All).await;
    }

    /// Has what waits written, for a reader. One that cannot wait sees what is there. Says whether
    /// entries are known to be left unfiled.
    async fn catch_up(self: &Arc<Self>, due: Due) -> bool {
        let this = self.clone();
        let writing = tokio::spawn(async move { this.write_out(due).await });
        matches!(timeout(PATIENCE, writing).await, Ok(Ok(true)))
    }

    /// A page shows only filed entries, and instances that ended early can leave any number unfiled.
    async fn file_all(self: &Arc<Self>) -> Result<(), Error> {
        let mut has_more = self.catch_up(Due::Entries).await;
        while has_more {
            let _writer = self.writer.lock().await;
            has_more = self.file(1).await?;
        }
        Ok(())
    }

    /// Says whether entries are known to be left unfiled.
    async fn write_out(&self, due: Due) -> bool {
        let writer = &mut *self.writer.lock().await;
        if let Err(error) = self.try_write_out(writer, due).await {
            warn_repeated("the activity log cannot be written; trying again", &error);
            return false;
        }
        writer.unfiled >= filing::CHUNK_SIZE
    }

    async fn try_write_out(&self, writer: &mut Writer, due: Due) -> Result<(), Error> {
        self.store_batch(&mut writer.batch).await?;
        let mut entries = self.queue.lock().take();
        writer.sums.count(&entries);
        report_losses(entries.iter().filter_map(|entry| entry.fields.gap).sum());
        let taken = entries.len();
        entries.retain(|entry| !entry.fields.is_stored);
        let stored = taken - entries.len();
        let (batch, unfiled) = self.writes_for(entries)?;
        (writer.batch, writer.unfiled) = (batch, writer.unfiled + stored + unfiled);
        self.store_batch(&mut writer.batch).await?;

        let filed_at = *writer.filed_at.get_or_insert_with(Instant::now);
        let is_for_page = matches!(due, Due::Entries);
        if is_for_page
            || writer.unfiled >= filing::CHUNK_SIZE
            || filed_at.elapsed() >= FILING_PERIOD
        {
            (writer.unfiled, writer.filed_at) = (0, Some(Instant::now()));
            // A reader must learn within its patience whether there is more.
            let rounds = if is_for_page { 1 } else { FILING_ROUNDS };
            if self.file(rounds).await? {
                writer.unfiled = filing::CHUNK_SIZE;
            }
        }
        writer.sums.write(self, due).await
    }

    async fn write_all(&self, writes: &[Write]) -> Result<bool, StoreError> {
        let is_stored = self
            .background
            .run_upkeep(self.store.write_all(writes))
            .await?;
        let written = self.written.as_ref().filter(|_| is_stored);
        for delete in written.map(|it| it.lock().add(writes)).unwrap_or_default() {
            self.store.write(&delete).await?;
        }
        Ok(is_stored)
    }

    async fn store_batch(&self, batch: &mut Vec<Write>) -> Result<(), StoreError> {
        if !batch.is_empty() && !self.write_all(batch).await? {
            // An attempt that seemed to fail has stored it, or with no transactions, a part of it.
            for write in &*batch {
                self.write_all(std::slice::from_ref(write)).await?;
            }
        }
        *batch = Vec::new();
        Ok(())
    }
}

fn report_losses(calls: u64) {
    if calls > 0 {
        metrics::counter!("mcp.server.activity.lost").increment(calls);
        let cause = "a caller has passed `calls_per_hour`, or the store has not kept up";
        warn_repeated("the activity log has a gap", &cause);
    }
}

async fn keep_writing(recorder: Weak<Recorder>, has_full_batch: Arc<Notify>) {
    loop {
        let _ = timeout(TICK, has_full_batch.notified()).await;
        let Some(recorder) = recorder.upgrade() else {
            return;
        };
        recorder.write_out(Due::Oldest).await;
    }
}
