//! Callers who send credentials that give no principal must not share stored state.

use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::routing::post;
use http::{Request, StatusCode};
use mcp_axum::layer::IdempotencyLayer;
use mcp_axum::route::{App, Route};
use mcp_axum::search::Search;
use mcp_axum::store::MemoryStore;
use mcp_axum::testing::{TestClient, TestReply};
use mcp_axum::{Handle, Handles, Mcp, McpBuilder, McpRouter, Principal, TaskSupport, Tool};
use mcp_axum_legacy::Legacy;
use serde_json::{Value, json};

use crate::support::{exchange, protected};

const FIX: &str = "`.login(…)`";
const STATEFUL: [&str; 5] = ["keyed", "task", "resumed", "handle", "routed"];

#[derive(serde::Serialize, serde::Deserialize)]
struct Quote;

impl Handle for Quote {
    const PURPOSE: &'static str = "quote";
    const LIFETIME: Duration = Duration::from_secs(60);
}

fn open() -> McpBuilder {
    Mcp::builder("open", "1").store(MemoryStore::new())
}

fn endpoint(builder: McpBuilder) -> Mcp {
    let tool = |name| Tool::new(name, "A tool.", async || "done");
    let app = App::new(Router::new().route("/notes", post("done"))).pass_header("x-shop");
    let tools = [
        tool("plain"),
        tool("keyed").idempotent(),
        tool("task").task(TaskSupport::WithFallback),
        tool("resumed").resumable(),
        Tool::new("handle", "", async |it: Handles| it.store(&Quote).await),
        Tool::route("routed", "", &app, Route::post("/notes")).idempotent(),
    ];
    let tools = tools.map(Tool::public).into_iter();
    let builder = builder.search(Search::new());
    let built = builder.build(tools.fold(McpRouter::new(), McpRouter::tool));
    built.unwrap()
}

fn arguments(tool: &str) -> Value {
    match tool {
        "keyed" | "routed" => json!({"idempotency_key": "k"}),
        _ => json!({}),
    }
}

#[track_caller]
fn assert_refused(reply: &TestReply) {
    let message = reply.error()["message"].to_string();
    assert_eq!(reply.status(), 403, "{message}");
    assert!(message.contains(FIX) && !message.contains("hunter2"));
}

async fn assert_served(client: &TestClient) {
    for tool in STATEFUL {
        let reply = client.call(tool, arguments(tool)).await;
        assert!(!reply.text().is_empty() && reply.result()["isError"] != true);
    }
}

#[tokio::test]
async fn a_call_that_stores_something_for_them_is_refused() {
    let client = TestClient::new(&endpoint(open()));
    for header in [
        "Cookie",
        "Authorization",
        "X-API-Key",
        "x_auth_token",
        "X-Shop-Token",
        "X-Forwarded-User",
        "X-Tenant-Id",
        "X-RapidAPI-Key",
        "X-Hub-Signature",
    ] {
        let client = client.clone().header(header, "hunter2");
        for tool in STATEFUL.into_iter().filter(|tool| *tool != "routed") {
            assert_refused(&client.call(tool, arguments(tool)).await);
        }
        assert_eq!(client.call("plain", json!({})).await.text(), "done");
    }
    let with_cookie = client.clone().header("cookie", "user=hunter2");
    let by_name = json!({"name": "keyed", "arguments": arguments("keyed")});
    assert_refused(&with_cookie.call("call_write_tool", by_name).await);
    assert_refused(&with_cookie.with_tasks().call("task", json!({})).await);

    for path in ["/mcp?apiKey=hunter2", "/mcp?key=hunter2"] {
        let in_url = client.clone().path(path);
        assert_refused(&in_url.call("keyed", arguments("keyed")).await);
    }
    let passed = client.clone().header("x-shop", "hunter2");
    assert_refused(&passed.call("routed", arguments("routed")).await);

    // No refusal used up the key.
    assert!(!client.call("keyed", arguments("keyed")).await.is_replay());
}

#[tokio::test]
async fn ordinary_headers_are_no_credentials() {
    let headers = [
        ("user-agent", "curl"),
        ("x-stainless-user-agent", "sdk"),
        ("sec-fetch-user", "?1"),
        ("x-request-id", "1"),
        ("idempotency-key", "1"),
        ("authorization", " "),
    ];
    let client = TestClient::new(&endpoint(open())).path("/mcp?utm_source=x");
    let with = |client: TestClient, (name, value)| client.header(name, value);
    assert_served(&headers.into_iter().fold(client, with)).await;
}

#[tokio::test]
async fn the_app_can_say_that_such_callers_are_anonymous() {
    let nobody = async || None::<Principal>;
    for builder in [open().anonymous(), protected().login(nobody).anonymous()] {
        assert_served(&TestClient::new(&endpoint(builder)).header("cookie", "a=b")).await;
    }
    // Here `anonymous` lets in callers with no token, and nothing has read the cookie.
    let client = TestClient::new(&endpoint(protected().anonymous()));
    assert_served(&client).await;
    let with_cookie = client.header("cookie", "a=b");
    assert_refused(&with_cookie.call("keyed", arguments("keyed")).await);
}

#[tokio::test]
async fn older_revisions_are_refused_too() {
    let app = endpoint(open().legacy(Legacy::v2025().sessionless())).router();
    for tool in STATEFUL.into_iter().filter(|tool| *tool != "routed") {
        let params = json!({"name": tool, "arguments": arguments(tool)});
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        let request = Request::post("/mcp")
            .header("host", "localhost")
            .header("content-type", "application/json")
            .header("mcp-protocol-version", "2025-06-18")
            .header("cookie", "user=ann");
        let reply = exchange(&app, request.body(body.to_string().into()).unwrap()).await;
        assert!(reply.body().contains(FIX), "{reply:?}");
    }
}

fn notes(layer: IdempotencyLayer) -> Router {
    Router::new().route("/notes", post("done").layer(layer))
}

async fn post_note(app: &Router, headers: &[(&str, &str)]) -> StatusCode {
    let mut request = Request::post("/notes");
    for (name, value) in headers {
        request = request.header(*name, *value);
    }
    let reply = exchange(app, request.body(Body::empty()).unwrap()).await;
    assert_eq!(reply.status() == 403, reply.body().contains(FIX));
    reply.status()
}

const KEY: (&str, &str) = ("idempotency-key", "k");
const COOKIE: (&str, &str) = ("cookie", "user=ann");

#[tokio::test]
async fn a_rest_route_replays_nothing_to_them() {
    let app = notes(endpoint(open()).idempotency_layer());
    assert_eq!(post_note(&app, &[KEY]).await, 200);
    assert_eq!(post_note(&app, &[KEY, COOKIE]).await, 403);
    assert_eq!(post_note(&app, &[COOKIE]).await, 200);

    let app = notes(endpoint(open().anonymous()).idempotency_layer());
    assert_eq!(post_note(&app, &[KEY, COOKIE]).await, 200);
}

#[tokio::test]
async fn a_layer_outside_the_login_cannot_tell_who_is_anonymous() {
    let ann = async || Principal::builder("app", "ann").build();
    let mcp = endpoint(open().login(ann).anonymous());
    let outside = Router::new()
        .route("/notes", post("done").layer(mcp.bearer_layer()))
        .route_layer(mcp.idempotency_layer());
    assert_eq!(post_note(&outside, &[KEY, COOKIE]).await, 403);
    let for_strangers = notes(mcp.idempotency_layer().anonymous());
    assert_eq!(post_note(&for_strangers, &[KEY, COOKIE]).await, 200);
    let inside = notes(mcp.idempotency_layer()).route_layer(mcp.bearer_layer());
    assert_eq!(post_note(&inside, &[KEY, COOKIE]).await, 200);
}
