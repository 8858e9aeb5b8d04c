//! To a caller from whom it is hidden, an endpoint is the same with an entry as without it.

use mcp_axum::testing::TestClient;
use mcp_axum::{McpBuilder, McpRouter, Principal, Resource, Tool};
use serde_json::json;

use crate::support::*;

fn is_staff(who: &Principal) -> bool {
    who.tenant() == Some("staff")
}

/// Compares all that `connect`'s caller can see, with and without the `vault` entries.
async fn assert_absent(
    builder: fn() -> McpBuilder,
    vault: McpRouter,
    connect: fn(&mcp_axum::Mcp) -> TestClient,
) {
    let rest = || {
        // One entry a page, so that a cursor would give away a hidden entry after the last.
        let status = Tool::idempotency_status("status").public();
        (
            builder().anonymous().page_size(1),
            McpRouter::new().tool(status),
        )
    };
    let ((with, entries), (without, same_entries)) = (rest(), rest());
    let with = connect(&with.build(entries.merge(vault)).unwrap());
    let without = connect(&without.build(same_entries).unwrap());

    assert_eq!(lists(&with).await, lists(&without).await);
    let status = json!({"tool": "vault_write", "idempotency_key": "k"});
    let more = [
        ("server/discover", json!({})),
        ("tools/call", json!({"name": "vault", "arguments": 5})),
        ("tools/call", json!({"name": "vault_write"})),
        ("tools/call", json!({"name": "status", "arguments": status})),
    ];
    for (method, params) in uses("vault").into_iter().chain(more) {
        let hidden = with.request(method, params.clone()).await;
        let absent = without.request(method, params).await;
        assert_eq!(hidden.message(), absent.message());
        assert_eq!(
            (hidden.status(), hidden.headers()),
            (absent.status(), absent.headers())
        );
    }
    assert_eq!(
        subscribable(&with, &["vault://all", "vault://1/x"]).await,
        json!([])
    );
}

fn write() -> Tool {
    Tool::new("vault_write", "Write.", async || ()).idempotent()
}

fn for_staff() -> McpRouter {
    entries!("vault", visible_if(is_staff), scope("admin"))
        .tool(write().visible_if(is_staff).any_signed_in_caller())
}

#[tokio::test]
async fn a_predicate_hides_an_entry_even_from_a_caller_who_also_lacks_its_scope() {
    assert_absent(protected, for_staff(), |mcp| client(mcp, alice())).await;
}

#[tokio::test]
async fn a_predicate_hides_an_entry_from_anonymous_callers() {
    assert_absent(protected, for_staff(), TestClient::new).await;
}

#[tokio::test]
async fn a_missing_scope_hides_an_entry_on_request() {
    let vault = || entries!("vault", scope("admin")).tool(write().scope("admin"));
    let hiding = || protected().hide_unauthorized();
    assert_absent(hiding, vault(), |mcp| client(mcp, alice())).await;
    assert_absent(hiding, vault(), TestClient::new).await;
}

#[tokio::test]
async fn a_caller_who_passes_the_predicate_sees_and_uses_the_entry() {
    let mcp = protected().build(for_staff()).unwrap();
    let staff = client(&mcp, alice().tenant("staff").scopes(["admin"]));
    assert_eq!(times_listed(&staff, "vault").await, 4);
    for (method, params) in uses("vault") {
        assert_eq!(
            staff.request(method, params).await.result()["resultType"],
            "complete"
        );
    }
}

#[tokio::test]
async fn a_hidden_resource_leaves_no_gap_in_a_template_that_covers_it() {
    let resources = McpRouter::new()
        .resource(Resource::new("notes://plans", "plans", async || "secret").visible_if(is_staff))
        .resource(Resource::new("notes://{id}", "note", by_id));
    let client = client(&protected().build(resources).unwrap(), alice());
    assert_eq!(client.read("notes://plans").await.text(), "plans");
}

#[tokio::test]
async fn a_predicate_that_panics_lets_nobody_in() {
    let vault = entries!("vault", visible_if(|_| panic!("a faulty predicate")));
    let client = client(&protected().build(vault).unwrap(), alice());
    for (method, params) in uses("vault").into_iter().chain([("tools/list", json!({}))]) {
        assert_eq!(client.request(method, params).await.error()["code"], -32603);
    }
    assert_eq!(subscribable(&client, &["vault://all"]).await, json!([]));
}
