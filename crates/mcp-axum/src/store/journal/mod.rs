//! The log of events that a store keeps for `mcp-axum-events`.

mod app_transaction;
mod memory;

pub use app_transaction::AppTransaction;
pub(super) use memory::MemoryJournal;

use super::StoreFuture;

/// Events in the order in which they became visible.
///
/// Positions only grow, and an entry gets one only once its transaction has committed. So no entry
/// ever appears behind a position that a reader has seen. A log that can be restored from a backup
/// keeps its positions at or above the time in microseconds, so that this holds after a restore too.
pub trait Journal: Send + Sync + 'static {
    /// Whether it outlives the process.
    fn is_durable(&self) -> bool;

    /// Makes the log if there is none, and gives the random text that it was made with.
    fn open(&self) -> StoreFuture<'_, &str>;

    /// Stores an entry in a transaction of its own.
    fn append<'a>(&'a self, entry: &'a Entry) -> StoreFuture<'a, ()>;

    /// Appends in a transaction of the store's, or in one of its database driver.
    fn append_in<'a>(
        &'a self,
        transaction: AppTransaction<'a>,
        entry: &'a Entry,
    ) -> StoreFuture<'a, ()>;

    /// Gives positions to committed entries that have none.
    fn number(&self) -> StoreFuture<'_, Head>;

    /// Reads from one snapshot.
    fn read<'a>(&'a self, query: Query<'a>) -> StoreFuture<'a, Page>;

    /// Drops the entries from before a time, and all but the last `most` of each stream.
    fn prune(&self, before_ms: u64, most: u64) -> StoreFuture<'_, ()>;
}

/// One event.
#[derive(Debug, Clone)]
pub struct Entry {
    /// Zero until it is stored.
    pub position: u64,
    /// Names an event type and an audience.
    pub stream: String,
    /// What a subscriber tells repeats by.
    pub id: String,
    /// When it was emitted, in milliseconds since 1970.
    pub at_ms: u64,
    /// JSON text.
    pub data: String,
}

/// Which entries to read.
#[derive(Debug, Clone, Copy)]
pub struct Query<'a> {
    /// Two different streams, which are read as one. `None` reads all streams.
    pub streams: Option<[&'a str; 2]>,
    /// Passes over the entries up to this position.
    pub after: u64,
    /// Passes over older entries.
    pub since_ms: u64,
    /// The most entries to give.
    pub limit: usize,
}

/// The end of the log.
#[derive(Debug, Clone, Copy)]
pub struct Head {
    /// The last position that has been given out.
    pub position: u64,
    /// Whether committed entries still wait for one.
    pub is_behind: bool,
}

/// What a read gives.
#[derive(Debug)]
pub struct Page {
    /// The end of the log, in the same snapshot.
    pub head: Head,
    /// The last position that any of the streams read has lost to pruning.
    pub dropped: u64,
    /// In the order of their positions.
    pub entries: Vec<Entry>,
}
