//! Handlers whose writes commit with the library's own, on SQLite.

use std::time::Duration;

use axum::routing::post;
use axum::{Json, Router};
use mcp_axum::task::Checkpoint;
use mcp_axum::{
    Error, Handle, Handles, Input, Mcp, McpRouter, Notifier, Principal, Resource, TaskSupport,
    Tool, ToolResult,
};
use mcp_axum_sqlx::{SqliteStore, Tx};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode};
use sqlx::{Sqlite, SqlitePool};

use crate::idempotent_routes;
use crate::support::{OWNER, builder, client, drain, in_memory, task_id};

#[derive(Serialize, Deserialize)]
struct Coupon;

impl Handle for Coupon {
    const PURPOSE: &'static str = "coupon";
    const LIFETIME: Duration = Duration::from_secs(600);
}

#[derive(Deserialize, JsonSchema)]
struct Insert {
    then: Option<String>,
    coupon: Option<String>,
}

async fn insert(
    notifier: Notifier,
    handles: Handles,
    mut tx: Tx<Sqlite>,
    Json(Insert { then, coupon }): Json<Insert>,
) -> Result<String, Error> {
    if let Some(coupon) = coupon {
        handles.take::<Coupon>(&coupon).await?;
    }
    let row = sqlx::query("INSERT INTO rows DEFAULT VALUES")
        .execute(&mut *tx)
        .await
        .map_err(Error::internal)?;
    notifier.resource_updated("test://rows")?;
    match then.as_deref() {
        Some("refuse") => Err(Error::invalid("refused")),
        Some("break") => Err(Error::internal("broken")),
        Some("panic") => panic!("after the write"),
        Some("hang") => std::future::pending().await,
        Some("overflow") => Ok("x".repeat(17 << 20)),
        _ => Ok(format!("row {}", row.last_insert_rowid())),
    }
}

async fn add_row(mut tx: Tx<Sqlite>) {
    let insert = sqlx::query("INSERT INTO rows DEFAULT VALUES");
    insert.execute(&mut *tx).await.unwrap();
}

/// Its first run fails in the middle of the third step.
async fn steps(mut done: Checkpoint<u32>) -> Result<String, Error> {
    let first = done.last().copied().unwrap_or(0);
    for number in first..5 {
        let mut step = done.step::<Tx<Sqlite>>().await?;
        let insert = sqlx::query("INSERT INTO rows DEFAULT VALUES");
        insert.execute(&mut **step).await.unwrap();
        if (first, number) == (0, 2) {
            return Err(Error::internal("broken"));
        }
        step.commit(number + 1).await?;
    }
    Ok(format!("from {first}"))
}

async fn asks_in_step(mut done: Checkpoint<u32>, input: Input) -> Result<&'static str, Error> {
    if done.last().is_some() {
        return Ok("The first run ended.");
    }
    done.save(1).await?;
    let _step = done.step::<Tx<Sqlite>>().await?;
    input.confirm("sure", "Sure?").await.map(|_| "It asked.")
}

struct Database {
    mcp: Mcp,
    pool: SqlitePool,
    _folder: tempfile::TempDir,
}

impl Database {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let options = SqliteConnectOptions::new()
            .filename(folder.path().join("app.db"))
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal);
        let pool = SqlitePool::connect_with(options).await.unwrap();
        sqlx::query("CREATE TABLE rows (id INTEGER PRIMARY KEY)")
            .execute(&pool)
            .await
            .unwrap();
        let router = McpRouter::new()
            .tool(Tool::new("insert", "", insert).idempotent())
            .tool(Tool::idempotency_status("status"))
            .tool(Tool::new("unkeyed", "", insert))
            .tool(
                Tool::new("task", "", insert)
                    .idempotent()
                    .task(TaskSupport::Required),
            )
            .tool(
                Tool::new("asks", "", async |_tx: Tx<Sqlite>, input: Input| {
                    input.confirm("sure", "Sure?").await
                })
                .task(TaskSupport::Required),
            )
            .tool(Tool::new("reports_failure", "", async |tx| {
                add_row(tx).await;
                ToolResult::error("no")
            }))
            .tool(Tool::new("steps", "", steps).resumable())
            .tool(Tool::new("asks_in_step", "", asks_in_step).resumable())
            .resource(Resource::new("test://counted", "counted", async |tx| {
                add_row(tx).await;
                "read"
            }))
            .resource(Resource::new("test://rows", "rows", async || "rows"));
        let mcp = builder()
            .store(SqliteStore::new(pool.clone()).await.unwrap())
            .build(router)
            .unwrap();
        Self {
            mcp,
            pool,
            _folder: folder,
        }
    }

    async fn rows(&self) -> i64 {
        sqlx::query_scalar("SELECT count(*) FROM rows")
            .fetch_one(&self.pool)
            .await
            .unwrap()
    }
}

#[tokio::test]
async fn a_failure_rolls_back_the_write_the_key_the_handle_and_the_update() {
    let database = Database::new().await;
    let client = client(&database.mcp);
    let owner = Principal::builder("tests", "u1").tenant("acme").build();
    let coupon = database
        .mcp
        .handles(Some(&owner))
        .store(&Coupon)
        .await
        .unwrap();
    let mut stream = client
        .open(
            "subscriptions/listen",
            json!({"notifications": {"resourceSubscriptions": ["test://rows"]}}),
        )
        .await;
    stream.next().await.unwrap();

    for then in ["refuse", "break", "panic", "overflow"] {
        client
            .call(
                "insert",
                json!({"then": then, "coupon": coupon, "idempotency_key": "k"}),
            )
            .await;
        client
            .call("unkeyed", json!({"then": then, "coupon": coupon}))
            .await;
    }
    assert_eq!(
        (database.rows().await, drain(&mut stream).await.len()),
        (0, 0)
    );

    for replay in [false, true] {
        let reply = client
            .call("insert", json!({"coupon": coupon, "idempotency_key": "k"}))
            .await;
        assert_eq!(
            (reply.text(), reply.is_replay()),
            ("row 1".to_owned(), replay)
        );
    }
    assert!(
        client
            .call("unkeyed", json!({"coupon": coupon}))
            .await
            .tool_error()
            .contains("not valid")
    );
    assert_eq!(
        (database.rows().await, drain(&mut stream).await.len()),
        (1, 1)
    );
    assert_eq!(client.call("unkeyed", json!({})).await.text(), "row 2");
}

#[tokio::test]
async fn concurrent_duplicates_write_once() {
    let database = Database::new().await;
    let client = client(&database.mcp);
    let replies = futures_util::future::join_all(
        (0..20).map(|n| client.call("insert", json!({"idempotency_key": format!("k{}", n % 2)}))),
    )
    .await;
    assert!(
        replies
            .iter()
            .enumerate()
            .all(|(n, reply)| reply.text() == replies[n % 2].text())
    );
    assert_eq!(database.rows().await, 2);
}

#[tokio::test]
async fn the_same_handler_has_the_same_guarantee_on_a_rest_route() {
    let database = Database::new().await;
    let app = Router::new()
        .route(
            "/rows",
            post(insert).layer(database.mcp.idempotency_layer().transactional()),
        )
        .route(
            "/undeclared",
            post(insert).layer(database.mcp.idempotency_layer()),
        )
        .route_layer(database.mcp.bearer_layer());
    let send = async |uri, key, body| idempotent_routes::post(&app, OWNER, uri, key, body).await;
    assert_eq!(
        send("/rows", Some("k"), r#"{"then":"refuse"}"#).await.0,
        422
    );
    assert_eq!(send("/rows", Some("k"), r#"{"then":"panic"}"#).await.0, 500);
    assert_eq!(send("/rows", Some("k"), "{}").await.1, "row 1");
    assert_eq!(send("/rows", Some("k"), "{}").await.1, "row 1");
    assert_eq!(send("/rows", None, "{}").await.1, "row 2");
    for _ in 0..2 {
        assert_eq!(send("/undeclared", Some("k"), "{}").await.1, "row 3");
    }
    assert_eq!(database.rows().await, 3);
}

#[tokio::test]
async fn a_handler_that_needs_a_transaction_never_runs_without_one() {
    let tool = Tool::new("lenient", "", async |tx: Result<Tx<Sqlite>, Error>| {
        format!("ran with {}", tx.is_ok())
    })
    .idempotent();
    let mcp = in_memory().build(McpRouter::new().tool(tool)).unwrap();
    assert_eq!(
        client(&mcp)
            .call("lenient", json!({"idempotency_key": "k"}))
            .await
            .error()["code"],
        -32603
    );
}

#[tokio::test]
async fn a_task_can_hold_a_transaction_but_not_while_it_asks() {
    let database = Database::new().await;
    let client = client(&database.mcp).with_tasks();
    for (tool, arguments, status) in [
        ("asks", json!({}), "failed"),
        ("task", json!({"idempotency_key": "k"}), "completed"),
    ] {
        let id = task_id(&client.call(tool, arguments).await);
        let mut stream = client
            .open(
                "subscriptions/listen",
                json!({"notifications": {"taskIds": [id]}}),
            )
            .await;
        stream.next().await.unwrap();
        let mut seen = json!("working");
        while seen == "working" {
            seen = stream.next().await.unwrap()["params"]["status"].take();
        }
        assert_eq!(seen, status);
    }
    assert_eq!(database.rows().await, 1);
}

#[tokio::test]
async fn a_duplicate_does_not_queue_behind_the_first_call() {
    let database = Database::new().await;
    let (client, arguments) = (
        client(&database.mcp),
        json!({"then": "hang", "idempotency_key": "k"}),
    );
    let duplicate = async {
        let key = json!({"tool": "insert", "idempotency_key": "k"});
        while client.call("status", key.clone()).await.structured()["status"] != "running" {}
        client.call("insert", arguments.clone()).await
    };
    tokio::select! {
        reply = client.call("insert", arguments.clone()) => panic!("the first call ended: {reply:?}"),
        reply = duplicate => assert!(reply.tool_error().contains("still running")),
    }
}

#[tokio::test]
async fn a_result_that_is_an_error_rolls_back_and_a_resource_commits() {
    let database = Database::new().await;
    let client = client(&database.mcp);
    let failed = client.call("reports_failure", json!({})).await;
    assert_eq!(
        (failed.tool_error().as_str(), database.rows().await),
        ("no", 0)
    );
    client.read("test://counted").await.result();
    assert_eq!(database.rows().await, 1);
}

#[tokio::test]
async fn a_step_commits_with_its_checkpoint_or_not_at_all() {
    let database = Database::new().await;
    let reply = client(&database.mcp).call("steps", json!({})).await;
    assert_eq!(
        (reply.text().as_str(), database.rows().await),
        ("from 2", 5)
    );
}

#[tokio::test]
async fn a_step_cannot_wait_for_a_person() {
    let database = Database::new().await;
    let reply = client(&database.mcp).call("asks_in_step", json!({})).await;
    assert_eq!(reply.text(), "The first run ended.");
}
