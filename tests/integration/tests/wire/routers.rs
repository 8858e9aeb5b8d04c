//! Composing routers, listing their entries, and changing them while they run.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use mcp_axum::testing::TestClient;
use mcp_axum::{Icon, McpExtension, McpRouter, Prompt, Resource, Tool};
use mcp_axum_protocol::code;
use serde_json::{Value, json};

use crate::support::{OneToken, Server, TOKEN, builder, client, rpc};

fn named(name: &'static str) -> McpRouter {
    McpRouter::new()
        .tool(Tool::new(name, "A tool.", async move || name))
        .prompt(Prompt::new(name, "A prompt.", async move || name))
        .resource(Resource::new(
            format!("test://{name}"),
            name,
            async move || name,
        ))
        .resource(Resource::new(
            format!("test://{name}/{{id}}"),
            name,
            async move || name,
        ))
}

const LISTS: [(&str, &str); 4] = [
    ("tools/list", "tools"),
    ("prompts/list", "prompts"),
    ("resources/list", "resources"),
    ("resources/templates/list", "resourceTemplates"),
];

async fn page(
    client: &TestClient,
    (method, member): (&str, &str),
    cursor: &Value,
) -> (Value, Value) {
    let reply = client.request(method, json!({"cursor": cursor})).await;
    let entries = reply.result()[member].as_array().unwrap();
    let names = entries.iter().map(|entry| entry["name"].clone()).collect();
    (names, reply.result()["nextCursor"].clone())
}

#[tokio::test]
async fn nesting_prefixes_tools_and_prompts_but_not_resources() {
    let inner = McpRouter::new().nest("v1.", named("b"));
    let client = client(named("a").nest("shop", inner));
    for list in &LISTS[..2] {
        assert_eq!(
            page(&client, *list, &Value::Null).await.0,
            json!(["a", "shop_v1.b"])
        );
    }
    assert_eq!(client.call("shop_v1.b", json!({})).await.text(), "b");
    assert_eq!(
        client.call("b", json!({})).await.error()["code"],
        code::INVALID_PARAMS
    );
    assert_eq!(client.read("test://b").await.text(), "b");
}

#[tokio::test]
async fn merged_routers_keep_their_own_state() {
    let with = |name, state: u8| {
        let show = async |State(state): State<u8>| state.to_string();
        McpRouter::new()
            .tool(Tool::new(name, "Show the state.", show))
            .with_state(state)
    };
    let client = client(with("one", 1).merge(with("two", 2)));
    assert_eq!(client.call("one", json!({})).await.text(), "1");
    assert_eq!(client.call("two", json!({})).await.text(), "2");
}

#[tokio::test]
async fn pages_hold_their_place_while_the_list_changes() {
    for list in LISTS {
        let router = ["e", "b", "d", "c"]
            .map(named)
            .into_iter()
            .fold(McpRouter::new(), McpRouter::merge);
        let mcp = builder().page_size(2).build(router).unwrap();
        let client = TestClient::new(&mcp);
        let (first, cursor) = page(&client, list, &json!("")).await;
        assert_eq!(first, json!(["b", "c"]));
        mcp.catalogue().add(named("a")).unwrap();
        assert!(mcp.catalogue().remove_tool("c"));
        assert_eq!(
            page(&client, list, &cursor).await,
            (json!(["d", "e"]), Value::Null)
        );
    }
}

#[tokio::test]
async fn a_cursor_from_elsewhere_is_invalid() {
    let mcp = builder()
        .page_size(1)
        .build(named("a").merge(named("b")))
        .unwrap();
    let client = TestClient::new(&mcp);
    let (_, of_prompts) = page(&client, LISTS[1], &Value::Null).await;
    for cursor in [of_prompts, json!("nonsense"), json!(1)] {
        let reply = client
            .request("tools/list", json!({"cursor": cursor}))
            .await;
        assert_eq!(reply.error()["code"], code::INVALID_PARAMS);
    }
}

#[tokio::test]
async fn entries_come_and_go_while_the_endpoint_runs() {
    let mcp = builder().build(named("a")).unwrap();
    let (client, catalogue) = (TestClient::new(&mcp), mcp.catalogue());
    let filter = json!({"notifications": {"toolsListChanged": true}});
    let mut changes = client.open("subscriptions/listen", filter).await;
    changes.next().await.unwrap();

    catalogue.add(named("b").merge(named("a"))).unwrap_err();
    assert_eq!(page(&client, LISTS[0], &Value::Null).await.0, json!(["a"]));
    catalogue.add(named("b")).unwrap();
    assert_eq!(
        changes.next().await.unwrap()["method"],
        "notifications/tools/list_changed"
    );
    assert_eq!(client.read("test://b/1").await.text(), "b");

    assert!(catalogue.remove_tool("a") && catalogue.remove_prompt("a"));
    assert!(catalogue.remove_resource("test://a") && catalogue.remove_resource("test://a/{id}"));
    assert!(!catalogue.remove_tool("a"));
    for list in LISTS {
        assert_eq!(page(&client, list, &Value::Null).await.0, json!(["b"]));
    }
    assert_eq!(
        client.read("test://a/1").await.error()["code"],
        code::INVALID_PARAMS
    );
}

#[tokio::test]
async fn every_list_read_and_discovery_says_who_may_cache_it() {
    let shared = Resource::new("test://shared", "shared", async || "same for all");
    let router = named("a").resource(shared.cache_for(Duration::from_secs(2)).cache_shared());
    let open = Server::of(builder().cache_lists_for(Duration::from_secs(1)), router).await;
    let protected = Server::of(
        builder().auth(OneToken("https://h.example/mcp")),
        named("a"),
    )
    .await;
    let hint = async |server: &Server, method, params| {
        let reply = server.send(rpc(method, params).token(TOKEN)).await;
        json!([reply.result()["ttlMs"], reply.result()["cacheScope"]])
    };
    for method in LISTS
        .map(|(method, _)| method)
        .into_iter()
        .chain(["server/discover"])
    {
        assert_eq!(
            hint(&open, method, json!({})).await,
            json!([1000, "public"])
        );
        assert_eq!(
            hint(&protected, method, json!({})).await,
            json!([0, "private"])
        );
    }
    for (uri, expected) in [
        ("test://a", json!([0, "private"])),
        ("test://a/1", json!([0, "private"])),
        ("test://shared", json!([2000, "public"])),
    ] {
        assert_eq!(
            hint(&open, "resources/read", json!({"uri": uri})).await,
            expected
        );
    }
}

#[tokio::test]
async fn a_tool_lists_all_that_it_declares() {
    let tool = Tool::new("t", "A tool.", async || ())
        .title("The tool")
        .icon(Icon::new("https://h.example/a.png").size("48x48"))
        .icon(Icon::new("https://h.example/b.png").dark_theme())
        .meta("com.example/cost", 3)
        .read_only()
        .open_world(false);
    let list = client(McpRouter::new().tool(tool))
        .request("tools/list", json!({}))
        .await;
    let expected = json!([{
        "name": "t",
        "title": "The tool",
        "description": "A tool.",
        "inputSchema": {"type": "object", "properties": {}},
        "icons": [
            {"src": "https://h.example/a.png", "sizes": ["48x48"]},
            {"src": "https://h.example/b.png", "theme": "dark"},
        ],
        "annotations": {"readOnlyHint": true, "destructiveHint": false, "openWorldHint": false},
        "_meta": {"com.example/cost": 3},
    }]);
    assert_eq!(list.result()["tools"], expected);
}

#[tokio::test]
async fn an_extension_is_discovered_and_serves_its_methods() {
    let extension = McpExtension::new("com.example/echo")
        .setting("loud", true)
        .method("echo/send", async |Json(params): Json<Value>| {
            Json(json!({"got": params}))
        })
        .method("echo/nothing", async || ())
        .method("echo/list", async || Json([1]));
    let client = client(McpRouter::new().extension(extension));
    let found = client.request("server/discover", json!({})).await;
    let declared = json!({"com.example/echo": {"loud": true}});
    assert_eq!(found.result()["capabilities"]["extensions"], declared);

    let params = json!({"name": 1, "requestState": "its own", "inputResponses": []});
    assert_eq!(
        client.request("echo/send", params.clone()).await.result()["got"],
        params
    );
    assert_eq!(
        client.request("echo/nothing", json!({})).await.result()["resultType"],
        "complete"
    );
    assert_eq!(
        client.request("echo/list", json!({})).await.error()["code"],
        code::INTERNAL_ERROR
    );
}
