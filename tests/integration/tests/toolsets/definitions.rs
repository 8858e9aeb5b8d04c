//! What a customer may write, and what becomes of a mistake.

use mcp_axum::apps::View;
use mcp_axum::{Limits, McpExtension, McpRouter, Resource, Tool};
use serde_json::{Map, Value, json};

use crate::support::*;

fn with_schema(schema: Value) -> McpRouter {
    router([saying("bad", "").input_schema(schema)])
}

fn with_property(schema: Value) -> McpRouter {
    with_schema(json!({"type": "object", "properties": {"a": schema}}))
}

/// Thirty lines that take a billion steps to check.
fn doubling() -> Value {
    let next = |n: usize| json!({"$ref": format!("#/$defs/d{n}")});
    let mut all: Map<_, _> = (0..15)
        .map(|n| (format!("d{n}"), json!({"allOf": vec![next(n + 1); 4]})))
        .collect();
    all.insert("d15".into(), json!({}));
    json!({"type": "object", "$defs": all, "$ref": "#/$defs/d0"})
}

fn resource(uri: &str) -> Resource {
    Resource::new(uri, "note", async || "text")
}

#[test]
fn the_author_is_told_of_each_mistake_before_saving() {
    let shared = router([saying("shared", "")]).resource(resource("notes://{id}"));
    let builder = builder().limits(Limits::default().toolset_size(4 << 20));
    let toolsets = builder
        .toolsets(for_acme(McpRouter::new))
        .build(shared)
        .unwrap()
        .toolsets();
    let fine = json!({"type": "object", "$defs": {"id": {"type": "string", "pattern": "^\\w{1,64}$"}},
        "properties": {"id": {"$ref": "#/$defs/id"}, "pattern": {"type": "string", "default": "(?=x)"},
            "phone": {"pattern": "^\\(?m(?:a|b)$"}}});
    assert_eq!(toolsets.check(with_schema(fine)), Ok(()));
    for (toolset, expected) in [
        (router([saying("a b", "")]), "a tool's name must be"),
        (
            router([saying("shared", "")]),
            "the server has one of that name",
        ),
        (
            McpRouter::new().resource(resource("notes://7")),
            "the server has one of that name",
        ),
        (router([saying("a", ""), saying("a", "")]), "defined twice"),
        (
            with_property(json!({"type": "text"})),
            "its schema is not valid",
        ),
        (
            with_property(json!({"$ref": "https://example.com/schema"})),
            "no place in it",
        ),
        (with_property(json!({"$ref": "#"})), "refers to itself"),
        (
            with_property(json!({"$dynamicRef": "#a"})),
            "use only `$ref`",
        ),
        (
            with_property(json!({"pattern": "^((?=a)a+)+$"})),
            "looks around",
        ),
        (
            with_property(json!({"pattern": "(.{1000}){1000}"})),
            "too large",
        ),
        (
            with_property(json!({"pattern": r"\pL".repeat(400)})),
            "longer than 1024",
        ),
        (
            with_property(json!({"pattern": r"(?i:[\x00-\x{10FFFF}])"})),
            "sets a flag",
        ),
        (
            router([saying("a", "").view(View::new("ui://a", " "))]),
            "its HTML is empty",
        ),
        (with_schema(doubling()), "more than 10000 parts"),
        (
            router([saying("a", "").output_schema(doubling())]),
            "more than 10000 parts",
        ),
        (router([saying("a", "").resumable()]), "call `with_tasks`"),
        (
            McpRouter::new().resource(resource("a://b").cache_shared()),
            "remove `cache_shared`",
        ),
        (
            McpRouter::new().extension(McpExtension::new("a/b")),
            "endpoint's own router",
        ),
        (
            router((0..1000).map(|n| saying(&format!("t{n}"), ""))),
            "toolset_size",
        ),
    ] {
        let mistake = toolsets.check(toolset).unwrap_err().to_string();
        assert!(mistake.contains(expected), "{expected}: {mistake}");
    }
}

#[tokio::test]
async fn a_saved_mistake_breaks_nothing_else_and_the_servers_name_wins() {
    let hidden = || {
        saying("secret", "")
            .input_schema(json!(5))
            .visible_if(|_| false)
    };
    let own = move || {
        with_property(json!(5)).merge(router([
            hidden(),
            saying("shared", "own"),
            saying("good", "ok"),
        ]))
    };
    let mcp = builder()
        .toolsets(for_acme(own))
        .build(router([saying("shared", "all")]))
        .unwrap();
    let client = client(&mcp);
    assert_eq!(listed(&client).await, ["good", "shared"]);
    assert_eq!(
        (said(&client, "good").await, said(&client, "shared").await),
        ("ok".into(), "all".into())
    );
    let reply = client.call("bad", json!({})).await;
    assert!(
        reply.error()["message"]
            .as_str()
            .unwrap()
            .contains("has a bad definition: its schema"),
        "{reply:?}"
    );
    assert_unknown(&client, "secret").await;

    mcp.catalogue()
        .add(router([saying("good", "").visible_if(|_| false)]))
        .unwrap();
    assert_eq!(listed(&client).await, ["shared"]);
    assert_unknown(&client, "good").await;
}

#[tokio::test]
async fn a_toolset_past_its_size_is_an_error_and_no_shorter_list() {
    let own = || router([Tool::new("long", "word ".repeat(100_000), async || "")]);
    let builder = builder().limits(Limits::default().toolset_size(1 << 20));
    let mcp = builder
        .toolsets(for_acme(own))
        .build(router([saying("shared", "all")]))
        .unwrap();
    let reply = client(&mcp).request("tools/list", json!({})).await;
    assert_eq!(reply.error()["data"]["limit"], "toolset_size");
    assert_eq!(said(&client(&mcp), "shared").await, "all");
    assert_eq!(listed(&client_as(&mcp, "u1/globex")).await, ["shared"]);
}

#[tokio::test]
async fn a_customers_schema_cannot_make_a_call_take_long() {
    let own = || {
        let items = json!({"allOf": vec![json!({"minimum": 0}); 3000]});
        let (many, nested) = (
            json!({"items": items}),
            json!({"not": {"pattern": "^(a|aa|b++)*c|a!$"}}),
        );
        with_schema(json!({"type": "object", "properties": {"many": many, "nested": nested}}))
    };
    let client = client(
        &builder()
            .toolsets(for_acme(own))
            .build(McpRouter::new())
            .unwrap(),
    );
    let refusal = async |arguments| {
        client.call("bad", arguments).await.result()["content"][0]["text"].clone()
    };
    assert_eq!(refusal(json!({"many": vec![1; 100]})).await, "");
    assert_eq!(
        refusal(json!({"many": vec![1; 10_000]})).await,
        "Invalid arguments: a schema of 3006 parts takes a request of at most 11162 bytes"
    );
    // Listing these faults would take 9 million of them.
    assert_eq!(
        refusal(json!({"many": vec![-1; 3000]})).await,
        "Invalid arguments: it does not fit the schema, which is too large to say why for more than 43 values"
    );
    // An engine that backtracks gives up before it finds this match.
    assert_ne!(refusal(json!({"nested": "a".repeat(64) + "!"})).await, "");
}

#[tokio::test]
async fn a_customers_output_schema_is_bounded_as_an_input_schema_is() {
    let own = || {
        let items = json!({"allOf": vec![json!({"minimum": 0}); 3000]});
        let schema = json!({"type": "object", "properties": {"many": {"items": items}}});
        let echo = async |axum::Json(all): axum::Json<serde_json::Value>| axum::Json(all);
        router([mcp_axum::Tool::new("echo", "", echo).output_schema(schema)])
    };
    let builder = builder().toolsets(for_acme(own));
    let client = client(&builder.build(McpRouter::new()).unwrap());
    let echo = async |count| client.call("echo", json!({"many": vec![1; count]})).await;
    assert_eq!(echo(100).await.structured()["many"][99], 1);
    assert_eq!(
        echo(10_000).await.error()["message"],
        "passed the result_size limit of 11169 bytes, for an output schema of 3004 parts"
    );
}

#[tokio::test]
async fn a_tenants_view_is_served_to_that_tenant_alone() {
    let own = || router([saying("chart", "").view(View::new("ui://chart", "<p>acme</p>"))]);
    let mcp = builder()
        .toolsets(for_acme(own))
        .build(McpRouter::new())
        .unwrap();
    let read = async |token| {
        client_as(&mcp, token)
            .request("resources/read", json!({"uri": "ui://chart"}))
            .await
    };
    assert_eq!(
        read("u1/acme").await.result()["contents"][0]["text"],
        "<p>acme</p>"
    );
    assert_eq!(read("u1/globex").await.error()["code"], -32602);
}
