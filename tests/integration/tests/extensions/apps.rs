//! A tool's view.

use mcp_axum::apps::{Permission, View};
use mcp_axum::testing::TestClient;
use mcp_axum::{McpRouter, Resource, ResourceContents, Tool, ToolResult};
use mcp_axum_legacy::Legacy;
use serde_json::{Value, json};

use crate::support::{caller, in_revision, open, protected, uris, warnings};

const URI: &str = "ui://shop/chart.html";
const HTML: &str = "<!doctype html><title>Chart</title>";

fn chart() -> View {
    View::new(URI, HTML)
}

fn tool(name: &str) -> Tool {
    Tool::new(name, "A tool.", async || "text")
}

fn router(tools: impl IntoIterator<Item = Tool>) -> McpRouter {
    tools.into_iter().fold(McpRouter::new(), McpRouter::tool)
}

async fn listed(client: &TestClient, kind: &str) -> Value {
    let reply = client.request(&format!("{kind}/list"), json!({})).await;
    reply.result()[kind].clone()
}

#[tokio::test]
async fn one_declaration_gives_the_tool_its_view_and_policy_in_each_revision() {
    let view = chart()
        .allow_connect(" HTTPS://API.example.com/ ")
        .allow_connect("wss://live.example.com:8443")
        .allow_assets("https://*.cdn.example.com")
        .allow_frames("https://maps.example.com")
        .allow_base("https://example.com")
        .permission(Permission::ClipboardWrite)
        .domain("shop.example.net")
        .border(false);
    let ui = json!({
        "csp": {
            "connectDomains": ["https://api.example.com", "wss://live.example.com:8443"],
            "resourceDomains": ["https://*.cdn.example.com"],
            "frameDomains": ["https://maps.example.com"],
            "baseUriDomains": ["https://example.com"],
        },
        "permissions": {"clipboardWrite": {}},
        "domain": "shop.example.net",
        "prefersBorder": false,
    });
    let tools = [
        tool("a").app_only().view(view.clone()),
        tool("b").view(view),
        tool("c").model_only(),
    ];
    let mcp = open().legacy(Legacy::v2025()).build(router(tools)).unwrap();
    let client = TestClient::new(&mcp);
    let found = client.request("server/discover", json!({})).await;
    let extensions = &found.result()["capabilities"]["extensions"];
    assert_eq!(*extensions, json!({"io.modelcontextprotocol/ui": {}}));

    for revision in ["2026-07-28", "2025-11-25", "2025-06-18"] {
        let ask = async |method, params| match revision {
            "2026-07-28" => client.request(method, params).await.result().clone(),
            older => in_revision(&mcp, older, method, params).await,
        };
        let tools = ask("tools/list", json!({})).await;
        assert_eq!(
            [0, 1, 2].map(|at| tools["tools"][at]["_meta"]["ui"].clone()),
            [
                json!({"resourceUri": URI, "visibility": ["app"]}),
                json!({"resourceUri": URI}),
                json!({"visibility": ["model"]}),
            ]
        );
        let mut view =
            json!({"uri": URI, "mimeType": "text/html;profile=mcp-app", "_meta": {"ui": ui}});
        let mut contents = view.clone();
        (view["name"], contents["text"]) = (json!("shop/chart.html"), json!(HTML));
        assert_eq!(
            ask("resources/list", json!({})).await["resources"],
            json!([view])
        );
        let read = ask("resources/read", json!({"uri": URI})).await;
        assert_eq!(read["contents"], json!([contents]));
    }
}

#[tokio::test]
async fn a_client_without_apps_gets_text_for_a_result_that_had_none() {
    let bare = async || {
        let mut result = ToolResult::json(&json!({"total": 3})).unwrap();
        result.content.clear();
        result
    };
    let tools = router([Tool::new("sum", "Add up.", bare).view(chart())]);
    let mcp = open().legacy(Legacy::v2025()).build(tools).unwrap();
    let reply = TestClient::new(&mcp).call("sum", json!({})).await;
    assert_eq!(reply.text(), r#"{"total":3}"#);
    let older = in_revision(&mcp, "2025-03-26", "tools/call", json!({"name": "sum"})).await;
    assert_eq!(older["content"], reply.result()["content"]);
}

#[test]
fn a_mistake_in_a_view_stops_the_build() {
    let fault = |router| open().build(router).unwrap_err().to_string();
    let of = |view| fault(router([tool("a").view(view)]));
    for uri in ["https://example.com/a", "ui://", "ui://{id}", "ui://a b"] {
        assert!(of(View::new(uri, HTML)).contains("URI must"), "{uri}");
    }
    assert!(of(View::new(URI, " ")).contains("HTML is empty"));
    for origin in [
        "*",
        "example.com",
        "https://*",
        "https://example.com/path",
        "https://example.com:http",
        "https://a.com https://b.com",
        "https://a.com; script-src *",
        "'unsafe-eval'",
    ] {
        let fault = of(chart().allow_assets(origin));
        assert!(fault.contains("must be one origin"), "{fault}");
    }
    let two = [
        tool("a").view(chart()),
        tool("b").view(chart().border(true)),
    ];
    assert!(fault(router(two)).contains("different views"));
    let taken = router([tool("a").view(chart())]).resource(Resource::new(URI, "x", async || "x"));
    assert!(fault(taken).contains("defined twice"));
}

#[test]
fn a_handwritten_uri_that_names_nothing_is_a_warning() {
    let build = |uri: &str| {
        let tools = router([tool("a").meta("ui", json!({"resourceUri": uri}))])
            .resource(Resource::new(URI, "chart", async || HTML))
            .resource(Resource::new("ui://pages/{name}", "page", async || HTML));
        warnings(|| drop(open().build(tools).unwrap()))
    };
    let log = build("ui://shop/chrat.html");
    assert!(log.contains("names no resource") && log.contains("chrat"));
    assert_eq!(build(URI) + &build("ui://pages/home"), "");
}

#[tokio::test]
async fn a_handwritten_policy_is_also_in_the_read_unless_that_has_its_own() {
    let policy = json!({"csp": {"connectDomains": ["https://example.com"]}});
    let own = async || ResourceContents::text(HTML).meta("ui", json!({"csp": {}}));
    let views = McpRouter::new()
        .resource(Resource::new("ui://a", "a", async || HTML).meta("ui", policy.clone()))
        .resource(Resource::new("ui://b", "b", own).meta("ui", policy.clone()));
    let client = TestClient::new(&open().build(views).unwrap());
    for (uri, ui) in [("ui://a", policy), ("ui://b", json!({"csp": {}}))] {
        let read = client.read(uri).await;
        assert_eq!(read.result()["contents"][0]["_meta"]["ui"], ui);
    }
}

#[tokio::test]
async fn a_view_is_as_open_as_its_tools() {
    let of_bob = tool("a")
        .view(chart())
        .visible_if(|who| who.subject() == "bob");
    let mcp = protected()
        .anonymous()
        .build(router([of_bob.scope("read")]));
    let mcp = mcp.unwrap();
    let (ann, stranger) = (caller(&mcp, "ann", &["read"]), TestClient::new(&mcp));
    assert_eq!(listed(&ann, "resources").await, json!([]));
    assert_eq!(ann.read(URI).await.error()["code"], -32602);
    assert_eq!(caller(&mcp, "bob", &[]).read(URI).await.status(), 403);
    assert_eq!(caller(&mcp, "bob", &["read"]).read(URI).await.text(), HTML);

    let add = |tool: Tool| mcp.catalogue().add(router([tool.view(chart())])).unwrap();
    add(tool("b").scope("read").scope("write"));
    assert_eq!(ann.read(URI).await.text(), HTML);
    assert_eq!(stranger.read(URI).await.status(), 401);
    add(tool("c").public());
    assert_eq!(stranger.read(URI).await.text(), HTML);

    let other = router([tool("d").view(chart().border(true))]);
    assert!(mcp.catalogue().add(other).is_err());
    assert_eq!(uris(&listed(&stranger, "resources").await), [URI]);
}

#[tokio::test]
async fn where_scopes_hide_its_tools_they_hide_the_view() {
    let tools = ["a", "b"].map(|name| tool(name).view(chart()).scope(name));
    let mcp = protected()
        .hide_unauthorized()
        .build(router(tools))
        .unwrap();
    assert_eq!(caller(&mcp, "ann", &["b"]).read(URI).await.text(), HTML);
    let outsider = caller(&mcp, "ann", &["c"]);
    assert_eq!(outsider.read(URI).await.error()["code"], -32602);
    assert_eq!(listed(&outsider, "resources").await, json!([]));
}
