//! Connections that die without a word.

use std::time::Duration;

use futures_util::future::join_all;
use mcp_axum::store::Store;

use mcp_axum::testing::TestClient;
use mcp_axum::{Error, Mcp, McpRouter, Tool};
use mcp_axum_sqlx::{PgStore, Tx};
use serde_json::json;
use sqlx::Executor;
use sqlx::postgres::PgPoolOptions;
use tokio::time::{sleep, timeout};

use crate::common::BRIEF;
use crate::relay::Relay;
use crate::{Database, Db};

pub(crate) async fn a_handler_on_a_dead_connection_is_ended(database: Database) {
    let relay = std::sync::Arc::new(Relay::to(&database).await);
    let store = PgStore::new(relay.pool.clone()).await.unwrap();
    let cut_off = async move |mut tx: Tx<Db>| -> Result<(), Error> {
        relay.set_silent(true);
        tokio::time::sleep(BRIEF).await;
        tx.execute("SELECT 1").await.map_err(Error::internal)?;
        Ok(())
    };
    let slow = async |mut tx: Tx<Db>| -> Result<&str, Error> {
        let sleep = tx.execute("SELECT pg_sleep(8)");
        sleep.await.map(|_| "slept").map_err(Error::internal)
    };
    let client = |store: PgStore, tool: Tool| {
        let builder = Mcp::builder("app", "1.0.0").sealing_key([1; 32]);
        let mcp = builder.store(store.timeout(8 * BRIEF));
        TestClient::new(&mcp.build(McpRouter::new().tool(tool)).unwrap())
    };
    let direct = PgStore::new(database.pool(2)).await.unwrap();
    let (cut_off, slow) = (
        client(store, Tool::new("work", "Work.", cut_off)),
        client(direct, Tool::new("work", "Work.", slow)),
    );

    let (cut_off, slow) = tokio::join!(
        cut_off.call("work", json!({})),
        slow.call("work", json!({}))
    );
    assert_eq!(cut_off.error()["data"]["retry"]["safe"], true);
    assert_eq!(slow.text(), "slept", "a slow statement is no silence");
}

pub(crate) async fn an_outage_soon_after_another_is_noticed(database: Database) {
    let relay = Relay::to(&database).await;
    // Transactions get half of a pool. This one keeps no idle connection for an outage to kill.
    let pool = PgPoolOptions::new()
        .max_connections(6)
        .after_release(|_, _| Box::pin(async { Ok(false) }));
    let pool = pool.connect_lazy_with((*relay.pool.connect_options()).clone());
    let store = PgStore::new(pool).await.unwrap();
    let mut open = Vec::new();
    // The second ends before the first outage has been silent for the store's 10 s.
    for is_cut_off in [true, true, false] {
        open.push(store.begin().await.unwrap().unwrap());
        sleep(BRIEF).await;
        relay.set_silent(is_cut_off);
        sleep(BRIEF).await;
        relay.set_silent(false);
        sleep(Duration::from_secs(4)).await;
    }
    let wait = Duration::from_secs(15);
    let lost = (open.iter_mut()).map(|open| timeout(wait, open.lost().unwrap()));
    let lost: Vec<_> = join_all(lost).await.iter().map(Result::is_ok).collect();
    assert_eq!(lost, [true, true, false]);
}
