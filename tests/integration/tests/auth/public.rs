//! Public and protected entries on one endpoint.

use mcp_axum::Mcp;
use mcp_axum::testing::TestClient;
use serde_json::json;

use crate::support::*;

fn mixed() -> Mcp {
    let entries = entries!("menu", public())
        .merge(entries!("account"))
        .merge(entries!("vault", scope("admin")));
    protected()
        .anonymous()
        .build(entries.any_signed_in_caller())
        .unwrap()
}

#[tokio::test]
async fn an_anonymous_caller_uses_only_what_is_marked_public() {
    let anonymous = TestClient::new(&mixed());
    for (method, params) in uses("menu") {
        assert_eq!(
            anonymous.request(method, params).await.result()["resultType"],
            "complete"
        );
    }
    for (name, scope) in [("account", ""), ("vault", r#"scope="admin", "#)] {
        assert_eq!(times_listed(&anonymous, name).await, 4);
        for (method, params) in uses(name) {
            let reply = anonymous.request(method, params).await;
            assert_eq!(reply.status(), 401);
            assert_eq!(
                challenge(reply.headers()),
                format!("Bearer {scope}{METADATA}")
            );
        }
    }
    let uris = ["menu://all", "account://all", "vault://all"];
    assert_eq!(subscribable(&anonymous, &uris).await, json!(["menu://all"]));
}

#[tokio::test]
async fn a_token_adds_the_protected_entries() {
    let client = client(&mixed(), alice());
    for (tool, status) in [("menu", 200), ("account", 200), ("vault", 403)] {
        assert_eq!(client.call(tool, json!({})).await.status(), status);
    }
}

#[tokio::test]
async fn a_bad_token_is_not_taken_for_none() {
    let client = client(&mixed(), alice().claim("exp", 1));
    assert_eq!(client.call("menu", json!({})).await.status(), 401);
}

#[tokio::test]
async fn nothing_is_public_unless_that_is_asked_for() {
    let anonymous = TestClient::new(&protected().build(whoami()).unwrap());
    for method in [
        "server/discover",
        "tools/list",
        "subscriptions/listen",
        "no/such",
    ] {
        assert_eq!(anonymous.request(method, json!({})).await.status(), 401);
    }
}

#[tokio::test]
async fn the_layer_for_routes_still_needs_a_token() {
    let route = axum::routing::get(async || "secret").route_layer(mixed().bearer_layer());
    let app = axum::Router::new().route("/orders", route);
    assert_eq!(send(&app, get("/orders")).await.status(), 401);
}
