//! A list's first page is kept for each view of it, and must never reach another view.

use mcp_axum::operation::{Next, from_fn};
use mcp_axum::{Limits, Mcp, McpRouter, Prompt, Resource, Tool};
use serde_json::json;

use crate::support::{Counter, builder, client_as};

fn scoped(count: usize) -> McpRouter {
    let tools = (0..count)
        .map(|n| Tool::new(format!("s{n:02}"), "", async || "").scope(format!("s{n:02}")));
    tools.fold(McpRouter::new(), McpRouter::tool)
}

async fn listed(mcp: &Mcp, scopes: &[String]) -> Vec<String> {
    let reply = client_as(mcp, &format!("u1/acme/{}", scopes.join("/")))
        .request("tools/list", json!({}))
        .await;
    reply.result()["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["name"].as_str().unwrap().to_owned())
        .collect()
}

#[tokio::test]
async fn each_caller_gets_its_own_view_however_many_there_are() {
    // Around the most sets of scopes that a view can tell apart.
    for count in [3, 64, 65] {
        let mcp = builder().hide_unauthorized().build(scoped(count)).unwrap();
        for n in (0..count).chain(0..count) {
            let scopes = [format!("s{n:02}")];
            assert_eq!(listed(&mcp, &scopes).await, scopes);
            assert!(listed(&mcp, &[]).await.is_empty());
        }
    }
}

#[tokio::test]
async fn a_change_or_a_predicate_is_seen_at_once() {
    let (mcp, scopes) = (builder().build(scoped(2)).unwrap(), []);
    assert_eq!(listed(&mcp, &scopes).await, ["s00", "s01"]);
    mcp.catalogue().remove_tool("s00");
    assert_eq!(listed(&mcp, &scopes).await, ["s01"]);

    let switch = Counter::default();
    let seen = switch.clone();
    mcp.catalogue()
        .add(
            McpRouter::new().tool(
                Tool::new("late", "", async || "")
                    .read_only()
                    .visible_if(move |_| seen.get() > 0),
            ),
        )
        .unwrap();
    assert_eq!(listed(&mcp, &scopes).await, ["s01"]);
    switch.add();
    assert_eq!(listed(&mcp, &scopes).await, ["late", "s01"]);
}

#[tokio::test]
async fn a_list_is_answered_alike_with_and_without_a_layer() {
    let entries = || {
        let fussy = Tool::new("fussy", "", async || "").visible_if(|who| {
            assert_ne!(who.subject(), "unlucky");
            true
        });
        scoped(3)
            .tool(fussy)
            .prompt(Prompt::new("long", "x".repeat(2000), async || ""))
            .resource(Resource::new("file:///a", "a", async || ""))
    };
    let layered = entries().layer(from_fn(|operation, next: Next| next.run(operation)));
    let endpoints = [entries(), layered].map(|router| {
        let limits = Limits::default().result_size(1024);
        builder()
            .limits(limits)
            .build(router.any_signed_in_caller())
            .unwrap()
    });
    let long_token = json!({"_meta": {"progressToken": "x".repeat(10_000)}});
    for (who, method, params, succeeds) in [
        ("u1", "tools/list", json!({}), true),
        ("u1", "resources/list", json!({}), true),
        ("u1", "resources/templates/list", json!({}), true),
        ("u1", "prompts/list", json!({}), false),
        ("u1", "tools/list", json!({"cursor": "made up"}), false),
        ("u1", "tools/list", long_token, false),
        ("unlucky", "tools/list", json!({}), false),
    ] {
        let mut replies = Vec::new();
        for mcp in &endpoints {
            let client = client_as(mcp, &format!("{who}/acme/"));
            let reply = client.request(method, params.clone()).await;
            let message = reply.message();
            let code = message["error"]["code"].clone();
            replies.push((reply.status(), message["result"].clone(), code));
        }
        assert_eq!(replies[0], replies[1], "{method} {params}");
        assert_eq!(replies[0].1.is_object(), succeeds, "{method} {params}");
    }
}
