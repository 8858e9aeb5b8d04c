//! Handlers that do odd things with their transaction.

use mcp_axum::testing::{TestClient, TestReply};
use mcp_axum::{Mcp, McpRouter, Tool};
use mcp_axum_sqlx::Tx;
use serde_json::json;
use sqlx::{Connection, Executor, Pool};

use super::{number, run};
use crate::{Database, Db, DbStore};

pub(crate) const INSERT: &str = "INSERT INTO notes VALUES (1)";

/// An app with one idempotent tool, and a table for it to write to.
pub(crate) struct App {
    pub(crate) pool: Pool<Db>,
    client: TestClient,
}

impl App {
    /// Its tool runs the statements, and ignores their errors.
    pub(crate) async fn running(database: &Database, statements: &'static [&str]) -> Self {
        let careless = async move |mut tx: Tx<Db>| {
            for statement in statements {
                let _ = tx.execute(*statement).await;
            }
        };
        Self::with(database, Tool::new("write", "Write.", careless)).await
    }

    pub(crate) async fn with(database: &Database, tool: Tool) -> Self {
        let pool = database.pool(2);
        run(&pool, "CREATE TABLE notes (id bigint PRIMARY KEY)").await;
        let mcp = Mcp::builder("app", "1.0.0")
            .store(DbStore::new(pool.clone()).await.unwrap())
            .sealing_key([1; 32])
            .build(McpRouter::new().tool(tool.idempotent()));
        let client = TestClient::new(&mcp.unwrap());
        Self { pool, client }
    }

    pub(crate) async fn call(&self) -> TestReply {
        let arguments = json!({"idempotency_key": "key"});
        self.client.call("write", arguments).await
    }

    pub(crate) async fn rows(&self, table: &str) -> i64 {
        number(&self.pool, &format!("SELECT count(*) FROM {table}")).await
    }
}

pub(crate) async fn a_rollback_by_the_handler_is_no_success(database: Database) {
    let app = App::running(&database, &[INSERT, "ROLLBACK"]).await;
    assert_eq!(app.call().await.status(), 503);
    assert_eq!(app.rows("notes").await, 0);
    assert_eq!(app.rows("mcp_axum_records").await, 0);
}

pub(crate) async fn a_commit_by_the_handler_is_not_repeated(database: Database) {
    let app = App::running(&database, &[INSERT, "COMMIT"]).await;
    assert_eq!(app.call().await.status(), 503);
    assert!(app.call().await.tool_error().contains("outcome is unknown"));
    assert_eq!(app.rows("notes").await, 1);
}

pub(crate) async fn a_savepoint_contains_a_failure(database: Database) {
    let careful = async |mut tx: Tx<Db>| {
        tx.execute(INSERT).await.unwrap();
        let mut savepoint = tx.begin().await.unwrap();
        savepoint
            .execute("INSERT INTO notes VALUES (2)")
            .await
            .unwrap();
        savepoint.execute(INSERT).await.unwrap_err();
        savepoint.rollback().await.unwrap();
    };
    let app = App::with(&database, Tool::new("write", "Write.", careful)).await;
    assert!(!app.call().await.is_replay());
    assert!(app.call().await.is_replay());
    assert_eq!(app.rows("notes").await, 1);
}

pub(crate) async fn a_deferred_constraint_is_the_callers_error(database: Database) {
    let app = App::running(&database, &["INSERT INTO links VALUES (7)"]).await;
    let links = "CREATE TABLE links (note bigint REFERENCES notes DEFERRABLE INITIALLY DEFERRED)";
    run(&app.pool, links).await;

    let refused = app.call().await;
    assert!(refused.tool_error().contains("Nothing was written"));
    assert!(!refused.tool_error().contains("links"));
    assert_eq!(app.rows("links").await, 0);

    run(&app.pool, "INSERT INTO notes VALUES (7)").await;
    assert!(!app.call().await.is_replay());
    assert_eq!(app.rows("links").await, 1);
}
