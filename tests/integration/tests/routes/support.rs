use std::io;
use std::sync::{Arc, Mutex};

use axum::http::request::Parts;
use axum::{Json, Router};
use mcp_axum::route::{App, Route};
use mcp_axum::testing::TestClient;
use mcp_axum::{Mcp, McpRouter, Principal, Tool};
use serde_json::{Value, json};

/// Answers every request with what it was.
pub(crate) fn mirror() -> Router {
    Router::new().fallback(async |head: Parts, body: bytes::Bytes| {
        let headers = head.headers.iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap()));
        let (headers, body) = (headers.collect::<Value>(), String::from_utf8_lossy(&body));
        Json(json!({"method": head.method.as_str(), "uri": head.uri.to_string(), "headers": headers, "body": body}))
    })
}

pub(crate) fn tool(app: impl Into<App>, route: Route) -> Tool {
    Tool::route("t", "A route.", &app.into(), route)
}

pub(crate) fn endpoint(tool: Tool) -> Mcp {
    Mcp::builder("tests", "1")
        .build(McpRouter::new().tool(tool))
        .unwrap()
}

pub(crate) fn client(app: impl Into<App>, route: Route) -> TestClient {
    TestClient::new(&endpoint(tool(app, route)))
}

/// The request that the mirror got.
pub(crate) async fn sent(client: &TestClient, arguments: Value) -> Value {
    client.call("t", arguments).await.structured().clone()
}

pub(crate) async fn listed(client: &TestClient) -> Value {
    client.request("tools/list", json!({})).await.result()["tools"][0].clone()
}

pub(crate) async fn argument_names(client: &TestClient) -> Vec<String> {
    let tool = listed(client).await;
    tool["inputSchema"]["properties"]
        .as_object()
        .unwrap()
        .keys()
        .cloned()
        .collect()
}

pub(crate) fn member_of(tenant: &str) -> Principal {
    Principal::builder("tests", "user").tenant(tenant).build()
}

/// The warnings of all tests in this process.
#[derive(Clone, Default)]
pub(crate) struct Log(Arc<Mutex<Vec<u8>>>);

impl Log {
    pub(crate) fn get() -> &'static Self {
        static LOG: std::sync::LazyLock<Log> = std::sync::LazyLock::new(|| {
            let (log, level) = (Log::default(), tracing::Level::WARN);
            let writer = log.clone();
            tracing_subscriber::fmt()
                .with_max_level(level)
                .with_ansi(false)
                .with_writer(move || writer.clone())
                .init();
            log
        });
        &LOG
    }

    pub(crate) fn lines_with(&self, text: &str) -> Vec<String> {
        let all = String::from_utf8(self.0.lock().unwrap().clone()).unwrap();
        all.lines()
            .filter(|line| line.contains(text))
            .map(str::to_owned)
            .collect()
    }
}

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
