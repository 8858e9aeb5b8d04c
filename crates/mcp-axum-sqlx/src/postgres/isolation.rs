use mcp_axum::Error;
use sqlx::Postgres;

use super::dialect::{BEGIN_READ_COMMITTED, BEGIN_REPEATABLE_READ, BEGIN_SERIALIZABLE};
use crate::Tx;

/// An isolation level of PostgreSQL, for [`Tx::isolate`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Isolation {
    /// `READ COMMITTED`.
    ReadCommitted,
    /// `REPEATABLE READ`.
    RepeatableRead,
    /// `SERIALIZABLE`.
    Serializable,
}

impl Tx<Postgres> {
    /// Sets the transaction's isolation level. Call it before any statement.
    ///
    /// PostgreSQL takes `SET TRANSACTION` only before a transaction's first query, and in an
    /// idempotent call that is the claim on the key. This starts again, and claims it again.
    ///
    /// ```
    /// use mcp_axum_sqlx::{Isolation, Tx};
    ///
    /// async fn rebalance(mut tx: Tx<sqlx::Postgres>) -> Result<(), mcp_axum::Error> {
    ///     tx.isolate(Isolation::Serializable).await?;
    ///     Ok(())
    /// }
    /// ```
    pub async fn isolate(&mut self, level: Isolation) -> Result<(), Error> {
        let begin = match level {
            Isolation::ReadCommitted => BEGIN_READ_COMMITTED,
            Isolation::RepeatableRead => BEGIN_REPEATABLE_READ,
            Isolation::Serializable => BEGIN_SERIALIZABLE,
        };
        self.0.restart(begin).await
    }
}
