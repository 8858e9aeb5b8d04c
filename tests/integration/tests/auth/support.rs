use std::sync::LazyLock;

use axum::Router;
use axum::body::{Body, to_bytes};
use http::request::Builder;
use http::{HeaderMap, Request, Response};
use mcp_axum::store::MemoryStore;
use mcp_axum::testing::TestClient;
use mcp_axum::{Mcp, McpBuilder, McpRouter, Principal, Tool};
use mcp_axum_oauth::{DevIssuer, DevToken};
use serde_json::{Value, json};
use tower::ServiceExt;

pub(crate) const RESOURCE: &str = "https://api.example.com/mcp";
/// The parameter that ends every challenge for [`RESOURCE`].
pub(crate) const METADATA: &str =
    r#"resource_metadata="https://api.example.com/.well-known/oauth-protected-resource/mcp""#;

pub(crate) static ISSUER: LazyLock<DevIssuer> = LazyLock::new(|| DevIssuer::new(RESOURCE).unwrap());

pub(crate) fn protected() -> McpBuilder {
    Mcp::builder("auth", "1.0.0")
        .auth(ISSUER.oauth())
        .store(MemoryStore::new())
}

pub(crate) fn alice() -> DevToken<'static> {
    ISSUER.token("alice").tenant("acme")
}

pub(crate) fn client(mcp: &Mcp, token: DevToken<'_>) -> TestClient {
    TestClient::new(mcp).token(&token.sign())
}

pub(crate) fn whoami() -> McpRouter {
    let subject = async |who: Principal| who.subject().to_owned();
    McpRouter::new().tool(Tool::new("whoami", "Name the caller.", subject).read_only())
}

pub(crate) fn challenge(headers: &HeaderMap) -> &str {
    headers["www-authenticate"].to_str().unwrap()
}

/// Every way to use the entries called `name`: a tool, a prompt, `NAME://all` and `NAME://{id}/x`.
pub(crate) fn uses(name: &str) -> Vec<(&'static str, Value)> {
    let complete = |of| json!({"ref": of, "argument": {"name": "id", "value": ""}});
    let prompt = json!({"type": "ref/prompt", "name": name});
    let template = json!({"type": "ref/resource", "uri": format!("{name}://{{id}}/x")});
    vec![
        ("tools/call", json!({"name": name})),
        (
            "prompts/get",
            json!({"name": name, "arguments": {"id": "1"}}),
        ),
        ("resources/read", json!({"uri": format!("{name}://all")})),
        ("resources/read", json!({"uri": format!("{name}://1/x")})),
        ("completion/complete", complete(prompt)),
        ("completion/complete", complete(template)),
    ]
}

/// The entries of [`uses`], each with the same settings.
macro_rules! entries {
    ($name:expr $(, $setting:ident($($value:expr)?))*) => {{
        use mcp_axum::{McpRouter, Prompt, Resource, Tool};
        use $crate::support::{by_id, suggest};

        let name: &str = $name;
        let template = Resource::new(format!("{name}://{{id}}/x"), name, by_id);
        McpRouter::new()
            .tool(Tool::new(name, "A tool.", async || "text")$(.$setting($($value)?))*)
            .prompt(Prompt::new(name, "A prompt.", by_id).complete("id", suggest)$(.$setting($($value)?))*)
            .resource(Resource::new(format!("{name}://all"), name, async || "text")$(.$setting($($value)?))*)
            .resource(template.complete("id", suggest)$(.$setting($($value)?))*)
    }};
}
pub(crate) use entries;

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Id {
    pub(crate) id: String,
}

pub(crate) async fn by_id(axum::Json(Id { id }): axum::Json<Id>) -> String {
    id
}

pub(crate) async fn suggest(_: mcp_axum::Completing) -> Vec<String> {
    vec!["1".to_owned()]
}

/// The four lists, whole.
pub(crate) async fn lists(client: &TestClient) -> Vec<Value> {
    let mut results = Vec::new();
    for kind in ["tools", "prompts", "resources", "resources/templates"] {
        let reply = client.request(&format!("{kind}/list"), json!({})).await;
        results.push(reply.result().clone());
    }
    results
}

/// In how many of the four lists there is an entry called `name`.
pub(crate) async fn times_listed(client: &TestClient, name: &str) -> usize {
    let listed = json!(lists(client).await).to_string();
    listed.matches(&format!(r#""name":"{name}""#)).count()
}

/// Those of `uris` that a subscription is granted.
pub(crate) async fn subscribable(client: &TestClient, uris: &[&str]) -> Value {
    let wanted = json!({"notifications": {"resourceSubscriptions": uris}});
    let mut stream = client.open("subscriptions/listen", wanted).await;
    stream.next().await.unwrap()["params"]["notifications"]["resourceSubscriptions"].take()
}

pub(crate) fn get(path: &str) -> Builder {
    Request::get(path).header("host", "api.example.com")
}

pub(crate) fn bearer(token: DevToken<'_>) -> String {
    format!("Bearer {}", token.sign())
}

pub(crate) async fn send(app: &Router, request: Builder) -> Response<String> {
    exchange(app, request.body(Body::empty()).unwrap()).await
}

/// Calls a tool with no arguments, and gives the reply as it is on the wire.
pub(crate) async fn call(app: &Router, request: Builder, tool: &str) -> Response<String> {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/logLevel": "info",
        "progressToken": 1,
    });
    let params = json!({"name": tool, "_meta": meta});
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let request = request
        .method("POST")
        .header("content-type", "application/json")
        .header("accept", "application/json, text/event-stream")
        .header("mcp-protocol-version", "2026-07-28")
        .header("mcp-method", "tools/call")
        .header("mcp-name", tool);
    exchange(app, request.body(body.to_string().into()).unwrap()).await
}

pub(crate) async fn exchange(app: &Router, request: Request<Body>) -> Response<String> {
    let Ok(response) = app.clone().oneshot(request).await;
    let (head, body) = response.into_parts();
    let body = to_bytes(body, usize::MAX).await.unwrap();
    Response::from_parts(head, String::from_utf8(body.into()).unwrap())
}
