use std::sync::Arc;

use futures_util::future::join_all;
use mcp_axum::store::Store;
use mcp_axum::store::contract::check_store;
use mcp_axum_sqlx::OpenError;
use sqlx::pool::PoolOptions;

use super::{BRIEF, eventually, number, put, run};
use crate::{Database, DbStore};

pub(crate) async fn keeps_the_contract(database: Database) {
    let store = DbStore::new(database.pool(10)).await.unwrap();
    mcp_axum_sql::contract::check(store).await;
}

pub(crate) async fn keeps_the_contract_on_two_connections(database: Database) {
    let store = DbStore::new(database.pool(2)).await.unwrap();
    let bus = store.bus().unwrap();
    let _listeners = (
        bus.subscribe().await.unwrap(),
        bus.subscribe().await.unwrap(),
    );
    check_store(&store).await;
}

pub(crate) async fn refuses_a_pool_of_one(database: Database) {
    let error = DbStore::new(database.pool(1)).await.unwrap_err();
    assert!(matches!(error, OpenError::PoolTooSmall), "{error}");
    assert!(error.to_string().contains("max_connections"));
}

pub(crate) async fn instances_start_together(database: Database) {
    let opened = join_all((0..8).map(|_| DbStore::new(database.pool(2)))).await;
    let stores: Vec<_> = opened.into_iter().map(Result::unwrap).collect();
    let write = put("key");
    let applied = join_all(stores.iter().map(|store| store.write(&write))).await;
    assert_eq!(
        applied
            .into_iter()
            .filter(|applied| *applied.as_ref().unwrap())
            .count(),
        1
    );
    assert_eq!(
        number(&database.pool(1), "SELECT count(*) FROM mcp_axum_schema").await,
        1
    );
}

pub(crate) async fn refuses_newer_tables(database: Database) {
    let pool = database.pool(2);
    DbStore::new(pool.clone()).await.unwrap();
    run(&pool, "UPDATE mcp_axum_schema SET version = 99").await;
    let error = DbStore::new(pool.clone()).await.unwrap_err();
    assert!(
        matches!(error, OpenError::NewerTables { found: 99, .. }),
        "{error}"
    );
    assert_eq!(
        number(&pool, "SELECT version FROM mcp_axum_schema").await,
        99
    );
}

pub(crate) async fn sweeps_only_expired_records(database: Database) {
    let pool = database.pool(4);
    let store = DbStore::new(pool.clone()).await.unwrap();
    store.write(&put("live")).await.unwrap();
    let several_batches = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1700) \
        INSERT INTO mcp_axum_records (key, version, expires_at_ms, value) \
        SELECT 'old' || i, i, i, value FROM n, mcp_axum_records";
    run(&pool, several_batches).await;

    let _sweeps_at_start = DbStore::new(pool.clone()).await.unwrap();
    let rows = "SELECT count(*) FROM mcp_axum_records";
    eventually("the sweep", async || number(&pool, rows).await == 1).await;
    assert!(store.get("live").await.unwrap().is_some());
}

pub(crate) async fn stops_sweeping_when_dropped(database: Database) {
    // The pool owns the witness, and the sweeper holds the pool.
    let witness = Arc::new(());
    let pool_is_alive = Arc::downgrade(&witness);
    let options = PoolOptions::<crate::Db>::new().after_connect(move |_, _| {
        let _owned = &witness;
        Box::pin(async { Ok(()) })
    });
    let store = DbStore::new(options.connect_lazy_with(database.options.clone()))
        .await
        .unwrap();
    assert_eq!(pool_is_alive.strong_count(), 1);
    drop(store);
    eventually("the sweeper's end", async || {
        pool_is_alive.strong_count() == 0
    })
    .await;
}

pub(crate) async fn waits_for_a_turn_only_so_long(database: Database) {
    let store = DbStore::new(database.pool(3)).await.unwrap();
    let open = store.begin().await.unwrap();
    let error = store
        .clone()
        .timeout(BRIEF)
        .begin()
        .await
        .err()
        .expect("no second turn");
    assert!(error.to_string().contains("other transactions"), "{error}");
    assert_eq!(store.get("key").await.unwrap(), None, "reads go on");
    drop(open);
    assert!(store.begin().await.unwrap().is_some());
}
