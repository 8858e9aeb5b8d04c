//! The test that every [`Driver`](crate::driver::Driver) must pass.
//!
//! ```no_run
//! # use std::net::SocketAddr;
//! # use mcp_axum_sql::{SqlStore, contract};
//! # async fn store_at(_: SocketAddr) -> SqlStore { unimplemented!() }
//! # async fn test(server: SocketAddr) {
//! contract::check(store_at(server).await).await;
//! contract::check_outages(server, store_at).await;
//! # }
//! ```

mod cancellation;
mod events;
mod outages;
mod relay;
mod transactions;

use std::any::Any;
use std::time::Duration;

use mcp_axum::store::contract::{check_bus, check_store};
use mcp_axum::store::{Store, Write};
pub use outages::check_outages;
pub use relay::Relay;

use crate::SqlStore;
use crate::driver::Execute;
use crate::query::{Kind, Query, Row};
use crate::transaction::SqlTransaction;

/// Checks records, the bus, transactions, cancellation at each await, and the log of events. Give it
/// a store on an empty database, with a pool of 4 to 10 connections that nothing else uses.
///
/// # Panics
///
/// When the driver breaks a rule, fails, or hangs.
pub async fn check(store: impl AsRef<SqlStore>) {
    let store = store.as_ref();
    check_store(store).await;
    check_bus(&*store.bus().expect("every SQL store has one")).await;
    transactions::check(store).await;
    cancellation::check(store).await;
    events::check(store).await;
}

fn put(key: &str) -> Write {
    Write::put(key, None, b"value".to_vec(), Duration::from_secs(3600))
}

async fn begin(store: &SqlStore) -> Box<SqlTransaction> {
    let begun: Box<dyn Any> = store.begin().await.expect("begin").expect("a transaction");
    begun.downcast().expect("the store's own type")
}

/// `None` if the write does not apply.
async fn begin_with(store: &SqlStore, write: &Write) -> Option<Box<SqlTransaction>> {
    let (begun, applied) = (store.begin_with(write).await.expect("begin")).expect("a transaction");
    applied.then(|| {
        (begun as Box<dyn Any>)
            .downcast()
            .expect("the store's own type")
    })
}

async fn number(on: &mut dyn Execute, sql: &str) -> i64 {
    let rows = on.query(Query::new(sql, &[], &[Kind::Int]).once()).await;
    rows.and_then(Row::only)
        .and_then(|row| row.int(0))
        .expect(sql)
}

async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), waiting)
        .await
        .expect(what);
}
