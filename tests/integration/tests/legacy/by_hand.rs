//! Older requests to an endpoint that is stacked or called by hand.

use axum::Router;
use axum::body::{Body, to_bytes};
use http::Request;
use mcp_axum::{Mcp, McpRouter, Tool};
use mcp_axum_legacy::Legacy;
use serde_json::json;
use tower::{Layer, ServiceExt};

fn endpoint() -> Mcp {
    let tools = McpRouter::new().tool(Tool::new("work", "Work.", async || "worked"));
    let builder = Mcp::builder("tests", "1").legacy(Legacy::v2025().sessionless());
    builder.build(tools).unwrap()
}

async fn call(app: Router) -> String {
    let body =
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "work"}});
    let request = Request::post("/mcp")
        .header("host", "localhost")
        .header("content-type", "application/json")
        .header("mcp-protocol-version", "2025-06-18");
    let request = request.body(Body::from(body.to_string())).unwrap();
    let reply = app.oneshot(request).await.unwrap().into_body();
    String::from_utf8(to_bytes(reply, 1 << 20).await.unwrap().into()).unwrap()
}

#[tokio::test]
async fn a_request_keeps_its_endpoint_alive() {
    let app = endpoint().router();
    let reply = call(app).await;
    assert!(reply.contains("worked"), "{reply}");
}

#[tokio::test]
async fn they_skip_the_later_layers_only_where_that_is_asked_for() {
    let mcp = endpoint();
    for (layer, is_served) in [
        (mcp.version_layer(), false),
        (mcp.version_layer_with_older_revisions(), true),
    ] {
        let reply = call(Router::new().route_service("/mcp", layer.layer(mcp.service()))).await;
        assert_eq!(reply.contains("worked"), is_served, "{reply}");
    }
}
