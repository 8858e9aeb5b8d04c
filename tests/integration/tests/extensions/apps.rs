//! A tool's view.

use mcp_axum::apps::{Permission, View};
use mcp_axum::search::Search;
use mcp_axum::testing::TestClient;
use mcp_axum::{McpRouter, Resource, ResourceContents, Tool, ToolResult};
use mcp_axum_legacy::Legacy;
use serde_json::{Value, json};

use crate::support::{caller, in_revision, in_session, open, protected, uris};

const URI: &str = "ui://shop/chart.html";
const HTML: &str = "<!doctype html><title>Chart</title>";

fn chart() -> View {
    View::new(URI, HTML)
}

fn with_apps() -> Value {
    let settings = json!({"mimeTypes": ["text/html;profile=mcp-app"]});
    json!({"extensions": {"io.modelcontextprotocol/ui": settings}})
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
    let client = TestClient::new(&mcp).capabilities(with_apps());
    let found = client.request("server/discover", json!({})).await;
    let extensions = &found.result()["capabilities"]["extensions"];
    assert_eq!(*extensions, json!({"io.modelcontextprotocol/ui": {}}));

    for revision in ["2026-07-28", "2025-11-25", "2025-06-18"] {
        let ask = async |method, params| match revision {
            "2026-07-28" => client.request(method, params).await.result().clone(),
            older => in_session(&mcp, older, with_apps(), method, params).await,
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
fn a_handwritten_uri_that_names_nothing_stops_the_build() {
    let build = |uri: &str| {
        let tools = router([tool("a").meta("ui", json!({"resourceUri": uri}))])
            .resource(Resource::new(URI, "chart", async || HTML))
            .resource(Resource::new("ui://pages/{name}", "page", async || HTML));
        open().build(tools)
    };
    let fault = build("ui://shop/chrat.html").unwrap_err().to_string();
    assert!(fault.contains("names no resource") && fault.contains("chrat"));
    assert!(build(URI).is_ok() && build("ui://pages/home").is_ok());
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

#[tokio::test]
async fn a_view_goes_with_the_last_of_its_tools_and_closes_with_the_most_open() {
    let tools = [tool("a").public(), tool("b").scope("b")].map(|tool| tool.view(chart()));
    let mcp = protected().anonymous().build(router(tools)).unwrap();
    let (ann, stranger) = (caller(&mcp, "ann", &["b"]), TestClient::new(&mcp));
    assert_eq!(stranger.read(URI).await.text(), HTML);

    assert!(mcp.catalogue().remove_tool("a"));
    assert_eq!(stranger.read(URI).await.status(), 401);
    assert_eq!(ann.read(URI).await.text(), HTML);

    let wanted = json!({"notifications": {"resourcesListChanged": true}});
    let mut stream = ann.open("subscriptions/listen", wanted).await;
    stream.next().await.unwrap();
    assert!(mcp.catalogue().remove_tool("b"));
    assert_eq!(listed(&ann, "resources").await, json!([]));
    assert_eq!(ann.read(URI).await.error()["code"], -32602);
    let change = stream.next().await.unwrap();
    assert_eq!(change["method"], "notifications/resources/list_changed");
}

fn tools_for_views() -> McpRouter {
    router([
        tool("page").view(chart()).app_only(),
        tool("poll").meta("ui", json!({"visibility": ["app"]})),
        tool("sales").view(chart()),
    ])
}

fn names(tools: &Value) -> Vec<&str> {
    let tools = tools.as_array().unwrap().iter();
    tools.map(|it| it["name"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn a_tool_for_views_alone_is_listed_only_to_a_host_that_declares_apps() {
    let mcp = open().legacy(Legacy::v2025()).build(tools_for_views());
    let (mcp, all) = (mcp.unwrap(), ["page", "poll", "sales"]);
    let other = json!({"extensions": {"com.example/other": {}}});
    // In turns, since the first page of each list is kept.
    for (declared, expected) in [
        (json!({}), &all[2..]),
        (with_apps(), &all[..]),
        (other, &all[2..]),
        (with_apps(), &all[..]),
    ] {
        let client = TestClient::new(&mcp).capabilities(declared.clone());
        let reply = client.request("tools/list", json!({})).await;
        assert_eq!(names(&reply.result()["tools"]), expected);
        assert_eq!(reply.result()["cacheScope"], "private");
        for revision in ["2025-11-25", "2025-06-18"] {
            let list = in_session(&mcp, revision, declared.clone(), "tools/list", json!({})).await;
            assert_eq!(names(&list["tools"]), expected, "{revision}");
        }
    }
    // This revision has no `_meta` on a tool, from which a host could learn whom it is for.
    let list = in_session(&mcp, "2025-03-26", with_apps(), "tools/list", json!({})).await;
    assert_eq!(names(&list["tools"]), ["sales"]);
}

#[tokio::test]
async fn search_does_not_lead_a_model_to_a_tool_for_views_alone() {
    let mcp = open().search(Search::new()).build(tools_for_views());
    let host = TestClient::new(&mcp.unwrap()).capabilities(with_apps());
    let found = host
        .call("search_tools", json!({"query": "page tool"}))
        .await;
    assert_eq!(names(&found.structured()["tools"]), ["sales"]);

    let by_name = async |name| host.call("call_write_tool", json!({"name": name})).await;
    let unknown = by_name("gone").await.tool_error().replace("gone", "page");
    assert_eq!(by_name("page").await.tool_error(), unknown);
    assert_eq!(host.call("page", json!({})).await.text(), "text");
}
