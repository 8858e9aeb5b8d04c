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

/// Answers every request with this.
pub(crate) fn answering(media_type: &'static str, body: impl ToString) -> Router {
    let body = body.to_string();
    Router::new().fallback(async move || ([("content-type", media_type)], body))
}

pub(crate) fn answering_json(body: impl ToString) -> Router {
    answering("application/json", body)
}

pub(crate) fn refusal(tool: Tool) -> String {
    let built = Mcp::builder("tests", "1").build(McpRouter::new().tool(tool));
    built.unwrap_err().to_string()
}

pub(crate) fn comments(count: usize) -> Value {
    let comment = |id| json!({"id": id, "body": "Some \"words\". ".repeat(20), "author": {"name": "Ada", "bio": "Counts."}});
    json!({"comments": (0..count).map(comment).collect::<Value>(), "total": count})
}

pub(crate) fn more(result: &Value) -> &Value {
    &result["_meta"]["mcp-axum/more"]
}

/// `first`, and the results that follow it.
pub(crate) async fn all_parts(client: &TestClient, first: &Value) -> Vec<Value> {
    let mut parts = vec![first.clone()];
    while let Value::Object(next) = more(parts.last().unwrap()) {
        let reply = client
            .call(next["name"].as_str().unwrap(), next["arguments"].clone())
            .await;
        assert!(reply.text().contains("of a long reply"));
        parts.push(reply.result().clone());
    }
    parts
}

pub(crate) fn block(result: &Value, at: usize) -> &str {
    result["content"][at]["text"].as_str().unwrap()
}

/// The JSON that the parts make, by the rule in the docs of `reply_budget`.
pub(crate) fn joined(parts: &[Value]) -> Value {
    fn join(whole: &mut Value, part: Value, depth: u64) {
        match (whole, part) {
            (Value::String(whole), Value::String(part)) => *whole += &part,
            (Value::Array(whole), Value::Array(mut part)) => {
                if depth > 1 {
                    join(whole.last_mut().unwrap(), part.remove(0), depth - 1);
                }
                whole.extend(part);
            }
            (Value::Object(whole), Value::Object(part)) => {
                for (name, value) in part {
                    match whole.get_mut(&name) {
                        Some(start) => join(start, value, depth - 1),
                        None => drop(whole.insert(name, value)),
                    }
                }
            }
            (whole, part) => panic!("{part} cannot go on from {whole}"),
        }
    }
    let read = |part: &Value| serde_json::from_str::<Value>(block(part, 0)).unwrap();
    let mut whole = read(&parts[0]);
    for part in &parts[1..] {
        join(
            &mut whole,
            read(part),
            part["_meta"]["mcp-axum/part"]["depth"].as_u64().unwrap(),
        );
    }
    match parts[0]["_meta"]["mcp-axum/part"]["form"] == "quoted" {
        true => serde_json::from_str(whole.as_str().unwrap()).unwrap(),
        false => whole,
    }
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
    let reply = client.request("tools/list", json!({})).await;
    let mut tools = reply.result()["tools"].as_array().unwrap().iter();
    tools.find(|tool| tool["name"] == "t").unwrap().clone()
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
