use std::time::Duration;

use futures_util::StreamExt;
use mcp_axum::store::{BusStream, Store};
use mcp_axum_sqlx::PgStore;
use tokio::time::timeout;

use crate::Database;
use crate::common::{BRIEF, number};
use crate::relay::Relay;

async fn assert_ends(mut messages: BusStream) {
    assert_eq!(
        timeout(Duration::from_secs(60), messages.next()).await,
        Ok(None)
    );
}

pub(crate) async fn ends_when_its_connection_is_ended(database: Database) {
    let pool = database.pool(2);
    let bus = PgStore::new(pool.clone()).await.unwrap().bus().unwrap();
    let messages = bus.subscribe().await.unwrap();
    let end_listener = "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity \
        WHERE datname = current_database() AND application_name = current_schema() \
        AND query LIKE 'LISTEN%'";
    assert_eq!(number(&pool, end_listener).await, 1);
    assert_ends(messages).await;

    let mut messages = bus.subscribe().await.unwrap();
    bus.publish("again").await.unwrap();
    assert_eq!(messages.next().await.unwrap(), "again");
}

pub(crate) async fn ends_when_the_server_goes_silent(database: Database) {
    let relay = Relay::to(&database).await;
    let store = PgStore::new(relay.pool.clone())
        .await
        .unwrap()
        .timeout(4 * BRIEF);
    let messages = store.bus().unwrap().subscribe().await.unwrap();
    relay.set_silent(true);
    assert_ends(messages).await;
}

pub(crate) async fn ends_when_the_pool_closes(database: Database) {
    let pool = database.pool(2);
    let bus = PgStore::new(pool.clone()).await.unwrap().bus().unwrap();
    let messages = bus.subscribe().await.unwrap();
    tokio::join!(assert_ends(messages), pool.close());
    assert!(bus.subscribe().await.is_err());
}

pub(crate) async fn outlives_a_quiet_spell(database: Database) {
    let bus = PgStore::new(database.pool(2)).await.unwrap().bus().unwrap();
    let mut messages = bus.subscribe().await.unwrap();
    let past_a_ping = Duration::from_secs(6);
    assert!(
        timeout(past_a_ping, messages.next()).await.is_err(),
        "the stream stays open"
    );
    bus.publish("late").await.unwrap();
    assert_eq!(messages.next().await.unwrap(), "late");
}

pub(crate) async fn refuses_to_listen_where_it_hears_nothing(database: Database) {
    let store = PgStore::new(database.pool(2)).await.unwrap();
    let elsewhere = database.options.clone().database("postgres");
    let bus = store.listen_on(elsewhere).bus().unwrap();
    let error = bus.subscribe().await.err().expect("an error");
    assert!(error.to_string().contains("listen_on"), "{error}");
}
