//! A caller who may only read, on each way to a write.

use axum::body::Body;
use axum::routing::{get, post};
use axum::{Json, Router};
use http::Request;
use mcp_axum::auth::{ProtectedResource, Verifier, VerifyError};
use mcp_axum::layer::BearerLayer;
use mcp_axum::search::Search;
use mcp_axum::store::MemoryStore;
use mcp_axum::testing::{TestClient, TestReply};
use mcp_axum::toolset::Resolver;
use mcp_axum::{Mcp, McpBuilder, McpExtension, McpRouter, Principal, TaskSupport, Tool};
use serde_json::{Value, json};
use tower::ServiceExt;

/// Both tokens are Ada's.
struct Tokens;

impl Verifier for Tokens {
    async fn verify(&self, token: &str) -> Result<Principal, VerifyError> {
        Ok(Principal::builder("issuer", "ada")
            .build()
            .with_read_only(token == "reader"))
    }

    fn protected_resource(&self) -> Option<ProtectedResource> {
        ProtectedResource::new("http://localhost/mcp").ok()
    }
}

fn builder() -> McpBuilder {
    Mcp::builder("app", "1")
        .auth(Tokens)
        .store(MemoryStore::new())
}

fn tools() -> McpRouter {
    McpRouter::new()
        .tool(Tool::new("look", "Read a note.", async || "seen").read_only())
        .tool(Tool::new("wipe", "Wipe a note.", async || "wiped"))
}

fn clients(mcp: &Mcp) -> [TestClient; 2] {
    ["reader", "writer"].map(|token| TestClient::new(mcp).with_tasks().token(token))
}

fn names(list: &Value) -> Vec<&str> {
    let tools = list["tools"].as_array().unwrap().iter();
    tools.map(|tool| tool["name"].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_refused(reply: &TestReply) {
    assert_eq!(reply.status(), 403, "{}", reply.message());
    let challenge = reply.headers()["www-authenticate"].to_str().unwrap();
    assert!(challenge.contains(r#"error="insufficient_scope", scope="mcp-axum:write""#));
    assert!(reply.message().to_string().contains("only to read"));
}

#[tokio::test]
async fn what_may_write_is_unlisted_and_refused() {
    let method = |id: &str| {
        McpExtension::new(format!("com.example/{id}"))
            .method(format!("x/{id}"), async || Json(json!({})))
    };
    let shared = tools()
        .extension(method("wipe"))
        .extension(method("look").read_only());
    let mcp = builder().build(shared).unwrap();
    let [reader, writer] = clients(&mcp);
    for (client, listed) in [(&writer, &["look", "wipe"][..]), (&reader, &["look"])].repeat(2) {
        assert_eq!(
            names(client.request("tools/list", json!({})).await.result()),
            listed
        );
    }
    assert_eq!(reader.call("look", json!({})).await.text(), "seen");
    assert_refused(&reader.call("wipe", json!({})).await);
    reader.request("x/look", json!({})).await.result();
    assert_refused(&reader.request("x/wipe", json!({})).await);
    assert_eq!(writer.call("wipe", json!({})).await.text(), "wiped");
}

#[tokio::test]
async fn so_it_is_in_a_toolset_in_a_search_and_by_name() {
    let toolsets = Resolver::new(async |_| Ok(tools())).owner(|who| Some(who.subject().into()));
    let mcp = builder()
        .toolsets(toolsets)
        .search(Search::new())
        .build(McpRouter::new())
        .unwrap();
    let [reader, _] = clients(&mcp);
    let listed = reader.request("tools/list", json!({})).await;
    assert!(!names(listed.result()).contains(&"call_write_tool"));
    let found = reader.call("search_tools", json!({"query": "note"})).await;
    assert_eq!(names(found.structured()), ["look"]);
    assert_eq!(
        reader
            .call("call_read_tool", json!({"name": "look"}))
            .await
            .text(),
        "seen"
    );
    assert_refused(
        &reader
            .call("call_write_tool", json!({"name": "wipe"}))
            .await,
    );
    let disguised = reader.call("call_read_tool", json!({"name": "wipe"})).await;
    assert!(disguised.tool_error().contains("may write"));
}

#[tokio::test]
async fn a_reader_starts_answers_and_cancels_no_task_that_writes() {
    let endless =
        |name| Tool::new(name, "Waits.", std::future::pending::<()>).task(TaskSupport::Required);
    let tools = McpRouter::new()
        .tool(endless("report").read_only())
        .tool(endless("import"));
    let mcp = builder().build(tools).unwrap();
    let [reader, writer] = clients(&mcp);
    assert_refused(&reader.call("import", json!({})).await);
    let id =
        |created: TestReply| json!({"taskId": created.result()["taskId"], "inputResponses": {}});
    let import = id(writer.call("import", json!({})).await);
    for method in ["tasks/update", "tasks/cancel"] {
        assert_refused(&reader.request(method, import.clone()).await);
    }
    assert_eq!(
        writer.request("tasks/get", import).await.result()["status"],
        "working"
    );

    let report = id(reader.call("report", json!({})).await);
    reader
        .request("tasks/cancel", report.clone())
        .await
        .result();
    assert_eq!(
        reader.request("tasks/get", report).await.result()["status"],
        "cancelled"
    );
}

#[tokio::test]
async fn a_reader_only_reads_a_rest_route() {
    let mcp = builder().build(tools()).unwrap();
    // An endpoint that is stacked by hand goes by each tool. Another SDK's service would not.
    for (layer, at_the_endpoint) in [
        (mcp.bearer_layer(), 200),
        (mcp.bearer_layer().any_signed_in_caller(), 200),
        (BearerLayer::new(Tokens), 403),
    ] {
        let route = get(async || ())
            .post(async || ())
            .delete(async || ())
            .route_layer(layer);
        let app = Router::new()
            .route("/notes", route.clone())
            .route("/mcp", route.clone())
            .nest("/settings", Router::new().route("/mcp", route));
        for (token, method, path, status) in [
            ("reader", "GET", "/notes", 200),
            ("reader", "POST", "/notes", 403),
            ("reader", "DELETE", "/notes", 403),
            ("writer", "POST", "/notes", 200),
            ("reader", "POST", "/mcp", at_the_endpoint),
            ("writer", "POST", "/mcp", 200),
            ("reader", "POST", "/settings/mcp", 403),
        ] {
            let request = Request::builder()
                .method(method)
                .uri(path)
                .header("authorization", format!("Bearer {token}"));
            let reply = app
                .clone()
                .oneshot(request.body(Body::empty()).unwrap())
                .await
                .unwrap();
            assert_eq!(reply.status(), status, "{token} {method} {path}");
        }
    }
}

#[tokio::test]
async fn a_reader_reaches_an_endpoint_that_is_stacked_by_hand_and_nested() {
    let mcp = builder().path("/").build(tools()).unwrap();
    let routes = Router::new()
        .route("/", post(async || ()))
        .route_layer(mcp.bearer_layer());
    let app = Router::new()
        .nest("/mcp", routes.clone())
        .nest("/notes", routes);
    for (path, status) in [("/mcp", 200), ("/notes", 403)] {
        let request = Request::post(path).header("authorization", "Bearer reader");
        let reply = app.clone().oneshot(request.body(Body::empty()).unwrap());
        assert_eq!(reply.await.unwrap().status(), status, "{path}");
    }
}
