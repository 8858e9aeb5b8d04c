//! A connection of the app's pool that is always returned or closed.
//!
//! sqlx pings a connection on its way back to the pool, with no time limit. One whose packets
//! were dropped would hold its slot in the pool for ever.

use std::ops::{Deref, DerefMut};
use std::pin::pin;
use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::{Database, Pool, SqlSafeStr};
use sqlx_core::transaction::TransactionManager;
use tokio::runtime::Handle;
use tokio::time::timeout;

/// How long a connection has to answer the pool's ping before it is closed.
const RETURN_TIME: Duration = Duration::from_secs(5);
/// A longer wait for a connection may be a wait on a dead one.
const SLOW_ACQUIRE: Duration = Duration::from_secs(1);

/// Dropping it rolls back its transaction. It is not a `sqlx::Transaction`, which returns its
/// connection to the pool by itself.
pub(crate) struct Connection<DB: Database> {
    pooled: PoolConnection<DB>,
    pool: Pool<DB>,
    in_transaction: bool,
    /// Whether a prepared statement is still there for the next transaction.
    pub(crate) keeps_statements: bool,
}

impl<DB: Database> Connection<DB> {
    pub(crate) async fn acquire(pool: &Pool<DB>, keeps_statements: bool) -> sqlx::Result<Self> {
        let mut acquiring = pin!(pool.acquire());
        let pooled = match timeout(SLOW_ACQUIRE, &mut acquiring).await {
            Ok(acquired) => acquired,
            Err(_) => {
                check_idle(pool);
                acquiring.await
            }
        }?;
        Ok(Self {
            pooled,
            pool: pool.clone(),
            in_transaction: false,
            keeps_statements,
        })
    }

    pub(crate) async fn begin(&mut self, statement: &'static str) -> sqlx::Result<()> {
        // Set first, since this future can be dropped after the statement has left.
        self.in_transaction = true;
        DB::TransactionManager::begin(&mut self.pooled, Some(statement.into_sql_str())).await
    }

    /// Commits the transaction, if there is one.
    pub(crate) async fn commit(&mut self) -> sqlx::Result<()> {
        if self.in_transaction {
            DB::TransactionManager::commit(&mut self.pooled).await?;
            self.in_transaction = false;
        }
        Ok(())
    }

    /// The rollback goes out ahead of whatever is sent next.
    pub(crate) fn roll_back(&mut self) {
        if std::mem::take(&mut self.in_transaction) {
            DB::TransactionManager::start_rollback(&mut self.pooled);
        }
    }
}

impl<DB: Database> Drop for Connection<DB> {
    fn drop(&mut self) {
        self.roll_back();
        return_to_pool(&mut self.pooled, &self.pool);
    }
}

fn return_to_pool<DB: Database>(pooled: &mut PoolConnection<DB>, pool: &Pool<DB>) {
    // Dropping this future closes the socket and frees its slot in the pool.
    let (returning, pool) = (pooled.return_to_pool(), pool.clone());
    if let Ok(runtime) = Handle::try_current() {
        runtime.spawn(async move {
            if timeout(RETURN_TIME, returning).await.is_err() {
                tracing::warn!("closed a database connection that did not answer");
                check_idle(&pool);
            }
        });
    }
}

/// Pings all idle connections at once. Connections die together, and otherwise each dead one
/// would cost some call its whole time limit.
fn check_idle<DB: Database>(pool: &Pool<DB>) {
    for mut idle in std::iter::from_fn(|| pool.try_acquire()).take(pool.num_idle()) {
        return_to_pool(&mut idle, pool);
    }
}

impl<DB: Database> Deref for Connection<DB> {
    type Target = DB::Connection;

    fn deref(&self) -> &DB::Connection {
        &self.pooled
    }
}

impl<DB: Database> DerefMut for Connection<DB> {
    fn deref_mut(&mut self) -> &mut DB::Connection {
        &mut self.pooled
    }
}
