//! `App::call`: a handler that combines routes.

use axum::Json;
use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::middleware::from_fn;
use axum::routing::{get, post};
use mcp_axum::route::{self, App, Caller, Route};
use mcp_axum::store::MemoryStore;
use mcp_axum::testing::TestClient;
use mcp_axum::{Error, Mcp, McpRouter, Principal, Tool};
use serde_json::{Value, json};

use crate::support::*;
use crate::transactions::{database, insert};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Steps {
    values: Vec<String>,
}

fn serve(app: App, tool: Tool<App>) -> TestClient {
    let mcp = Mcp::builder("tests", "1").store(MemoryStore::new());
    TestClient::new(
        &mcp.build(McpRouter::new().tool(tool).with_state(app))
            .unwrap(),
    )
}

#[tokio::test]
async fn routes_are_called_as_the_caller_and_withheld_from() {
    let handler = async |State(app): State<App>, caller: Caller| {
        let read = app.call::<Value>(
            &caller,
            Route::get("/a/{id}"),
            json!({"id": "x/y", "f[q]": "a b"}),
        );
        let write = app.call::<Value>(
            &caller,
            Route::post("/b").pick(["body"]),
            json!({"text": 1}),
        );
        let who = app.call::<String>(&caller, Route::get("/me"), ());
        tokio::try_join!(read, write, who).map(Json)
    };
    let api = mirror().route("/me", get(async |who: Principal| who.subject().to_owned()));
    let client = serve(
        App::new(api).pass_header("x-api-key"),
        Tool::new("t", "Combine.", handler),
    );
    let all = sent(
        &client
            .principal(member_of("acme"))
            .header("x-api-key", "key-of-the-caller"),
        json!({}),
    )
    .await;
    assert_eq!(
        [&all[0]["uri"], &all[0]["headers"]["x-api-key"]],
        ["/a/x%2Fy?f%5Bq%5D=a%20b", "[credential withheld]"]
    );
    assert_eq!(
        (&all[1], &all[2]),
        (&json!({"body": r#"{"text":1}"#}), &json!("user"))
    );
}

/// Posts to each value's route, and passes over those that are not found.
async fn steps(
    State(app): State<App>,
    caller: Caller,
    Json(steps): Json<Steps>,
) -> Result<String, Error> {
    let mut replies = Vec::new();
    for status in steps.values {
        match app
            .call::<String>(&caller, Route::post("/{status}"), json!({"status": status}))
            .await
        {
            Err(error) if error.status() == StatusCode::NOT_FOUND => {}
            reply => replies.push(reply?),
        }
    }
    Ok(replies.join(", "))
}

fn keyed(key: &str, values: &[&str]) -> Value {
    json!({"idempotency_key": key, "values": values})
}

#[tokio::test]
async fn a_refusal_after_a_write_does_not_free_the_key() {
    let answer = async |Path(status): Path<u16>| (StatusCode::from_u16(status).unwrap(), "answer");
    let api = Router::new()
        .route("/{status}", post(answer))
        .route("/export", post(async || "all"));
    let client = serve(
        App::new(api),
        Tool::new("t", "Combine.", steps).idempotent(),
    );
    assert_eq!(
        client
            .call("t", keyed("a", &["403", "200"]))
            .await
            .tool_error(),
        "answer"
    );
    assert_eq!(
        client.call("t", keyed("a", &["404", "200"])).await.text(),
        "answer"
    );
    assert!(
        client
            .call("t", keyed("b", &["export"]))
            .await
            .tool_error()
            .contains("names another route")
    );

    let half_done = keyed("c", &["200", "403"]);
    assert!(
        client
            .call("t", half_done.clone())
            .await
            .tool_error()
            .contains("after it had made a change")
    );
    assert!(
        !client
            .call("t", half_done)
            .await
            .message()
            .to_string()
            .contains("answer")
    );
}

#[tokio::test]
async fn routes_commit_together_or_not_at_all() {
    let (mcp, pool, _folder) = database().await;
    let api = Router::new()
        .route("/{status}", post(insert))
        .route_layer(from_fn(route::commit));
    let router = McpRouter::new().tool(Tool::new("t", "Combine.", steps).idempotent());
    mcp.catalogue()
        .add(router.with_state(App::new(api)))
        .unwrap();
    let client = TestClient::new(&mcp);
    assert_eq!(
        client
            .call("t", keyed("k", &["200", "404", "200"]))
            .await
            .tool_error(),
        "row 2"
    );
    for is_replay in [false, true] {
        let reply = client.call("t", keyed("k", &["200", "200"])).await;
        assert_eq!(
            (&*reply.text(), reply.is_replay()),
            ("row 1, row 2", is_replay)
        );
    }
    let rows = sqlx::query_scalar::<_, i64>("SELECT count(*) FROM rows").fetch_one(&pool);
    assert_eq!(rows.await.unwrap(), 2);
}
