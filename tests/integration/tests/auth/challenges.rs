//! The challenges of RFC 6750, from the endpoint and from REST routes.

use axum::Router;
use axum::routing::get as route;
use http::StatusCode;
use mcp_axum::layer::BearerLayer;
use mcp_axum::{Mcp, McpRouter, Principal, Tool};
use mcp_axum_oauth::OAuth;
use serde_json::json;

use crate::support::*;

fn behind(layer: BearerLayer) -> Router {
    let name =
        async |who: Option<Principal>| who.map(|who| who.subject().to_owned()).unwrap_or_default();
    Router::new().route("/me", route(name).route_layer(layer))
}

#[tokio::test]
async fn without_a_bearer_token_the_challenge_has_no_error() {
    let app = protected().build(whoami()).unwrap().router();
    let token = alice().sign();
    for request in [
        get("/mcp"),
        get("/mcp").header("authorization", "Basic YTpi"),
        get("/mcp").header("authorization", format!("Token {token}")),
        get("/mcp").header("authorization", format!("Bearer{token}")),
        get("/mcp").header("authorization", &token),
        get(&format!("/mcp?access_token={token}")),
    ] {
        let reply = call(&app, request, "whoami").await;
        assert_eq!(reply.status(), 401);
        assert_eq!(challenge(reply.headers()), format!("Bearer {METADATA}"));
    }
}

#[tokio::test]
async fn two_authorization_headers_are_a_bad_request() {
    let app = protected().build(whoami()).unwrap().router();
    let request = get("/mcp").header("authorization", bearer(alice()));
    let request = request.header("authorization", bearer(ISSUER.token("bob")));
    let reply = call(&app, request, "whoami").await;
    assert_eq!(reply.status(), 400);
    assert!(challenge(reply.headers()).contains(r#"error="invalid_request""#));
}

#[tokio::test]
async fn the_first_challenge_names_the_scopes_to_start_with() {
    let oauth = OAuth::builder(RESOURCE).issuer(ISSUER.issuer());
    let oauth = oauth.scopes(["read", "list"]).build_lazy().unwrap();
    let reply = send(&behind(BearerLayer::new(oauth)), get("/me")).await;
    let expected = format!(r#"Bearer {METADATA}, scope="read list""#);
    assert_eq!(challenge(reply.headers()), expected);
}

#[tokio::test]
async fn a_route_can_require_scopes_as_a_tool_does() {
    let layer = protected().build(whoami()).unwrap().bearer_layer();
    let app = behind(layer.clone().optional().scope("read").scope("write"));
    let with = |scopes: &[&str]| {
        get("/me").header("authorization", bearer(alice().scopes(scopes.to_vec())))
    };

    let bare = send(&app, get("/me")).await;
    assert_eq!(bare.status(), 401);
    assert_eq!(
        challenge(bare.headers()),
        format!(r#"Bearer scope="read write", {METADATA}"#)
    );
    let weak = send(&app, with(&["read"])).await;
    assert_eq!(weak.status(), 403);
    assert_eq!(
        challenge(weak.headers()),
        format!(r#"Bearer error="insufficient_scope", scope="read write", {METADATA}"#)
    );
    assert_eq!(send(&app, with(&["write", "read"])).await.body(), "alice");
    // The layer that it was made from is unchanged.
    assert_eq!(send(&behind(layer), with(&[])).await.body(), "alice");
}

#[tokio::test]
async fn an_optional_layer_lets_in_no_token_but_not_a_bad_one() {
    let app = behind(BearerLayer::new(ISSUER.oauth()).optional());
    let anonymous = send(&app, get("/me")).await;
    assert_eq!(
        (anonymous.status().as_u16(), &**anonymous.body()),
        (200, "")
    );
    let bad = get("/me").header("authorization", "Bearer bad");
    assert_eq!(send(&app, bad).await.status(), 401);
}

#[tokio::test]
async fn a_route_fails_closed_without_its_layer_or_its_verifier() {
    let request = || get("/me").header("authorization", bearer(alice()));
    let unlayered = Router::new().route("/me", route(async |_: Principal| "secret"));
    assert_eq!(send(&unlayered, request()).await.status(), 401);

    let open = Mcp::builder("open", "1").build(whoami()).unwrap();
    assert_eq!(
        send(&behind(open.bearer_layer()), request()).await.status(),
        401
    );
}

#[tokio::test]
async fn the_apps_own_401_and_plain_403_are_no_challenge_for_a_signed_in_caller() {
    let tools = McpRouter::new()
        .tool(Tool::new("gone", "Refuse.", async || {
            StatusCode::UNAUTHORIZED
        }))
        .tool(Tool::new("no", "Refuse.", async || {
            (StatusCode::FORBIDDEN, "Not on Sundays.")
        }));
    let client = client(&protected().build(tools).unwrap(), alice());

    let gone = client.call("gone", json!({})).await;
    assert!(gone.tool_error().contains("401 Unauthorized"));
    assert!(!gone.headers().contains_key("www-authenticate"));
    assert_eq!(
        client.call("no", json!({})).await.tool_error(),
        "Not on Sundays."
    );
}

#[tokio::test]
async fn a_token_that_is_not_ascii_is_invalid() {
    let request = get("/me").header("authorization", &b"Bearer caf\xe9"[..]);
    let reply = send(&behind(BearerLayer::new(ISSUER.oauth())), request).await;
    assert_eq!(reply.status(), 401);
    assert!(challenge(reply.headers()).contains("not ASCII"));
}

#[tokio::test]
async fn a_step_up_keeps_the_scopes_that_the_token_has() {
    let tool = mcp_axum::Tool::new("purge", "Purge.", async || ());
    let tools = mcp_axum::McpRouter::new().tool(tool.scope("write").scope("admin"));
    let mcp = protected().build(tools).unwrap();
    let client = client(&mcp, alice().scopes(["read", "write"]));
    let refused = client.call("purge", serde_json::json!({})).await;
    let challenge = challenge(refused.headers());
    assert!(
        challenge.contains(r#"scope="write admin read""#),
        "{challenge}"
    );
}
