//! The user's choice of read-only access. What the endpoint then refuses is tested with the endpoint.

use mcp_axum::testing::TestClient;
use mcp_axum::{Mcp, McpRouter, Tool};
use mcp_axum_signin::{Client, SignIn};
use serde_json::json;

use crate::support::*;

const PRESELECTED: &str = r#"name="access" value="read" checked"#;

#[tokio::test]
async fn with_no_scopes_a_reader_is_refused_a_write_and_asks_again() {
    let settings = SignIn::builder(ORIGIN).client(Client::new("fixed", "Fixed", [CALLBACK]));
    let app = App::with(with_login(settings.on_refresh(async |user| user))).await;
    let tools = McpRouter::new()
        .tool(Tool::new("look", "Reads.", async || "seen").read_only())
        .tool(Tool::new("wipe", "Writes.", async || "wiped"));
    let mcp = Mcp::builder("app", "1")
        .auth(app.sign_in.verifier())
        .build(tools)
        .unwrap();
    let call = async |tokens: &Reply, tool| {
        TestClient::new(&mcp)
            .token(&tokens.text("access_token"))
            .call(tool, json!({}))
            .await
    };

    let page = app.authorize("alice", &[]).await;
    assert!(!page.body.contains(PRESELECTED));
    let reader = app.allow(&page, "alice", &[("access", " Read")]).await;
    assert_eq!(call(&reader, "look").await.text(), "seen");
    let refusal = call(&reader, "wipe").await;
    let challenge = refusal.headers()["www-authenticate"].to_str().unwrap();
    let scope = challenge
        .split(r#" scope=""#)
        .nth(1)
        .unwrap()
        .split('"')
        .next();
    let more = [("scope", scope.unwrap())];
    assert_eq!(
        call(&app.refresh(&reader, &more).await, "wipe")
            .await
            .status(),
        403
    );

    app.authorize("alice", &[]).await.assert_says(PRESELECTED);
    let page = app.authorize("alice", &more).await;
    assert!(!page.body.contains(PRESELECTED));
    let writer = app.allow(&page, "alice", &[("access", "write")]).await;
    assert_eq!(call(&writer, "wipe").await.text(), "wiped");
    assert_eq!(call(&reader, "wipe").await.status(), 403);
}

#[tokio::test]
async fn a_choice_that_is_not_understood_grants_nothing() {
    let app = App::new().await;
    let ticket = app.authorize("alice", &[]).await.attribute("value");
    for choice in ["access=readonly", "access=read&access=write"] {
        let form = format!("ticket={ticket}&decision=allow&{choice}");
        let reply = app
            .send("POST", "/oauth/consent", &[("cookie", "alice")], form)
            .await;
        reply.assert_stops("invalid_request");
    }
}
