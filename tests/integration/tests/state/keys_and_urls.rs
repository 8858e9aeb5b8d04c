//! A call at another URL of the endpoint is no retry.

use axum::Router;
use axum::extract::RawQuery;
use mcp_axum::store::MemoryStore;
use mcp_axum::testing::TestClient;
use mcp_axum::{Mcp, McpRouter, Tool};
use serde_json::json;

#[tokio::test]
async fn a_key_is_not_replayed_under_another_tenants_path() {
    let plain = Tool::new("plain", "Write.", async || "done").idempotent();
    let query = async |RawQuery(query): RawQuery| query.unwrap_or_default();
    let reading = Tool::new("reading", "Write.", query)
        .idempotent()
        .reads_endpoint_url();
    let builder = Mcp::builder("tests", "1").store(MemoryStore::new());
    let mcp = builder
        .build(McpRouter::new().tool(plain).tool(reading))
        .unwrap();
    let client = TestClient::new(&mcp).through(Router::new().nest("/{tenant}", mcp.router()));
    let call = async |tool, path| {
        let client = client.clone().path(path);
        client.call(tool, json!({"idempotency_key": "k"})).await
    };
    for (tool, same, other) in [
        ("plain", "/acme/mcp?shop=2", "/globex/mcp?shop=1"),
        ("reading", "/acme/mcp?shop=1", "/acme/mcp?shop=2"),
    ] {
        assert!(!call(tool, "/acme/mcp?shop=1").await.is_replay());
        assert!(call(tool, same).await.is_replay());
        let refused = call(tool, other).await;
        assert!(refused.tool_error().contains("key"), "{refused:?}");
    }
}
