//! What a database driver gives the store. It runs statements, and holds no SQL or time limit.
//!
//! The store may drop any future of a driver at any await. That is safe because of one rule:
//! **dropping a [`Connection`] closes it**, and only [`release`](Connection::release) returns it
//! to its pool. So no other user of the pool meets a transaction that was left open.

use std::any::Any;

use futures_util::future::BoxFuture;
pub use mcp_axum::store::journal::AppTransaction;

use crate::dialect::Dialect;
pub use crate::error::SqlError;
pub use crate::query::{Cell, Kind, Param, Query, Row};

/// The future of a driver's method.
pub type SqlFuture<'a, T> = BoxFuture<'a, Result<T, SqlError>>;

pub(crate) const BEGIN: &str = "BEGIN";

/// What is left to send of a [`Driver::begin`] script, after the driver has sent a `BEGIN` of its own.
pub fn after_own_begin(script: &str) -> Option<String> {
    (script != BEGIN).then(|| format!("ROLLBACK; {script}"))
}

/// An app's pool of connections.
pub trait Driver: Send + Sync + 'static {
    /// Which database it connects to.
    fn dialect(&self) -> Dialect;

    /// How the pool stands now.
    fn status(&self) -> PoolStatus;

    /// Takes a connection from the pool.
    fn acquire(&self) -> SqlFuture<'_, Box<dyn Connection>>;

    /// Takes a connection from the pool, and starts a handler's transaction with `script`, which
    /// has the `BEGIN`. The driver must know of the transaction, so that a nested one is a
    /// savepoint. Where it only has a `BEGIN` of its own, send that, and then [`after_own_begin`].
    ///
    /// Handlers take the connection as a [`Tx`](crate::Tx), so its type must implement [`Lend`].
    fn begin(&self, script: &'static str) -> SqlFuture<'_, Box<dyn Connection>>;

    /// Opens a connection like the pool's, which takes no place in the pool.
    fn connect(&self) -> SqlFuture<'_, Box<dyn Connection>>;

    /// Runs statements in a transaction that the app has begun, for `emit_in`. Gives `None` if it
    /// is not of this driver's type.
    fn join<'a>(&self, transaction: AppTransaction<'a>) -> Option<Box<dyn Execute + 'a>>;

    /// Opens a connection outside the pool, and sends `LISTEN` for each channel. The default says
    /// that this driver cannot, and the bus then polls. Do nothing until the future is polled.
    fn listen<'a>(&'a self, channels: [&'a str; 2]) -> Option<SqlFuture<'a, Box<dyn Listener>>> {
        let _ = channels;
        None
    }
}

/// How a pool stands.
#[derive(Debug, Clone, Copy)]
pub struct PoolStatus {
    /// The most connections that it opens.
    pub max_size: usize,
    /// How many are open and not in use.
    pub idle: usize,
    /// Whether the app has closed it.
    pub is_closed: bool,
}

/// Something that runs statements.
pub trait Execute: Send {
    /// Runs statements that are joined by semicolons, in one message and unprepared.
    fn execute<'a>(&'a mut self, script: &'a str) -> SqlFuture<'a, ()>;

    /// Runs one statement to its end, and gives its rows.
    fn query<'a>(&'a mut self, query: Query<'a>) -> SqlFuture<'a, Vec<Row>>;
}

/// A connection that is closed when it is dropped.
pub trait Connection: Execute + Any + Sync {
    /// Commits the open transaction. If a handler has left a savepoint of the driver's open, this
    /// must commit all the same or fail, and never only release that savepoint.
    fn commit(&mut self) -> SqlFuture<'_, ()> {
        self.execute("COMMIT")
    }

    /// Rolls the whole transaction back, also after a commit that failed or was dropped. After an
    /// error the connection is closed.
    fn roll_back(&mut self) -> SqlFuture<'_, ()> {
        self.execute("ROLLBACK")
    }

    /// Returns the connection, which has no open transaction, to its pool.
    fn release(self: Box<Self>) -> SqlFuture<'static, ()>;
}

/// A connection from [`Driver::begin`], as a handler sees it.
pub trait Lend: Any {
    /// What a [`Tx`](crate::Tx) dereferences to.
    type Transaction;

    /// The driver's own type.
    fn lend(&self) -> &Self::Transaction;

    /// The same, for a driver whose queries need `&mut`.
    fn lend_mut(&mut self) -> &mut Self::Transaction;
}

/// A connection that has sent `LISTEN`. It must not connect again, which would hide a gap.
pub trait Listener: Send {
    /// The channel and the payload of the next notification. Dropping the future loses none.
    fn next(&mut self) -> SqlFuture<'_, (String, String)>;

    /// Waits for any answer from the server.
    fn ping(&mut self) -> SqlFuture<'_, ()>;
}
