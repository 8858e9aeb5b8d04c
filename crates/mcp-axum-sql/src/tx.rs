//! A call's transaction, as its handler sees it.

use std::any::{Any, type_name};
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use axum::extract::FromRequestParts;
use http::request::Parts;
use mcp_axum::Error;
use mcp_axum::store::OpenTransaction;

use crate::dialect::postgres::{BEGIN_READ_COMMITTED, BEGIN_REPEATABLE_READ, BEGIN_SERIALIZABLE};
use crate::driver::Lend;
use crate::transaction::SqlTransaction;

/// Extracts the request's transaction, and dereferences to the driver's own type. The crate of each
/// driver has a shorter name for it.
///
/// The library commits when the handler succeeds, together with the idempotency record, and rolls
/// back otherwise. Do not send `COMMIT` or `ROLLBACK` yourself. A route of the app's own needs a
/// [`TxLayer`](mcp_axum::layer::TxLayer).
pub struct Tx<C>(OpenTransaction<SqlTransaction>, PhantomData<fn() -> C>);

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

impl<C> Tx<C> {
    /// Sets the transaction's isolation level. Call it before any statement.
    ///
    /// PostgreSQL takes `SET TRANSACTION` only before a transaction's first query, and in an
    /// idempotent call that is the claim on the key. This starts again, and claims it again.
    /// SQLite is always serializable.
    pub async fn isolate(&mut self, level: Isolation) -> Result<(), Error> {
        let begin = match level {
            _ if self.0.pooled.pool.is_sqlite => return Ok(()),
            Isolation::ReadCommitted => BEGIN_READ_COMMITTED,
            Isolation::RepeatableRead => BEGIN_REPEATABLE_READ,
            Isolation::Serializable => BEGIN_SERIALIZABLE,
        };
        self.0.restart(begin).await
    }
}

impl<S: Sync, C: Lend> FromRequestParts<S> for Tx<C> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Error> {
        let open = OpenTransaction::<SqlTransaction>::from_request_parts(parts, state).await?;
        if !(open.pooled.connection() as &dyn Any).is::<C>() {
            return Err(Error::internal(format_args!(
                "the store is of another driver or database, and does not make a `{}`",
                type_name::<C::Transaction>()
            )));
        }
        Ok(Self(open, PhantomData))
    }
}

const CHECKED: &str = "the extractor has checked the type";

impl<C: Lend> Deref for Tx<C> {
    type Target = C::Transaction;

    fn deref(&self) -> &C::Transaction {
        self.0.note_lent();
        let connection: &dyn Any = self.0.pooled.connection();
        connection.downcast_ref::<C>().expect(CHECKED).lend()
    }
}

impl<C: Lend> DerefMut for Tx<C> {
    fn deref_mut(&mut self) -> &mut C::Transaction {
        self.0.note_lent();
        let connection: &mut dyn Any = self.0.pooled.connection_mut();
        connection.downcast_mut::<C>().expect(CHECKED).lend_mut()
    }
}

impl<C> fmt::Debug for Tx<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tx").finish_non_exhaustive()
    }
}
