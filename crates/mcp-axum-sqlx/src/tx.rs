use std::fmt;
use std::ops::{Deref, DerefMut};

use axum::extract::FromRequestParts;
use http::request::Parts;
use mcp_axum::Error;
use mcp_axum::store::OpenTransaction;
use sqlx::Database;

use crate::transaction::SqlTransaction;

/// Extracts the call's transaction, as `Tx<Sqlite>` or `Tx<Postgres>`.
///
/// It dereferences to the connection. The library commits when the handler succeeds, together
/// with the idempotency record, and rolls back otherwise. Do not send `COMMIT` or `ROLLBACK`
/// yourself. [`begin`](sqlx::Connection::begin) makes a savepoint.
///
/// ```
/// use axum::Json;
/// use mcp_axum::Error;
/// use mcp_axum_sqlx::Tx;
///
/// # #[cfg(feature = "postgres")]
/// async fn add_note(mut tx: Tx<sqlx::Postgres>, Json(text): Json<String>) -> Result<(), Error> {
///     let insert = sqlx::query("INSERT INTO notes (text) VALUES ($1)").bind(text);
///     insert.execute(&mut *tx).await.map_err(Error::internal)?;
///     Ok(())
/// }
/// ```
pub struct Tx<DB: Database>(pub(crate) OpenTransaction<SqlTransaction<DB>>);

#[cfg(feature = "sqlite")]
impl<S: Sync> FromRequestParts<S> for Tx<sqlx::Sqlite> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Error> {
        OpenTransaction::from_request_parts(parts, state)
            .await
            .map(Self)
    }
}

#[cfg(feature = "postgres")]
impl<S: Sync> FromRequestParts<S> for Tx<sqlx::Postgres> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Error> {
        OpenTransaction::from_request_parts(parts, state)
            .await
            .map(Self)
    }
}

impl<DB: Database> Deref for Tx<DB> {
    type Target = DB::Connection;

    fn deref(&self) -> &DB::Connection {
        self.0.connection()
    }
}

impl<DB: Database> DerefMut for Tx<DB> {
    fn deref_mut(&mut self) -> &mut DB::Connection {
        self.0.lend_to_handler()
    }
}

impl<DB: Database> fmt::Debug for Tx<DB> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tx").finish_non_exhaustive()
    }
}
