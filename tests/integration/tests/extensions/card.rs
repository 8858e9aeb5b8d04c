//! The server card.

use axum::Router;
use axum::body::Body;
use http::{Request, Response};
use mcp_axum::{Icon, Mcp, McpBuilder, McpRouter, ServerCard, Tool};
use mcp_axum_legacy::Legacy;
use serde_json::{Value, json};

use crate::support::{RESOURCE, open, protected, send};

fn card() -> ServerCard {
    ServerCard::new("Sells lamps.")
}

fn app(builder: McpBuilder) -> Router {
    builder.build(McpRouter::new()).unwrap().router()
}

async fn ask(app: &Router, method: &str, path: &str, held: &str) -> Response<String> {
    let request = Request::builder()
        .method(method)
        .uri(path)
        .header("host", "elsewhere.example")
        .header("origin", "https://registry.example")
        .header("if-none-match", held);
    send(app.clone(), request.body(Body::empty()).unwrap()).await
}

#[tokio::test]
async fn anyone_reads_what_was_declared_and_nothing_else() {
    let card = card()
        .website("https://example.com/docs#mcp")
        .repository("github", "https://github.com/example/shop")
        .secret_header("X-Api-Key", "From your account page.");
    let builder = protected()
        .title("Shop")
        .icon(Icon::new("https://example.com/lamp.png"))
        .instructions("Only for callers.")
        .legacy(Legacy::v2025().http_sse());
    let tools = McpRouter::new().tool(Tool::new("refund", "Refund.", async || "").scope("admin"));
    let app = builder.server_card(card).build(tools).unwrap().router();
    let reply = ask(&app, "GET", "/mcp/server-card", "").await;
    let key = json!({"name": "X-Api-Key", "description": "From your account page.", "isRequired": true, "isSecret": true});
    assert_eq!(
        serde_json::from_str::<Value>(reply.body()).unwrap(),
        json!({
            "$schema": "https://static.modelcontextprotocol.io/schemas/v1/server-card.schema.json",
            "name": "com.example/shop",
            "version": "1.2.0",
            "title": "Shop",
            "description": "Sells lamps.",
            "icons": [{"src": "https://example.com/lamp.png"}],
            "websiteUrl": "https://example.com/docs#mcp",
            "repository": {"source": "github", "url": "https://github.com/example/shop"},
            "remotes": [{
                "type": "streamable-http",
                "url": RESOURCE,
                "headers": [key],
                "supportedProtocolVersions": ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26"],
            }],
        })
    );
    let media = &reply.headers()["content-type"];
    assert_eq!(media, "application/mcp-server-card+json");
}

#[tokio::test]
async fn browsers_and_caches_get_their_headers() {
    let app = app(protected().server_card(card()));
    let ask = async |method, held: &str| ask(&app, method, "/mcp/server-card", held).await;
    let first = ask("GET", r#""older""#).await;
    let tag = first.headers()["etag"].to_str().unwrap();
    let again = ask("GET", &format!(r#""older", W/{tag}"#)).await;
    let (head, preflight) = (ask("HEAD", "").await, ask("OPTIONS", "").await);
    for (reply, status) in [
        (&first, 200),
        (&again, 304),
        (&head, 200),
        (&preflight, 204),
    ] {
        let header = |name: &str| &reply.headers()[format!("access-control-{name}")];
        assert_eq!(reply.status(), status);
        assert_eq!(header("allow-origin"), "*");
        assert_eq!(header("allow-methods"), "GET");
        assert_eq!(header("allow-headers"), "Content-Type, If-None-Match");
        assert_eq!(header("expose-headers"), "ETag");
    }
    for reply in [&again, &head] {
        assert_eq!(reply.headers()["cache-control"], "public, max-age=3600");
        assert_eq!(reply.headers()["etag"], tag);
        assert_eq!(reply.body(), "");
    }
    assert_eq!(ask("POST", "").await.status(), 405);
}

#[tokio::test]
async fn it_is_under_the_endpoints_path_and_only_when_asked_for() {
    let with_card = |path| app(open().path(path).server_card(card().url(RESOURCE)));
    for (app, path, status) in [
        (app(open()), "/mcp/server-card", 404),
        (with_card("/"), "/server-card", 200),
        (
            Router::new().nest("/v1", with_card("/ai/")),
            "/v1/ai/server-card",
            200,
        ),
    ] {
        assert_eq!(ask(&app, "GET", path, "").await.status(), status, "{path}");
    }
}

#[test]
fn a_card_that_would_break_its_schema_or_leak_stops_the_build() {
    let at = |url| open().server_card(card().url(url));
    let named = |name, version| Mcp::builder(name, version).server_card(card().url(RESOURCE));
    let with = |card| protected().server_card(card);
    for (builder, fault) in [
        (open().server_card(card()), "set `ServerCard::url`"),
        (named("shop", "1"), "com.example/weather"),
        (named("com.example/a/b", "1"), "com.example/weather"),
        (named("com.example/shop", "^1.2"), "range"),
        (with(ServerCard::new("")), "description must have 1 to 100"),
        (with(ServerCard::new("é".repeat(101))), "has 101"),
        (with(card()).title(""), "title must have"),
        (with(card().website("example.com")), "`website` must be"),
        (
            with(card().secret_header("X-Key: hunter2", "")),
            "name of a header",
        ),
        (
            at("https://ann:hunter2@example.com/mcp"),
            "no user or password",
        ),
        (at("https://example.com/mcp?key=hunter2"), "no query"),
        (at("https://example.com/{tenant}"), "`url` must be"),
        (
            with(card()).legacy(Legacy::v2025().path("/mcp/server-card")),
            "two routes",
        ),
    ] {
        let error = builder.build(McpRouter::new()).unwrap_err().to_string();
        assert!(
            error.contains(fault) && !error.contains("hunter2"),
            "{error}"
        );
    }
}
