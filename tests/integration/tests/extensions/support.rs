use std::cell::RefCell;
use std::io;
use std::sync::{LazyLock, Once};

use axum::Router;
use axum::body::{Body, to_bytes};
use http::{Request, Response};
use mcp_axum::testing::TestClient;
use mcp_axum::{Mcp, McpBuilder};
use mcp_axum_oauth::DevIssuer;
use serde_json::{Value, json};
use tower::ServiceExt;

pub(crate) const RESOURCE: &str = "https://api.example.com/mcp";

pub(crate) static ISSUER: LazyLock<DevIssuer> = LazyLock::new(|| DevIssuer::new(RESOURCE).unwrap());

pub(crate) fn open() -> McpBuilder {
    Mcp::builder("com.example/shop", "1.2.0")
}

pub(crate) fn protected() -> McpBuilder {
    open().auth(ISSUER.oauth())
}

pub(crate) fn caller(mcp: &Mcp, subject: &str, scopes: &[&str]) -> TestClient {
    TestClient::new(mcp).token(&ISSUER.token(subject).scopes(scopes.to_vec()).sign())
}

/// The `uri` of each entry of a list.
pub(crate) fn uris(entries: &Value) -> Vec<&str> {
    let entries = entries.as_array().unwrap().iter();
    entries.map(|it| it["uri"].as_str().unwrap()).collect()
}

pub(crate) fn skill_md(name: &str) -> String {
    format!("---\nname: {name}\ndescription: About {name}.\n---\nDo it.\n")
}

pub(crate) async fn send(app: Router, request: Request<Body>) -> Response<String> {
    let Ok(response) = app.oneshot(request).await;
    let (head, body) = response.into_parts();
    let body = to_bytes(body, usize::MAX).await.unwrap();
    Response::from_parts(head, String::from_utf8(body.into()).unwrap())
}

/// The result of one request in a new session of an older revision.
pub(crate) async fn in_revision(mcp: &Mcp, revision: &str, method: &str, params: Value) -> Value {
    in_session(mcp, revision, json!({}), method, params).await
}

/// The same, for a client that declares `capabilities`.
pub(crate) async fn in_session(
    mcp: &Mcp,
    revision: &str,
    capabilities: Value,
    method: &str,
    params: Value,
) -> Value {
    let post = |method: &str, params: Value| {
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let request = Request::post("/mcp")
            .header("host", "localhost")
            .header("content-type", "application/json")
            .header("accept", "application/json");
        request.body(Body::from(body.to_string())).unwrap()
    };
    let client = json!({"name": "host", "version": "1"});
    let hello =
        json!({"protocolVersion": revision, "capabilities": capabilities, "clientInfo": client});
    let greeting = send(mcp.router(), post("initialize", hello)).await;
    let mut request = post(method, params);
    let session = greeting.headers()["mcp-session-id"].clone();
    request.headers_mut().insert("mcp-session-id", session);
    let reply = send(mcp.router(), request).await;
    serde_json::from_str::<Value>(reply.body()).unwrap()["result"].take()
}

thread_local! {
    static LOG: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

struct ThreadLog;

impl io::Write for ThreadLog {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.with_borrow_mut(|log| log.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The warnings that `run` logs.
pub(crate) fn warnings(run: impl FnOnce()) -> String {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        let logger = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN);
        logger.with_ansi(false).with_writer(|| ThreadLog).init();
    });
    LOG.take();
    run();
    String::from_utf8(LOG.take()).unwrap()
}
