//! A route that takes `Tx` commits with the tool's idempotency record.

use axum::Router;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::routing::post;
use mcp_axum::route::Route;
use mcp_axum::testing::TestClient;
use mcp_axum::{Mcp, McpRouter};
use mcp_axum_sqlx::{SqliteStore, Tx};
use serde_json::json;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode};
use sqlx::{Sqlite, SqlitePool};

use crate::support::*;

async fn insert(Path(status): Path<u16>, mut tx: Tx<Sqlite>) -> (StatusCode, String) {
    let row = sqlx::query("INSERT INTO rows DEFAULT VALUES")
        .execute(&mut *tx)
        .await
        .unwrap();
    (
        status.try_into().unwrap(),
        format!("row {}", row.last_insert_rowid()),
    )
}

#[tokio::test]
async fn it_writes_once_and_a_failure_frees_its_key() {
    for (declared, layered) in [(false, false), (false, true), (true, false), (true, true)] {
        let folder = tempfile::tempdir().unwrap();
        let options = SqliteConnectOptions::new()
            .filename(folder.path().join("db"))
            .create_if_missing(true);
        let pool = SqlitePool::connect_with(options.journal_mode(SqliteJournalMode::Wal))
            .await
            .unwrap();
        sqlx::query("CREATE TABLE rows (id INTEGER PRIMARY KEY)")
            .execute(&pool)
            .await
            .unwrap();
        let store = SqliteStore::new(pool.clone()).await.unwrap();
        let mcp = Mcp::builder("tests", "1")
            .store(store)
            .build(McpRouter::new())
            .unwrap();

        let mut api = Router::new().route("/{status}", post(insert));
        let mut route = Route::post("/{status}").path::<u16>();
        if layered {
            api = api.layer(mcp.idempotency_layer().transactional().required());
        }
        if declared {
            route = route.transactional();
        }
        mcp.catalogue()
            .add(McpRouter::new().tool(tool(api, route).idempotent()))
            .unwrap();
        let client = TestClient::new(&mcp);
        let call = async |status: u16| {
            client
                .call("t", json!({"status": status, "idempotency_key": "k"}))
                .await
        };

        assert_eq!(call(500).await.error()["message"], "internal error");
        assert_eq!(call(409).await.tool_error(), "row 1");
        let replies = futures_util::future::join_all((0..4).map(|_| call(200))).await;
        let first: Vec<_> = replies
            .iter()
            .filter(|reply| !reply.is_replay() && reply.result()["isError"] != true)
            .collect();
        assert_eq!(
            first.iter().map(|reply| reply.text()).collect::<Vec<_>>(),
            ["row 1"]
        );
        assert!(call(200).await.is_replay());
        let rows: i64 = sqlx::query_scalar("SELECT count(*) FROM rows")
            .fetch_one(&pool)
            .await
            .unwrap();
        assert_eq!(rows, 1);
    }
}
