//! Named toolsets and the read-only view.

use mcp_axum::search::Search;
use mcp_axum::testing::TestClient;
use mcp_axum::{Mcp, TaskSupport, Tool};
use serde_json::json;

use crate::support::*;

fn endpoint() -> Mcp {
    let tickets = router([
        saying("close", "closed").idempotent(),
        saying("show", "shown").read_only(),
    ]);
    let slow = Tool::new("slow", "", async || wait(60.0).await).task(TaskSupport::Required);
    let shared = tickets.toolset("Tickets").merge(router([
        saying("bill", "billed").toolset("billing").scope("bill"),
        saying("wipe", "")
            .toolset("staff")
            .visible_if(|who| who.has_scope("staff")),
        Tool::idempotency_status("key_status"),
        Tool::task_status("task_status"),
        slow,
    ]));
    let own = for_acme(|| router([saying("own", "own").toolset("custom").read_only()]));
    let builder = in_memory().narrow_by_url().search(Search::new().pin_all());
    builder
        .toolsets(own)
        .build(shared.any_signed_in_caller())
        .unwrap()
}

fn at(mcp: &Mcp, query: &str) -> TestClient {
    client(mcp).with_tasks().path(format!("/mcp?{query}"))
}

#[tokio::test]
async fn the_url_picks_what_is_listed_and_found_however_it_is_written() {
    let mcp = endpoint();
    for (query, expected) in [
        ("other=1&read_only=false", "bill close own show"),
        ("toolsets=tickets", "close show"),
        ("toolsets=TICKETS%2C+billing,", "bill close show"),
        ("toolset=custom&toolsets[]=billing", "bill own"),
        ("read_only=true", "own show"),
        ("readOnly", "own show"),
        ("read-only=1&read_only=no&toolsets=tickets", "show"),
    ] {
        let (client, expected) = (at(&mcp, query), Vec::from_iter(expected.split(' ')));
        let mut tools = listed(&client).await;
        tools.retain(|name| !name.contains('_') && name != "slow");
        assert_eq!(tools, expected, "{query}");
        let mut tools = found(&client, "say").await;
        tools.sort();
        assert_eq!(tools, expected, "{query}");
    }
    assert_eq!(
        listed(&at(&mcp, "toolsets=tickets&read_only")).await,
        ["call_read_tool", "search_tools", "show"]
    );
}

#[tokio::test(start_paused = true)]
async fn no_way_leads_to_a_tool_outside_the_view() {
    let (mcp, key) = (endpoint(), json!({"idempotency_key": "k"}));
    assert_eq!(
        at(&mcp, "").call("close", key.clone()).await.text(),
        "closed"
    );
    let task = json!({"taskId": task_id(&at(&mcp, "").call("slow", json!({})).await)});
    for query in ["read_only=true", "toolsets=billing"] {
        let client = at(&mcp, query);
        assert_eq!(
            client.call("close", key.clone()).await.error()["message"],
            "unknown tool: close"
        );
        for caller in ["call_read_tool", "call_write_tool"] {
            let reply = client
                .call(caller, json!({"name": "close", "arguments": key}))
                .await;
            assert!(
                reply.message().to_string().contains("unknown tool: c"),
                "{reply:?}"
            );
        }
        for method in ["tasks/get", "tasks/cancel"] {
            assert_eq!(
                client.request(method, task.clone()).await.error()["code"],
                -32602
            );
        }
    }
    let reader = at(&mcp, "read_only=true");
    let status = reader
        .call(
            "key_status",
            json!({"tool": "close", "idempotency_key": "k"}),
        )
        .await;
    assert_eq!(status.tool_error(), "idempotent tool not found");
    assert_eq!(
        reader.call("task_status", json!({})).await.structured()["tasks"],
        json!([])
    );
    assert_eq!(
        at(&mcp, "").request("tasks/get", task).await.result()["status"],
        "working"
    );
    assert_eq!(
        at(&mcp, "toolsets=billing")
            .call("bill", json!({}))
            .await
            .status(),
        403
    );
}

#[tokio::test]
async fn a_mistake_in_the_url_is_named_and_shows_nothing_hidden() {
    let mcp = endpoint();
    for (query, expected) in [
        (
            "toolsets=tickets,tikets",
            "unknown toolset, `tikets`; choose from: billing, custom, tickets",
        ),
        (
            "toolsets=staff",
            "unknown toolset, `staff`; choose from: billing, custom, tickets",
        ),
        ("toolsets=", "must have 1 to 64 names"),
        ("read_only=ture", "must be `true` or `false`, not `ture`"),
    ] {
        for method in ["server/discover", "tools/list"] {
            let reply = at(&mcp, query).request(method, json!({})).await;
            assert_eq!(reply.status(), 400);
            assert!(
                reply.error()["message"]
                    .as_str()
                    .unwrap()
                    .contains(expected),
                "{reply:?}"
            );
        }
    }
    let stranger = client_as(&mcp, "u1/globex").path("/mcp?toolsets=custom");
    let reply = stranger.call("show", json!({})).await;
    assert!(
        reply.error()["message"]
            .as_str()
            .unwrap()
            .ends_with("from: billing, tickets")
    );
}

#[tokio::test]
async fn without_the_setting_the_query_is_the_apps_own() {
    let mcp = in_memory().build(router([saying("write", "")])).unwrap();
    assert_eq!(
        listed(&at(&mcp, "toolsets=x&read_only=true")).await,
        ["write"]
    );
    let error = in_memory()
        .build(router([saying("a", "").toolset("x")]))
        .unwrap_err();
    assert!(
        error.to_string().contains("add `.narrow_by_url()`"),
        "{error}"
    );
    let error = in_memory()
        .narrow_by_url()
        .build(router([saying("a", "").toolset("x,y")]))
        .unwrap_err();
    assert!(error.to_string().contains("1 to 64 characters"), "{error}");
}
