//! Balances, in the store's own database. All callers share one set of accounts.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use mcp_axum::Error;
use mcp_axum_sqlx::Tx;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::{PgPool, Postgres, Sqlite, SqlitePool};

use super::database::{Borrowed, in_time};

/// The name of an account.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(super) struct Account(#[schemars(length(max = 512))] pub(super) String);

type Balances = Arc<Mutex<HashMap<String, i64>>>;

#[derive(Clone)]
pub(crate) enum Ledger {
    Memory(Balances),
    Sqlite(SqlitePool),
    Postgres(PgPool),
}

/// Extracts the ledger inside the call's transaction. The memory store has none.
pub(crate) enum LedgerTx {
    Memory(Balances),
    Sqlite(Tx<Sqlite>),
    Postgres(Tx<Postgres>),
}

impl FromRequestParts<Ledger> for LedgerTx {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, ledger: &Ledger) -> Result<Self, Error> {
        Ok(match ledger {
            Ledger::Memory(balances) => Self::Memory(balances.clone()),
            Ledger::Sqlite(_) => {
                Self::Sqlite(Tx::<Sqlite>::from_request_parts(parts, ledger).await?)
            }
            Ledger::Postgres(_) => {
                Self::Postgres(Tx::<Postgres>::from_request_parts(parts, ledger).await?)
            }
        })
    }
}

/// Gives the new balance, or no row if it would overflow. No statement here is kept prepared, so
/// that all work behind a pooler.
macro_rules! add {
    ($executor:expr, $account:expr, $amount:expr) => {
        sqlx::query_scalar(
            "INSERT INTO accounts (name, balance) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE \
             SET balance = accounts.balance + $2 WHERE accounts.balance BETWEEN $3 AND $4 \
             RETURNING balance",
        )
        .bind($account.0.as_bytes())
        .bind($amount)
        .bind(i64::MIN.saturating_sub($amount))
        .bind(i64::MAX.saturating_sub($amount))
        .persistent(false)
        .fetch_all($executor)
        .await
        .map(|mut rows| rows.pop())
    };
}

pub(super) use add;

impl Ledger {
    pub(super) async fn balance(&self, account: &Account) -> Result<i64, Error> {
        const SELECT: &str = "SELECT balance FROM accounts WHERE name = $1";
        let name = account.0.as_bytes();
        let found = match self {
            Self::Memory(balances) => Ok(balances.lock().unwrap().get(&account.0).copied()),
            Self::Sqlite(pool) => {
                sqlx::query_scalar(SELECT)
                    .bind(name)
                    .fetch_optional(pool)
                    .await
            }
            Self::Postgres(pool) => {
                let select = sqlx::query_scalar(SELECT).bind(name).persistent(false);
                let mut borrowed = Borrowed::from(pool).await.map_err(unavailable)?;
                let reading = async {
                    let mut transaction = borrowed.begin().await?;
                    select.fetch_optional(&mut *transaction).await
                };
                in_time(reading).await
            }
        };
        Ok(found.map_err(unavailable)?.unwrap_or(0))
    }

    /// Commits by itself, as a service outside the database would.
    pub(super) async fn add(&self, account: &Account, amount: i64) -> Result<i64, Error> {
        let added = match self {
            Self::Memory(balances) => Ok(add_in_memory(balances, account, amount)),
            Self::Sqlite(pool) => add!(pool, account, amount),
            Self::Postgres(pool) => {
                let mut borrowed = Borrowed::from(pool).await.map_err(unavailable)?;
                let adding = async {
                    let mut transaction = borrowed.begin().await?;
                    let added = add!(&mut *transaction, account, amount)?;
                    transaction.commit().await.map(|()| added)
                };
                in_time(adding).await
            }
        };
        added.map_err(Error::internal)?.ok_or_else(overflow)
    }
}

impl LedgerTx {
    /// Adds, and then waits `delay`, during which nobody else sees the new balance.
    pub(super) async fn add(
        &mut self,
        account: &Account,
        amount: i64,
        delay: Duration,
    ) -> Result<i64, Error> {
        let added = match self {
            Self::Memory(balances) => {
                pause(delay).await;
                return add_in_memory(balances, account, amount).ok_or_else(overflow);
            }
            Self::Sqlite(tx) => add!(&mut **tx, account, amount),
            Self::Postgres(tx) => add!(&mut **tx, account, amount),
        };
        let balance = added.map_err(unavailable)?.ok_or_else(overflow)?;
        pause(delay).await;
        Ok(balance)
    }
}

/// A timer of zero would still wait for the next tick.
async fn pause(delay: Duration) {
    if !delay.is_zero() {
        tokio::time::sleep(delay).await;
    }
}

fn add_in_memory(balances: &Balances, account: &Account, amount: i64) -> Option<i64> {
    let mut balances = balances.lock().unwrap();
    let balance = balances.entry(account.0.clone()).or_default();
    *balance = balance.checked_add(amount)?;
    Some(*balance)
}

fn overflow() -> Error {
    Error::invalid("The balance would not fit in 64 bits, so nothing was added.")
}

/// For a read, or a statement that the transaction takes back: either is safe to retry.
pub(super) fn unavailable(error: sqlx::Error) -> Error {
    mcp_axum::store::StoreError::new(error).into()
}
