use mcp_axum::testing::TestClient;
use mcp_axum::{Error, Mcp, McpRouter, Tool};
use mcp_axum_sqlx::{Isolation, PgStore, Tx};
use serde_json::json;
use sqlx::Executor;

use crate::common::run;
use crate::common::tx::{App, INSERT};
use crate::{Database, Db};

async fn level(tx: &mut Tx<Db>) -> Result<String, Error> {
    let show = sqlx::query_scalar("SHOW transaction_isolation");
    show.fetch_one(&mut **tx).await.map_err(Error::internal)
}

pub(crate) async fn a_handler_sets_it_with_a_statement(mut database: Database) {
    database.options = database.options.options([("synchronous_commit", "off")]);
    let pool = database.pool(2);
    let durable_notes = "CREATE TABLE notes (id bigint); \
        CREATE FUNCTION durable() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN \
          ASSERT current_setting('synchronous_commit') = 'on'; RETURN NULL; END $$; \
        CREATE CONSTRAINT TRIGGER durable AFTER INSERT ON notes INITIALLY DEFERRED \
          FOR EACH ROW EXECUTE FUNCTION durable()";
    run(&pool, durable_notes).await;
    let strict = async |mut tx: Tx<Db>| {
        for statement in ["SET TRANSACTION ISOLATION LEVEL SERIALIZABLE", INSERT] {
            tx.execute(statement).await.map_err(Error::internal)?;
        }
        level(&mut tx).await
    };
    let mcp = Mcp::builder("app", "1.0.0")
        .store(PgStore::new(pool).await.unwrap())
        .sealing_key([1; 32])
        .build(McpRouter::new().tool(Tool::new("strict", "Write.", strict)));
    let reply = TestClient::new(&mcp.unwrap())
        .call("strict", json!({}))
        .await;
    assert_eq!(reply.text(), "serializable");
}

pub(crate) async fn an_idempotent_handler_sets_it_with_isolate(database: Database) {
    let strict = async |mut tx: Tx<Db>| {
        tx.isolate(Isolation::RepeatableRead).await?;
        tx.execute(INSERT).await.map_err(Error::internal)?;
        tx.isolate(Isolation::Serializable).await.unwrap_err();
        level(&mut tx).await
    };
    let app = App::with(&database, Tool::new("write", "Write.", strict)).await;
    assert_eq!(app.call().await.text(), "repeatable read");
    assert!(app.call().await.is_replay());
    assert_eq!(app.rows("notes").await, 1);
}

pub(crate) async fn a_serialization_failure_is_retried_at_once(database: Database) {
    const IF_EMPTY: &str =
        "INSERT INTO notes SELECT pg_backend_pid() WHERE NOT EXISTS (TABLE notes)";
    let other = database.pool(1);
    let racing = async move |mut tx: Tx<Db>| -> Result<(), Error> {
        tx.isolate(Isolation::Serializable).await?;
        tx.execute(IF_EMPTY).await.map_err(Error::internal)?;
        run(
            &other,
            &format!("BEGIN ISOLATION LEVEL SERIALIZABLE; {IF_EMPTY}; COMMIT"),
        )
        .await;
        Ok(())
    };
    let app = App::with(&database, Tool::new("write", "Write.", racing)).await;

    let lost = app.call().await;
    assert!(lost.tool_error().contains("Retry now"), "{lost:?}");
    let advice = &lost.result()["_meta"]["mcp-axum/retry"];
    assert_eq!(*advice, json!({"safe": true, "afterMs": 0}));

    assert_ne!(app.call().await.result()["isError"], true);
    assert!(app.call().await.is_replay());
    assert_eq!(app.rows("notes").await, 1);
}
