use futures_util::StreamExt;
use mcp_axum::store::Store;
use mcp_axum::store::contract::check_store;
use mcp_axum_sqlx::PgStore;
use sqlx::AssertSqlSafe;

use crate::Database;
use crate::common::tx::{App, INSERT};
use crate::common::{BRIEF, eventually, number, put, run};
use crate::relay::Relay;

pub(crate) async fn keeps_the_contract_when_serializable(mut database: Database) {
    database.options = database
        .options
        .options([("default_transaction_isolation", "serializable")]);
    let (store, _) = tokio::try_join!(
        PgStore::new(database.pool(10)),
        PgStore::new(database.pool(2))
    )
    .unwrap();
    check_store(&store).await;
}

pub(crate) async fn a_transaction_does_not_wait_for_a_key(database: Database) {
    let store = PgStore::new(database.pool(4)).await.unwrap();
    assert!(store.is_shared());
    let mut first = store.begin().await.unwrap().unwrap();
    let mut second = store.begin().await.unwrap().unwrap();
    assert!(first.write(&put("key")).await.unwrap());
    assert!(!second.write(&put("key")).await.unwrap());
    assert!(second.write(&put("other")).await.unwrap());
    first.commit().await.unwrap();
    assert!(
        !second.write(&put("key")).await.unwrap(),
        "the key is now present"
    );
}

pub(crate) async fn an_abandoned_write_never_lands(database: Database) {
    let pool = database.pool(4);
    let store = PgStore::new(pool.clone()).await.unwrap();
    let mut open = store.begin().await.unwrap().unwrap();
    assert!(open.write(&put("key")).await.unwrap());
    store
        .clone()
        .timeout(BRIEF)
        .write(&put("key"))
        .await
        .unwrap_err();
    drop(open);
    eventually("both to end", async || {
        pool.num_idle() == pool.size() as usize
    })
    .await;
    assert_eq!(store.get("key").await.unwrap(), None);
}

pub(crate) async fn has_the_server_notice_a_vanished_machine(database: Database) {
    let pool = database.pool(2);
    let store = PgStore::new(pool.clone()).await.unwrap();
    let probes = "current_setting('tcp_keepalives_idle') = '15'";
    run(
        &pool,
        &format!("ALTER TABLE mcp_axum_records ADD CHECK ({probes})"),
    )
    .await;
    assert!(store.write(&put("plain")).await.unwrap());
    let mut transaction = store.begin().await.unwrap().unwrap();
    assert!(transaction.write(&put("call")).await.unwrap());
    transaction.commit().await.unwrap();
    let (transaction, applied) = store.begin_with(&put("first")).await.unwrap().unwrap();
    assert!(applied);
    transaction.commit().await.unwrap();
    for mut connection in [pool.acquire().await.unwrap(), pool.acquire().await.unwrap()] {
        let is_kept = sqlx::query_scalar(AssertSqlSafe(format!("SELECT {probes}")));
        assert_eq!(is_kept.fetch_one(&mut *connection).await.ok(), Some(false));
    }
}

pub(crate) async fn commits_durably_where_the_default_is_not_to(mut database: Database) {
    database.options = database.options.options([("synchronous_commit", "off")]);
    let pool = database.pool(2);
    let store = PgStore::new(pool.clone()).await.unwrap();
    let rule =
        "ALTER TABLE mcp_axum_records ADD CHECK (current_setting('synchronous_commit') = 'on')";
    run(&pool, rule).await;
    assert!(store.write(&put("plain")).await.unwrap());
    let mut transaction = store.begin().await.unwrap().unwrap();
    assert!(transaction.write(&put("call")).await.unwrap());
    transaction.commit().await.unwrap();
    let (transaction, applied) = store.begin_with(&put("first")).await.unwrap().unwrap();
    assert!(applied);
    transaction.commit().await.unwrap();
    let is_off = "SELECT count(*) WHERE current_setting('synchronous_commit') = 'off'";
    assert_eq!(
        number(&pool, is_off).await,
        1,
        "the app's own setting is back"
    );
}

pub(crate) async fn starts_without_the_right_to_create(mut database: Database) {
    let owner = database.pool(2);
    PgStore::new(owner.clone()).await.unwrap();
    let role = format!("app_{}", std::process::id());
    let grants = format!(
        "CREATE ROLE {role}; GRANT USAGE ON SCHEMA {} TO {role}; \
         GRANT SELECT ON mcp_axum_schema TO {role}; \
         GRANT SELECT, INSERT, UPDATE, DELETE ON mcp_axum_records TO {role}",
        database.schema
    );
    run(&owner, &grants).await;
    database.options = database.options.options([("role", role)]);
    check_store(&PgStore::new(database.pool(4)).await.unwrap()).await;
}

pub(crate) async fn fails_in_time_when_the_server_goes_silent(database: Database) {
    let relay = Relay::to(&database).await;
    let store = PgStore::new(relay.pool.clone()).await.unwrap();
    let hasty = store.clone().timeout(2 * BRIEF);
    let (bus, write) = (hasty.bus().unwrap(), put("key"));
    let mut open = hasty.begin().await.unwrap().unwrap();

    relay.set_silent(true);
    let errors = tokio::join!(
        async { hasty.get("key").await.err() },
        async { hasty.count("key").await.err() },
        async { hasty.write(&write).await.err() },
        async { hasty.begin().await.err() },
        async { bus.publish("message").await.err() },
        async { bus.subscribe().await.err() },
        async { open.write(&write).await.err() },
    );
    for error in <[_; 7]>::from(errors)
        .into_iter()
        .chain([open.commit().await.err()])
    {
        assert!(error.expect("an error").to_string().contains("timed out"));
    }

    relay.set_silent(false);
    eventually("the store to recover", async || {
        hasty.write(&write).await.is_ok()
    })
    .await;
    assert!(store.get("key").await.unwrap().is_some());
}

pub(crate) async fn schemas_are_separate_stores(database: Database) {
    let ours = PgStore::new(database.pool(2)).await.unwrap();
    let theirs = PgStore::new(Database::new("another_app").await.pool(2))
        .await
        .unwrap();
    let mut open = [
        ours.begin().await.unwrap().unwrap(),
        theirs.begin().await.unwrap().unwrap(),
    ];
    for transaction in &mut open {
        assert!(transaction.write(&put("key")).await.unwrap());
    }
    let mut messages = ours.bus().unwrap().subscribe().await.unwrap();
    theirs.bus().unwrap().publish("theirs").await.unwrap();
    ours.bus().unwrap().publish("ours").await.unwrap();
    assert_eq!(messages.next().await.unwrap(), "ours");
}

pub(crate) async fn an_ignored_error_is_no_success(database: Database) {
    let app = App::running(&database, &[INSERT, INSERT]).await;
    assert_eq!(app.call().await.status(), 503);
    assert_eq!(app.rows("notes").await, 0);
    assert_eq!(app.rows("mcp_axum_records").await, 0);
}
