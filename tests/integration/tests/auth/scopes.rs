//! One declaration drives enforcement, the step-up challenge and the listing.

use axum::Json;
use mcp_axum::{Error, Mcp, McpRouter, Principal, Progress, TaskSupport, Tool};
use mcp_axum_oauth::OAuth;
use serde_json::json;

use crate::support::*;

fn vault() -> McpRouter {
    entries!("vault", scope("read"), scope("admin"))
}

fn step_up(scopes: &str) -> String {
    format!(r#"Bearer error="insufficient_scope", scope="{scopes}", {METADATA}"#)
}

#[tokio::test]
async fn a_missing_scope_is_a_403_that_names_all_that_are_needed() {
    let mcp = protected().build(vault()).unwrap();
    let weak = client(&mcp, alice().scopes(["read", "ADMIN", "admin:x"]));
    let strong = client(&mcp, alice().scopes(["admin", "read"]));
    for (method, params) in uses("vault") {
        let refused = weak.request(method, params.clone()).await;
        assert_eq!(refused.status(), 403, "{params}");
        assert_eq!(
            challenge(refused.headers()),
            step_up("read admin ADMIN admin:x")
        );
        assert_eq!(refused.message()["id"], 1);
        assert_eq!(
            strong.request(method, params).await.result()["resultType"],
            "complete"
        );
    }
    let uris = ["vault://all", "vault://1/x"];
    assert_eq!(subscribable(&weak, &uris).await, json!([]));
    assert_eq!(subscribable(&strong, &uris).await, json!(uris));
}

#[tokio::test]
async fn an_entry_stays_listed_for_a_step_up_unless_a_setting_hides_it() {
    let listing = protected().build(vault()).unwrap();
    assert_eq!(times_listed(&client(&listing, alice()), "vault").await, 4);

    let hiding = protected().hide_unauthorized().build(vault()).unwrap();
    assert_eq!(times_listed(&client(&hiding, alice()), "vault").await, 0);
    let strong = client(&hiding, alice().scopes(["read", "admin"]));
    assert_eq!(times_listed(&strong, "vault").await, 4);
    assert!(
        lists(&strong)
            .await
            .iter()
            .all(|list| list["cacheScope"] == "private")
    );
}

#[tokio::test]
async fn the_scope_is_checked_before_the_arguments() {
    let tools = McpRouter::new().tool(Tool::new("find", "Find.", by_id).scope("read"));
    let client = client(&protected().build(tools).unwrap(), alice());
    assert_eq!(client.call("find", json!({"id": 5})).await.status(), 403);
}

#[tokio::test]
async fn an_implied_scope_counts() {
    let oauth = OAuth::builder(RESOURCE).issuer(ISSUER.issuer());
    let oauth = oauth.implies("admin", ["read"]).build_lazy().unwrap();
    let mcp = Mcp::builder("auth", "1")
        .auth(oauth)
        .build(vault())
        .unwrap();
    for (scope, status) in [("admin", 200), ("read", 403)] {
        let client = client(&mcp, alice().scopes([scope]));
        assert_eq!(client.call("vault", json!({})).await.status(), status);
    }
}

#[tokio::test]
async fn an_entry_added_while_running_is_guarded_too() {
    let mcp = protected().build(McpRouter::new()).unwrap();
    mcp.catalogue().add(vault()).unwrap();
    assert_eq!(
        client(&mcp, alice())
            .call("vault", json!({}))
            .await
            .status(),
        403
    );
}

async fn open_project(who: Principal, Json(Id { id }): Json<Id>) -> Result<String, Error> {
    who.require_scope(&format!("project:{id}"))?;
    Ok(id)
}

#[tokio::test]
async fn a_handler_can_demand_a_scope_that_depends_on_its_arguments() {
    let tool = Tool::new("open", "Open a project.", open_project).idempotent();
    let mcp = protected().build(McpRouter::new().tool(tool)).unwrap();
    let open = async |scope, id: &str| {
        let client = client(&mcp, alice().scopes([scope]));
        client
            .call("open", json!({"id": id, "idempotency_key": "k"}))
            .await
    };

    let refused = open("project:a", "b").await;
    assert_eq!(refused.status(), 403);
    assert_eq!(challenge(refused.headers()), step_up("project:b project:a"));
    // An argument cannot ask for a second scope, or add a parameter or a header.
    let crafted = open("project:a", "b admin\", x=\"\r\n").await;
    assert_eq!(
        challenge(crafted.headers()),
        step_up("project:b?admin?,?x=??? project:a")
    );
    // The refusals left the key unused, so the call goes ahead after the step-up.
    assert_eq!(open("project:b", "b").await.text(), "b");
}

#[tokio::test]
async fn a_scope_demanded_after_the_stream_began_still_stops_the_call() {
    let late = async |who: Principal, progress: Progress| {
        progress.report(1.0, None).await;
        tokio::task::yield_now().await;
        who.require_scope("admin").map(|()| "secret")
    };
    let tools = McpRouter::new().tool(Tool::new("late", "Check late.", late));
    let client = client(&protected().build(tools).unwrap(), alice());
    let reply = client.call("late", json!({})).await;
    assert_eq!(reply.status(), 200);
    assert_eq!(
        reply.error()["message"],
        "the token lacks a scope; this needs: admin"
    );
}

#[test]
fn a_declaration_that_cannot_work_is_a_build_error() {
    let open = || Mcp::builder("auth", "1");
    for (builder, router, fix) in [
        (open(), vault(), ".auth("),
        (
            open().anonymous(),
            entries!("vault", visible_if(|_| true)),
            ".auth(",
        ),
        (
            protected(),
            entries!("vault", scope("read write")),
            "once for each",
        ),
        (protected(), entries!("vault", public()), ".anonymous()"),
        (
            protected().anonymous(),
            entries!("vault", public(), scope("read")),
            "remove one",
        ),
    ] {
        let error = builder.build(router).unwrap_err().to_string();
        assert!(error.contains("vault") && error.contains(fix), "{error}");
    }
}

#[tokio::test]
async fn a_weaker_token_of_the_same_user_cannot_fetch_an_earlier_result() {
    let tool = Tool::new("export", "Export.", async || "secret").idempotent();
    let tools = McpRouter::new()
        .tool(tool.task(TaskSupport::Optional).scope("admin"))
        .tool(Tool::idempotency_status("status"));
    let mcp = protected().build(tools).unwrap();
    let strong = client(&mcp, alice().scopes(["admin"])).with_tasks();
    let key = json!({"idempotency_key": "k"});
    let asked = json!({"tool": "export", "idempotency_key": "k"});
    let started = strong.call("export", key.clone()).await;

    let weak = client(&mcp, alice()).with_tasks();
    for (method, params) in [
        ("tools/call", json!({"name": "export", "arguments": key})),
        ("tools/call", json!({"name": "status", "arguments": asked})),
        ("tasks/get", json!({"taskId": started.result()["taskId"]})),
    ] {
        let refused = weak.request(method, params.clone()).await;
        assert_eq!(challenge(refused.headers()), step_up("admin"));
        assert_eq!(strong.request(method, params).await.status(), 200);
    }
}
