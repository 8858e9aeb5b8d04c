//! A route that takes `Tx` commits with the tool's idempotency record.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Path, Request};
use axum::http::StatusCode;
use axum::middleware::{from_fn, map_request, map_response};
use axum::response::Response;
use axum::routing::post;
use mcp_axum::route::Route;
use mcp_axum::testing::TestClient;
use mcp_axum::{Mcp, McpRouter};
use mcp_axum_sqlx::{SqliteStore, Tx};
use serde_json::json;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode};
use sqlx::{Sqlite, SqlitePool};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tower::ServiceExt;

use crate::support::*;

pub(crate) async fn insert(Path(status): Path<u16>, mut tx: Tx<Sqlite>) -> (StatusCode, String) {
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
        let (mcp, pool, _folder) = database().await;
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

/// An endpoint with no tools yet, whose store shares a SQLite file with the table `rows`.
pub(crate) async fn database() -> (Mcp, SqlitePool, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let options = SqliteConnectOptions::new()
        .filename(folder.path().join("db"))
        .journal_mode(SqliteJournalMode::Wal)
        .create_if_missing(true);
    let pool = SqlitePool::connect_with(options).await.unwrap();
    let tables = "CREATE TABLE rows (id INTEGER PRIMARY KEY); CREATE TABLE sessions (id INTEGER PRIMARY KEY)";
    sqlx::raw_sql(tables).execute(&pool).await.unwrap();
    let store = SqliteStore::new(pool.clone()).await.unwrap();
    let mcp = Mcp::builder("tests", "1")
        .store(store)
        .build(McpRouter::new());
    (mcp.unwrap(), pool, folder)
}

async fn rows(pool: &SqlitePool) -> i64 {
    let count = sqlx::query_scalar("SELECT count(*) FROM rows");
    count.fetch_one(pool).await.unwrap()
}

fn serve(mcp: &Mcp, api: Router, route: Route) -> TestClient {
    let tools = McpRouter::new().tool(tool(api, route).idempotent());
    mcp.catalogue().add(tools).unwrap();
    TestClient::new(mcp)
}

#[tokio::test]
async fn a_route_that_is_wrongly_declared_transactional_writes_once() {
    for status in [200, 303, 409, 500] {
        let (mcp, pool, _folder) = database().await;
        let own = pool.clone();
        let api = Router::new().fallback(async move || {
            sqlx::query("INSERT INTO rows DEFAULT VALUES")
                .execute(&own)
                .await
                .unwrap();
            (
                StatusCode::from_u16(status).unwrap(),
                [("location", "/rows/1")],
            )
        });
        let client = serve(&mcp, api, Route::post("/").transactional());
        let call = || client.call("t", json!({"idempotency_key": "k"}));
        futures_util::future::join_all((0..3).map(|_| call())).await;
        let retry = call().await;
        assert_eq!(rows(&pool).await, 1, "{status}");
        assert_eq!(retry.is_replay(), status != 500, "{status}");
    }
}

/// As a session layer does, it writes to the database after the handler has returned.
fn saving_a_session(api: Router, pool: SqlitePool) -> Router {
    api.layer(map_response(move |response: Response| {
        let pool = pool.clone();
        async move {
            let save = sqlx::query("INSERT INTO sessions DEFAULT VALUES");
            let saved = save.execute(&pool).await;
            saved
                .map(|_| response)
                .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
        }
    }))
}

#[tokio::test]
async fn it_commits_before_a_session_layer_writes_to_the_same_file() {
    for (declared, serves_rest) in [(false, true), (true, true), (false, false), (true, false)] {
        let (mcp, pool, _folder) = database().await;
        let handler = match serves_rest {
            true => post(insert).layer(mcp.idempotency_layer().transactional()),
            false => post(insert).layer(from_fn(mcp_axum::route::commit)),
        };
        let api = saving_a_session(Router::new().route("/{status}", handler), pool.clone());
        let route = Route::post("/{status}").path::<u16>();
        let client = serve(
            &mcp,
            api,
            if declared {
                route.transactional()
            } else {
                route
            },
        );
        let call =
            |status: u16| client.call("t", json!({"status": status, "idempotency_key": "k"}));
        assert_eq!(call(409).await.tool_error(), "row 1");
        assert_eq!(call(200).await.text(), "row 1");
        assert!(call(200).await.is_replay());
        assert_eq!(rows(&pool).await, 1);
    }
}

#[tokio::test]
async fn a_replay_is_the_reply_as_the_apps_middleware_left_it() {
    for (status, expected) in [
        (StatusCode::OK, "censored"),
        (StatusCode::FORBIDDEN, "The work was done"),
    ] {
        let (mcp, pool, _folder) = database().await;
        let handler = post(insert).layer(mcp.idempotency_layer().transactional());
        let censor = map_response(move |_: Response| async move { (status, "censored") });
        let client = serve(
            &mcp,
            Router::new().route("/{status}", handler).layer(censor),
            Route::post("/200"),
        );
        for _ in 0..2 {
            let reply = client.call("t", json!({"idempotency_key": "k"})).await;
            let text = reply.result()["content"][0]["text"].as_str().unwrap();
            assert!(text.starts_with(expected), "{text}");
        }
        assert_eq!(rows(&pool).await, 1);
    }
}

#[tokio::test]
async fn a_layer_that_is_wrongly_declared_transactional_writes_once() {
    for status in [200, 409, 500] {
        let (mcp, pool, _folder) = database().await;
        let own = pool.clone();
        let write = async move || {
            let insert = sqlx::query("INSERT INTO rows DEFAULT VALUES");
            insert.execute(&own).await.unwrap();
            StatusCode::from_u16(status).unwrap()
        };
        let api = Router::new()
            .route("/{status}", post(insert))
            .route("/own", post(write))
            .layer(mcp.idempotency_layer().transactional());
        let send = async |path: &str| {
            let request = http::Request::post(path).header("idempotency-key", "k");
            let request = request.body(Body::empty()).unwrap();
            api.clone().oneshot(request).await.unwrap().status()
        };
        // What one route has shown says nothing of another.
        assert_eq!(send("/200").await, 200);
        assert_eq!(send("/own").await, status);
        assert_eq!(send("/own").await, status.min(409));
        assert_eq!(rows(&pool).await, 2, "{status}");
    }
}

/// An instance on the pool's file, whose route is declared `transactional` as a tool or by a layer.
async fn instance(pool: &SqlitePool, api: Router, is_tool: bool) -> impl AsyncFn(&str) -> String {
    let store = SqliteStore::new(pool.clone()).await.unwrap();
    let mcp = Mcp::builder("tests", "1").store(store);
    let mcp = mcp.build(McpRouter::new()).unwrap();
    let client = serve(&mcp, api.clone(), Route::post("/200").transactional());
    let api = api.layer(mcp.idempotency_layer().transactional());
    async move |key| {
        if is_tool {
            let reply = client.call("t", json!({"idempotency_key": key})).await;
            return reply.result()["content"][0]["text"].to_string();
        }
        let request = http::Request::post("/200").header("idempotency-key", key);
        let response = api.clone().oneshot(request.body(Body::empty()).unwrap());
        let body = to_bytes(response.await.unwrap().into_body(), usize::MAX);
        String::from_utf8(body.await.unwrap().into()).unwrap()
    }
}

async fn until_proofs(pool: &SqlitePool, wanted: i64) {
    let count = "SELECT count(*) FROM mcp_axum_records WHERE key LIKE 'transactional:%'";
    let proofs = || sqlx::query_scalar::<_, i64>(count).fetch_one(pool);
    let waiting = async {
        while proofs().await.unwrap() != wanted {
            sleep(Duration::from_millis(5)).await;
        }
    };
    timeout(Duration::from_secs(30), waiting).await.unwrap();
}

#[tokio::test]
async fn a_crash_in_the_first_call_after_a_start_leaves_the_key_of_a_proven_route_unused() {
    let api = || Router::new().route("/{status}", post(insert));
    // Whether each earlier deploy took the transaction, and what a retry gets after the crash.
    let cases: [(&[bool], _, _); 4] = [
        (&[true], "this build", "row 2"),
        (&[true], "another build", "unknown"),
        (&[], "this build", "unknown"),
        (&[true, false], "this build", "unknown"),
    ];
    for (is_tool, (deploys, build, expected)) in [true, false]
        .into_iter()
        .flat_map(|it| cases.map(|case| (it, case)))
    {
        let (_, pool, _folder) = database().await;
        for &takes_it in deploys {
            let without = Router::new().route("/{status}", post("done"));
            let deploy = instance(&pool, if takes_it { api() } else { without }, is_tool).await;
            deploy(&takes_it.to_string()).await;
            until_proofs(&pool, takes_it.into()).await;
        }

        if build == "another build" {
            let other = r#"UPDATE mcp_axum_records SET value = CAST('"other"' AS BLOB) WHERE key LIKE 'transactional:%'"#;
            sqlx::raw_sql(other).execute(&pool).await.unwrap();
        }

        // It stops in its middleware, and its lease lapses for good.
        let (stopped, wakes) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
        let signals = (stopped.clone(), wakes.clone());
        let stopping = api().layer(map_request(move |request: Request| {
            let (stopped, wakes) = signals.clone();
            async move {
                stopped.notify_one();
                wakes.notified().await;
                request
            }
        }));
        let (crashing, next) = (
            instance(&pool, stopping, is_tool).await,
            instance(&pool, api(), is_tool).await,
        );
        let retry = async {
            stopped.notified().await;
            let lapse = "CREATE TRIGGER lapsed BEFORE UPDATE OF version ON mcp_axum_records \
                WHEN new.key LIKE 'lease:%' BEGIN SELECT raise(FAIL, 'lapsed'); END; \
                UPDATE mcp_axum_records SET expires_at_ms = 0 WHERE key LIKE 'lease:%'";
            sqlx::raw_sql(lapse).execute(&pool).await.unwrap();
            let retried = next("k").await;
            wakes.notify_one();
            retried
        };
        let (_, retried) = tokio::join!(crashing("k"), retry);
        assert!(
            retried.contains(expected),
            "{is_tool} {deploys:?}: {retried}"
        );
        // The instance that only seemed dead has gone on, and the key has still written once.
        let earlier = deploys.iter().filter(|takes_it| **takes_it).count();
        assert_eq!(rows(&pool).await, earlier as i64 + 1);
    }
}
